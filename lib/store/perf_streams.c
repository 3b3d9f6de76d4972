// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * In a full trace each piece has its position in the ring, and follows the one before unless trace
 * was lost. A snapshot or a sample is the newest part of a ring that laps unseen, so only its bytes
 * can say how much of it the stream has already.
 */
#include "topa/types.h"
#include "lib/base/array.h"
#include "perf_streams.h"

#define MOST_STREAMS 65536
#define LONGEST_PSB_PLUS 256

/* The joining of one stream. */
struct joint {
	struct perf_reader *reader;
	struct ipt_stream *stream;
	/* The piece that was added last, with its offset in the file. */
	struct perf_piece last;
	/* Windows on the stream so far, and on the file that holds the pieces. */
	struct ipt_window old;
	struct ipt_window new;
	uint8_t old_buffer[1 << 13];
	uint8_t new_buffer[1 << 13];
};

/* Where a piece has the stream's last PSB block. */
struct overlap {
	/* The stream's bytes from that PSB up to its padding. */
	uint64_t from;
	uint64_t to;
	/* The offset of those bytes in the piece, if @is_found. */
	uint64_t offset;
	bool is_found;
	/* Whether they are the very same trace, and not that of another round of a loop. */
	bool is_certain;
};

static uint64_t latest_seam(const struct ipt_stream *stream)
{
	return stream->seam_count ? stream->seams[stream->seam_count - 1] : 0;
}

/* Gives the stream's size without the zeros at its end that may be padding. */
static uint64_t size_without_padding(struct joint *joint)
{
	uint64_t size = joint->stream->trace.size;
	uint64_t most = topa_min(size - latest_seam(joint->stream), PERF_MOST_PADDING);
	uint8_t tail[PERF_MOST_PADDING];

	ipt_window_copy(&joint->old, size - most, tail, most);
	for (; most && !tail[most - 1]; most--)
		size--;
	return size;
}

static bool psb_has_time(struct ipt_window *window, uint64_t offset)
{
	struct ipt_packet_reader reader = {};
	struct ipt_packet packet;

	reader.data = ipt_window_at(window, offset, LONGEST_PSB_PLUS, &reader.size);
	while (ipt_packet_next(&reader, &packet) > 0 && packet.type != PACKET_PSBEND)
		if (packet.type == PACKET_TSC)
			return true;
	return false;
}

static bool has_block_at(struct joint *joint, const struct overlap *overlap, uint64_t offset)
{
	for (uint64_t at = overlap->from, size; at < overlap->to; at += size, offset += size) {
		size_t old_size, new_size;
		const uint8_t *old = ipt_window_at(&joint->old, at, 1, &old_size);
		const uint8_t *new = ipt_window_at(&joint->new, offset, 1, &new_size);

		size = topa_min(topa_min(old_size, new_size), overlap->to - at);
		if (memcmp(old, new, size) != 0)
			return false;
	}
	return true;
}

/*
 * Whether @offset in @piece is the same place in the ring as the stream's offset @old. The ring's
 * size is a power of two, and so a multiple of the least one that holds the piece.
 */
static bool is_same_place(const struct joint *joint, uint64_t old, const struct perf_piece *piece,
			  uint64_t offset)
{
	uint64_t position =
		joint->last.position + joint->last.size - (joint->stream->trace.size - old);
	uint64_t mask = UINT64_MAX >> __builtin_clzll((piece->size - 1) | 1);

	return !((piece->position + offset - position) & mask);
}

/*
 * A TSC packet makes a PSB block unique. Without one, a snapshot's position picks among blocks that
 * are alike. A sample has none, so the last such block counts: no trace may be taken twice.
 */
static struct overlap find_overlap(struct joint *joint, const struct perf_piece *piece)
{
	struct overlap overlap = { .to = size_without_padding(joint) };
	uint64_t earliest =
		overlap.to - topa_min(piece->size, overlap.to - latest_seam(joint->stream));
	uint64_t end = piece->offset + piece->size, matches = 0;
	bool has_time;

	overlap.from = ipt_window_last_psb(&joint->old, earliest, overlap.to);
	if (overlap.from == overlap.to)
		return overlap;
	has_time = psb_has_time(&joint->old, overlap.from);
	for (uint64_t at = piece->offset;
	     (at = ipt_window_next_psb(&joint->new, at, end)) + (overlap.to - overlap.from) <= end;
	     at += PSB_SIZE) {
		if (!has_block_at(joint, &overlap, at))
			continue;
		matches++;
		if (has_time || piece->is_sample ||
		    is_same_place(joint, overlap.from, piece, at - piece->offset)) {
			overlap.offset = at - piece->offset;
			overlap.is_found = true;
		}
	}
	overlap.is_certain = overlap.is_found && matches == 1 && (has_time || !piece->is_sample);
	return overlap;
}

/* Takes the padding off the stream, since a later snapshot has these bytes without it. */
static bool joins_snapshot(struct joint *joint, const struct perf_piece *piece)
{
	uint64_t padding = joint->last.position + joint->last.size - piece->position;
	uint64_t size = joint->stream->trace.size;

	/* Until the ring wraps, perf copies only what is new. From then on, all have one size. */
	if (piece->is_sample || (piece->size == joint->last.size && joint->last.position) ||
	    padding > size - size_without_padding(joint))
		return false;
	ipt_file_shorten(&joint->stream->trace, size - padding);
	return true;
}

