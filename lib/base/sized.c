// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "error.h"
#include "sized.h"

int ipt_copy_sized(void *ours, size_t size, const void *theirs, const char *name)
{
	uint32_t their_size;

	memset(ours, 0, size);
	if (!theirs)
		return 0;
	memcpy(&their_size, theirs, sizeof(their_size));
	if (their_size < size)
		return ipt_fail(-EINVAL, "struct %s needs its size set to %zu, not %u", name, size,
				their_size);
	for (size_t n = size; n < their_size; n++)
		if (((const uint8_t *)theirs)[n])
			return ipt_fail(-EINVAL, "struct %s sets a field that this library lacks",
					name);
	memcpy(ours, theirs, size);
	return 0;
}
