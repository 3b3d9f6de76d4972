/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which threads are followed, and by which sessions.
 *
 * Lookups need RCU, or preemption off. Changes take ipt_follow_lock. A record
 * holds no reference to its task: the task removes it as it exits.
 */
#ifndef IPT_FOLLOW_H
#define IPT_FOLLOW_H

#include <linux/hashtable.h>
#include <linux/refcount.h>
#include <linux/sched.h>

#include "../session/session.h"

/* One thread with one session, or a family of threads with one session a CPU. */
struct ipt_target {
	struct list_head threads;
	unsigned int thread_count;
	unsigned int session_count;
	/* A snapshot has reached a stop range on some CPU. */
	bool triggered;

	/* Constant. Sessions that share a target agree on all of these. */
	bool is_family;
	bool privileged;
	struct pid *root;
	struct pid *owner;

	struct rcu_head rcu;
	struct ipt_session __rcu *sessions[];
};

struct ipt_thread {
	struct hlist_node node;
	struct task_struct *task;
	struct ipt_target *target;
	bool awaits_exec;
	/* No event has told of its latest exec yet. Used where it runs. */
	bool owes_exec;
	struct list_head link;

	/* A hold is on its way or in force. Belongs to hold.c. */
	bool held;
	struct callback_head hold;

	/* The table has one reference, and a queued hold has one. */
	refcount_t references;
	struct rcu_head rcu;
};

#define IPT_FOLLOW_HASH_BITS 10

extern DECLARE_HASHTABLE(ipt_follow_table, IPT_FOLLOW_HASH_BITS);
extern spinlock_t ipt_follow_lock;

/* This runs at every context switch. */
static inline struct ipt_thread *ipt_follow_find(const struct task_struct *task)
{
	struct ipt_thread *thread;

	hash_for_each_possible_rcu_notrace(ipt_follow_table, thread, node, (unsigned long)task)
		if (thread->task == task)
			return thread;
	return NULL;
}

static inline unsigned int ipt_follow_slots(const struct ipt_target *target)
{
	return target->is_family ? nr_cpu_ids : 1;
}

static inline struct ipt_session *ipt_follow_session(struct ipt_target *target, unsigned int cpu)
{
	return rcu_dereference_sched(target->sessions[target->is_family ? cpu : 0]);
}

/* The caller holds control_lock, and the session is not running. */
int ipt_follow_join(struct ipt_session *session, pid_t pid, u32 flags);
void ipt_follow_leave(struct ipt_session *session);

/* Whether @session follows @task. Needs RCU. */
bool ipt_follow_has(const struct ipt_session *session, struct task_struct *task);

/* Whether @task belongs to @ancestor's process or descends from it. Needs RCU. */
bool ipt_follow_descends(struct task_struct *task, struct task_struct *ancestor);

/* Has a lone thread's session loaded, if that thread is on a CPU. */
void ipt_follow_kick(struct ipt_target *target);

/* Adds @child to @parent's target. False if there is no memory for that. */
bool ipt_follow_inherit(struct ipt_thread *parent, struct task_struct *child);

/* Removes the caller's own record. Returns whether it was its target's last. */
bool ipt_follow_forget(struct ipt_thread *thread);

void ipt_follow_put(struct ipt_thread *thread);

/* Has the other sessions of the caller's target look at their units now. */
void ipt_follow_poke_peers(struct ipt_session *session);

#endif
