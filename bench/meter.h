/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the emulator counts, in a guest with one CPU and --icount. */
#ifndef BENCH_METER_H
#define BENCH_METER_H

#include <err.h>
#include <stdint.h>

#define MIB (1UL << 20)

/* Ends the program if a system call has failed. */
#define MUST(holds) ((holds) ? (void)0 : err(1, "%s", #holds))

/* docs/emulator.md has the numbers. */
enum counter { BYTES = 0, INTERRUPTS = 3, MSR_ACCESSES = 4 };

uint64_t counter(enum counter which);

struct cost {
	uint64_t instructions;
	uint64_t msr_accesses;
};

/* What the whole guest spends while @work runs. Idle time would count as instructions. */
struct cost measure(void (*work)(unsigned long), unsigned long count);

/* Calls marker() through a pointer, which gives about four bytes of trace each time. */
void call_marker(unsigned long count);

/* Executes two instructions @count times. */
void spin(unsigned long count);

#endif
