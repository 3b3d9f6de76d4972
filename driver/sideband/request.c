// SPDX-License-Identifier: GPL-2.0
#include <linux/file.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "../../topa/config.h"
#include "../compat.h"
#include "defer.h"
#include "files.h"
#include "mappings.h"
#include "request.h"
#include "triggers.h"
#include "watch.h"

/* The quota is charged for a full queue, so it also limits the files that a user can pin. */
#define CHARGE (IPT_MOST_ENTRIES * sizeof(struct ipt_entry))

static int refuse(struct ipt_sideband_config *config, int error, const char *field,
		  const char *reason)
{
	topa_refuse(&config->refusal, field, 0, reason);
	return error;
}

static int check_config(const struct ipt_session *session, struct ipt_sideband_config *config)
{
	bool is_privileged = session->follower.rights.privileged;

	if (config->flags & ~(IPT_SIDEBAND_MODULES | IPT_SIDEBAND_HOLD_CRASHES))
		return refuse(config, -EINVAL, "flags", "has an unknown bit");
	if (config->reserved)
		return refuse(config, -EINVAL, "reserved", "must be zero");
	for (unsigned int n = 0; n < IPT_MAX_TRIGGERS; n++)
		if (config->triggers[n] >= TASK_SIZE_MAX ||
		    (config->triggers[n] && !session->follower.target))
			return refuse(config, -EINVAL, "triggers",
				      "must lie in the user code of a process that is followed");
	if (session->cpu == IPT_ANY_CPU)
		return refuse(config, -EINVAL, "session",
			      "follows one thread, but all threads of a process change its code");
	if (!session->configured)
		return refuse(config, -ENXIO, "session", "must be configured first");
	if (session->sideband)
		return refuse(config, -EBUSY, "session", "has a sideband already");
	if (!session->follower.target && !is_privileged)
		return refuse(config, -EPERM, "session", "tracing a whole CPU needs CAP_PERFMON");
	if ((config->flags & IPT_SIDEBAND_MODULES) && !is_privileged)
		return refuse(config, -EPERM, "flags", "the kernel's modules need CAP_PERFMON");
	return 0;
}

static int create_sideband(struct ipt_session *session, struct ipt_sideband_config *config)
{
	const struct ipt_rights *rights = &session->follower.rights;
	struct ipt_sideband *sideband;
	int error = 0;

	sideband = ipt_sideband_alloc(config, rights, session->pid_ns, &session->readers);
	if (!sideband)
		return refuse(config, -ENOMEM, "session", "there is no memory for its sideband");
	sideband->covers_all = !session->follower.target;
	if (!rights->unlimited)
		error = ipt_quota_charge(&sideband->charge, rights->opener->uid, CHARGE);
	error = error ?: ipt_defer_refill(sideband);
	error = error ?: ipt_watch_add(sideband, session->follower.target);
	if (!error) {
		/* Pairs with sideband_of(). */
		smp_store_release(&session->sideband, sideband);
		return 0;
	}
	ipt_queue_close(sideband);
	ipt_defer_close(sideband);
	ipt_quota_return(&sideband->charge);
	ipt_sideband_put(sideband);
	return refuse(config, error, "session",
		      error == -EBUSY  ? "another session has the sideband of its tasks" :
		      error == -EDQUOT ? "its sideband would pass the limit of user_limit_mib" :
					 "its sideband cannot be set up");
}

int ipt_sideband_open(struct ipt_session *session, struct ipt_sideband_config *config)
{
	int error;

	mutex_lock(&session->control_lock);
	error = check_config(session, config) ?: create_sideband(session, config);
	mutex_unlock(&session->control_lock);
	return error;
}

/*
 * After ipt_watch_remove() the sideband covers no task, so no breakpoint is set after the last is
 * removed. Work that is queued by then has its own reference, and finds nothing to do.
 */
void ipt_sideband_close(struct ipt_session *session)
{
	struct ipt_sideband *sideband = session->sideband;

	if (!sideband)
		return;
	ipt_queue_close(sideband);
	ipt_watch_remove(sideband, session->follower.target);
	ipt_triggers_close(sideband);
	ipt_files_close(sideband);
	ipt_defer_close(sideband);
	ipt_quota_return(&sideband->scan_charge);
	ipt_quota_return(&sideband->charge);
	ipt_sideband_put(sideband);
}

static struct ipt_sideband *sideband_of(const struct ipt_session *session)
{
	/* Pairs with create_sideband(). */
	return smp_load_acquire(&session->sideband);
}

bool ipt_sideband_is_urgent(const struct ipt_session *session)
{
	const struct ipt_sideband *sideband = sideband_of(session);

	return sideband && READ_ONCE(sideband->is_urgent);
}

/* Return the session's sideband with its read_lock held, or an ERR_PTR(). */
static struct ipt_sideband *lock_sideband(const struct ipt_session *session)
{
	struct ipt_sideband *sideband = sideband_of(session);

	if (!sideband)
		return ERR_PTR(-ENXIO);
	return mutex_lock_killable(&sideband->read_lock) ? ERR_PTR(-EINTR) : sideband;
}

