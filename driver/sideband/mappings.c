// SPDX-License-Identifier: GPL-2.0
/*
 * Records are queued with mmap_lock held, so they come in the order in which the mappings changed.
 * The CPUs are told only afterwards, so each task event is later than the records that it stands for.
 */
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>

#include "../session/cpu.h"
#include "defer.h"
#include "files.h"
#include "mappings.h"
#include "triggers.h"

/**
 * struct report - The records of one process that are being made
 * @sideband: who gets the records
 * @task: a thread of the process
 * @mm: its address space
 * @is_scan: whether the reader has asked, and forgets all that it knew of the process
 * @may_wait: whether the calling task is to wait for answers
 * @needs_task_event: whether a record needs its place in the trace of each CPU
 * @awaited: the number of the latest record that the calling task is to wait for, or 0
 */
struct report {
	struct ipt_sideband *sideband;
	struct task_struct *task;
	struct mm_struct *mm;
	bool is_scan;
	bool may_wait;
	bool needs_task_event;
	u64 awaited;
};

static struct ipt_entry *new_entry(struct report *report, struct task_struct *task, u16 type,
				   gfp_t gfp)
{
	struct ipt_entry *entry = ipt_entry_new(report->sideband, task, type, gfp);

	/* The trace is cut at a record that is lost too, so that the loss has its place. */
	report->needs_task_event = true;
	if (entry)
		entry->is_scanned = report->is_scan;
	return entry;
}

static u16 flags_of(const struct vm_area_struct *vma)
{
	return (vma->vm_flags & VM_WRITE ? IPT_RECORD_WRITABLE : 0) |
	       (vma->vm_flags & VM_MAYSHARE ? IPT_RECORD_SHARED : 0) |
	       (vma->vm_flags & VM_GROWSDOWN ? IPT_RECORD_STACK : 0) |
	       (vma->vm_file && vma->anon_vma ? IPT_RECORD_WRITTEN : 0);
}

static void report_code(struct report *report, u64 start, u64 end)
{
	for (struct vm_area_struct *vma = find_vma(report->mm, start); vma && vma->vm_start < end;
	     vma = find_vma(report->mm, vma->vm_end)) {
		struct ipt_entry *entry = NULL;

		if (vma->vm_flags & VM_EXEC)
			entry = new_entry(report, report->task, IPT_RECORD_CODE,
					  GFP_KERNEL_ACCOUNT);
		if (!entry)
			continue;
		entry->record.start = max_t(u64, start, vma->vm_start);
		entry->record.end = min_t(u64, end, vma->vm_end);
		entry->record.flags = flags_of(vma);
		entry->is_urgent = ipt_files_describe(report->sideband, entry, report->task, vma);
		if (entry->is_urgent)
			entry->record.flags |= IPT_RECORD_IS_NEW |
					       (report->may_wait ? IPT_RECORD_WAITS : 0);
		report->awaited = ipt_queue_add(report->sideband, entry) ?: report->awaited;
		cond_resched();
	}
}

static void report_range(struct report *report, unsigned int slot, u64 start, u64 end)
{
	struct ipt_entry *entry =
		new_entry(report, report->task, IPT_RECORD_RANGE, GFP_KERNEL_ACCOUNT);

	if (!entry)
		return;
	entry->record.code = slot;
	entry->record.start = end ? start : IPT_UNMAPPED;
	entry->record.end = end ?: IPT_UNMAPPED + 1;
	ipt_queue_add(report->sideband, entry);
}

static void report_repeated(struct report *report, unsigned int slot)
{
	struct ipt_entry *entry =
		new_entry(report, report->task, IPT_RECORD_NO_SLOT, GFP_KERNEL_ACCOUNT);

	if (!entry)
		return;
	entry->record.code = slot;
	entry->record.detail = EEXIST;
	ipt_queue_add(report->sideband, entry);
}

/* Give all threads of the process @places, and leave in @old those that they had. */
static void set_places(struct report *report, const struct ipt_places *places,
		       struct ipt_places *old)
{
	struct task_struct *task;

	*old = *places;
	rcu_read_lock();
	spin_lock_irq(&ipt_target_lock);
	for_each_thread(report->task, task) {
		struct ipt_thread *thread = ipt_sideband_thread(report->sideband, task);

		/* After an exec, the thread has another address space than the one that was read. */
		if (!thread || READ_ONCE(task->mm) != report->mm ||
		    !memcmp(&thread->places, places, sizeof(*places)))
			continue;
		*old = thread->places;
		ipt_thread_set_places(thread, places);
	}
	spin_unlock_irq(&ipt_target_lock);
	rcu_read_unlock();
}

static void place_slots(struct report *report)
{
	struct ipt_sideband *sideband = report->sideband;
	struct ipt_places places, old;
	unsigned long repeated;

	if (!READ_ONCE(sideband->has_slots))
		return;
	mutex_lock(&sideband->files_lock);
	repeated = ipt_files_find_places(sideband, report->mm, &places);
	set_places(report, &places, &old);
	if (report->is_scan)
		old = (struct ipt_places){};
	for (unsigned int n = 0; n < IPT_MAX_RANGES; n++)
		if (memcmp(&old.slots[n], &places.slots[n], sizeof(*old.slots)))
			report_range(report, n, places.slots[n].start, places.slots[n].end);
	for (unsigned int n = 0; n < IPT_SLOTS; n++)
		if (repeated & BIT(n))
			report_repeated(report, n);
	mutex_unlock(&sideband->files_lock);
}

