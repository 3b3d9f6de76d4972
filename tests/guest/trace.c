// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Collecting trace, and judging it by the emulator's log and by libipt. */
#include <cpuid.h>
#include <intel-pt.h>
#include <sys/param.h>

#include "../psb.h"
#include "support.h"

/* A PSB and the TSC behind it, which no other place in a trace repeats. */
#define UNIQUE_START 24
/* A real CPU pads a disable to this many bytes, and the driver enables only there. */
#define ALIGNMENT 16
/* What the driver may fill with PADs at the end of a region, as Linux does. */
#define PADDED_MARGIN 512
/* The emulator writes a PSB at the first branch after it is due. */
#define EMULATED_PSB_JITTER 52

void append(struct trace *trace, const void *bytes, size_t size)
{
	trace->bytes = realloc(trace->bytes, trace->size + size + 1);
	CHECK(trace->bytes);
	memcpy(trace->bytes + trace->size, bytes, size);
	trace->size += size;
}

void take_events(struct iptdev *session, struct trace *trace)
{
	struct ipt_event event;

	while (iptdev_next_event(session, &event)) {
		trace->events = reallocarray(trace->events, trace->event_count + 1, sizeof(event));
		CHECK(trace->events);
		event.position -= iptdev_config(session)->first_position;
		trace->events[trace->event_count++] = event;
	}
}

void append_span(struct iptdev *session, struct trace *trace, struct iptdev_span span)
{
	if (!trace->size) {
		trace->position = span.position;
		if (!has(IPT_CPU_TOPA_MULTI))
			trace->padded_size = iptdev_config(session)->region_size;
	}
	append(trace, span.data, span.size);
}

bool drain(struct iptdev *session, struct trace *trace)
{
	struct iptdev_span span;
	int found = iptdev_read(session, &span, 0);

	CHECK(found >= 0 || found == -EAGAIN);
	append_span(session, trace, span);
	take_events(session, trace);
	OK(iptdev_consume(session, span.size));
	return found;
}

void stop_and_drain(struct iptdev *session, struct trace *trace)
{
	OK(iptdev_stop(session));
	while (drain(session, trace))
		;
}

struct trace take_snapshot(struct iptdev *session)
{
	struct trace trace = { .lacks_start = true };
	struct iptdev_span span;
	size_t kept = 0, start;

	OK(iptdev_snapshot(session, &span));
	append_span(session, &trace, span);
	take_events(session, &trace);
	start = span.position - iptdev_config(session)->first_position;
	for (size_t n = 0; n < trace.event_count; n++) {
		if (trace.events[n].position < start)
			continue;
		trace.events[kept] = trace.events[n];
		trace.events[kept++].position -= start;
	}
	trace.event_count = kept;
	return trace;
}

void free_trace(struct trace *trace)
{
	free(trace->bytes);
	free(trace->events);
	*trace = (struct trace){};
}

size_t count_events(const struct trace *trace, unsigned int type, unsigned int cause)
{
	size_t count = 0;

	for (size_t n = 0; n < trace->event_count; n++)
		count += trace->events[n].type == type &&
			 (!cause || trace->events[n].cause == cause);
	return count;
}

bool is_psb(const uint8_t *bytes)
{
	return !memcmp(bytes, "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82",
		       16);
}

bool begins_with_psb(const uint8_t *bytes, size_t size)
{
	return psb_of_enable(bytes, size) >= 0;
}

size_t longest_psb_block(void)
{
	return 2 * KIB + (on_hardware() ? REAL_PSB_JITTER : EMULATED_PSB_JITTER);
}

/*
 * How many of the driver's PADs lie at @from. They end with their region, or where those of its
 * last OVF begin.
 */
static size_t padding_at(const struct trace *trace, size_t from, size_t to)
{
	size_t end = from, left;

	if (!trace->padded_size)
		return 0;
	left = -(trace->position + from) % trace->padded_size;
	while (end < to && end < from + left && !trace->bytes[end])
		end++;
	if (end - from > PADDED_MARGIN)
		return 0;
	return end == from + left || (end == to && end + ALIGNMENT >= from + left) ? end - from : 0;
}

/*
 * Where the CPU's bytes end before @gap, but for padding_at(). The OVF ends aligned, and so does
 * output that was not cut. After an overrun, PADs can fill any part of a single-entry region.
 */
