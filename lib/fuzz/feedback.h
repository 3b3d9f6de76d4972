/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A fuzzer's feedback: the edges that a process, its threads and its children take in each run.
 *
 * Each CPU has a session that follows them all, and traces only the covered areas. The sessions
 * never stop. So a fork server's child is traced from its first instruction without a request of its
 * own, and a run ends with one IPT_IOC_NEXT_RUN for each CPU that it has used.
 */
#ifndef IPT_FUZZ_FEEDBACK_H
#define IPT_FUZZ_FEEDBACK_H

#include "placer.h"

/**
 * struct ipt_feedback - The sessions and their decoder. Start with all zero.
 * @map_size: the number of counters that a run needs
 * @fd: poll() gives POLLIN for it when ipt_feedback_drain() is due
 * @placer: says where the areas are. It has no session if the caller covers itself.
 * @map: the decoder
 * @cpus: private to feedback.c
 * @cpu_count: their number
 * @incomplete_runs: how many runs have lacked edges
 * @problem: why the present run lacks edges, or ""
 */
struct ipt_feedback {
	size_t map_size;
	int fd;
	struct ipt_placer placer;
	struct ipt_dense_map *map;
	struct ipt_feedback_cpu *cpus;
	size_t cpu_count;
	uint64_t incomplete_runs;
	char problem[256];
};

/**
 * ipt_feedback_open() - Begin to trace a process and all that it starts, until the caller exits
 * @feedback: is filled in
 * @pid: a descendant of the caller, or 0 for the caller itself
 * @areas: what to cover, which must last. A descendant's need their files, and are covered
 *	wherever they are mapped. The caller's are covered where their bytes are.
 * @count: their number, from 1 to IPT_MAX_RANGES
 *
 * A descendant is taken for a fork server: only its children's edges count, and not those of its own
 * threads. It and they wait when a ring is full or they map a new file. The caller cannot be made
 * to wait, so its runs lose trace unless another thread drains them in time.
 *
 * Return: 0 or a negative errno.
 */
int ipt_feedback_open(struct ipt_feedback *feedback, pid_t pid, const struct ipt_area *areas,
		      size_t count);

/**
 * ipt_feedback_drain() - Count the edges that a run has taken so far, and let it go on
 * @feedback: one thread at a time may use it
 * @counters: the run's; or NULL to throw the trace away, as that of no run
 *
 * Return: 0 or a negative errno.
 */
int ipt_feedback_drain(struct ipt_feedback *feedback, uint8_t *counters);

/**
 * ipt_feedback_end_run() - Count the rest of a run's edges. Whatever runs later is the next run's.
 * @feedback: as for ipt_feedback_drain()
 * @counters: the run's. IPT_COUNTER_ALIVE is set, and with a result of 1, IPT_COUNTER_INCOMPLETE.
 *
 * Return: 0; 1 if the run lacks edges, which iptdev_error() then explains; or a negative errno.
 */
int ipt_feedback_end_run(struct ipt_feedback *feedback, uint8_t *counters);

/**
 * ipt_feedback_is_worth_warning() - Tell whether to warn of the latest run that lacked edges
 * @feedback: the feedback
 *
 * Return: true for the first, second, fourth, eighth and so on.
 */
static inline bool ipt_feedback_is_worth_warning(const struct ipt_feedback *feedback)
{
	return !(feedback->incomplete_runs & (feedback->incomplete_runs - 1));
}

#endif
