// SPDX-License-Identifier: GPL-2.0
/* Starts and stops the layers, and hands each the callbacks by which it reaches those above. */
#include <linux/module.h>

#include "dev/device.h"
#include "dev/file.h"
#include "hw/claim.h"
#include "hw/pmi.h"
#include "hw/power.h"
#include "panic/recorder.h"
#include "session/cpu.h"
#include "session/flush.h"
#include "session/lossless.h"
#include "session/sched.h"
#include "sideband/watch.h"

static int __init ipt_init(void)
{
	int error = ipt_claim_init(&ipt_cpu_claim_ops);

	if (!error)
		error = ipt_sched_init();
	if (!error)
		error = ipt_flush_module_init();
	if (error)
		return error;
	ipt_cpu_init();
	ipt_lossless_init();
	error = ipt_watch_init();
	if (error)
		goto exit_flush;
	error = ipt_pmi_init(ipt_cpu_handle_pmi);
	if (error)
		goto exit_watch;
	error = ipt_device_init(&ipt_file_operations);
	if (error)
		goto exit_pmi;
	error = ipt_power_init(ipt_device_add);
	if (error)
		goto exit_devices;
	error = ipt_recorder_init();
	if (error)
		goto exit_power;
	ipt_device_allow_open();
	return 0;

exit_power:
	ipt_power_exit();
	ipt_claim_exit();
exit_devices:
	ipt_device_exit();
exit_pmi:
	ipt_pmi_exit();
exit_watch:
	ipt_watch_exit();
exit_flush:
	ipt_flush_module_exit();
	return error;
}

/* Open files, deferred work and held tasks pin the module, so only the recorder's sessions are left. */
static void __exit ipt_exit(void)
{
	ipt_recorder_exit();
	ipt_power_exit();
	ipt_claim_exit();
	ipt_device_exit();
	ipt_pmi_exit();
	ipt_watch_exit();
	ipt_sched_exit();
	ipt_lossless_exit();
	ipt_cpu_exit();
	ipt_flush_module_exit();
}

module_init(ipt_init);
module_exit(ipt_exit);

MODULE_DESCRIPTION("Intel Processor Trace through /dev/ipt*");
MODULE_LICENSE("GPL");
