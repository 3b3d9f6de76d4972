// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Usage: deep DEPTH ROUNDS. At that depth, each round takes a signal and makes a longjmp. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

#include "probe.h"

static jmp_buf home;

static CALLED void on_signal(int number)
{
	longjmp(home, 1);
}

static CALLED void play(int depth, int rounds)
{
	static const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_NODEFER };

	sigaction(SIGUSR1, &action, NULL);
	for (volatile int round = 0; round < rounds; round++) {
		if (!setjmp(home))
			raise(SIGUSR1);
		probe(0, depth);
	}
}

static CALLED void dive(int depth, int left, int rounds)
{
	if (left)
		dive(depth + 1, left - 1, rounds);
	else
		play(depth + 1, rounds);
	STAY();
}

int main(int argc, char **argv)
{
	probe(0, 0);
	dive(1, atoi(argv[1]), atoi(argv[2]));
	probe(0, 0);
	return 0;
}