static void report_name(struct report *report, struct task_struct *task, u16 type, gfp_t gfp)
{
	struct ipt_entry *entry = new_entry(report, task, type, gfp);

	if (!entry)
		return;
	memcpy(entry->name, task->comm, TASK_COMM_LEN);
	ipt_queue_add(report->sideband, entry);
}

/* A scan has no limit but the quota. The records of the one before have all been read. */
static int begin_scan(struct report *report)
{
	struct ipt_sideband *sideband = report->sideband;
	u64 most = report->mm->map_count + get_nr_threads(report->task) + 2 * IPT_SLOTS;
	int error = 0;

	ipt_quota_return(&sideband->scan_charge);
	if (!sideband->rights.unlimited)
		error = ipt_quota_charge(&sideband->scan_charge, sideband->rights.opener->uid,
					 most * sizeof(struct ipt_entry));
	if (!error)
		report_name(report, report->task->group_leader, IPT_RECORD_PROCESS,
			    GFP_KERNEL_ACCOUNT);
	return error;
}

/* Report the code from @start to @end, which may be none, and bring the slots up to date. */
static int report_memory(struct report *report, u64 start, u64 end)
{
	int error;

	if (mmap_read_lock_killable(report->mm))
		return -EINTR;
	error = report->is_scan ? begin_scan(report) : 0;
	if (!error) {
		report_code(report, start, end);
		place_slots(report);
	}
	mmap_read_unlock(report->mm);
	return error;
}

static void update_threads(const struct report *report)
{
	ipt_triggers_update_process(report->sideband, report->task);
	if (report->needs_task_event)
		ipt_cpu_renew_process(report->task);
}

void ipt_mappings_report(struct ipt_sideband *sideband, u64 start, u64 end)
{
	struct report report = { .sideband = sideband, .task = current, .mm = current->mm };

	/* One slow reader must not hold up every program on the machine. */
	report.may_wait = !sideband->covers_all && ipt_queue_may_wait(sideband);
	if (!report.mm || !ipt_sideband_covers(sideband, current) ||
	    report_memory(&report, start, end))
		return;
	update_threads(&report);
	if (report.may_wait)
		ipt_defer_wait(sideband, max(report.awaited, ipt_queue_backlog(sideband)));
}

void ipt_mappings_place(struct ipt_sideband *sideband, struct task_struct *task)
{
	struct report report = { .sideband = sideband, .task = task, .mm = get_task_mm(task) };
	bool is_in_exec;

	if (!report.mm)
		return;
	/*
	 * An exec that raises privileges has its new memory before the probe ends the cover, and
	 * clears in_execve after that. So they are read in the opposite order.
	 */
	is_in_exec = task->in_execve;
	smp_rmb(); /* See above. */
	if (!is_in_exec && ipt_sideband_covers(sideband, task) && !report_memory(&report, 0, 0))
		update_threads(&report);
	mmput(report.mm);
}

/* Return a reference to a covered thread that has memory. The first can exit before the others. */
static struct task_struct *find_live_thread(struct ipt_sideband *sideband, pid_t pid)
{
	struct task_struct *process, *task, *found = NULL;

	rcu_read_lock();
	process = pid_task(find_vpid(pid), PIDTYPE_TGID);
	if (process) {
		for_each_thread(process, task) {
			if (READ_ONCE(task->mm) && ipt_sideband_covers(sideband, task)) {
				found = get_task_struct(task);
				break;
			}
		}
	}
	rcu_read_unlock();
	return found;
}

static void report_thread_names(struct report *report)
{
	struct task_struct *task;

	rcu_read_lock();
	for_each_thread(report->task, task)
		if (!thread_group_leader(task))
			report_name(report, task, IPT_RECORD_NAME, GFP_ATOMIC);
	rcu_read_unlock();
}

/* exec_update_lock keeps a program with more rights from taking the process's place meanwhile. */
static int scan_thread(struct report *report)
{
	struct rw_semaphore *exec_lock = &report->task->signal->exec_update_lock;
	int error = -EPERM;

	if (down_read_killable(exec_lock))
		return -EINTR;
	if (ipt_permit_task(&report->sideband->rights, report->task)) {
		report->mm = get_task_mm(report->task);
		error = report->mm ? report_memory(report, 0, TASK_SIZE_MAX) : -ESRCH;
	}
	up_read(exec_lock);
	if (report->mm)
		mmput(report->mm);
	if (error)
		return error;
	report_thread_names(report);
	update_threads(report);
	return 0;
}

int ipt_mappings_scan(struct ipt_sideband *sideband, pid_t pid)
{
	struct report report = { .sideband = sideband, .is_scan = true };
	int error;

	if (sideband->scanned_count || READ_ONCE(sideband->entry_count) >= IPT_MOST_ENTRIES)
		return -ENOSPC;
	report.task = find_live_thread(sideband, pid);
	if (!report.task)
		return -ESRCH;
	error = scan_thread(&report);
	put_task_struct(report.task);
	return error;
}