static size_t end_before(const struct trace *trace, const struct ipt_event *gap, bool is_cut)
{
	size_t end = gap->position, most = ALIGNMENT - 1;

	CHECK_EQ((trace->position + end + 2) % ALIGNMENT, 0);
	if (!is_cut)
		most = ALIGNMENT - 2;
	else if (trace->padded_size && !((trace->position + end + 2) % trace->padded_size))
		most = trace->padded_size - 1;
	while (end && gap->position - end < most && !trace->bytes[end - 1])
		end--;
	return end;
}

/* How many PADs bring an unaligned first position to the place of the first enable. */
static size_t first_padding(const struct trace *trace)
{
	size_t size = trace->lacks_start || !trace->size ? 0 : -trace->position % ALIGNMENT;

	for (size_t n = 0; n < size; n++)
		CHECK(n < trace->size && !trace->bytes[n]);
	return size;
}

/* Whether these few bytes are only what may come before the PSB of an enable. */
static bool is_lead_in(const uint8_t *bytes, size_t size)
{
	uint8_t completed[2 * ALIGNMENT] = {};

	if (size >= ALIGNMENT)
		return false;
	memcpy(completed, bytes, size);
	for (size_t n = ALIGNMENT; n < sizeof(completed); n++)
		completed[n] = n % 2 ? 0x82 : 0x02;
	return psb_of_enable(completed, sizeof(completed)) == ALIGNMENT;
}

/*
 * Returns where in @truth the piece from @from to @to ends. Only behind a cut may it begin after
 * @at, and it is cut no longer unless it is empty.
 */
static size_t check_piece(const struct trace *truth, size_t at, const struct trace *trace,
			  size_t from, size_t to, bool ends_in_cut, bool *was_cut)
{
	long psb;

	from += padding_at(trace, from, to);
	if (from >= to)
		return at;
	psb = psb_of_enable(trace->bytes + from, to - from);
	/* A cut goes back to the last PSB, and so can leave only what came before the enable's. */
	if (psb < 0 && ends_in_cut && is_lead_in(trace->bytes + from, to - from))
		return at;
	CHECK(psb >= 0 && to - from >= (size_t)psb + UNIQUE_START);
	if (on_hardware())
		return at;
	CHECK(truth->bytes);
	if (*was_cut) {
		const uint8_t *found = memmem(truth->bytes + at, truth->size - at,
					      trace->bytes + from, psb + UNIQUE_START);

		CHECK(found);
		at = found - truth->bytes;
	}
	*was_cut = false;
	while (from < to) {
		size_t size = to - from < truth->size - at ? to - from : truth->size - at, same = 0;

		if (!trace->padded_size && !memcmp(truth->bytes + at, trace->bytes + from, size))
			same = size;
		while (same < size && truth->bytes[at + same] == trace->bytes[from + same])
			same++;
		/* The driver's PADs begin aligned, and the first can look like the next enable's. */
		if (from + same < to && trace->padded_size)
			same -= MIN(same, (trace->position + from + same) % ALIGNMENT);
		at += same;
		from += same;
		if (from < to && !padding_at(trace, from, to))
			FAIL("byte %zu of %zu is not byte %zu of the %zu written", from,
			     trace->size, at, truth->size);
		from += padding_at(trace, from, to);
	}
	return at;
}

size_t check_against_truth(const struct trace *trace)
{
	struct trace truth = on_hardware() ? (struct trace){} : end_truth();
	bool was_cut = trace->lacks_start;
	size_t at = 0, begin = first_padding(trace);

	for (const struct ipt_event *gap = trace->events; gap < trace->events + trace->event_count;
	     gap++) {
		bool is_cut = gap->cause == IPT_GAP_OVERRUN || gap->cause == IPT_GAP_ERROR;

		if (gap->type != IPT_EVENT_GAP)
			continue;
		CHECK(gap->position + 2 <= trace->size && gap->tsc <= gap->end_tsc);
		CHECK(!memcmp(trace->bytes + gap->position, "\x02\xf3", 2));
		at = check_piece(&truth, at, trace, begin, end_before(trace, gap, is_cut), is_cut,
				 &was_cut);
		begin = gap->position + 2;
		was_cut |= is_cut;
	}
	at = check_piece(&truth, at, trace, begin, trace->size, false, &was_cut);
	if (!was_cut)
		CHECK_EQ(at, truth.size);
	free(truth.bytes);
	return count_events(trace, IPT_EVENT_GAP, 0);
}

