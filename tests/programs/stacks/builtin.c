// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Leaves a recursion by the compiler's own longjmp, which is a bare jump with no name to go by. */
#include "probe.h"

static void *home[5];

static CALLED void leave(void)
{
	__builtin_longjmp(home, 1);
}

static CALLED void dive(int depth, int left, int saver)
{
	probe(0, depth);
	if (left != saver || !__builtin_setjmp(home)) {
		if (left)
			dive(depth + 1, left - 1, saver);
		else
			leave();
	}
	probe(0, depth);
	STAY();
}

int main(void)
{
	for (int saver = 0; saver < 5; saver++) {
		probe(0, 0);
		dive(1, 6, saver);
	}
	return 0;
}
