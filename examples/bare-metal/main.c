// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Traces the Collatz sequences of 1 to 300, which takes several laps of the ring. */
#include "emulator.h"
#include "machine.h"
#include "trace.h"

#define traced __attribute__((noipa))

static traced __u64 halve(__u64 number)
{
	return number / 2;
}

static traced __u64 triple(__u64 number)
{
	return 3 * number + 1;
}

static traced void collatz(__u64 number)
{
	while (number != 1)
		number = number % 2 ? triple(number) : halve(number);
}

void kernel_main(void)
{
	emulator_allow(ring_memory, RING_SIZE);
	trace_start();
	for (__u64 number = 1; number <= 300; number++)
		collatz(number);
	print_number(trace_stop());
	print(" bytes of trace went through a ring of ");
	print_number(RING_SIZE);
	finish("\ndone");
}
