// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A streaming reader. It follows a child whose trace is many times the ring, and
 * loses none of it: in lossless mode the child waits for the reader.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iptdev.h>

static int check(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s", iptdev_error());
	return result;
}

/* The child begins its work when a byte arrives on @go, so none of it is missed. */
static pid_t fork_child(int *go)
{
	int ends[2];
	pid_t child = pipe(ends) ? -1 : fork();
	char byte;

	if (child < 0)
		err(EXIT_FAILURE, "starting the child");
	close(ends[child ? 0 : 1]);
	*go = ends[1];
	if (child)
		return child;
	if (read(ends[0], &byte, 1) != 1)
		_exit(EXIT_FAILURE);
	for (volatile unsigned int n = 0; n < 6000000; n++)
		;
	_exit(EXIT_SUCCESS);
}

int main(void)
{
	const struct ipt_config config = {
		.size = sizeof(config),
		.mode = IPT_MODE_LOSSLESS,
		.flags = IPT_TRACE_USER,
		.ring_size = 256 << 10,
		.event_count = 64,
	};
	unsigned int gaps = 0, reason = 0;
	struct iptdev *session;
	uint64_t bytes = 0;
	int go, more, status;
	pid_t child = fork_child(&go);

	/* Opened after the fork, so that the child holds no copy of the session. */
	check(iptdev_open(&session, IPTDEV_THREAD, &config));
	check(iptdev_follow(session, child, 0));
	check(iptdev_start(session));
	if (write(go, "", 1) != 1)
		err(EXIT_FAILURE, "releasing the child");
	do {
		struct iptdev_span span;
		struct ipt_event event;

		more = check(iptdev_read(session, &span, -1));
		while (iptdev_next_event(session, &event)) {
			gaps += event.type == IPT_EVENT_GAP;
			if (event.type == IPT_EVENT_STOP)
				reason = event.cause;
		}
		/* A recorder would write span.data here. */
		bytes += span.size;
		check(iptdev_consume(session, span.size));
	} while (more);
	iptdev_close(session);
	printf("%" PRIu64 " bytes, %u gaps, stopped by %s\n", bytes, gaps,
	       iptdev_stop_name(reason));
	if (waitpid(child, &status, 0) < 0 || status || gaps || reason != IPT_STOP_EXIT)
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
