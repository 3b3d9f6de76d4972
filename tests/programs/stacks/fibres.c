// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: fibres ucontext|return|jump [thread]
 *
 * Runs three fibres in turn. All switch at the same call, each from a depth that keeps changing.
 * With a second argument, they run on a thread of their own.
 */
#include <pthread.h>
#include <stdint.h>
#include <ucontext.h>

#include "probe.h"

#define FIBRES 3

void switch_by_return(void **from, void *to);
void switch_by_jump(void **from, void *to);

#define SWITCH(name, ending)                                                     \
	__asm__(".text; .type " #name ", @function\n" #name ":\n"                \
		"push %rbx; push %rbp; push %r12; push %r13; push %r14\n"        \
		"push %r15; mov %rsp, (%rdi); mov %rsi, %rsp; pop %r15\n"        \
		"pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx\n" ending "\n" \
		".size " #name ", . - " #name)

SWITCH(switch_by_return, "ret");
SWITCH(switch_by_jump, "pop %rax; jmp *%rax");

/* Number 0 is main's. */
static ucontext_t contexts[FIBRES + 1];
static void *pointers[FIBRES + 1];
static uintptr_t stacks[FIBRES + 1][8192] __attribute__((aligned(16)));
static int running;
static char way;

static CALLED void yield(int depth, int to)
{
	int self = running;

	running = to;
	if (way == 'u')
		swapcontext(&contexts[self], &contexts[to]);
	else if (way == 'r')
		switch_by_return(&pointers[self], pointers[to]);
	else
		switch_by_jump(&pointers[self], pointers[to]);
	probe(self, depth);
	STAY();
}

static CALLED void dive(int depth, int left)
{
	probe(running, depth);
	if (left)
		dive(depth + 1, left - 1);
	else
		yield(depth + 1, running % FIBRES + 1);
	probe(running, depth);
	STAY();
}

static int depth_in(int round, int step)
{
	return round * step % 5;
}

#define FIBRE(name, step)                                 \
	static CALLED void name(void)                     \
	{                                                 \
		for (int round = 0; round < 9; round++) { \
			probe(running, 0);                \
			dive(1, depth_in(round, step));   \
		}                                         \
		if (way != 'u')                           \
			yield(1, 0);                      \
		STAY();                                   \
	}

FIBRE(red, 1)
FIBRE(green, 2)
FIBRE(blue, 3)

static void *run_fibres(void *unused)
{
	static void (*const bodies[])(void) = { NULL, red, green, blue };

	for (volatile int n = 1; n <= FIBRES; n++) {
		getcontext(&contexts[n]);
		contexts[n].uc_stack = (stack_t){ .ss_sp = stacks[n], .ss_size = sizeof(*stacks) };
		contexts[n].uc_link = &contexts[0];
		if (way == 'u')
			makecontext(&contexts[n], bodies[n], 0);
		/* Six registers lie under the address at which the fibre starts. */
		stacks[n][8000] = (uintptr_t)bodies[n];
		pointers[n] = &stacks[n][8000 - 6];
	}
	probe(0, 0);
	yield(1, 1);
	probe(0, 0);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	way = argv[1][0];
	if (argc > 2)
		return pthread_create(&thread, NULL, run_fibres, NULL) ||
		       pthread_join(thread, NULL);
	run_fibres(NULL);
	return 0;
}
