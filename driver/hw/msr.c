// SPDX-License-Identifier: GPL-2.0
#include <linux/types.h>
#include <asm/apic.h>
#include <asm/perf_event.h>
#include <asm/processor.h>
#include <asm/special_insns.h>

#include "../compat.h"
#include "msr.h"

#define RANGE_MSR(n, end) (MSR_IA32_RTIT_ADDR0_A + 2 * (n) + (end))
#define CPUID_1_ECX_VMX BIT(5)
#define VMX_MISC_ALLOWS_PT BIT_ULL(14)

/*
 * These two are the bare instructions. The kernel's usual wrappers allow for paravirtual guests,
 * none of which has PT, and would add a tenth to the cost of a task switch.
 */
static u64 read_register(u32 msr)
{
	return __rdmsr(msr);
}

static void write_register(u32 msr, u64 value)
{
	native_wrmsrq(msr, value);
}

static void update_register(u32 msr, u64 *now, u64 value)
{
	if (*now == value)
		return;
	write_register(msr, value);
	*now = value;
}

static struct topa_leaf read_leaf(u32 number, u32 subleaf)
{
	struct topa_leaf leaf;

	cpuid_count(number, subleaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
	return leaf;
}

enum topa_support ipt_msr_read_caps(struct ipt_caps *caps)
{
	enum topa_support support = topa_caps_read(caps, read_leaf);

	if (support == TOPA_SUPPORTED)
		caps->nominal_ratio = read_register(MSR_PLATFORM_INFO) >> 8 & 0xff;
	return support;
}

/*
 * KVM tells only perf of a VMXON, but no hypervisor can do one without CR4.VMXE.
 * The kernel's copy of CR4 would do as well, if all kernels exported it.
 */
bool ipt_msr_may_be_in_vmx(void)
{
	return native_read_cr4() & X86_CR4_VMXE;
}

void ipt_msr_save(struct ipt_registers *regs, const struct ipt_caps *caps)
{
	regs->yields_to_vmx = (cpuid_ecx(1) & CPUID_1_ECX_VMX) &&
			      !(read_register(MSR_IA32_VMX_MISC) & VMX_MISC_ALLOWS_PT);
	regs->ctl = read_register(MSR_IA32_RTIT_CTL);
	regs->status = read_register(MSR_IA32_RTIT_STATUS);
	regs->pointer.base = read_register(MSR_IA32_RTIT_OUTPUT_BASE);
	regs->pointer.mask = read_register(MSR_IA32_RTIT_OUTPUT_MASK);
	if (caps->cpu_features & IPT_CPU_CR3_FILTER)
		regs->cr3 = read_register(MSR_IA32_RTIT_CR3_MATCH);
	for (unsigned int n = 0; n < caps->range_count; n++) {
		regs->ranges[n][0] = read_register(RANGE_MSR(n, 0));
		regs->ranges[n][1] = read_register(RANGE_MSR(n, 1));
	}
}

void ipt_msr_restore(const struct ipt_registers *regs, const struct ipt_caps *caps)
{
	if (!ipt_msr_is_blocked(regs))
		write_register(MSR_IA32_RTIT_CTL, regs->ctl);
	write_register(MSR_IA32_RTIT_STATUS, regs->status);
	write_register(MSR_IA32_RTIT_OUTPUT_BASE, regs->pointer.base);
	write_register(MSR_IA32_RTIT_OUTPUT_MASK, regs->pointer.mask);
	if (caps->cpu_features & IPT_CPU_CR3_FILTER)
		write_register(MSR_IA32_RTIT_CR3_MATCH, regs->cr3);
	for (unsigned int n = 0; n < caps->range_count; n++) {
		write_register(RANGE_MSR(n, 0), regs->ranges[n][0]);
		write_register(RANGE_MSR(n, 1), regs->ranges[n][1]);
	}
}

static noinline void update_filter(struct ipt_registers *now, const struct topa_filter *filter)
{
	if (filter->ctl & TOPA_CTL_CR3_FILTER)
		update_register(MSR_IA32_RTIT_CR3_MATCH, &now->cr3, filter->cr3);
	for (unsigned int n = 0; n < filter->range_count; n++)
		for (unsigned int end = 0; end < 2; end++)
			update_register(RANGE_MSR(n, end), &now->ranges[n][end],
					filter->ranges[n][end]);
}

void ipt_msr_enable(struct ipt_registers *now, const struct topa_filter *filter, u64 ctl,
		    struct topa_pointer pointer, bool psb)
{
	/*
	 * An enable with PacketByteCnt = 0 writes a PSB+, and the same store clears Error and
	 * Stopped. Otherwise only PendToPAPMI is cleared: the position has been read, so that PMI
	 * has been served, and it would come again at every enable.
	 */
	if (psb)
		write_register(MSR_IA32_RTIT_STATUS, 0);
	else if (now->status & TOPA_STATUS_PEND_PMI)
		write_register(MSR_IA32_RTIT_STATUS, now->status & ~TOPA_STATUS_PEND_PMI);
	update_register(MSR_IA32_RTIT_OUTPUT_BASE, &now->pointer.base, pointer.base);
	update_register(MSR_IA32_RTIT_OUTPUT_MASK, &now->pointer.mask, pointer.mask);
	if ((ctl & TOPA_CTL_CR3_FILTER) || filter->range_count)
		update_filter(now, filter);
	/* This WRMSR serialises, so the CPU finds the tables as just edited. */
	now->ctl = ctl;
	write_register(MSR_IA32_RTIT_CTL, ctl);
}

bool ipt_msr_disable(struct ipt_registers *now)
{
	/* TraceEn itself is read, since CR4 would not show a VMXON after its VMXOFF. */
	bool was_on = !now->yields_to_vmx || ipt_msr_is_tracing();

	now->ctl &= ~TOPA_CTL_TRACE_EN;
	if (was_on)
		write_register(MSR_IA32_RTIT_CTL, now->ctl);
	/*
	 * Trace stores are weakly ordered. Only a fence makes them visible to
	 * other CPUs before the head that a reader loads with acquire ordering.
	 */
	wmb();
	now->status = read_register(MSR_IA32_RTIT_STATUS);
	now->pointer.base = read_register(MSR_IA32_RTIT_OUTPUT_BASE);
	now->pointer.mask = read_register(MSR_IA32_RTIT_OUTPUT_MASK);
	return was_on;
}

bool ipt_msr_is_tracing(void)
{
	return read_register(MSR_IA32_RTIT_CTL) & TOPA_CTL_TRACE_EN;
}

unsigned int ipt_msr_pmi_sources(void)
{
	u64 status = read_register(MSR_CORE_PERF_GLOBAL_STATUS);

	return (status & GLOBAL_STATUS_TRACE_TOPAPMI ? IPT_PMI_TRACE : 0) |
	       (status & ~GLOBAL_STATUS_TRACE_TOPAPMI ? IPT_PMI_OTHER : 0);
}

void ipt_msr_acknowledge_pmi(void)
{
	write_register(MSR_CORE_PERF_GLOBAL_OVF_CTRL, GLOBAL_STATUS_TRACE_TOPAPMI);
}

void ipt_msr_unmask_pmi(void)
{
	/* apic_write() is a static call that modules cannot link to. */
	apic->write(APIC_LVTPC, APIC_DM_NMI);
}
