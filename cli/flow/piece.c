// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Runs libipt over a piece, one PSB block at a time. A block's last instructions lie
 * behind its last packet, so libipt gets the next PSB+ too, whose FUP says where they end.
 */
#include "topa/types.h"
#include "cli/flow/old_input.h"
#include "cli/flow/old_when.h"
#include "entry.h"
#include "image.h"
#include "step.h"
#include "tracker.h"

/* More instructions than this without a packet are a loop that the trace does not have. */
#define LONGEST_DIRECT_PATH (1 << 20)

struct decoder {
	enum detail detail;
	bool is_timed;
	struct images images;
	uint8_t *bytes;
	size_t room;

	/* Of the piece. Offsets count from its begin. */
	const struct piece *piece;
	struct sink *sink;
	struct pt_config config;
	struct pt_block_decoder *libipt;
	size_t block_offset;
	bool follows_packets;
	bool folds;
	struct tracker tracker;
	/* The latest packet that execution is known to have reached. */
	struct mark now;
	size_t turn;
	const struct view *view;
	bool after_conditional;
	uint64_t count;
};

static struct pt_config common_config;

void decoders_prepare(void)
{
	struct pt_config *config = &common_config;

	if (input.flags & IPT_TRACE_NO_TNT)
		die("%s was recorded without TNT packets, so its code cannot be followed; ipt dump reads it",
		    input.path);
	if (input.flags & IPT_TRACE_EVENT_TRACE)
		warn("libipt before 2.1 stops at Event Trace packets; ipt dump reads them, and perf an export");
	pt_config_init(config);
	if (input.family) {
		config->cpu =
			(struct pt_cpu){ pcv_intel, input.family, input.model, input.stepping };
		if (pt_cpu_errata(&config->errata, &config->cpu) < 0)
			warn("libipt does not know CPU %u/%u/%u, so it cannot allow for its errata",
			     input.family, input.model, input.stepping);
	}
	/* Most CPUs have this one, and allowing for it does no harm on the rest. */
	config->errata.bdm70 = 1;
}

static struct pt_conf_addr_filter filter_at(uint64_t tsc)
{
	struct pt_conf_addr_filter filter = {};
	uint64_t *const ends[IPT_MAX_RANGES][2] = {
		{ &filter.addr0_a, &filter.addr0_b },
		{ &filter.addr1_a, &filter.addr1_b },
		{ &filter.addr2_a, &filter.addr2_b },
		{ &filter.addr3_a, &filter.addr3_b },
	};
	size_t change = input.range_change_count;

	while (change > 1 && input.range_changes[change - 1].tsc > tsc)
		change--;
	for (size_t n = 0; change && n < input.range_changes[change - 1].count; n++) {
		const struct ipt_range *range = &input.range_changes[change - 1].ranges[n];

		/* libipt wants these for SKL014 alone, and would apply it to a stop range too. */
		if (range->type != IPT_RANGE_FILTER)
			continue;
		filter.config.addr_cfg |= (uint64_t)range->type << 4 * n;
		*ends[n][0] = range->first;
		*ends[n][1] = range->last;
	}
	return filter;
}

static void emit(struct decoder *decoder, struct step step)
{
	struct sink *sink = decoder->sink;

	if (sink->next == sink->end)
		sink->flush(sink);
	*sink->next++ = step;
}

static bool is_past_end(const struct decoder *decoder)
{
	return decoder->piece->begin + decoder->now.offset >= decoder->piece->to;
}

static bool is_wanted(const struct decoder *decoder)
{
	return !decoder->follows_packets ||
	       (decoder->piece->begin + decoder->now.offset >= decoder->piece->from &&
		!is_past_end(decoder) && when_overlaps(decoder->now.tsc, decoder->now.tsc));
}

static size_t libipt_offset(const struct decoder *decoder)
{
	uint64_t offset = 0;

	pt_blk_get_offset(decoder->libipt, &offset);
	return decoder->block_offset + offset;
}

