// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * reader stream|lossless RING_KIB FILE COMMAND...
 *
 * The barest reader: it writes a command's trace from the mapping to a file.
 */
#include <fcntl.h>
#include <iptdev.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "meter.h"
#include "ours.h"

static pid_t fork_stopped(char **command)
{
	pid_t child = fork();

	MUST(child >= 0);
	if (!child) {
		MUST(!raise(SIGSTOP));
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	MUST(waitpid(child, NULL, WUNTRACED) == child);
	return child;
}

int main(int argc, char **argv)
{
	struct iptdev *session;
	struct iptdev_span span;
	int file, found, status;
	pid_t child;

	if (argc < 5)
		errx(2, "usage: reader stream|lossless RING_KIB FILE COMMAND...");
	file = open(argv[3], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	MUST(file >= 0);
	child = fork_stopped(argv + 4);
	session = open_ours(strcmp(argv[1], "lossless") ? IPT_MODE_STREAM : IPT_MODE_LOSSLESS,
			    strtoul(argv[2], NULL, 0) << 10);
	OK(iptdev_follow(session, child, IPT_FOLLOW_FROM_EXEC));
	OK(iptdev_start(session));
	MUST(!kill(child, SIGCONT));
	while ((found = iptdev_read(session, &span, -1))) {
		OK(found);
		MUST(write(file, span.data, span.size) == (ssize_t)span.size);
		OK(iptdev_consume(session, span.size));
	}
	iptdev_close(session);
	MUST(waitpid(child, &status, 0) == child);
	return status ? 1 : 0;
}
