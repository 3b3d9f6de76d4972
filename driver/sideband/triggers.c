// SPDX-License-Identifier: GPL-2.0
#include <linux/hw_breakpoint.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "../session/cpu.h"
#include "defer.h"
#include "queue.h"
#include "triggers.h"

/**
 * struct breakpoint - One trigger in one thread
 * @sideband: whose trigger it is
 * @trigger: its number
 * @address: where it should be, or 0
 * @event: the breakpoint; NULL if there is no @address, or it could not be set
 */
struct breakpoint {
	struct ipt_sideband *sideband;
	unsigned int trigger;
	u64 address;
	struct perf_event *event;
};

/**
 * struct thread_breakpoints - The breakpoints of one thread
 * @node: its place in the sideband's table
 * @task: the thread, with a reference
 * @list: by trigger
 */
struct thread_breakpoints {
	struct hlist_node node;
	struct task_struct *task;
	struct breakpoint list[IPT_MAX_TRIGGERS];
};

static void report_trigger(struct ipt_sideband *sideband, u64 trigger, u64 address)
{
	struct ipt_entry *entry;
	u64 number;

	/* A disarmed trigger leaves each thread when it next fires there. */
	if (test_bit(trigger, &sideband->disarmed) || !ipt_sideband_covers(sideband, current)) {
		ipt_triggers_update_thread(sideband, current);
		return;
	}
	entry = ipt_entry_new(sideband, current, IPT_RECORD_TRIGGER, GFP_KERNEL_ACCOUNT);
	if (!entry)
		return;
	entry->record.flags = ipt_queue_may_wait(sideband);
	entry->record.code = IPT_MAX_RANGES + trigger;
	entry->record.start = address;
	entry->is_urgent = true;
	number = ipt_queue_add(sideband, entry);
	ipt_cpu_renew_process(current);
	ipt_defer_wait(sideband, number);
}

/* A debug exception from user mode runs in the task's own context, with interrupts off. */
static void on_breakpoint(struct perf_event *event, struct perf_sample_data *sample,
			  struct pt_regs *regs)
{
	const struct breakpoint *breakpoint = event->overflow_handler_context;

	ipt_defer(breakpoint->sideband, report_trigger, breakpoint->trigger, event->attr.bp_addr);
}

static void report_failure(struct breakpoint *breakpoint, struct task_struct *task, int error)
{
	struct ipt_entry *entry =
		ipt_entry_new(breakpoint->sideband, task, IPT_RECORD_NO_SLOT, GFP_KERNEL_ACCOUNT);

	if (!entry)
		return;
	entry->record.code = IPT_MAX_RANGES + breakpoint->trigger;
	entry->record.detail = -error;
	entry->is_urgent = true;
	ipt_queue_add(breakpoint->sideband, entry);
}

static void move_breakpoint(struct breakpoint *breakpoint, struct task_struct *task, u64 address)
{
	struct perf_event_attr attr;
	struct perf_event *event;

	if (breakpoint->address == address)
		return;
	unregister_hw_breakpoint(breakpoint->event);
	breakpoint->event = NULL;
	breakpoint->address = address;
	if (!address)
		return;
	hw_breakpoint_init(&attr);
	attr.bp_addr = address;
	attr.bp_type = HW_BREAKPOINT_X;
	attr.bp_len = sizeof(long);
	attr.exclude_kernel = true;
	event = register_user_hw_breakpoint(&attr, on_breakpoint, breakpoint, task);
	if (!IS_ERR(event))
		breakpoint->event = event;
	else if (PTR_ERR(event) != -ESRCH)
		report_failure(breakpoint, task, PTR_ERR(event));
}

static struct thread_breakpoints *find_thread(struct ipt_sideband *sideband,
					      const struct task_struct *task)
{
	struct thread_breakpoints *thread;

	lockdep_assert_held(&sideband->triggers_lock);
	hash_for_each_possible(sideband->breakpoints, thread, node, (unsigned long)task)
		if (thread->task == task)
			return thread;
	return NULL;
}

static struct thread_breakpoints *add_thread(struct ipt_sideband *sideband,
					     struct task_struct *task)
{
	struct thread_breakpoints *thread = kzalloc(sizeof(*thread), GFP_KERNEL_ACCOUNT);

