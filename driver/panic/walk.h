/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Finds the code that a decoder will need for a piece of trace.
 *
 * The walk runs on from each address as far as it can without a further packet. So
 * it visits every instruction that ran, and after an interrupt a few that did not.
 */
#ifndef IPT_WALK_H
#define IPT_WALK_H

#include "insn.h"
#include "../../topa/ring.h"

/* Decodes the instruction at @address. False leaves the walk to wait for the next address. */
typedef bool ipt_walk_visit_fn(void *context, __u64 address, struct ipt_x86_insn *insn);

/*
 * Where decoding can begin: at a PSB, with address 0; or behind a TIP to that address,
 * if no TNT before it holds the result of a later branch.
 */
struct ipt_walk_entry {
	__u64 position;
	__u64 address;
};

/*
 * The trace is of 64-bit code, without RET compression, MTC, CYC or any packet that
 * has to be asked for but TSC. Others end the walk.
 */
void ipt_walk(const struct topa_ring *ring, struct ipt_walk_entry from, __u64 to,
	      ipt_walk_visit_fn *visit, void *context);

/* Walks from *@place to the first later one from @least on and before @to, if there is one. */
bool ipt_walk_to_entry(const struct topa_ring *ring, struct ipt_walk_entry *place, __u64 least,
		       __u64 to, ipt_walk_visit_fn *visit, void *context);

#endif
