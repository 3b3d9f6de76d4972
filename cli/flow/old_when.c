// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <inttypes.h>

#include "lib/store/scan.h"
#include "topa/types.h"
#include "cli/flow/old_input.h"
#include "cli/flow/old_when.h"

#define NS_PER_S 1000000000ULL

struct moment {
	const char *option;
	uint64_t ns;
	bool has_unit;
};

struct when when = { .to = UINT64_MAX };
static struct moment from, to, last;

/* Exact, since a double does not hold the nanoseconds of a long uptime. */
static bool read_time(const char *text, struct moment *moment)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = { { "", NS_PER_S }, { "s", NS_PER_S },     { "ms", 1000000 },
		      { "us", 1000 },	{ "\xc2\xb5s", 1000 }, { "\xce\xbcs", 1000 },
		      { "ns", 1 } };
	size_t whole = strspn(text, "0123456789");
	const char *fraction = text + whole + (text[whole] == '.');
	size_t digits = strspn(fraction, "0123456789");
	const char *unit = fraction + digits + (fraction[digits] == ' ');

	for (size_t n = 0; n < ARRAY_SIZE(units) && whole + digits && whole < 20; n++) {
		uint64_t weight = units[n].ns;

		if (strcasecmp(unit, units[n].name) != 0)
			continue;
		if (__builtin_mul_overflow(strtoull(text, NULL, 10), weight, &moment->ns) ||
		    moment->ns > INT64_MAX)
			return false;
		for (size_t digit = 0; digit < digits; digit++) {
			weight /= 10;
			moment->ns += (fraction[digit] - '0') * weight;
		}
		moment->has_unit = n;
		return true;
	}
	return false;
}

void when_parse(int code, const char *name, const char *text)
{
	struct moment *moment = code == OPTION_FROM ? &from : code == OPTION_TO ? &to : &last;

	if (moment == &last && read_number(text, &when.last) && when.last)
		return;
	when.last = moment == &last ? 0 : when.last;
	if (!read_time(text, moment) || (moment == &last && (!last.has_unit || !last.ns)))
		die_usage("%s takes %s, not '%s'", name,
			  moment == &last ? "a count from 1 up, or a time such as 300us" :
					    "a time such as 2.5ms or 1234.000567",
			  text);
	moment->option = must(strdup(name));
}

static uint64_t first_tsc_of(struct ipt_scan *scan, struct ipt_stream *stream)
{
	ipt_scan_begin(scan, &input, stream, 0);
	while (!scan->clock.tsc && ipt_scan_next(scan) && scan->packet.type != PACKET_PSBEND)
		;
	return scan->clock.tsc;
}

uint64_t old_first_tsc(void)
{
	static bool is_known;
	static uint64_t first;
	struct ipt_scan *scan;

	if (is_known)
		return first;
	is_known = true;
	scan = must(malloc(sizeof(*scan)));
	for (size_t n = 0; n < input.stream_count; n++) {
		uint64_t tsc = first_tsc_of(scan, &input.streams[n]);

		if (tsc && (!first || tsc < first))
			first = tsc;
	}
	free(scan);
	return first;
}

static uint64_t last_tsc(void)
{
	struct ipt_scan *scan = must(malloc(sizeof(*scan)));
	uint64_t latest = 0;

	for_each_stream(stream) {
		uint64_t psb = stream->trace.size;

		ipt_scan_begin(scan, &input, stream, 0);
		/* The last PSB+ may have been cut short of its TSC. */
		for (int n = 0; n < 2; n++)
			psb = ipt_window_last_psb(&scan->window, 0, psb);
		ipt_scan_begin(scan, &input, stream, psb);
		while (ipt_scan_next(scan))
			;
		latest = topa_max(latest, scan->clock.tsc);
	}
	free(scan);
	return latest;
}

void require_seconds(const char *user)
{
	if (!first_tsc())
		die("%s needs times, and %s has no TSC packets", user, input.path);
	if (!input.timebase.tsc_khz)
		die_usage("%s needs the TSC's frequency: give --tsc-khz or --nom-freq", user);
}

bool has_fine_time(void)
{
	return first_tsc() && (ipt_clock_mtc_ticks(&input.clock) || (input.flags & IPT_TRACE_CYC) ||
			       input.clock.cycle_ratio > 0 ||
			       (input.kind == INPUT_RAW && input.clock.nominal_ratio));
}

uint64_t ns_at(uint64_t tsc)
{
	return ipt_timebase_ns(&input.timebase, tsc);
}

/* The first tick that is printed as @ns or later. */
static uint64_t tsc_from(uint64_t ns)
{
	uint64_t tsc = ipt_timebase_tsc(&input.timebase, ns);

	for (int n = 0; n < 64 && ns_at(tsc) < ns; n++)
		tsc++;
	return tsc;
}

static uint64_t ns_of(const struct moment *moment)
{
	require_seconds(moment->option);
	return moment->ns + (moment->has_unit ? ns_at(first_tsc()) : 0);
}

void when_resolve(void)
{
	uint64_t end;

	if (!from.option && !to.option && !last.option)
		return;
	if (from.option)
		when.from = tsc_from(ns_of(&from));
	if (to.option)
		when.to = topa_max(tsc_from(ns_of(&to) + 1), 1) - 1;
	if (when.from > when.to)
		die_usage("--from is later than --to");
	end = last_tsc();
	if (last.option) {
		uint64_t ns;

		require_seconds(last.option);
		ns = ns_at(topa_min(end, when.to));
		when.from = topa_max(when.from, tsc_from(ns - topa_min(ns, last.ns)));
	}
	if (!when_overlaps(first_tsc(), end))
		die("that time is outside the trace, which runs for %s, from %s to %s",
		    format_span(first_tsc(), end).text, format_time(first_tsc()).text,
		    format_time(end).text);
}

struct time_text format_time(uint64_t tsc)
{
	uint64_t ns = ns_at(tsc);
	struct time_text out = { "?" };

	if (tsc && input.timebase.tsc_khz)
		snprintf(out.text, sizeof(out.text), "%llu.%09llu", ns / NS_PER_S, ns % NS_PER_S);
	else if (tsc)
		snprintf(out.text, sizeof(out.text), "%" PRIu64, tsc);
	return out;
}

struct time_text format_span(uint64_t from_tsc, uint64_t to_tsc)
{
	uint64_t ns = to_tsc > from_tsc ? ns_at(to_tsc) - ns_at(from_tsc) : 0;
	const char *unit = ns >= NS_PER_S ? "s" : ns >= 1000000 ? "ms" : "us";
	uint64_t thousandths = ns / (ns >= NS_PER_S ? 1000000 : ns >= 1000000 ? 1000 : 1);
	struct time_text out;

	if (input.timebase.tsc_khz)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 ".%03" PRIu64 " %s",
			 thousandths / 1000, thousandths % 1000, unit);
	else
		snprintf(out.text, sizeof(out.text), "%" PRIu64 " ticks",
			 to_tsc > from_tsc ? to_tsc - from_tsc : 0);
	return out;
}
