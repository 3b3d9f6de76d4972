/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The part of the walker that emits events, and that deals with the packets which tell of
 * something other than a branch: modes, transactions, PTWRITE, power and Event Trace.
 *
 * Such a packet comes before the trace has said where it happened. So its item waits as a note
 * until the path has got there.
 */
#ifndef IPT_PT_EVENTS_H
#define IPT_PT_EVENTS_H

#include "lib/base/compiler.h"
#include "walker.h"

/**
 * ipt_events_emit() - Emit an event at the present time, if the walker's output has such events
 * @walker: the walker
 * @item: the event
 */
void ipt_events_emit(struct ipt_walker *walker, struct iptflow_item item);

/**
 * ipt_events_emit_notes() - Emit the notes that wait
 * @walker: the walker
 * @address: where they happened, or 0
 */
void ipt_events_emit_notes(struct ipt_walker *walker, uint64_t address);

/**
 * ipt_events_lose_way() - Report a gap or an error, and forget all that was open
 * @walker: has no node afterwards, or has stopped if its settings say so
 * @item: an IPTFLOW_GAP or an IPTFLOW_ERROR. Its offset is set to that of the packet in use.
 */
void ipt_events_lose_way(struct ipt_walker *walker, struct iptflow_item item);

/**
 * ipt_events_turn_off() - Leave the code, with nothing more run
 * @walker: has no node afterwards, and is not lost
 */
static inline void ipt_events_turn_off(struct ipt_walker *walker)
{
	struct ipt_walker_state *state = &walker->state;

	ipt_path_end_range(&walker->path);
	if (state->loss)
		ipt_path_forget_calls(&walker->path);
	state->has_resumed |= state->loss == LOST_BY_ERROR;
	state->loss = NOT_LOST;
	walker->path.node = 0;
	walker->path.result_count = 0;
}

/**
 * ipt_events_note_silent_loop() - Emit a note if the path stands in a loop that writes no trace
 * @walker: has just run up to the address of a FUP
 *
 * The path stops in the first lap that reaches the address, and the CPU may have run many more.
 */
void ipt_events_note_silent_loop(struct ipt_walker *walker);

/**
 * ipt_events_note_lost_results() - Remember what kind of packet a lost walker's results are from
 * @walker: is using that packet
 */
void ipt_events_note_lost_results(struct ipt_walker *walker);

/**
 * ipt_events_check_move() - Report the failure of a move as an error
 * @walker: the walker
 * @move: how the move ended. MOVE_NO_MEMORY is no fault of the trace, so it stops the walker
 *	without an item.
 *
 * Return: true if it was MOVE_DONE.
 */
bool ipt_events_check_move(struct ipt_walker *walker, enum ipt_move move);

/**
 * ipt_events_report() - Report an error at the place where the path stands
 * @walker: is lost afterwards, as by ipt_events_lose_way()
 * @cause: the error
 */
void ipt_events_report(struct ipt_walker *walker, enum iptflow_cause cause);

/**
 * ipt_events_resume() - Go on at an address that the trace gives, with no results left over
 * @walker: if it was lost, it forgets its open calls. It is lost again if the code there is unknown.
 * @address: the next instruction
 */
void ipt_events_resume(struct ipt_walker *walker, uint64_t address);

/**
 * ipt_events_use_results() - Move the path by its results, and report an error if they do not fit
 * @walker: has results that a TNT has just given, or that have waited for a deferred TIP
 */
static inline void ipt_events_use_results(struct ipt_walker *walker)
{
	struct ipt_path *path = &walker->path;
	enum ipt_move move = path->node ? ipt_path_use_results(path) : MOVE_MISMATCH;

	if (unlikely(move))
		ipt_events_check_move(walker, move);
}

/**
 * ipt_events_take_mode() - Use the payload of a MODE.Exec
 * @walker: the walker
 * @payload: the payload
 * @is_event: false inside a PSB+, where it only repeats the state
 */
void ipt_events_take_mode(struct ipt_walker *walker, uint8_t payload, bool is_event);

/**
 * ipt_events_take_packet() - Use a packet that is no TNT, TIP, FUP, PSB, OVF or timing packet
 * @walker: the walker
 * @packet: the packet
 */
void ipt_events_take_packet(struct ipt_walker *walker, const struct ipt_packet *packet);

#endif
