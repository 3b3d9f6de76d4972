// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Stops the target wherever its mappings change, before the new code runs. The
 * breakpoints are the CPU's debug registers, so the traced code stays as it is.
 */
#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "filter.h"
#include "proc.h"
#include "record.h"

#define OPTIONS                                                                                \
	(PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | \
	 PTRACE_O_TRACEEXIT)
#ifdef __x86_64__
#define DEBUG_REGISTER(n) (offsetof(struct user, u_debugreg) + (n) * sizeof(long))
#else
/* Another machine has no device to record with, so it never gets here. */
#define DEBUG_REGISTER(n) (-1L - (n))
#endif
#define DEBUG_CONTROL 7

/* The dynamic loader calls this for debuggers whenever it has mapped something. */
#define LOADER_HOOK "_dl_debug_state"

enum { BREAK_LOADER, BREAK_START, BREAK_COUNT };

struct tracee {
	pid_t tid;
	pid_t pid;
	/* It has been stopped once, and given its breakpoints. */
	bool is_set_up;
	uint64_t breakpoints[BREAK_COUNT];
};

static struct tracee *tracees;
static size_t tracee_count;
static bool is_releasing;
static bool has_seized_more;

static struct tracee *find(pid_t tid)
{
	for (size_t n = 0; n < tracee_count; n++)
		if (tracees[n].tid == tid)
			return &tracees[n];
	return NULL;
}

static struct tracee *find_or_add(pid_t tid)
{
	struct tracee *tracee = find(tid);

	if (!tracee) {
		tracee = APPEND(tracees, tracee_count);
		tracee->tid = tid;
		tracee->pid = read_status_field(tid, "Tgid");
	}
	return tracee;
}

static void forget(pid_t tid)
{
	struct tracee *tracee = find(tid);

	if (tracee)
		*tracee = tracees[--tracee_count];
}

static uint64_t find_loader_hook(const struct ipt_maps *maps)
{
	for (const struct ipt_mapping *at = maps->list; at < maps->list + maps->count; at++) {
		const struct ipt_symbol *hook;

		if (strncmp(base_name(at->path), "ld-", 3) != 0)
			continue;
		hook = resolve_function(open_binary(at->path), LOADER_HOOK);
		if (hook)
			return at->start + hook->offset - at->offset;
	}
	return 0;
}

static void set_breakpoints(struct tracee *tracee)
{
	const struct ipt_maps *maps = mappings_of(tracee->pid);
	unsigned long control = 0;

	tracee->breakpoints[BREAK_LOADER] = find_loader_hook(maps);
	tracee->breakpoints[BREAK_START] = recording.has_started ? 0 : filters_start_address(maps);
	for (size_t n = 0; n < BREAK_COUNT; n++)
		if (tracee->breakpoints[n] && !ptrace(PTRACE_POKEUSER, tracee->tid,
						      DEBUG_REGISTER(n), tracee->breakpoints[n]))
			control |= 1UL << 2 * n;
	if (ptrace(PTRACE_POKEUSER, tracee->tid, DEBUG_REGISTER(DEBUG_CONTROL), control) &&
	    errno != ESRCH)
		warn("thread %d: cannot set a breakpoint in the loader: %s", tracee->tid,
		     strerror(errno));
	tracee->is_set_up = true;
}

/* Records a stopped thread's mappings and renews its breakpoints. @afresh is for a new program. */
static void look_at(struct tracee *tracee, bool afresh)
{
	mappings_scan(tracee->pid, tracee->tid, afresh);
	set_breakpoints(tracee);
}

/* Returns the breakpoint that raised a SIGTRAP, or BREAK_COUNT if the program did. */
static size_t breakpoint_hit(const struct tracee *tracee)
{
	siginfo_t info;
	size_t n = 0;

	if (ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &info) || info.si_code != TRAP_HWBKPT)
		return BREAK_COUNT;
	while (n < BREAK_COUNT && tracee->breakpoints[n] != (uintptr_t)info.si_addr)
		n++;
	return n;
}

