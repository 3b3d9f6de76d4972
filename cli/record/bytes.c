// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Keeps the bytes that are copied out of memory in one file of the capture, each page once. */
#include <search.h>
#include <unistd.h>

#include "changing.h"

#define MOST_PAGE_BYTES (256 << 20)
/* The kernel's patches and BPF programs have the rest. */
#define MOST_BYTES (512 << 20)
/* About the length of the line that says where copied pages lay. */
#define LINE_BYTES 128

struct stored_page {
	uint32_t crc;
	int64_t offset;
};

static int fd = -1;
static int64_t file_size, page_bytes;
/* The first page with each CRC, as a tree. */
static void *pages;
static bool is_full;

int64_t bytes_add(const void *bytes, size_t size)
{
	if (recording.failure || size > (size_t)(MOST_BYTES - file_size))
		return -1;
	if (fd < 0)
		fd = ipt_capture_create_file(&recording.capture, CAPTURE_MEMORY);
	if (!succeeded(fd))
		return -1;
	if (ipt_write_all(fd, bytes, size) < size) {
		succeeded(ipt_fail(-errno, "%s/" CAPTURE_MEMORY ": %s", recording.folder,
				   strerror(errno)));
		return -1;
	}
	file_size += (int64_t)size;
	return file_size - (int64_t)size;
}

static int compare_crcs(const void *left, const void *right)
{
	const struct stored_page *a = left, *b = right;

	return (a->crc > b->crc) - (a->crc < b->crc);
}

int64_t bytes_add_page(const void *page, uint32_t crc)
{
	struct stored_page key = { .crc = crc }, **found = tfind(&key, &pages, compare_crcs);
	uint8_t stored[CODE_PAGE];

	if (found && pread(fd, stored, CODE_PAGE, (*found)->offset) == CODE_PAGE &&
	    !memcmp(stored, page, CODE_PAGE))
		return (*found)->offset;
	if (bytes_are_full())
		return -1;
	key.offset = bytes_add(page, CODE_PAGE);
	page_bytes += CODE_PAGE;
	if (key.offset >= 0 && !found)
		must(tsearch(copy_of(&key, sizeof(key)), &pages, compare_crcs));
	return key.offset;
}

bool bytes_are_full(void)
{
	if (page_bytes >= MOST_PAGE_BYTES && !is_full) {
		warn("copies of executable memory have reached %s; no more are made",
		     format_size(MOST_PAGE_BYTES));
		is_full = true;
	}
	return is_full;
}

void bytes_count_lines(size_t count)
{
	page_bytes += (int64_t)count * LINE_BYTES;
}

void bytes_write_place(uint64_t start, uint64_t end, int64_t offset)
{
	ipt_line_hex(&recording.capture, "start", start);
	ipt_line_hex(&recording.capture, "end", end);
	ipt_line_hex(&recording.capture, "offset", offset);
	ipt_line_text(&recording.capture, "copy", CAPTURE_MEMORY);
}
