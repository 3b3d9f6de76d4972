/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Files that are read a window at a time, so that their size costs no memory. */
#ifndef IPTDEV_FILE_H
#define IPTDEV_FILE_H

#include <stddef.h>
#include <stdint.h>

/**
 * struct ipt_extent - One piece of a file that is made of pieces of another
 * @offset: where the piece begins in that file. It ends where the next begins.
 * @file_offset: where its bytes lie in the descriptor
 */
struct ipt_extent {
	uint64_t offset;
	uint64_t file_offset;
};

/**
 * struct ipt_file - Bytes that are read by offset. All zero is an empty file.
 * @name: for messages
 * @fd: the descriptor. A file with extents borrows it and @name from the file that holds them.
 * @size: the number of bytes
 * @extents: in order of offset. Without any, offsets are those of the descriptor.
 * @extent_count: their number
 * @error: 0, or the negative errno with which a window has failed to read
 */
struct ipt_file {
	char *name;
	int fd;
	uint64_t size;
	struct ipt_extent *extents;
	size_t extent_count;
	int error;
};

/**
 * ipt_open_plain_file() - Open a file that an input names, unless it is a device, a pipe or the like
 * @path: the file
 *
 * Return: A descriptor for reading, or a negative errno.
 */
int ipt_open_plain_file(const char *path);

/**
 * ipt_file_adopt() - Make a file of what a descriptor has left to read
 * @file: receives the file. Close it after a failure too.
 * @fd: is taken over, even on failure. A pipe or the like is copied to a temporary file.
 * @name: for messages. It is copied.
 *
 * Return: 0 or a negative errno.
 */
int ipt_file_adopt(struct ipt_file *file, int fd, const char *name);

/**
 * ipt_file_create() - Make an empty temporary file, which goes when it is closed
 * @file: receives the file
 * @name: for messages. It is copied.
 *
 * Return: 0 or a negative errno.
 */
int ipt_file_create(struct ipt_file *file, const char *name);

/**
 * ipt_file_append() - Add bytes at the end of a temporary file
 * @file: from ipt_file_create()
 * @data: the bytes
 * @size: their number
 *
 * Return: 0 or a negative errno.
 */
int ipt_file_append(struct ipt_file *file, const void *data, size_t size);

/**
 * ipt_file_add_extent() - Add a piece of another file at the end of a file, without copying it
 * @file: all zero, or made only of pieces of @whole
 * @whole: a file without extents, which must outlive @file
 * @offset: where the piece begins in @whole
 * @size: its bytes
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_file_add_extent(struct ipt_file *file, const struct ipt_file *whole, uint64_t offset,
			uint64_t size);

/**
 * ipt_file_shorten() - Take bytes off the end of a file that is made of pieces of another
 * @file: the file
 * @size: its new size, which is no more than its old one
 */
void ipt_file_shorten(struct ipt_file *file, uint64_t size);

/**
 * ipt_file_close() - Free a file, and close its descriptor unless that is borrowed
 * @file: may be all zero, and is left so
 */
void ipt_file_close(struct ipt_file *file);

/**
 * ipt_file_read() - Read an exact number of bytes
 * @file: the file
 * @offset: where to begin
 * @to: receives the bytes
 * @size: their number. They must lie inside the file.
 *
 * Context: Any number of threads at once.
 * Return: 0; -ENODATA if the file has shrunk; or another negative errno.
 */
int ipt_file_read(const struct ipt_file *file, uint64_t offset, void *to, size_t size);

/**
 * ipt_write_all() - Write to a descriptor, going on after short writes and signals
 * @fd: the descriptor
 * @data: the bytes
 * @size: their number
 *
 * Return: The number written. If that is less than @size, errno says why.
 */
size_t ipt_write_all(int fd, const void *data, size_t size);

/**
 * struct ipt_window - A buffer that holds one part of a file at a time, for one thread
 * @file: the file
 * @buffer: the caller's memory
 * @room: the size of @buffer
 * @offset: where in the file the bytes in @buffer begin
 * @size: their number, which is 0 at first
 */
struct ipt_window {
	struct ipt_file *file;
	uint8_t *buffer;
	size_t room;

	uint64_t offset;
	size_t size;
};

/**
 * IPT_WINDOW() - Make a window that has read nothing yet
 * @file: a pointer to the file
 * @array: an array of bytes to serve as the buffer
 */
#define IPT_WINDOW(file, array) ((struct ipt_window){ file, array, sizeof(array), 0, 0 })

/**
 * ipt_window_at() - Get at the bytes from an offset on, and read them if need be
 * @window: the window
 * @offset: an offset in the file
 * @least: how many bytes the caller needs, unless the file ends before. No more than the room.
 * @size: receives how many there are, which can be more
 *
 * Bytes that cannot be read come as zeros and set the file's error, so check that at the end.
 *
 * Return: The bytes, valid up to the next call for @window.
 */
const uint8_t *ipt_window_at(struct ipt_window *window, uint64_t offset, size_t least,
			     size_t *size);

/**
 * ipt_window_copy() - Copy bytes out of a file through a window
 * @window: the window
 * @offset: an offset in the file
 * @to: receives the bytes, with zeros for those after the file's end
 * @size: their number, which is no more than the room
 */
void ipt_window_copy(struct ipt_window *window, uint64_t offset, void *to, size_t size);

/**
 * ipt_window_crc32c() - Compute the checksum of a part of a file
 * @window: the window
 * @offset: where the part begins
 * @length: its bytes, which must lie inside the file
 *
 * Return: Its CRC32C.
 */
uint32_t ipt_window_crc32c(struct ipt_window *window, uint64_t offset, uint64_t length);

/**
 * ipt_window_find() - Find the first place at which some bytes lie wholly in a part of a file
 * @window: the window
 * @from: the offset at which the part begins
 * @end: the offset after it, no more than the file's size
 * @bytes: what to look for
 * @length: their number, from 1 up to the room
 *
 * Return: Their offset, or @end if they are not there.
 */
uint64_t ipt_window_find(struct ipt_window *window, uint64_t from, uint64_t end, const void *bytes,
			 size_t length);

/**
 * ipt_window_skip_timing() - Pass what a CPU can write between an enable and its PSB
 * @window: a window on a trace
 * @from: where a packet begins
 * @to: where to stop
 *
 * Return: The offset of the first byte that is in no PAD or timing packet, or @to.
 */
uint64_t ipt_window_skip_timing(struct ipt_window *window, uint64_t from, uint64_t to);

/**
 * ipt_window_next_psb() - Find the first PSB packet that lies wholly in a part of a file
 * @window: the window
 * @from: the offset at which the part begins
 * @end: the offset after it, no more than the file's size
 *
 * Return: The offset of the PSB, or @end if there is none.
 */
uint64_t ipt_window_next_psb(struct ipt_window *window, uint64_t from, uint64_t end);

/**
 * ipt_window_last_psb() - Find the last PSB packet that lies wholly in a part of a file
 * @window: the window
 * @from: the offset at which the part begins
 * @end: the offset after it, no more than the file's size
 *
 * Return: The offset of the PSB, or @end if there is none.
 */
uint64_t ipt_window_last_psb(struct ipt_window *window, uint64_t from, uint64_t end);

#endif
