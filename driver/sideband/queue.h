/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A sideband's queue of records, and the tasks' waits for the reader.
 *
 * Records are numbered as they are added, and the reader answers them in that order. So a task
 * waits for a number, and holds nothing of its record.
 */
#ifndef IPT_SIDEBAND_QUEUE_H
#define IPT_SIDEBAND_QUEUE_H

#include <linux/module.h>
#include <linux/path.h>

#include "state.h"

/* Beyond this many unread records, each of which can pin a file, they are lost. */
#define IPT_MOST_ENTRIES 4096

/**
 * struct ipt_entry - A record, with what the reader can ask about it
 * @link: its place in the queue
 * @number: its number, once it has been added
 * @record: what the reader gets, without its text
 * @name: the text, unless there is a @path
 * @path: the mapped file, with a reference; or zeroed. The open file is not kept, since one such
 *	as an io_uring can hold the session's own descriptor, and neither would ever be closed.
 * @inode: with @path, a hash that stands for the mapped inode
 * @content: with @path, a hash of that inode's size and time of last write
 * @thread: with @path, who has mapped it, with a reference
 * @may_read_memory: with @path, whether the opener may read that thread's memory
 * @is_urgent: whether the reader is to be woken for it
 * @is_scanned: whether the reader has asked for it. It then does not count towards the limit.
 */
struct ipt_entry {
	struct list_head link;
	u64 number;
	struct ipt_sideband_record record;
	char name[MODULE_NAME_LEN];
	struct path path;
	u64 inode;
	u64 content;
	struct pid *thread;
	bool may_read_memory;
	bool is_urgent;
	bool is_scanned;
};

/**
 * ipt_entry_new() - Begin a record
 * @sideband: the sideband
 * @task: whom it is about
 * @type: an IPT_RECORD_ value
 * @gfp: how to allocate
 *
 * Context: As @gfp allows.
 * Return: The entry. It is NULL if the opener cannot see @task, or without memory, which counts as
 * a loss.
 */
struct ipt_entry *ipt_entry_new(struct ipt_sideband *sideband, struct task_struct *task, u16 type,
				gfp_t gfp);

/**
 * ipt_entry_free() - Free an entry that is in no queue, and drop its references
 * @entry: may be NULL
 *
 * Context: Process if it has a path, and otherwise any but NMI.
 */
void ipt_entry_free(struct ipt_entry *entry);

/**
 * ipt_queue_add() - Give a record its time, and hand it to the reader
 * @sideband: the sideband
 * @entry: is the queue's from now on
 *
 * Context: Process if @entry has a path, and otherwise any but NMI and the scheduler.
 * Return: The number to wait for if the record has IPT_RECORD_WAITS and was not lost; or else 0.
 */
u64 ipt_queue_add(struct ipt_sideband *sideband, struct ipt_entry *entry);

/**
 * ipt_queue_lose() - Note that a record could not be made
 * @sideband: the sideband
 * @error: why, as a negative errno
 *
 * Context: Any but NMI and the scheduler.
 */
void ipt_queue_lose(struct ipt_sideband *sideband, int error);

/**
 * ipt_queue_may_wait() - Tell whether the calling task is to wait for answers
 * @sideband: the sideband
 *
 * Context: Any but NMI.
 * Return: IPT_RECORD_WAITS if so, and 0 if not.
 */
u16 ipt_queue_may_wait(struct ipt_sideband *sideband);

/**
 * ipt_queue_backlog() - Find out whether the calling task should let the reader catch up
 * @sideband: the sideband
 *
 * Context: Any but NMI.
 * Return: The number to wait for if the queue is half full; or else 0.
 */
u64 ipt_queue_backlog(struct ipt_sideband *sideband);

/**
 * ipt_queue_wait() - Sleep until a record is answered, the time is up or the sideband is closed
 * @sideband: the sideband
 * @number: from ipt_queue_add(). With 0 this returns at once.
 *
 * Context: Process, with no lock that the reader takes. A fatal signal ends the wait. No signal
 * reaches a task that is exiting, so its wait has a short limit.
 */
void ipt_queue_wait(struct ipt_sideband *sideband, u64 number);

/**
 * ipt_queue_peek() - Look at the next record
 * @sideband: the sideband
 * @loss: is filled in if the next record is one of a loss
 *
 * Context: read_lock held.
 * Return: An entry of the queue, @loss, or NULL if there is no record.
 */
struct ipt_entry *ipt_queue_peek(struct ipt_sideband *sideband, struct ipt_entry *loss);

/**
 * ipt_queue_take() - Make the result of ipt_queue_peek() the record that awaits an answer
 * @sideband: has no such record
 * @entry: that result
 *
 * Context: read_lock held.
 */
void ipt_queue_take(struct ipt_sideband *sideband, struct ipt_entry *entry);

/**
 * ipt_queue_finish() - Free the record that awaits an answer, if any, and let its task go on
 * @sideband: the sideband
 *
 * Context: read_lock held.
 */
void ipt_queue_finish(struct ipt_sideband *sideband);

/**
 * ipt_queue_close() - Take no more records, free all, and end every wait
 * @sideband: a sideband whose reader makes no more requests
 *
 * Context: Process.
 */
void ipt_queue_close(struct ipt_sideband *sideband);

#endif
