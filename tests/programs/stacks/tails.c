// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Jumps from function to function. One that is jumped to counts as called by the one that jumps. */
#include <unistd.h>

#include "probe.h"

void jump_if(int group, int depth);
void jump_through(int group, int depth, void (*function)(int group, int depth));
void third(int group, int depth);

/* gcc makes no conditional tail calls. */
__asm__(".text\n"
	".type jump_if, @function\n"
	"jump_if: inc %esi; jnz jump_on; ret\n"
	".size jump_if, . - jump_if\n"
	".type jump_on, @function\n"
	"jump_on: inc %esi; jmp third\n"
	".size jump_on, . - jump_on\n"
	".type jump_through, @function\n"
	"jump_through: inc %esi; jmp *%rdx\n"
	".size jump_through, . - jump_through\n");

CALLED void third(int group, int depth)
{
	probe(group, depth);
	STAY();
}

static CALLED __attribute__((cold)) void seldom(int depth)
{
	probe(0, depth);
	STAY();
}

static CALLED void has_cold_part(int depth, int is_rare)
{
	if (is_rare) {
		seldom(depth + 1);
		probe(0, depth);
	}
	probe(0, depth);
	STAY();
}

int main(void)
{
	for (int round = 0; round < 3; round++) {
		probe(0, 0);
		jump_if(0, 1);
		jump_through(0, 1, third);
		jump_through(0, 1, jump_if);
		has_cold_part(1, round & 1);
		/* Only the first of these goes through the lazy-binding resolver. */
		getppid();
	}
	return 0;
}
