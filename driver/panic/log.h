/* SPDX-License-Identifier: GPL-2.0 */
/* Chooses the newest part of each frozen ring, and prints it to the console. */
#ifndef IPT_LOG_H
#define IPT_LOG_H

#include "../session/session.h"
#include "walk.h"

/**
 * struct ipt_stream - The recording of one CPU
 * @session: its snapshot, or NULL until the CPU is first recorded. It is set once.
 * @crashed_at: the position at which the next log is to end, or 0 for the head
 * @outdated_head: a head at which the ring has nothing new: the latest log's, or a VMX gap's
 * @from: the first position to print
 * @to: the position at which to stop
 * @entry: if this has an address, the log lacks the code that ran before it
 * @missing: the word that says why, if nothing is printed
 * @has_trace: the ring is frozen, and reaches up to this crash
 *
 * @crashed_at and @outdated_head are written by their own CPU as it freezes, and then by the CPU
 * that prints. The fields after them belong to ipt_log_print().
 */
struct ipt_stream {
	struct ipt_session *session;
	u64 crashed_at;
	u64 outdated_head;

	u64 from;
	u64 to;
	struct ipt_walk_entry entry;
	const char *missing;
	bool has_trace;
};

DECLARE_PER_CPU(struct ipt_stream, ipt_streams);

/**
 * ipt_log_print() - Print the end of each CPU's trace, the caller's first, and the code that it ran
 * @reason: "panic" or "oops"
 * @caps: the CPU's model and clocks, for the decoder
 * @flags: the IPT_TRACE_ bits with which the trace was made
 * @room: the most bytes of trace and code to print
 *
 * Context: Any, including NMI, on one CPU at a time. It takes no lock and allocates nothing.
 */
void ipt_log_print(const char *reason, const struct ipt_caps *caps, u32 flags, size_t room);

#endif
