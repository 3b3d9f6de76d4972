// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sched.h>
#include <signal.h>

#include "cores.h"

size_t ipt_count_cores(void)
{
	cpu_set_t allowed;

	/* The call fails on a machine with more CPUs than the set can hold. */
	if (sched_getaffinity(0, sizeof(allowed), &allowed) || CPU_COUNT(&allowed) > MOST_CORES)
		return MOST_CORES;
	return CPU_COUNT(&allowed);
}

int ipt_start_thread(pthread_t *thread, void *(*function)(void *), void *argument)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	sigdelset(&all, SIGSEGV);
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = -pthread_create(thread, NULL, function, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}