/*
 * Code is replaced in a system call, well before the new code runs and well after the
 * old has. The clock lags by up to an MTC period, so ask about a little later.
 */
static void choose_view(struct decoder *decoder)
{
	const struct piece *piece = decoder->piece;
	uint64_t period = ipt_clock_mtc_ticks(&input.clock);
	const struct view *view = space_view(
		piece->turns ? piece->turns[decoder->turn].space : piece->runner.space,
		period && decoder->now.tsc ? decoder->now.tsc + 2 * period : piece->end_tsc);

	if (view != decoder->view)
		emit(decoder, (struct step){ .kind = STEP_VIEW, .view = view });
	decoder->view = view;
	pt_blk_set_image(decoder->libipt, images_get(&decoder->images, view));
}

static void reach(struct decoder *decoder, struct mark mark)
{
	const struct piece *piece = decoder->piece;

	if (mark.offset < decoder->now.offset || (!mark.offset && decoder->now.tsc))
		return;
	decoder->now = mark;
	while (decoder->turn + 1 < piece->turn_count &&
	       piece->turns[decoder->turn + 1].offset <= piece->begin + mark.offset) {
		decoder->turn++;
		choose_view(decoder);
	}
}

static bool step_of_event(const struct pt_event *event, struct step *step)
{
	switch (event->type) {
	case ptev_enabled:
		*step = (struct step){ .kind = STEP_ENABLE, .address = event->variant.enabled.ip };
		return true;
	case ptev_disabled:
		*step = (struct step){ .kind = STEP_DISABLE };
		step->address = event->ip_suppressed ? 0 : event->variant.disabled.ip;
		return true;
	case ptev_async_disabled:
		*step = (struct step){ .kind = STEP_INTERRUPT,
				       .address = event->variant.async_disabled.at };
		return true;
	case ptev_async_branch:
		*step = (struct step){ .kind = STEP_INTERRUPT,
				       .address = event->variant.async_branch.from,
				       .other = event->variant.async_branch.to };
		return true;
	case ptev_stop:
		*step = (struct step){ .kind = STEP_STOP };
		return true;
	case ptev_ptwrite:
		*step = (struct step){ .kind = STEP_PTWRITE,
				       .other = event->variant.ptwrite.payload };
		return true;
	default:
		return false;
	}
}

static void emit_overflow(struct decoder *decoder)
{
	const struct tracker *tracker = &decoder->tracker;

	emit(decoder, (struct step){ .kind = STEP_OVERFLOW,
				     .address = tracker->overflow.tsc,
				     .other = decoder->piece->begin + tracker->overflow.offset,
				     .tsc = tracker->overflow_end });
}

static int take_event(struct decoder *decoder)
{
	size_t fetched = libipt_offset(decoder);
	struct pt_event event;
	struct step step;
	int status = pt_blk_event(decoder->libipt, &event, sizeof(event));
	bool is_overflow;

	if (status < 0 || event.status_update)
		return status;
	is_overflow = event.type == ptev_overflow;
	if (!is_overflow && !step_of_event(&event, &step))
		return status;
	if (decoder->follows_packets || is_overflow) {
		tracker_advance(&decoder->tracker, fetched);
		/* libipt stays at a TIP.PGE until it has given the events that are bound to it. */
		if (event.type == ptev_enabled &&
		    decoder->tracker.event.offset <= decoder->now.offset)
			tracker_advance(&decoder->tracker, fetched + 1);
		reach(decoder, decoder->tracker.event);
	}
	if (event.type == ptev_enabled && decoder->follows_packets)
		choose_view(decoder);
	decoder->after_conditional = false;
	step.tsc = decoder->now.tsc;
	if (is_overflow && is_wanted(decoder))
		emit_overflow(decoder);
	else if (decoder->detail != ONLY_COUNTS && is_wanted(decoder))
		emit(decoder, step);
	return status;
}

