// SPDX-License-Identifier: GPL-2.0
#include <linux/binfmts.h>
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/security.h>
#include <linux/user_namespace.h>

#include "../../topa/config.h"
#include "../compat.h"
#include "permit.h"

void ipt_permit_init(struct ipt_rights *rights, const struct cred *opener)
{
	rights->opener = get_cred(opener);
	/* Most openers need none of these, so their absence is not audited. */
	rights->privileged = ns_capable_noaudit(&init_user_ns, CAP_PERFMON) ||
			     ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
	rights->unlimited = ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK);
	rights->may_kill = ns_capable_noaudit(opener->user_ns, CAP_KILL);
	rights->may_ptrace = ns_capable_noaudit(&init_user_ns, CAP_SYS_PTRACE);
}

static int refuse(struct ipt_config *config, const char *field, unsigned int index,
		  const char *reason)
{
	topa_refuse(&config->refusal, field, index, reason);
	return -EPERM;
}

int ipt_permit_config(const struct ipt_rights *rights, struct ipt_config *config)
{
	if (rights->privileged) {
		if ((config->flags & IPT_TRACE_KERNEL) && security_locked_down(LOCKDOWN_PERF))
			return refuse(config, "flags", 0,
				      "kernel lockdown forbids tracing the kernel");
		return 0;
	}
	if (config->flags & IPT_TRACE_KERNEL)
		return refuse(config, "flags", 0, "tracing the kernel needs CAP_PERFMON");
	/* These two could be used to search for the kernel's addresses. */
	if (config->flags & IPT_TRACE_CR3)
		return refuse(config, "flags", 0, "the CR3 filter needs CAP_PERFMON");
	for (unsigned int n = 0; n < config->range_count; n++)
		if ((s64)config->ranges[n].last < 0)
			return refuse(config, "ranges[#].last", n,
				      "a kernel address needs CAP_PERFMON");
	return 0;
}

bool ipt_task_descends(struct task_struct *task, struct task_struct *ancestor)
{
	for (; task->pid; task = rcu_dereference(task->real_parent))
		if (same_thread_group(task, ancestor))
			return true;
	return false;
}

static bool has_no_more_rights(const struct cred *task, const struct cred *opener)
{
	return uid_eq(opener->uid, task->uid) && uid_eq(opener->uid, task->euid) &&
	       uid_eq(opener->uid, task->suid) && gid_eq(opener->gid, task->gid) &&
	       gid_eq(opener->gid, task->egid) && gid_eq(opener->gid, task->sgid) &&
	       opener->user_ns == task->user_ns &&
	       cap_issubset(task->cap_permitted, opener->cap_permitted);
}

/* ptrace_may_access() is not exported, so this applies a rule as strict as Yama's default. */
bool ipt_permit_task(const struct ipt_rights *rights, struct task_struct *task)
{
	struct mm_struct *mm;
	bool allowed;

	if (rights->privileged)
		return true;
	rcu_read_lock();
	/* A task that has been reaped no longer has a parent to look at. */
	allowed = pid_alive(task) && ipt_task_descends(task, current) &&
		  has_no_more_rights(__task_cred(task), rights->opener);
	rcu_read_unlock();
	/* A program that was handed the descriptor has other credentials by now. */
	if (!allowed || (same_thread_group(task, current) && current_cred() == rights->opener))
		return allowed;
	/* Pairs with commit_creds(), which marks the task before it drops rights. */
	smp_rmb();
	mm = get_task_mm(task);
	if (!mm)
		return false;
	allowed = ipt_is_dumpable(task, mm);
	mmput(mm);
	return allowed;
}

/* Whoever made a namespace has all capabilities there, and in those that are nested in it. */
static bool is_owned_by(const struct user_namespace *ns, const struct cred *opener)
{
	for (; ns; ns = ns->parent)
		if (ns->parent == opener->user_ns)
			return uid_eq(ns->owner, opener->euid);
	return false;
}

/* A capability reaches into nested namespaces too. */
static bool may_kill_in(const struct ipt_rights *rights, const struct user_namespace *ns)
{
	if (is_owned_by(ns, rights->opener))
		return true;
	while (ns && ns != rights->opener->user_ns)
		ns = ns->parent;
	return ns && rights->may_kill;
}

static bool is_real_or_saved_user(kuid_t user, const struct cred *task)
{
	return uid_eq(user, task->uid) || uid_eq(user, task->suid);
}

bool ipt_permit_hold(const struct ipt_rights *rights, struct task_struct *task)
{
	const struct cred *opener = rights->opener, *cred;
	bool allowed;

	rcu_read_lock();
	cred = __task_cred(task);
	allowed = is_real_or_saved_user(opener->uid, cred) ||
		  is_real_or_saved_user(opener->euid, cred) || may_kill_in(rights, cred->user_ns);
	rcu_read_unlock();
	return allowed;
}

bool ipt_permit_memory(const struct ipt_rights *rights, struct task_struct *task,
		       struct mm_struct *mm)
{
	const struct cred *cred;
	bool is_own;

	rcu_read_lock();
	cred = __task_cred(task);
	/* A user has all rights in a namespace that it has made, as for a rootless container. */
	is_own = has_no_more_rights(cred, rights->opener) ||
		 is_owned_by(cred->user_ns, rights->opener);
	rcu_read_unlock();
	/* Pairs with commit_creds(), which marks the task before it drops rights. */
	smp_rmb();
	return rights->may_ptrace || (is_own && ipt_is_dumpable(task, mm));
}

bool ipt_permit_exec(const struct linux_binprm *program)
{
	return !program->secureexec && ipt_is_dumpable(current, current->mm);
}
