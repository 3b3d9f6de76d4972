// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Throws through recursions, past destructors and handlers of other types, and throws again. */
#include "probe.h"

struct cleanup {
	int depth;

	__attribute__((always_inline)) ~cleanup()
	{
		probe(0, depth);
	}
};

/* Each letter of @plan says what one level of the recursion does. */
static CALLED void dive(int depth, const char *plan)
{
	probe(0, depth);
	if (!*plan)
		throw depth;
	if (*plan == 'd') {
		cleanup guard{ depth };

		dive(depth + 1, plan + 1);
	} else if (*plan == 'c' || *plan == 'r') {
		try {
			dive(depth + 1, plan + 1);
		} catch (int) {
			probe(0, depth);
			if (*plan == 'r')
				throw;
		}
	} else if (*plan == 'o') {
		try {
			dive(depth + 1, plan + 1);
		} catch (const char *) {
			probe(0, -1);
		}
	} else {
		dive(depth + 1, plan + 1);
	}
	probe(0, depth);
	STAY();
}

int main()
{
	static const char *const plans[] = { "",       "---",	  "ddd",     "-c--", "c-c-d",
					     "d-r-d-", "-cro-do", "rr-o-dd", "--c" };

	probe(0, 0);
	for (const char *plan : plans) {
		try {
			dive(1, plan);
		} catch (int) {
			probe(0, 0);
		}
		probe(0, 0);
	}
}
