/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The Intel PT flow decoder. It reads packets, works out which instruction or event each one
 * belongs to, and moves a path through the code accordingly. docs/decoder.md explains how.
 *
 * A walker belongs to one thread. Give it a stretch of trace with ipt_walker_begin(), the code
 * with ipt_walker_set_code(), and then call ipt_walker_run() once or several times.
 *
 * Where it loses its way it emits an error, and goes on at the next address in the trace that
 * lies in known code.
 */
#ifndef IPT_PT_WALKER_H
#define IPT_PT_WALKER_H

#include "clock.h"
#include "path.h"
#include "psb_state.h"

#define MOST_WAITING_NOTES 8

/* What the next FUP means. */
enum ipt_fup_meaning {
	/* Execution was interrupted there. A TIP or a TIP.PGD follows. */
	FUP_INTERRUPTS,
	/* It gives the address for the packet before it, and execution goes on from there. */
	FUP_LOCATES,
	/* The same for an instruction that branches. Its notes wait for the TIP or TIP.PGD. */
	FUP_PRECEDES_BRANCH,
	/* A transaction was aborted there. A TIP or a TIP.PGD follows. */
	FUP_ABORTS,
	/* It belongs to a PTW, whose instruction has been found without it. */
	FUP_IS_SPENT,
};

/* Why the path has no node although tracing may be on. */
enum ipt_loss { NOT_LOST, LOST_BY_OVERFLOW, LOST_BY_ERROR };

/* Why the walker passes over packets. guest.h has the rules. */
enum ipt_guest {
	NO_GUEST,
	GUEST_RUNS,
	/* A VM exit's PIP has come, and its TIP has not. */
	GUEST_EXITS,
	/* Packets are lost, and no PIP since has said who runs. */
	GUEST_UNSURE,
};

/**
 * struct ipt_walker_settings - How to read a stretch of trace
 * @errata: the CPU's ERRATUM_ bits
 * @clock: what its timing packets mean, and the census of its input
 * @is_timed: whether items get times. Gaps get them in any case.
 * @window_tsc: with @is_timed, the caller drops items from before this time. So an error is
 *	emitted again if the walker is still lost then.
 * @returns_are_tips: whether return compression is known to have been off
 * @has_event_trace: whether Event Trace is known to have been on
 * @may_be_cut: whether the trace may end inside a packet, as it does before a gap
 * @stops_at_error: whether ipt_walker_run() returns at an error, in place of emitting it
 * @stops_at_gap: the same for an OVF
 * @stops_at_guest: the same for a VM entry
 */
struct ipt_walker_settings {
	unsigned int errata;
	struct ipt_clock_settings clock;
	bool is_timed;
	uint64_t window_tsc;
	bool returns_are_tips;
	bool has_event_trace;
	bool may_be_cut;
	bool stops_at_error;
	bool stops_at_gap;
	bool stops_at_guest;
};

/**
 * struct ipt_walker_state - What the packets so far have left open
 * @loss: whether the walker has lost its way, and how
 * @has_resumed: whether it has found it again since the last PSB, and so may not know all calls
 * @was_tnt_short: while it is lost, whether the unused results are from a TNT with room to spare
 * @fup: what the next FUP means
 * @is_interrupted: whether a FUP waits for its TIP or TIP.PGD
 * @interrupted_at: that FUP's address
 * @is_abort: whether that FUP is a transaction's abort
 * @told_mode: the payload of the latest MODE.Exec, with a bit above it; 0 before the first
 * @event_data: a bit for each type of EVD since the last CFE
 * @note_count: the number of notes that wait for their place
 * @has_stopped: whether an error or a gap has stopped the walker
 * @has_silent_loop: whether an interrupt or a PSB has come in a loop whose laps the trace does not count
 * @gaps: the number of OVFs
 * @guest: whether a virtual machine's guest runs
 * @is_guest_traced: if so, whether tracing is on, so that its exit will have a TIP or a TIP.PGD
 * @guest_tsc: when its IPTFLOW_GUEST_ENTRY was last emitted
 * @vmcs: the payload of the latest VMCS packet, or 0
 * @has_no_guests: whether the census has said so. guest.h is then of no more concern.
 * @vmx_at_begin: who runs at the first PSB+, in case that does not say
 * @vmx_seen: the kinds of PIP so far, as a set of enum ipt_vmx
 * @lane_offset: the fast lane is not tried before this offset
 * @lane_pause: the bytes for which it has last been left alone
 */
