// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Emulates the IA32_RTIT registers, with every access that raises #GP (SDM, "Enabling and
 * Configuration MSRs").
 */
#include "qemu/osdep.h"
#include "control.h"
#include "flow.h"
#include "log.h"
#include "memory.h"
#include "output.h"
#include "packet.h"
#include "perfmon.h"
#include "profile.h"
#include "registers.h"

/* How many transfers a PMI can still be under way after a disable. */
#define PMI_AFTER_DISABLE 300

static bool is_rtit(uint32_t msr)
{
	return msr == MSR_IA32_RTIT_OUTPUT_BASE || msr == MSR_IA32_RTIT_OUTPUT_MASK ||
	       (msr >= MSR_IA32_RTIT_CTL && msr <= MSR_IA32_RTIT_CR3_MATCH) ||
	       (msr >= MSR_IA32_RTIT_ADDR0_A && msr <= MSR_IA32_RTIT_ADDR3_B);
}

/* Return NULL if CPUID does not offer the register. */
static uint64_t *find_register(struct pt_unit *u, uint32_t msr)
{
	const struct pt_profile *p = u->profile;
	bool to_memory = p->outputs & (HAS_TOPA | HAS_SINGLE_RANGE);
	uint32_t n = msr - MSR_IA32_RTIT_ADDR0_A;

	if (!p->has_pt)
		return NULL;
	switch (msr) {
	case MSR_IA32_RTIT_CTL:
		return &u->regs.ctl;
	case MSR_IA32_RTIT_STATUS:
		return &u->regs.status;
	case MSR_IA32_RTIT_OUTPUT_BASE:
		return to_memory ? &u->regs.output_base : NULL;
	case MSR_IA32_RTIT_OUTPUT_MASK:
		return to_memory ? &u->regs.output_mask : NULL;
	case MSR_IA32_RTIT_CR3_MATCH:
		return p->features & HAS_CR3_FILTER ? &u->regs.cr3_match : NULL;
	default:
		return n / 2 < p->ranges ? &u->regs.range[n / 2][n % 2] : NULL;
	}
}

static uint64_t writable_ctl_bits(const struct pt_profile *p)
{
	uint64_t bits = CTL_TRACE_EN | CTL_OS | CTL_USER | CTL_TSC_EN | CTL_DIS_RETC |
			CTL_BRANCH_EN;

	if (p->features & HAS_CR3_FILTER)
		bits |= CTL_CR3_FILTER;
	if (p->features & HAS_PSB_CYC)
		bits |= CTL_CYC_EN | MAKE_64BIT_MASK(19, 4) | MAKE_64BIT_MASK(24, 4);
	if (p->features & HAS_MTC)
		bits |= CTL_MTC_EN | MAKE_64BIT_MASK(14, 4);
	if (p->features & HAS_PTWRITE)
		bits |= CTL_PTW_EN | CTL_FUP_ON_PTW;
	if (p->features & HAS_POWER_EVENTS)
		bits |= CTL_POWER_EVENTS;
	if (p->features & HAS_PRESERVATION)
		bits |= CTL_PRESERVE;
	if (p->features & HAS_EVENT_TRACE)
		bits |= CTL_EVENT_EN;
	if (p->features & HAS_DIS_TNT)
		bits |= CTL_DIS_TNT;
	if (p->outputs & HAS_TOPA)
		bits |= CTL_TOPA;
	if (p->ranges)
		bits |= MAKE_64BIT_MASK(32, 4 * p->ranges);
	return bits;
}

/* @bitmap, from CPUID, has a bit for each value of a field. Without any, the field must be 0. */
static bool is_offered(uint32_t bitmap, uint64_t value)
{
	return bitmap ? bitmap & BIT(value) : !value;
}

/* See the SDM's "Tracing post-VMXON". */
static bool vmx_forbids_tracing(const struct pt_unit *u)
{
	return u->vmxe && !(u->profile->vmx_misc & VMX_MISC_PT);
}

