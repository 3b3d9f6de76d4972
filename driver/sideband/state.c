// SPDX-License-Identifier: GPL-2.0
#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/pid_namespace.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "state.h"

struct ipt_sideband *ipt_sideband_alloc(const struct ipt_sideband_config *config,
					const struct ipt_rights *rights,
					struct pid_namespace *pid_ns, wait_queue_head_t *readers)
{
	struct ipt_sideband *sideband = kzalloc(sizeof(*sideband), GFP_KERNEL_ACCOUNT);

	if (!sideband)
		return NULL;
	sideband->config = *config;
	sideband->rights = *rights;
	get_cred(rights->opener);
	sideband->pid_ns = get_pid_ns(pid_ns);
	sideband->reader = get_pid(task_tgid(current));
	get_random_bytes(&sideband->key, sizeof(sideband->key));
	INIT_LIST_HEAD(&sideband->link);
	spin_lock_init(&sideband->lock);
	sideband->readers = readers;
	INIT_LIST_HEAD(&sideband->entries);
	INIT_LIST_HEAD(&sideband->spares);
	init_waitqueue_head(&sideband->answers);
	mutex_init(&sideband->read_lock);
	mutex_init(&sideband->files_lock);
	INIT_LIST_HEAD(&sideband->files);
	sideband->has_triggers = memchr_inv(config->triggers, 0, sizeof(config->triggers));
	mutex_init(&sideband->triggers_lock);
	refcount_set(&sideband->references, 1);
	return sideband;
}

void ipt_sideband_put(struct ipt_sideband *sideband)
{
	if (!refcount_dec_and_test(&sideband->references))
		return;
	put_pid(sideband->reader);
	put_pid_ns(sideband->pid_ns);
	put_cred(sideband->rights.opener);
	kfree(sideband);
}

struct ipt_thread *ipt_sideband_thread(const struct ipt_sideband *sideband,
				       const struct task_struct *task)
{
	struct ipt_thread *thread = ipt_thread_find(task);

	return thread && READ_ONCE(thread->target->sideband) == sideband ? thread : NULL;
}

bool ipt_sideband_covers(const struct ipt_sideband *sideband, const struct task_struct *task)
{
	bool covers;

	if (sideband->covers_all)
		return ipt_sideband_is_open(sideband);
	rcu_read_lock();
	covers = ipt_sideband_thread(sideband, task);
	rcu_read_unlock();
	return covers;
}
