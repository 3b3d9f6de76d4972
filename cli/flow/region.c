// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <unistd.h>

#include "lib/store/capture_format.h"
#include "lib/store/perf_format.h"
#include "cli/code/kernel.h"
#include "cli/flow/old_input.h"
#include "region.h"

#define PAGE_MASK (~0xfffULL)

struct given_file {
	struct binary *binary;
	bool has_base;
	uint64_t base;
};

static struct given_file *given;
static size_t given_count;
static struct region **common;
static size_t common_count;
static struct binary *kernel;

struct region *region_of_record(const struct ipt_record *record)
{
	struct region *region = must(calloc(1, sizeof(*region)));

	region->mapping = record->mapping;
	region->tsc = record->tsc;
	region->build_id = record->build_id;
	region->copy = record->copy;
	return region;
}

/* libipt reads only files that have a path. This one lasts as long as the process. */
static char *path_of_new_file(struct ipt_file *file)
{
	check(ipt_file_create(file, "code"));
	return text_of("/proc/self/fd/%d", file->fd);
}

static const char *own_vdso_path(void)
{
	static struct ipt_file file;
	static char *path;
	size_t size = 0;
	const void *vdso = path ? NULL : own_vdso(&size);

	if (!path) {
		path = path_of_new_file(&file);
		check(ipt_file_append(&file, vdso, size));
	}
	return path;
}

/* The first problem is the one to report. */
static bool try_file(struct region *region, const char *path)
{
	struct binary *binary = binary_open(path);
	const char *problem = binary->problem;

	if (!problem && *region->build_id && strcmp(region->build_id, binary->build_id) != 0)
		problem = "it has been rebuilt since the recording (its build id differs)";
	if (!problem)
		region->binary = binary;
	if (!problem || !region->problem)
		region->problem = problem;
	return !problem;
}

/* perf record keeps a copy of each file there. */
static bool try_perf_cache(struct region *region, const char *name)
{
	const char *home = getenv("HOME"), *id = region->build_id;
	char *path;
	bool found;

	if (!home || strlen(id) < 3 || id[strspn(id, "0123456789abcdef")])
		return false;
	path = text_of("%s/.debug/.build-id/%.2s/%s/%s", home, id, id + 2, name);
	found = !access(path, R_OK) && try_file(region, path);
	free(path);
	return found;
}

void region_resolve(struct region *region)
{
	const char *path = region->mapping.path;
	bool is_vdso = !strcmp(path, "[vdso]") && region->mapping.start > UINT32_MAX;

	if (region->binary || region->problem)
		return;
	for (size_t n = 0; n < given_count && *region->build_id; n++)
		if (!strcmp(given[n].binary->build_id, region->build_id))
			region->binary = given[n].binary;
	if (region->binary || (*region->copy && try_file(region, region->copy)))
		return;
	if (*path == '/' && path[1] != '/' && try_file(region, path))
		return;
	if (try_perf_cache(region, is_vdso ? "vdso" : "elf"))
		return;
	if (is_vdso && input.kind == INPUT_PERF && try_file(region, own_vdso_path()))
		return;
	if (!region->problem)
		region->problem = "its code is not in a file";
}

void regions_add_elf(const char *argument)
{
	char *path = must(strdup(argument)), *colon = strrchr(path, ':');
	struct given_file *file = APPEND(given, given_count);

	file->has_base = colon && access(path, F_OK);
	if (file->has_base) {
		*colon = '\0';
		if (!read_number(colon + 1, &file->base) || file->base % 4096)
			die_usage("--elf: '%s' is not a page's address, such as 0x555555554000",
				  colon + 1);
	}
	file->binary = binary_open(path);
	free(path);
	if (file->binary->problem || !file->binary->segment_count)
		die("%s: %s", file->binary->path,
		    file->binary->problem ? file->binary->problem : "it holds no code");
}

static void add_common(struct binary *binary, uint64_t bias, char *name)
{
	for (size_t n = 0; n < binary->segment_count; n++) {
		const struct segment *segment = &binary->segments[n];
		uint64_t start = segment->address + bias;
		struct region *region = must(malloc(sizeof(*region)));

		*region = (struct region){
			.mapping = { start, start + segment->size, segment->offset, name },
			.build_id = "",
			.copy = "",
			.binary = binary,
		};
		*APPEND(common, common_count) = region;
	}
}

/* Code that the input holds in another form is first made an ELF file. */
static char *convert_kernel(void)
{
	char *kallsyms = text_of("%s/" PERF_KCORE_FOLDER "/kallsyms", input.path);
	char *kcore = text_of("%s/" PERF_KCORE_FOLDER "/kcore", input.path);
	char *path = NULL, *problem = NULL;
	static struct ipt_file file;

	if (input.excerpt_count || !access(kcore, F_OK)) {
		path = path_of_new_file(&file);
		problem = input.excerpt_count ?
				  excerpts_save(file.fd, input.excerpts, input.excerpt_count) :
				  kernel_save_text(file.fd, kallsyms, kcore);
	}
	if (problem)
		warn("%s: %s", input.path, problem);
	free(problem);
	free(kcore);
	free(kallsyms);
	return path;
}

static void add_kernel(void)
{
	char *path = input.kind == INPUT_CAPTURE ? text_of("%s/" CAPTURE_KERNEL, input.path) :
						   convert_kernel();

	if (path && binary_open(path)->segment_count) {
		kernel = binary_open(path);
		add_common(kernel, 0, "[kernel]");
	}
	free(path);
}

static bool is_mapped_by_input(const struct binary *binary)
{
	for (size_t n = 0; n < input.record_count && binary->build_id[0]; n++)
		if (!strcmp(input.records[n].build_id, binary->build_id))
			return true;
	return false;
}

size_t regions_of_all(struct region ***regions)
{
	add_kernel();
	for (const struct given_file *at = given; at && at < given + given_count; at++) {
		struct binary *binary = at->binary;

		if (at->has_base)
			add_common(binary, at->base - (binary->base & PAGE_MASK), binary->path);
		else if (is_mapped_by_input(binary))
			continue;
		else if (binary->base)
			add_common(binary, 0, binary->path);
		else
			die_usage(
				"--elf: %s can be loaded anywhere, and %s does not map it, so say where: FILE:BASE",
				binary->path, input.path);
	}
	*regions = common;
	return common_count;
}

struct binary *regions_kernel(void)
{
	return kernel;
}
