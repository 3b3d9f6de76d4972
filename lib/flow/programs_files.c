// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "topa/types.h"
#include "lib/base/array.h"
#include "lib/image/kernel.h"
#include "lib/store/capture_format.h"
#include "lib/store/perf_format.h"
#include "programs_files.h"

#define PAGE 4096
/* perf keeps 20 bytes of a build id, which are this many digits. */
#define PERF_ID_DIGITS 40

/* A file of the capture that is no ELF file. One that cannot be read is empty, and has a problem. */
struct plain_copy {
	const char *path;
	const char *problem;
	uint8_t *bytes;
	size_t size;
	/* A capture that named one jitdump many times could otherwise fill the memory. */
	bool has_been_parsed;
};

/* perf cuts a longer id short, and older versions pad a shorter one with zeros. */
static bool has_build_id(const struct ipt_binary *binary, const char *recorded)
{
	size_t length = topa_min(strlen(binary->build_id), PERF_ID_DIGITS);

	if (strlen(recorded) != PERF_ID_DIGITS)
		return !strcmp(recorded, binary->build_id);
	return length && !strncmp(recorded, binary->build_id, length) &&
	       !recorded[length + strspn(recorded + length, "0")];
}

static bool is_mapped_by_input(const struct ipt_capture *capture, const struct ipt_binary *binary)
{
	for (size_t n = 0; n < capture->record_count && binary->build_id[0]; n++)
		if (has_build_id(binary, capture->records[n].build_id))
			return true;
	return false;
}

/* Whether @binary is a vmlinux, and the input says which one ran. */
static bool is_checkable_vmlinux(const struct ipt_capture *capture, const struct ipt_binary *binary)
{
	if (!binary->segment_count || (int64_t)binary->segments->address >= 0)
		return false;
	for (size_t n = 0; n < capture->record_count; n++)
		if (capture->records[n].type == RECORD_KERNEL_SECTION &&
		    !capture->records[n].mapping.start)
			return true;
	return false;
}

static int check_part_of_kernel(const struct ipt_capture *capture, const struct ipt_binary *binary,
				uint64_t base)
{
	if (base != IPTFLOW_ANY_BASE)
		return ipt_fail(-ENOEXEC, "%s is a module or an object file, which takes no base",
				binary->path);
	if (is_mapped_by_input(capture, binary))
		return 0;
	return ipt_fail(-ESTALE, "%s is not %s in %s: %s", binary->path,
			binary->is_relocatable ? "one of the kernel's modules" : "the kernel",
			capture->path,
			binary->is_relocatable ? "none has its build id" : "its build id differs");
}

/* Returns why @binary cannot be what the input has traced, or NULL. */
static const char *misfit(const struct ipt_code_files *files, const struct ipt_binary *binary)
{
	if (binary->problem || binary->is_arm == files->capture->is_coresight)
		return binary->problem;
	return binary->is_arm ? "it has code for Arm, and the trace is Intel PT" :
				"it has no code for Arm, and the trace is CoreSight's";
}

int ipt_code_files_add(struct ipt_code_files *files, const char *path, uint64_t base)
{
	struct ipt_given_file file = { .is_common = true }, *added;
	int error;

	if (base != IPTFLOW_ANY_BASE && base % PAGE)
		return ipt_fail(-EINVAL,
				"'%#" PRIx64 "' is not a page's address, such as 0x555555554000",
				base);
	file.binary = ipt_binaries_open(&files->binaries, path);
	if (!file.binary)
		return ipt_fail_memory();
	if (file.binary->is_relocatable ||
	    (base == IPTFLOW_ANY_BASE && is_checkable_vmlinux(files->capture, file.binary)))
		error = check_part_of_kernel(files->capture, file.binary, base);
	else
		error = ipt_binary_check(file.binary);
	if (error)
		return error;
	if (misfit(files, file.binary))
		return ipt_fail(-ENOEXEC, "%s: %s", path, misfit(files, file.binary));
	if (base != IPTFLOW_ANY_BASE)
		file.bias = base - file.binary->base / PAGE * PAGE;
	else if (is_mapped_by_input(files->capture, file.binary))
		file.is_common = false;
	else if (!file.binary->base)
		return ipt_fail(-EINVAL,
				"%s can be loaded anywhere, and %s does not map it, so say where",
				path, files->capture->path);
	added = IPT_APPEND(files->given, files->given_count);
	if (!added)
		return ipt_fail_memory();
	*added = file;
	return 0;
}

