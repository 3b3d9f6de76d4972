/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who may trace what. It is always the opener's credentials that count, so a
 * privileged program that is handed the descriptor adds nothing to them.
 */
#ifndef IPT_PERMIT_H
#define IPT_PERMIT_H

#include "../../uapi/ipt.h"

struct cred;
struct linux_binprm;
struct mm_struct;
struct task_struct;

/**
 * struct ipt_rights - What a session's opener may do. It is constant.
 * @opener: the credentials at open(), with a reference
 * @privileged: CAP_PERFMON or CAP_SYS_ADMIN, which allow tracing any task, CPUs and the kernel
 * @unlimited: CAP_IPC_LOCK, which lifts the limit on ring memory
 * @may_kill: CAP_KILL, in the opener's own user namespace
 * @may_ptrace: CAP_SYS_PTRACE, which allows reading any task's files that have no name
 */
struct ipt_rights {
	const struct cred *opener;
	bool privileged;
	bool unlimited;
	bool may_kill;
	bool may_ptrace;
};

/**
 * ipt_permit_init() - Record the caller's rights
 * @rights: receives them. The caller must put_cred() its @rights->opener in the end.
 * @opener: the caller's credentials
 *
 * Context: Process, in the opener.
 */
void ipt_permit_init(struct ipt_rights *rights, const struct cred *opener);

/**
 * ipt_permit_config() - Check that a configuration traces only what the opener may see
 * @rights: the opener's
 * @config: a valid configuration. On failure its refusal is filled in.
 *
 * Context: Process.
 * Return: 0 or -EPERM.
 */
int ipt_permit_config(const struct ipt_rights *rights, struct ipt_config *config);

/**
 * ipt_permit_task() - Check that the opener may trace a task
 * @rights: the opener's
 * @task: the task. Without privilege, it must descend from the caller.
 *
 * Context: Process, with @task's exec_update_lock held. May sleep.
 * Return: true if it may.
 */
bool ipt_permit_task(const struct ipt_rights *rights, struct task_struct *task);

/**
 * ipt_permit_hold() - Check that the opener may keep a task from running
 * @rights: the opener's
 * @task: the task. It can change its credentials, so the answer holds only for now.
 *
 * Context: Any, including NMI and the scheduler.
 * Return: true if the rule of kill() would let the opener send it SIGSTOP.
 */
bool ipt_permit_hold(const struct ipt_rights *rights, struct task_struct *task);

/**
 * ipt_permit_memory() - Check that the opener may read what only a task's memory leads to
 * @rights: the opener's
 * @task: the task
 * @mm: its address space, with a reference
 *
 * Context: Any but NMI.
 * Return: true if the task is the opener's own and dumpable, or the opener has CAP_SYS_PTRACE.
 */
bool ipt_permit_memory(const struct ipt_rights *rights, struct task_struct *task,
		       struct mm_struct *mm);

/**
 * ipt_permit_exec() - Check that an unprivileged session may go on tracing after an exec
 * @program: what the calling task has just begun to execute
 *
 * Context: The exec probe.
 * Return: false if the task has gained privileges or become undumpable.
 */
bool ipt_permit_exec(const struct linux_binprm *program);

/**
 * ipt_task_descends() - Tell whether a task is in another's process, or descends from it
 * @task: a task that has not been reaped
 * @ancestor: any thread of the other process
 *
 * Context: Under rcu_read_lock().
 * Return: true if so.
 */
bool ipt_task_descends(struct task_struct *task, struct task_struct *ancestor);

#endif
