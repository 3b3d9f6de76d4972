// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A library for LD_PRELOAD. Of the calls that ask for more memory, the one with the number in
 * REFUSED_ALLOCATION fails. It then creates the file "refused".
 */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

typeof(malloc) __libc_malloc;
typeof(calloc) __libc_calloc;
typeof(realloc) __libc_realloc;

static atomic_ulong allocations;

static bool is_refused(void)
{
	const char *refused = getenv("REFUSED_ALLOCATION");

	if (!refused || ++allocations != strtoul(refused, NULL, 10))
		return false;
	close(creat("refused", 0666));
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return is_refused() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return is_refused() ? NULL : __libc_calloc(count, size);
}

/* glibc never fails to shrink a block, and its own streams count on that. */
void *realloc(void *block, size_t size)
{
	return size > malloc_usable_size(block) && is_refused() ? NULL :
								  __libc_realloc(block, size);
}