/* A system call for each instruction would be most of a test's time. */
struct known_pages {
	uint64_t ends[64];
};

static bool is_readable(struct known_pages *known, uint64_t address)
{
	uint64_t *end = &known->ends[address / PAGE % ARRAY_SIZE(known->ends)];
	static int memory = -1;
	uint8_t byte;

	if (*end == (address | (PAGE - 1)))
		return true;
	if (memory < 0)
		memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	if (pread(memory, &byte, 1, (off_t)address) != 1)
		return false;
	*end = address | (PAGE - 1);
	return true;
}

static int read_own_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t ip,
			 void *known)
{
	if (!is_readable(known, ip))
		return -pte_nomap;
	if (!is_readable(known, ip + size - 1))
		size = PAGE - ip % PAGE;
	memcpy(buffer, (const void *)ip, size);
	return (int)size;
}

static void note(struct flow *flow, uint64_t address)
{
	if (!(flow->count & (flow->count - 1)))
		flow->addresses =
			reallocarray(flow->addresses, 2 * flow->count + 1, sizeof(address));
	CHECK(flow->addresses);
	flow->addresses[flow->count++] = address;
}

static struct pt_cpu this_cpu(void)
{
	unsigned int eax, ebx, ecx, edx;

	__cpuid(1, eax, ebx, ecx, edx);
	return (struct pt_cpu){ pcv_intel, 6, (eax >> 12 & 0xf0) | (eax >> 4 & 0xf), eax & 0xf };
}

struct flow decode(const void *bytes, size_t size, const struct ipt_config *settings)
{
	struct pt_config config = {
		.size = sizeof(config),
		.begin = (uint8_t *)bytes,
		.end = (uint8_t *)bytes + size,
		.cpu = this_cpu(),
	};
	struct pt_insn_decoder *decoder;
	struct known_pages known = {};
	struct flow flow = {};
	int status;

	if (settings) {
		config.addr_filter.config.ctl.addr0_cfg = settings->ranges[0].type;
		config.addr_filter.addr0_a = settings->ranges[0].first;
		config.addr_filter.addr0_b = settings->ranges[0].last;
	}
	pt_cpu_errata(&config.errata, &config.cpu);
	decoder = pt_insn_alloc_decoder(&config);
	CHECK(decoder);
	pt_image_set_callback(pt_insn_get_image(decoder), read_own_code, &known);
	status = pt_insn_sync_forward(decoder);
	while (status >= 0 && (status & (pts_event_pending | pts_eos)) != pts_eos) {
		struct pt_event event = {};
		struct pt_insn insn = {};

		if (status & pts_event_pending)
			status = pt_insn_event(decoder, &event, sizeof(event));
		else
			status = pt_insn_next(decoder, &insn, sizeof(insn));
		flow.overflows += event.type == ptev_overflow;
		if (event.type == ptev_ptwrite && flow.write_count < ARRAY_SIZE(flow.writes))
			flow.writes[flow.write_count++] =
				(typeof(*flow.writes)){ event.variant.ptwrite.ip,
							event.variant.ptwrite.payload,
							event.variant.ptwrite.size };
		if (insn.iclass != ptic_error)
			note(&flow, insn.ip);
	}
	if (status < 0 && status != -pte_eos) {
		uint64_t offset = 0;

		pt_insn_get_offset(decoder, &offset);
		FAIL("libipt at offset %lu of %zu: %s", offset, size,
		     pt_errstr(pt_errcode(status)));
	}
	pt_insn_free_decoder(decoder);
	return flow;
}

size_t visits(const struct flow *flow, const void *address)
{
	size_t count = 0;

	for (size_t n = 0; n < flow->count; n++)
		count += flow->addresses[n] == (uintptr_t)address;
	return count;
}

size_t count_visits(const struct trace *trace, const void *address)
{
	struct flow flow = decode(trace->bytes, trace->size, NULL);
	size_t count = visits(&flow, address);

	free(flow.addresses);
	return count;
}
