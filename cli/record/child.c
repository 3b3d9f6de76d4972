// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The command that ipt record runs. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record.h"

/* More trace than this would take many seconds to read for a crash. */
#define MOST_BYTES_TO_SHOW (128 << 20)

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static int go[2], outcome[2];

static __noreturn void cannot_run(const char *name, int error)
{
	warn("cannot run %s: %s", name, strerror(error));
	exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

char *find_program(const char *name)
{
	const char *folders = strchr(name, '/') ? "" : getenv("PATH");
	int error = ENOENT;

	for (const char *at = folders ? folders : "/bin:/usr/bin"; at; at = *at ? at + 1 : NULL) {
		int length = (int)strcspn(at, ":");
		struct stat about;
		char *path;

		if (asprintf(&path, "%.*s%s%s", length, at, length ? "/" : "", name) < 0)
			die("out of memory");
		if (!stat(path, &about)) {
			if (S_ISREG(about.st_mode) && !access(path, X_OK))
				return path;
			error = EACCES;
		}
		free(path);
		at += length;
	}
	cannot_run(name, error);
}

pid_t child_prepare(char **command, const sigset_t *mask)
{
	pid_t pid = pipe2(go, O_CLOEXEC) || pipe2(outcome, O_CLOEXEC) ? -1 : fork();
	char byte;
	int error;

	if (pid < 0)
		die("cannot start a process: %s", strerror(errno));
	close(pid ? go[0] : go[1]);
	close(pid ? outcome[1] : outcome[0]);
	if (pid)
		return pid;
	/* If ipt gives up first, the command does not run at all. */
	if (read(go[0], &byte, 1) != 1)
		_exit(EXIT_FAILURE);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(command[0], command);
	error = errno;
	_exit(write(outcome[1], &error, sizeof(error)) > 0 ? EXIT_CANNOT_RUN : EXIT_FAILURE);
}

void child_release(void)
{
	if (write(go[1], "", 1) != 1)
		die("the command's process has gone: %s", strerror(errno));
	close(go[1]);
}

void child_reap(void)
{
	if (recording.child && !recording.has_exited)
		recording.has_exited = waitpid(recording.child, &recording.exit_status, WNOHANG) >
				       0;
}

void child_check_exec(void)
{
	int error;

	if (read(outcome[0], &error, sizeof(error)) == sizeof(error))
		cannot_run(recording.command[0], error);
}

/* The reader may exit or crash as it likes, and the exit status stays the command's. */
void child_show_crash(void)
{
	char *arguments[5] = { "crash", "--brief", "--", (char *)recording.folder, NULL };
	uint64_t bytes = 0;
	sigset_t none;
	pid_t reader;

	for_each_channel(channel)
		bytes += channel->stream->size;
	fflush(NULL);
	reader = bytes <= MOST_BYTES_TO_SHOW ? fork() : -1;
	if (!reader) {
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		unsetenv("DEBUGINFOD_URLS");
		dup2(STDERR_FILENO, STDOUT_FILENO);
		optind = 0;
		current_command = &crash_command;
		exit(crash_command.run(ARRAY_SIZE(arguments) - 1, arguments));
	}
	if (reader > 0)
		waitpid(reader, NULL, 0);
	warn("a process has crashed; 'ipt crash %s' has %s", recording.folder,
	     reader > 0 ? "more" : "the details");
}
