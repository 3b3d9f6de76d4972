/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The capture folder, which docs/capture.md describes. */
#ifndef IPTDEV_CAPTURE_H
#define IPTDEV_CAPTURE_H

#include <jansson.h>
#include <stdbool.h>

#include "iptdev.h"
#include "maps.h"

#define CAPTURE_FORMAT "ipt-capture"
#define CAPTURE_VERSION 1
#define CAPTURE_DESCRIPTION "capture.json"
#define CAPTURE_MAPPINGS "mappings.jsonl"
#define CAPTURE_VDSO "vdso.so"

/* A gap's cause that only captures have: history lost between two snapshots. */
#define CAPTURE_GAP_OVERWRITTEN 0x100

struct ipt_stream_writer {
	int cpu;
	int trace_fd;
	int events_fd;
	uint64_t size;
	/* Bytes that a snapshot had overwritten before the stream's first. */
	uint64_t overwritten;
};

struct ipt_capture_writer {
	const char *folder;
	int folder_fd;
	int mappings_fd;
	json_t *description;
	struct ipt_stream_writer *streams;
	size_t stream_count;
};

/* Refuses a folder that holds anything. @command may be NULL. */
int ipt_capture_create(struct ipt_capture_writer *capture, const char *folder,
		       const struct ipt_caps *caps, const struct ipt_config *config,
		       char *const *command, const int *cpus, size_t cpu_count);

/* Advances stream->size by what was written, even on failure. */
int ipt_capture_write_trace(struct ipt_capture_writer *capture, struct ipt_stream_writer *stream,
			    const void *data, size_t size);

/* Their positions are offsets in the stream's file. */
int ipt_capture_write_events(struct ipt_capture_writer *capture, struct ipt_stream_writer *stream,
			     const struct ipt_event *events, size_t count);

/* Appends a line to the mappings, and takes over @record. */
int ipt_capture_write_mapping(struct ipt_capture_writer *capture, json_t *record);

int ipt_capture_write_file(struct ipt_capture_writer *capture, const char *name, const void *data,
			   size_t size);

/* @failure is why recording ended early, or NULL. */
int ipt_capture_finish(struct ipt_capture_writer *capture, const char *failure);

/* Removes what ipt_capture_create() made. */
void ipt_capture_discard(struct ipt_capture_writer *capture);

/* JSON has neither 64-bit unsigned numbers nor text that is not UTF-8. */
json_t *ipt_json_hex(uint64_t value);
json_t *ipt_json_bytes(const char *text);
uint64_t ipt_json_get_hex(const json_t *object, const char *key);
char *ipt_json_get_bytes(const json_t *object, const char *key);

struct ipt_stream {
	char *name;
	int cpu;
	const uint8_t *trace;
	size_t size;
	/* The size that the description gives it, or its own if that gives none. */
	size_t recorded_size;
	const struct ipt_event *events;
	size_t event_count;
};

/* A capture; or a raw trace or a perf.data file, which have no description. */
struct ipt_capture {
	const char *path;
	json_t *description;
	struct ipt_caps caps;
	uint32_t mtc_period;
	struct ipt_stream *streams;
	size_t stream_count;
};

/* @path can be "-". The files stay mapped until the process ends. */
int ipt_capture_open(struct ipt_capture *capture, const char *path);

/* For ipt_capture_open(). */
int ipt_map_file(int fd, const char *path, const void **data, size_t *size);
int ipt_perf_data_open(struct ipt_capture *capture, const uint8_t *data, size_t size);

#endif
