/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The writer decides when a session's trace output is on, and marks a gap wherever it was not.
 * docs/driver.md draws its states, and docs/ring.md explains the guard and the reserve.
 *
 * Every change has the same three steps:
 *
 *  1. ipt_writer_stop_output() clears TraceEn and publishes what the CPU wrote.
 *  2. The caller changes what it needs to: it starts, stops, configures, names a task or opens
 *     a gap. An interrupt changes nothing, and a flush only marks the trace as readable.
 *  3. ipt_writer_update() works out afresh whether output can be on, and if so sets TraceEn.
 *
 * The writer knows nothing of sessions and tasks. It never sleeps, locks or wakes anybody, since
 * it also runs in NMI context. Its functions return IPT_ACTION_ bits instead, which the caller
 * collects over the three steps and carries out before it gives up the writer.
 *
 * A writer has one owner at a time. While it is attached to a unit, that is the unit's CPU, with
 * interrupts off and the PMI handler kept out. While it is detached, it is whoever holds the lock
 * that the caller keeps for it. Others use reader.h and ipt_writer_unit().
 */
#ifndef IPT_WRITER_H
#define IPT_WRITER_H

#include "state.h"

/**
 * enum ipt_action - What the writer asks its caller to do
 * @IPT_ACTION_WAKE: wake the readers and the held tasks, since one of them can go on
 * @IPT_ACTION_HOLD: a lossless ring is full, and output is off. Keep the traced task from running
 *	user code, or else call ipt_writer_use_reserve() or ipt_writer_refuse_hold().
 * @IPT_ACTION_FINISH_STOP: the writer has stopped, but readers cannot see that yet. Give up what
 *	only a running session may have, and then call ipt_writer_finish_stop().
 * @IPT_ACTION_STOP_PEERS: a snapshot has reached a stop range. The sessions that trace the same
 *	tasks on other CPUs must stop too.
 * @IPT_ACTION_POLL_PEERS: a snapshot is about to overwrite more of its history. A stop range raises
 *	no interrupt, so have those sessions look whether they have reached one.
 * @IPT_ACTION_EXEC_REPORTED: the task's IPT_EVENT_EXEC is in the event ring, and is owed no longer
 */
enum ipt_action {
	IPT_ACTION_WAKE = 1 << 0,
	IPT_ACTION_HOLD = 1 << 1,
	IPT_ACTION_FINISH_STOP = 1 << 2,
	IPT_ACTION_STOP_PEERS = 1 << 3,
	IPT_ACTION_POLL_PEERS = 1 << 4,
	IPT_ACTION_EXEC_REPORTED = 1 << 5,
};

/**
 * struct ipt_writer_setup - The memory and the fixed facts that a writer begins with
 * @chain: the ToPA tables
 * @trace: the regions, mapped one after the other
 * @records: the event ring, or NULL
 * @status: the page that readers watch
 * @reader: the page that readers write
 * @cpu: the session's CPU, or IPT_ANY_CPU
 * @holds_are_slow: a task can be switched in several more times after its hold was asked for
 */
struct ipt_writer_setup {
	struct topa_chain chain;
	u8 *trace;
	struct ipt_event *records;
	struct ipt_status *status;
	struct ipt_reader *reader;
	int cpu;
	bool holds_are_slow;
};

/**
 * ipt_writer_init() - Give a zeroed writer its rings, and fill in the status page
 * @w: the writer
 * @setup: its memory
 * @config: gives the mode, the number of events and the first position
 *
 * Context: Process, before anything can start the writer.
 */
void ipt_writer_init(struct ipt_writer *w, const struct ipt_writer_setup *setup,
		     const struct ipt_config *config);

/**
 * ipt_writer_stop_output() - Clear TraceEn and publish what the CPU wrote
 * @w: the writer. Nothing happens if its output is off.
 *
 * The output registers are valid only while TraceEn is clear (SDM, "Flushing Trace Output"), so
 * every reading of the position goes through here. If the CPU had ended output by itself, this
 * opens a gap or stops the writer.
 *
 * Context: The owner, including NMI.
 * Return: IPT_ACTION_ bits.
 */
unsigned int __must_check ipt_writer_stop_output(struct ipt_writer *w);

/**
 * ipt_writer_update() - Pause, resume or enable output, as the room in the rings allows
 * @w: the writer, with its output off
 *
 * A detached writer can close its gap or end its hold here, but enables nothing.
 *
 * Context: The owner, including NMI.
 * Return: IPT_ACTION_ bits.
 */
unsigned int __must_check ipt_writer_update(struct ipt_writer *w);

/**
 * ipt_writer_use_reserve() - Go on tracing a task that cannot be held at once
 * @w: a writer whose latest update returned IPT_ACTION_HOLD
 *
 * Output continues into the reserve. If that is full too, a gap opens.
 *
 * Context: The owner, including NMI.
 * Return: IPT_ACTION_WAKE and IPT_ACTION_EXEC_REPORTED at most.
 */
unsigned int __must_check ipt_writer_use_reserve(struct ipt_writer *w);

/**
 * ipt_writer_refuse_hold() - Open a gap, as a stream would, for a task that may not be held
 * @w: a writer whose latest update returned IPT_ACTION_HOLD
 *
 * Context: The owner, including NMI.
 * Return: IPT_ACTION_WAKE at most.
 */
unsigned int __must_check ipt_writer_refuse_hold(struct ipt_writer *w);

