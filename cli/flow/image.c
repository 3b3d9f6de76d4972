// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "cli/cli.h"
#include "image.h"

/* libipt searches its sections one by one, and can number only 65,535. */
#define MOST_SECTIONS 8192
/* Address space, not memory: libipt maps whole sections and touches what runs. */
#define MAPPED_LIMIT (8ULL << 30)

static void add_spans(struct images *images, struct pt_image *image, const struct view *view)
{
	for (size_t n = 0; n < view->count; n++) {
		const struct span *span = &view->spans[n];
		const struct ipt_mapping *mapping = &span->region->mapping;
		int section;

		if (!span->region->binary)
			continue;
		section = pt_iscache_add_file(images->sections, span->region->binary->path,
					      mapping->offset + (span->start - mapping->start),
					      span->end - span->start, span->start);
		if (section < 0)
			continue;
		pt_image_add_cached(image, images->sections, section, NULL);
		if ((size_t)section > images->section_count)
			images->section_count = section;
	}
}

struct pt_image *images_get(struct images *images, const struct view *view)
{
	struct pt_image *image;

	for (size_t n = 0; n < KEPT_IMAGES; n++) {
		if (images->kept[n].view != view)
			continue;
		/* The one in use must not be the next to go. */
		if (n == images->oldest)
			images->oldest = (n + 1) % KEPT_IMAGES;
		return images->kept[n].image;
	}
	if (!images->sections) {
		images->sections = must(pt_iscache_alloc(NULL));
		pt_iscache_set_limit(images->sections, MAPPED_LIMIT);
	}
	image = must(pt_image_alloc(NULL));
	add_spans(images, image, view);
	add_spans(images, image, &common_view);
	pt_image_free(images->kept[images->oldest].image);
	images->kept[images->oldest].view = view;
	images->kept[images->oldest].image = image;
	images->oldest = (images->oldest + 1) % KEPT_IMAGES;
	return image;
}

void images_trim(struct images *images)
{
	if (images->section_count > MOST_SECTIONS)
		images_free(images);
}

void images_free(struct images *images)
{
	for (size_t n = 0; n < KEPT_IMAGES; n++)
		pt_image_free(images->kept[n].image);
	pt_iscache_free(images->sections);
	*images = (struct images){};
}
