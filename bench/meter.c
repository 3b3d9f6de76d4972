// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "meter.h"

#define MSR_COUNTER0 0x400000e8

uint64_t counter(enum counter which)
{
	static int fd = -1;
	uint64_t value;

	if (fd < 0)
		fd = open("/dev/cpu/0/msr", O_RDONLY | O_CLOEXEC);
	MUST(pread(fd, &value, sizeof(value), MSR_COUNTER0 + which) == sizeof(value));
	return value;
}

static uint64_t instructions(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

struct cost measure(void (*work)(unsigned long), unsigned long count)
{
	uint64_t accesses = counter(MSR_ACCESSES), start = instructions();
	struct cost cost;

	work(count);
	cost.instructions = instructions() - start;
	cost.msr_accesses = counter(MSR_ACCESSES) - accesses;
	return cost;
}