struct ipt_walker_state {
	enum ipt_loss loss;
	bool has_resumed;
	bool was_tnt_short;
	enum ipt_fup_meaning fup;
	bool is_interrupted;
	uint64_t interrupted_at;
	bool is_abort;
	unsigned int told_mode;
	unsigned int event_data;
	unsigned int note_count;
	bool has_stopped;
	bool has_silent_loop;
	uint64_t gaps;
	enum ipt_guest guest;
	bool is_guest_traced;
	uint64_t guest_tsc;
	uint64_t vmcs;
	bool has_no_guests;
	enum ipt_vmx vmx_at_begin;
	unsigned int vmx_seen;
	size_t lane_offset;
	unsigned int lane_pause;
};

/**
 * struct ipt_walker - A decoder. Set up @path as its contract says and @settings; zero the rest.
 * @settings: may change between stretches
 * @reader: the stretch of trace
 * @position: where the stretch begins in its stream, for the offsets in items
 * @packet_offset: where the packet that is being used begins in the stretch
 * @state: what is open between packets
 * @notes: those that wait for their place
 * @stop: the latest error or gap; or whatever it has stopped at
 * @clock: the time
 * @clock_offset: the clock has seen the packets before this
 * @flow_tsc: the clock at the latest of those that told of execution
 * @psb: the latest PSB+
 * @is_trial: whether this is a copy that only tries a guess, and must leave the cache as it is
 * @path: where execution stands
 */
struct ipt_walker {
	struct ipt_walker_settings settings;
	struct ipt_packet_reader reader;
	uint64_t position;
	size_t packet_offset;
	struct ipt_walker_state state;
	struct iptflow_item notes[MOST_WAITING_NOTES];
	struct iptflow_item stop;
	struct ipt_clock clock;
	size_t clock_offset;
	uint64_t flow_tsc;
	struct ipt_psb_memory psb;
	bool is_trial;
	struct ipt_path path;
};

/**
 * ipt_walker_begin() - Start on a stretch of trace, with tracing off and nothing counted
 * @walker: the walker
 * @data: the trace, which must last while the walker runs on it. It begins with a PSB, or with
 *	the packets that a CPU writes when it is enabled.
 * @size: its length
 * @position: where it begins in its stream
 */
void ipt_walker_begin(struct ipt_walker *walker, const uint8_t *data, size_t size,
		      uint64_t position);

/**
 * ipt_walker_inherit() - Take over what the first PSB+ of a stretch does not say
 * @walker: has just begun, on an input that has guests
 * @clock: has seen the packets before the stretch. It gives the host's time, and who runs.
 */
void ipt_walker_inherit(struct ipt_walker *walker, const struct ipt_clock *clock);

/**
 * ipt_walker_set_code() - Say what code runs from here on
 * @walker: the walker
 * @image: the code. Its regions must outlive the walker's cache.
 * @filters: the address filters that are in force
 */
void ipt_walker_set_code(struct ipt_walker *walker, const struct ipt_image *image,
			 const struct ipt_filters *filters);

/**
 * ipt_walker_enter() - Pass over trace whose code is lacking, to a branch whose target is known
 * @walker: has just begun, and has its code
 * @offset: the packet at which to go on
 * @address: the 64-bit code that runs there
 */
void ipt_walker_enter(struct ipt_walker *walker, size_t offset, uint64_t address);

/**
 * ipt_walker_run() - Decode up to some place
 * @walker: has its code
 * @limit: packets that begin at this offset or later are left for the next call
 *
 * All that has run is in items afterwards, and its edges are in the map.
 *
 * Return: 0; -ECANCELED if it has stopped, with the reason in @walker->stop; or -ENOMEM.
 */
int ipt_walker_run(struct ipt_walker *walker, size_t limit);

/**
 * ipt_walker_repeat_cause() - Emit the latest error or VM entry again, if it still halts decoding
 * @walker: has a sink
 *
 * This is for a caller that has dropped the items so far, and wants those that follow.
 */
void ipt_walker_repeat_cause(struct ipt_walker *walker);

/**
 * ipt_walker_finish() - Run the last instructions before the PSB at which the walker stands
 * @walker: does nothing unless a PSB comes next
 *
 * Instructions after the last branch are in no packet before a PSB. Its FUP tells where they
 * end, and that is where a walker that begins at this PSB takes over.
 *
 * Return: As ipt_walker_run().
 */
int ipt_walker_finish(struct ipt_walker *walker);

#endif