	if (!thread)
		return NULL;
	thread->task = get_task_struct(task);
	for (unsigned int n = 0; n < IPT_MAX_TRIGGERS; n++)
		thread->list[n] = (struct breakpoint){ .sideband = sideband, .trigger = n };
	hash_add(sideband->breakpoints, &thread->node, (unsigned long)task);
	return thread;
}

static void remove_thread(struct thread_breakpoints *thread)
{
	for (unsigned int n = 0; n < IPT_MAX_TRIGGERS; n++)
		unregister_hw_breakpoint(thread->list[n].event);
	hash_del(&thread->node);
	put_task_struct(thread->task);
	kfree(thread);
}

/* Fill in where @task's breakpoints should be, and return true if some are elsewhere. */
static bool needs_update(struct ipt_sideband *sideband, const struct task_struct *task,
			 u64 *addresses)
{
	const struct thread_breakpoints *present = find_thread(sideband, task);
	struct ipt_places places = {};
	const struct ipt_thread *thread;
	bool differs = false;

	rcu_read_lock();
	thread = READ_ONCE(task->flags) & PF_EXITING ? NULL : ipt_sideband_thread(sideband, task);
	if (thread)
		ipt_thread_get_places(thread, &places);
	rcu_read_unlock();
	for (unsigned int n = 0; n < IPT_MAX_TRIGGERS; n++) {
		addresses[n] = sideband->config.triggers[n];
		if (!addresses[n])
			addresses[n] = places.slots[IPT_MAX_RANGES + n].start;
		if (!thread || test_bit(n, &sideband->disarmed))
			addresses[n] = 0;
		differs |= addresses[n] != (present ? present->list[n].address : 0);
	}
	return differs;
}

/* Return false without memory. */
static bool update_thread(struct ipt_sideband *sideband, struct task_struct *task,
			  const u64 *addresses)
{
	struct thread_breakpoints *thread = find_thread(sideband, task);

	if (!thread)
		thread = add_thread(sideband, task);
	if (!thread) {
		ipt_queue_lose(sideband, -ENOMEM);
		return false;
	}
	for (unsigned int n = 0; n < IPT_MAX_TRIGGERS; n++)
		move_breakpoint(&thread->list[n], task, addresses[n]);
	return true;
}

void ipt_triggers_update_thread(struct ipt_sideband *sideband, struct task_struct *task)
{
	u64 addresses[IPT_MAX_TRIGGERS];

	mutex_lock(&sideband->triggers_lock);
	if (needs_update(sideband, task, addresses))
		update_thread(sideband, task, addresses);
	mutex_unlock(&sideband->triggers_lock);
}

/* Return a reference to a thread of @task's process that needs an update, or NULL. */
static struct task_struct *find_outdated(struct ipt_sideband *sideband, struct task_struct *task,
					 u64 *addresses)
{
	struct task_struct *thread, *found = NULL;

	rcu_read_lock();
	for_each_thread(task, thread) {
		if (needs_update(sideband, thread, addresses)) {
			found = get_task_struct(thread);
			break;
		}
	}
	rcu_read_unlock();
	return found;
}

void ipt_triggers_update_process(struct ipt_sideband *sideband, struct task_struct *task)
{
	u64 addresses[IPT_MAX_TRIGGERS];
	struct task_struct *thread;
	bool goes_on = true;

	if (!READ_ONCE(sideband->has_triggers))
		return;
	mutex_lock(&sideband->triggers_lock);
	while (goes_on && (thread = find_outdated(sideband, task, addresses))) {
		goes_on = update_thread(sideband, thread, addresses);
		put_task_struct(thread);
	}
	mutex_unlock(&sideband->triggers_lock);
}

void ipt_triggers_remove(struct ipt_sideband *sideband)
{
	struct thread_breakpoints *thread;

	if (!READ_ONCE(sideband->has_triggers))
		return;
	mutex_lock(&sideband->triggers_lock);
	thread = find_thread(sideband, current);
	if (thread)
		remove_thread(thread);
	mutex_unlock(&sideband->triggers_lock);
}

void ipt_triggers_close(struct ipt_sideband *sideband)
{
	struct thread_breakpoints *thread;
	struct hlist_node *next;
	int bucket;

	mutex_lock(&sideband->triggers_lock);
	hash_for_each_safe(sideband->breakpoints, bucket, next, thread, node)
		remove_thread(thread);
	mutex_unlock(&sideband->triggers_lock);
}
