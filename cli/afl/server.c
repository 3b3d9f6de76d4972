// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "lib/image/entry.h"
#include "server.h"
#include "stub.h"

#ifdef __x86_64__

#include <elf.h>

#define INT3 0xcc
#define SYSCALL_THEN_INT3 0xcc050f
#define STUB_PAGE 4096
/* The code segment of a 64-bit program. */
#define USER_CS 0x33

static void trace(int request, pid_t pid, uint64_t address, uint64_t data)
{
	if (ptrace(request, pid, address, data) < 0)
		die("ptrace: %s", strerror(errno));
}

static struct user_regs_struct registers_of(pid_t pid)
{
	struct user_regs_struct registers;

	trace(PTRACE_GETREGS, pid, 0, (uintptr_t)&registers);
	return registers;
}

/* Lets the program run up to a breakpoint, and gives it any other signal that it gets. */
static void run_to_trap(pid_t pid, const char *goal)
{
	for (int signal = 0, status; signal != SIGTRAP; signal = WSTOPSIG(status)) {
		trace(PTRACE_CONT, pid, 0, signal);
		if (waitpid(pid, &status, 0) < 0)
			die("waitpid: %s", strerror(errno));
		if (WIFEXITED(status))
			die("the target exited with %d before its first thread reached %s",
			    WEXITSTATUS(status), goal);
		if (WIFSIGNALED(status))
			die("the target died before its first thread reached %s: %s", goal,
			    strsignal(WTERMSIG(status)));
		if (status >> 16 == PTRACE_EVENT_EXEC)
			die("the target ran another program before it reached %s; name that one",
			    goal);
	}
}

/* Puts @code of @size bytes at @address, runs the program to its breakpoint, and takes it out. */
static void run_with_patch(pid_t pid, uint64_t address, uint64_t code, size_t size,
			   const char *goal)
{
	uint64_t original;

	errno = 0;
	original = ptrace(PTRACE_PEEKTEXT, pid, address, NULL);
	if (errno)
		die("the target has no code at %s", goal);
	trace(PTRACE_POKETEXT, pid, address, (original >> 8 * size << 8 * size) | code);
	run_to_trap(pid, goal);
	if (registers_of(pid).rip != address + size)
		die("the target hit a breakpoint of its own before it reached %s", goal);
	trace(PTRACE_POKETEXT, pid, address, original);
}

void server_run_to(const struct server *server, uint64_t address, const char *name)
{
	struct user_regs_struct registers;

	run_with_patch(server->pid, address, INT3, 1, name);
	registers = registers_of(server->pid);
	registers.rip = address;
	trace(PTRACE_SETREGS, server->pid, 0, (uintptr_t)&registers);
}

/* Has the stopped program make a system call. All its later arguments are those of mmap(). */
static int64_t call_in_target(pid_t pid, long number, uint64_t first, uint64_t second,
			      uint64_t third)
{
	const struct user_regs_struct before = registers_of(pid);
	struct user_regs_struct registers = before;
	int64_t result;

	registers.rax = number;
	registers.rdi = first;
	registers.rsi = second;
	registers.rdx = third;
	registers.r10 = MAP_PRIVATE | MAP_ANONYMOUS;
	registers.r8 = -1;
	registers.r9 = 0;
	trace(PTRACE_SETREGS, pid, 0, (uintptr_t)&registers);
	run_with_patch(pid, before.rip, SYSCALL_THEN_INT3, 3, "the end of a system call");
	result = (int64_t)registers_of(pid).rax;
	trace(PTRACE_SETREGS, pid, 0, (uintptr_t)&before);
	return result;
}

static uint64_t must_map(int64_t address)
{
	if (address < 0)
		die("cannot set up the target's memory: %s", strerror((int)-address));
	return address;
}

