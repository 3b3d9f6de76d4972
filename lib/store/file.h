/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Files that are read a window at a time, so that their size costs no memory. */
#ifndef IPTDEV_FILE_H
#define IPTDEV_FILE_H

#include <stddef.h>
#include <stdint.h>

/* From offset on, up to the next extent's, the bytes lie at file_offset. */
struct ipt_extent {
	uint64_t offset;
	uint64_t file_offset;
};

/* All zero is an empty file. Without extents, offsets are the descriptor's own. */
struct ipt_file {
	char *name;
	int fd;
	uint64_t size;
	struct ipt_extent *extents;
	size_t extent_count;
	/* The first failure of a window, as a negative errno. */
	int error;
};

/* Takes over @fd, also on failure. What is not a regular file is copied to one. */
int ipt_file_adopt(struct ipt_file *file, int fd, const char *name);

/* An empty file without a name on disk, for ipt_file_append(). */
int ipt_file_create(struct ipt_file *file, const char *name);
int ipt_file_append(struct ipt_file *file, const void *data, size_t size);

/* Makes @file a list of extents of @whole, which must outlive it, and adds one. */
int ipt_file_add_extent(struct ipt_file *file, const struct ipt_file *whole, uint64_t offset,
			uint64_t size);

void ipt_file_close(struct ipt_file *file);

/* All of @size bytes, or an error. Any thread may call it. */
int ipt_file_read(const struct ipt_file *file, uint64_t offset, void *to, size_t size);

/* Returns how much was written, with errno set if that is less than @size. */
size_t ipt_write_all(int fd, const void *data, size_t size);

/* Start with the first three set and the rest zero. */
struct ipt_window {
	struct ipt_file *file;
	uint8_t *buffer;
	size_t room;

	uint64_t offset;
	size_t size;
};

#define IPT_WINDOW(file, array) ((struct ipt_window){ file, array, sizeof(array), 0, 0 })

/*
 * The bytes at @offset: at least @least of them, which must fit the room, or all
 * up to the file's end. What cannot be read comes as zeros, and sets file->error.
 */
const uint8_t *ipt_window_at(struct ipt_window *window, uint64_t offset, size_t least,
			     size_t *size);

/* Fills @to, with zeros for what lies behind the file's end. */
void ipt_window_copy(struct ipt_window *window, uint64_t offset, void *to, size_t size);

/* The offset of the first, or the last, PSB that lies inside [@from, @end); else @end. */
uint64_t ipt_window_next_psb(struct ipt_window *window, uint64_t from, uint64_t end);
uint64_t ipt_window_last_psb(struct ipt_window *window, uint64_t from, uint64_t end);

#endif
