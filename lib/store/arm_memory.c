// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/base/array.h"
#include "arm_memory.h"
#include "topa/types.h"

#define MOST_DUMPS 16384
/* The process that has the dumps of all cores. */
#define ALL_CORES INT32_MAX

/* A dump: the mapping of the bytes that its file has, and the length that it should have. */
struct dump {
	const struct ipt_ini *core;
	const char *name;
	struct ipt_mapping mapping;
	uint64_t length;
	bool is_there;
};

struct memory {
	struct ipt_capture *capture;
	const struct ipt_arm_files *files;
	/* Those of one core lie together. */
	struct dump *dumps;
	size_t count;
};

static int read_dump(struct memory *memory, const struct ipt_ini *core,
		     const struct ipt_ini_entry *file)
{
	struct dump *dump = IPT_APPEND(memory->dumps, memory->count);
	char *path = dump ? ipt_arm_path_of(memory->files, file->value) : NULL;
	struct ipt_mapping *mapping;
	struct stat about;
	uint64_t size;
	int error;

	if (!path)
		return ipt_fail_memory();
	*dump = (struct dump){ .core = core, .name = file->value, .is_there = !stat(path, &about) };
	free(path);
	mapping = &dump->mapping;
	if (memory->count > MOST_DUMPS)
		return ipt_fail(-E2BIG, "%s has more than %d dumps of memory", memory->files->path,
				MOST_DUMPS);
	if (!*ipt_ini_text(core, file->section, "address"))
		return ipt_fail(-EINVAL, "%s: [%s] has no address", core->path, file->section);
	error = ipt_ini_number(core, file->section, "address", &mapping->start)		?:
			ipt_ini_number(core, file->section, "offset", &mapping->offset) ?:
			ipt_ini_number(core, file->section, "length", &dump->length);
	size = dump->is_there ? about.st_size - topa_min(about.st_size, mapping->offset) :
				dump->length;
	dump->length = topa_min(dump->length ?: size, ~mapping->start);
	mapping->end = mapping->start + topa_min(dump->length, size);
	/* A mapping would tell of its missing file where the code is needed, but this one has no end. */
	if (!error && !dump->is_there && !dump->length)
		return ipt_capture_complain(memory->capture,
					    "%s names the dump %s, which is missing", core->path,
					    dump->name);
	return error;
}

static int read_dumps(struct memory *memory, const struct ipt_ini *core)
{
	int error = 0;

	if (ipt_arm_device_is(core, "Cortex-M"))
		return ipt_fail(-ENOTSUP,
				"%s is a microcontroller's, and only A-profile cores can be read",
				memory->files->path);
	for_each_ini_entry(entry, core)
		if (!error && !strncasecmp(entry->section, "dump", strlen("dump")) &&
		    !strcasecmp(entry->key, "file"))
			error = read_dump(memory, core, entry);
	return error;
}

static int add_record(const struct memory *memory, struct ipt_record record, const char *name)
{
	record.mapping.path = ipt_arm_path_of(memory->files, name);
	record.copy = ipt_arm_path_of(memory->files, name);
	record.build_id = strdup("");
	return ipt_capture_add_record(memory->capture, record);
}

/* Maps what the file of a dump lacks, so that an error there can name the cause. */
static int add_missing_end(const struct memory *memory, const struct dump *dump)
{
	struct ipt_record record = { .type = RECORD_MAP, .pid = ALL_CORES };
	uint64_t size = dump->mapping.end - dump->mapping.start;

	if (size == dump->length)
		return 0;
	record.mapping.start = dump->mapping.end;
	record.mapping.end = dump->mapping.start + dump->length;
	record.mapping.offset = dump->mapping.offset + size;
	if (asprintf(&record.problem, "the dump has only %" PRIu64 " of its %" PRIu64 " bytes",
		     size, dump->length) < 0)
		return ipt_fail_memory();
	return add_record(memory, record, dump->name);
}

/* The mapping gives the dump's name, and its symbols if it is an ELF file. The pages give its bytes. */
static int add_dump(const struct memory *memory, const struct dump *dump, int pid)
{
	struct ipt_record record = { .type = RECORD_MAP, .pid = pid, .mapping = dump->mapping };
	int error = add_record(memory, record, dump->name);

	record.type = RECORD_PAGES;
	return error || !dump->is_there ? error : add_record(memory, record, dump->name);
}

/*
 * Cores share their memory, and a snapshot often has it for only one. So each begins as the child of
 * a process with all dumps, and then gets its own once more. Missing ends lie under all of those.
 */
static int add_records(const struct memory *memory)
{
	struct ipt_record fork = { .type = RECORD_FORK, .parent = ALL_CORES };
	const struct ipt_arm_files *files = memory->files;
	int core = 0, error = 0;
	size_t next = 0;

	for (size_t n = 0; n < memory->count && !error; n++)
		error = add_missing_end(memory, &memory->dumps[n]);
	for (size_t n = 0; n < memory->count && !error; n++)
		error = add_dump(memory, &memory->dumps[n], ALL_CORES);
	for (size_t n = 0; n < files->device_count && !error; n++) {
		if (!ipt_arm_device_is_core(&files->devices[n]))
			continue;
		fork.pid = ipt_arm_snapshot_pid(core++);
		error = add_record(memory, fork, "");
		while (!error && next < memory->count &&
		       memory->dumps[next].core == &files->devices[n])
			error = add_dump(memory, &memory->dumps[next++], fork.pid);
	}
	return error;
}

int ipt_arm_add_memory(struct ipt_capture *capture, const struct ipt_arm_files *files)
{
	struct memory memory = { .capture = capture, .files = files };
	int error = 0;

	for (size_t n = 0; n < files->device_count && !error; n++)
		if (ipt_arm_device_is_core(&files->devices[n]))
			error = read_dumps(&memory, &files->devices[n]);
	error = error ?: add_records(&memory);
	free(memory.dumps);
	return error;
}
