// SPDX-License-Identifier: GPL-2.0
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "follow.h"
#include "hold.h"

#define SCAN_BATCH 32

DEFINE_MUTEX(ipt_follow_mutex);

bool ipt_follow_inherit(struct ipt_thread *parent, struct task_struct *child)
{
	struct ipt_thread *thread =
		ipt_thread_alloc(parent->target, child, GFP_ATOMIC | __GFP_NOWARN);
	struct ipt_thread *other;
	unsigned long flags;
	bool is_taken;

	if (!thread)
		return false;
	thread->exec_epoch = parent->exec_epoch;
	spin_lock_irqsave(&ipt_target_lock, flags);
	/* The child is in the task list already, so this target or another may have found it first. */
	other = ipt_thread_find(child);
	is_taken = other && other->target != parent->target;
	/* The parent has no record any more if its target has been dropped. */
	if (hash_hashed(&parent->node) && !other) {
		thread->places = parent->places;
		ipt_thread_insert(thread);
		thread = NULL;
	}
	spin_unlock_irqrestore(&ipt_target_lock, flags);
	kfree(thread);
	return !is_taken;
}

void ipt_follow_exec(struct ipt_thread *thread)
{
	unsigned long flags;

	WRITE_ONCE(thread->exec_epoch, READ_ONCE(thread->target->epoch));
	thread->owes_exec_event = true;
	spin_lock_irqsave(&ipt_target_lock, flags);
	ipt_thread_set_places(thread, &(struct ipt_places){});
	spin_unlock_irqrestore(&ipt_target_lock, flags);
}

bool ipt_follow_forget(struct ipt_thread *thread)
{
	struct ipt_target *target = thread->target;
	unsigned long flags;
	bool last = false;

	spin_lock_irqsave(&ipt_target_lock, flags);
	if (hash_hashed(&thread->node)) {
		ipt_hold_continue(thread);
		ipt_thread_remove(thread);
		last = !target->thread_count;
	}
	spin_unlock_irqrestore(&ipt_target_lock, flags);
	return last;
}

static int insert_unless_exiting(struct ipt_thread *thread)
{
	struct ipt_thread *other = ipt_thread_find(thread->task);

	if (other) {
		int error = other->target == thread->target ? 0 : -EBUSY;

		kfree(thread);
		return error;
	}
	ipt_thread_insert(thread);
	/* Pairs with the exit probe: it finds the record, or we see the flag. */
	smp_mb();
	if (!(READ_ONCE(thread->task->flags) & PF_EXITING))
		return 0;
	ipt_thread_remove(thread);
	return -ESRCH;
}

/*
 * exec_update_lock keeps an exec from slipping between the check of permission and the
 * insertion of the record. Once there is a record, the exec probe does the checking.
 */
static int add_task(const struct ipt_follower *follower, struct ipt_target *target,
		    struct task_struct *task)
{
	struct ipt_thread *thread = ipt_thread_alloc(target, task, GFP_KERNEL);
	int error = -EINTR;

	if (!thread)
		return -ENOMEM;
	if (!down_read_killable(&task->signal->exec_update_lock)) {
		error = READ_ONCE(task->flags) & PF_EXITING ? -ESRCH : -EPERM;
		if (ipt_permit_task(&follower->rights, task)) {
			spin_lock_irq(&ipt_target_lock);
			error = insert_unless_exiting(thread);
			spin_unlock_irq(&ipt_target_lock);
			thread = NULL;
		}
		up_read(&task->signal->exec_update_lock);
	}
	kfree(thread);
	return error;
}

/*
 * Fill @found with references to at most @room of the threads and descendants of @root that
 * @target lacks. Return how many it lacks in all.
 */
static size_t find_missing(struct ipt_target *target, struct task_struct *root,
			   struct task_struct **found, size_t room)
{
	struct task_struct *process, *task;
	size_t count = 0;

	rcu_read_lock();
	for_each_process(process) {
		if (!ipt_task_descends(process, root))
			continue;
		for_each_thread(process, task) {
			struct ipt_thread *thread = ipt_thread_find(task);

			if (thread && thread->target == target)
				continue;
			if (count < room)
				found[count] = get_task_struct(task);
			count++;
		}
	}
	rcu_read_unlock();
	return count;
}

/*
 * Tasks can fork while this runs. One that has a record gives its child one, and any other's
 * child is in the task list for the next scan. So the target is whole once a scan adds nothing.
 */
static int add_relatives(const struct ipt_follower *follower, struct ipt_target *target,
			 struct task_struct *root)
{
	size_t room = SCAN_BATCH;
	bool again = true;
	int error = 0;

	while (again && !error) {
		struct task_struct **found =
			kvmalloc_array(room, sizeof(*found), GFP_KERNEL_ACCOUNT);
		size_t count;

		if (!found)
			return -ENOMEM;
		count = find_missing(target, root, found, room);
		again = count > room;
		for (size_t n = 0; n < min(count, room); n++) {
			int result = error ?: add_task(follower, target, found[n]);

			put_task_struct(found[n]);
			again |= !result;
			if (result != -ESRCH && result != -EPERM)
				error = result;
		}
		kvfree(found);
		room = max(room, 2 * count);
	}
	return error;
}

