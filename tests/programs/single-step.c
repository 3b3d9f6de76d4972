// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Prints the address of every instruction of a program, by ptrace and nothing else. */
#include <stddef.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	pid_t pid = argc == 2 ? fork() : -1;
	int status = -1;

	if (!pid) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execv(argv[1], argv + 1);
		_exit(1);
	}
	while (pid > 0 && waitpid(pid, &status, 0) == pid && WIFSTOPPED(status)) {
		printf("%016lx\n",
		       ptrace(PTRACE_PEEKUSER, pid, offsetof(struct user, regs.rip), NULL));
		ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL);
	}
	return status || fflush(stdout);
}
