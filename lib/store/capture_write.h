/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Writing a capture, so that all that has been written opens at any moment. */
#ifndef IPTDEV_CAPTURE_WRITE_H
#define IPTDEV_CAPTURE_WRITE_H

#include "capture_format.h"
#include <iptdev.h>

struct ipt_stream_writer {
	int cpu;
	int trace_fd;
	int events_fd;
	int index_fd;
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

/* The same. Each must begin where the one before it ends, and its bytes be written. */
int ipt_capture_write_blocks(struct ipt_capture_writer *capture, struct ipt_stream_writer *stream,
			     const struct ipt_block *blocks, size_t count);

/* Appends a line to the mappings, and takes over @record. */
int ipt_capture_write_mapping(struct ipt_capture_writer *capture, json_t *record);

/* Makes the folders in @name too, and returns the descriptor. */
int ipt_capture_create_file(const struct ipt_capture_writer *capture, const char *name);
int ipt_capture_write_file(struct ipt_capture_writer *capture, const char *name, const void *data,
			   size_t size);

/* @failure is why recording ended early, or NULL. */
int ipt_capture_finish(struct ipt_capture_writer *capture, const char *failure);

/* Removes the capture, with all that has been written to it. */
void ipt_capture_discard(struct ipt_capture_writer *capture);

#endif
