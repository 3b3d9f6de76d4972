// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>

#include "events.h"
#include "guest.h"
#include "interrupts.h"
#include "notes.h"
#include "sync.h"

/* The least trace that the clock reads before a place whose time is wanted. */
#define CLOCK_RUN_UP (16 << 10)

void ipt_sync_advance_clock(struct ipt_walker *walker, size_t offset)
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
			ipt_packet_resync(&reader);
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

void ipt_sync_take_overflow(struct ipt_walker *walker)
{
	struct iptflow_item gap = { .kind = IPTFLOW_GAP, .cause = IPTFLOW_GAP_OVERFLOW };

	/* Without a sink nobody learns the times, and they take a second reading of the packets. */
	if (walker->path.sink) {
		ipt_sync_advance_clock(walker, walker->reader.offset);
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

void ipt_sync_take_bad_packet(struct ipt_walker *walker, int error)
{
	struct ipt_packet_reader *reader = &walker->reader;

	walker->packet_offset = reader->offset;
	ipt_packet_resync(reader);
	/* If a PSB is still to come, it is not the end of the trace that has cut the packet. */
	if (error != -ENODATA || !walker->settings.may_be_cut || reader->offset < reader->size)
		ipt_events_report(walker, IPTFLOW_ERROR_BAD_TRACE);
	ipt_guest_doubt(walker);
}

void ipt_sync_reach_psb(struct ipt_walker *walker, const struct ipt_psb_state *psb)
{
	struct ipt_path *path = &walker->path;

	if (!walker->state.has_no_guests)
		ipt_guest_check_psb(walker, psb);
	if (walker->state.is_interrupted) {
		if (ipt_interrupts_reach(walker) &&
		    ipt_next_flow_packet(&walker->reader) != PACKET_OVF)
			ipt_events_report(walker, IPTFLOW_ERROR_BAD_TRACE);
		return;
	}
	if (!path->node)
		return;
	if (psb->is_enabled) {
		if (ipt_events_check_move(walker, ipt_path_reach(path, psb->ip)))
			ipt_events_note_silent_loop(walker);
	} else if (ipt_next_flow_packet(&walker->reader) != PACKET_OVF) {
		ipt_events_report(walker, IPTFLOW_ERROR_MISMATCH);
	}
	ipt_path_end_range(path);
	ipt_events_emit_notes(walker, 0);
}

void ipt_sync_take_psb(struct ipt_walker *walker)
{
	struct ipt_walker_state *state = &walker->state;
	bool stays_lost = state->is_interrupted || state->guest == GUEST_EXITS;
	struct ipt_psb_state psb;
	int result;

	walker->reader.offset = walker->packet_offset;
	result = ipt_psb_read(&walker->reader, &walker->psb, &psb);
	if (result < 0)
		ipt_sync_take_bad_packet(walker, result);
	if (result <= 0)
		return;
	ipt_sync_reach_psb(walker, &psb);
	if (state->has_stopped)
		return;
	if (walker->settings.is_timed)
		ipt_sync_advance_clock(walker, walker->reader.offset);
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
		ipt_events_resume(walker, psb.ip);
}
