// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "calls.h"
#include "cli/progress.h"

struct iptflow_calls *calls;
uint64_t calls_first_shown;

void calls_open(const struct iptflow_call_options *options)
{
	iptflow_calls_close(calls);
	check(iptflow_calls_open(&calls, input, &selection, options));
	calls_first_shown = UINT64_MAX;
}

void calls_drain(int (*take)(void *context, const struct iptflow_call *entry), void *context,
		 bool reports)
{
	const struct iptflow_call *list;

	progress_begin("decoding", input_size(), false);
	for (int count; (count = check(iptflow_calls_read(calls, &list)));) {
		for (const struct iptflow_call *entry = list; entry < list + count; entry++) {
			int error = take ? take(context, entry) : 0;

			if (error)
				check(error);
			if (entry->kind == IPTFLOW_REMARK_EVENT && reports)
				calls_report(entry);
		}
	}
	iptflow_calls_close(calls);
	calls = NULL;
	progress_hide();
}

void calls_feed(uint32_t flags, int (*take)(void *context, const struct iptflow_call *entry),
		void *context, bool reports)
{
	calls_open(&(struct iptflow_call_options){ .size = sizeof(struct iptflow_call_options),
						   .order = IPTFLOW_STARTS_AND_ENDS,
						   .flags = flags | IPTFLOW_WITH_ITEMS });
	calls_drain(take, context, reports);
}

const char *calls_report(const struct iptflow_call *remark)
{
	uint8_t kind = remark->kind == IPTFLOW_REMARK_EVENT ? remark->event.kind : IPTFLOW_RANGE;
	const char *text;

	/* A new program has a heading of its own. */
	if (!listing_shows_remarks() || kind == IPTFLOW_EXEC)
		return NULL;
	if (kind == IPTFLOW_GUEST_ENTRY)
		listing_count_guest(&remark->event);
	if (kind != IPTFLOW_SKIP && kind != IPTFLOW_GAP && kind != IPTFLOW_ERROR)
		return iptflow_calls_describe(calls, remark);
	text = listing_report(remark->thread, remark->code, &remark->event);
	return kind == IPTFLOW_SKIP ? NULL : text;
}