/* While TraceEn is set, only a write that clears it may change a bit (SDM, "IA32_RTIT_CTL MSR"). */
static bool is_valid_ctl(const struct pt_unit *u, uint64_t ctl)
{
	const struct pt_profile *p = u->profile;

	if (ctl & ~writable_ctl_bits(p) || vmx_forbids_tracing(u))
		return false;
	/* The bit that offers MTC also offers to do without branches. */
	if ((ctl & CTL_TRACE_EN) && !(ctl & CTL_BRANCH_EN) && !(p->features & HAS_MTC))
		return false;
	if (pt_enabled(u) && (ctl & CTL_TRACE_EN) && ctl != u->regs.ctl)
		return false;
	if (!is_offered(p->mtc_freqs, CTL_MTC_FREQ(ctl)) ||
	    !is_offered(p->cyc_thresholds, CTL_CYC_THRESH(ctl)) ||
	    !is_offered(p->psb_freqs, CTL_PSB_FREQ(ctl)))
		return false;
	for (unsigned int n = 0; n < MAX_RANGES; n++)
		if (CTL_ADDR_CFG(ctl, n) > RANGE_STOP)
			return false;
	return !(ctl & CTL_TRACE_EN) || (ctl & CTL_TOPA) || (p->outputs & HAS_SINGLE_RANGE);
}

static bool is_valid(const struct pt_unit *u, uint32_t msr, uint64_t value)
{
	uint64_t status_bits = MAKE_64BIT_MASK(0, 3) | STATUS_ERROR | STATUS_STOPPED;
	unsigned int phys_bits = env_archcpu(u->env)->phys_bits;

	if (msr == MSR_IA32_RTIT_CTL)
		return is_valid_ctl(u, value);
	if (pt_enabled(u))
		return false;
	switch (msr) {
	case MSR_IA32_RTIT_STATUS:
		if (u->profile->features & HAS_PSB_CYC)
			status_bits |= STATUS_BYTE_COUNT;
		if (u->profile->features & HAS_PRESERVATION)
			status_bits |= STATUS_PEND_PSB | STATUS_PEND_PMI;
		return !(value & ~status_bits);
	case MSR_IA32_RTIT_OUTPUT_BASE:
		return !(value & ~MAKE_64BIT_MASK(7, phys_bits - 7));
	case MSR_IA32_RTIT_OUTPUT_MASK:
		return true;
	case MSR_IA32_RTIT_CR3_MATCH:
		return !(value & MAKE_64BIT_MASK(0, 5));
	default:
		return (uint64_t)sextract64(value, 0, 48) == value;
	}
}

/*
 * An enable writes a PSB+ if PacketByteCnt is 0 (SDM, "Enabling Packet Generation"). It also makes
 * up for a PSB or PMI that was pending (SDM, "PMI Preservation").
 */
static void enable(struct pt_unit *u)
{
	uint64_t preserved = u->regs.ctl & CTL_PRESERVE ? u->regs.status : 0;

	u->halted = u->regs.status & (STATUS_ERROR | STATUS_STOPPED);
	u->pending = u->regs.status & STATUS_PEND_PMI;
	u->packets.since_psb = extract64(u->regs.status, 32, 17);
	pt_memory_enable(u);
	pt_output_enable(u);
	if (preserved & STATUS_PEND_PMI)
		pt_pmi_raise(u, 1);
	if (!pt_trigger_en(u))
		return;
	pt_flow_enable(u, pt_flow_ip(u) + u->env->pt_length,
		       !u->packets.since_psb || (preserved & STATUS_PEND_PSB));
	u->regs.status |= STATUS_TRIGGER_EN;
	if (u->flow.context_en)
		u->regs.status |= STATUS_CONTEXT_EN;
	if (u->flow.filter_en)
		u->regs.status |= STATUS_FILTER_EN;
}

