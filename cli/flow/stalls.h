/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* ipt calls --slowest. docs/read.md says what counts as a stall. */
#ifndef IPT_STALLS_H
#define IPT_STALLS_H

#include <stddef.h>

/* Walks the input, prints its @count longest stalls, and returns the exit status. */
int stalls_print(size_t count);

#endif
