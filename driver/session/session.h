/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A session is what an open descriptor stands for. This file has its fields, its references and
 * its wake-ups, which all the other files here build on. docs/driver.md has the lock order.
 */
#ifndef IPT_SESSION_H
#define IPT_SESSION_H

#include <linux/irq_work.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "../ring/buffer.h"
#include "../ring/quota.h"
#include "../ring/reader.h"
#include "../ring/writer.h"
#include "../task/target.h"

/**
 * struct ipt_session - One trace, with its rings and what it follows
 * @follower: the opener's rights, the target and the held tasks
 * @cpu: N for /dev/iptN, or IPT_ANY_CPU for /dev/ipt. Constant.
 * @pid_ns: the opener's, by which events number tasks. Constant.
 * @control_lock: serialises configuring, following, starting and stopping
 * @config: the latest configuration. Changed under @control_lock.
 * @watches_scheduler: it counts as a user of the probes. Protected by @control_lock.
 * @starts_on_read: its owner has neither configured nor started it. Changed under @control_lock.
 * @configured: @buffer, @charge and @writer are set up, and the unit is claimed. It is set once.
 * @buffer: its memory. Constant once @configured.
 * @charge: what that costs the opener's quota. Constant once @configured.
 * @read_lock: held while read() copies, and by a start, which can drop what it is copying
 * @writer_lock: makes its holder the owner of @writer, unless the session is loaded on a CPU
 * @writer: the state of its output
 * @writer_target: a copy of @follower's target that belongs to the owner of @writer. A probe that
 *	found the session without a lock compares this with the target that it came by.
 * @seen_poll_round: the target's poll_round at the latest IPT_ACTION_POLL_PEERS. It belongs to the
 *	owner of @writer.
 * @hits_at_start: the target's stop_range_hits at the latest start. It belongs to the same owner.
 * @sideband: NULL unless one has been asked for. It is set once, under @control_lock.
 * @readers: where read() and poll() wait
 * @wake_work: wakes readers and held tasks for the scheduler and the NMI handler, which cannot
 * @peer_work: polls the target's other sessions, for the same reason
 * @timer: flushes the session while it runs
 * @references: one for the file, and one for each task that waits in a hold
 * @rcu: for freeing, since probes find sessions without a reference
 */
struct ipt_session {
	struct ipt_follower follower;
	int cpu;
	struct pid_namespace *pid_ns;

	struct mutex control_lock;
	struct ipt_config config;
	bool watches_scheduler;
	bool starts_on_read;

	bool configured;
	struct ipt_buffer buffer;
	struct ipt_charge charge;

	struct mutex read_lock;

	raw_spinlock_t writer_lock;
	struct ipt_writer writer;
	struct ipt_target *writer_target;
	unsigned int seen_poll_round;
	int hits_at_start;

	struct ipt_sideband *sideband;

	wait_queue_head_t readers;
	struct irq_work wake_work;
	struct irq_work peer_work;
	struct delayed_work timer;

	struct kref references;
	struct rcu_head rcu;
};

/**
 * ipt_session_alloc() - Allocate a session, without its timer. ipt_session_open() completes it.
 * @cpu: its CPU, or IPT_ANY_CPU
 * @opener: the caller's credentials
 *
 * Context: Process, in the opener.
 * Return: The session with one reference, or NULL.
 */
struct ipt_session *ipt_session_alloc(int cpu, const struct cred *opener);

/**
 * ipt_session_put() - Drop a reference. The last one frees the session and its rings.
 * @session: the session
 *
 * Context: Process. May sleep.
 */
void ipt_session_put(struct ipt_session *session);

/**
 * ipt_session_wake() - Have the session's readers and held tasks woken, if there are any
 * @session: the session, whose changes have been published
 *
 * Context: The writer's owner, including NMI and the scheduler.
 */
void ipt_session_wake(struct ipt_session *session);

/**
 * ipt_session_of() - Get the session that a follower is part of
 * @follower: the follower, or NULL
 *
 * Context: Any.
 * Return: The session, or NULL.
 */
static inline struct ipt_session *ipt_session_of(struct ipt_follower *follower)
{
	return follower ? container_of(follower, struct ipt_session, follower) : NULL;
}

/**
 * ipt_session_is_configured() - Tell whether the session has its rings
 * @session: the session
 *
 * Context: Any.
 * Return: true if so. The caller may then use its buffer, and read its writer.
 */
static inline bool ipt_session_is_configured(const struct ipt_session *session)
{
	/* Pairs with the store that ends the first configuration. */
	return smp_load_acquire(&session->configured);
}

/**
 * ipt_session_is_running() - Tell whether the session is between a start and a stop
 * @session: the session
 *
 * Context: Any. A session can stop by itself at any time, but starts only under control_lock.
 * Return: true if it is running or paused.
 */
static inline bool ipt_session_is_running(const struct ipt_session *session)
{
	u32 state;

	if (!ipt_session_is_configured(session))
		return false;
	state = ipt_reader_state(&session->writer);
	return state == IPT_STATE_RUNNING || state == IPT_STATE_PAUSED;
}

#endif
