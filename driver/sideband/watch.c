// SPDX-License-Identifier: GPL-2.0
/*
 * A probe cannot sleep. It queues what it can tell at once, and leaves mappings, breakpoints and
 * waits to deferred work. These probes run before those of session/sched.c, so that a record of an
 * exec is older than its task event, and an exiting thread is still found in its target.
 */
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <trace/events/sched.h>
#include <trace/events/signal.h>
#include <trace/events/task.h>

#include "../compat.h"
#include "../task/tracepoints.h"
#include "defer.h"
#include "mappings.h"
#include "queue.h"
#include "syscalls.h"
#include "triggers.h"
#include "watch.h"

/* The sidebands that cover all tasks or report modules. Readers use RCU, or the mutex. */
static LIST_HEAD(machine_sidebands);
static DEFINE_MUTEX(machine_lock);

typedef void (*tell_fn)(struct ipt_sideband *sideband, struct task_struct *task,
			const void *argument);

/* Call @tell for each sideband that covers @task. */
static void tell_sidebands(struct task_struct *task, tell_fn tell, const void *argument)
{
	struct ipt_sideband *sideband;
	struct ipt_thread *thread;

	rcu_read_lock();
	thread = ipt_thread_find(task);
	/* Pairs with the cmpxchg() in ipt_watch_add(). */
	sideband = thread ? smp_load_acquire(&thread->target->sideband) : NULL;
	if (sideband)
		tell(sideband, task, argument);
	list_for_each_entry_rcu(sideband, &machine_sidebands, link)
		if (sideband->covers_all)
			tell(sideband, task, argument);
	rcu_read_unlock();
}

/* Have the task wait from a probe. This takes two steps, for the reason at ipt_defer_wait(). */
static void queue_wait(struct ipt_sideband *sideband, u64 number, u64 unused)
{
	ipt_defer_wait(sideband, number);
}

/* Keep a task that makes threads or names faster than they are read from filling the queue. */
static void throttle(struct ipt_sideband *sideband)
{
	u64 number = sideband->covers_all ? 0 : ipt_queue_backlog(sideband);

	if (number && ipt_sideband_covers(sideband, current) && ipt_queue_may_wait(sideband))
		ipt_defer(sideband, queue_wait, number, 0);
}

static void add_named(struct ipt_sideband *sideband, struct task_struct *task, u16 type,
		      const char *name, pid_t parent)
{
	struct ipt_entry *entry = ipt_entry_new(sideband, task, type, GFP_ATOMIC);

	if (!entry)
		return;
	strscpy(entry->name, name, TASK_COMM_LEN);
	entry->record.parent = parent;
	ipt_queue_add(sideband, entry);
}

static void tell_fork(struct ipt_sideband *sideband, struct task_struct *parent,
		      const void *argument)
{
	struct task_struct *child = (struct task_struct *)argument;

	add_named(sideband, child,
		  same_thread_group(parent, child) ? IPT_RECORD_NAME : IPT_RECORD_FORK, child->comm,
		  task_tgid_nr_ns(parent, sideband->pid_ns));
	throttle(sideband);
}

static void on_fork(void *unused, struct task_struct *parent, struct task_struct *child)
{
	tell_sidebands(parent, tell_fork, child);
}

static void report_program(struct ipt_sideband *sideband, u64 start, u64 end)
{
	/* perf may have ended the old program's breakpoints, even those that are to stay in place. */
	ipt_triggers_remove(sideband);
	ipt_mappings_report(sideband, start, end);
}

static void tell_exec(struct ipt_sideband *sideband, struct task_struct *task, const void *unused)
{
	add_named(sideband, task, IPT_RECORD_EXEC, task->comm, 0);
	ipt_defer(sideband, report_program, 0, TASK_SIZE_MAX);
}

static void on_exec(void *unused, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *program)
{
	tell_sidebands(task, tell_exec, NULL);
}

static void remove_triggers(struct ipt_sideband *sideband, u64 unused, u64 also_unused)
{
	ipt_triggers_remove(sideband);
}

