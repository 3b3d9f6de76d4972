// SPDX-License-Identifier: GPL-2.0
#include <linux/delay.h>
#include <asm/nmi.h>

#include "pmi.h"
#include "unit.h"

#define FIRST_HANDLER "ipt"
#define LAST_HANDLER "ipt_after_perf"

static void (*handle_pmi)(bool is_certain) __ro_after_init;

/* In this NMI, perf's handler has work to do. */
static DEFINE_PER_CPU(bool, perf_has_work);

static int before_perf(unsigned int type, struct pt_regs *regs)
{
	struct ipt_unit *unit = this_cpu_ptr(&ipt_units);
	unsigned int sources;

	if (!READ_ONCE(unit->pmi_expected))
		return NMI_DONE;
	sources = ipt_msr_pmi_sources();
	__this_cpu_write(perf_has_work, sources & IPT_PMI_OTHER);
	if (!(sources & IPT_PMI_TRACE))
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
	handle_pmi(true);
	return NMI_HANDLED;
}

/*
 * perf's handler acknowledges every bit that it finds, so a PMI that the unit raises while that
 * runs leaves no sign. The output registers cannot tell either, since they lag while TraceEn is
 * set. So the unit is served as if it had raised one. The NMI is perf's to claim.
 */
static int after_perf(unsigned int type, struct pt_regs *regs)
{
	if (__this_cpu_read(perf_has_work)) {
		__this_cpu_write(perf_has_work, false);
		handle_pmi(false);
	}
	return NMI_DONE;
}

/* Every handler is called for each NMI, and perf registered its own at boot. */
int ipt_pmi_init(void (*handler)(bool is_certain))
{
	int error;

	handle_pmi = handler;
	error = register_nmi_handler(NMI_LOCAL, after_perf, 0, LAST_HANDLER);
	if (error)
		return error;
	error = register_nmi_handler(NMI_LOCAL, before_perf, NMI_FLAG_FIRST, FIRST_HANDLER);
	if (error)
		unregister_nmi_handler(NMI_LOCAL, LAST_HANDLER);
	return error;
}

void ipt_pmi_exit(void)
{
	/* Intel gives no bound on a PMI's delay, so this is a generous guess. */
	msleep(20);
	unregister_nmi_handler(NMI_LOCAL, FIRST_HANDLER);
	unregister_nmi_handler(NMI_LOCAL, LAST_HANDLER);
}