/* A log has the kernel's code as excerpts, and perf as a kcore. Both are made an ELF file. */
static int convert_kernel(struct ipt_code_files *files)
{
	struct ipt_capture *capture = files->capture;
	char kallsyms[PATH_MAX], kcore[PATH_MAX];
	int fd, error;

	snprintf(kallsyms, sizeof(kallsyms), "%s/" PERF_KCORE_FOLDER "/kallsyms", capture->path);
	snprintf(kcore, sizeof(kcore), "%s/" PERF_KCORE_FOLDER "/kcore", capture->path);
	if (!capture->excerpt_count && (capture->kind != INPUT_PERF || access(kcore, F_OK)))
		return 0;
	fd = memfd_create("kernel", MFD_CLOEXEC);
	if (fd < 0)
		return ipt_fail_errno("a file in memory for the kernel's code");
	error = capture->excerpt_count ?
			ipt_excerpts_save(fd, capture->excerpts, capture->excerpt_count) :
			ipt_kernel_save_text(fd, kallsyms, kcore, NULL);
	if (!error) {
		files->kernel = ipt_binary_open_fd(fd);
		error = files->kernel ? 0 : ipt_fail_memory();
	}
	close(fd);
	return error;
}

int ipt_code_files_open_kernel(struct ipt_code_files *files, char **warning)
{
	const struct ipt_capture *capture = files->capture;
	char path[PATH_MAX];
	int error;

	if (capture->kind == INPUT_CAPTURE) {
		snprintf(path, sizeof(path), "%s/" CAPTURE_KERNEL, capture->path);
		files->kernel = ipt_binary_open(path);
		error = files->kernel ? 0 : ipt_fail_memory();
	} else {
		error = convert_kernel(files);
	}
	if (files->kernel && !files->kernel->segment_count) {
		ipt_binary_close(files->kernel);
		files->kernel = NULL;
	}
	if (!error || error == -ENOMEM)
		return error;
	if (asprintf(warning, "%s: %s", capture->path, iptdev_error()) >= 0)
		return 0;
	*warning = NULL;
	return ipt_fail_memory();
}

void ipt_region_set_binary(struct ipt_region *region, struct ipt_binary *binary)
{
	region->binary = binary;
	if (region->offset >= binary->size) {
		region->problem = "it is shorter than its mapping";
		return;
	}
	region->problem = NULL;
	region->bytes = binary->bytes + region->offset;
	region->size = topa_min(binary->size - region->offset, region->end - region->start);
}

/*
 * The functions named try_ return 1 if they have given @region its file, 0 if the search must
 * go on, or -ENOMEM. Of the problems that come up, @region keeps the first.
 */
static int try_binary(const struct ipt_code_files *files, struct ipt_region *region,
		      struct ipt_binary *binary)
{
	const char *problem;

	if (!binary)
		return ipt_fail_memory();
	problem = misfit(files, binary);
	if (!problem && *region->build_id && !has_build_id(binary, region->build_id))
		problem = "it has been rebuilt since the recording (its build id differs)";
	if (!problem)
		ipt_region_set_binary(region, binary);
	else if (!region->problem)
		region->problem = problem;
	return !problem;
}

