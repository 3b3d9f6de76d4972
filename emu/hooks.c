// SPDX-License-Identifier: GPL-2.0-or-later
/* The functions that QEMU calls: at a reset, an MSR access, a branch, an interrupt and a HLT. */
#include "qemu/osdep.h"
#include "control.h"
#include "flow.h"
#include "memory.h"
#include "perfmon.h"
#include "profile.h"
#include "registers.h"
#include "exec/cpu_ldst.h"
#include "exec/helper-proto.h"
#include "sysemu/runstate.h"
#include "tcg/helper-tcg.h"

const size_t pt_vmxe_offset = offsetof(struct pt_unit, vmxe);

/*
 * Under -icount, QEMU lets a helper read the clock or raise an interrupt only
 * in a block's last instruction. All callers are there.
 */
static struct pt_unit *unit_for_helper(CPUX86State *env)
{
	env_cpu(env)->can_do_io = 1;
	return env->pt;
}

/*
 * Choose whether the code that runs next reports its branches. Call this only where QEMU does not
 * chain to the next block. Elsewhere an instrumented block would stay linked to a plain one.
 */
static void update_instrumentation(struct pt_unit *u)
{
	if (pt_enabled(u) || u->perfmon.pmi_pending)
		u->env->hflags |= HF_PT_MASK;
	else
		u->env->hflags &= ~HF_PT_MASK;
}

/*
 * On waking, SeaBIOS starts the other CPUs at this address, but puts its old bytes
 * back without waiting for them. A CPU that comes late would run those, sometimes
 * into a triple fault. Linux keeps nothing there once it has booted.
 */
static void park_late_cpus(void)
{
	static const uint8_t cli_hlt_loop[] = { 0xfa, 0xf4, 0xeb, 0xfd };

	cpu_physical_memory_write(0x10000, cli_hlt_loop, sizeof(cli_hlt_loop));
}

/* QEMU resets the CPU on waking. That reset must know that the power was off. */
static void note_suspend(Notifier *notifier, void *unused)
{
	container_of(notifier, struct pt_unit, on_suspend)->lost_power = true;
	park_late_cpus();
}

void pt_reset(CPUX86State *env)
{
	if (!env->pt) {
		env->pt = g_new0(struct pt_unit, 1);
		env->pt->env = env;
		env->pt->profile = pt_profile_of(pt_cpu_index(env->pt));
		env->pt->on_suspend.notify = note_suspend;
		qemu_register_suspend_notifier(&env->pt->on_suspend);
		pt_control_init(env->pt);
		pt_memory_init();
	}
	pt_registers_reset(env->pt);
	memset(&env->pt->perfmon, 0, sizeof(env->pt->perfmon));
}

static bool finish_access(struct pt_unit *u, enum pt_access access, uintptr_t retaddr)
{
	if (access == ACCESS_GP) {
		u->counters[COUNT_GP]++;
		raise_exception_err_ra(u->env, EXCP0D_GPF, 0, retaddr);
	}
	return access == ACCESS_DONE;
}

static void set_edx_eax(CPUX86State *env, uint64_t value)
{
	env->regs[R_EAX] = (uint32_t)value;
	env->regs[R_EDX] = value >> 32;
}

bool pt_rdmsr(CPUX86State *env, uintptr_t retaddr)
{
	uint32_t msr = env->regs[R_ECX];
	struct pt_unit *u = unit_for_helper(env);
	enum pt_access access;
	uint64_t value = 0;

	access = pt_control_read(u, msr, &value);
	if (access == ACCESS_NOT_OURS) {
		u->counters[COUNT_MSR_ACCESSES]++;
		access = pt_registers_read(u, msr, &value);
	}
	if (access == ACCESS_NOT_OURS)
		access = pt_perfmon_read(u, msr, &value);
	if (!finish_access(u, access, retaddr))
		return false;
	set_edx_eax(env, value);
	return true;
}

bool pt_wrmsr(CPUX86State *env, uint64_t value, uintptr_t retaddr)
{
	uint32_t msr = env->regs[R_ECX];
	struct pt_unit *u = unit_for_helper(env);
	enum pt_access access;

	access = pt_control_write(u, msr, value);
	if (access == ACCESS_NOT_OURS) {
		u->counters[COUNT_MSR_ACCESSES]++;
		access = pt_registers_write(u, msr, value);
	}
	if (access == ACCESS_NOT_OURS)
		access = pt_perfmon_write(u, msr, value);
	update_instrumentation(u);
	return finish_access(u, access, retaddr);
}

void pt_rdpmc(CPUX86State *env, uintptr_t retaddr)
{
	uint64_t value;

	if (!pt_perfmon_counter(env->pt, env->regs[R_ECX], &value))
		raise_exception_err_ra(env, EXCP0D_GPF, 0, retaddr);
	set_edx_eax(env, value);
}

/*
 * QEMU 7.2 drops a block before it stores to the block's code, so another CPU can
 * translate the old bytes again in between. Linux patches its code by way of an
 * INT3, and panics if it meets one after the patch is done.
 */
static void drop_stale_breakpoint(CPUX86State *env)
{
	if (cpu_ldub_code(env, env->eip) == 0xcc)
		return;
	tb_flush(env_cpu(env));
	env_cpu(env)->exception_index = EXCP_INTERRUPT;
	cpu_loop_exit(env_cpu(env));
}

void helper_pt_transfer(CPUX86State *env, uint32_t kind, uint32_t taken)
{
	struct pt_unit *u = unit_for_helper(env);

	if (kind == PT_BREAKPOINT) {
		drop_stale_breakpoint(env);
		return;
	}

	if (pt_trigger_en(u))
		pt_flow_transfer(u, kind, env->pt_from, env->pt_from + env->pt_length, taken);
	pt_pmi_advance(u);
}

void helper_pt_write(CPUX86State *env, target_ulong value, uint32_t size)
{
	struct pt_unit *u = unit_for_helper(env);

	if (pt_trigger_en(u))
		pt_flow_ptwrite(u, env->pt_from, value, size);
}

void pt_event(CPUX86State *env, uint64_t from, int vector)
{
	struct pt_unit *u = unit_for_helper(env);

	if (pt_trigger_en(u))
		pt_flow_event(u, from, vector);
	update_instrumentation(u);
}

void pt_halt(CPUX86State *env)
{
	struct pt_unit *u = unit_for_helper(env);

	/* QEMU has stepped over the HLT, which is one byte long. */
	if (pt_trigger_en(u))
		pt_flow_halt(u, pt_flow_ip(u) - 1);
	u->timing.asleep = true;
	pt_pmi_limit_delay(u, 0);
}
