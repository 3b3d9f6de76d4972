/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Finds what a thread has done between two of its pieces, with no gap to say so. It may have run on
 * a CPU that was not recorded or is not selected, or in a part of a snapshot that was overwritten.
 * In a perf.data file it may have begun a new program.
 */
#ifndef IPT_FLOW_ABSENCES_H
#define IPT_FLOW_ABSENCES_H

#include "plan.h"

/**
 * struct ipt_absences - How far the task events of all streams have been passed, in order of time
 * @capture: the input
 * @streams: for each of its streams, the next task event
 * @uses_counts: whether it has switch counts, and may lack runs
 * @threads: what is known of each thread, as a tree for tsearch()
 */
struct ipt_absences {
	struct ipt_capture *capture;
	struct ipt_absence_cursor *streams;
	bool uses_counts;
	void *threads;
};

/**
 * ipt_absences_open() - Begin before the first event
 * @absences: must be closed after a failure too
 * @capture: an input whose events have their places
 * @selection: says which streams are read
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_absences_open(struct ipt_absences *absences, struct ipt_capture *capture,
		      const struct iptflow_selection *selection);

/**
 * ipt_absences_check() - Find out what a thread has done since its last piece
 * @absences: has been shown the earlier pieces that begin at a task event
 * @piece: the next of those. It receives the answer in its has_migrated and is_exec.
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_absences_check(struct ipt_absences *absences, struct ipt_piece *piece);

/**
 * ipt_absences_close() - Free what has been kept
 * @absences: has been opened, or is all zero
 */
void ipt_absences_close(struct ipt_absences *absences);

#endif
