// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "topa/types.h"
#include "window.h"

/* The value of an option. With a unit it counts from the trace's start. */
struct moment {
	/* The option's name, or NULL if it has not been given. */
	const char *option;
	uint64_t ns;
	bool has_unit;
};

uint64_t last_lines;
static struct moment from, to, last;
static bool cuts_start, cuts_end;

void window_parse(const char *name, const char *text)
{
	struct moment *moment = !strcmp(name, "--from") ? &from :
				!strcmp(name, "--to")	? &to :
							  &last;

	if (moment == &last && read_number(text, &last_lines) && last_lines)
		return;
	last_lines = moment == &last ? 0 : last_lines;
	if (!read_time(text, &moment->ns, &moment->has_unit) ||
	    (moment == &last && (!last.has_unit || !last.ns)))
		die_usage("%s takes %s, not '%s'", name,
			  moment == &last ? "a count from 1 up, or a time such as 300us" :
					    "a time such as 2.5ms or 1234.000567",
			  text);
	moment->option = must(strdup(name));
}

bool window_has_from(void)
{
	return from.option && !last.option;
}

void window_warn_of_cut_waits(void)
{
	if (cuts_start || cuts_end)
		warn("a wait that crosses the window's start or end is in no function's self time");
}

bool window_cuts_end(void)
{
	return cuts_end;
}

void window_refuse_count(void)
{
	if (last_lines)
		die_usage("--last takes a time here, such as 300us, and no count");
}

uint64_t ns_of_ticks(uint64_t ticks)
{
	uint64_t start = iptflow_info(input)->first_tsc;

	return iptflow_ns(input, start + ticks) - iptflow_ns(input, start);
}

struct iptflow_time_text format_ticks(uint64_t ticks)
{
	uint64_t start = iptflow_info(input)->first_tsc;

	return format_span(start, start + ticks);
}

void require_seconds(const char *user)
{
	const struct iptflow_info *info = iptflow_info(input);

	if (!info->first_tsc)
		die("%s needs times, and %s has no %s", user, info->name,
		    info->is_coresight ? "timestamps" : "TSC packets");
	if (!info->tsc_khz && info->is_coresight)
		die_usage("%s needs the frequency of the timestamps: give it as --tsc-khz", user);
	if (!info->tsc_khz)
		die_usage("%s needs the TSC's frequency: give --tsc-khz or --nom-freq", user);
}

static uint64_t ns_of(const struct moment *moment)
{
	require_seconds(moment->option);
	return moment->ns +
	       (moment->has_unit ? iptflow_ns(input, iptflow_info(input)->first_tsc) : 0);
}

void window_resolve(void)
{
	uint64_t first = iptflow_info(input)->first_tsc, from_tsc = 0, to_tsc = UINT64_MAX, end;

	if (!from.option && !to.option && !last.option)
		return;
	if (from.option)
		from_tsc = iptflow_tsc(input, ns_of(&from));
	if (to.option)
		to_tsc = topa_max(iptflow_tsc(input, ns_of(&to) + 1), 1) - 1;
	if (from_tsc > to_tsc)
		die_usage("--from is later than --to");
	check(iptflow_last_tsc(input, &selection, &end));
	if (last.option) {
		uint64_t ns;

		require_seconds(last.option);
		ns = iptflow_ns(input, topa_min(end, to_tsc));
		from_tsc = topa_max(from_tsc, iptflow_tsc(input, ns - topa_min(ns, last.ns)));
	}
	if (end < from_tsc || first > to_tsc)
		die("that time is outside the trace, which runs for %s, from %s to %s",
		    format_span(first, end).text, format_time(first).text, format_time(end).text);
	cuts_start = from_tsc > first;
	cuts_end = to_tsc < end;
	selection.from_tsc = from_tsc;
	selection.to_tsc = to.option ? to_tsc : 0;
}
