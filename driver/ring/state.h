/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fields of a writer. Only the functions of writer.h change them, and that file says who may
 * call those. Anybody may load the fields that are constant or that are marked for others here.
 */
#ifndef IPT_STATE_H
#define IPT_STATE_H

#include "../hw/unit.h"
#include "events.h"

/**
 * struct ipt_writer - The state of a session's output
 * @unit: the unit that it is attached to, or NULL
 * @status: the page that readers watch. Constant.
 * @reader: the page that readers write, which is not trusted. Constant.
 * @mode: an IPT_MODE_ value. Constant.
 * @home_cpu: the CPU that events name while the writer is detached. Constant.
 * @spare_events: records kept free for the switches of a task whose hold is slow. Constant.
 * @flags: the IPT_TRACE_ bits
 * @filter: the register values that select what is traced
 * @watermark: the number of unread bytes at which a reader is woken. Readers load it.
 * @ring: the trace ring
 * @events: the event ring
 * @tail: bytes before this position may be overwritten. Readers load it.
 * @readable_end: bytes before this position wake a reader, however few. Readers load it.
 * @running: between a start and a stop
 * @follows_tasks: being detached means that the traced tasks are not running, so nothing is lost
 * @output_on: TraceEn is set
 * @needs_psb: the next enable must write a PSB+, and name the task if switches are traced
 * @holding: a lossless ring is full. Held tasks load it.
 * @gap_needs_unit: the open gap cannot close while the writer is detached, because a CPU has been
 *	unable to trace the task since it opened
 * @gap_cause: the IPT_GAP_ cause of the open gap, or 0 if none is open
 * @hold_cause: the IPT_GAP_ cause that says which ring is full, while @holding
 * @stop_reason: the IPT_STOP_ value that ipt_writer_finish_stop() is to publish
 * @task_event: IPT_EVENT_SWITCH or IPT_EVENT_EXEC, whichever is to name the task next
 * @switch_count: how often the running task has been switched out, if that is traced; or else 0
 * @pid: the running task's process, as the reader numbers it
 * @tid: and its thread
 * @gap_tsc: when the open gap began
 * @enable_tsc: when TraceEn was last set. A loss that is noticed later may date from then.
 */
struct ipt_writer {
	struct ipt_unit *unit;
	struct ipt_status *status;
	struct ipt_reader *reader;
	u32 mode;
	int home_cpu;
	u32 spare_events;

	u32 flags;
	struct topa_filter filter;
	u64 watermark;

	struct topa_ring ring;
	struct ipt_events events;
	u64 tail;
	u64 readable_end;

	bool running;
	bool follows_tasks;
	bool output_on;
	bool needs_psb;
	bool holding;
	bool gap_needs_unit;
	u16 gap_cause;
	u16 hold_cause;
	u16 stop_reason;
	u16 task_event;
	u16 switch_count;
	s32 pid;
	s32 tid;
	u64 gap_tsc;
	u64 enable_tsc;
};

#endif
