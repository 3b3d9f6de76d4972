// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Makes sure that a reader of the capture finds the code of each mapping, and no other.
 *
 * A reader looks for a file at its path, and checks the build id. A file that it would not find or
 * could not check is copied at once. Any other is kept at hand, and copied at the end if it is no
 * longer at its path.
 */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "changing.h"
#include "filter.h"

/* A file's times move in steps, so a file that is this young can change again without a sign. */
#define FINE_STEP_NS 20000000LL
#define COARSE_STEP_NS (2 * NS_PER_S)
/* A file that has been built lately may be overwritten in place, so its bytes are kept in memory. */
#define LATELY_NS (NS_PER_S * 24 * 3600)
#define MOST_KEPT_BYTES (64 << 20)
/* A sparse file can be huge at no cost to its owner. */
#define LARGEST_FILE (4LL << 30)
#define MOST_COPIED_BYTES (8LL << 30)
#define NOT_COPIED "its code is not in an ELF file, and the recorder has no copy of this page"

/* One state of a mapped file. Its spare is the copy that is made if it leaves its path. */
struct known_file {
	uint64_t id;
	/* If not, the file is read again at its next mapping. */
	bool is_settled;
	/* If so, the driver is to wait at each of its mappings. */
	bool has_ifunc_filter;
	/* If so, it is no ELF file or has changed, and its code is taken from memory. */
	bool is_read_from_memory;
	uint32_t crc;
	struct ipt_mapped_file facts;
	struct ipt_sideband_answer answer;
	/* For a file that has a spare: its path and state, and either its bytes or a descriptor. */
	char *path;
	struct stat status;
	void *bytes;
	int fd;
	struct known_file *older;
};

/* The latest file for each id, as a tree; and all of them, the latest first. */
static void *files_by_id;
static struct known_file *latest_file;
static size_t file_count, kept_bytes, copied_bytes;

static int compare_ids(const void *left, const void *right)
{
	const struct known_file *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

static struct known_file *find_file(uint64_t id)
{
	struct known_file **found =
		tfind(&(struct known_file){ .id = id }, &files_by_id, compare_ids);

	return found ? *found : NULL;
}

static struct known_file *add_file(uint64_t id)
{
	struct known_file *file = must(calloc(1, sizeof(*file)));

	*file = (struct known_file){ .id = id, .fd = -1, .older = latest_file };
	file->answer.size = sizeof(file->answer);
	*(struct known_file **)must(tsearch(file, &files_by_id, compare_ids)) = file;
	latest_file = file;
	return file;
}

static int64_t age_ns(const struct stat *status)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (now.tv_sec - status->st_ctim.tv_sec) * NS_PER_S + now.tv_nsec -
	       status->st_ctim.tv_nsec;
}

static bool is_settled(const struct stat *status)
{
	return llabs(age_ns(status)) > (status->st_ctim.tv_nsec ? FINE_STEP_NS : COARSE_STEP_NS);
}

static bool has_same_content(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       !memcmp(&a->st_mtim, &b->st_mtim, sizeof(a->st_mtim));
}

static bool is_at_path(const struct stat *status, const char *path)
{
	struct stat there;

	return !stat(path, &there) && has_same_content(status, &there);
}

/* Each file gets a folder of its own, so that it can keep its name. */
static char *name_for_copy(const char *path)
{
	const char *name = base_name(path);

	return text_of(CAPTURE_BINARIES "/%zu/%.240s", ++file_count, *name ? name : "code");
}

static void keep_at_hand(struct known_file *file, const struct ipt_binary *binary, int fd)
{
	file->facts.spare = name_for_copy(binary->path);
	file->path = must(strdup(binary->path));
	if (age_ns(&file->status) < LATELY_NS && binary->size <= MOST_KEPT_BYTES - kept_bytes) {
		file->bytes = copy_of(binary->bytes, binary->size);
		kept_bytes += binary->size;
	} else {
		file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	}
}

