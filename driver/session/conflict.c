// SPDX-License-Identifier: GPL-2.0
#include "conflict.h"

DEFINE_PER_CPU(struct ipt_session *, ipt_whole_cpu_session);

/* The running sessions, in one word: those that follow tasks, and above them those of whole CPUs. */
static atomic64_t running_sessions;

#define ONE_FOLLOWER 1LL
#define ONE_WHOLE_CPU (1LL << 32)
#define FOLLOWERS (ONE_WHOLE_CPU - 1)
#define WHOLE_CPUS (~FOLLOWERS)

/* Add @one to the running sessions, unless there are any of the kind that @rivals masks. */
static bool count_unless(s64 one, s64 rivals)
{
	s64 count = atomic64_read(&running_sessions);

	do {
		if (count & rivals)
			return false;
	} while (!atomic64_try_cmpxchg(&running_sessions, &count, count + one));
	return true;
}

int ipt_conflict_enter(struct ipt_session *session, bool takes_over)
{
	if (session->writer_target)
		return count_unless(ONE_FOLLOWER, WHOLE_CPUS) ? 0 : -EBUSY;
	if (!count_unless(ONE_WHOLE_CPU, takes_over ? 0 : FOLLOWERS))
		return -EBUSY;
	if (!cmpxchg(per_cpu_ptr(&ipt_whole_cpu_session, session->cpu), NULL, session))
		return 0;
	atomic64_sub(ONE_WHOLE_CPU, &running_sessions);
	return -EBUSY;
}

void ipt_conflict_leave(struct ipt_session *session)
{
	if (session->writer_target) {
		atomic64_sub(ONE_FOLLOWER, &running_sessions);
	} else {
		/* xchg() is fully ordered, so the CPU is free before a task's session can start. */
		xchg(per_cpu_ptr(&ipt_whole_cpu_session, session->cpu), NULL);
		atomic64_sub(ONE_WHOLE_CPU, &running_sessions);
	}
}

bool ipt_conflict_has_followers(void)
{
	return atomic64_read(&running_sessions) & FOLLOWERS;
}
