// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "errata.h"
#include "events.h"
#include "interrupts.h"

/* Runs up to the address of a FUP. Returns false if the walker has stopped on the way. */
static bool reach(struct ipt_walker *walker, uint64_t address)
{
	struct ipt_walker_state open = walker->state;

	if (!open.loss && ipt_events_check_move(walker, ipt_path_reach(&walker->path, address)))
		return true;
	if (walker->state.has_stopped)
		return false;
	/* The FUP says where execution is, however it got there, and its notes still hold. */
	ipt_events_resume(walker, address);
	walker->state.note_count = open.note_count;
	return !walker->state.has_stopped;
}

bool ipt_interrupts_reach(struct ipt_walker *walker)
{
	struct ipt_walker_state *state = &walker->state;

	state->is_interrupted = false;
	if (state->is_abort && (walker->settings.errata & ERRATUM_BDM64) && walker->path.node &&
	    !ipt_path_can_reach(&walker->path, state->interrupted_at))
		ipt_events_resume(walker, state->interrupted_at);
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

void ipt_interrupts_take_handler(struct ipt_walker *walker, uint64_t handler)
{
	if (!ipt_interrupts_reach(walker))
		return;
	emit_interrupt(walker, handler);
	ipt_events_resume(walker, handler);
}

void ipt_interrupts_take_disable(struct ipt_walker *walker, uint64_t target)
{
	struct ipt_walker_state *state = &walker->state;
	struct ipt_path *path = &walker->path;

	if (state->is_interrupted) {
		if (!ipt_interrupts_reach(walker))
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

void ipt_interrupts_take_enable(struct ipt_walker *walker, uint64_t address)
{
	if (walker->path.node)
		ipt_events_report(walker, IPTFLOW_ERROR_MISMATCH);
	if (walker->state.has_stopped)
		return;
	walker->state.is_interrupted = false;
	ipt_events_resume(walker, address);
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

void ipt_interrupts_take_fup(struct ipt_walker *walker, uint64_t address,
			     enum ipt_fup_meaning meaning)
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
			ipt_events_resume(walker, address);
		ipt_events_emit_notes(walker, address);
	} else if (is_off && meaning != FUP_INTERRUPTS) {
		ipt_events_emit_notes(walker, address);
	} else if (meaning == FUP_LOCATES || meaning == FUP_PRECEDES_BRANCH) {
		if (reach(walker, address) && meaning == FUP_LOCATES)
			ipt_events_emit_notes(walker, address);
	} else {
		if (is_off || state->is_interrupted)
			ipt_events_report(walker, IPTFLOW_ERROR_MISMATCH);
		state->is_interrupted = true;
		state->interrupted_at = address;
		state->is_abort = meaning == FUP_ABORTS;
	}
}
