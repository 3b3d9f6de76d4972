// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "orphans.h"
#include "runs.h"

/* What a persistent child leaks, or gets wrong, lasts for no more runs than this. */
#define MOST_CALLS 10000
#define MOST_WARNINGS 10

/* A file that no run has loaded by then is probably the wrong one. */
#define RUNS_TO_LOAD 100

/* Ends the child with all that it has started, and returns its status. */
static int end_child(struct runs *runs)
{
	int status;
	char byte;

	/* A persistent child that AFL has killed, or that has had its turn, may not have ended. */
	kill(runs->child, SIGKILL);
	if (waitpid(runs->child, &status, 0) < 0)
		die("waitpid: %s", strerror(errno));
	close(runs->child_fd);
	runs->child = 0;
	orphans_end(runs->server.pid);
	/* A persistent child can die just after it has returned, or before it has read a request. */
	if (runs->is_persistent) {
		recv(runs->server.child_socket, &byte, 1, MSG_DONTWAIT);
		recv(runs->server.childs_end, &byte, 1, MSG_DONTWAIT);
	}
	return status;
}

static void fork_child(struct runs *runs)
{
	ipt_placer_forget(&runs->feedback.placer);
	if (send(runs->server.socket, "", 1, MSG_NOSIGNAL) != 1 ||
	    recv(runs->server.socket, &runs->child, sizeof(runs->child), MSG_WAITALL) !=
		    sizeof(runs->child))
		die("the fork server has gone: the target may have killed it, or closed its descriptor");
	if (runs->child < 0)
		die("the target cannot fork: %s", strerror(-runs->child));
	runs->child_fd = (int)syscall(SYS_pidfd_open, runs->child, 0);
	if (runs->child_fd < 0)
		die("pidfd_open: %s", strerror(errno));
	runs->calls = 0;
}

pid_t run_begin(struct runs *runs, bool was_killed)
{
	if (runs->child && (was_killed || runs->calls == MOST_CALLS))
		end_child(runs);
	if (!runs->child)
		fork_child(runs);
	else if (send(runs->server.child_socket, "", 1, MSG_NOSIGNAL) != 1)
		die("the fork server has gone");
	runs->calls++;
	return runs->child;
}

/* Returns whether a persistent call has returned, and false if the child has ended. */
static bool wait_for_end(struct runs *runs)
{
	enum { CHILD, RETURN, FEEDBACK };
	struct pollfd waits[] = {
		[CHILD] = { runs->child_fd, POLLIN },
		[RETURN] = { runs->is_persistent ? runs->server.child_socket : -1, POLLIN },
		[FEEDBACK] = { runs->feedback.fd, POLLIN },
	};
	char byte;

	for (;;) {
		if (poll(waits, ARRAY_SIZE(waits), -1) < 0)
			die("poll: %s", strerror(errno));
		if (waits[CHILD].revents)
			return false;
		if (waits[RETURN].revents)
			return recv(runs->server.child_socket, &byte, 1, MSG_DONTWAIT) == 1;
		check(ipt_feedback_drain(&runs->feedback, runs->map));
	}
}

void runs_report_unloaded(const struct runs *runs)
{
	const struct ipt_placer *placer = &runs->feedback.placer;

	for (size_t n = 0; n < placer->area_count; n++)
		if (!placer->was_mapped[n])
			warn("no run so far has loaded %s, so it has given no edges",
			     placer->areas[n].path);
}

int run_finish(struct runs *runs)
{
	int status = wait_for_end(runs) ? 0 : end_child(runs);

	if (check(ipt_feedback_end_run(&runs->feedback, runs->map)) &&
	    runs->warnings++ < MOST_WARNINGS)
		warn("the coverage of a run is not whole: %s", iptdev_error());
	if (++runs->count == RUNS_TO_LOAD)
		runs_report_unloaded(runs);
	return status;
}
