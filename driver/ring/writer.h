/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The state machine that drives a session's output.
 *
 * Every change to it has one shape: ipt_writer_quiesce() turns output off and
 * publishes what was written, the caller changes what it needs to, and
 * ipt_writer_proceed() works out from scratch whether output can be on.
 *
 * While a session is loaded on a CPU, only that CPU touches its writer, between
 * ipt_cpu_enter() and ipt_cpu_leave() or in the NMI handler. While it is not,
 * writer_lock protects the writer. Loading takes the lock; unloading is the
 * owner's last access. So nothing here may sleep, lock or wake a task.
 */
#ifndef IPT_WRITER_H
#define IPT_WRITER_H

#include "../../topa/config.h"
#include "../../topa/ring.h"
#include "events.h"

struct ipt_cpu;
struct ipt_session;
struct ipt_target;
struct ipt_thread;
struct task_struct;

struct ipt_writer {
	/* Where the session is loaded. Read with ipt_writer_cpu(). */
	struct ipt_cpu *cpu;
	/* What it follows; NULL for a whole CPU. */
	struct ipt_target *target;
	struct topa_filter filter;
	u32 flags;
	u64 watermark;

	struct topa_ring ring;
	struct ipt_events events;
	/* Bytes below this may be overwritten. Others may read it. */
	u64 tail;
	/* Bytes below this are due to a reader, however few. Others may read it. */
	u64 ripe;

	/* Between start and stop. */
	bool running;
	/* TraceEn is set. */
	bool on;
	bool needs_psb;
	/* Out of room in lossless mode. Held tasks read it. */
	bool holding;
	/* The task that is running, and the event that is owed for it, if any. */
	struct task_struct *task;
	u16 announcement;
	/* The gap that the session is in, if any. */
	u16 gap_cause;
	/* Whatever its cause, the task has met a CPU that cannot trace it since it opened. */
	bool is_stranded;
	u64 gap_tsc;
	u64 enable_tsc;
};

void ipt_writer_init(struct ipt_session *session, const struct ipt_config *config);
void ipt_writer_configure(struct ipt_session *session, const struct ipt_config *config);

void ipt_writer_quiesce(struct ipt_session *session);
void ipt_writer_proceed(struct ipt_session *session);

/* These go between the two above. */
int ipt_writer_start(struct ipt_session *session, bool fresh);
void ipt_writer_stop(struct ipt_session *session, u16 reason);
void ipt_writer_lose(struct ipt_session *session, u16 cause);
void ipt_writer_announce(struct ipt_session *session, struct task_struct *task, u16 type);
void ipt_writer_ripen(struct ipt_session *session);

/* Both at once: what an interrupt needs. */
void ipt_writer_serve(struct ipt_session *session);

/* The caller holds writer_lock. @thread is NULL for a whole CPU. */
void ipt_writer_load(struct ipt_session *session, struct ipt_cpu *cpu, struct task_struct *task,
		     struct ipt_thread *thread);

/* Quiesces and unloads what is loaded on @cpu. @gap_cause is 0 if nothing is lost. */
void ipt_writer_unload(struct ipt_cpu *cpu, u16 gap_cause);

#endif
