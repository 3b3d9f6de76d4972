// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Without the filters, perf cannot tell at which direct branch tracing went off. */
#include <inttypes.h>

#include "cli/input/packets.h"
#include "export.h"
#include "lib/image/binary.h"

/* The record that holds the text has 16 bits for its size. */
#define LONGEST_TEXT 60000

/* @path is NULL for the kernel, where @first is an address and not a file offset. */
static void add_filter(char **text, const struct ipt_range *range, uint64_t first, const char *path)
{
	char *filter = text_of("%s 0x%" PRIx64 "/0x%llx%s%s,",
			       range->type == IPT_RANGE_STOP ? "tracestop" : "filter", first,
			       range->last - range->first + 1, path ? "@" : "", path ? path : "");

	if (path && strpbrk(path, " ,\t\n")) {
		warn("perf cannot name %s in a filter, and may lose its way there", path);
	} else if (!strstr(*text, filter) && strlen(*text) + strlen(filter) < LONGEST_TEXT) {
		char *longer = text_of("%s%s", *text, filter);

		free(*text);
		*text = longer;
	}
	free(filter);
}

static void add_range(char **text, const struct ipt_range *range)
{
	if ((int64_t)range->first < 0)
		add_filter(text, range, range->first, NULL);
	for (size_t n = 0; n < input->capture.record_count; n++) {
		const struct ipt_mapping *mapping = &input->capture.records[n].mapping;
		const struct ipt_region *region;
		char *path;

		if (range->first < mapping->start || range->first >= mapping->end)
			continue;
		region = ipt_programs_region(input->programs, n);
		path = region && region->binary ? realpath(region->binary->path, NULL) : NULL;
		if (path)
			add_filter(text, range, range->first - mapping->start + mapping->offset,
				   path);
		free(path);
	}
}

char *export_perf_filters(void)
{
	char *text = must(strdup(""));

	for (size_t change = 0; change < input->capture.range_change_count; change++)
		for (size_t n = 0; n < input->capture.range_changes[change].count; n++)
			add_range(&text, &input->capture.range_changes[change].ranges[n]);
	if (*text)
		text[strlen(text) - 1] = '\0';
	return text;
}
