// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <search.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/base/search.h"
#include "lib/dev/maps.h"
#include "binary.h"
#include "debug.h"
#include "lines.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_addresses(const void *left, const void *right)
{
	const struct ipt_segment *a = left, *b = right;

	return ORDER(a->address, b->address);
}

static int compare_offsets(const void *left, const void *right)
{
	const struct ipt_segment *a = left, *b = right;

	return ORDER(a->offset, b->offset);
}

static int read_segments(struct ipt_binary *binary)
{
	struct ipt_segment *segment;
	GElf_Phdr header;
	size_t size;

	binary->base = UINT64_MAX;
	for (int n = 0; gelf_getphdr(binary->elf, n, &header); n++) {
		if (header.p_type != PT_LOAD)
			continue;
		if (header.p_vaddr < binary->base)
			binary->base = header.p_vaddr;
		if (!(header.p_flags & PF_X) || header.p_vaddr + header.p_filesz <= header.p_vaddr)
			continue;
		segment = IPT_APPEND(binary->segments, binary->segment_count);
		if (!segment)
			return -ENOMEM;
		*segment = (struct ipt_segment){ header.p_offset, header.p_filesz, header.p_vaddr };
	}
	if (!binary->segment_count)
		return 0;
	size = binary->segment_count * sizeof(*segment);
	binary->segments_by_offset = malloc(size);
	if (!binary->segments_by_offset)
		return -ENOMEM;
	memcpy(binary->segments_by_offset, binary->segments, size);
	qsort(binary->segments, binary->segment_count, sizeof(*segment), compare_addresses);
	qsort(binary->segments_by_offset, binary->segment_count, sizeof(*segment), compare_offsets);
	return 0;
}

static void read_build_id(struct ipt_binary *binary)
{
	const unsigned char *id;
	ssize_t length = dwelf_elf_gnu_build_id(binary->elf, (const void **)&id);

	for (ssize_t n = 0; n < length && 2 * n + 2 < (ssize_t)sizeof(binary->build_id); n++)
		snprintf(binary->build_id + 2 * n, 3, "%02x", id[n]);
}

/* The file stays mapped and needs no descriptor, so a process can have any number open. */
static int map_file(struct ipt_binary *binary, int fd)
{
	GElf_Ehdr header = {};

	elf_version(EV_CURRENT);
	errno = 0;
	binary->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (elf_kind(binary->elf) != ELF_K_ELF || elf_cntl(binary->elf, ELF_C_FDREAD)) {
		ipt_binary_note_failure(binary);
		binary->problem = binary->lacks_memory ? "out of memory" : "not an ELF file";
		elf_end(binary->elf);
		binary->elf = NULL;
		return 0;
	}
	binary->bytes = (const uint8_t *)elf_rawfile(binary->elf, &binary->size);
	binary->is_relocatable = gelf_getehdr(binary->elf, &header) && header.e_type == ET_REL;
	binary->is_arm = header.e_machine == EM_AARCH64 || header.e_machine == EM_ARM;
	read_build_id(binary);
	return read_segments(binary);
}

/* If @fd is negative, errno says why the file could not be opened. */
static struct ipt_binary *new_binary(const char *path, int fd)
{
	const char *problem = fd < 0 ? strerror(errno) : NULL;
	struct ipt_binary *binary = calloc(1, sizeof(*binary));

	if (!binary)
		return NULL;
	binary->problem = problem;
	binary->path = strdup(path);
	if (binary->path && (problem || !map_file(binary, fd)))
		return binary;
	ipt_binary_close(binary);
	return NULL;
}

struct ipt_binary *ipt_binary_open(const char *path)
{
	struct ipt_binary *binary;
	struct stat status;
	int fd = -1;

	/* A recorded path can lead to a FIFO by now, or to a device on which an open has an effect. */
	if (!stat(path, &status) && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)))
		errno = ENOEXEC;
	else
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	binary = ipt_binary_open_as(fd, path);
	if (fd >= 0)
		close(fd);
	return binary;
}

struct ipt_binary *ipt_binary_open_as(int fd, const char *path)
{
	struct ipt_binary *binary = new_binary(path, fd);

	if (binary)
		fstat(fd, &binary->identity);
	return binary;
}

struct ipt_binary *ipt_binary_open_fd(int fd)
{
	return new_binary("", fd);
}

void ipt_binary_close(struct ipt_binary *binary)
{
	if (!binary)
		return;
	ipt_symbols_free(&binary->symbols);
	free(binary->unwind_entries);
	ipt_lines_free(binary->lines);
	ipt_debug_free(binary->debug);
	elf_end(binary->elf);
	free(binary->segments_by_offset);
	free(binary->segments);
	free(binary->path);
	free(binary);
}

