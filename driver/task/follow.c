// SPDX-License-Identifier: GPL-2.0
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "../session/cpu.h"
#include "follow.h"
#include "hold.h"
#include "permit.h"

#define SCAN_BATCH 32

DEFINE_HASHTABLE(ipt_follow_table, IPT_FOLLOW_HASH_BITS);
DEFINE_SPINLOCK(ipt_follow_lock);

/* Only one target is built at a time, so none is joined while half built. */
static DEFINE_MUTEX(join_lock);

void ipt_follow_put(struct ipt_thread *thread)
{
	if (refcount_dec_and_test(&thread->references))
		kfree_rcu(thread, rcu);
}

static struct ipt_thread *new_thread(struct ipt_target *target, struct task_struct *task,
				     bool awaits_exec, gfp_t gfp)
{
	struct ipt_thread *thread = kzalloc(sizeof(*thread), gfp | __GFP_ACCOUNT);

	if (!thread)
		return NULL;
	thread->task = task;
	thread->target = target;
	thread->awaits_exec = awaits_exec;
	refcount_set(&thread->references, 1);
	return thread;
}

static void insert(struct ipt_thread *thread)
{
	struct ipt_target *target = thread->target;

	lockdep_assert_held(&ipt_follow_lock);
	hash_add_rcu(ipt_follow_table, &thread->node, (unsigned long)thread->task);
	list_add(&thread->link, &target->threads);
	WRITE_ONCE(target->thread_count, target->thread_count + 1);
}

static void withdraw(struct ipt_thread *thread)
{
	struct ipt_target *target = thread->target;

	lockdep_assert_held(&ipt_follow_lock);
	hash_del_rcu(&thread->node);
	list_del(&thread->link);
	WRITE_ONCE(target->thread_count, target->thread_count - 1);
	ipt_follow_put(thread);
}

bool ipt_follow_inherit(struct ipt_thread *parent, struct task_struct *child)
{
	struct ipt_thread *thread =
		new_thread(parent->target, child, parent->awaits_exec, GFP_ATOMIC | __GFP_NOWARN);
	unsigned long flags;

	if (!thread)
		return false;
	spin_lock_irqsave(&ipt_follow_lock, flags);
	/* The target may have been dropped, or its scan may have come first. */
	if (hash_hashed(&parent->node) && !ipt_follow_find(child)) {
		insert(thread);
		thread = NULL;
	}
	spin_unlock_irqrestore(&ipt_follow_lock, flags);
	kfree(thread);
	return true;
}

bool ipt_follow_forget(struct ipt_thread *thread)
{
	struct ipt_target *target = thread->target;
	unsigned long flags;
	bool last = false;

	spin_lock_irqsave(&ipt_follow_lock, flags);
	if (hash_hashed(&thread->node)) {
		ipt_hold_let_go(thread);
		withdraw(thread);
		last = !target->thread_count;
	}
	spin_unlock_irqrestore(&ipt_follow_lock, flags);
	return last;
}

bool ipt_follow_descends(struct task_struct *task, struct task_struct *ancestor)
{
	for (; task->pid; task = rcu_dereference(task->real_parent))
		if (same_thread_group(task, ancestor))
			return true;
	return false;
}

static int insert_unless_exiting(struct ipt_thread *thread)
{
	struct ipt_thread *other = ipt_follow_find(thread->task);

	if (other) {
		int error = other->target == thread->target ? 0 : -EBUSY;

		kfree(thread);
		return error;
	}
	insert(thread);
	/* Pairs with the exit probe: it finds the record, or we see the flag. */
	smp_mb();
	if (!(READ_ONCE(thread->task->flags) & PF_EXITING))
		return 0;
	withdraw(thread);
	return -ESRCH;
}

/*
 * The lock keeps an exec from slipping between the check and the record. Once
 * there is a record, the exec probe does the checking.
 */
static int add_task(struct ipt_session *session, struct ipt_target *target,
		    struct task_struct *task, bool awaits_exec)
{
	struct ipt_thread *thread = new_thread(target, task, awaits_exec, GFP_KERNEL);
	int error = -EINTR;

