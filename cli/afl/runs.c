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

/* Ends a persistent child between two runs. What it and its children have run since is no run's. */
static void retire_child(struct runs *runs)
{
	end_child(runs);
	check(ipt_feedback_drain(&runs->feedback, NULL));
}

/*
 * Waits until one of two descriptors can be read, and returns true for the first. A full ring holds
 * any process of the target, the server too, so every wait has to drain.
 */
static bool wait_for(struct runs *runs, int first, int second)
{
	struct pollfd waits[] = { { .fd = first, .events = POLLIN },
				  { .fd = second, .events = POLLIN },
				  { .fd = runs->feedback.fd, .events = POLLIN } };

	for (;;) {
		if (poll(waits, ARRAY_SIZE(waits), -1) < 0)
			die("poll: %s", strerror(errno));
		if (waits[0].revents || waits[1].revents)
			return waits[0].revents;
		check(ipt_feedback_drain(&runs->feedback, runs->map));
	}
}

static void fork_child(struct runs *runs)
{
	int socket = runs->server.socket;

	ipt_placer_forget(&runs->feedback.placer);
	if (send(socket, "", 1, MSG_NOSIGNAL) != 1 || !wait_for(runs, socket, -1) ||
	    recv(socket, &runs->child, sizeof(runs->child), MSG_WAITALL) != sizeof(runs->child))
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
	if (runs->child && was_killed)
		retire_child(runs);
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
	int socket = runs->is_persistent ? runs->server.child_socket : -1;
	char byte;

	return !wait_for(runs, runs->child_fd, socket) && recv(socket, &byte, 1, MSG_DONTWAIT) == 1;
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
	bool lacks_edges = check(ipt_feedback_end_run(&runs->feedback, runs->map));

	if (lacks_edges && ipt_feedback_is_worth_warning(&runs->feedback))
		warn("%s", iptdev_error());
	/* What has cost this run edges could cost the next too, and a process that is left could add some. */
	if (runs->child &&
	    (lacks_edges || runs->feedback.placer.descendants > 1 || runs->calls == MOST_CALLS))
		retire_child(runs);
	if (++runs->count == RUNS_TO_LOAD)
		runs_report_unloaded(runs);
	return status;
}
