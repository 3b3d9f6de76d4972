/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The table that says which threads are followed, and by which sessions.
 *
 * A task leads to its struct ipt_thread, that to its struct ipt_target, and that to the struct
 * ipt_follower for each CPU. Lookups need rcu_read_lock() or preemption off, and changes take
 * ipt_target_lock. All three structs are freed only after an RCU grace period.
 */
#ifndef IPT_TARGET_H
#define IPT_TARGET_H

#include <linux/hashtable.h>
#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/wait.h>

#include "../ring/state.h"
#include "permit.h"

/**
 * struct ipt_follower - The part of a session that this layer sees
 * @cpu: the session's CPU, or IPT_ANY_CPU. Constant.
 * @rights: its opener's. Constant.
 * @writer: its writer, of which only what readers may load is used here. Constant.
 * @target: what it follows, or NULL. A change takes the session's control_lock, ipt_follow_mutex
 *	and ipt_target_lock, so any of them keeps it stable.
 * @first_epoch: it traces only threads that have made an exec in this epoch of @target or a later
 *	one; or all, if this is 0. It changes only while the session is stopped.
 * @held_tasks: where tasks wait for room in its ring
 * @has_stopped_tasks: tasks that were sent SIGSTOP wait for that room. Changed under
 *	ipt_target_lock.
 */
struct ipt_follower {
	int cpu;
	struct ipt_rights rights;
	const struct ipt_writer *writer;
	struct ipt_target *target;
	u64 first_epoch;
	wait_queue_head_t held_tasks;
	bool has_stopped_tasks;
};

/**
 * struct ipt_places - Where one address space has the ranges and triggers that lie in files
 * @slots: by slot, as in uapi/ipt.h
 * @slots.start: the first address
 * @slots.end: the address after the last, or 0 if the file is not mapped
 */
struct ipt_places {
	struct {
		u64 start;
		u64 end;
	} slots[IPT_SLOTS];
};

/**
 * struct ipt_target - A set of followed threads
 * @threads: their records. Protected by ipt_target_lock.
 * @thread_count: how many there are. Changed under ipt_target_lock.
 * @follower_count: how many entries of @followers are set. Protected by ipt_follow_mutex.
 * @epoch: counts the requests with IPT_FOLLOW_FROM_EXEC, so that each can wait for an exec of its
 *	own without disturbing the other followers. Changed under ipt_follow_mutex.
 * @poll_round: counts the times that its snapshots were asked to look for a stop range. Their
 *	writers' owners change it without a lock, since a lost update costs only one more look.
 * @stop_range_hits: counts the stop ranges that its snapshots have reached. Each one stops all the
 *	snapshots that were running at that time.
 * @is_tree: true for a process with its threads and descendants, which has a session for each CPU;
 *	false for one thread, whose one session moves with it. Constant.
 * @privileged: whether its followers have CAP_PERFMON. Constant.
 * @root: the process or thread that was named. Constant.
 * @owner: the process that named it. Only that one can add followers. Constant.
 * @sideband: that of one of its sessions, or NULL. It may be used under rcu_read_lock().
 * @rcu: for freeing
 * @followers: one for each CPU if @is_tree, or else one. Changed under ipt_target_lock.
 */
struct ipt_target {
	struct list_head threads;
	unsigned int thread_count;
	unsigned int follower_count;
	u64 epoch;
	unsigned int poll_round;
	atomic_t stop_range_hits;
	bool is_tree;
	bool privileged;
	struct pid *root;
	struct pid *owner;
	struct ipt_sideband *sideband;
	struct rcu_head rcu;
	struct ipt_follower __rcu *followers[];
};

/**
 * struct ipt_thread - The record of one followed thread
 * @node: its place in ipt_thread_table
 * @task: the thread. This is no reference: the thread removes the record as it exits. Constant.
 * @target: the set that it belongs to. Constant.
 * @exec_epoch: @target's epoch at its latest exec or its parent's, or 0. The thread itself sets it.
 * @owes_exec_event: no event has told of its latest exec yet. Used only on the CPU where it runs.
 * @places: those of its address space. Changed under ipt_target_lock.
 * @link: its place in @target's list
 * @held: a hold is on its way or in force. With task work, this is used only on the CPU where the
 *	thread runs; with signals, it is protected by ipt_target_lock.
 * @hold_work: the task work in which it waits
 * @references: one for the table, and one while @hold_work is queued or running
 * @rcu: for freeing
 */
