/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds where each program begins, so that an exec has a place even where the trace has no time. */
#ifndef IPT_FLOW_ENTRY_POINTS_H
#define IPT_FLOW_ENTRY_POINTS_H

#include "programs.h"

/**
 * ipt_find_entry_points() - Find the entry point of each exec that MTCs do not place
 * @capture: the input. A stream that learns of one needs ipt_capture_place_events() again.
 * @programs: loaded
 *
 * A second call changes nothing.
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_find_entry_points(struct ipt_capture *capture, struct ipt_programs *programs);

#endif
