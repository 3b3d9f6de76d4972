// SPDX-License-Identifier: GPL-2.0
#include "../task/follow.h"
#include "../task/hold.h"
#include "cpu.h"
#include "join.h"
#include "sched.h"

static unsigned int set_writer_target(struct ipt_session *session, void *target)
{
	session->writer_target = target;
	return 0;
}

static void switch_target(struct ipt_session *session, struct ipt_target *target)
{
	/* The stop's wake_work may not have run yet, and would no longer find the old tasks. */
	ipt_hold_release(&session->follower);
	/* The writer's owner must let go of the old target before that can be freed. */
	ipt_cpu_call(session, set_writer_target, target);
	ipt_follow_set_target(&session->follower, target);
}

int ipt_join_target(struct ipt_session *session, pid_t pid, u32 flags)
{
	int error = ipt_sched_watch(session);
	struct ipt_target *target;

	if (error)
		return error;
	if (mutex_lock_killable(&ipt_follow_mutex))
		return -EINTR;
	target = ipt_follow_get_target(&session->follower, pid);
	if (!IS_ERR(target)) {
		if (target != session->follower.target)
			switch_target(session, target);
		ipt_follow_set_from_exec(&session->follower, flags & IPT_FOLLOW_FROM_EXEC);
	}
	mutex_unlock(&ipt_follow_mutex);
	return PTR_ERR_OR_ZERO(target);
}

void ipt_join_leave(struct ipt_session *session)
{
	if (!session->follower.target)
		return;
	mutex_lock(&ipt_follow_mutex);
	switch_target(session, NULL);
	mutex_unlock(&ipt_follow_mutex);
}
