// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads the crash log that the module prints on the console. docs/panic.md has the format. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "topa/types.h"
#include "lib/base/array.h"
#include "console_line.h"
#include "console_report.h"

#define MOST_WORDS 16
#define MOST_CPUS 8192

struct log {
	struct ipt_capture *capture;
	/* The decoded trace of all CPUs. Each stream is a list of extents of it. */
	struct ipt_file bytes;
	/* The stream whose lines are being read, the offset that is due next, and its CRC. */
	struct ipt_stream *stream;
	uint64_t offset;
	uint32_t crc;
	/* The bytes of that stream before the first line that is missing. */
	uint64_t unbroken;
	/* Whether the line with that stream's size and checksum has come. */
	bool has_checksum;
	bool has_begun;
	bool has_ended;
	bool has_stopped;

	/* The current line and its words. */
	struct ipt_console_line line;
	char *words[MOST_WORDS];
	size_t count;
};

static bool read_number(const char *text, int base, uint64_t *value)
{
	char *end;

	*value = strtoull(text, &end, base);
	return isxdigit((unsigned char)*text) && !*end;
}

/* Returns what follows "@key=" among the line's words, or "". */
static const char *value_of(const struct log *log, const char *key)
{
	size_t length = strlen(key);

	for (size_t n = 1; n < log->count; n++)
		if (!strncmp(log->words[n], key, length) && log->words[n][length] == '=')
			return log->words[n] + length + 1;
	return "";
}

/* Returns number @index, counted from 0, of a value such as 6/94/3; or 0 if it has fewer. */
static uint32_t number_in(const char *text, unsigned int index)
{
	for (; index && text; index--)
		text = strchr(text, '/') ? strchr(text, '/') + 1 : NULL;
	return text ? strtoul(text, NULL, 10) : 0;
}

/* Decodes @text in place. Returns the number of bytes, or 0 if @text is not base64. */
static size_t decode_base64(char *text)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	size_t length = strspn(text, digits), size = 0;
	unsigned int bits = 0, value = 0;

	if (text[length + strspn(text + length, "=")])
		return 0;
	for (size_t n = 0; n < length; n++) {
		value = value << 6 | (unsigned int)(strchr(digits, text[n]) - digits);
		bits += 6;
		if (bits >= 8) {
			bits -= 8;
			text[size++] = (char)(value >> bits);
		}
	}
	return size;
}

static int parse_begin(struct log *log)
{
	struct ipt_capture *capture = log->capture;
	uint32_t version = number_in(value_of(log, "version"), 0);

	if (version != 1)
		return ipt_fail(-ENOTSUP, "%s has a report of version %u; this ipt reads 1",
				capture->path, version);
	capture->family = number_in(value_of(log, "cpu"), 0);
	capture->model = number_in(value_of(log, "cpu"), 1);
	capture->stepping = number_in(value_of(log, "cpu"), 2);
	capture->flags = strtoul(value_of(log, "flags"), NULL, 16);
	capture->clock = (struct ipt_clock_settings){
		.tsc_numerator = number_in(value_of(log, "tsc_ratio"), 0),
		.tsc_denominator = number_in(value_of(log, "tsc_ratio"), 1),
		.has_mtc_period = capture->flags & IPT_TRACE_MTC,
		.mtc_period = number_in(value_of(log, "mtc_period"), 0) & 15,
		.nominal_ratio = number_in(value_of(log, "nominal_ratio"), 0),
	};
	capture->timebase.tsc_khz = number_in(value_of(log, "tsc_khz"), 0);
	if (!IPT_APPEND(capture->crashes, capture->crash_count))
		return ipt_fail_memory();
	capture->crashes->is_panic = !strcmp(value_of(log, "reason"), "panic");
	log->has_begun = true;
	return 0;
}

static int end_stream(struct log *log)
{
	if (!log->stream || log->has_checksum)
		return 0;
	return ipt_capture_complain(log->capture,
				    "%s cannot be verified: the line with its checksum is missing",
				    log->stream->name);
}

static int choose_stream(struct log *log, uint64_t cpu)
{
	int error;

	if (log->stream && (uint64_t)log->stream->cpu == cpu)
		return 0;
	error = end_stream(log);
	if (error)
		return error;
	if (log->capture->stream_count == MOST_CPUS)
		return ipt_fail(-EINVAL, "%s has too many streams", log->capture->path);
	log->stream = ipt_capture_add_stream(log->capture, (int)cpu, "CPU %" PRIu64, cpu);
	log->offset = 0;
	log->crc = 0;
	log->unbroken = 0;
	log->has_checksum = false;
	return log->stream ? 0 : ipt_fail_memory();
}

/* Consoles drop and garble lines. Where one is missing, the stream has a seam. */
static int parse_trace(struct log *log)
{
	size_t size = log->count == 4 ? decode_base64(log->words[3]) : 0;
	struct ipt_stream *stream;
	uint64_t cpu, offset;
	int error;

	if (!size || !read_number(log->words[1], 10, &cpu) || cpu >= MOST_CPUS ||
	    !read_number(log->words[2], 16, &offset))
		return 0;
	error = choose_stream(log, cpu);
	if (error || offset < log->offset)
		return error;
	stream = log->stream;
	if (offset > log->offset && stream->trace.size) {
		if (!IPT_APPEND(stream->seams, stream->seam_count))
			return ipt_fail_memory();
		stream->seams[stream->seam_count - 1] = stream->trace.size;
	}
	if (offset == log->unbroken)
		log->unbroken += size;
	log->offset = offset + size;
	log->crc = iptdev_crc32c(log->crc, log->words[3], size);
	error = ipt_file_add_extent(&stream->trace, &log->bytes, log->bytes.size, size);
	stream->recorded_size = stream->trace.size;
	return error ? error : ipt_file_append(&log->bytes, log->words[3], size);
}

