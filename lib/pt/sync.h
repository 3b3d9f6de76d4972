/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The part of the walker for the places where the trace starts afresh: a PSB, an OVF or damage. */
#ifndef IPT_PT_SYNC_H
#define IPT_PT_SYNC_H

#include "walker.h"

/**
 * ipt_sync_advance_clock() - Show the clock the packets that it has not seen
 * @walker: the walker
 * @offset: the clock reads up to here
 */
void ipt_sync_advance_clock(struct ipt_walker *walker, size_t offset);

/**
 * ipt_sync_reach_psb() - Run up to the place that a PSB+ gives
 * @walker: its reader stands after the PSB+
 * @psb: what that says
 *
 * A PSB+ between an interrupt's FUP and its TIP is an error, because a walker that begins at it
 * would take that TIP for a branch's.
 */
void ipt_sync_reach_psb(struct ipt_walker *walker, const struct ipt_psb_state *psb);

/**
 * ipt_sync_take_psb() - Read a PSB+, run up to its place, and go on with only what it says
 * @walker: its packet in use is the PSB
 */
void ipt_sync_take_psb(struct ipt_walker *walker);

/**
 * ipt_sync_take_overflow() - Report an OVF as a gap, with its time span
 * @walker: is lost afterwards, or has stopped if its settings say so
 */
void ipt_sync_take_overflow(struct ipt_walker *walker);

/**
 * ipt_sync_take_bad_packet() - Report a packet that cannot be read, and do ipt_packet_resync()
 * @walker: the walker
 * @error: what its reader has failed with. A packet that the end of the trace has cut is no error
 *	if the settings allow it.
 */
void ipt_sync_take_bad_packet(struct ipt_walker *walker, int error);

#endif
