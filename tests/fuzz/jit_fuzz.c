// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <string.h>

#include "lib/image/jit.h"
#include "support.h"

/* A function that is certain must be all that shows at its addresses. */
static void judge(struct ipt_jit *jit, int error, const uint8_t *data, size_t size)
{
	EXPECT(!error || error == -EBADMSG);
	for (size_t n = 0; n < jit->count; n++) {
		const struct ipt_region *region = &jit->functions[n].region;
		struct ipt_visible visible;

		EXPECT(region->start < region->end && region->end <= INT64_MAX);
		EXPECT(strlen(jit->functions[n].function.name) < size);
		EXPECT(!region->bytes ||
		       (region->bytes > data && region->bytes + region->size <= data + size));
		EXPECT(ipt_image_find(&jit->image, region->start, &visible));
		EXPECT(region->uncertain ||
		       (!error && visible.region == region && visible.end == region->end));
	}
	ipt_jit_free(jit);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	bool flag = false;
	struct ipt_jit dump = { .uncertain = &flag }, map = { .uncertain = &flag };

	judge(&dump, ipt_jit_read_dump(&dump, data, size), data, size);
	judge(&map, ipt_jit_read_map(&map, data, size), data, size);
	return 0;
}
