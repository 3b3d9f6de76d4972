/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Finds the code that a decoder will need for a span of trace. Like topa/, this is freestanding.
 *
 * The walk runs on from each address as far as it can without a further packet. So
 * it visits every instruction that ran, and after an interrupt a few that did not.
 *
 * The trace must be of 64-bit code, without RET compression, and with no optional
 * packet but TSC. Any other packet ends the walk.
 */
#ifndef IPT_WALK_H
#define IPT_WALK_H

#include "../../topa/ring.h"
#include "insn.h"

/**
 * typedef ipt_walk_visit_fn - Decode an instruction that the walk has come to
 * @context: the caller's
 * @address: where the instruction is
 * @insn: receives it
 *
 * Return: false if it cannot be decoded. The walk then waits for the next address in the trace.
 */
typedef bool ipt_walk_visit_fn(void *context, __u64 address, struct ipt_x86_insn *insn);

/**
 * struct ipt_walk_entry - A place in the trace at which decoding can begin
 * @position: that of a PSB; or the end of a TIP, if no TNT before it has a later branch's result
 * @address: the TIP's target, or 0 for a PSB
 */
struct ipt_walk_entry {
	__u64 position;
	__u64 address;
};

/**
 * ipt_walk() - Visit the instructions that a span of trace runs through
 * @ring: holds the trace
 * @from: where to begin
 * @to: the position at which to stop
 * @visit: called for each instruction
 * @context: for @visit
 *
 * Context: Any.
 */
void ipt_walk(const struct topa_ring *ring, struct ipt_walk_entry from, __u64 to,
	      ipt_walk_visit_fn *visit, void *context);

/**
 * ipt_walk_to_entry() - Walk on to the next place at which decoding can begin
 * @ring: holds the trace
 * @entry: where to begin. It receives the place that is found.
 * @least: the earliest position that will do
 * @to: the place must lie before this position
 * @visit: called for each instruction
 * @context: for @visit
 *
 * Context: Any.
 * Return: false if there is no such place.
 */
bool ipt_walk_to_entry(const struct topa_ring *ring, struct ipt_walk_entry *entry, __u64 least,
		       __u64 to, ipt_walk_visit_fn *visit, void *context);

#endif
