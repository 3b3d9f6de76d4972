// SPDX-License-Identifier: GPL-2.0
#include <linux/seqlock.h>
#include <linux/slab.h>

#include "target.h"

DEFINE_HASHTABLE(ipt_thread_table, IPT_THREAD_HASH_BITS);
DEFINE_SPINLOCK(ipt_target_lock);
/* The scheduler cannot take that lock, and half of a changed stop range could stop a session. */
static seqcount_t places_sequence = SEQCNT_ZERO(places_sequence);

struct ipt_thread *ipt_thread_alloc(struct ipt_target *target, struct task_struct *task, gfp_t gfp)
{
	struct ipt_thread *thread = kzalloc(sizeof(*thread), gfp | __GFP_ACCOUNT);

	if (!thread)
		return NULL;
	thread->task = task;
	thread->target = target;
	refcount_set(&thread->references, 1);
	return thread;
}

void ipt_thread_put(struct ipt_thread *thread)
{
	if (refcount_dec_and_test(&thread->references))
		kfree_rcu(thread, rcu);
}

void ipt_thread_insert(struct ipt_thread *thread)
{
	struct ipt_target *target = thread->target;

	lockdep_assert_held(&ipt_target_lock);
	hash_add_rcu(ipt_thread_table, &thread->node, (unsigned long)thread->task);
	list_add(&thread->link, &target->threads);
	WRITE_ONCE(target->thread_count, target->thread_count + 1);
}

void ipt_thread_remove(struct ipt_thread *thread)
{
	struct ipt_target *target = thread->target;

	lockdep_assert_held(&ipt_target_lock);
	hash_del_rcu(&thread->node);
	list_del(&thread->link);
	WRITE_ONCE(target->thread_count, target->thread_count - 1);
	ipt_thread_put(thread);
}

void ipt_thread_set_places(struct ipt_thread *thread, const struct ipt_places *places)
{
	lockdep_assert_held(&ipt_target_lock);
	raw_write_seqcount_begin(&places_sequence);
	thread->places = *places;
	raw_write_seqcount_end(&places_sequence);
}

void ipt_thread_get_places(const struct ipt_thread *thread, struct ipt_places *places)
{
	unsigned int sequence;

	do {
		sequence = raw_read_seqcount_begin(&places_sequence);
		*places = thread->places;
	} while (read_seqcount_retry(&places_sequence, sequence));
}

int ipt_target_task_cpu(struct ipt_target *target)
{
	struct ipt_thread *thread;
	int cpu = -1;

	spin_lock_irq(&ipt_target_lock);
	thread = list_first_entry_or_null(&target->threads, typeof(*thread), link);
	if (thread)
		cpu = task_cpu(thread->task);
	spin_unlock_irq(&ipt_target_lock);
	return cpu;
}