static int try_given(struct ipt_code_files *files, struct ipt_region *region)
{
	for (size_t n = files->given_count; n-- && *region->build_id;)
		if (has_build_id(files->given[n].binary, region->build_id))
			return try_binary(files, region, files->given[n].binary);
	return 0;
}

static int try_path(struct ipt_code_files *files, struct ipt_region *region, const char *path)
{
	return try_binary(files, region, ipt_binaries_open(&files->binaries, path));
}

/* perf record keeps a copy of each file under ~/.debug. */
static int try_perf_cache(struct ipt_code_files *files, struct ipt_region *region, const char *name)
{
	const char *home = getenv("HOME"), *id = region->build_id;
	char path[PATH_MAX];

	if (!home || strlen(id) < 3 || id[strspn(id, "0123456789abcdef")])
		return 0;
	snprintf(path, sizeof(path), "%s/.debug/.build-id/%.2s/%s/%s", home, id, id + 2, name);
	return access(path, R_OK) ? 0 : try_path(files, region, path);
}

static int try_own_vdso(struct ipt_code_files *files, struct ipt_region *region)
{
	/* Raw trace has mappings only as the span of a live process, which runs on this kernel. */
	bool is_live = files->capture->kind == INPUT_RAW;

	if (!files->vdso) {
		size_t size;
		const void *bytes = ipt_own_vdso(&size);
		int fd = memfd_create("vdso", MFD_CLOEXEC);

		if (fd >= 0)
			ipt_write_all(fd, bytes, size);
		files->vdso = ipt_binary_open_fd(fd);
		if (fd >= 0)
			close(fd);
	}
	if (!files->vdso || is_live ||
	    (*region->build_id && has_build_id(files->vdso, region->build_id)))
		return try_binary(files, region, files->vdso);
	if (!region->problem)
		region->problem =
			*region->build_id ?
				"it is another kernel's (its build id differs)" :
				"the input has no build id to show that it is this kernel's";
	return 0;
}

int ipt_code_files_find(struct ipt_code_files *files, const struct ipt_record *record,
			struct ipt_region *region)
{
	const struct ipt_mapping *mapping = &record->mapping;
	const char *path = mapping->path;
	struct ipt_region found = { .start = mapping->start,
				    .end = mapping->end,
				    .offset = mapping->offset,
				    .path = path,
				    .build_id = record->build_id };
	bool is_vdso = !strcmp(path, "[vdso]");
	int result = try_given(files, &found);

	if (record->problem) {
		found.problem = record->problem;
		result = 1;
	}
	if (!result && *record->copy)
		result = try_path(files, &found, record->copy);
	/* perf calls anonymous memory "//anon". */
	if (!result && path[0] == '/' && path[1] != '/')
		result = try_path(files, &found, path);
	if (!result)
		result = try_perf_cache(files, &found, is_vdso ? "vdso" : "elf");
	/* A 32-bit process has another vDSO than this one. */
	if (!result && is_vdso && mapping->start > UINT32_MAX &&
	    (files->capture->kind == INPUT_PERF || files->capture->kind == INPUT_RAW))
		result = try_own_vdso(files, &found);
	if (result < 0)
		return result;
	if (!result && !found.problem)
		found.problem = "its code is not in a file";
	if (record->is_uncertain && found.binary)
		found.uncertain = &files->has_run_uncertain;
	found.yields = record->is_uncertain && !found.binary;
	*region = found;
	return 0;
}

static int compare_copies(const void *left, const void *right)
{
	const struct plain_copy *a = left, *b = right;

	return strcmp(a->path, b->path);
}

static void map_copy(struct plain_copy *copy)
{
	int fd = open(copy->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;
	void *bytes = NULL;

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
		bytes = MAP_FAILED;
	else if (status.st_size)
		bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED) {
		copy->problem = "its copy in the capture cannot be read";
	} else {
		copy->bytes = bytes;
		copy->size = status.st_size;
	}
	if (fd >= 0)
		close(fd);
}

