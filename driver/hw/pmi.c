// SPDX-License-Identifier: GPL-2.0
#include <linux/delay.h>
#include <asm/nmi.h>

#include "pmi.h"
#include "unit.h"

#define HANDLER_NAME "ipt"

static void (*handle_pmi)(void) __ro_after_init;

static int handle_nmi(unsigned int type, struct pt_regs *regs)
{
	struct ipt_unit *unit = this_cpu_ptr(&ipt_units);

	if (!READ_ONCE(unit->pmi_expected) || !ipt_msr_pmi_is_pending())
		return NMI_DONE;
	/*
	 * One last PMI can follow the release of the unit, and nobody else would
	 * claim it. If somebody traces by now, it is theirs.
	 */
	if (!READ_ONCE(unit->usable)) {
		WRITE_ONCE(unit->pmi_expected, false);
		if (ipt_msr_is_tracing())
			return NMI_DONE;
	}
	/* The handler reads the position after this, so it covers every PMI raised until now. */
	ipt_msr_acknowledge_pmi();
	ipt_msr_unmask_pmi();
	handle_pmi();
	return NMI_HANDLED;
}

int ipt_pmi_init(void (*handler)(void))
{
	handle_pmi = handler;
	/* perf's handler acknowledges the PMI whenever it runs, so ours goes before it. */
	return register_nmi_handler(NMI_LOCAL, handle_nmi, NMI_FLAG_FIRST, HANDLER_NAME);
}

void ipt_pmi_exit(void)
{
	/* Intel gives no bound on a PMI's delay, so this is a generous guess. */
	msleep(20);
	unregister_nmi_handler(NMI_LOCAL, HANDLER_NAME);
}