int ipt_binary_check(const struct ipt_binary *binary)
{
	if (!binary)
		return ipt_fail_memory();
	if (binary->segment_count)
		return 0;
	return ipt_fail(-ENOEXEC, "%s: %s", binary->path,
			binary->problem ? binary->problem : "it holds no code");
}

bool ipt_binary_is_program(const struct ipt_binary *binary)
{
	GElf_Phdr segment;
	GElf_Ehdr header;
	GElf_Dyn entry;

	for (int n = 0; gelf_getphdr(binary->elf, n, &segment); n++) {
		Elf_Data *data;

		if (segment.p_type != PT_DYNAMIC)
			continue;
		data = elf_getdata_rawchunk(binary->elf, (int64_t)segment.p_offset,
					    segment.p_filesz, ELF_T_DYN);
		/* Older linkers do not set DF_1_PIE, but they give DT_DEBUG only to programs. */
		for (int at = 0; gelf_getdyn(data, at, &entry); at++)
			if (entry.d_tag == DT_DEBUG ||
			    (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE)))
				return true;
	}
	return !gelf_getehdr(binary->elf, &header) || header.e_type != ET_DYN;
}

static int compare_files(const void *left, const void *right)
{
	const struct stat *a = &((const struct ipt_binary *)left)->identity;
	const struct stat *b = &((const struct ipt_binary *)right)->identity;

	if (a->st_ino != b->st_ino)
		return ORDER(a->st_ino, b->st_ino);
	if (a->st_dev != b->st_dev)
		return ORDER(a->st_dev, b->st_dev);
	if (a->st_ctim.tv_sec != b->st_ctim.tv_sec)
		return ORDER(a->st_ctim.tv_sec, b->st_ctim.tv_sec);
	return ORDER(a->st_ctim.tv_nsec, b->st_ctim.tv_nsec);
}

/* Each path of a file has a binary of its own, because a debug file is looked for beside it. */
static int compare_files_and_paths(const void *left, const void *right)
{
	const struct ipt_binary *a = left, *b = right;
	int order = compare_files(a, b);

	return order ? order : strcmp(a->path, b->path);
}

struct ipt_binary *ipt_binaries_open(struct ipt_binaries *binaries, const char *path)
{
	struct ipt_binary key = { .path = (char *)path }, *binary, **found;
	bool exists = !stat(path, &key.identity);

	found = tfind(&key, &binaries->tree, compare_files_and_paths);
	if (found)
		return *found;
	binary = ipt_binary_open(path);
	if (!binary)
		return NULL;
	binary->identity = key.identity;
	binary->may_download = binaries->may_download;
	found = exists ? tfind(&key, &binaries->tree, compare_files) : NULL;
	if (found && binary->bytes && (*found)->size == binary->size)
		binary->bytes = (*found)->bytes;
	if (tsearch(binary, &binaries->tree, compare_files_and_paths))
		return binary;
	ipt_binary_close(binary);
	return NULL;
}

static void close_member(void *binary)
{
	ipt_binary_close(binary);
}

void ipt_binaries_free(struct ipt_binaries *binaries)
{
	tdestroy(binaries->tree, close_member);
	binaries->tree = NULL;
}

static int compare_offset_to_segment(const void *key, const void *element)
{
	const struct ipt_segment *segment = element;
	uint64_t offset = *(const uint64_t *)key;

	return offset < segment->offset ? -1 : offset - segment->offset >= segment->size;
}

const struct ipt_segment *ipt_binary_segment_at(const struct ipt_binary *binary, uint64_t offset)
{
	if (!binary->segment_count)
		return NULL;
	return bsearch(&offset, binary->segments_by_offset, binary->segment_count,
		       sizeof(*binary->segments), compare_offset_to_segment);
}

const struct ipt_segment *ipt_binary_segment_from(const struct ipt_binary *binary, uint64_t address)
{
	size_t before =
		IPT_COUNT_BEFORE(binary->segment_count, n,
				 binary->segments[n].address + binary->segments[n].size <= address);

	return before < binary->segment_count ? &binary->segments[before] : NULL;
}

const void *ipt_own_vdso(size_t *size)
{
	const void *vdso = NULL;
	struct ipt_maps maps;

	*size = 0;
	ipt_maps_read(&maps, getpid());
	for (size_t n = 0; n < maps.count; n++) {
		if (!strcmp(maps.list[n].path, "[vdso]")) {
			vdso = (const void *)maps.list[n].start;
			*size = maps.list[n].end - maps.list[n].start;
		}
	}
	ipt_maps_free(&maps);
	return vdso;
}
