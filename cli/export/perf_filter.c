// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Without the filters, perf cannot tell at which direct branch tracing went off. */
#include <inttypes.h>

#include "topa/types.h"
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

/* Adds the part of the range that record @number maps. Returns false if there is none. */
static bool add_if_inside(char **text, const struct ipt_range *range, size_t number)
{
	const struct ipt_record *record = &input->capture.records[number];
	const struct ipt_mapping *mapping = &record->mapping;
	struct ipt_range part = { topa_max(range->first, mapping->start),
				  topa_min(range->last, mapping->end - 1), range->type, 0 };
	const struct ipt_region *region;
	char *path;

	if (record->type != RECORD_MAP || part.first > part.last)
		return false;
	region = ipt_programs_region(input->programs, number);
	path = region && region->binary ? realpath(region->binary->path, NULL) : NULL;
	if (path)
		add_filter(text, &part, part.first - mapping->start + mapping->offset, path);
	free(path);
	return true;
}

static void add_range(char **text, const struct ipt_range *range)
{
	if ((int64_t)range->first < 0)
		add_filter(text, range, range->first, NULL);
	for (size_t n = 0; n < input->capture.record_count; n++)
		add_if_inside(text, range, n);
}

/* The driver reports where a filter lies soon after the mapping that holds it. */
static void add_ranges_in_files(char **text, unsigned int slot, bool stops)
{
	const struct ipt_record *records = input->capture.records;

	for (size_t n = 0; n < input->capture.record_count; n++) {
		struct ipt_range range = { records[n].mapping.start, records[n].mapping.end - 1,
					   stops ? IPT_RANGE_STOP : IPT_RANGE_FILTER, 0 };

		if (records[n].type != RECORD_RANGE || records[n].slot != slot ||
		    range.first == IPT_UNMAPPED)
			continue;
		for (size_t earlier = n; earlier--;)
			if (records[earlier].pid == records[n].pid &&
			    add_if_inside(text, &range, earlier))
				break;
	}
}

char *export_perf_filters(void)
{
	char *text = must(strdup(""));

	for (size_t change = 0; change < input->capture.range_change_count; change++) {
		for (size_t n = 0; n < input->capture.range_changes[change].count; n++) {
			const struct ipt_range *range =
				&input->capture.range_changes[change].ranges[n];

			if (range->type >= IPT_RANGE_FILTER_IN_FILE)
				add_ranges_in_files(&text, n,
						    range->type == IPT_RANGE_STOP_IN_FILE);
			else
				add_range(&text, range);
		}
	}
	if (*text)
		text[strlen(text) - 1] = '\0';
	return text;
}
