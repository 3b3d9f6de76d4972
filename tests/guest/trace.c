// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Collecting trace, and judging it by the emulator's log and by libipt. */
#include <intel-pt.h>

#include "support.h"

/* A PSB and the TSC behind it, which no other place in a trace repeats. */
#define UNIQUE_START 24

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

bool drain(struct iptdev *session, struct trace *trace)
{
	struct iptdev_span span;
	int found = iptdev_read(session, &span, 0);

	CHECK(found >= 0 || found == -EAGAIN);
	append(trace, span.data, span.size);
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

/* Returns where in @truth the piece ends. Only behind a cut may it begin after @at. */
static size_t check_piece(const struct trace *truth, size_t at, const uint8_t *piece, size_t size,
			  bool was_cut)
{
	if (!size)
		return at;
	CHECK(size >= UNIQUE_START && is_psb(piece));
	if (was_cut) {
		const uint8_t *found =
			memmem(truth->bytes + at, truth->size - at, piece, UNIQUE_START);

		CHECK(found);
		at = found - truth->bytes;
	}
	CHECK(size <= truth->size - at);
	CHECK(!memcmp(truth->bytes + at, piece, size));
	return at + size;
}

size_t check_against_truth(const struct trace *trace)
{
	struct trace truth = end_truth();
	size_t at = 0, begin = 0;
	bool was_cut = false;

	for (const struct ipt_event *gap = trace->events; gap < trace->events + trace->event_count;
	     gap++) {
		if (gap->type != IPT_EVENT_GAP)
			continue;
		CHECK(gap->position + 2 <= trace->size && gap->tsc <= gap->end_tsc);
		CHECK(!memcmp(trace->bytes + gap->position, "\x02\xf3", 2));
		if (gap->position > begin) {
			at = check_piece(&truth, at, trace->bytes + begin, gap->position - begin,
					 was_cut);
			was_cut = false;
		}
		begin = gap->position + 2;
		was_cut |= gap->cause == IPT_GAP_OVERRUN || gap->cause == IPT_GAP_ERROR;
	}
	at = check_piece(&truth, at, trace->bytes + begin, trace->size - begin, was_cut);
	if (!was_cut || begin < trace->size)
		CHECK_EQ(at, truth.size);
	free(truth.bytes);
	return count_events(trace, IPT_EVENT_GAP, 0);
}

static int read_own_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t ip,
			 void *unused)
{
	static int memory = -1;
	ssize_t got = (ssize_t)size;

	if (memory < 0)
		memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	if (ip >= (uintptr_t)workloads_start && ip <= (uintptr_t)workloads_end)
		memcpy(buffer, (const void *)ip, size);
	else
		got = pread(memory, buffer, size, (off_t)ip);
	return got > 0 ? (int)got : -pte_nomap;
}

static void note(struct flow *flow, uint64_t address)
{
	if (!(flow->count & (flow->count - 1)))
		flow->addresses =
			reallocarray(flow->addresses, 2 * flow->count + 1, sizeof(address));
	CHECK(flow->addresses);
	flow->addresses[flow->count++] = address;
}

struct flow decode(const void *bytes, size_t size, const struct ipt_config *settings)
{
	struct pt_config config = {
		.size = sizeof(config),
		.begin = (uint8_t *)bytes,
		.end = (uint8_t *)bytes + size,
		.cpu = { pcv_intel, 6, 0x5e, 3 },
	};
	struct pt_insn_decoder *decoder;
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
	pt_image_set_callback(pt_insn_get_image(decoder), read_own_code, NULL);
	status = pt_insn_sync_forward(decoder);
	while (status >= 0 && (status & (pts_event_pending | pts_eos)) != pts_eos) {
		struct pt_event event = {};
		struct pt_insn insn = {};

		if (status & pts_event_pending)
			status = pt_insn_event(decoder, &event, sizeof(event));
		else
			status = pt_insn_next(decoder, &insn, sizeof(insn));
		flow.overflows += event.type == ptev_overflow;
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
