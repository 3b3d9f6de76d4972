// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Calls work() 100,000 times, of which one takes 200 microseconds: in its own code,
 * given the TSC's kHz, and otherwise in calls. Prints when that began and ended.
 */
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define STALL_NS 200000
#define STALLED_ROUND 70000
#define NS_PER_MS 1000000ULL

static uint64_t khz, began, ended;

static __attribute__((noipa)) uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static __attribute__((noipa)) void work(int round)
{
	uint64_t end;

	if (round != STALLED_ROUND)
		return;
	began = now();
	end = __builtin_ia32_rdtsc() + khz * STALL_NS / 1000000;
	while (khz ? __builtin_ia32_rdtsc() < end : now() < began + STALL_NS)
		;
	ended = now();
}

/* The timer ticks at whole milliseconds, so a stall that begins between two meets no interrupt. */
static void sleep_until_between_ticks(void)
{
	uint64_t ns = (now() / NS_PER_MS + 2) * NS_PER_MS + NS_PER_MS / 4;

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
			&(struct timespec){ .tv_sec = (time_t)(ns / (1000 * NS_PER_MS)),
					    .tv_nsec = (long)(ns % (1000 * NS_PER_MS)) },
			NULL);
}

int main(int argc, char **argv)
{
	const struct sched_param lowest = { .sched_priority = 1 };

	khz = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
	/* Not even the recorder may take the CPU during the stall. */
	if (sched_setscheduler(0, SCHED_FIFO, &lowest))
		perror("staller: real-time priority");
	/* The first call would bind the function and fault its pages in. */
	began = now();
	for (int round = 0; round < 100000; round++) {
		if (round == STALLED_ROUND)
			sleep_until_between_ticks();
		work(round);
	}
	printf("%llu %llu\n", (unsigned long long)began, (unsigned long long)ended);
	return 0;
}
