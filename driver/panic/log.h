/* SPDX-License-Identifier: GPL-2.0 */
/* Prints frozen rings to the console. docs/panic.md has the format. */
#ifndef IPT_LOG_H
#define IPT_LOG_H

#include <linux/printk.h>

#include "walk.h"
#include "../session/session.h"

/* With the kernel's prefix, a line stays below 200 characters. */
#define IPT_LOG_LINE_BYTES 96

#define ipt_log(format, ...) pr_crit("ipt: log " format "\n", ##__VA_ARGS__)

/* The recording of one CPU. */
struct ipt_stream {
	/* NULL until the CPU is first recorded. */
	struct ipt_session *session;
	/* Where the next log is to end, or 0 for the head. */
	u64 crashed_at;
	/* A head at which the ring has nothing new: the latest log's, or a VMX gap's. */
	u64 outdated_head;
	/* The rest is ipt_log_print()'s: what it has chosen to print, or why nothing. */
	u64 from;
	u64 to;
	/* If it has an address, the log lacks the code from before it. */
	struct ipt_walk_entry entry;
	const char *missing;
	bool has_trace;
};

DECLARE_PER_CPU(struct ipt_stream, ipt_streams);

/*
 * Prints up to @room bytes of trace and code, the calling CPU's first. It takes no
 * lock and allocates nothing. One CPU may call it at a time.
 */
void ipt_log_print(const char *reason, const struct ipt_caps *caps, u32 flags, size_t room);

/* The text, of at most a line's bytes, lasts until the next call. */
const char *ipt_log_base64(const u8 *bytes, size_t size);

#endif
