// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One breakpoint at the entry point stops the program, and is then the call's return address. */
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "entry.h"

#ifdef __x86_64__

#define INT3 0xccL

uint64_t ipt_loaded_entry(pid_t pid)
{
	uint64_t entry = 0;
	Elf64_auxv_t item;
	char path[32];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/auxv", pid);
	file = fopen(path, "re");
	if (!file)
		return 0;
	while (fread(&item, sizeof(item), 1, file))
		if (item.a_type == AT_ENTRY)
			entry = item.a_un.a_val;
	fclose(file);
	return entry;
}

/* Waits for a SIGTRAP. If the child ends instead, it is reaped and @child becomes 0. */
static bool wait_for_trap(pid_t *child)
{
	int status;

	if (waitpid(*child, &status, 0) < 0 || !WIFSTOPPED(status))
		*child = 0;
	return *child && WSTOPSIG(status) == SIGTRAP;
}

static bool run_to(pid_t *child, uint64_t breakpoint, struct user_regs_struct *registers)
{
	return !ptrace(PTRACE_CONT, *child, NULL, NULL) && wait_for_trap(child) &&
	       !ptrace(PTRACE_GETREGS, *child, NULL, registers) && registers->rip == breakpoint + 1;
}

static int call(pid_t *child, uint64_t entry, uint64_t function, uint64_t *result)
{
	uint64_t start = wait_for_trap(child) ? ipt_loaded_entry(*child) : 0;
	struct user_regs_struct registers;

	if (!start || ptrace(PTRACE_SETOPTIONS, *child, NULL, (long)PTRACE_O_EXITKILL) ||
	    ptrace(PTRACE_POKETEXT, *child, start, INT3))
		return ipt_fail(-EPERM, "the program cannot be started under ptrace");
	if (!run_to(child, start, &registers))
		return ipt_fail(-ECHILD, "the program crashed or exited while it was loaded");
	registers.rip = start - entry + function;
	registers.rsp = (registers.rsp & ~15ULL) - sizeof(start);
	if (ptrace(PTRACE_POKEDATA, *child, registers.rsp, start) ||
	    ptrace(PTRACE_SETREGS, *child, NULL, &registers) || !run_to(child, start, &registers))
		return ipt_fail(-ECHILD, "the program crashed or exited when it was asked");
	*result = registers.rax - (start - entry);
	return 0;
}

int ipt_call_at_entry(const char *path, uint64_t entry, uint64_t function, uint64_t *result)
{
	pid_t child = fork();
	sigset_t none;
	int error;

	if (child < 0)
		return ipt_fail_errno("fork");
	if (!child) {
		/* With SIGTRAP blocked, the child would not stop after the exec. */
		sigemptyset(&none);
		if (!sigprocmask(SIG_SETMASK, &none, NULL) && !prctl(PR_SET_PDEATHSIG, SIGKILL) &&
		    !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
		    !ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			execl(path, path, NULL);
		_exit(1);
	}
	error = call(&child, entry, function, result);
	if (child) {
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
	}
	return error;
}

#else

int ipt_call_at_entry(const char *path, uint64_t entry, uint64_t function, uint64_t *result)
{
	return ipt_fail(-ENOEXEC, "this machine cannot run the program");
}

#endif
