// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The program that the readers trace.
 *
 * load stream CALLS    prints the instructions, MSR accesses and bytes of trace of the calls
 * load forks COUNT    prints the same for so many runs of a program that does nothing
 * load stall CALLS     stops its parent, the reader, for a while in the course of them
 * load endless         calls until it is ended, for bench/profile
 */
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "meter.h"

#define STALL_US 1000

/* From here on a reader runs as soon as it is woken, so its work falls inside the measurement. */
static void give_way(void)
{
	MUST(!sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){}));
}

static void run_programs(unsigned long count)
{
	while (count--) {
		pid_t child = fork();

		if (!child)
			_exit(execl("/proc/self/exe", "load", "nothing", NULL));
		MUST(waitpid(child, NULL, 0) == child);
	}
}

static void report(void (*work)(unsigned long), unsigned long count)
{
	struct cost cost;
	uint64_t bytes;

	give_way();
	/* The reader, and the kernel's work for it, finish starting. */
	sleep(3);
	work(count / 4);
	bytes = counter(BYTES);
	cost = measure(work, count);
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", cost.instructions, cost.msr_accesses,
	       counter(BYTES) - bytes);
}

/* Another process ends the stall, since a lossless session holds this one. */
static void stall(unsigned long calls)
{
	pid_t reader = getppid(), staller;
	int gate[2];
	char go = 0;

	MUST(!pipe(gate));
	staller = fork();
	MUST(staller >= 0);
	if (!staller) {
		MUST(read(gate[0], &go, 1) == 1);
		MUST(!kill(reader, SIGSTOP));
		usleep(STALL_US);
		MUST(!kill(reader, SIGCONT));
		_exit(0);
	}
	give_way();
	usleep(100000);
	MUST(write(gate[1], &go, 1) == 1);
	call_marker(calls);
	MUST(waitpid(staller, NULL, 0) == staller);
}

static void endless(void)
{
	give_way();
	usleep(100000);
	call_marker(1000000);
	MUST(puts("ready") >= 0 && !fflush(stdout));
	call_marker(-1UL);
}

int main(int argc, char **argv)
{
	unsigned long calls = argc == 3 ? strtoul(argv[2], NULL, 0) : 0;

	if (calls >= 4 && !strcmp(argv[1], "stream"))
		report(call_marker, calls);
	else if (calls >= 4 && !strcmp(argv[1], "forks"))
		report(run_programs, calls);
	else if (calls && !strcmp(argv[1], "stall"))
		stall(calls);
	else if (argc == 2 && !strcmp(argv[1], "endless"))
		endless();
	else if (argc != 2 || strcmp(argv[1], "nothing") != 0)
		errx(2, "usage: load stream CALLS|forks COUNT|stall CALLS|endless");
	return 0;
}