/* Prepares the stream's end for @piece, and gives the number of its bytes that are there already. */
static int prepare_joint(struct joint *joint, const struct perf_piece *piece, uint64_t *known)
{
	struct ipt_stream *stream = joint->stream;
	struct overlap overlap;
	bool joins;

	*known = 0;
	if (!piece->is_sample && !joint->reader->info.is_snapshot) {
		joins = piece->position <= joint->last.position + joint->last.size;
		return joins ? 0 : ipt_stream_add_seam(stream, stream->trace.size);
	}
	overlap = find_overlap(joint, piece);
	if (!overlap.is_certain && joins_snapshot(joint, piece))
		return 0;
	if (overlap.is_found) {
		ipt_file_shorten(&stream->trace, overlap.to);
		*known = overlap.offset + (overlap.to - overlap.from);
	}
	return overlap.is_certain ? 0 : ipt_stream_add_seam(stream, stream->trace.size);
}

static int add_piece(struct joint *joint, struct perf_piece *piece)
{
	struct ipt_stream *stream = joint->stream;
	uint64_t known = 0;
	int error = stream->trace.size ? prepare_joint(joint, piece, &known) : 0;

	/* The stream may have become shorter, and gets other bytes there. */
	joint->old.size = 0;
	joint->last = *piece;
	piece->offset = stream->trace.size - known;
	if (!error && known < piece->size)
		error = ipt_file_add_extent(&stream->trace, joint->new.file,
					    joint->last.offset + known, piece->size - known);
	if (!error && piece->is_cut)
		error = ipt_stream_add_seam(stream, stream->trace.size);
	return error;
}

static int join_source(struct perf_reader *reader, struct perf_source *source)
{
	struct joint joint = { .reader = reader, .stream = source->stream };
	struct ipt_capture *capture = reader->capture;
	bool is_unpacked = source->pieces->is_unpacked;
	int error = 0;

	joint.old = IPT_WINDOW(&source->stream->trace, joint.old_buffer);
	joint.new =
		IPT_WINDOW(is_unpacked ? &capture->unpacked : &capture->whole, joint.new_buffer);
	source->has_positions = !reader->info.is_snapshot && !source->pieces->is_sample;
	for (size_t n = 0; n < source->piece_count && !error; n++) {
		if (source->pieces[n].is_unpacked != is_unpacked)
			return ipt_fail(-ENOTSUP, "%s: only part of the trace of %s is compressed",
					capture->path, source->stream->name);
		error = add_piece(&joint, &source->pieces[n]);
	}
	source->stream->recorded_size = source->stream->trace.size;
	return error;
}

static int add_source(struct perf_reader *reader, struct perf_sources *sources,
		      struct perf_piece *first)
{
	struct perf_source *source = IPT_APPEND(sources->list, sources->count);
	bool by_cpu = first->cpu >= 0;
	struct ipt_stream *stream;

	if (sources->count > MOST_STREAMS)
		return ipt_perf_fail_at(reader, first->offset);
	stream = ipt_capture_add_stream(reader->capture, by_cpu ? first->cpu : -1,
					by_cpu ? "CPU %d" : "thread %d",
					by_cpu ? first->cpu : first->tid);
	if (!source || !stream)
		return ipt_fail_memory();
	*source = (struct perf_source){ .cpu = stream->cpu,
					.tid = by_cpu ? -1 : first->tid,
					.pieces = first };
	stream->tid = first->tid > 0 ? first->tid : 0;
	stream->pid = stream->tid;
	return 0;
}

static int compare_pieces(const void *left, const void *right)
{
	const struct perf_piece *a = left, *b = right;

	if (a->index != b->index)
		return a->index < b->index ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

static int compare_sources(const void *left, const void *right)
{
	const struct perf_source *a = left, *b = right;

	if (a->cpu != b->cpu)
		return a->cpu < b->cpu ? -1 : 1;
	return (a->tid > b->tid) - (a->tid < b->tid);
}

int ipt_perf_join_pieces(struct perf_reader *reader, struct perf_sources *sources)
{
	struct perf_piece *pieces = reader->pieces;
	int error = 0;

	qsort(pieces, reader->piece_count, sizeof(*pieces), compare_pieces);
	for (size_t n = 0; n < reader->piece_count; n++) {
		if (!n || pieces[n].index != pieces[n - 1].index)
			error = add_source(reader, sources, &pieces[n]);
		if (error)
			return error;
		sources->list[sources->count - 1].piece_count++;
	}
	/* The streams no longer move. */
	for (size_t n = 0; n < sources->count && !error; n++) {
		sources->list[n].stream = &reader->capture->streams[n];
		error = join_source(reader, &sources->list[n]);
	}
	qsort(sources->list, sources->count, sizeof(*sources->list), compare_sources);
	return error;
}

struct perf_source *ipt_perf_find_source(const struct perf_sources *sources,
					 const struct perf_origin *origin)
{
	const struct perf_source keys[] = { { .cpu = origin->cpu, .tid = -1 },
					    { .cpu = -1, .tid = origin->tid } };
	struct perf_source *found = NULL;

	for (size_t n = 0; n < 2 && !found && sources->count; n++)
		found = bsearch(&keys[n], sources->list, sources->count, sizeof(*found),
				compare_sources);
	return found;
}
