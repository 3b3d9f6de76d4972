/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The session that stands against perf's: one thread's user mode, with timestamps. */
#ifndef BENCH_OURS_H
#define BENCH_OURS_H

#include <err.h>
#include <iptdev.h>

#define OK(call) ((call) >= 0 ? (void)0 : errx(1, "%s: %s", #call, iptdev_error()))

static inline struct iptdev *open_ours(uint32_t mode, uint64_t ring_size)
{
	struct ipt_config config = {
		.size = sizeof(config),
		.mode = mode,
		.flags = IPT_TRACE_USER | IPT_TRACE_TSC,
		.ring_size = ring_size,
	};
	struct iptdev *session;

	OK(iptdev_open(&session, IPTDEV_THREAD, &config));
	return session;
}

#endif
