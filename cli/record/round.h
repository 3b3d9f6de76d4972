/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One round of --slower-than. It decodes the trace that has been held back, and cuts it at each
 * PSB and task switch. Each piece then goes to the capture, is left out, or is held for the next
 * round, because its verdict is not in or because an open call must be read again from its start.
 *
 *   rings -> arrivals -> held trace -> decoder -> capture, with a gap wherever trace is left out
 *                            ^------------'
 *
 * A round runs on a thread of its own. It touches only this struct and the capture's streams.
 */
#ifndef IPT_RECORD_ROUND_H
#define IPT_RECORD_ROUND_H

#include "lib/analysis/slow_calls.h"
#include "lib/analysis/table.h"
#include "lib/store/capture.h"
#include "lib/store/capture_write.h"

/**
 * struct arrival - What one CPU's ring has given since the round before
 * @position: of the first byte, in all of the CPU's trace
 * @trace: a stream in memory, which gives the next two fields
 * @bytes: the trace
 * @size: its length
 * @events: its events, with positions like @position
 * @event_count: their number
 */
struct arrival {
	uint64_t position;
	FILE *trace;
	char *bytes;
	size_t size;
	struct ipt_event *events;
	size_t event_count;
};

/**
 * struct held_stream - One CPU's trace that goes from round to round
 * @trace: the bytes, in a temporary file
 * @events: their events, likewise
 * @settled: how many of the bytes have had their verdict
 * @is_unbroken: whether the trace before the first without a verdict has gone to the capture
 * @latest_tid: the thread of the capture's latest task event, or -1
 * @holds_latest: during a round, whether the piece before is held for the next
 */
struct held_stream {
	struct ipt_file trace;
	struct ipt_file events;
	uint64_t settled;
	bool is_unbroken;
	int latest_tid;
	bool holds_latest;
};

/**
 * struct rounds - What the rounds work on
 * @capture: the capture
 * @judge: says what to keep
 * @arrivals: for each of the capture's streams
 * @held: likewise
 * @unbroken_threads: those whose latest trace has gone to the capture, by their ids
 * @horizon: the time up to which @arrivals are complete, or UINT64_MAX for the last round
 * @failure: why the round has failed, or NULL
 */
struct rounds {
	struct ipt_capture_writer *capture;
	struct ipt_slow_calls judge;
	struct arrival *arrivals;
	struct held_stream *held;
	struct ipt_table unbroken_threads;
	uint64_t horizon;
	char *failure;
};

/**
 * round_run() - Do a round
 * @rounds: has the arrivals, which this does not free, and the horizon
 *
 * Return: 0 or a negative errno.
 */
int round_run(struct rounds *rounds);

#endif
