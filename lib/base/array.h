/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Arrays that grow at their end. */
#ifndef IPTDEV_ARRAY_H
#define IPTDEV_ARRAY_H

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"

/* Adds a zeroed element to an array that has a count. Gives its address, or NULL. */
#define IPT_APPEND(array, count) \
	((typeof(array))ipt_append((void **)&(array), &(count), sizeof(typeof(*(array)))))

static inline void *ipt_append(void **array, size_t *count, size_t size)
{
	/* The room doubles whenever the count reaches a power of two. */
	if (!*array || !(*count & (*count - 1))) {
		void *larger = reallocarray(*array, *count ? 2 * *count : 1, size);

		if (!larger)
			return NULL;
		*array = larger;
	}
	return memset((char *)*array + (*count)++ * size, 0, size);
}

static inline int ipt_fail_memory(void)
{
	ipt_fail(-ENOMEM, "out of memory");
	return -ENOMEM;
}

#endif
