// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An ordinary program that calls marker() as often as its argument says. */
#include <stdlib.h>

void marker(void);

static volatile unsigned long calls;

__attribute__((noinline)) void marker(void)
{
	calls++;
}

int main(int argc, char **argv)
{
	unsigned long count = argc > 1 ? strtoul(argv[1], NULL, 0) : 1;

	for (unsigned long n = 0; n < count; n++)
		marker();
	return 0;
}
