// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <string.h>

#include "chunks.h"
#include "errata.h"
#include "events.h"
#include "guest.h"
#include "lib/base/compiler.h"
#include "notes.h"
#include "topa/types.h"

/* How much trace a guess at deferred results has to fit. */
#define TRIAL_BYTES 256

/* The least trace that the clock reads before a place whose time is wanted. */
#define CLOCK_RUN_UP (16 << 10)

/* In bytes of timed trace: what makes the fast lane worth entering, and how long it may rest. */
#define SHORTEST_GOOD_LANE 24
#define LONGEST_LANE_PAUSE 1024U

static void run_packets(struct ipt_walker *walker, size_t limit);

/* Shows the clock the packets before @offset that it has not seen. */
static void advance_clock(struct ipt_walker *walker, size_t offset)
{
	struct ipt_packet_reader reader = { .data = walker->reader.data,
					    .size = walker->reader.size,
					    .errata = walker->reader.errata,
					    .offset = walker->clock_offset };
	struct ipt_packet packet;

	/* A PSB+ sets the clock afresh, so a clock that lags far can begin at a recent one. */
	if (!walker->settings.is_timed && offset > reader.offset + CLOCK_RUN_UP)
		ipt_packet_skip_to_last_psb(&reader, offset - CLOCK_RUN_UP);
	while (reader.offset < offset) {
		if (ipt_packet_next(&reader, &packet) < 0) {
			reader.offset++;
			reader.offset += ipt_find_psb(reader.data + reader.offset,
						      reader.size - reader.offset);
			continue;
		}
		ipt_clock_read(&walker->clock, &packet, &reader);
		if (ipt_packet_is_flow(&packet) || packet.type == PACKET_PSBEND)
			walker->flow_tsc = walker->clock.tsc;
	}
	walker->clock_offset = reader.offset;
	if (walker->settings.is_timed)
		walker->path.fact_tsc = walker->clock.tsc;
}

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

static void report(struct ipt_walker *walker, enum iptflow_cause cause)
{
	ipt_events_lose_way(walker,
			    (struct iptflow_item){ .kind = IPTFLOW_ERROR,
						   .cause = cause,
						   .address = ipt_path_address(&walker->path),
						   .tsc = walker->path.tsc });
}

/* Goes on at @address, where nothing that came before is still open. */
static void resume(struct ipt_walker *walker, uint64_t address)
{
	struct ipt_path *path = &walker->path;

	if (walker->state.loss) {
		walker->state.has_resumed |= walker->state.loss == LOST_BY_ERROR;
		walker->state.loss = NOT_LOST;
		ipt_path_forget_calls(path);
	}
	path->result_count = 0;
	ipt_events_check_move(walker, ipt_path_place(path, address));
	path->tsc = path->fact_tsc;
}

/* Uses the results in the path, which a TNT has just put there or a TIP has let go on. */
static inline void use_results(struct ipt_walker *walker)
{
	struct ipt_path *path = &walker->path;
	enum ipt_move move = path->node ? ipt_path_use_results(path) : MOVE_MISMATCH;

	if (unlikely(move))
		ipt_events_check_move(walker, move);
}

static inline void take_results(struct ipt_walker *walker, uint64_t results, unsigned int count)
{
	struct ipt_walker_state *state = &walker->state;
	struct ipt_path *path = &walker->path;

	if (unlikely(!count))
		return;
	if (unlikely((path->result_count || state->is_interrupted) && !state->loss))
		report(walker, IPTFLOW_ERROR_MISMATCH);
	if (unlikely(state->note_count))
		ipt_events_emit_notes(walker, 0);
	state->fup = FUP_INTERRUPTS;
	path->results = results << (64 - count);
	path->result_count = count;
	if (likely(!state->loss)) {
		use_results(walker);
		return;
	}
	/* All but the first can belong after a deferred TIP that follows. */
	path->results <<= 1;
	path->result_count--;
	ipt_events_note_lost_results(walker);
}

/* Goes on at @target with only the last @count of the path's results. */
static void resume_with_results(struct ipt_walker *walker, uint64_t target, unsigned int count)
{
	uint64_t results = walker->path.results << (walker->path.result_count - count);

	resume(walker, target);
	walker->path.results = results;
	walker->path.result_count = count;
	if (count)
		use_results(walker);
}

/*
 * Whether the trace ahead fits the code, if resume_with_results() is called with these. Without
 * the memory to find that out, the walker stops.
 */
