// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "orphans.h"

#define CHILDREN "/proc/thread-self/children"
#define MOST_AT_ONCE 512

/* It stays open, since opening it would cost a short run as much as all its decoding. */
static int children_fd = -1;

static void adopt_orphans(void)
{
	children_fd = open(CHILDREN, O_RDONLY | O_CLOEXEC);
	if (children_fd < 0)
		die(CHILDREN ": %s", strerror(errno));
	if (prctl(PR_SET_CHILD_SUBREAPER, 1))
		die("prctl: %s", strerror(errno));
}

/* Returns the number of @pids. The file has a space after each. */
static size_t list_children(pid_t *pids)
{
	char text[2 * MOST_AT_ONCE];
	/* NOLINTNEXTLINE(bugprone-signal-handler): it is a plain system call. */
	ssize_t size = pread(children_fd, text, sizeof(text), 0);
	size_t count = 0;
	pid_t pid = 0;

	for (ssize_t at = 0; at < size; at++) {
		if (text[at] != ' ') {
			pid = 10 * pid + text[at] - '0';
			continue;
		}
		pids[count++] = pid;
		pid = 0;
	}
	return count;
}

/* All are killed before any is waited for, so that they cannot fork faster than they die. */
void orphans_end(pid_t spared)
{
	pid_t pids[MOST_AT_ONCE];
	size_t killed;

	do {
		size_t count = list_children(pids);

		killed = 0;
		for (size_t n = 0; n < count; n++) {
			if (pids[n] == spared)
				continue;
			kill(-pids[n], SIGKILL);
			if (!kill(pids[n], SIGKILL))
				pids[killed++] = pids[n];
		}
		for (size_t n = 0; n < killed; n++)
			waitpid(pids[n], NULL, __WALL);
	} while (killed);
}

void end_like(int status)
{
	if (WIFEXITED(status))
		exit(WEXITSTATUS(status));
	orphans_end(0);
	prctl(PR_SET_DUMPABLE, 0);
	signal(WTERMSIG(status), SIG_DFL);
	raise(WTERMSIG(status));
	exit(EXIT_FAILURE);
}

static void end_all(void)
{
	orphans_end(0);
}

static void on_guard_gone(int number)
{
	orphans_end(0);
	_exit(EXIT_FAILURE);
}

void orphans_guard(void)
{
	pid_t fuzzer = getppid(), guard = getpid(), worker;
	int status;

	/* AFL++ has given ipt a session of its own, and may be killed in the middle of a run. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != fuzzer)
		exit(EXIT_FAILURE);

	adopt_orphans();
	if (atexit(end_all))
		die("no memory");
	worker = fork();
	if (worker < 0)
		die("cannot start a process: %s", strerror(errno));
	if (worker) {
		if (waitpid(worker, &status, 0) < 0)
			die("waitpid: %s", strerror(errno));
		end_like(status);
	}
	close(children_fd);
	adopt_orphans();
	/* A signal for the whole process group ends the guard as well. */
	signal(SIGHUP, on_guard_gone);
	signal(SIGINT, on_guard_gone);
	signal(SIGTERM, on_guard_gone);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() != guard)
		exit(EXIT_FAILURE);
}
