// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "hw/claim.h"
#include "dev/device.h"
#include "task/hold.h"
#include "hw/pmi.h"
#include "hw/power.h"
#include "panic/recorder.h"
#include "session/sched.h"
#include "session/session.h"

static int __init ipt_init(void)
{
	int error = ipt_claim_init();

	if (!error)
		error = ipt_sched_init();
	if (!error)
		error = ipt_session_module_init();
	if (error)
		return error;
	ipt_hold_init();
	error = ipt_pmi_init();
	if (error)
		goto exit_sessions;
	error = ipt_device_init(&ipt_power_operations);
	if (error)
		goto exit_pmi;
	error = ipt_power_init();
	if (error)
		goto exit_devices;
	error = ipt_recorder_init();
	if (error)
		goto exit_power;
	ipt_device_open_up();
	return 0;

exit_power:
	ipt_power_exit();
	ipt_claim_exit();
exit_devices:
	ipt_device_exit();
exit_pmi:
	ipt_pmi_exit();
exit_sessions:
	ipt_session_module_exit();
	return error;
}

/* Open files and held tasks pin the module, so only the recorder's sessions are left. */
static void __exit ipt_exit(void)
{
	ipt_recorder_exit();
	ipt_power_exit();
	ipt_claim_exit();
	ipt_device_exit();
	ipt_pmi_exit();
	ipt_sched_exit();
	ipt_hold_exit();
	ipt_session_module_exit();
}

module_init(ipt_init);
module_exit(ipt_exit);

MODULE_DESCRIPTION("Intel Processor Trace through /dev/ipt*");
MODULE_LICENSE("GPL");
