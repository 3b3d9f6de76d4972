/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What an open descriptor stands for.
 *
 * Lock order: control_lock, read_lock, the follow lock, the runqueue lock,
 * writer_lock. mmap() takes none of them.
 */
#ifndef IPT_SESSION_H
#define IPT_SESSION_H

#include <linux/irq_work.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "../ring/buffer.h"
#include "../ring/quota.h"
#include "../ring/writer.h"

#define IPT_ANY_CPU (-1)

struct ipt_session {
	/* Constant. */
	int cpu;
	const struct cred *opener;
	struct pid_namespace *pid_ns;
	/* What the opener may do. */
	bool privileged;
	bool unlimited;

	/* Serialises configuring, following, starting and stopping. */
	struct mutex control_lock;
	struct ipt_config config;
	struct ipt_target *target;
	bool watches_scheduler;
	/* Neither configured nor started by its owner, so read() starts it. */
	bool starts_itself;

	/* Constant once ipt_session_is_configured(). */
	bool configured;
	u32 mode;
	struct ipt_buffer buffer;
	struct ipt_charge charge;
	struct ipt_status *status;
	struct ipt_reader *reader;

	/* Held while read() copies, and to drop what it might be copying. */
	struct mutex read_lock;

	/* See writer.h. */
	raw_spinlock_t writer_lock;
	struct ipt_writer writer;

	wait_queue_head_t readers;
	wait_queue_head_t holders;
	/* These wake them, and poke the peers, for contexts that cannot. */
	struct irq_work notify_work;
	struct irq_work peer_work;
	struct delayed_work timer;
	/* Tasks that were sent SIGSTOP wait for this session to have room. */
	bool has_stopped_tasks;

	/* The file has one reference, and each held task has one. */
	struct kref references;
	struct rcu_head rcu;
};

int ipt_session_module_init(void);
void ipt_session_module_exit(void);

struct ipt_session *ipt_session_create(int cpu, const struct cred *opener);
void ipt_session_close(struct ipt_session *session);
void ipt_session_put(struct ipt_session *session);

/* Wakes readers and held tasks. For any context, NMI included. */
void ipt_session_notify(struct ipt_session *session);

/*
 * A stop range raises no interrupt. So each time a running snapshot is about to
 * overwrite more, this has the other CPUs of its target look whether they have hit one.
 */
void ipt_session_watch_peers(struct ipt_session *session);

/* Keeps a running session's timer going, unless it is to have none. */
void ipt_session_start_timer(struct ipt_session *session);

/* Has the timer's work done now. */
void ipt_session_poke(struct ipt_session *session);

/* Publishes what the CPU has written so far, and resumes if there is room. */
void ipt_session_flush(struct ipt_session *session);

/* The position at which the reader is, of a trace that ends at @head. */
u64 ipt_session_tail(const struct ipt_session *session, u64 head);

/* Whether a waiting reader should get the unread trace now. */
bool ipt_session_is_readable(const struct ipt_session *session);

/* The same for events, which can pile up with no trace between them. */
bool ipt_session_has_events_due(const struct ipt_session *session);

static inline bool ipt_session_is_configured(const struct ipt_session *session)
{
	/* Pairs with the store that ends the first configuration. */
	return smp_load_acquire(&session->configured);
}

static inline u32 ipt_session_state(const struct ipt_session *session)
{
	/* Pairs with publish_state(). */
	return smp_load_acquire(&session->status->state);
}

static inline u64 ipt_session_head(const struct ipt_session *session)
{
	/* Pairs with publish_head(). */
	return smp_load_acquire(&session->status->head);
}

/* Whether the bytes from @position on, as read so far, had not been overwritten. */
static inline bool ipt_session_is_intact(const struct ipt_session *session, u64 position)
{
	/* Pairs with the WRMSR that enables output, which follows the store of oldest. */
	smp_rmb();
	return READ_ONCE(session->status->oldest) <= position;
}

static inline bool ipt_session_is_running(const struct ipt_session *session)
{
	u32 state;

	if (!ipt_session_is_configured(session))
		return false;
	state = ipt_session_state(session);
	return state == IPT_STATE_RUNNING || state == IPT_STATE_PAUSED;
}

static inline struct ipt_cpu *ipt_writer_cpu(const struct ipt_session *session)
{
	/* Pairs with the store that unloads the session. */
	return smp_load_acquire(&session->writer.cpu);
}

#endif
