/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A sideband tells a session's reader what the traced tasks do to their code and their names, and
 * how they end. The driver only reports and waits; docs/driver.md follows a record on its way.
 *
 * The session has one reference, and each piece of deferred work has one. After the session has
 * closed it, a sideband covers no task, so work that is still queued does nothing.
 */
#ifndef IPT_SIDEBAND_STATE_H
#define IPT_SIDEBAND_STATE_H

#include <linux/hashtable.h>
#include <linux/mutex.h>
#include <linux/siphash.h>

#include "../ring/quota.h"
#include "../task/target.h"

#define IPT_FINAL_IDS 512
#define IPT_TRIGGER_HASH_BITS 6

/**
 * struct ipt_sideband - The records of one process tree, or of all tasks
 * @config: what was asked for. Constant.
 * @covers_all: whether it is for all tasks, and not for a target's. Constant.
 * @rights: the session's opener's, with a reference to the credentials. Constant.
 * @pid_ns: the opener's, by which records number tasks. Constant.
 * @reader: the process that asked for it, which never waits for itself. Constant.
 * @key: keeps the ids of files from telling anything about them. Constant.
 * @charge: what it costs the opener's quota. Constant.
 * @link: its place in the list of sidebands that cover all tasks or report modules
 * @lock: protects the fields from here to @spare_count. It is taken in probes, under any lock.
 * @readers: the session's wait queue, or NULL once the sideband is closed
 * @entries: the records that have not been read
 * @entry_count: their number, without those of a scan
 * @scanned_count: the number of those of a scan
 * @added: the number of the latest record
 * @answered: the number of the latest record that the reader is done with
 * @is_urgent: whether poll() asks the reader to read
 * @is_behind: a wait has timed out, and the reader has not caught up since
 * @lost_error: why records are being dropped, or 0. That lasts until the reader has been told.
 * @lost_tsc: since when
 * @spares: the work that ipt_defer() can hand out
 * @spare_count: its length
 * @answers: where tasks wait for @answered
 * @read_lock: serialises the reader's requests, and protects @latest and @scan_charge
 * @latest: the record that has been read and not answered, or NULL
 * @scan_charge: what the latest scan costs the opener's quota
 * @final_ids: a cache of the ids at which no task need wait. It is used without a lock.
 * @files_lock: protects @files and @file_count. It nests inside mmap_lock.
 * @files: the files in which slots lie, the latest answered first
 * @file_count: their number
 * @has_slots: whether any answer has had a slot. It is never cleared.
 * @has_triggers: whether any task may have or need a breakpoint. It is never cleared.
 * @disarmed: a bit for each trigger that is to fire no more
 * @triggers_lock: protects @breakpoints. It is never held together with mmap_lock.
 * @breakpoints: those of each task
 * @references: see above. Probes need none, as closing waits for an RCU grace period.
 */
struct ipt_sideband {
	struct ipt_sideband_config config;
	bool covers_all;
	struct ipt_rights rights;
	struct pid_namespace *pid_ns;
	struct pid *reader;
	siphash_key_t key;
	struct ipt_charge charge;
	struct list_head link;

	spinlock_t lock;
	wait_queue_head_t *readers;
	struct list_head entries;
	unsigned int entry_count;
	unsigned int scanned_count;
	u64 added;
	u64 answered;
	bool is_urgent;
	bool is_behind;
	int lost_error;
	u64 lost_tsc;
	struct list_head spares;
	unsigned int spare_count;
	wait_queue_head_t answers;

	struct mutex read_lock;
	struct ipt_entry *latest;
	struct ipt_charge scan_charge;

	u64 final_ids[IPT_FINAL_IDS];
	struct mutex files_lock;
	struct list_head files;
	unsigned int file_count;

	bool has_slots;
	bool has_triggers;
	unsigned long disarmed;
	struct mutex triggers_lock;
	DECLARE_HASHTABLE(breakpoints, IPT_TRIGGER_HASH_BITS);

	refcount_t references;
};

/**
 * ipt_sideband_alloc() - Allocate a sideband that no probe can find yet
 * @config: a valid request
 * @rights: the session's opener's
 * @pid_ns: the opener's
 * @readers: what to wake when records are urgent
 *
 * Context: Process, in the reader.
 * Return: The sideband with one reference, or NULL.
 */
struct ipt_sideband *ipt_sideband_alloc(const struct ipt_sideband_config *config,
					const struct ipt_rights *rights,
					struct pid_namespace *pid_ns, wait_queue_head_t *readers);

/**
 * ipt_sideband_put() - Drop a reference
 * @sideband: the sideband, which must have been closed if this is the last
 *
 * Context: Process.
 */
void ipt_sideband_put(struct ipt_sideband *sideband);

/**
 * ipt_sideband_is_open() - Tell whether a sideband still has its session
 * @sideband: the sideband
 *
 * Context: Any. The answer is stable only under its lock.
 * Return: true if so.
 */
static inline bool ipt_sideband_is_open(const struct ipt_sideband *sideband)
{
	return READ_ONCE(sideband->readers);
}

/**
 * ipt_sideband_thread() - Find the record of a thread in a sideband's process tree
 * @sideband: the sideband
 * @task: the thread
 *
 * Context: Under rcu_read_lock().
 * Return: The record; or NULL if the thread is not in the tree, or the sideband covers all tasks.
 */
struct ipt_thread *ipt_sideband_thread(const struct ipt_sideband *sideband,
				       const struct task_struct *task);

/**
 * ipt_sideband_covers() - Tell whether a sideband may report on a task
 * @sideband: the sideband
 * @task: the task, which can leave a process tree by an exec or its exit
 *
 * Context: Any but NMI.
 * Return: true if so.
 */
bool ipt_sideband_covers(const struct ipt_sideband *sideband, const struct task_struct *task);

#endif
