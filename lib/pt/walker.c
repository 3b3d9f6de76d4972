// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <string.h>

#include "chunks.h"
#include "events.h"
#include "guest.h"
#include "interrupts.h"
#include "lib/base/compiler.h"
#include "recovery.h"
#include "sync.h"
#include "topa/types.h"

/* In bytes of timed trace: what makes the fast lane worth entering, and how long it may rest. */
#define SHORTEST_GOOD_LANE 24
#define LONGEST_LANE_PAUSE 1024U

static void run_packets(struct ipt_walker *walker, size_t limit);

void ipt_walker_repeat_cause(struct ipt_walker *walker)
{
	ipt_guest_repeat(walker);
	if (walker->state.loss != LOST_BY_ERROR)
		return;
	walker->stop.tsc = topa_max(walker->stop.tsc, walker->path.fact_tsc);
	ipt_path_emit(&walker->path, walker->stop);
}

static inline void time_flow_packet(struct ipt_walker *walker)
{
	walker->clock.after_cyc = false;
	walker->flow_tsc = walker->clock.tsc;
	walker->clock_offset = walker->reader.offset;
}

/* A timed walker shows the clock each packet as it reads it. */
static inline void time_packet(struct ipt_walker *walker, const struct ipt_packet *packet)
{
	if (ipt_packet_is_flow(packet)) {
		time_flow_packet(walker);
		return;
	}
	ipt_clock_read(&walker->clock, packet, &walker->reader);
	if (unlikely(walker->state.loss) && walker->stop.tsc < walker->settings.window_tsc &&
	    walker->clock.tsc >= walker->settings.window_tsc) {
		walker->stop.tsc = walker->settings.window_tsc;
		ipt_walker_repeat_cause(walker);
	}
	walker->path.fact_tsc = walker->clock.tsc;
	walker->clock_offset = walker->reader.offset;
}

static inline void take_results(struct ipt_walker *walker, uint64_t results, unsigned int count)
{
	struct ipt_walker_state *state = &walker->state;
	struct ipt_path *path = &walker->path;

	if (unlikely(!count))
		return;
	if (unlikely((path->result_count || state->is_interrupted) && !state->loss))
		ipt_events_report(walker, IPTFLOW_ERROR_MISMATCH);
	if (unlikely(state->note_count))
		ipt_events_emit_notes(walker, 0);
	state->fup = FUP_INTERRUPTS;
	path->results = results << (64 - count);
	path->result_count = count;
	if (likely(!state->loss)) {
		ipt_events_use_results(walker);
		return;
	}
	/* All but the first can belong after a deferred TIP that follows. */
	path->results <<= 1;
	path->result_count--;
	ipt_events_note_lost_results(walker);
}

static inline void take_tip(struct ipt_walker *walker, uint64_t target)
{
	struct ipt_walker_state *state = &walker->state;
	struct ipt_path *path = &walker->path;

	if (unlikely(state->is_interrupted)) {
		ipt_interrupts_take_handler(walker, target);
		return;
	}
	if (likely(!state->loss)) {
		enum ipt_move move = path->node ? ipt_path_use_target(path, target) : MOVE_MISMATCH;

		if (likely(!move)) {
			if (unlikely(state->note_count))
				ipt_events_emit_notes(walker, 0);
			if (path->result_count)
				ipt_events_use_results(walker);
			return;
		}
		ipt_events_check_move(walker, move);
	}
	if (!state->has_stopped)
		ipt_recovery_find_way(walker, target, run_packets);
}