static void tell_exit(struct ipt_sideband *sideband, struct task_struct *task, const void *unused)
{
	struct ipt_entry *entry = ipt_entry_new(sideband, task, IPT_RECORD_EXIT, GFP_ATOMIC);

	if (READ_ONCE(sideband->has_triggers))
		ipt_defer(sideband, remove_triggers, 0, 0);
	if (!entry)
		return;
	entry->record.code = task->exit_code;
	entry->record.flags = atomic_read(&task->signal->live) ? 0 : IPT_RECORD_IS_LAST;
	ipt_queue_add(sideband, entry);
}

static IPT_EXIT_PROBE(on_exit)
{
	tell_sidebands(task, tell_exit, NULL);
}

static void tell_name(struct ipt_sideband *sideband, struct task_struct *task, const void *name)
{
	add_named(sideband, task, IPT_RECORD_NAME, name, 0);
	throttle(sideband);
}

/* The name that an exec gives belongs to the new program, and comes with its record. */
static void on_rename(void *unused, struct task_struct *task, const char *name)
{
	if (!task->in_execve)
		tell_sidebands(task, tell_name, name);
}

static bool has_fault_address(const struct kernel_siginfo *info)
{
	int number = info->si_signo;

	return info->si_code > SI_USER && info->si_code < SI_KERNEL &&
	       (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
		number == SIGTRAP);
}

/* The thread's next task work runs late in its exit, but before its parent can learn of that. */
static void tell_signal(struct ipt_sideband *sideband, struct task_struct *task,
			const void *argument)
{
	struct ipt_entry *entry = ipt_entry_new(sideband, task, IPT_RECORD_SIGNAL, GFP_ATOMIC);
	const struct kernel_siginfo *info = argument;
	u64 number;

	if (!entry)
		return;
	entry->record.code = info->si_signo;
	entry->record.detail = info->si_code;
	entry->record.start = has_fault_address(info) ? (uintptr_t)info->si_addr : 0;
	if (sig_kernel_coredump(info->si_signo)) {
		entry->is_urgent = true;
		entry->record.flags = IPT_RECORD_DUMPS_CORE;
		if ((sideband->config.flags & IPT_SIDEBAND_HOLD_CRASHES) && !sideband->covers_all)
			entry->record.flags |= ipt_queue_may_wait(sideband);
	}
	number = ipt_queue_add(sideband, entry);
	if (number)
		ipt_defer(sideband, queue_wait, number, 0);
}

/*
 * This runs under siglock. A SIGKILL is left to the exit status, since it is also how the kernel
 * ends the other threads of any process that exits.
 */
static void on_signal(void *unused, int number, struct kernel_siginfo *info,
		      struct k_sigaction *action)
{
	if (number != SIGKILL && action->sa.sa_handler == SIG_DFL && !sig_kernel_ignore(number) &&
	    !sig_kernel_stop(number) && !(current->signal->flags & SIGNAL_UNKILLABLE))
		tell_sidebands(current, tell_signal, info);
}

static void add_triggers(struct ipt_sideband *sideband, u64 unused, u64 also_unused)
{
	ipt_triggers_update_thread(sideband, current);
}

static void tell_syscall(struct ipt_sideband *sideband, struct task_struct *task,
			 const void *argument)
{
	const struct ipt_syscall_effect *effect = argument;

	if (!effect->is_new_task)
		ipt_defer(sideband, ipt_mappings_report, effect->start, effect->end);
	else if (READ_ONCE(sideband->has_triggers))
		ipt_defer(sideband, add_triggers, 0, 0);
}

static noinline void report_syscall(struct pt_regs *regs, long result)
{
	struct ipt_syscall_effect effect;

	if (ipt_syscall_effect(regs, result, &effect))
		tell_sidebands(current, tell_syscall, &effect);
}

/* Every task on the machine comes here after each of its system calls. */
static void on_syscall_exit(void *unused, struct pt_regs *regs, long result)
{
	if (ipt_syscall_kind(regs) != IPT_SYSCALL_OTHER)
		report_syscall(regs, result);
}