/* Only now do the status and output registers change (SDM, "Flushing Trace Output"). */
static void disable(struct pt_unit *u)
{
	uint64_t count;

	pt_packet_discard(u);
	pt_output_disable(u);
	count = MIN(u->packets.since_psb, STATUS_BYTE_COUNT >> 32);
	u->regs.status = u->halted | u->pending;
	if ((u->regs.ctl & CTL_PRESERVE) && pt_flow_psb_is_due(u))
		u->regs.status |= STATUS_PEND_PSB;
	if (u->profile->features & HAS_PSB_CYC)
		u->regs.status |= count << 32;
	pt_log_flush(u);
	pt_pmi_limit_delay(u, pt_random(u, 2) ? 0 : pt_random(u, PMI_AFTER_DISABLE));
}

static void write_ctl(struct pt_unit *u, uint64_t ctl)
{
	bool was_enabled = pt_enabled(u);

	if (was_enabled && !(ctl & CTL_TRACE_EN)) {
		if (pt_trigger_en(u))
			pt_flow_disable(u, pt_flow_ip(u));
		disable(u);
	}
	u->regs.ctl = ctl;
	if (!was_enabled && pt_enabled(u))
		enable(u);
}

enum pt_access pt_registers_read(struct pt_unit *u, uint32_t msr, uint64_t *value)
{
	const uint64_t *reg;

	if (msr == MSR_IA32_VMX_MISC) {
		*value = u->profile->vmx_misc;
		return *value ? ACCESS_DONE : ACCESS_GP;
	}
	if (!is_rtit(msr))
		return ACCESS_NOT_OURS;
	reg = find_register(u, msr);
	if (!reg)
		return ACCESS_GP;
	pt_pmi_at_access(u);
	*value = *reg;
	if (msr == MSR_IA32_RTIT_OUTPUT_MASK)
		*value |= 0x7f;
	return ACCESS_DONE;
}

enum pt_access pt_registers_write(struct pt_unit *u, uint32_t msr, uint64_t value)
{
	uint64_t *reg;

	if (!is_rtit(msr))
		return ACCESS_NOT_OURS;
	reg = find_register(u, msr);
	if (!reg || !is_valid(u, msr, value))
		return ACCESS_GP;
	if (msr == MSR_IA32_RTIT_CTL)
		write_ctl(u, value);
	else if (msr == MSR_IA32_RTIT_STATUS)
		*reg = value & ~MAKE_64BIT_MASK(0, 3);
	else
		*reg = value;
	pt_pmi_at_access(u);
	return ACCESS_DONE;
}

bool pt_registers_set_vmx(struct pt_unit *u, bool on)
{
	if (!u->profile->vmx_misc)
		return false;
	u->vmxe = on ? CR4_VMXE_MASK : 0;
	if (pt_enabled(u) && vmx_forbids_tracing(u)) {
		pt_packet_flush(u);
		disable(u);
		u->regs.ctl &= ~CTL_TRACE_EN;
	}
	return true;
}

/*
 * The register-loss fault zeroes the registers, so that output would go to physical page 0. It may
 * leave status bits set, as firmware can.
 */
static void lose_registers(struct pt_unit *u)
{
	u->regs = (struct pt_registers){
		.status = pt_random(u, 2) * STATUS_ERROR | pt_random(u, 2) * STATUS_STOPPED,
	};
}

/* A warm reset ends tracing and leaves the other registers as they are (SDM, "Warm Reset"). */
void pt_registers_reset(struct pt_unit *u)
{
	if (pt_enabled(u))
		pt_violation(u, "the CPU was reset with TraceEn set");
	u->regs.ctl &= ~CTL_TRACE_EN;
	u->vmxe = 0;
	pt_packet_discard(u);
	if (u->lost_power && pt_inject(u, FAULT_REGISTER_LOSS, 1))
		lose_registers(u);
	u->lost_power = false;
}
