// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The names of the driver's gap causes and stop reasons. */
#include <iptdev.h>

const char *iptdev_gap_name(unsigned int cause)
{
	switch (cause) {
	case IPT_GAP_RING_FULL:
		return "slow reader";
	case IPT_GAP_EVENTS_FULL:
		return "full event ring";
	case IPT_GAP_OVERRUN:
		return "late or lost interrupt";
	case IPT_GAP_ERROR:
		return "ToPA error";
	case IPT_GAP_OFFLINE:
		return "CPU offline";
	case IPT_GAP_PRIVILEGE:
		return "a task gained privileges";
	case IPT_GAP_NO_MEMORY:
		return "a new task could not be followed";
	case IPT_GAP_VMX:
		return "a hypervisor used the CPU";
	case IPT_GAP_TAKEN_OVER:
		return "another session took over the CPU";
	default:
		return "unknown cause";
	}
}

const char *iptdev_stop_name(unsigned int reason)
{
	switch (reason) {
	case IPT_STOP_REQUEST:
		return "request";
	case IPT_STOP_RANGE:
		return "stop range";
	case IPT_STOP_ERROR:
		return "ToPA error";
	case IPT_STOP_EXIT:
		return "target exit";
	case IPT_STOP_PRIVILEGE:
		return "the target gained privileges";
	case IPT_STOP_PEER:
		return "stop range on another CPU";
	default:
		return "unknown reason";
	}
}
