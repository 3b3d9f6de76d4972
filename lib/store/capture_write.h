/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Writes a capture folder. No trace is buffered, so a capture whose recorder was killed opens
 * with all that had been written. See docs/capture.md.
 */
#ifndef IPTDEV_CAPTURE_WRITE_H
#define IPTDEV_CAPTURE_WRITE_H

#include <iptdev.h>
#include <stdio.h>

#include "capture_format.h"

/**
 * struct ipt_stream_writer - The files of one CPU
 * @cpu: its number, or -1 for a thread's stream
 * @trace_fd: cpuN.pt
 * @events_fd: cpuN.events
 * @index_fd: cpuN.blocks
 * @size: the bytes of trace written so far
 * @overwritten: the bytes that a snapshot had lost before the stream's first. The caller sets it.
 * @open_block: its last block, which is still growing and not in the index yet
 */
struct ipt_stream_writer {
	int cpu;
	int trace_fd;
	int events_fd;
	int index_fd;
	uint64_t size;
	uint64_t overwritten;
	struct ipt_block open_block;
};

/**
 * struct ipt_capture_writer - A capture that is being written
 * @folder: its path
 * @folder_fd: the same, open
 * @lines: mappings.jsonl
 * @lacks_memory: whether a part of a line is missing for that reason
 * @members: the paths inside the folder of all files that have been created
 * @member_count: their number
 * @description: what capture.json is to hold
 * @streams: one for each CPU, in the order given to ipt_capture_create()
 * @stream_count: their number
 */
struct ipt_capture_writer {
	const char *folder;
	int folder_fd;
	FILE *lines;
	bool lacks_memory;
	char **members;
	size_t member_count;
	json_t *description;
	struct ipt_stream_writer *streams;
	size_t stream_count;
};

/**
 * ipt_capture_create() - Make a capture with empty streams, marked as not complete
 * @capture: receives the capture
 * @folder: is created unless it exists and is empty. The text must outlive @capture.
 * @caps: the traced CPU
 * @config: the configuration of the sessions
 * @command: the traced command's words up to a NULL; or NULL
 * @cpus: the number of each stream's CPU
 * @cpu_count: the number of @cpus
 *
 * Return: 0; -EEXIST if the folder holds anything; or another negative errno. Nothing is left to
 * free after a failure.
 */
int ipt_capture_create(struct ipt_capture_writer *capture, const char *folder,
		       const struct ipt_caps *caps, const struct ipt_config *config,
		       char *const *command, const int *cpus, size_t cpu_count);

/**
 * ipt_capture_write_trace() - Append PT bytes to a stream
 * @capture: the capture
 * @stream: one of its streams. Its size grows by what was written, even on failure.
 * @data: the bytes. Write their events first.
 * @size: their number
 *
 * Return: 0 or a negative errno.
 */
int ipt_capture_write_trace(struct ipt_capture_writer *capture, struct ipt_stream_writer *stream,
			    const void *data, size_t size);

/**
 * ipt_capture_write_events() - Append events to a stream
 * @capture: the capture
 * @stream: one of its streams
 * @events: in order of position. A position is an offset in the stream's trace.
 * @count: their number
 *
 * Return: 0 or a negative errno.
 */
int ipt_capture_write_events(struct ipt_capture_writer *capture, struct ipt_stream_writer *stream,
			     const struct ipt_event *events, size_t count);

/**
 * ipt_capture_write_blocks() - Append checksums to a stream's block index
 * @capture: the capture
 * @stream: one of its streams
 * @blocks: each begins at the offset where the one before it ends. Write their bytes first.
 * @count: their number
 *
 * Return: 0 or a negative errno.
 */
int ipt_capture_write_blocks(struct ipt_capture_writer *capture, struct ipt_stream_writer *stream,
			     const struct ipt_block *blocks, size_t count);

/**
 * ipt_capture_flush_lines() - Write out the lines of mappings.jsonl so far
 * @capture: the capture
 *
 * Return: 0, or a negative errno if any line has not been written.
 */
int ipt_capture_flush_lines(struct ipt_capture_writer *capture);

/**
 * ipt_capture_create_file() - Create a further file in a capture, which only its owner can read
 * @capture: the capture
 * @name: a path inside it that does not exist yet. The folders on the way are created too.
 *
 * Return: A descriptor for the caller to close, or a negative errno.
 */
int ipt_capture_create_file(struct ipt_capture_writer *capture, const char *name);

/**
 * ipt_capture_write_file() - Add a whole file to a capture, or nothing
 * @capture: the capture
 * @name: as for ipt_capture_create_file()
 * @data: the file's content
 * @size: its bytes
 *
 * Return: 0 or a negative errno.
 */
int ipt_capture_write_file(struct ipt_capture_writer *capture, const char *name, const void *data,
			   size_t size);

/**
 * ipt_capture_finish() - List every file with its checksum, and replace the description in one step
 * @capture: takes no more trace after this
 * @failure: why the recording ended early, or NULL if it is complete
 *
 * Return: 0 or a negative errno.
 */
int ipt_capture_finish(struct ipt_capture_writer *capture, const char *failure);

/**
 * ipt_capture_discard() - Remove a capture's folder, with all that has been written to it
 * @capture: the capture
 */
void ipt_capture_discard(struct ipt_capture_writer *capture);

/**
 * ipt_capture_free() - Close a capture's files and free its memory, whether or not it is finished
 * @capture: one that ipt_capture_create() has made
 */
void ipt_capture_free(struct ipt_capture_writer *capture);

/**
 * ipt_capture_remove() - Make way for a new capture, by removing an old one
 * @folder: its path. It need not exist, and may be empty.
 *
 * Return: 0; or -EEXIST, with nothing removed, if the folder holds anything that is no capture's.
 */
int ipt_capture_remove(const char *folder);

#endif