static void destroy_target(struct ipt_target *target)
{
	struct ipt_thread *thread, *next;

	spin_lock_irq(&ipt_target_lock);
	list_for_each_entry_safe(thread, next, &target->threads, link)
		ipt_thread_remove(thread);
	spin_unlock_irq(&ipt_target_lock);
	put_pid(target->owner);
	put_pid(target->root);
	kfree_rcu(target, rcu);
}

static struct pid *root_of(const struct ipt_follower *follower, struct task_struct *task)
{
	return get_task_pid(task, follower->cpu == IPT_ANY_CPU ? PIDTYPE_PID : PIDTYPE_TGID);
}

static struct ipt_target *create_target(const struct ipt_follower *follower,
					struct task_struct *task)
{
	bool is_tree = follower->cpu != IPT_ANY_CPU;
	struct ipt_target *target;
	int error;

	target = kzalloc(struct_size(target, followers, is_tree ? nr_cpu_ids : 1),
			 GFP_KERNEL_ACCOUNT);
	if (!target)
		return ERR_PTR(-ENOMEM);
	INIT_LIST_HEAD(&target->threads);
	target->is_tree = is_tree;
	target->privileged = follower->rights.privileged;
	target->root = root_of(follower, task);
	target->owner = get_task_pid(current, PIDTYPE_TGID);
	error = add_task(follower, target, task);
	/* A process lives on when its first thread has exited. */
	if (is_tree && (!error || error == -ESRCH))
		error = add_relatives(follower, target, task);
	if (!error && !READ_ONCE(target->thread_count))
		error = -ESRCH;
	if (!error)
		return target;
	destroy_target(target);
	return ERR_PTR(error);
}

static unsigned int slot_of(const struct ipt_follower *follower)
{
	return follower->cpu == IPT_ANY_CPU ? 0 : follower->cpu;
}

/* Return the target that already has @task or, for a tree, any thread of its process. */
static struct ipt_target *find_target(const struct ipt_follower *follower, struct task_struct *task)
{
	struct ipt_target *target;
	struct ipt_thread *thread;
	struct task_struct *other;

	lockdep_assert_held(&ipt_follow_mutex);
	rcu_read_lock();
	thread = ipt_thread_find(task);
	if (follower->cpu != IPT_ANY_CPU)
		for_each_thread(task, other)
			thread = thread ?: ipt_thread_find(other);
	target = thread ? thread->target : NULL;
	rcu_read_unlock();
	return target;
}

static bool can_share(const struct ipt_follower *follower, struct ipt_target *target,
		      struct task_struct *task)
{
	struct pid *root = root_of(follower, task);
	bool same = target->root == root;

	put_pid(root);
	if (target == follower->target)
		return same;
	return same && target->is_tree && follower->cpu != IPT_ANY_CPU &&
	       target->owner == task_tgid(current) &&
	       target->privileged == follower->rights.privileged &&
	       !rcu_access_pointer(target->followers[follower->cpu]);
}

struct ipt_target *ipt_follow_get_target(const struct ipt_follower *follower, pid_t pid)
{
	struct ipt_target *target;
	struct task_struct *task;

	rcu_read_lock();
	task = pid ? get_pid_task(find_vpid(pid), PIDTYPE_PID) : get_task_struct(current);
	rcu_read_unlock();
	if (!task)
		return ERR_PTR(-ESRCH);
	target = find_target(follower, task);
	if (follower->writer->mode == IPT_MODE_LOSSLESS && follower->rights.privileged &&
	    !ipt_permit_hold(&follower->rights, task))
		target = ERR_PTR(-EACCES);
	else if (!target)
		target = create_target(follower, task);
	else if (!can_share(follower, target, task))
		target = ERR_PTR(-EBUSY);
	put_task_struct(task);
	return target;
}

void ipt_follow_set_target(struct ipt_follower *follower, struct ipt_target *target)
{
	struct ipt_target *old = follower->target;

	lockdep_assert_held(&ipt_follow_mutex);
	spin_lock_irq(&ipt_target_lock);
	WRITE_ONCE(follower->target, target);
	if (old)
		RCU_INIT_POINTER(old->followers[slot_of(follower)], NULL);
	if (target)
		rcu_assign_pointer(target->followers[slot_of(follower)], follower);
	spin_unlock_irq(&ipt_target_lock);
	if (target)
		target->follower_count++;
	if (old && !--old->follower_count)
		destroy_target(old);
}

void ipt_follow_set_from_exec(struct ipt_follower *follower, bool from_exec)
{
	struct ipt_target *target = follower->target;

	lockdep_assert_held(&ipt_follow_mutex);
	if (from_exec)
		WRITE_ONCE(target->epoch, target->epoch + 1);
	WRITE_ONCE(follower->first_epoch, from_exec ? target->epoch : 0);
}
