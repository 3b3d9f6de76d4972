// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>

#include "lock.h"

void try_key(const uint8_t *data, size_t size)
{
	if (size < 8)
		return;
	if (data[0] == 'u' && data[1] == 'n' && data[2] == 'l' && data[3] == 'o' &&
	    data[4] == 'c' && data[5] == 'k' && data[6] == 'e' && data[7] == 'd')
		abort();
}

static void idle(void)
{
}

void dawdle(unsigned long rounds)
{
	void (*volatile function)(void) = idle;

	while (rounds--)
		function();
}