static void describe(struct known_file *file, struct ipt_binary *binary, int fd, pid_t pid)
{
	bool is_found = is_at_path(&file->status, binary->path);

	if (binary->problem) {
		file->facts.problem = NOT_COPIED;
		file->is_read_from_memory = true;
		return;
	}
	file->facts.build_id = must(strdup(binary->build_id));
	if (!recording.saves_binaries && is_found && *binary->build_id) {
		keep_at_hand(file, binary, fd);
	} else if (binary->size > MOST_COPIED_BYTES - copied_bytes) {
		file->facts.problem = "the capture's copies of files had reached 8 GiB";
		warn("%s is left out: %s", binary->path, file->facts.problem);
	} else {
		copied_bytes += binary->size;
		file->facts.copy = name_for_copy(binary->path);
		copies_save_binary(binary, file->facts.copy);
	}
	file->has_ifunc_filter = filters_find_in(binary, &file->status, pid, &file->answer);
}

/* A file that is cut while it is mapped here reads as zeros, and read_file() notices the change. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
	void *page = (void *)((uintptr_t)info->si_addr & ~(uintptr_t)(getpagesize() - 1));

	if (info->si_code != BUS_ADRERR ||
	    mmap(page, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		    MAP_FAILED) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

void code_prepare(void)
{
	const struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };

	sigaction(SIGBUS, &action, NULL);
}

/* Returns a file of which the capture gets nothing. @old is as for read_file(). */
static struct known_file *skip_file(const struct ipt_sideband_record *record, const char *path,
				    struct known_file *old, const char *why,
				    bool is_read_from_memory)
{
	struct known_file *file = old && old->facts.problem ? old : add_file(record->id);

	filters_skip_file(path, record->tid, why);
	if (file != old)
		file->facts.problem = must(strdup(why));
	file->is_read_from_memory = is_read_from_memory;
	return file;
}

/* @old is what the same id stood for while its file was too young to be sure of, or NULL. */
static struct known_file *read_file(struct iptdev *session,
				    const struct ipt_sideband_record *record, const char *path,
				    struct known_file *old)
{
	int fd = iptdev_sideband_file(session);
	struct known_file *file = old;
	struct ipt_binary *binary;
	struct stat status = {}, after;
	uint32_t crc = 0;
	bool settled;

	/* To read a device's memory can do harm. */
	if (fd < 0)
		return skip_file(record, path, old, iptdev_error(),
				 fd == -ESTALE || !strcmp(path, "/dev/zero"));
	fstat(fd, &status);
	if (status.st_size > LARGEST_FILE) {
		close(fd);
		return skip_file(record, path, old, "it is larger than 4 GiB", true);
	}
	settled = is_settled(&status);
	binary = must(ipt_binary_open_as(fd, path));
	if (old || !settled)
		crc = iptdev_crc32c(0, binary->bytes, binary->size);
	if (!old || old->crc != crc || !old->status.st_ino) {
		file = add_file(record->id);
		file->crc = crc;
		file->status = status;
		describe(file, binary, fd, record->pid);
	}
	file->is_settled = settled;
	ipt_binary_close(binary);
	if (!file->is_read_from_memory && (fstat(fd, &after) || !has_same_content(&status, &after)))
		file = skip_file(record, path, NULL, "it changed while it was read", true);
	close(fd);
	return file;
}

/* Copies a vDSO that differs from the recorder's own out of a process that has it. */
static struct known_file *read_vdso(const struct ipt_sideband_record *record)
{
	size_t size = record->end - record->start;
	struct known_file *file = NULL;
	uint8_t *bytes = must(malloc(size));
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/mem", record->tid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0 && pread(fd, bytes, size, (off_t)record->start) == (ssize_t)size &&
	    !memcmp(bytes, ELFMAG, SELFMAG) && bytes[EI_CLASS] == ELFCLASS32) {
		file = add_file(record->id);
		file->is_settled = true;
		file->facts.copy = name_for_copy("vdso32.so");
		succeeded(
			ipt_capture_write_file(&recording.capture, file->facts.copy, bytes, size));
	}
	if (fd >= 0)
		close(fd);
	free(bytes);
	return file;
}

