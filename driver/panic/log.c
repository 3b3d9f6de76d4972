// SPDX-License-Identifier: GPL-2.0
#include "../compat.h"
#include "code.h"
#include "log.h"
#include "print.h"

/* This much is kept for the crashing CPU: from a page fault to its first message is 13 KiB. */
#define LEAST_RESERVED 16384UL
/* A smaller share for another CPU would show little but the NMI that froze it. */
#define LEAST_SHARE 8192UL
/* With less than this left of what led to a BUG(), the log shows what came after it. */
#define LEAST_KEPT 4096

DEFINE_PER_CPU(struct ipt_stream, ipt_streams);

/*
 * Return true if the trace ended before this crash. A session that the freeze has not stopped is in a
 * gap: its CPU is offline, or the machine is going to sleep or shutting down.
 */
static bool is_outdated(const struct ipt_stream *stream)
{
	return ipt_session_is_running(stream->session) ||
	       (stream->outdated_head &&
		stream->outdated_head == ipt_reader_head(&stream->session->writer));
}

static void begin_choice(struct ipt_stream *stream)
{
	/* Pairs with the store that follows the session's first start. */
	const struct ipt_session *session = smp_load_acquire(&stream->session);

	stream->has_trace = session && !ipt_writer_unit(&session->writer);
	stream->missing = stream->has_trace ? "empty" : session ? "unfrozen" : "unrecorded";
	if (stream->has_trace && is_outdated(stream)) {
		stream->has_trace = false;
		stream->missing = "paused";
	}
	stream->to = stream->has_trace ? ipt_reader_head(&session->writer) : 0;
	stream->outdated_head = max(stream->outdated_head, stream->to);
	if (stream->has_trace &&
	    stream->crashed_at >= READ_ONCE(session->writer.status->oldest) + LEAST_KEPT)
		stream->to = stream->crashed_at;
	stream->crashed_at = 0;
	stream->from = stream->to;
	stream->entry.address = 0;
}

/*
 * Choose PSB blocks, the newest first, until they and their code fill @share. Of the oldest, only
 * the end may fit. Return the number of bytes used.
 */
static size_t choose_blocks(struct ipt_stream *stream, size_t share)
{
	const struct topa_ring *ring = &stream->session->writer.ring;
	u64 oldest = READ_ONCE(stream->session->writer.status->oldest), psb;
	size_t room = share;

	while (!stream->entry.address && topa_ring_last_psb(ring, oldest, stream->from, &psb)) {
		struct ipt_walk_entry entry;
		size_t left;

		stream->missing = "no-room";
		if (stream->from - psb >= room)
			break;
		left = room - (stream->from - psb);
		entry = ipt_code_add(ring, psb, stream->from, &left);
		if (entry.position == stream->from)
			break;
		stream->from = psb;
		stream->entry = entry;
		room = left;
	}
	return share - room;
}

/* The other CPUs share up to half of the room. The crashing one has all that they leave. */
static void choose(size_t room)
{
	struct ipt_stream *own = raw_cpu_ptr(&ipt_streams);
	unsigned int others = 0;
	size_t reserved;
	int cpu;

	for_each_possible_cpu(cpu) {
		struct ipt_stream *stream = per_cpu_ptr(&ipt_streams, cpu);

		begin_choice(stream);
		others += stream != own && stream->has_trace;
	}
	reserved = own->has_trace ? min(room, max(room / 2, LEAST_RESERVED)) : 0;
	for_each_cpu_wrap(cpu, cpu_possible_mask, raw_smp_processor_id()) {
		struct ipt_stream *stream = per_cpu_ptr(&ipt_streams, cpu);
		size_t spare = room - reserved;

		if (stream == own || !stream->has_trace)
			continue;
		room -= choose_blocks(stream, min(spare, max(spare / others, LEAST_SHARE)));
		others--;
	}
	if (own->has_trace)
		choose_blocks(own, room);
}

static void print_stream(int cpu)
{
	struct ipt_stream *stream = per_cpu_ptr(&ipt_streams, cpu);
	const char *missing = stream->from == stream->to ? stream->missing : NULL;
	u8 bytes[IPT_PRINT_LINE_BYTES];
	u64 at = stream->from;
	char entry[64] = "";
	u32 crc = 0;

	while (at < stream->to) {
		const struct topa_ring *ring = &stream->session->writer.ring;
		size_t size = min_t(u64, sizeof(bytes), stream->to - at);

		for (size_t n = 0; n < size; n++)
			bytes[n] = ring->data[topa_ring_offset(ring, at + n)];
		/* A restart can have been under way at the freeze. */
		if (!ipt_reader_is_intact(&stream->session->writer, at)) {
			missing = "overwritten";
			break;
		}
		crc = ipt_crc32c(crc, bytes, size);
		ipt_print("trace %d %llx %s", cpu, at - stream->from,
			  ipt_print_base64(bytes, size));
		at += size;
	}
	if (stream->entry.address)
		snprintf(entry, sizeof(entry), " entry=%llx address=%llx",
			 stream->entry.position - stream->from, stream->entry.address);
	ipt_print("stream %d bytes=%llu crc32c=%08x%s%s%s", cpu, at - stream->from, crc, entry,
		  missing ? " missing=" : "", missing ?: "");
}

void ipt_log_print(const char *reason, const struct ipt_caps *caps, u32 flags, size_t room)
{
	int cpu;

	ipt_print(
		"begin version=1 reason=%s cpu=%u/%u/%u flags=%x mtc_period=0 tsc_ratio=%u/%u nominal_ratio=%u tsc_khz=%u",
		reason, caps->family, caps->model, caps->stepping, flags, caps->tsc_numerator,
		caps->tsc_denominator, caps->nominal_ratio, caps->tsc_khz);
	choose(room);
	for_each_cpu_wrap(cpu, cpu_possible_mask, raw_smp_processor_id())
		if (per_cpu(ipt_streams, cpu).session || cpu_online(cpu))
			print_stream(cpu);
	ipt_code_print();
	ipt_print("end");
}