/* Returns NULL without memory. */
static struct plain_copy *open_copy(struct ipt_code_files *files, const char *path)
{
	struct plain_copy key = { .path = path }, *copy;
	struct plain_copy **found = tfind(&key, &files->copies, compare_copies);

	if (found)
		return *found;
	copy = malloc(sizeof(*copy));
	if (!copy)
		return NULL;
	*copy = key;
	if (!tsearch(copy, &files->copies, compare_copies)) {
		free(copy);
		return NULL;
	}
	map_copy(copy);
	return copy;
}

static void close_copy(void *node)
{
	struct plain_copy *copy = node;

	if (copy->bytes)
		munmap(copy->bytes, copy->size);
	free(copy);
}

int ipt_code_files_find_bytes(struct ipt_code_files *files, const struct ipt_record *record,
			      const struct ipt_image *below, struct ipt_region *region)
{
	const struct plain_copy *copy = open_copy(files, record->copy);
	const struct ipt_mapping *mapping = &record->mapping;
	struct ipt_visible old;

	if (!copy)
		return ipt_fail_memory();
	*region =
		(struct ipt_region){ .start = mapping->start,
				     .end = mapping->end,
				     .path = "",
				     .build_id = "",
				     .problem = record->problem ? record->problem : copy->problem };
	if (ipt_image_find(below, mapping->start, &old)) {
		region->offset = mapping->start - old.region->start + old.region->offset;
		region->path = old.region->path;
		region->binary = old.region->binary;
		region->function = old.region->function;
	}
	if (!region->problem && (mapping->offset > copy->size ||
				 mapping->end - mapping->start > copy->size - mapping->offset))
		region->problem = "its copy in the capture has been cut short";
	if (region->problem)
		return 0;
	region->bytes = copy->bytes + mapping->offset;
	region->size = mapping->end - mapping->start;
	return 0;
}

int ipt_code_files_warn(struct ipt_code_files *files, const char *subject, const char *text)
{
	char **warning = IPT_APPEND(files->warnings, files->warning_count);

	if (warning && asprintf(warning, "%s: %s", subject, text) >= 0)
		return 0;
	files->warning_count -= !!warning;
	return ipt_fail_memory();
}

struct ipt_jit *ipt_code_files_read_jit(struct ipt_code_files *files,
					const struct ipt_record *record)
{
	struct plain_copy *copy = open_copy(files, record->copy);
	struct ipt_jit **slot = copy ? IPT_APPEND(files->jits, files->jit_count) : NULL;
	struct ipt_jit *jit = slot ? calloc(1, sizeof(*jit)) : NULL;
	int error;

	if (!jit)
		return NULL;
	*slot = jit;
	jit->uncertain = &files->has_run_uncertain;
	if (copy->problem)
		error = ipt_fail(-ENOENT, "it cannot be read");
	else if (copy->has_been_parsed)
		error = ipt_fail(-EINVAL, "the capture names it more than once");
	else if (record->type == RECORD_JITDUMP)
		error = ipt_jit_read_dump(jit, copy->bytes, copy->size);
	else
		error = ipt_jit_read_map(jit, copy->bytes, copy->size);
	if (error == -ENOMEM || (error && ipt_code_files_warn(files, record->copy, iptdev_error())))
		return NULL;
	copy->has_been_parsed = true;
	return jit;
}

void ipt_code_files_free(struct ipt_code_files *files)
{
	for (size_t n = 0; n < files->jit_count; n++) {
		if (files->jits[n])
			ipt_jit_free(files->jits[n]);
		free(files->jits[n]);
	}
	free(files->jits);
	for (size_t n = 0; n < files->warning_count; n++)
		free(files->warnings[n]);
	free(files->warnings);
	tdestroy(files->copies, close_copy);
	ipt_binary_close(files->vdso);
	ipt_binary_close(files->kernel);
	free(files->given);
	ipt_binaries_free(&files->binaries);
}