static bool passes_trial(struct ipt_walker *walker, uint64_t target, unsigned int count)
{
	struct ipt_walker trial = *walker;

	trial.settings.is_timed = false;
	trial.settings.stops_at_error = true;
	trial.settings.stops_at_gap = true;
	trial.state.note_count = 0;
	trial.path.output = OUTPUT_COUNT;
	trial.path.open_range = 0;
	trial.path.sink = NULL;
	trial.is_trial = true;
	resume_with_results(&trial, target, count);
	run_packets(&trial, topa_min(trial.reader.offset + TRIAL_BYTES, trial.reader.size));
	if (trial.path.is_out_of_memory)
		return ipt_events_check_move(walker, MOVE_NO_MEMORY);
	return !trial.state.has_stopped || trial.stop.cause != IPTFLOW_ERROR_MISMATCH;
}

/*
 * A TIP has come while the walker is lost. Its target has certainly run. But if the TIP was
 * deferred, the last results of the TNT before it belong after it, and nothing says how many.
 * So each number is tried on the trace ahead, and decoding goes on if only one of them fits.
 */
static void find_way(struct ipt_walker *walker, uint64_t target)
{
	struct ipt_path *path = &walker->path;
	unsigned int fitting = 0, count = 0;
	enum ipt_packet_type next;
	size_t size;

	if (!ipt_image_bytes(&path->image, target, &size))
		return;
	for (unsigned int n = 0; path->result_count && n <= path->result_count && fitting < 2;
	     n++) {
		if (!passes_trial(walker, target, n))
			continue;
		fitting++;
		count = n;
		/*
		 * A return's TIP is never deferred: it sends the TNT out early. A jump can lead to
		 * a return address too, but its deferred TIP would have let the TNT fill up.
		 */
		if (!n && walker->state.was_tnt_short && ipt_path_expects_return(path, target))
			break;
	}
	if (walker->state.has_stopped)
		return;
	if (fitting == 1 || !path->result_count) {
		resume_with_results(walker, target, count);
		return;
	}
	/* Up to the first branch that needs the trace, all the guesses agree. */
	next = ipt_next_flow_packet(&walker->reader);
	if (fitting && next >= PACKET_TNT_8 && next <= PACKET_TIP &&
	    ipt_events_check_move(walker, ipt_path_place(path, target))) {
		path->tsc = path->fact_tsc;
		ipt_path_run_out(path);
		ipt_events_lose_way(walker, (struct iptflow_item){ .kind = IPTFLOW_ERROR,
								   .cause = IPTFLOW_ERROR_UNSURE,
								   .address = target,
								   .tsc = path->tsc });
	}
}

/* Runs up to the address of a FUP. Returns false if the walker has stopped on the way. */
static bool reach(struct ipt_walker *walker, uint64_t address)
{
	struct ipt_walker_state open = walker->state;

	if (!open.loss && ipt_events_check_move(walker, ipt_path_reach(&walker->path, address)))
		return true;
	if (walker->state.has_stopped)
		return false;
	/* The FUP says where execution is, however it got there, and its notes still hold. */
	resume(walker, address);
	walker->state.note_count = open.note_count;
	return !walker->state.has_stopped;
}

/* Runs up to the FUP that a TIP or a TIP.PGD has just completed. */
static bool reach_interrupt(struct ipt_walker *walker)
{
	struct ipt_walker_state *state = &walker->state;

	state->is_interrupted = false;
	if (state->is_abort && (walker->settings.errata & ERRATUM_BDM64) && walker->path.node &&
	    !ipt_path_can_reach(&walker->path, state->interrupted_at))
		resume(walker, state->interrupted_at);
	return reach(walker, state->interrupted_at);
}

/* Emits the interrupt, after the notes that tell its cause and before those of its effects. */
static void emit_interrupt(struct ipt_walker *walker, uint64_t handler)
{
	struct ipt_walker_state *state = &walker->state;
	unsigned int later = 0;

	ipt_events_note_silent_loop(walker);
	for (unsigned int n = 0; n < state->note_count; n++) {
		walker->notes[n].address = state->interrupted_at;
		if (walker->notes[n].kind == IPTFLOW_STATE)
			walker->notes[later++] = walker->notes[n];
		else
			ipt_events_emit(walker, walker->notes[n]);
	}
	state->note_count = later;
	ipt_events_emit(walker, (struct iptflow_item){ .kind = IPTFLOW_INTERRUPT,
						       .address = state->interrupted_at,
						       .next = handler });
	ipt_events_emit_notes(walker, handler);
}

static inline void take_tip(struct ipt_walker *walker, uint64_t target)
{
	struct ipt_walker_state *state = &walker->state;
	struct ipt_path *path = &walker->path;

	if (unlikely(state->is_interrupted)) {
		if (reach_interrupt(walker)) {
			emit_interrupt(walker, target);
			resume(walker, target);
		}
		return;
	}
	if (likely(!state->loss)) {
		enum ipt_move move = path->node ? ipt_path_use_target(path, target) : MOVE_MISMATCH;

		if (likely(!move)) {
			if (unlikely(state->note_count))
				ipt_events_emit_notes(walker, 0);
			if (path->result_count)
				use_results(walker);
			return;
		}
		ipt_events_check_move(walker, move);
	}
	if (!state->has_stopped)
		find_way(walker, target);
}

