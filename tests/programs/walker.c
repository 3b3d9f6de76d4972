// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A static program without libc whose path depends on nothing outside it. It has
 * every kind of near branch, and recursion deeper than the CPU's return stack.
 */
#include <asm/unistd.h>

#include "walker.h"

#define BURSTS 450
#define STEPS 100

/* Branches between functions this far apart need longer addresses in the trace. */
#define DISTANT __attribute__((aligned(1 << 16)))

void _start(void);

static unsigned long state = 88172645463325252UL;

static void system_call(long number, long first, void *second)
{
	asm volatile("syscall"
		     : "+a"(number)
		     : "D"(first), "S"(second), "d"(1L)
		     : "rcx", "r11", "memory");
}

static unsigned long next(void)
{
	state ^= state << 13;
	state ^= state >> 7;
	return state ^= state << 17;
}

static void descend(unsigned long depth)
{
	if (depth)
		descend(depth - 1);
}

static DISTANT void recurse(unsigned long bits)
{
	descend(bits % 64 ? bits % 3 : 70);
}

static DISTANT void jump_table(unsigned long bits)
{
	static const void *const labels[] = { &&one, &&two, &&three };

	goto *labels[bits % 3];
one:
	state += 1;
two:
	state += 2;
three:
	state += 3;
}

static DISTANT void oddities(unsigned long bits)
{
	bits = bits % 3 + 1;
	asm volatile("sub $128, %%rsp\n"
		     "call 1f\n"
		     "1: pop %%rax\n"
		     "lea 2f(%%rip), %%rax\n"
		     "push %%rax\n"
		     "ret\n"
		     "2: loop 2b\n"
		     "jrcxz 3f\n"
		     "nop\n"
		     "3: add $128, %%rsp\n"
		     : "+c"(bits)
		     :
		     : "rax", "cc");
}

void _start(void)
{
	static void (*const steps[])(unsigned long) = { recurse, jump_table, oddities };
	char byte = 0;

	for (int burst = 0; burst < BURSTS; burst++) {
		for (int step = 0; step < STEPS; step++)
			steps[next() % 3](state >> 8);
		system_call(__NR_write, WALKER_DONE_FD, &byte);
		system_call(__NR_read, WALKER_GO_FD, &byte);
	}
	system_call(__NR_exit, 0, &byte);
}
