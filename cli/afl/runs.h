/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Runs the target once for each test case, counts its edges, and leaves no process behind. */
#ifndef IPT_AFL_RUNS_H
#define IPT_AFL_RUNS_H

#include "lib/fuzz/feedback.h"
#include "server.h"

/**
 * struct runs - The target. Fill in the first four fields and zero the rest.
 * @server: has been released
 * @feedback: follows the server
 * @map: AFL's counters
 * @is_persistent: whether a child makes one call for each run
 * @child: the process of the present run; or between runs, a persistent one that waits, or 0
 * @child_fd: its pidfd
 * @calls: how many runs it has made
 * @count: how many runs there have been in all
 */
struct runs {
	struct server server;
	struct ipt_feedback feedback;
	uint8_t *map;
	bool is_persistent;
	pid_t child;
	int child_fd;
	unsigned int calls;
	uint64_t count;
};

/**
 * run_begin() - Start a run, or die
 * @runs: the target
 * @was_killed: whether AFL has killed the process of the run before
 *
 * Return: The run's process.
 */
pid_t run_begin(struct runs *runs, bool was_killed);

/**
 * run_finish() - Wait for the run's end and complete its counters, or die
 * @runs: the target
 *
 * Return: The status as from wait(). It is 0 for a persistent call that has returned.
 */
int run_finish(struct runs *runs);

/**
 * runs_report_unloaded() - Warn of each covered file that no run has loaded
 * @runs: the target
 */
void runs_report_unloaded(const struct runs *runs);

#endif