static enum code_place place_of(const struct ipt_sideband_record *record,
				const struct known_file *file)
{
	if (!(record->flags & IPT_RECORD_HAS_FILE))
		return record->flags & IPT_RECORD_VDSO ? CODE_IN_FILE : CODE_IN_MEMORY;
	if (file && file->is_read_from_memory)
		return CODE_IN_MEMORY;
	if (file && !file->facts.problem &&
	    (record->flags & (IPT_RECORD_WRITABLE | IPT_RECORD_WRITTEN | IPT_RECORD_SHARED)))
		return CODE_OVER_FILE;
	return CODE_IN_FILE;
}

void code_take(struct iptdev *session, const struct ipt_sideband_record *record, char *path,
	       struct ipt_sideband_answer *answer)
{
	struct ipt_mapping mapping = { record->start, record->end, record->offset, path };
	struct known_file *file = find_file(record->id);
	struct ipt_mapped_file facts = {};
	enum code_place place;

	answer->flags = IPT_ANSWER_FINAL;
	if ((record->flags & IPT_RECORD_HAS_FILE) && jit_is_dump(path)) {
		jit_take_dump(session, record, path);
		facts.problem = "it is a jitdump";
	} else if ((record->flags & IPT_RECORD_HAS_FILE) && (!file || !file->is_settled)) {
		file = read_file(session, record, path, file);
	} else if (record->flags & IPT_RECORD_VDSO) {
		mapping.path = "[vdso]";
		/* All 64-bit processes have the recorder's own, of which the capture has a copy. */
		if (!file && record->start <= UINT32_MAX) {
			file = read_vdso(record);
			answer->flags = 0;
		}
	}
	if (file) {
		*answer = file->answer;
		answer->flags = file->is_settled && !file->has_ifunc_filter ? IPT_ANSWER_FINAL : 0;
		facts = file->facts;
	}
	place = place_of(record, file);
	facts.is_uncertain = place != CODE_IN_FILE;
	if (place == CODE_IN_MEMORY) {
		if (!facts.problem)
			facts.problem = record->flags & IPT_RECORD_STACK ?
						"it is a stack, which is never copied" :
						NOT_COPIED;
		/* The thread is to wait at each such mapping, as long as copies are made. */
		answer->flags = bytes_are_full() ? IPT_ANSWER_FINAL : 0;
		if (!(record->flags & IPT_RECORD_STACK))
			jit_expect_map(record->pid);
	}
	ipt_capture_note_mapping(&recording.capture, record->pid, record->tsc, &mapping, &facts);
	memory_take(record, place);
}

static bool is_unchanged(const struct known_file *file)
{
	struct ipt_binary *binary;
	bool is_same;

	if (file->is_settled || !is_at_path(&file->status, file->path))
		return is_at_path(&file->status, file->path);
	binary = must(ipt_binary_open(file->path));
	is_same = !strcmp(binary->build_id, file->facts.build_id);
	ipt_binary_close(binary);
	return is_same;
}

static void save_spare(const struct known_file *file)
{
	struct ipt_binary *binary;
	struct stat status;

	if (file->bytes) {
		succeeded(ipt_capture_write_file(&recording.capture, file->facts.spare, file->bytes,
						 file->status.st_size));
	} else if (!fstat(file->fd, &status) && has_same_content(&status, &file->status)) {
		binary = must(ipt_binary_open_as(file->fd, file->path));
		copies_save_binary(binary, file->facts.spare);
		ipt_binary_close(binary);
	} else {
		warn("%s was overwritten after it ran, and needs --elf to decode; --binaries would have kept it",
		     file->path);
	}
}

void code_finish(void)
{
	jit_finish_all();
	patches_close();
	for (const struct known_file *file = latest_file; file; file = file->older) {
		if (file->facts.spare && !recording.failure && !is_unchanged(file))
			save_spare(file);
		if (file->fd >= 0)
			close(file->fd);
	}
}