static inline void take_packet(struct ipt_walker *walker, const struct ipt_packet *packet)
{
	enum ipt_fup_meaning meaning = walker->state.fup;

	if (ipt_packet_is_flow(packet))
		walker->state.fup = FUP_INTERRUPTS;
	/* Of the packets with room for an address, only a TIP.PGD may come without one. */
	if (unlikely(packet->type >= PACKET_TIP && packet->type <= PACKET_FUP &&
		     packet->type != PACKET_TIP_PGD && !packet->count)) {
		ipt_events_report(walker, IPTFLOW_ERROR_BAD_TRACE);
		return;
	}
	switch (packet->type) {
	case PACKET_TNT_8:
	case PACKET_TNT_64:
		take_results(walker, packet->payload, packet->count);
		break;
	case PACKET_TIP:
		take_tip(walker, packet->payload);
		break;
	case PACKET_TIP_PGE:
		ipt_interrupts_take_enable(walker, packet->payload);
		break;
	case PACKET_TIP_PGD:
		ipt_interrupts_take_disable(walker, packet->payload);
		break;
	case PACKET_FUP:
		ipt_interrupts_take_fup(walker, packet->payload, meaning);
		break;
	case PACKET_PSB:
		ipt_sync_take_psb(walker);
		break;
	case PACKET_OVF:
		ipt_sync_take_overflow(walker);
		break;
	case PACKET_PIP:
		walker->state.vmx_seen |= ipt_vmx_of(packet->payload);
		if (walker->state.has_no_guests || !ipt_guest_take_pip(walker, packet->payload))
			ipt_events_take_packet(walker, packet);
		break;
	default:
		if (!ipt_packet_is_timing(packet))
			ipt_events_take_packet(walker, packet);
	}
}

static bool can_take_chunks(const struct ipt_walker *walker)
{
	const struct ipt_walker_state *state = &walker->state;

	return walker->reader.offset >= state->lane_offset && !state->loss &&
	       state->fup == FUP_INTERRUPTS && !state->is_interrupted && !state->note_count &&
	       !state->guest && !walker->path.result_count && !walker->reader.item_size;
}

/* Where timing packets come so often that the fast lane gains nothing, it is tried ever less. */
static void pace_lane(struct ipt_walker *walker, size_t taken)
{
	struct ipt_walker_state *state = &walker->state;

	if (taken >= SHORTEST_GOOD_LANE)
		state->lane_pause = 0;
	else
		state->lane_pause = topa_min(2 * state->lane_pause + 8, LONGEST_LANE_PAUSE);
	state->lane_offset = walker->reader.offset + state->lane_pause;
}

/* The fast lane gives all ranges one time, so it takes only what lies between timing packets. */
static void take_chunks(struct ipt_walker *walker, size_t limit)
{
	struct ipt_packet_reader *reader = &walker->reader;
	bool is_timed = walker->settings.is_timed;
	struct ipt_path *path = &walker->path;
	size_t start, last_packet;

	if (is_timed && path->tsc != path->fact_tsc)
		return;
	ipt_packet_skip_pads(reader);
	start = reader->offset;
	last_packet = ipt_chunks_run(path, reader, limit, is_timed);
	if (is_timed) {
		pace_lane(walker, reader->offset - start);
		if (reader->offset != start)
			time_flow_packet(walker);
	}
	if (path->result_count) {
		walker->packet_offset = last_packet;
		ipt_events_use_results(walker);
	}
}

static bool is_psb_at(const struct ipt_packet_reader *reader, size_t offset)
{
	return reader->size - offset >= PSB_SIZE &&
	       !memcmp(reader->data + offset, PSB_BYTES, PSB_SIZE);
}

/*
 * Does as ipt_packet_next(), but a packet that reaches into a PSB at @limit is malformed. The trace
 * from there on can belong to another walker, which would not notice that.
 */
static inline int read_packet(struct ipt_walker *walker, struct ipt_packet *packet, size_t limit)
{
	struct ipt_packet_reader *reader = &walker->reader;
	int result;

	walker->packet_offset = reader->offset;
	result = ipt_packet_next(reader, packet);
	if (likely(reader->offset <= limit) || !is_psb_at(reader, limit))
		return result;
	reader->offset = walker->packet_offset;
	return -EILSEQ;
}

