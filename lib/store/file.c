// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Files, temporary files and windows on them. */
#include <fcntl.h>
#include <iptdev.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "file.h"
#include "lib/base/array.h"
#include "lib/base/search.h"
#include "lib/pt/packet.h"
#include "topa/types.h"

size_t ipt_write_all(int fd, const void *data, size_t size)
{
	size_t done = 0;

	while (done < size) {
		ssize_t written = write(fd, (const char *)data + done, size - done);

		if (written < 0 && errno != EINTR)
			break;
		done += written > 0 ? written : 0;
	}
	return done;
}

static const char *temporary_folder(void)
{
	const char *folder = getenv("TMPDIR");

	return folder && *folder ? folder : "/tmp";
}

static int fail_temporary(void)
{
	return ipt_fail(-errno, "a temporary file in %s: %s", temporary_folder(), strerror(errno));
}

int ipt_file_create(struct ipt_file *file, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/ipt.XXXXXX", temporary_folder());
	*file = (struct ipt_file){ .fd = mkostemp(path, O_CLOEXEC) };
	if (file->fd < 0)
		return fail_temporary();
	unlink(path);
	file->name = strdup(name);
	if (file->name)
		return 0;
	close(file->fd);
	return ipt_fail_memory();
}

int ipt_file_append(struct ipt_file *file, const void *data, size_t size)
{
	size_t written = ipt_write_all(file->fd, data, size);

	file->size += written;
	return written == size ? 0 : fail_temporary();
}

static int copy_to_temporary(struct ipt_file *file, int fd, const char *name)
{
	int error = ipt_file_create(file, name);
	char chunk[1 << 16];
	ssize_t size;

	while (!error && (size = read(fd, chunk, sizeof(chunk))))
		error = size < 0 ? ipt_fail_errno(name) : ipt_file_append(file, chunk, size);
	return error;
}

int ipt_open_plain_file(const char *path)
{
	struct stat about;
	int fd;

	if (stat(path, &about))
		return ipt_fail_errno(path);
	if (!S_ISREG(about.st_mode))
		return ipt_fail(-EINVAL, "%s is not a plain file", path);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return fd < 0 ? ipt_fail_errno(path) : fd;
}

int ipt_file_adopt(struct ipt_file *file, int fd, const char *name)
{
	struct stat status;
	int error;

	*file = (struct ipt_file){};
	if (fstat(fd, &status)) {
		error = ipt_fail_errno(name);
	} else if (!S_ISREG(status.st_mode) || !status.st_size || lseek(fd, 0, SEEK_CUR) > 0) {
		error = copy_to_temporary(file, fd, name);
	} else {
		*file = (struct ipt_file){ .name = strdup(name), .fd = fd, .size = status.st_size };
		if (file->name)
			return 0;
		error = ipt_fail_memory();
	}
	close(fd);
	return error;
}

int ipt_file_add_extent(struct ipt_file *file, const struct ipt_file *whole, uint64_t offset,
			uint64_t size)
{
	struct ipt_extent *extent = IPT_APPEND(file->extents, file->extent_count);

	if (!extent)
		return ipt_fail_memory();
	*extent = (struct ipt_extent){ file->size, offset };
	file->name = whole->name;
	file->fd = whole->fd;
	file->size += size;
	return 0;
}

void ipt_file_shorten(struct ipt_file *file, uint64_t size)
{
	while (file->extent_count > 1 && file->extents[file->extent_count - 1].offset >= size)
		file->extent_count--;
	file->size = size;
}

void ipt_file_close(struct ipt_file *file)
{
	if (file->name && !file->extents) {
		close(file->fd);
		free(file->name);
	}
	free(file->extents);
	*file = (struct ipt_file){};
}

/* Returns where @offset lies in the descriptor, and cuts *@size to the end of its extent. */
static uint64_t map_offset(const struct ipt_file *file, uint64_t offset, size_t *size)
{
	size_t at = IPT_LAST_OR_FIRST(file->extent_count, n, file->extents[n].offset <= offset);

	if (!file->extent_count)
		return offset;
	if (at + 1 < file->extent_count)
		*size = topa_min(*size, file->extents[at + 1].offset - offset);
	return file->extents[at].file_offset + offset - file->extents[at].offset;
}