/* Returns the signal to pass on. */
static int handle_signal(struct tracee *tracee, int signal)
{
	size_t hit = signal == SIGTRAP ? breakpoint_hit(tracee) : BREAK_COUNT;

	if (hit == BREAK_COUNT)
		return signal;
	if (hit == BREAK_START && !recording.has_started && !is_releasing)
		channels_start();
	look_at(tracee, false);
	return 0;
}

static pid_t event_message(pid_t tid)
{
	unsigned long message = 0;

	ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
	return (pid_t)message;
}

static void handle_event(pid_t tid, int event)
{
	pid_t other = event_message(tid);

	if (event == PTRACE_EVENT_EXEC) {
		/* A thread that execs takes over the id of the first. */
		if (other != tid)
			forget(other);
		look_at(find(tid), true);
	} else if (event == PTRACE_EVENT_EXIT) {
		mappings_scan(find(tid)->pid, tid, false);
	} else if (event != PTRACE_EVENT_STOP &&
		   read_status_field(other, "TracerPid") == getpid()) {
		find_or_add(other);
	}
}

static bool has_queued_trap(pid_t tid)
{
	char pending[32];

	read_status(tid, "SigPnd", pending, sizeof(pending));
	return strtoull(pending, NULL, 16) & 1ULL << (SIGTRAP - 1);
}

void tracer_handle(pid_t tid, int status)
{
	int event = status >> 16, signal = WSTOPSIG(status);
	struct tracee *tracee;

	if (!WIFSTOPPED(status)) {
		forget(tid);
		return;
	}
	tracee = find_or_add(tid);
	if (!tracee->is_set_up && event != PTRACE_EVENT_EXEC)
		look_at(tracee, tracee->pid == tid);
	if (event)
		handle_event(tid, event);
	else
		signal = handle_signal(tracee, signal);
	if (is_releasing) {
		ptrace(PTRACE_POKEUSER, tid, DEBUG_REGISTER(DEBUG_CONTROL), 0L);
		/* A breakpoint's signal may be queued after this stop, and would kill the thread. */
		if (!has_queued_trap(tid)) {
			ptrace(PTRACE_DETACH, tid, NULL, event ? 0L : (long)signal);
			forget(tid);
			return;
		}
	} else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		/* Job control has stopped it, and only job control may continue it. */
		ptrace(PTRACE_LISTEN, tid, NULL, NULL);
		return;
	}
	ptrace(PTRACE_CONT, tid, NULL, event ? 0L : (long)signal);
}

void tracer_seize_child(pid_t pid)
{
	if (ptrace(PTRACE_SEIZE, pid, NULL, OPTIONS))
		die("cannot watch the command's mappings: ptrace: %s", strerror(errno));
	find_or_add(pid)->is_set_up = true;
}

static void seize_thread(pid_t pid, pid_t tid)
{
	if (find(tid) || pid == getpid())
		return;
	if (!ptrace(PTRACE_SEIZE, tid, NULL, OPTIONS)) {
		ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
		find_or_add(tid);
		has_seized_more = true;
	} else if (tid == recording.pid && read_status_field(tid, "TracerPid") != getpid()) {
		die("cannot watch the mappings of process %d: ptrace: %s", pid, strerror(errno));
	}
}

static void seize_threads(pid_t pid)
{
	visit_threads(pid, seize_thread);
}

void tracer_seize_process(pid_t pid)
{
	do {
		has_seized_more = false;
		visit_processes(pid, seize_threads);
	} while (has_seized_more);
}

/* A first thread that has exited before the others will not stop again. */
static bool can_stop(pid_t tid)
{
	char state[32];

	read_status(tid, "State", state, sizeof(state));
	return *state != 'Z' && !ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
}

void tracer_release(void)
{
	is_releasing = true;
	for (size_t n = tracee_count; n--;)
		if (!can_stop(tracees[n].tid))
			forget(tracees[n].tid);
	while (tracee_count && reap(0))
		;
}