int ipt_sideband_scan(struct ipt_session *session, unsigned long pid)
{
	struct ipt_sideband *sideband = lock_sideband(session);
	int error;

	if (IS_ERR(sideband))
		return PTR_ERR(sideband);
	error = pid > INT_MAX ? -ESRCH : ipt_mappings_scan(sideband, pid);
	mutex_unlock(&sideband->read_lock);
	return error;
}

/* A text that does not fit is left out, since a part of a path would name another file. */
static int copy_text(const struct ipt_sideband_record *request, const char *text)
{
	if (!request->text_size)
		return 0;
	if (IS_ERR(text) || strlen(text) >= request->text_size)
		text = "";
	return copy_to_user(u64_to_user_ptr(request->text), text, strlen(text) + 1) ? -EFAULT : 0;
}

/* The path is worked out here, so it is the one that the reader's own root would give. */
static int copy_path(const struct ipt_sideband_record *request, const struct path *path)
{
	char *buffer = kmalloc(PATH_MAX, GFP_KERNEL);
	int error;

	if (!buffer)
		return -ENOMEM;
	error = copy_text(request, d_path(path, buffer, PATH_MAX));
	kfree(buffer);
	return error;
}

static int copy_entry(const struct ipt_entry *entry, const struct ipt_sideband_record *request,
		      struct ipt_sideband_record __user *reply)
{
	size_t first = offsetof(struct ipt_sideband_record, type);

	if (copy_to_user(&reply->type, &entry->record.type, sizeof(*reply) - first))
		return -EFAULT;
	if (entry->path.dentry)
		return copy_path(request, &entry->path);
	return copy_text(request, entry->name);
}

int ipt_sideband_next(struct ipt_session *session, const struct ipt_sideband_record *request,
		      struct ipt_sideband_record __user *reply)
{
	struct ipt_sideband *sideband = lock_sideband(session);
	struct ipt_entry loss, *entry;
	int error;

	if (IS_ERR(sideband))
		return PTR_ERR(sideband);
	ipt_queue_finish(sideband);
	/* Without this, a shortage of memory could leave no work from which to make more. */
	ipt_defer_refill(sideband);
	entry = ipt_queue_peek(sideband, &loss);
	error = entry ? copy_entry(entry, request, reply) : -EAGAIN;
	if (!error)
		ipt_queue_take(sideband, entry);
	mutex_unlock(&sideband->read_lock);
	return error;
}

static int open_file(struct ipt_sideband *sideband)
{
	struct file *file;
	int fd;

	if (!sideband->latest || !sideband->latest->path.dentry)
		return -ENOENT;
	file = ipt_files_open(sideband, sideband->latest);
	if (IS_ERR(file))
		return PTR_ERR(file);
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(file);
	else
		fd_install(fd, file);
	return fd;
}

int ipt_sideband_file(struct ipt_session *session)
{
	struct ipt_sideband *sideband = lock_sideband(session);
	int result;

	if (IS_ERR(sideband))
		return PTR_ERR(sideband);
	result = open_file(sideband);
	mutex_unlock(&sideband->read_lock);
	return result;
}

static int answer_code(struct ipt_sideband *sideband, const struct ipt_sideband_answer *answer)
{
	const struct ipt_entry *entry = sideband->latest;
	struct task_struct *task;
	int error;

	for (unsigned int n = 0; n < IPT_SLOTS; n++) {
		if (!answer->slots[n].length)
			continue;
		WRITE_ONCE(sideband->has_slots, true);
		if (n >= IPT_MAX_RANGES)
			WRITE_ONCE(sideband->has_triggers, true);
	}
	error = ipt_files_answer(sideband, entry, answer);
	task = !error && sideband->has_slots ? get_pid_task(entry->thread, PIDTYPE_PID) : NULL;
	if (task) {
		ipt_mappings_place(sideband, task);
		put_task_struct(task);
	}
	return error;
}

static int take_answer(struct ipt_sideband *sideband, const struct ipt_sideband_answer *answer)
{
	const struct ipt_entry *entry = sideband->latest;

	if (!entry)
		return -ENOENT;
	if ((answer->flags & ~IPT_ANSWER_FINAL) ||
	    ((!entry->path.dentry || sideband->covers_all) &&
	     memchr_inv(answer->slots, 0, sizeof(answer->slots))))
		return -EINVAL;
	if (entry->record.type == IPT_RECORD_TRIGGER && (answer->flags & IPT_ANSWER_FINAL))
		set_bit(entry->record.code - IPT_MAX_RANGES, &sideband->disarmed);
	return entry->record.type == IPT_RECORD_CODE ? answer_code(sideband, answer) : 0;
}

int ipt_sideband_answer(struct ipt_session *session, const struct ipt_sideband_answer *answer)
{
	struct ipt_sideband *sideband = lock_sideband(session);
	int error;

	if (IS_ERR(sideband))
		return PTR_ERR(sideband);
	error = take_answer(sideband, answer);
	if (!error)
		ipt_queue_finish(sideband);
	mutex_unlock(&sideband->read_lock);
	return error;
}