int ipt_file_read(const struct ipt_file *file, uint64_t offset, void *to, size_t size)
{
	for (size_t done = 0; done < size;) {
		size_t part = size - done;
		uint64_t at = map_offset(file, offset + done, &part);
		ssize_t got = pread(file->fd, (char *)to + done, part, (off_t)at);

		if (got < 0 && errno != EINTR)
			return ipt_fail_errno(file->name);
		if (!got)
			return ipt_fail(-ENODATA, "%s has shrunk while it was read", file->name);
		done += got > 0 ? got : 0;
	}
	return 0;
}

static void fill_window(struct ipt_window *window, uint64_t offset)
{
	struct ipt_file *file = window->file;
	int error;

	window->offset = offset;
	window->size = topa_min(window->room, file->size - offset);
	error = ipt_file_read(file, offset, window->buffer, window->size);
	if (error) {
		memset(window->buffer, 0, window->size);
		file->error = error;
	}
}

const uint8_t *ipt_window_at(struct ipt_window *window, uint64_t offset, size_t least, size_t *size)
{
	offset = topa_min(offset, window->file->size);
	least = topa_min(least, window->file->size - offset);
	if (offset < window->offset || offset + least > window->offset + window->size)
		fill_window(window, offset);
	*size = window->offset + window->size - offset;
	return window->buffer + (offset - window->offset);
}

void ipt_window_copy(struct ipt_window *window, uint64_t offset, void *to, size_t size)
{
	size_t available;
	const uint8_t *data = ipt_window_at(window, offset, size, &available);

	memset(to, 0, size);
	memcpy(to, data, topa_min(size, available));
}

uint32_t ipt_window_crc32c(struct ipt_window *window, uint64_t offset, uint64_t length)
{
	uint32_t crc = 0;

	for (size_t size; length; offset += size, length -= size) {
		const uint8_t *data = ipt_window_at(window, offset, 1, &size);

		size = topa_min(size, length);
		crc = iptdev_crc32c(crc, data, size);
	}
	return crc;
}

uint64_t ipt_window_find(struct ipt_window *window, uint64_t from, uint64_t end, const void *bytes,
			 size_t length)
{
	for (size_t size; from + length <= end; from += size - (length - 1)) {
		const uint8_t *data = ipt_window_at(window, from, length, &size), *found;

		size = topa_min(size, end - from);
		found = memmem(data, size, bytes, length);
		if (found)
			return from + (found - data);
	}
	return end;
}

uint64_t ipt_window_skip_timing(struct ipt_window *window, uint64_t from, uint64_t to)
{
	while (from < to) {
		struct ipt_packet_reader reader = {};
		struct ipt_packet packet;

		reader.data = ipt_window_at(window, from, PSB_SIZE, &reader.size);
		reader.size = topa_min(reader.size, to - from);
		if (ipt_packet_next(&reader, &packet) <= 0 || !ipt_packet_is_timing(&packet))
			break;
		ipt_packet_skip_pads(&reader);
		from += reader.offset;
	}
	return from;
}

uint64_t ipt_window_next_psb(struct ipt_window *window, uint64_t from, uint64_t end)
{
	while (from + PSB_SIZE <= end) {
		size_t size, found;
		const uint8_t *data = ipt_window_at(window, from, 4 * PSB_SIZE, &size);

		size = topa_min(size, end - from);
		found = ipt_find_psb(data, size);
		/* A PSB is the last 16 bytes of its pattern, which may go on after the window. */
		if (found + PSB_SIZE + 2 <= size || from + size == end)
			return from + found;
		from += topa_min(found, size - PSB_SIZE);
	}
	return end;
}

uint64_t ipt_window_last_psb(struct ipt_window *window, uint64_t from, uint64_t end)
{
	for (uint64_t reach = window->room;; reach *= 2) {
		uint64_t start = end - topa_min(reach, end - from), last = end;

		for (uint64_t at = start; (at = ipt_window_next_psb(window, at, end)) < end;
		     at += PSB_SIZE)
			last = at;
		if (last < end || start == from)
			return last;
	}
}
