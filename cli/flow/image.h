/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Views as libipt needs them. Each thread has its own, since libipt changes them as it reads. */
#ifndef IPT_IMAGE_H
#define IPT_IMAGE_H

#include <intel-pt.h>

#include "space.h"

#define KEPT_IMAGES 64

/* Start with all zero. */
struct images {
	struct pt_image_section_cache *sections;
	size_t section_count;
	struct {
		const struct view *view;
		struct pt_image *image;
	} kept[KEPT_IMAGES];
	size_t oldest;
};

/* It lasts at least over the next call, and up to images_trim(). */
struct pt_image *images_get(struct images *images, const struct view *view);

/* Call it now and then, while no image is in use. */
void images_trim(struct images *images);
void images_free(struct images *images);

#endif
