/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The one place that touches the trace unit's registers. Every function acts on the calling CPU.
 * "SDM" is volume 3 of Intel's Software Developer's Manual, chapter "Intel Processor Trace".
 */
#ifndef IPT_MSR_H
#define IPT_MSR_H

#include "../../topa/caps.h"
#include "../../topa/config.h"
#include "../../topa/ring.h"
#include "../primitives.h"

/**
 * struct ipt_registers - A copy of one CPU's trace registers
 * @ctl: IA32_RTIT_CTL
 * @status: IA32_RTIT_STATUS
 * @pointer: the two registers that say where the next byte goes
 * @cr3: IA32_RTIT_CR3_MATCH
 * @ranges: IA32_RTIT_ADDRn_A and IA32_RTIT_ADDRn_B
 * @yields_to_vmx: on this CPU, VMXON clears TraceEn, and IA32_RTIT_CTL cannot be written until
 *	VMXOFF (SDM, "Tracing post-VMXON")
 */
struct ipt_registers {
	u64 ctl;
	u64 status;
	struct topa_pointer pointer;
	u64 cr3;
	u64 ranges[IPT_MAX_RANGES][2];
	bool yields_to_vmx;
};

/**
 * ipt_msr_read_caps() - Find out what the calling CPU's trace unit can do
 * @caps: receives the fields that describe the CPU
 *
 * Context: Preemption off.
 * Return: TOPA_SUPPORTED, or why the driver cannot use this CPU.
 */
enum topa_support ipt_msr_read_caps(struct ipt_caps *caps);

/**
 * ipt_msr_save() - Read all the trace registers
 * @regs: receives their values
 * @caps: says which registers exist. Reading any other would fault.
 *
 * Context: Interrupts off.
 */
void ipt_msr_save(struct ipt_registers *regs, const struct ipt_caps *caps);

/**
 * ipt_msr_restore() - Write back what ipt_msr_save() read
 * @regs: the values, with TraceEn clear
 * @caps: says which registers exist
 *
 * Context: Interrupts off. TraceEn must be clear.
 */
void ipt_msr_restore(const struct ipt_registers *regs, const struct ipt_caps *caps);

/**
 * ipt_msr_enable() - Program the unit and set TraceEn
 * @now: what the registers hold, so that unchanged ones are not written again. It is updated.
 * @filter: the CR3 value and the address ranges
 * @ctl: the value for IA32_RTIT_CTL, with TraceEn set
 * @pointer: where output is to begin
 * @psb: whether a PSB+ must come before any branch
 *
 * Context: Any, including NMI. Interrupts off. TraceEn must be clear, and ipt_msr_is_blocked()
 * false.
 */
void ipt_msr_enable(struct ipt_registers *now, const struct topa_filter *filter, u64 ctl,
		    struct topa_pointer pointer, bool psb);

/**
 * ipt_msr_disable() - Clear TraceEn and read where output ended
 * @now: receives the status and the output pointer
 *
 * The CPU buffers packets, and its output registers lag, until TraceEn is cleared (SDM, "Flushing
 * Trace Output"). When this returns, all the trace is in memory and visible to other CPUs.
 *
 * Context: Any, including NMI. Interrupts off.
 * Return: false if a VMXON had cleared TraceEn already, so that trace is missing.
 */
bool ipt_msr_disable(struct ipt_registers *now);

/**
 * ipt_msr_may_be_in_vmx() - Tell whether a hypervisor may have executed VMXON on this CPU
 *
 * Context: Any, including NMI. The answer holds while interrupts stay off.
 * Return: true if CR4.VMXE is set.
 */
bool ipt_msr_may_be_in_vmx(void);

/**
 * ipt_msr_is_blocked() - Tell whether VMX operation forbids writing IA32_RTIT_CTL
 * @now: this CPU's registers
 *
 * Context: Any, including NMI. The answer holds while interrupts stay off.
 * Return: true if ipt_msr_enable() must not be called.
 */
static inline bool ipt_msr_is_blocked(const struct ipt_registers *now)
{
	return now->yields_to_vmx && ipt_msr_may_be_in_vmx();
}

/**
 * ipt_msr_is_tracing() - Read TraceEn
 *
 * Context: Any, including NMI. Interrupts off.
 * Return: true if it is set, by this driver or by another.
 */
bool ipt_msr_is_tracing(void);

/**
 * enum ipt_pmi_source - Who has raised a PMI
 * @IPT_PMI_TRACE: the trace unit, which sets bit 55 of IA32_PERF_GLOBAL_STATUS (SDM, "ToPA PMI")
 * @IPT_PMI_OTHER: anything else in that register, such as one of perf's counters
 */
enum ipt_pmi_source { IPT_PMI_TRACE = 1, IPT_PMI_OTHER = 2 };

/**
 * ipt_msr_pmi_sources() - Find out whose PMIs have not been acknowledged
 *
 * Context: NMI.
 * Return: Bits of enum ipt_pmi_source.
 */
unsigned int ipt_msr_pmi_sources(void);

/**
 * ipt_msr_acknowledge_pmi() - Acknowledge the trace unit's PMI, and no other
 *
 * Context: NMI.
 */
void ipt_msr_acknowledge_pmi(void);

/**
 * ipt_msr_unmask_pmi() - Have the local APIC deliver the next PMI, as an NMI
 *
 * Each delivery masks the APIC's entry, which the performance counters share.
 *
 * Context: Any, including NMI. Interrupts off.
 */
void ipt_msr_unmask_pmi(void);

#endif