/* The line after a CPU's trace gives its size and checksum, and says if any is missing. */
static int parse_stream(struct log *log)
{
	const char *missing = value_of(log, "missing");
	uint64_t cpu, size, crc, entry;
	int error;

	if (log->count < 2 || !read_number(log->words[1], 10, &cpu) || cpu >= MOST_CPUS ||
	    !read_number(value_of(log, "bytes"), 10, &size) ||
	    !read_number(value_of(log, "crc32c"), 16, &crc))
		return 0;
	error = choose_stream(log, cpu);
	if (error || log->has_checksum)
		return error;
	log->has_checksum = true;
	log->stream->recorded_size = size;
	if (read_number(value_of(log, "entry"), 16, &entry) && entry <= log->unbroken &&
	    read_number(value_of(log, "address"), 16, &log->stream->entry_address))
		log->stream->entry = entry;
	/* A large machine's log has room for only some CPUs. */
	log->capture->harmless_count += !strcmp(missing, "no-room");
	if (*missing && strcmp(missing, "empty") != 0)
		return ipt_capture_complain(log->capture, "%s lacks its newest trace: %s",
					    log->stream->name, missing);
	if (size == log->stream->trace.size && crc != log->crc)
		return ipt_capture_complain(log->capture, "%s is damaged: its checksum differs",
					    log->stream->name);
	return 0;
}

static int parse_code(struct log *log)
{
	size_t size = log->count == 3 ? decode_base64(log->words[2]) : 0;
	struct ipt_excerpt *excerpt;
	uint64_t address;

	if (!size || !read_number(log->words[1], 16, &address) || address + size < address)
		return 0;
	excerpt = IPT_APPEND(log->capture->excerpts, log->capture->excerpt_count);
	if (!excerpt)
		return ipt_fail_memory();
	*excerpt = (struct ipt_excerpt){ address, size, malloc(size), NULL };
	if (!excerpt->bytes)
		return ipt_fail_memory();
	memcpy(excerpt->bytes, log->words[2], size);
	return 0;
}

static int parse_symbol(struct log *log)
{
	struct ipt_excerpt *excerpt;
	uint64_t address, size;

	if (log->count < 4 || !read_number(log->words[1], 16, &address) ||
	    !read_number(log->words[2], 16, &size))
		return 0;
	excerpt = IPT_APPEND(log->capture->excerpts, log->capture->excerpt_count);
	if (!excerpt)
		return ipt_fail_memory();
	*excerpt = (struct ipt_excerpt){ address, size, NULL, strdup(log->words[3]) };
	return excerpt->name ? 0 : ipt_fail_memory();
}

static int parse_line(struct log *log)
{
	static const struct {
		const char *word;
		int (*parse)(struct log *log);
	} kinds[] = { { "trace", parse_trace },
		      { "stream", parse_stream },
		      { "code", parse_code },
		      { "symbol", parse_symbol } };
	char *text = log->line.text;

	if (ipt_console_line_begins(&log->line)) {
		/* The report has been cut short if another one begins after some of its lines. */
		log->has_stopped = log->capture->stream_count;
		if (log->has_begun)
			return 0;
	}
	log->count = 0;
	for (char *word; log->count < MOST_WORDS && (word = strsep(&text, " "));)
		if (*word)
			log->words[log->count++] = word;
	if (!log->count)
		return 0;
	if (!log->has_begun)
		return parse_begin(log);
	log->has_ended = !strcmp(log->words[0], "end");
	for (size_t n = 0; n < sizeof(kinds) / sizeof(*kinds); n++)
		if (!strcmp(log->words[0], kinds[n].word))
			return kinds[n].parse(log);
	return 0;
}

static int read_report(struct log *log, struct ipt_window *window)
{
	struct ipt_capture *capture = log->capture;
	int error = ipt_console_find_report(capture, window, &log->line.next);

	while (!error && !log->has_ended && !log->has_stopped &&
	       ipt_console_next_line(window, window->file->size, &log->line))
		error = parse_line(log);
	return error ? error : end_stream(log);
}

int ipt_capture_read_log(struct ipt_capture *capture)
{
	uint8_t buffer[1 << 16];
	struct ipt_window window = IPT_WINDOW(&capture->whole, buffer);
	struct log log = { .capture = capture };
	int error = ipt_file_create(&log.bytes, capture->path);

	if (!error)
		error = read_report(&log, &window);
	if (!error && capture->whole.error)
		error = capture->whole.error;
	/* The CPU that has crashed prints its own trace first. */
	if (capture->crash_count)
		capture->crashes->cpu = capture->stream_count ? capture->streams->cpu : -1;
	capture->is_complete = log.has_ended;
	ipt_file_close(&capture->whole);
	capture->whole = log.bytes;
	return error;
}