static void take_run(struct decoder *decoder, const struct pt_block *block)
{
	bool is_conditional = block->iclass == ptic_cond_jump;

	if (decoder->follows_packets) {
		tracker_advance(&decoder->tracker, libipt_offset(decoder));
		reach(decoder, decoder->tracker.branch);
	}
	if (!is_wanted(decoder))
		return;
	if (decoder->detail == ONLY_COUNTS)
		decoder->count += block->ninsn;
	else if (decoder->detail == EVERY_RUN || decoder->folds || !is_conditional ||
		 !decoder->after_conditional)
		emit(decoder, (struct step){ .kind = STEP_RUN,
					     .address = block->ip,
					     .other = block->end_ip,
					     .tsc = decoder->now.tsc,
					     .count = block->ninsn,
					     .bits = block->mode == ptem_64bit ? 64 :
						     block->mode == ptem_32bit ? 32 :
										 16,
					     .is_conditional = is_conditional,
					     .is_folded = decoder->folds });
	decoder->after_conditional = is_conditional;
}

/* Takes one run, or if they are only counted, many. Returns their instructions. */
static size_t take_runs(struct decoder *decoder, struct pt_block *block, int *status)
{
	struct pt_block_decoder *libipt = decoder->libipt;
	size_t count = 0;
	int result;

	if (decoder->detail != ONLY_COUNTS || decoder->follows_packets) {
		*status = pt_blk_next(libipt, block, sizeof(*block));
		if (block->ninsn)
			take_run(decoder, block);
		return block->ninsn;
	}
	do {
		result = pt_blk_next(libipt, block, sizeof(*block));
		count += block->ninsn;
	} while (!result && count <= LONGEST_DIRECT_PATH);
	*status = result;
	decoder->count += count;
	return count;
}

/* Returns libipt's error, near *@address, or 0. */
static int follow(struct decoder *decoder, int status, uint64_t *address)
{
	size_t path = 0, path_start = SIZE_MAX;
	struct pt_block block;

	for (;;) {
		while (status >= 0 && (status & pts_event_pending))
			status = take_event(decoder);
		/* Behind the last packet, nothing says how far execution went. */
		if (status < 0 || (status & pts_eos) || is_past_end(decoder))
			return status < 0 && status != -pte_eos ? status : 0;
		block.ninsn = 0;
		block.ip = *address;
		path += take_runs(decoder, &block, &status);
		*address = block.ninsn ? block.end_ip : block.ip;
		if (path > LONGEST_DIRECT_PATH) {
			if (libipt_offset(decoder) == path_start)
				return -pte_bad_query;
			path_start = libipt_offset(decoder);
			path = 0;
		}
		/* Only the next try tells which address has no code. */
		if (status == -pte_nomap && block.ninsn)
			status = 0;
	}
}

static void decode_block(struct decoder *decoder, size_t begin, size_t end)
{
	uint64_t address = 0;
	int status;

	decoder->config.begin = decoder->bytes + begin;
	decoder->config.end = decoder->bytes + end;
	decoder->libipt = must(pt_blk_alloc_decoder(&decoder->config));
	decoder->block_offset = begin;
	decoder->after_conditional = false;
	if (decoder->follows_packets) {
		while (decoder->tracker.reader.offset < end &&
		       (decoder->tracker.reader.offset <= begin || decoder->tracker.clock.in_psb))
			tracker_advance(&decoder->tracker, decoder->tracker.reader.offset + 1);
		reach(decoder, (struct mark){ begin, decoder->tracker.psb.tsc });
	}
	choose_view(decoder);
	status = follow(decoder, pt_blk_sync_set(decoder->libipt, 0), &address);
	if (status && is_wanted(decoder))
		emit(decoder,
		     (struct step){ .kind = STEP_ERROR,
				    .address = address,
				    .other = decoder->piece->begin + libipt_offset(decoder),
				    .tsc = decoder->now.tsc,
				    .count = -status });
	pt_blk_free_decoder(decoder->libipt);
}

