/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Compares decoders with the truth about a simulated run. Any difference fails the test. */
#ifndef IPT_TESTS_JUDGE_H
#define IPT_TESTS_JUDGE_H

#include "simulator.h"

/**
 * judge_libipt() - Check that libipt's instruction decoder gives every step of a run
 * @program: what ran
 * @run: its trace and truth
 */
void judge_libipt(const struct program *program, const struct run *run);

/**
 * open_run() - Write a run's trace to the file "trace", and open that with its program
 * @program: what ran
 * @run: its trace
 * @unknown: a segment to leave out, or NULL
 *
 * Return: The input, for iptflow_close().
 */
struct iptflow *open_run(const struct program *program, const struct run *run,
			 const struct segment *unknown);

/**
 * judge_flow() - Check that a reader gives every step of a run that its detail has
 * @flow: from open_run()
 * @run: the truth
 * @detail: what to read
 * @flags: those of struct iptflow_selection
 *
 * Return: 0; or the library's error, if all steps before that were right.
 */
int judge_flow(struct iptflow *flow, const struct run *run, enum iptflow_detail detail,
	       uint32_t flags);

/**
 * open_coverage() - Open a coverage that has a program's code, and goes on after an OVF
 * @program: lies in the lower half of the address space
 *
 * Return: The coverage, for iptdev_coverage_close().
 */
struct iptdev_coverage *open_coverage(const struct program *program);

/**
 * judge_coverage() - Check that iptdev_coverage_add() counts exactly the edges of a run
 * @coverage: from open_coverage()
 * @run: its trace and truth
 *
 * Return: 0; or the library's error, if the map has no edge too many.
 */
int judge_coverage(struct iptdev_coverage *coverage, const struct run *run);

#endif