static void run_packets(struct ipt_walker *walker, size_t limit)
{
	struct ipt_packet_reader *reader = &walker->reader;
	struct ipt_path *path = &walker->path;
	bool has_chunks = path->output != OUTPUT_RANGES && !walker->is_trial;

	while (!walker->state.has_stopped && !path->is_out_of_memory) {
		struct ipt_packet packet;
		int result;

		if (unlikely(ipt_path_is_graph_full(path)) && !walker->is_trial &&
		    !ipt_events_check_move(walker, ipt_path_renew_graph(path)))
			break;
		if (has_chunks && can_take_chunks(walker))
			take_chunks(walker, limit);
		ipt_packet_skip_pads(reader);
		if (reader->offset >= limit || walker->state.has_stopped)
			break;
		result = read_packet(walker, &packet, limit);
		if (unlikely(result < 0)) {
			ipt_sync_take_bad_packet(walker, result);
			continue;
		}
		if (walker->settings.is_timed && packet.type != PACKET_PSB)
			time_packet(walker, &packet);
		if (unlikely(walker->state.guest) && ipt_guest_take_packet(walker, &packet))
			continue;
		take_packet(walker, &packet);
		if (path->new_edge_count)
			ipt_path_count_edges(path);
	}
}

static int conclude(struct ipt_walker *walker)
{
	struct ipt_path *path = &walker->path;

	ipt_path_end_range(path);
	ipt_path_count_edges(path);
	ipt_edges_count(&path->slot->memo, &path->map);
	if (path->is_out_of_memory)
		return -ENOMEM;
	return walker->state.has_stopped ? -ECANCELED : 0;
}

int ipt_walker_run(struct ipt_walker *walker, size_t limit)
{
	run_packets(walker, topa_min(limit, walker->reader.size));
	return conclude(walker);
}

int ipt_walker_finish(struct ipt_walker *walker)
{
	struct ipt_packet_reader *reader = &walker->reader;
	struct ipt_psb_state psb;

	walker->packet_offset = reader->offset;
	if (!walker->state.has_stopped && is_psb_at(reader, reader->offset) &&
	    ipt_psb_read(reader, &walker->psb, &psb) > 0)
		ipt_sync_reach_psb(walker, &psb);
	return conclude(walker);
}

void ipt_walker_begin(struct ipt_walker *walker, const uint8_t *data, size_t size,
		      uint64_t position)
{
	struct ipt_path *path = &walker->path;

	walker->reader = (struct ipt_packet_reader){ .data = data,
						     .size = size,
						     .errata = walker->settings.errata };
	walker->position = position;
	walker->state = (struct ipt_walker_state){};
	if (path->sink)
		walker->clock = (struct ipt_clock){ .settings = walker->settings.clock };
	walker->clock_offset = 0;
	walker->flow_tsc = 0;
	path->node = 0;
	path->is_out_of_memory = false;
	path->mode = MODE_64;
	path->result_count = 0;
	path->count = 0;
	path->tsc = 0;
	path->fact_tsc = 0;
	ipt_path_forget_calls(path);
}

void ipt_walker_inherit(struct ipt_walker *walker, const struct ipt_clock *clock)
{
	walker->clock = *clock;
	walker->flow_tsc = clock->tsc;
	walker->state.vmx_at_begin = clock->vmx;
	walker->state.vmx_seen = clock->vmx;
	if (!clock->vmx)
		walker->state.guest = GUEST_UNSURE;
}

void ipt_walker_set_code(struct ipt_walker *walker, const struct ipt_image *image,
			 const struct ipt_filters *filters)
{
	ipt_events_check_move(walker, ipt_path_set_code(&walker->path, image, filters));
}

void ipt_walker_enter(struct ipt_walker *walker, size_t offset, uint64_t address)
{
	struct ipt_psb_state there = { .is_enabled = true };

	ipt_sync_advance_clock(walker, offset);
	walker->reader.offset = offset;
	walker->reader.last_ip = address;
	there.vmx = walker->clock.vmx;
	walker->state.vmx_seen = there.vmx;
	if (!ipt_guest_take_psb(walker, &there))
		ipt_events_resume(walker, address);
}
