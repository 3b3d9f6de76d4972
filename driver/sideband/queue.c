// SPDX-License-Identifier: GPL-2.0
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <asm/tsc.h>

#include "../compat.h"
#include "queue.h"

/* A wake-up costs as much as many records, so one that nobody waits for is left until this many. */
#define WATERMARK (IPT_MOST_ENTRIES / 8)
#define LONGEST_WAIT_IN_EXIT (5 * HZ)

struct ipt_entry *ipt_entry_new(struct ipt_sideband *sideband, struct task_struct *task, u16 type,
				gfp_t gfp)
{
	pid_t pid = task_tgid_nr_ns(task, sideband->pid_ns);
	struct ipt_entry *entry;

	if (!pid && type != IPT_RECORD_MODULE)
		return NULL;
	entry = kzalloc(sizeof(*entry), gfp | __GFP_NOWARN);
	if (!entry) {
		ipt_queue_lose(sideband, -ENOMEM);
		return NULL;
	}
	entry->record.type = type;
	entry->record.pid = pid;
	entry->record.tid = task_pid_nr_ns(task, sideband->pid_ns);
	return entry;
}

void ipt_entry_free(struct ipt_entry *entry)
{
	if (!entry)
		return;
	if (entry->path.dentry)
		path_put(&entry->path);
	put_pid(entry->thread);
	kfree(entry);
}

static void wake_reader(struct ipt_sideband *sideband)
{
	lockdep_assert_held(&sideband->lock);
	if (sideband->is_urgent || !sideband->readers)
		return;
	WRITE_ONCE(sideband->is_urgent, true);
	wake_up_all(sideband->readers);
}

static void begin_loss(struct ipt_sideband *sideband, int error)
{
	if (!sideband->lost_error) {
		sideband->lost_error = error;
		sideband->lost_tsc = rdtsc_ordered();
	}
	wake_reader(sideband);
}

void ipt_queue_lose(struct ipt_sideband *sideband, int error)
{
	unsigned long flags;

	spin_lock_irqsave(&sideband->lock, flags);
	begin_loss(sideband, error);
	spin_unlock_irqrestore(&sideband->lock, flags);
}

u64 ipt_queue_add(struct ipt_sideband *sideband, struct ipt_entry *entry)
{
	bool waits = entry->record.flags & IPT_RECORD_WAITS;
	unsigned long flags;
	u64 number = 0;

	spin_lock_irqsave(&sideband->lock, flags);
	if (sideband->entry_count >= IPT_MOST_ENTRIES && !entry->is_scanned)
		begin_loss(sideband, -ENOBUFS);
	if (sideband->readers && !sideband->lost_error) {
		entry->record.tsc = rdtsc_ordered();
		number = entry->number = ++sideband->added;
		list_add_tail(&entry->link, &sideband->entries);
		if (entry->is_scanned)
			sideband->scanned_count++;
		else
			sideband->entry_count++;
		if (sideband->entry_count >= WATERMARK || entry->is_urgent || waits)
			wake_reader(sideband);
	}
	spin_unlock_irqrestore(&sideband->lock, flags);
	if (!number)
		ipt_entry_free(entry);
	return waits ? number : 0;
}

u16 ipt_queue_may_wait(struct ipt_sideband *sideband)
{
	if (!sideband->config.wait_ms || READ_ONCE(sideband->is_behind) ||
	    task_tgid(current) == sideband->reader)
		return 0;
	return ipt_permit_hold(&sideband->rights, current) ? IPT_RECORD_WAITS : 0;
}

u64 ipt_queue_backlog(struct ipt_sideband *sideband)
{
	if (READ_ONCE(sideband->entry_count) < IPT_MOST_ENTRIES / 2)
		return 0;
	return READ_ONCE(sideband->added);
}

static bool is_answered(const struct ipt_sideband *sideband, u64 number)
{
	return READ_ONCE(sideband->answered) >= number || !ipt_sideband_is_open(sideband);
}

void ipt_queue_wait(struct ipt_sideband *sideband, u64 number)
{
	u32 wait_ms = sideband->config.wait_ms;
	long left = wait_ms == IPT_WAIT_FOR_EVER ? MAX_SCHEDULE_TIMEOUT : msecs_to_jiffies(wait_ms);
	DEFINE_WAIT(wait);

	if (!number)
		return;
	if (current->flags & PF_EXITING)
		left = min_t(long, left, LONGEST_WAIT_IN_EXIT);
	for (;;) {
		prepare_to_wait(&sideband->answers, &wait, IPT_TASK_HELD);
		if (!left || is_answered(sideband, number) || fatal_signal_pending(current))
			break;
		left = freezable_schedule_timeout(left);
	}
	finish_wait(&sideband->answers, &wait);
	/* A reader that is stopped or stuck costs its tasks one wait, and not one for each record. */
	spin_lock_irq(&sideband->lock);
	if (!left && wait_ms != IPT_WAIT_FOR_EVER && !is_answered(sideband, number))
		WRITE_ONCE(sideband->is_behind, true);
	spin_unlock_irq(&sideband->lock);
}

struct ipt_entry *ipt_queue_peek(struct ipt_sideband *sideband, struct ipt_entry *loss)
{
	struct ipt_entry *entry;

	spin_lock_irq(&sideband->lock);
	entry = list_first_entry_or_null(&sideband->entries, typeof(*entry), link);
	if (!entry && sideband->lost_error) {
		entry = loss;
		*loss = (struct ipt_entry){ .record = { .type = IPT_RECORD_LOST,
							.code = -sideband->lost_error,
							.tsc = sideband->lost_tsc } };
	} else if (!entry) {
		WRITE_ONCE(sideband->is_urgent, false);
		WRITE_ONCE(sideband->is_behind, false);
	}
	spin_unlock_irq(&sideband->lock);
	return entry;
}

void ipt_queue_take(struct ipt_sideband *sideband, struct ipt_entry *entry)
{
	spin_lock_irq(&sideband->lock);
	if (entry->record.type == IPT_RECORD_LOST) {
		sideband->lost_error = 0;
	} else {
		list_del(&entry->link);
		if (entry->is_scanned)
			sideband->scanned_count--;
		else
			sideband->entry_count--;
		sideband->latest = entry;
	}
	spin_unlock_irq(&sideband->lock);
}

void ipt_queue_finish(struct ipt_sideband *sideband)
{
	if (!sideband->latest)
		return;
	spin_lock_irq(&sideband->lock);
	WRITE_ONCE(sideband->answered, sideband->latest->number);
	spin_unlock_irq(&sideband->lock);
	wake_up_all(&sideband->answers);
	ipt_entry_free(sideband->latest);
	sideband->latest = NULL;
}

void ipt_queue_close(struct ipt_sideband *sideband)
{
	struct ipt_entry *entry, *next;

	spin_lock_irq(&sideband->lock);
	WRITE_ONCE(sideband->readers, NULL);
	spin_unlock_irq(&sideband->lock);
	wake_up_all(&sideband->answers);
	ipt_entry_free(sideband->latest);
	list_for_each_entry_safe(entry, next, &sideband->entries, link)
		ipt_entry_free(entry);
}