	if (!thread)
		return -ENOMEM;
	if (!down_read_killable(&task->signal->exec_update_lock)) {
		error = READ_ONCE(task->flags) & PF_EXITING ? -ESRCH : -EPERM;
		if (ipt_permit_task(session, task)) {
			spin_lock_irq(&ipt_follow_lock);
			error = insert_unless_exiting(thread);
			spin_unlock_irq(&ipt_follow_lock);
			thread = NULL;
		}
		up_read(&task->signal->exec_update_lock);
	}
	kfree(thread);
	return error;
}

/*
 * Takes references to the relatives of @root that @target lacks, at most @room.
 * Returns how many there are.
 */
static size_t scan(struct ipt_target *target, struct task_struct *root, struct task_struct **found,
		   size_t room)
{
	struct task_struct *process, *task;
	size_t count = 0;

	rcu_read_lock();
	for_each_process(process) {
		if (!ipt_follow_descends(process, root))
			continue;
		for_each_thread(process, task) {
			struct ipt_thread *thread = ipt_follow_find(task);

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
 * A thread that has a record passes it on as it forks, and any other's child is
 * in the task list for the next scan. So a scan that adds nothing is the last.
 */
static int add_relatives(struct ipt_session *session, struct ipt_target *target,
			 struct task_struct *root, bool awaits_exec)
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
		count = scan(target, root, found, room);
		again = count > room;
		for (size_t n = 0; n < min(count, room); n++) {
			int result = error ?: add_task(session, target, found[n], awaits_exec);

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

/* No session uses the target any more. */
static void destroy_target(struct ipt_target *target)
{
	struct ipt_thread *thread, *next;

	spin_lock_irq(&ipt_follow_lock);
	list_for_each_entry_safe(thread, next, &target->threads, link)
		withdraw(thread);
	spin_unlock_irq(&ipt_follow_lock);
	put_pid(target->owner);
	put_pid(target->root);
	kfree_rcu(target, rcu);
}

static struct pid *root_of(const struct ipt_session *session, struct task_struct *task)
{
	return get_task_pid(task, session->cpu == IPT_ANY_CPU ? PIDTYPE_PID : PIDTYPE_TGID);
}

static struct ipt_target *create_target(struct ipt_session *session, struct task_struct *task,
					bool awaits_exec)
{
	bool is_family = session->cpu != IPT_ANY_CPU;
	struct ipt_target *target;
	int error;

	target = kzalloc(struct_size(target, sessions, is_family ? nr_cpu_ids : 1),
			 GFP_KERNEL_ACCOUNT);
	if (!target)
		return ERR_PTR(-ENOMEM);
	INIT_LIST_HEAD(&target->threads);
	target->is_family = is_family;
	target->privileged = session->privileged;
	target->root = root_of(session, task);
	target->owner = get_task_pid(current, PIDTYPE_TGID);
	error = add_task(session, target, task, awaits_exec);
	/* A process lives on when its first thread has exited. */
	if (is_family && (!error || error == -ESRCH))
		error = add_relatives(session, target, task, awaits_exec);
	if (!error && !READ_ONCE(target->thread_count))
		error = -ESRCH;
	if (!error)
		return target;
	destroy_target(target);
	return ERR_PTR(error);
}

static unsigned int slot_of(const struct ipt_session *session)
{
	return session->cpu == IPT_ANY_CPU ? 0 : session->cpu;
}

/* The target that has @task's process, which cannot go while join_lock is held. */
static struct ipt_target *find_target(const struct ipt_session *session, struct task_struct *task)
{
	struct ipt_target *target;
	struct ipt_thread *thread;
	struct task_struct *other;

	lockdep_assert_held(&join_lock);
	rcu_read_lock();
	thread = ipt_follow_find(task);
	if (session->cpu != IPT_ANY_CPU)
		for_each_thread(task, other)
			thread = thread ?: ipt_follow_find(other);
	target = thread ? thread->target : NULL;
	rcu_read_unlock();
	return target;
}

static bool can_share(const struct ipt_session *session, struct ipt_target *target,
		      struct task_struct *task)
{
	struct pid *root = root_of(session, task);
	bool same = target->root == root;

	put_pid(root);
	if (target == session->target)
		return same;
	return same && target->is_family && session->cpu != IPT_ANY_CPU &&
	       target->owner == task_tgid(current) && target->privileged == session->privileged &&
	       !rcu_access_pointer(target->sessions[session->cpu]);
}

static void set_writer_target(struct ipt_session *session, void *target)
{
	session->writer.target = target;
}

static void switch_target(struct ipt_session *session, struct ipt_target *target)
{
	struct ipt_target *old = session->target;

	lockdep_assert_held(&join_lock);
	ipt_hold_release(session);
	ipt_cpu_call(session, set_writer_target, target);
	spin_lock_irq(&ipt_follow_lock);
	WRITE_ONCE(session->target, target);
	if (old)
		RCU_INIT_POINTER(old->sessions[slot_of(session)], NULL);
	if (target)
		rcu_assign_pointer(target->sessions[slot_of(session)], session);
	spin_unlock_irq(&ipt_follow_lock);
	if (target)
		target->session_count++;
	if (old && !--old->session_count)
		destroy_target(old);
}

static int join(struct ipt_session *session, struct task_struct *task, u32 flags)
{
	struct ipt_target *target = find_target(session, task);

	if (!target)
		target = create_target(session, task, flags & IPT_FOLLOW_FROM_EXEC);
	else if (!can_share(session, target, task))
		return -EBUSY;
	if (IS_ERR(target))
		return PTR_ERR(target);
	if (target != session->target)
		switch_target(session, target);
	return 0;
}

int ipt_follow_join(struct ipt_session *session, pid_t pid, u32 flags)
{
	struct task_struct *task;
	int error = -EINTR;

	lockdep_assert_held(&session->control_lock);
	rcu_read_lock();
	task = pid ? get_pid_task(find_vpid(pid), PIDTYPE_PID) : get_task_struct(current);
	rcu_read_unlock();
	if (!task)
		return -ESRCH;
	if (!mutex_lock_killable(&join_lock)) {
		error = join(session, task, flags);
		mutex_unlock(&join_lock);
	}
	put_task_struct(task);
	return error;
}

void ipt_follow_leave(struct ipt_session *session)
{
	if (!session->target)
		return;
	mutex_lock(&join_lock);
	switch_target(session, NULL);
	mutex_unlock(&join_lock);
}

bool ipt_follow_has(const struct ipt_session *session, struct task_struct *task)
{
	struct ipt_thread *thread = ipt_follow_find(task);

	return thread && thread->target == READ_ONCE(session->target) &&
	       !READ_ONCE(thread->awaits_exec);
}

void ipt_follow_kick(struct ipt_target *target)
{
	struct ipt_thread *thread;
	int cpu = -1;

	/*
	 * Pairs with the scheduler's barrier: a thread that was switched in too
	 * early to see the session running shows its CPU here.
	 */
	smp_mb();
	spin_lock_irq(&ipt_follow_lock);
	thread = list_first_entry_or_null(&target->threads, typeof(*thread), link);
	if (thread)
		cpu = task_cpu(thread->task);
	spin_unlock_irq(&ipt_follow_lock);
	if (cpu >= 0)
		ipt_cpu_kick(cpu);
}

void ipt_follow_poke_peers(struct ipt_session *session)
{
	struct ipt_target *target;
	unsigned long flags;

	spin_lock_irqsave(&ipt_follow_lock, flags);
	target = session->target;
	for (unsigned int n = 0; target && n < ipt_follow_slots(target); n++) {
		struct ipt_session *peer = ipt_follow_session(target, n);

		if (peer && peer != session && READ_ONCE(peer->writer.cpu))
			ipt_session_poke(peer);
	}
	spin_unlock_irqrestore(&ipt_follow_lock, flags);
}