static void take_disable(struct ipt_walker *walker, uint64_t target)
{
	struct ipt_walker_state *state = &walker->state;
	struct ipt_path *path = &walker->path;

	if (state->is_interrupted) {
		if (!reach_interrupt(walker))
			return;
		if (!(walker->settings.errata & ERRATUM_SKD022) ||
		    ipt_path_next_role(path) != ROLE_VM_ENTRY) {
			emit_interrupt(walker, 0);
			ipt_events_turn_off(walker);
			return;
		}
	}
	/* By errata APL11 and SKD010, a TIP.PGD can follow an OVF. */
	if (state->loss == LOST_BY_OVERFLOW) {
		ipt_events_turn_off(walker);
		return;
	}
	if (!state->loss)
		ipt_events_check_move(walker,
				      path->node ? ipt_path_leave(path, target) : MOVE_MISMATCH);
	if (state->has_stopped)
		return;
	ipt_events_emit_notes(walker, 0);
	ipt_events_emit(walker, (struct iptflow_item){ .kind = IPTFLOW_DISABLE, .next = target });
	ipt_events_turn_off(walker);
}

static void take_enable(struct ipt_walker *walker, uint64_t address)
{
	if (walker->path.node)
		report(walker, IPTFLOW_ERROR_MISMATCH);
	if (walker->state.has_stopped)
		return;
	walker->state.is_interrupted = false;
	resume(walker, address);
	ipt_events_emit(walker,
			(struct iptflow_item){ .kind = IPTFLOW_ENABLE, .address = address });
	ipt_events_emit_notes(walker, address);
}

/* Whether the FUP after an OVF is a stray one of erratum APL12, written while tracing is off. */
static bool is_stray_fup(struct ipt_walker *walker)
{
	struct ipt_packet_reader ahead = walker->reader;
	enum ipt_packet_type next = ipt_next_flow_packet(&ahead);
	struct ipt_psb_state psb;

	if (next != PACKET_PSB)
		return next == PACKET_TIP_PGE;
	ahead.offset += ipt_find_psb(ahead.data + ahead.offset, ahead.size - ahead.offset);
	return ipt_psb_read(&ahead, &walker->psb, &psb) > 0 && !psb.is_enabled;
}

static void take_fup(struct ipt_walker *walker, uint64_t address, enum ipt_fup_meaning meaning)
{
	struct ipt_walker_state *state = &walker->state;
	bool is_off = !walker->path.node && !state->loss;

	if (meaning == FUP_IS_SPENT)
		return;
	if (state->loss && (meaning == FUP_LOCATES || state->loss == LOST_BY_OVERFLOW) &&
	    meaning != FUP_ABORTS) {
		if (is_stray_fup(walker))
			ipt_events_turn_off(walker);
		else
			resume(walker, address);
		ipt_events_emit_notes(walker, address);
	} else if (is_off && meaning != FUP_INTERRUPTS) {
		ipt_events_emit_notes(walker, address);
	} else if (meaning == FUP_LOCATES || meaning == FUP_PRECEDES_BRANCH) {
		if (reach(walker, address) && meaning == FUP_LOCATES)
			ipt_events_emit_notes(walker, address);
	} else {
		if (is_off || state->is_interrupted)
			report(walker, IPTFLOW_ERROR_MISMATCH);
		state->is_interrupted = true;
		state->interrupted_at = address;
		state->is_abort = meaning == FUP_ABORTS;
	}
}

static void take_overflow(struct ipt_walker *walker)
{
	struct iptflow_item gap = { .kind = IPTFLOW_GAP, .cause = IPTFLOW_GAP_OVERFLOW };

	/* Without a sink nobody learns the times, and they take a second reading of the packets. */
	if (walker->path.sink) {
		advance_clock(walker, walker->reader.offset);
		gap.tsc = walker->flow_tsc;
		gap.end_tsc = ipt_clock_peek(&walker->clock, &walker->reader);
	}
	ipt_events_lose_way(walker, gap);
	ipt_path_forget_calls(&walker->path);
	walker->path.result_count = 0;
	/* The mode may have changed in the gap, so the next MODE.Exec is news whatever it says. */
	walker->state.told_mode = 0;
	walker->state.gaps++;
	ipt_guest_doubt(walker);
}