struct ipt_thread {
	struct hlist_node node;
	struct task_struct *task;
	struct ipt_target *target;
	u64 exec_epoch;
	bool owes_exec_event;
	struct ipt_places places;
	struct list_head link;
	bool held;
	struct callback_head hold_work;
	refcount_t references;
	struct rcu_head rcu;
};

#define IPT_THREAD_HASH_BITS 10

extern DECLARE_HASHTABLE(ipt_thread_table, IPT_THREAD_HASH_BITS);
/* This is taken in interrupts, and signals are sent under it. */
extern spinlock_t ipt_target_lock;

/**
 * ipt_thread_find() - Look up a task's record. This runs at every task switch.
 * @task: the task, which is not dereferenced
 *
 * Context: Under rcu_read_lock(), or with preemption off.
 * Return: The record, or NULL if the task is not followed.
 */
static inline struct ipt_thread *ipt_thread_find(const struct task_struct *task)
{
	struct ipt_thread *thread;

	hash_for_each_possible_rcu_notrace(ipt_thread_table, thread, node, (unsigned long)task)
		if (thread->task == task)
			return thread;
	return NULL;
}

/**
 * ipt_target_slots() - Get the length of a target's array of followers
 * @target: the target
 *
 * Context: Any.
 * Return: The number of possible CPUs for a process tree, and 1 for a thread.
 */
static inline unsigned int ipt_target_slots(const struct ipt_target *target)
{
	return target->is_tree ? nr_cpu_ids : 1;
}

/**
 * ipt_target_follower() - Find who traces a target's threads on a CPU
 * @target: the target
 * @cpu: the CPU, which makes no difference for a single thread
 *
 * Context: Preemption off.
 * Return: The follower, or NULL.
 */
static inline struct ipt_follower *ipt_target_follower(struct ipt_target *target, unsigned int cpu)
{
	return rcu_dereference_sched(target->followers[target->is_tree ? cpu : 0]);
}

/**
 * ipt_follower_awaits_exec() - Tell whether IPT_FOLLOW_FROM_EXEC keeps a thread from being traced
 * @follower: a follower of the thread's target
 * @thread: the thread
 *
 * Context: Any.
 * Return: true until the thread's first exec after the follower's request.
 */
static inline bool ipt_follower_awaits_exec(const struct ipt_follower *follower,
					    const struct ipt_thread *thread)
{
	return READ_ONCE(thread->exec_epoch) < READ_ONCE(follower->first_epoch);
}

/**
 * ipt_target_task_cpu() - Find the CPU that runs, or last ran, a target's only thread
 * @target: a target that is no process tree
 *
 * Context: Process. Takes ipt_target_lock.
 * Return: The CPU, or -1 if the thread has exited.
 */
int ipt_target_task_cpu(struct ipt_target *target);

/**
 * ipt_thread_alloc() - Make a record that is not in the table yet
 * @target: the set that it is for
 * @task: the thread
 * @gfp: how to allocate
 *
 * Context: As @gfp allows.
 * Return: The record, which kfree() can free until it is inserted; or NULL.
 */
struct ipt_thread *ipt_thread_alloc(struct ipt_target *target, struct task_struct *task, gfp_t gfp);

/**
 * ipt_thread_insert() - Put a record into the table and into its target
 * @thread: a new record, of a task that has none
 *
 * Context: ipt_target_lock held.
 */
void ipt_thread_insert(struct ipt_thread *thread);

/**
 * ipt_thread_remove() - Take a record out of both, and drop the table's reference
 * @thread: a record that is in the table
 *
 * Context: ipt_target_lock held.
 */
void ipt_thread_remove(struct ipt_thread *thread);

/**
 * ipt_thread_set_places() - Change where a thread has its slots
 * @thread: the thread. Its CPU goes on with the old ranges until it is told.
 * @places: the new ones
 *
 * Context: ipt_target_lock held, with interrupts off.
 */
void ipt_thread_set_places(struct ipt_thread *thread, const struct ipt_places *places);

/**
 * ipt_thread_get_places() - Read where a thread has its slots
 * @thread: the thread
 * @places: receives them, all as they were at one time
 *
 * Context: Any but NMI. Takes no lock.
 */
void ipt_thread_get_places(const struct ipt_thread *thread, struct ipt_places *places);

/**
 * ipt_thread_put() - Drop a reference to a record
 * @thread: the record
 *
 * Context: Any but NMI and the scheduler.
 */
void ipt_thread_put(struct ipt_thread *thread);

#endif
