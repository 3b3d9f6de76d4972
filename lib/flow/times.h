/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* When an input's trace begins and ends, and how its times are written. */
#ifndef IPT_FLOW_TIMES_H
#define IPT_FLOW_TIMES_H

#include "lib/store/capture.h"

/**
 * ipt_first_tsc() - Find the time at which the trace begins
 * @capture: the input
 * @tsc: receives the earliest time in any stream's first PSB+, or 0
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_first_tsc(struct ipt_capture *capture, uint64_t *tsc);

#endif
