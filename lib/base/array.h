/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Arrays that grow at their end. */
#ifndef IPTDEV_ARRAY_H
#define IPTDEV_ARRAY_H

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"

/**
 * IPT_APPEND() - Add a zeroed element at the end of an array
 * @array: a pointer variable that is NULL at first. The array may move; the caller frees it.
 * @count: a size_t variable that is 0 at first. It rises by one, and the caller may lower it.
 *
 * Return: The new element; or NULL without memory, and then nothing has changed.
 */
#define IPT_APPEND(array, count) \
	((typeof(array))ipt_append((void **)&(array), &(count), sizeof(typeof(*(array)))))

/**
 * ipt_append() - Do the work of IPT_APPEND() for any type
 * @array: the address of the pointer variable
 * @count: the address of the count
 * @size: the size of an element
 *
 * Return: As IPT_APPEND().
 */
static inline void *ipt_append(void **array, size_t *count, size_t size)
{
	/* No capacity is stored: the array doubles whenever its count is a power of two. */
	if (!*array || !(*count & (*count - 1))) {
		void *larger = reallocarray(*array, *count ? 2 * *count : 1, size);

		if (!larger)
			return NULL;
		*array = larger;
	}
	return memset((char *)*array + (*count)++ * size, 0, size);
}

/**
 * IPT_ELEMENT() - Get an element of an array, and add zeroed ones up to it if need be
 * @array: as for IPT_APPEND()
 * @count: as for IPT_APPEND()
 * @index: the element's. It is evaluated more than once.
 *
 * Return: The element, or NULL without memory.
 */
#define IPT_ELEMENT(array, count, index)                               \
	({                                                             \
		while ((index) >= (count) && IPT_APPEND(array, count)) \
			continue;                                      \
		(index) < (count) ? &(array)[index] : NULL;            \
	})

/**
 * ipt_fail_memory() - Report that an allocation has failed, as ipt_fail() does
 *
 * Return: -ENOMEM.
 */
static inline int ipt_fail_memory(void)
{
	ipt_fail(-ENOMEM, "out of memory");
	return -ENOMEM;
}

#endif