/* Whether a TIP.PGE comes before any other packet of the flow. */
static bool enable_follows(struct ipt_packet_reader reader)
{
	struct ipt_packet packet;

	while (ipt_packet_next(&reader, &packet) > 0)
		switch (packet.type) {
		case PACKET_PAD:
		case PACKET_MODE:
		case PACKET_PIP:
		case PACKET_VMCS:
		case PACKET_TSC:
		case PACKET_TMA:
		case PACKET_MTC:
		case PACKET_CYC:
		case PACKET_CBR:
			break;
		default:
			return packet.type == PACKET_TIP_PGE;
		}
	return false;
}

/*
 * The end of the PSB+ at @offset; or @offset, if it is not whole or has erratum BDM70's FUP.
 * Without the TIP.PGE behind that, libipt would take tracing to be on.
 */
static size_t end_of_psb(const uint8_t *bytes, size_t offset, size_t size)
{
	struct ipt_packet_reader reader = { .data = bytes, .size = size, .offset = offset };
	struct ipt_packet packet;
	bool has_fup = false;

	while (ipt_packet_next(&reader, &packet) > 0 && packet.type != PACKET_OVF)
		if (packet.type == PACKET_PSBEND)
			return has_fup && enable_follows(reader) ? offset : reader.offset;
		else if (packet.type == PACKET_FUP)
			has_fup = true;
		else if (packet.type == PACKET_PSB && reader.offset > offset + PSB_SIZE)
			break;
	return offset;
}

static void decode_blocks(struct decoder *decoder, size_t size)
{
	const uint8_t *bytes = decoder->bytes;
	size_t to = decoder->piece->to - decoder->piece->begin;

	for (size_t psb = 0, next; psb < to && psb + PSB_SIZE <= size; psb = next) {
		next = psb + PSB_SIZE + ipt_find_psb(bytes + psb + PSB_SIZE, size - psb - PSB_SIZE);
		decode_block(decoder, psb, end_of_psb(bytes, next, size));
	}
}

void decoder_run(struct decoder *decoder, const struct piece *piece, struct sink *sink)
{
	size_t size = piece->from < piece->to ? piece->end - piece->begin : 0;

	if (size > decoder->room) {
		decoder->room = 2 * size;
		decoder->bytes = must(realloc(decoder->bytes, decoder->room));
	}
	check(ipt_file_read(&piece->runner.stream->trace, piece->begin, decoder->bytes, size));
	if (!piece->begin && piece->runner.stream->entry && piece->runner.stream->entry <= size)
		entry_rewrite(piece->runner.stream, decoder->bytes);
	images_trim(&decoder->images);
	decoder->piece = piece;
	decoder->sink = sink;
	decoder->config.addr_filter = filter_at(piece->tsc);
	/* Where libipt 2.0 allows for SKL014, it takes any branch that ends a run for the exit. */
	decoder->folds =
		decoder->detail == ONLY_COUNTS ||
		(decoder->config.errata.skl014 && decoder->config.addr_filter.config.addr_cfg);
	decoder->config.flags.variant.block.end_on_call = !decoder->folds;
	decoder->config.flags.variant.block.end_on_jump = !decoder->folds;
	decoder->follows_packets = decoder->is_timed || when_is_limited() || piece->turns ||
				   piece->runner.space->view_count > 1;
	decoder->tracker = (struct tracker){ .reader = { .data = decoder->bytes, .size = size },
					     .clock.settings = input.clock };
	decoder->now = (struct mark){};
	decoder->turn = 0;
	decoder->view = NULL;
	decoder->count = 0;
	decode_blocks(decoder, size);
	if (decoder->count)
		emit(decoder, (struct step){ .kind = STEP_COUNT, .other = decoder->count });
	emit(decoder, (struct step){ .kind = STEP_PIECE_END });
}

struct decoder *decoder_make(enum detail detail, bool is_timed)
{
	struct decoder *decoder = must(calloc(1, sizeof(*decoder)));

	decoder->detail = detail;
	decoder->is_timed = is_timed;
	decoder->config = common_config;
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	images_free(&decoder->images);
	free(decoder->bytes);
	free(decoder);
}
