/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A whole PT driver for one CPU: it streams the kernel's trace to PORT_TRACE. */
#ifndef BARE_TRACE_H
#define BARE_TRACE_H

#include <linux/types.h>

#define REGION_SHIFT 12
#define REGIONS 4
#define RING_SIZE (REGIONS << REGION_SHIFT)

extern __u8 ring_memory[RING_SIZE];

void trace_start(void);

/* Returns how many bytes have been sent. */
__u64 trace_stop(void);

#endif