static struct ipt_probe probe_list[] = {
	{ .name = "sched_process_exit", .function = on_exit },
	{ .name = "sched_process_exec", .function = on_exec },
	{ .name = "sched_process_fork", .function = on_fork },
	{ .name = "task_rename", .function = on_rename },
	{ .name = "signal_deliver", .function = on_signal },
	{ .name = "sys_exit", .function = on_syscall_exit },
};

static struct ipt_probes probes = { probe_list, ARRAY_SIZE(probe_list),
				    TRACEPOINT_DEFAULT_PRIO + 1 };

/**
 * struct module_wait - An answer that the loader of a module waits for
 * @link: its place in the loader's list
 * @sideband: with a reference
 * @number: as for ipt_queue_wait()
 */
struct module_wait {
	struct list_head link;
	struct ipt_sideband *sideband;
	u64 number;
};

static void tell_module(struct ipt_sideband *sideband, const struct module *module,
			struct list_head *waits)
{
	struct ipt_entry *entry = ipt_entry_new(sideband, current, IPT_RECORD_MODULE, GFP_KERNEL);
	struct module_wait *wait;
	u64 number;

	if (!entry)
		return;
	wait = kmalloc(sizeof(*wait), GFP_KERNEL);
	strscpy(entry->name, module->name, sizeof(entry->name));
	entry->record.flags = wait ? ipt_queue_may_wait(sideband) : 0;
	entry->is_urgent = true;
	number = ipt_queue_add(sideband, entry);
	if (!wait)
		return;
	refcount_inc(&sideband->references);
	*wait = (struct module_wait){ .sideband = sideband, .number = number };
	list_add(&wait->link, waits);
}

static int on_module(struct notifier_block *block, unsigned long state, void *module)
{
	struct module_wait *wait, *next;
	struct ipt_sideband *sideband;
	LIST_HEAD(waits);

	if (state != MODULE_STATE_COMING)
		return NOTIFY_DONE;
	mutex_lock(&machine_lock);
	list_for_each_entry(sideband, &machine_sidebands, link)
		if (sideband->config.flags & IPT_SIDEBAND_MODULES)
			tell_module(sideband, module, &waits);
	mutex_unlock(&machine_lock);
	list_for_each_entry_safe(wait, next, &waits, link) {
		ipt_queue_wait(wait->sideband, wait->number);
		ipt_sideband_put(wait->sideband);
		kfree(wait);
	}
	return NOTIFY_OK;
}

/* It comes last, since the other notifiers patch the module's static keys and calls. */
static struct notifier_block module_notifier = { .notifier_call = on_module, .priority = INT_MIN };

static bool is_for_machine(const struct ipt_sideband *sideband)
{
	return sideband->covers_all || (sideband->config.flags & IPT_SIDEBAND_MODULES);
}

int ipt_watch_add(struct ipt_sideband *sideband, struct ipt_target *target)
{
	int error = ipt_probes_get(&probes);

	if (error)
		return error;
	if (target && cmpxchg(&target->sideband, NULL, sideband)) {
		ipt_probes_put(&probes);
		return -EBUSY;
	}
	if (is_for_machine(sideband)) {
		mutex_lock(&machine_lock);
		list_add_rcu(&sideband->link, &machine_sidebands);
		mutex_unlock(&machine_lock);
	}
	return 0;
}

void ipt_watch_remove(struct ipt_sideband *sideband, struct ipt_target *target)
{
	if (target)
		WRITE_ONCE(target->sideband, NULL);
	if (is_for_machine(sideband)) {
		mutex_lock(&machine_lock);
		list_del_rcu(&sideband->link);
		mutex_unlock(&machine_lock);
	}
	ipt_probes_put(&probes);
	synchronize_rcu();
}

int ipt_watch_init(void)
{
	/* These stop the build on a kernel whose tracepoints have other parameters. */
	check_trace_callback_type_sched_process_exit(on_exit);
	check_trace_callback_type_sched_process_exec(on_exec);
	check_trace_callback_type_sched_process_fork(on_fork);
	check_trace_callback_type_task_rename(on_rename);
	check_trace_callback_type_signal_deliver(on_signal);
	return ipt_probes_find(&probes) ?: register_module_notifier(&module_notifier);
}

void ipt_watch_exit(void)
{
	unregister_module_notifier(&module_notifier);
}
