// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Copies jitdumps and perf maps into the capture. They grow until their program ends, so they are
 * copied then. The traced process controls their paths, and the recorder may be root: so no
 * symbolic link is followed, and a file must belong to the process's own user.
 */
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <search.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "changing.h"

#define MOST_BYTES (1LL << 30)
#define MOST_DUMPS 8
/* The place of starttime in /proc/PID/stat, among the fields after the name. */
#define START_FIELD 20

/* A process that has code in no file. */
struct jit_process {
	pid_t pid;
	/* Its id in its own namespace, which names its files; or 0 if it was gone too soon. */
	pid_t own_pid;
	uid_t user;
	/* An older perf map is that of an earlier process with the same id. */
	time_t start_time;
	/* Its own /tmp, or -1. */
	int tmp_fd;
	int dump_fds[MOST_DUMPS];
	size_t dump_count;
};

static void *processes;

static int compare_pids(const void *left, const void *right)
{
	const struct jit_process *a = left, *b = right;

	return (a->pid > b->pid) - (a->pid < b->pid);
}

static struct jit_process *find_process(pid_t pid)
{
	struct jit_process **found =
		tfind(&(struct jit_process){ .pid = pid }, &processes, compare_pids);

	return found ? *found : NULL;
}

static FILE *open_in_proc(pid_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

/* The last number of "Uid:" is the one for files, and that of "NSpid:" the innermost namespace's. */
static void read_status(struct jit_process *process)
{
	FILE *file = open_in_proc(process->pid, "status");
	char *line = NULL;
	size_t room;

	if (!file)
		return;
	process->own_pid = process->pid;
	while (getline(&line, &room, file) > 0) {
		if (!strncmp(line, "Uid:\t", 5))
			process->user = strtoul(strrchr(line, '\t'), NULL, 10);
		else if (!strncmp(line, "NSpid:\t", 7))
			process->own_pid = (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
	}
	free(line);
	fclose(file);
}

static void read_start_time(struct jit_process *process)
{
	FILE *file = open_in_proc(process->pid, "stat");
	struct timespec since_boot;
	char text[1024] = {};
	const char *at;

	if (!file)
		return;
	at = fread(text, 1, sizeof(text) - 1, file) ? strrchr(text, ')') : NULL;
	fclose(file);
	for (int n = 0; n < START_FIELD && at; n++)
		at = strchr(at + 1, ' ');
	clock_gettime(CLOCK_BOOTTIME, &since_boot);
	/* Two seconds make up for the rounding of the three times. */
	if (at)
		process->start_time = time(NULL) - since_boot.tv_sec - 2 +
				      strtol(at, NULL, 10) / sysconf(_SC_CLK_TCK);
}

/* Opens @path as the process would, unless a symbolic link lies on the way. */
static int open_in_root(pid_t pid, const char *path, int flags)
{
	struct open_how how = { .flags = flags | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS };
	char link[64];
	int root, fd;

	snprintf(link, sizeof(link), "/proc/%d/root", pid);
	root = open(link, O_PATH | O_CLOEXEC);
	if (root < 0)
		return -1;
	fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	close(root);
	return fd;
}

/* Takes over @path_fd, which is of O_PATH so that no device has been opened. Returns -1 if unfit. */
static int open_if_owned(const struct jit_process *process, int path_fd)
{
	struct stat status;
	char link[64];
	int fd = -1;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	if (!fstat(path_fd, &status) && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
	    status.st_uid == process->user)
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(path_fd);
	return fd;
}

static struct jit_process *process_of(pid_t pid)
{
	struct jit_process *process = find_process(pid);

	if (process)
		return process;
	process = must(calloc(1, sizeof(*process)));
	process->pid = pid;
	read_status(process);
	read_start_time(process);
	process->tmp_fd = open_in_root(pid, "/tmp", O_PATH | O_DIRECTORY);
	must(tsearch(process, &processes, compare_pids));
	return process;
}

void jit_expect_map(pid_t pid)
{
	process_of(pid);
}

void jit_fork(const struct ipt_sideband_record *record)
{
	if (find_process(record->parent))
		process_of(record->pid);
}

bool jit_is_dump(const char *path)
{
	return !fnmatch("jit-[0-9]*.dump*", base_name(path), 0);
}

static bool has_dump(const struct jit_process *process, int fd)
{
	struct stat given, kept;

	for (size_t n = 0; n < process->dump_count; n++)
		if (!fstat(fd, &given) && !fstat(process->dump_fds[n], &kept) &&
		    given.st_dev == kept.st_dev && given.st_ino == kept.st_ino)
			return true;
	return false;
}

void jit_take_dump(struct iptdev *session, const struct ipt_sideband_record *record,
		   const char *path)
{
	struct jit_process *process = process_of(record->pid);
	long named_pid = strtol(base_name(path) + strlen("jit-"), NULL, 10);
	int fd;

	/* A child has its parent's jitdump mapped too, and has none of the code that comes later. */
	if (process->own_pid && named_pid != process->own_pid && named_pid != process->pid)
		return;
	fd = iptdev_sideband_file(session);
	if (fd == -ESTALE) {
		fd = open_in_root(record->pid, path, O_PATH);
		if (fd >= 0)
			fd = open_if_owned(process, fd);
	}
	if (fd < 0)
		warn("the jitdump %s cannot be opened, and is left out", path);
	else if (process->dump_count < MOST_DUMPS && !has_dump(process, fd))
		process->dump_fds[process->dump_count++] = fd;
	else
		close(fd);
}

/* Returns false if the copy failed. A file that shrinks is copied as it is. */
static bool copy_file(int from, off_t size, const char *name)
{
	int to = ipt_capture_create_file(&recording.capture, name);
	ssize_t sent = 1;

	if (!succeeded(to))
		return false;
	for (off_t offset = 0; offset < size && sent > 0;)
		sent = sendfile(to, from, &offset, size - offset);
	if (sent < 0)
		warn("%s is left out: %s", base_name(name), strerror(errno));
	close(to);
	return sent >= 0;
}

/* Takes over @fd. The copy is named PREFIX-PID.SUFFIX, as the original is. */
static void save(const struct jit_process *process, int fd, const char *type, const char *prefix,
		 const char *suffix)
{
	static off_t saved_bytes;
	static size_t count;
	char *name = text_of(CAPTURE_BINARIES "/jit/%zu/%s-%d.%s", ++count, prefix, process->pid,
			     suffix);
	struct stat status = {};

	fstat(fd, &status);
	if (status.st_size > MOST_BYTES - saved_bytes) {
		warn("%s is left out: jitdumps and perf maps may have %s together", base_name(name),
		     format_size(MOST_BYTES));
	} else if (!recording.failure && copy_file(fd, status.st_size, name)) {
		saved_bytes += status.st_size;
		ipt_line_begin(&recording.capture, type, ipt_tsc_now());
		ipt_line_number(&recording.capture, "pid", process->pid);
		ipt_line_text(&recording.capture, "copy", name);
		ipt_line_end(&recording.capture);
	}
	free(name);
	close(fd);
}

static void save_map(const struct jit_process *process)
{
	struct stat status;
	char name[32];
	int fd;

	snprintf(name, sizeof(name), "perf-%d.map", process->own_pid);
	fd = openat(process->tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return;
	fd = open_if_owned(process, fd);
	if (fd < 0)
		warn("/tmp/%s is left out: it is no plain, readable file of the process's user",
		     name);
	else if (!fstat(fd, &status) && status.st_mtime >= process->start_time)
		save(process, fd, "perf_map", "perf", "map");
	else
		close(fd);
}

static void finish(void *node)
{
	struct jit_process *process = node;

	for (size_t n = 0; n < process->dump_count; n++)
		save(process, process->dump_fds[n], "jitdump", "jit", "dump");
	if (process->tmp_fd >= 0) {
		save_map(process);
		close(process->tmp_fd);
	}
	free(process);
}

void jit_finish(pid_t pid)
{
	struct jit_process *process = find_process(pid);

	if (!process)
		return;
	tdelete(process, &processes, compare_pids);
	finish(process);
}

void jit_finish_all(void)
{
	tdestroy(processes, finish);
	processes = NULL;
}
