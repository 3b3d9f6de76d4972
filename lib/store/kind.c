// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "console_line.h"
#include "kind.h"
#include "perf_format.h"

#define TAR_HEADER_SIZE 512
#define TAR_SUM_OFFSET 148
#define TAR_SUM_SIZE 8

/* The words of a log's first line, which UTF-16 has in this form in either byte order. */
#define UTF16_BEGIN "b\0e\0g\0i\0n\0 \0v\0e\0r\0s\0i\0o\0n\0="

#define MAGIC(bytes, name)                     \
	{                                      \
		bytes, sizeof(bytes) - 1, name \
	}

/* The oldest form of tar has no magic number, but all have the sum of the header, in octal. */
static bool is_tar(const uint8_t *header)
{
	char digits[TAR_SUM_SIZE + 1] = "";
	unsigned long sum = 0;

	for (size_t n = 0; n < TAR_HEADER_SIZE; n++)
		sum += n >= TAR_SUM_OFFSET && n < TAR_SUM_OFFSET + TAR_SUM_SIZE ? ' ' : header[n];
	memcpy(digits, header + TAR_SUM_OFFSET, TAR_SUM_SIZE);
	return strtoul(digits, NULL, 8) == sum;
}

static int refuse_packed(const char *name, const uint8_t *header)
{
	static const struct {
		const char *bytes;
		size_t size;
		const char *name;
	} packers[] = {
		MAGIC("\x1f\x8b\x08", "gzip"),
		MAGIC("BZh", "bzip2"),
		MAGIC("\xfd\x37zXZ", "xz"),
		MAGIC("\x28\xb5\x2f\xfd", "zstd"),
		MAGIC("\x50\x2a\x4d\x18", "zstd"),
		MAGIC("\x04\x22\x4d\x18", "lz4"),
		MAGIC("LZIP", "lzip"),
		MAGIC("PK\x03\x04", "zip"),
		MAGIC("7z\xbc\xaf", "7-Zip"),
	};

	if (is_tar(header))
		return ipt_fail(-ENOTSUP, "%s is a tar archive; unpack it first, with tar -xf",
				name);
	for (size_t n = 0; n < sizeof(packers) / sizeof(*packers); n++)
		if (!memcmp(header, packers[n].bytes, packers[n].size))
			return ipt_fail(
				-ENOTSUP,
				"%s is compressed with %s; unpack it first, with tar -xf if it is a tar archive",
				name, packers[n].name);
	return 0;
}

static bool has_utf16_log(struct ipt_window *window, uint64_t end)
{
	size_t length = sizeof(UTF16_BEGIN) - 1;

	return ipt_window_find(window, 0, end, UTF16_BEGIN, length) < end;
}

/*
 * Raw trace and a console log can both begin with any bytes. So the file is a log if a line of a
 * crash log comes before the first PSB.
 */
int ipt_detect_kind(struct ipt_file *file, enum ipt_input_kind *kind)
{
	uint8_t buffer[1 << 16], header[TAR_HEADER_SIZE];
	struct ipt_window window = IPT_WINDOW(file, buffer);
	struct ipt_console_line line = {};
	uint64_t psb;
	int error;

	ipt_window_copy(&window, 0, header, sizeof(header));
	*kind = memcmp(header, PERF_MAGIC, strlen(PERF_MAGIC)) ? INPUT_RAW : INPUT_PERF;
	if (*kind == INPUT_PERF)
		return 0;
	error = refuse_packed(file->name, header);
	if (error)
		return error;
	psb = ipt_window_next_psb(&window, 0, file->size);
	if (ipt_console_next_line(&window, psb, &line))
		*kind = INPUT_LOG;
	else if (has_utf16_log(&window, psb))
		return ipt_fail(-ENOTSUP,
				"%s is a log in UTF-16; convert it with iconv -f UTF-16 -t UTF-8",
				file->name);
	return 0;
}
