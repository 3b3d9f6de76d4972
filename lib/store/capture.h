/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Any input, in one form: a capture, a perf.data file, a console's log or raw trace. */
#ifndef IPTDEV_CAPTURE_H
#define IPTDEV_CAPTURE_H

#include "lib/pt/clock.h"
#include "file.h"
#include <iptdev.h>
#include "lib/dev/maps.h"
#include "lib/image/excerpts.h"
#include "lib/pt/timebase.h"

enum ipt_input_kind { INPUT_RAW, INPUT_CAPTURE, INPUT_PERF, INPUT_LOG };

/* A task event that has only a time. The task runs from some moment behind earliest. */
struct ipt_timed_event {
	struct ipt_event event;
	uint64_t earliest;
};

struct ipt_stream {
	char *name;
	/* -1 if it is not one CPU's. */
	int cpu;
	/* Who runs before the first task event; 0 if that is not known. */
	int pid;
	int tid;
	struct ipt_file trace;
	/* The size that the description gives it, or its own if that gives none. */
	uint64_t recorded_size;
	/* Arrays of struct ipt_block, with no name if there is none, and of struct ipt_event. */
	struct ipt_file index;
	struct ipt_file events;
	/* Rising offsets at which trace is missing without an OVF. */
	uint64_t *seams;
	size_t seam_count;
	/* If not 0, the code from before this offset is lacking, and this address runs there. */
	uint64_t entry;
	uint64_t entry_address;
	/* For ipt_capture_place_events(). */
	struct ipt_timed_event *timed;
	size_t timed_count;

	struct ipt_window event_window;
	uint8_t event_buffer[1 << 12];
};

enum ipt_record_type { RECORD_EXEC, RECORD_FORK, RECORD_NAME, RECORD_MAP };

/* A change to a process. Its texts are never NULL. */
struct ipt_record {
	enum ipt_record_type type;
	int pid;
	int parent;
	uint64_t tsc;
	/* For an exec or a new name, the path is the name. */
	struct ipt_mapping mapping;
	char *build_id;
	/* The path of the input's own copy of the file, or "". */
	char *copy;
};

struct ipt_range_change {
	uint64_t tsc;
	struct ipt_range ranges[IPT_MAX_RANGES];
	size_t count;
};

struct ipt_capture {
	const char *path;
	enum ipt_input_kind kind;
	/* Whether the recording ended in order, and if not, why, or "". */
	bool is_complete;
	char *failure;

	/* Zero where the input does not say. */
	uint32_t family;
	uint32_t model;
	uint32_t stepping;
	uint32_t flags;
	struct ipt_clock_settings clock;
	struct ipt_timebase timebase;

	struct ipt_stream *streams;
	size_t stream_count;
	/* Each in order of time. */
	struct ipt_record *records;
	size_t record_count;
	struct ipt_range_change *range_changes;
	size_t range_change_count;
	/* Kernel code that the input holds itself. */
	struct ipt_excerpt *excerpts;
	size_t excerpt_count;
	/* What is wrong with the input but did not keep it from opening. */
	char **complaints;
	size_t complaint_count;
	/* How many of those are no error. */
	size_t harmless_count;

	/* The file that streams are parts of. */
	struct ipt_file whole;
};

/* @path can be "-", and must outlive the capture. Close it after a failure too. */
int ipt_capture_open(struct ipt_capture *capture, const char *path);
void ipt_capture_close(struct ipt_capture *capture);

/* Turns the streams' timed events into events with positions. It reads all trace. */
int ipt_capture_place_events(struct ipt_capture *capture);

static inline size_t ipt_stream_event_count(const struct ipt_stream *stream)
{
	return stream->events.size / sizeof(struct ipt_event);
}

struct ipt_event ipt_stream_event(struct ipt_stream *stream, size_t number);

/* The number of the first event at or behind @offset, or their count. */
size_t ipt_stream_find_event(struct ipt_stream *stream, uint64_t offset);

/* The first seam behind @offset, or the stream's size. */
uint64_t ipt_stream_next_seam(const struct ipt_stream *stream, uint64_t offset);

static inline bool ipt_event_names_task(const struct ipt_event *event)
{
	return event->type == IPT_EVENT_SWITCH || event->type == IPT_EVENT_EXEC;
}

/**
 * ipt_capture_gap_name() - Put the cause of a stream's gap event into words
 * @cause: an IPT_GAP_ value, or one of the CAPTURE_GAP_ values that only captures have
 *
 * Return: A constant text such as "slow reader". It is never NULL.
 */
const char *ipt_capture_gap_name(unsigned int cause);

/* The readers of each kind. The last two read capture->whole. */
int ipt_capture_read_folder(struct ipt_capture *capture);
int ipt_capture_read_perf(struct ipt_capture *capture);
int ipt_capture_read_log(struct ipt_capture *capture);

#define LOG_PREFIX "ipt: log "

/* For those readers. These return NULL, or an error, only without memory. */
struct ipt_stream *ipt_capture_add_stream(struct ipt_capture *capture, int cpu, const char *format,
					  ...) __attribute__((format(printf, 3, 4)));
/* Takes over the record's texts, of which a NULL is the failure to make one. */
int ipt_capture_add_record(struct ipt_capture *capture, struct ipt_record record);
int ipt_capture_complain(struct ipt_capture *capture, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