/* glibc keeps a thread's id in the word that the kernel clears at its exit. Other libcs do not. */
static uint64_t find_thread_id(pid_t pid)
{
	uint64_t scratch = registers_of(pid).rsp - RED_ZONE - sizeof(uint64_t), address;

	if (call_in_target(pid, SYS_prctl, PR_GET_TID_ADDRESS, scratch, 0))
		return 0;
	address = ptrace(PTRACE_PEEKDATA, pid, scratch, NULL);
	return (pid_t)ptrace(PTRACE_PEEKDATA, pid, address, NULL) == pid ? address : 0;
}

void server_release(const struct server *server, enum server_mode mode, int input_id)
{
	struct user_regs_struct registers = registers_of(server->pid);
	struct stub_settings settings = { .resume = registers.rip,
					  .calls = mode != SERVER_FORKS,
					  .thread_id = find_thread_id(server->pid) };
	size_t code_size = (uintptr_t)stub_code_end - (uintptr_t)stub_code;
	uint64_t page = must_map(
		call_in_target(server->pid, SYS_mmap, 0, STUB_PAGE, PROT_READ | PROT_EXEC));
	uint64_t words[STUB_PAGE / sizeof(uint64_t)] = {};

	if (mode == SERVER_CALLS_WITH_INPUT)
		settings.input = must_map(call_in_target(server->pid, SYS_shmat, input_id, 0, 0));
	memcpy(mempcpy(words, &settings, sizeof(settings)), stub_code, code_size);
	for (size_t n = 0; n * sizeof(*words) < sizeof(settings) + code_size; n++)
		trace(PTRACE_POKETEXT, server->pid, page + n * sizeof(*words), words[n]);
	registers.rip = page + sizeof(settings);
	trace(PTRACE_SETREGS, server->pid, 0, (uintptr_t)&registers);
	trace(PTRACE_DETACH, server->pid, 0, 0);
}

/* Tells the parent why it has failed, through the server's socket. */
static __noreturn void exec_target(char **command, int server_fd, int child_fd)
{
	int error;

	if (dup2(server_fd, STUB_SERVER_FD) >= 0 && dup2(child_fd, STUB_CHILD_FD) >= 0 &&
	    !ptrace(PTRACE_TRACEME, 0, NULL, NULL))
		execvp(command[0], command);
	error = errno;
	_exit(write(server_fd, &error, sizeof(error)) < 0);
}

static uint64_t linked_entry(pid_t pid)
{
	char *path = text_of("/proc/%d/exe", pid);
	FILE *file = fopen(path, "re");
	Elf64_Ehdr header;

	if (!file || !fread(&header, sizeof(header), 1, file))
		die("cannot read the target: %s", strerror(errno));
	fclose(file);
	free(path);
	return header.e_entry;
}

void server_start(struct server *server, char **command)
{
	int sockets[2], child_sockets[2], status, error = ECHILD;
	uint64_t entry;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, child_sockets))
		die("socketpair: %s", strerror(errno));
	*server = (struct server){ .pid = fork(),
				   .socket = sockets[0],
				   .child_socket = child_sockets[0],
				   .childs_end = child_sockets[1] };
	if (server->pid < 0)
		die("cannot start a process: %s", strerror(errno));
	if (!server->pid)
		exec_target(command, sockets[1], child_sockets[1]);
	close(sockets[1]);
	if (waitpid(server->pid, &status, 0) < 0 || !WIFSTOPPED(status)) {
		recv(server->socket, &error, sizeof(error), MSG_DONTWAIT);
		die("cannot run %s: %s", command[0], strerror(error));
	}
	trace(PTRACE_SETOPTIONS, server->pid, 0, PTRACE_O_EXITKILL | PTRACE_O_TRACEEXEC);
	if (registers_of(server->pid).cs != USER_CS)
		die("%s is not a 64-bit program", command[0]);
	entry = ipt_loaded_entry(server->pid);
	server->bias = entry - linked_entry(server->pid);
	server_run_to(server, entry, "its entry point");
}

#else

void server_start(struct server *server, char **command)
{
	die("this machine cannot run the target");
}

void server_run_to(const struct server *server, uint64_t address, const char *name)
{
}

void server_release(const struct server *server, enum server_mode mode, int input_id)
{
}

#endif
