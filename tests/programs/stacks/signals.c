// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Takes signals in system calls, at faults and inside handlers. A handler counts as a call. */
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "probe.h"

/* Makes a system call without a function of libc around it. */
#define SYSCALL(number, a, b, c)                                     \
	do {                                                         \
		long result = number;                                \
		register long size __asm__("r10") = 8;               \
		__asm__ volatile("syscall"                           \
				 : "+a"(result)                      \
				 : "D"(a), "S"(b), "d"(c), "r"(size) \
				 : "rcx", "r11", "memory");          \
	} while (0)

static volatile int handler_depth, nesting;
static sigjmp_buf home;
static int ends[2];
static long self;

static CALLED void on_signal(int number, siginfo_t *info, void *context)
{
	int depth = handler_depth;

	probe(0, depth);
	if (number == SIGUSR1 && nesting) {
		nesting--;
		handler_depth = depth + 1;
		SYSCALL(SYS_kill, self, SIGUSR1, 0);
		handler_depth = depth;
	} else if (number == SIGALRM) {
		SYSCALL(SYS_write, ends[1], "", 1);
	} else if (number == SIGILL) {
		((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
	} else if (number == SIGSEGV) {
		siglongjmp(home, 1);
	}
	probe(0, depth);
	STAY();
}

static CALLED void take(int depth, int left, int number)
{
	static const struct itimerval soon = { .it_value.tv_usec = 20000 };
	static const long both = 1 << (SIGUSR1 - 1) | 1 << (SIGUSR2 - 1);
	char byte;

	handler_depth = depth + 1;
	if (left) {
		take(depth + 1, left - 1, number);
	} else if (number == SIGUSR1) {
		nesting = 3;
		SYSCALL(SYS_kill, self, SIGUSR1, 0);
	} else if (number == SIGUSR2) {
		/* The second handler starts straight from the sigreturn of the first. */
		SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &both, 0);
		SYSCALL(SYS_kill, self, SIGUSR1, 0);
		SYSCALL(SYS_kill, self, SIGUSR2, 0);
		SYSCALL(SYS_rt_sigprocmask, SIG_UNBLOCK, &both, 0);
	} else if (number == SIGALRM) {
		/* The kernel restarts this read after the handler. */
		SYSCALL(SYS_setitimer, ITIMER_REAL, &soon, 0);
		SYSCALL(SYS_read, ends[0], &byte, 1);
	} else if (number == SIGILL) {
		__asm__ volatile("ud2" ::: "memory");
	} else {
		__asm__ volatile("movb $0, 0" ::: "memory");
	}
	probe(0, depth);
	STAY();
}

int main(void)
{
	static const int numbers[] = { SIGUSR1, SIGUSR2, SIGALRM, SIGILL, SIGSEGV };
	const struct sigaction action = { .sa_sigaction = on_signal,
					  .sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER };

	self = getpid();
	if (pipe(ends))
		return 1;
	for (int n = 0; n < 5; n++)
		sigaction(numbers[n], &action, NULL);
	probe(0, 0);
	for (volatile int round = 0; round < 15; round++) {
		if (!sigsetjmp(home, 1))
			take(1, round % 4, numbers[round % 5]);
		probe(0, 0);
	}
	return 0;
}
