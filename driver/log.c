// SPDX-License-Identifier: GPL-2.0
#include <linux/nmi.h>

#include "code.h"
#include "compat.h"
#include "cpu.h"
#include "log.h"

/* The newest block can be all but empty, so a CPU's turn is two. */
#define BLOCKS_A_TURN 2
/* With less than this left of what led to a BUG(), the log shows what came after it. */
#define LEAST_KEPT 4096

DEFINE_PER_CPU(struct ipt_stream, ipt_streams);

const char *ipt_log_base64(const u8 *bytes, size_t size)
{
	static char text[IPT_LOG_LINE_BYTES / 3 * 4 + 1];

	text[ipt_base64_encode(bytes, size, text)] = '\0';
	/* A slow console takes seconds over a log. */
	touch_nmi_watchdog();
	return text;
}

/*
 * Whether the trace ended before this crash. A session that the freeze has not stopped is in a
 * gap: its CPU is offline, or the machine is going to sleep or shutting down.
 */
static bool is_outdated(const struct ipt_stream *stream)
{
	return ipt_session_is_running(stream->session) ||
	       (stream->outdated_head &&
		stream->outdated_head == ipt_session_head(stream->session));
}

static void begin_choice(int cpu)
{
	struct ipt_stream *stream = per_cpu_ptr(&ipt_streams, cpu);
	/* Pairs with the store that follows the session's first start. */
	const struct ipt_session *session = smp_load_acquire(&stream->session);

	stream->can_grow = session && !ipt_writer_cpu(session);
	stream->missing = stream->can_grow ? "empty" : session ? "unfrozen" : "unrecorded";
	if (stream->can_grow && is_outdated(stream)) {
		stream->can_grow = false;
		stream->missing = "paused";
	}
	stream->to = stream->can_grow ? ipt_session_head(session) : 0;
	stream->outdated_head = max(stream->outdated_head, stream->to);
	if (stream->can_grow &&
	    stream->crashed_at >= READ_ONCE(session->status->oldest) + LEAST_KEPT)
		stream->to = stream->crashed_at;
	stream->crashed_at = 0;
	stream->from = stream->to;
}

static bool choose_older_block(struct ipt_stream *stream, size_t *room)
{
	const struct topa_ring *ring = &stream->session->writer.ring;
	size_t left;
	u64 psb;

	if (!topa_ring_last_psb(ring, READ_ONCE(stream->session->status->oldest), stream->from,
				&psb))
		return false;
	stream->missing = "no-room";
	if (stream->from - psb > *room)
		return false;
	left = *room - (stream->from - psb);
	if (!ipt_code_add(ring, psb, stream->from, &left))
		return false;
	*room = left;
	stream->from = psb;
	return true;
}

static void choose(size_t room)
{
	bool grew = true;
	int cpu;

	for_each_possible_cpu(cpu)
		begin_choice(cpu);
	while (grew) {
		grew = false;
		for_each_cpu_wrap(cpu, cpu_possible_mask, raw_smp_processor_id()) {
			struct ipt_stream *stream = per_cpu_ptr(&ipt_streams, cpu);

			for (int n = 0; n < BLOCKS_A_TURN && stream->can_grow; n++)
				stream->can_grow = choose_older_block(stream, &room);
			grew |= stream->can_grow;
			touch_nmi_watchdog();
		}
	}
}

static void print_stream(int cpu)
{
	struct ipt_stream *stream = per_cpu_ptr(&ipt_streams, cpu);
	const char *missing = stream->from == stream->to ? stream->missing : NULL;
	u8 bytes[IPT_LOG_LINE_BYTES];
	u64 at = stream->from;
	u32 crc = 0;

	while (at < stream->to) {
		const struct topa_ring *ring = &stream->session->writer.ring;
		size_t size = min_t(u64, sizeof(bytes), stream->to - at);

		for (size_t n = 0; n < size; n++)
			bytes[n] = ring->data[topa_ring_offset(ring, at + n)];
		/* A restart can have been under way at the freeze. */
		if (!ipt_session_is_intact(stream->session, at)) {
			missing = "overwritten";
			break;
		}
		crc = ipt_crc32c(crc, bytes, size);
		ipt_log("trace %d %llx %s", cpu, at - stream->from, ipt_log_base64(bytes, size));
		at += size;
	}
	ipt_log("stream %d bytes=%llu crc32c=%08x%s%s", cpu, at - stream->from, crc,
		missing ? " missing=" : "", missing ?: "");
}

void ipt_log_print(const char *reason, const struct ipt_caps *caps, u32 flags, size_t room)
{
	int cpu;

	ipt_log("begin version=1 reason=%s cpu=%u/%u/%u flags=%x mtc_period=0 tsc_ratio=%u/%u nominal_ratio=%u tsc_khz=%u",
		reason, caps->family, caps->model, caps->stepping, flags, caps->tsc_numerator,
		caps->tsc_denominator, caps->nominal_ratio, caps->tsc_khz);
	choose(room);
	for_each_cpu_wrap(cpu, cpu_possible_mask, raw_smp_processor_id())
		if (per_cpu(ipt_streams, cpu).session || cpu_online(cpu))
			print_stream(cpu);
	ipt_code_print();
	ipt_log("end");
}
