/* SPDX-License-Identifier: GPL-2.0 */
/* The one place that touches registers. All of it acts on the calling CPU. */
#ifndef IPT_MSR_H
#define IPT_MSR_H

#include "../../topa/caps.h"
#include "../../topa/config.h"
#include "../../topa/ring.h"

struct ipt_registers {
	u64 ctl;
	u64 status;
	struct topa_pointer pointer;
	u64 cr3;
	u64 ranges[IPT_MAX_RANGES][2];
	/* VMXON clears TraceEn, and IA32_RTIT_CTL cannot be written until VMXOFF. */
	bool yields_to_vmx;
};

enum topa_support ipt_msr_read_caps(struct ipt_caps *caps);

void ipt_msr_save(struct ipt_registers *regs, const struct ipt_caps *caps);
void ipt_msr_restore(const struct ipt_registers *regs, const struct ipt_caps *caps);

/*
 * @now mirrors the registers, so that unchanged ones are not written again.
 * @psb makes the output begin with a PSB+.
 */
void ipt_msr_enable(struct ipt_registers *now, const struct topa_filter *filter, u64 ctl,
		    struct topa_pointer pointer, bool psb);

/* Leaves the position and the status in @now. False if VMXON had ended output already. */
bool ipt_msr_disable(struct ipt_registers *now);

bool ipt_msr_may_be_in_vmx(void);

/* Whether VMX rules out ipt_msr_enable(). This holds while interrupts stay off. */
static inline bool ipt_msr_is_blocked(const struct ipt_registers *now)
{
	return now->yields_to_vmx && ipt_msr_may_be_in_vmx();
}

bool ipt_msr_is_tracing(void);
bool ipt_msr_pmi_is_pending(void);
void ipt_msr_acknowledge_pmi(void);
void ipt_msr_unmask_pmi(void);

#endif
