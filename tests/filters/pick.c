// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A library with an IFUNC. The variable PICK makes its resolver misbehave. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int calls;

static void spurned(void)
{
	calls--;
}

static void chosen(void)
{
	calls++;
}

static void (*choose(void))(void)
{
	const char *order = getenv("PICK");

	if (order && *order == 'a')
		abort();
	if (order && *order == 'h')
		pause();
	if (order && *order == 'm') {
		dprintf(STDOUT_FILENO, "noise\n");
		dprintf(STDERR_FILENO, "noise\n");
		fclose(fopen("mark", "w"));
	}
	return calls < 0 ? spurned : chosen;
}

void pick(void) __attribute__((ifunc("choose")));
