// SPDX-License-Identifier: GPL-2.0
#include <linux/delay.h>
#include <asm/nmi.h>

#include "../session/cpu.h"
#include "pmi.h"
#include "../session/session.h"

#define HANDLER_NAME "ipt"

static void serve(struct ipt_cpu *cpu)
{
	struct ipt_session *session = cpu->session;

	if (!session)
		return;
	WRITE_ONCE(session->status->interrupts, session->status->interrupts + 1);
	/* A machine check or a fault can interrupt even this, and would freeze the recorder. */
	ipt_cpu_enter();
	ipt_writer_serve(session);
	ipt_cpu_leave(cpu);
}

static int handle_nmi(unsigned int type, struct pt_regs *regs)
{
	struct ipt_cpu *cpu = this_cpu_ptr(&ipt_cpus);

	if (!READ_ONCE(cpu->pmi_expected) || !ipt_msr_pmi_is_pending())
		return NMI_DONE;
	/*
	 * One last PMI can follow the release of the unit, and nobody else would
	 * claim it. If somebody traces by now, it is theirs.
	 */
	if (!READ_ONCE(cpu->usable)) {
		WRITE_ONCE(cpu->pmi_expected, false);
		if (ipt_msr_is_tracing())
			return NMI_DONE;
	}
	/* Any PMI from before this is covered by reading the position below. */
	ipt_msr_acknowledge_pmi();
	ipt_msr_unmask_pmi();
	if (READ_ONCE(cpu->busy))
		WRITE_ONCE(cpu->pmi_deferred, true);
	else
		serve(cpu);
	return NMI_HANDLED;
}

int ipt_pmi_init(void)
{
	/* perf's handler acknowledges the PMI whenever it runs, so go before it. */
	return register_nmi_handler(NMI_LOCAL, handle_nmi, NMI_FLAG_FIRST, HANDLER_NAME);
}

void ipt_pmi_exit(void)
{
	/* Intel gives no bound on a PMI's delay; this is a generous guess. */
	msleep(20);
	unregister_nmi_handler(NMI_LOCAL, HANDLER_NAME);
}
