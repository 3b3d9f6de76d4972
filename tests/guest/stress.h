/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The random tester, and failing the kernel's allocations. */
#ifndef IPT_STRESS_H
#define IPT_STRESS_H

#include "support.h"

#define MOST_MOVES 32

/* Shared by all of the tester's processes. */
struct tally {
	uint64_t moves;
	uint64_t failed_allocations;
	uint64_t bytes_read;
	uint64_t successes[MOST_MOVES];
};

/* stress_moves.c: makes random moves from several threads, until the process is killed. */
__noreturn void make_moves(struct tally *tally, uint64_t seed, bool as_user);
/* The name of a kind of move that has never succeeded, or NULL. */
const char *untried_move(const struct tally *tally);

/* shortage.c: false unless the kernel has fault injection. */
bool allow_failing_allocations(void);
/* Gives the handle for the calling thread, or -1. */
int open_allocation_count(void);
/* The @nth allocation from now on will fail; none if that is 0. */
void fail_allocation(int handle, unsigned int nth);
/* Ends that, and returns how many were still to go: 0 if one has failed. */
unsigned int allocations_to_go(int handle);
/* Fails unless all sessions have gone, and with them their mappings and charges. */
void check_nothing_is_left(void);

#endif