/* Reports what the packet reader has failed with, and moves to where it can read again. */
static void take_bad_packet(struct ipt_walker *walker, int error)
{
	struct ipt_packet_reader *reader = &walker->reader;
	size_t from = reader->offset + (reader->offset == walker->packet_offset);

	walker->packet_offset = reader->offset;
	if (error != -ENODATA || !walker->settings.may_be_cut)
		report(walker, IPTFLOW_ERROR_BAD_TRACE);
	ipt_guest_doubt(walker);
	reader->offset = from + ipt_find_psb(reader->data + from, reader->size - from);
}

/*
 * Runs up to the place that a PSB+ gives. One between an interrupt's FUP and its TIP is an error,
 * because a walker that begins at it would take that TIP for a branch's.
 */
static void arrive_at_psb(struct ipt_walker *walker, const struct ipt_psb_state *psb)
{
	struct ipt_path *path = &walker->path;

	if (!walker->state.has_no_guests)
		ipt_guest_check_psb(walker, psb);
	if (walker->state.is_interrupted) {
		if (reach_interrupt(walker) && ipt_next_flow_packet(&walker->reader) != PACKET_OVF)
			report(walker, IPTFLOW_ERROR_BAD_TRACE);
		return;
	}
	if (!path->node)
		return;
	if (psb->is_enabled) {
		if (ipt_events_check_move(walker, ipt_path_reach(path, psb->ip)))
			ipt_events_note_silent_loop(walker);
	} else if (ipt_next_flow_packet(&walker->reader) != PACKET_OVF) {
		report(walker, IPTFLOW_ERROR_MISMATCH);
	}
	ipt_path_end_range(path);
	ipt_events_emit_notes(walker, 0);
}

static void take_psb(struct ipt_walker *walker)
{
	struct ipt_walker_state *state = &walker->state;
	bool stays_lost = state->is_interrupted || state->guest == GUEST_EXITS;
	struct ipt_psb_state psb;
	int result;

	walker->reader.offset = walker->packet_offset;
	result = ipt_psb_read(&walker->reader, &walker->psb, &psb);
	if (result < 0)
		take_bad_packet(walker, result);
	if (result <= 0)
		return;
	arrive_at_psb(walker, &psb);
	if (state->has_stopped)
		return;
	if (walker->settings.is_timed)
		advance_clock(walker, walker->reader.offset);
	stays_lost &= state->loss == LOST_BY_ERROR;
	ipt_events_turn_off(walker);
	ipt_path_forget_calls(&walker->path);
	state->has_resumed = false;
	state->fup = FUP_INTERRUPTS;
	state->event_data = 0;
	state->note_count = 0;
	if (psb.has_mode)
		ipt_events_take_mode(walker, psb.mode, false);
	state->vmx_seen |= psb.vmx;
	if (!state->has_no_guests && ipt_guest_take_psb(walker, &psb))
		return;
	if (psb.has_maintenance)
		ipt_events_emit(walker, (struct iptflow_item){ .kind = IPTFLOW_NOTE,
							       .cause = NOTE_MNT,
							       .value = psb.maintenance });
	if (stays_lost)
		state->loss = LOST_BY_ERROR;
	else if (psb.is_enabled)
		resume(walker, psb.ip);
}

static inline void take_packet(struct ipt_walker *walker, const struct ipt_packet *packet)
{
	enum ipt_fup_meaning meaning = walker->state.fup;

	if (ipt_packet_is_flow(packet))
		walker->state.fup = FUP_INTERRUPTS;
	/* Of the packets with room for an address, only a TIP.PGD may come without one. */
	if (unlikely(packet->type >= PACKET_TIP && packet->type <= PACKET_FUP &&
		     packet->type != PACKET_TIP_PGD && !packet->count)) {
		report(walker, IPTFLOW_ERROR_BAD_TRACE);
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
		take_enable(walker, packet->payload);
		break;
	case PACKET_TIP_PGD:
		take_disable(walker, packet->payload);
		break;
	case PACKET_FUP:
		take_fup(walker, packet->payload, meaning);
		break;
	case PACKET_PSB:
		take_psb(walker);
		break;
	case PACKET_OVF:
		take_overflow(walker);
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
		use_results(walker);
	}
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
		walker->packet_offset = reader->offset;
		result = ipt_packet_next(reader, &packet);
		if (unlikely(result < 0)) {
			take_bad_packet(walker, result);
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
	if (!walker->state.has_stopped && reader->size - reader->offset >= PSB_SIZE &&
	    !memcmp(reader->data + reader->offset, PSB_BYTES, PSB_SIZE) &&
	    ipt_psb_read(reader, &walker->psb, &psb) > 0)
		arrive_at_psb(walker, &psb);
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

	advance_clock(walker, offset);
	walker->reader.offset = offset;
	walker->reader.last_ip = address;
	there.vmx = walker->clock.vmx;
	walker->state.vmx_seen = there.vmx;
	if (!ipt_guest_take_psb(walker, &there))
		resume(walker, address);
}
