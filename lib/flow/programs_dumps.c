// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "programs_dumps.h"
#include "topa/types.h"

/* Warns of the first file that differs from a dump in @joined. Returns false without memory. */
static bool compare(struct ipt_programs *programs, const struct ipt_region *file,
		    const struct ipt_region *joined)
{
	uint64_t inside = joined->start - file->start;

	if (programs->has_warned_of_dump || !file->bytes || inside >= file->size ||
	    !memcmp(file->bytes + inside, joined->bytes,
		    topa_min(joined->size, file->size - inside)))
		return true;
	programs->has_warned_of_dump = true;
	return !ipt_code_files_warn(
		&programs->files, file->path,
		"its bytes differ from the snapshot's dump, which is decoded instead; unless the program has changed them itself, this is another build and its names are wrong");
}

/* Lays the overlap of a file and a dump over @overlay. Returns false without memory. */
static bool join(struct ipt_programs *programs, struct ipt_image *overlay,
		 const struct ipt_visible *file, const struct ipt_visible *dump)
{
	struct ipt_region **slot = IPT_APPEND(programs->joined, programs->joined_count);
	struct ipt_region *joined = slot ? malloc(sizeof(*joined)) : NULL;

	if (!joined)
		return false;
	*slot = joined;
	*joined = *file->region;
	joined->start = topa_max(file->start, dump->start);
	joined->end = topa_min(file->end, dump->end);
	joined->offset += joined->start - file->region->start;
	joined->bytes = dump->region->bytes + (joined->start - dump->region->start);
	joined->size = joined->end - joined->start;
	joined->problem = NULL;
	return compare(programs, file->region, joined) &&
	       !ipt_image_map(&programs->pool, overlay, joined);
}

bool ipt_programs_show_dumps(struct ipt_programs *programs, struct ipt_image *image)
{
	const struct ipt_image dumps = { .root = image->root }, files = { .root = image->overlay };
	struct ipt_image overlay = files;

	for (struct ipt_visible file = {}; ipt_image_next(&files, file.end, &file);) {
		struct ipt_visible dump = { .end = file.start };

		while (dump.end < file.end && ipt_image_next(&dumps, dump.end, &dump) &&
		       dump.start < file.end) {
			const struct ipt_region *region = dump.region;

			if (region->bytes && dump.end - region->start <= region->size &&
			    !join(programs, &overlay, &file, &dump))
				return false;
		}
	}
	image->overlay = overlay.root;
	return true;
}