/**
 * ipt_writer_configure() - Change what is traced
 * @w: the writer, with its output off
 * @config: a configuration that topa_config_check() has accepted
 *
 * Context: The owner.
 */
void ipt_writer_configure(struct ipt_writer *w, const struct ipt_config *config);

/**
 * ipt_writer_start() - Begin a run. Output comes on once the writer is attached and updated.
 * @w: a writer that is not running
 * @fresh: whether to drop unread trace and events first
 * @follows_tasks: true if the writer will be attached only while certain tasks run
 *
 * Context: The owner.
 * Return: 0, or -ENOSPC if the event ring has no room to report a gap and the stop.
 */
int ipt_writer_start(struct ipt_writer *w, bool fresh, bool follows_tasks);

/**
 * ipt_writer_next_run() - End a run and begin the next, which gets a PSB when output comes on
 * @w: the writer, with its output off
 *
 * Context: The owner.
 * Return: 0; or with nothing changed, -EOVERFLOW if the run has had a gap, -ESHUTDOWN if the writer
 * is not running, and -EINVAL for a snapshot, which would overwrite the run while it is being read.
 */
int ipt_writer_next_run(struct ipt_writer *w);

/**
 * ipt_writer_stop() - End the run: close any gap, end any hold, and add the stop event
 * @w: the writer, with its output off. Nothing happens if it is not running.
 * @reason: an IPT_STOP_ value
 *
 * Context: The owner, including NMI.
 * Return: IPT_ACTION_ bits.
 */
unsigned int __must_check ipt_writer_stop(struct ipt_writer *w, u16 reason);

/**
 * ipt_writer_finish_stop() - Let readers see that the writer has stopped
 * @w: a writer that has returned IPT_ACTION_FINISH_STOP
 *
 * A reader that sees the stop may start another session at once, so this comes last.
 *
 * Context: The owner, including NMI.
 */
void ipt_writer_finish_stop(struct ipt_writer *w);

/**
 * ipt_writer_open_gap() - Record that trace is missing from here on
 * @w: the writer, with its output off. Nothing happens if it is not running.
 * @cause: an IPT_GAP_ value
 *
 * Context: The owner, including NMI.
 * Return: IPT_ACTION_ bits.
 */
unsigned int __must_check ipt_writer_open_gap(struct ipt_writer *w, u16 cause);

/**
 * ipt_writer_mark_readable() - Offer all published trace to readers, even below the watermark
 * @w: the writer, with its output off
 *
 * Context: The owner.
 * Return: IPT_ACTION_ bits.
 */
unsigned int __must_check ipt_writer_mark_readable(struct ipt_writer *w);

/**
 * ipt_writer_set_task() - Say which task the following trace belongs to
 * @w: a writer that traces switches, with its output off
 * @event: IPT_EVENT_SWITCH or IPT_EVENT_EXEC, to be added when output next comes on
 * @pid: the task's process, as the reader numbers it
 * @tid: and its thread
 * @switch_count: the low bits of how often the thread has been switched out
 *
 * Context: The owner.
 */
static inline void ipt_writer_set_task(struct ipt_writer *w, u16 event, s32 pid, s32 tid,
				       u16 switch_count)
{
	w->task_event = event;
	w->switch_count = w->flags & IPT_TRACE_SWITCH_COUNTS ? switch_count : 0;
	w->pid = pid;
	w->tid = tid;
	w->needs_psb = true;
}

/**
 * ipt_writer_place_range() - Give a range in a file the addresses of the task that is to run
 * @w: the writer, with its output off
 * @slot: the range. Nothing happens if it is not one in a file.
 * @first: its first address
 * @last: its last
 *
 * Context: The owner.
 */
static inline void ipt_writer_place_range(struct ipt_writer *w, unsigned int slot, u64 first,
					  u64 last)
{
	if (!(w->filter.ranges_in_files & 1U << slot))
		return;
	w->filter.ranges[slot][0] = first;
	w->filter.ranges[slot][1] = last;
}

/**
 * ipt_writer_attach() - Give the writer a unit, whose CPU owns it from now on
 * @w: a detached writer that is running
 * @unit: the calling CPU's unit, which must be usable and have no other writer
 *
 * Context: The owner, with interrupts off and the PMI handler kept out.
 */
static inline void ipt_writer_attach(struct ipt_writer *w, struct ipt_unit *unit)
{
	WRITE_ONCE(w->unit, unit);
	w->needs_psb = true;
}

/**
 * ipt_writer_detach() - Take the writer off its unit
 * @w: an attached writer, with its output off and its actions carried out
 *
 * Another CPU may take over the writer, or free it, as soon as this has been called.
 *
 * Context: The owner, including NMI.
 */
static inline void ipt_writer_detach(struct ipt_writer *w)
{
	/* Pairs with ipt_writer_unit(), so that the next owner sees all that this one did. */
	smp_store_release(&w->unit, NULL);
}

/**
 * ipt_writer_unit() - Find out which CPU owns a writer
 * @w: the writer
 *
 * Context: Any. Only with the caller's lock held does a detached writer stay so.
 * Return: The unit that it is attached to, or NULL.
 */
static inline struct ipt_unit *ipt_writer_unit(const struct ipt_writer *w)
{
	/* Pairs with ipt_writer_detach(). */
	return smp_load_acquire(&w->unit);
}

#endif
