// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "topa/types.h"
#include "lib/base/array.h"
#include "perf_filters.h"

/* perf has turned all symbols into numbers. Returns false if @text is no range in that form. */
static bool parse_range(char *text, struct perf_filter *filter)
{
	*filter = (struct perf_filter){ .start = strtoull(text, &text, 0) };
	if (*text != '/')
		return false;
	filter->size = strtoull(text + 1, &text, 0);
	if (*text == '@')
		filter->path = text + 1;
	filter->size = topa_min(filter->size, UINT64_MAX - filter->start);
	return filter->size && (!*text || filter->path);
}

/* Returns why the filters cannot be used, or NULL. */
static const char *parse_filters(char *text, struct perf_filters *filters)
{
	char *rest, *action, *range;

	for (; (action = strtok_r(text, " ,", &rest)); text = NULL) {
		range = strtok_r(NULL, " ,", &rest);
		/* The trace itself says where a range has stopped it. */
		if (!strcmp(action, "stop") || !strcmp(action, "tracestop"))
			continue;
		if (filters->count == IPT_MAX_RANGES)
			return "there are more than four";
		if (strcmp(action, "filter") != 0 || !range ||
		    !parse_range(range, &filters->list[filters->count]))
			return "their text is not understood";
		filters->is_any_placed |= !filters->list[filters->count++].path;
	}
	return NULL;
}

static int warn_unused(struct ipt_capture *capture, const char *reason)
{
	capture->harmless_count++;
	return ipt_capture_complain(
		capture,
		"%s: the address filters are ignored, since %s; instructions just after a jump out of one may not have been traced",
		capture->path, reason);
}

int ipt_perf_read_filters(struct perf_reader *reader, struct perf_filters *filters)
{
	const char *problem;

	*filters = (struct perf_filters){};
	problem = reader->filters ? parse_filters(reader->filters, filters) : NULL;
	if (!problem)
		return 0;
	filters->count = 0;
	return warn_unused(reader->capture, problem);
}

/* As in the kernel, a filter moves to the latest mapping that holds a part of it, and is cut to it. */
int ipt_perf_place_filters(struct ipt_capture *capture, struct perf_filters *filters)
{
	const struct ipt_record map = capture->records[capture->record_count - 1];
	uint64_t offset = map.mapping.offset, size = map.mapping.end - map.mapping.start;
	int error = 0;

	for (unsigned int slot = 0; slot < filters->count && !error; slot++) {
		const struct perf_filter *filter = &filters->list[slot];
		uint64_t from = topa_max(filter->start, offset);
		uint64_t to = topa_min(filter->start + filter->size, offset + size);

		if (!filter->path || from >= to || strcmp(filter->path, map.mapping.path) != 0)
			continue;
		filters->is_any_placed = true;
		error = ipt_capture_add_record(
			capture,
			(struct ipt_record){
				.type = RECORD_RANGE,
				.pid = map.pid,
				.slot = slot,
				.tsc = map.tsc,
				.mapping = { map.mapping.start + (from - offset),
					     map.mapping.start + (to - offset), 0, strdup("") },
				.build_id = strdup(""),
				.copy = strdup(""),
			});
	}
	return error;
}

int ipt_perf_use_filters(struct ipt_capture *capture, const struct perf_filters *filters)
{
	struct ipt_range_change *change;

	if (!filters->count)
		return 0;
	/* The kernel knows a file by its inode, so it may have been mapped under another path. */
	if (!filters->is_any_placed)
		return warn_unused(capture, "no mapping has the path of their file");
	change = IPT_APPEND(capture->range_changes, capture->range_change_count);
	if (!change)
		return ipt_fail_memory();
	change->count = filters->count;
	for (size_t n = 0; n < filters->count; n++) {
		const struct perf_filter *filter = &filters->list[n];

		if (filter->path)
			change->ranges[n].type = IPT_RANGE_FILTER_IN_FILE;
		else
			change->ranges[n] = (struct ipt_range){ filter->start,
								filter->start + filter->size - 1,
								IPT_RANGE_FILTER, 0 };
	}
	return 0;
}
