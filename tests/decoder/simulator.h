/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Runs a random program, and gives both its trace and the truth about what ran. */
#ifndef IPT_TESTS_SIMULATOR_H
#define IPT_TESTS_SIMULATOR_H

#include "encoder.h"
#include "program.h"

/**
 * struct step - An instruction that ran, or an event
 * @kind: an enum iptflow_kind, where IPTFLOW_RANGE stands for one instruction
 * @instruction: the one that ran, or at which the event happened
 * @next: where execution went on, or 0 if the trace does not say; or the value written
 */
struct step {
	uint8_t kind;
	const struct instruction *instruction;
	uint64_t next;
};

/**
 * struct run_shape - What kind of run to make. Rates are as in struct encoding.
 * @encoding: the CPU's choice of packets
 * @trace_size: the run ends soon after it has this many bytes of trace
 * @lap: if not 0, the program starts afresh after this many instructions, and then mostly does
 *	what it has done before
 * @compresses_returns: whether a return to its call takes only a TNT bit
 * @compresses_after_stray_returns: whether older calls still count after a return that took a
 *	TIP. The manual says that they do, but libipt cannot follow that.
 * @spares_return_addresses: whether no indirect jump or call leads to the instruction after a call
 * @stray_return_rate: a return does not lead to its call
 * @psb_rate: a PSB+ comes before an instruction
 * @interrupt_rate: an interrupt does, which aborts any transaction
 * @overflow_rate: trace is lost after a branch
 */
struct run_shape {
	struct encoding encoding;
	size_t trace_size;
	size_t lap;
	bool compresses_returns;
	bool compresses_after_stray_returns;
	bool spares_return_addresses;
	unsigned int stray_return_rate;
	unsigned int psb_rate;
	unsigned int interrupt_rate;
	unsigned int overflow_rate;
};

/**
 * struct run - One run of a program
 * @trace: its packets
 * @trace_size: their bytes
 * @steps: all that the trace tells of, in order
 * @step_count: their number
 */
struct run {
	uint8_t *trace;
	size_t trace_size;
	struct step *steps;
	size_t step_count;
};

/**
 * simulate() - Make a run, with choices from random_below()
 * @program: what to run
 * @shape: what kind of run to make
 *
 * Return: The run, for free_run().
 */
struct run simulate(const struct program *program, const struct run_shape *shape);

/**
 * free_run() - Free a run's trace and steps
 * @run: from simulate()
 */
void free_run(struct run *run);

#endif
