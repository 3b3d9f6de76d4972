// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Leaves functions by each kind of longjmp, by setcontext and by tail calls. */
#include <setjmp.h>
#include <stdbool.h>
#include <ucontext.h>

#include "probe.h"

enum way { LONGJMP, BARE_LONGJMP, SIGLONGJMP, SETCONTEXT, WAYS };

static jmp_buf homes[8];
static sigjmp_buf masked_home;
static ucontext_t context;

static CALLED void dive(int depth, int left, enum way way, int home)
{
	probe(0, depth);
	if (left)
		dive(depth + 1, left - 1, way, home);
	else if (way == LONGJMP)
		longjmp(homes[home], 1);
	else if (way == BARE_LONGJMP)
		_longjmp(homes[home], 1);
	else if (way == SIGLONGJMP)
		siglongjmp(masked_home, 1);
	else if (way == SETCONTEXT)
		setcontext(&context);
	STAY();
}

static CALLED void come_back(int depth, enum way way, int left)
{
	volatile bool is_back = false;

	if (way == SETCONTEXT)
		getcontext(&context);
	else if (way == SIGLONGJMP)
		(void)sigsetjmp(masked_home, 1);
	else
		(void)setjmp(homes[0]);
	probe(0, depth);
	if (!is_back) {
		is_back = true;
		dive(depth + 1, left, way, 0);
	}
	STAY();
}

/* The levels in the mask @savers call setjmp, and the innermost level jumps to @home's. */
static CALLED void recurse(int depth, int level, int savers, int home)
{
	if (!(savers & 1 << level) || !setjmp(homes[level])) {
		if (level == 7)
			dive(depth + 1, 1, LONGJMP, home);
		else
			recurse(depth + 1, level + 1, savers, home);
	}
	probe(0, depth);
	STAY();
}

int main(void)
{
	probe(0, 0);
	for (int round = 0; round < 3 * WAYS; round++) {
		come_back(1, round % WAYS, round);
		probe(0, 0);
	}
	for (int home = 0; home < 8; home++) {
		recurse(1, 0, 1 << home, home);
		recurse(1, 0, 0xff, home);
		probe(0, 0);
	}
	return 0;
}
