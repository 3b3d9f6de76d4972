// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Copies the modules that load during a recording. For them, for those that were there and for the
 * kernel itself, it notes the build id and the sections, by which a reader can use their files.
 */
#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "changing.h"

#define ID_SIZE 65
/* A module appears in sysfs just after its record. One that has not by then has gone again. */
#define MOST_UNLISTED_MS 10000

/* A module that has been copied, and whose sections have not been written. */
struct unlisted {
	char *name;
	char *copy;
	uint64_t tsc;
};

static struct unlisted *unlisted;
static size_t unlisted_count;

static size_t read_small_file(int folder, const char *path, void *to, size_t room)
{
	int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : read(fd, to, room);

	if (fd >= 0)
		close(fd);
	return got > 0 ? got : 0;
}

/* Finds the build id in a file of ELF notes, and gives it in hexadecimal. */
static bool read_build_id(const char *path, char *id)
{
	uint8_t notes[CODE_PAGE];
	size_t size = read_small_file(AT_FDCWD, path, notes, sizeof(notes));
	Elf64_Nhdr note;

	for (size_t at = 0; at + sizeof(note) <= size;) {
		size_t name = at + sizeof(note), value;

		memcpy(&note, notes + at, sizeof(note));
		value = name + (note.n_namesz + 3UL) / 4 * 4;
		at = value + (note.n_descsz + 3UL) / 4 * 4;
		if (at > size || note.n_type != NT_GNU_BUILD_ID || note.n_namesz != 4 ||
		    memcmp(notes + name, "GNU", 4) != 0 || !note.n_descsz ||
		    note.n_descsz > ID_SIZE / 2)
			continue;
		for (size_t n = 0; n < note.n_descsz; n++)
			snprintf(id + 2 * n, 3, "%02x", notes[value + n]);
		return true;
	}
	return false;
}

static void write_section(const char *module, const char *id, const char *name, uint64_t start,
			  const char *copy)
{
	ipt_line_begin(&recording.capture, "kernel_section", ipt_tsc_now());
	ipt_line_text(&recording.capture, "module", module);
	ipt_line_text(&recording.capture, "build_id", id);
	ipt_line_text(&recording.capture, "name", name);
	if (start)
		ipt_line_hex(&recording.capture, "start", start);
	ipt_line_text(&recording.capture, "copy", copy);
	ipt_line_end(&recording.capture);
}

/* @copy is NULL for a module that is in CAPTURE_KERNEL. Returns false if sysfs does not show it. */
static bool list_module(const char *module, const char *copy)
{
	char path[512], id[ID_SIZE];
	DIR *sections;

	snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", module);
	if (!read_build_id(path, id))
		return false;
	snprintf(path, sizeof(path), "/sys/module/%s/sections", module);
	sections = opendir(path);
	if (!sections)
		return false;
	for (const struct dirent *entry; (entry = readdir(sections));) {
		char text[32] = {};
		uint64_t start;

		/* The init code of a module that was there has made way for other code. */
		if (!strstr(entry->d_name, "text") ||
		    (!copy && !strncmp(entry->d_name, ".init", 5)))
			continue;
		read_small_file(dirfd(sections), entry->d_name, text, sizeof(text) - 1);
		start = strtoull(text, NULL, 16);
		if (start)
			write_section(module, id, entry->d_name, start, copy);
	}
	closedir(sections);
	return true;
}

void modules_list(void)
{
	FILE *list = fopen("/proc/modules", "re");
	char id[ID_SIZE], *line = NULL;
	size_t room;

	if (read_build_id("/sys/kernel/notes", id))
		write_section(NULL, id, ".text", 0, NULL);
	if (!list)
		return;
	while (getline(&line, &room, list) > 0) {
		line[strcspn(line, " ")] = '\0';
		list_module(line, NULL);
	}
	free(line);
	fclose(list);
}

static void drop_unlisted(size_t number)
{
	struct unlisted module = unlisted[number];

	unlisted[number] = unlisted[--unlisted_count];
	free(module.name);
	free(module.copy);
}

/* The kernel takes long to list its symbols, and the rings fill meanwhile. */
static void keep_up(uint64_t steps)
{
	patches_drain();
	sideband_drain_trace();
}

void modules_take(const struct ipt_sideband_record *record, const char *name,
		  const struct ipt_kcore *kcore)
{
	static size_t count;
	char *copy = text_of(CAPTURE_BINARIES "/modules/%zu.elf", ++count);
	int fd = ipt_capture_create_file(&recording.capture, copy);

	for (size_t n = unlisted_count; n--;)
		if (!strcmp(unlisted[n].name, name))
			drop_unlisted(n);
	if (!succeeded(fd)) {
		free(copy);
		return;
	}
	if (ipt_kernel_save_module(fd, kcore, name, keep_up)) {
		warn("the module %s could not be copied: %s", name, iptdev_error());
		/* Its code lies somewhere, perhaps over that of a module that has gone. */
		patches_write_loss(record->tsc, "a module could not be copied");
	} else {
		ipt_line_begin(&recording.capture, "kernel_module", record->tsc);
		ipt_line_text(&recording.capture, "name", name);
		ipt_line_text(&recording.capture, "copy", copy);
		ipt_line_flag(&recording.capture, "uncertain", !sideband_is_waiting(record));
		ipt_line_end(&recording.capture);
	}
	close(fd);
	*APPEND(unlisted, unlisted_count) =
		(struct unlisted){ must(strdup(name)), copy, ipt_tsc_now() };
}

void modules_tick(void)
{
	for (size_t n = unlisted_count; n--;)
		if (list_module(unlisted[n].name, unlisted[n].copy) ||
		    ipt_tsc_now() - unlisted[n].tsc >
			    (uint64_t)MOST_UNLISTED_MS * recording.caps.tsc_khz)
			drop_unlisted(n);
}
