// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A harness for libFuzzer. Neither it nor the library that it calls is instrumented.
 *
 * With POLICY set to "idle" or "fifo", it takes that scheduling policy and makes each run long.
 */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "lock.h"

/* This gives more trace than a ring of libiptfuzz holds. */
#define LONG_ROUNDS 3500000

int test_one_input(const uint8_t *data, size_t size) __asm__("LLVMFuzzerTestOneInput");
size_t mutate(uint8_t *data, size_t size, size_t room,
	      unsigned int seed) __asm__("LLVMFuzzerCustomMutator");
size_t usual_mutate(uint8_t *data, size_t size, size_t room) __asm__("LLVMFuzzerMutate");

static void run_for_long(const char *policy)
{
	struct sched_param priority = { .sched_priority = !strcmp(policy, "fifo") };

	if (sched_setscheduler(0, priority.sched_priority ? SCHED_FIFO : SCHED_IDLE, &priority))
		abort();
	dawdle(LONG_ROUNDS);
}

/* It comes close to the key, and libFuzzer must not take that for the next input's doing. */
size_t mutate(uint8_t *data, size_t size, size_t room, unsigned int seed)
{
	if (getenv("MUTATOR_TRIES"))
		try_key((const uint8_t *)"unlocke.", 8);
	return usual_mutate(data, size, room);
}

int test_one_input(const uint8_t *data, size_t size)
{
	const char *policy = getenv("POLICY");

	if (policy && size)
		run_for_long(policy);
	try_key(data, size);
	return 0;
}
