/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Writes the lines of a capture's mappings.jsonl. They are buffered until
 * ipt_capture_flush_lines(), which also reports any failure to write them.
 */
#ifndef IPT_STORE_CAPTURE_LINES_H
#define IPT_STORE_CAPTURE_LINES_H

#include "capture_write.h"
#include "lib/dev/maps.h"

/**
 * struct ipt_mapped_file - What a capture says of a mapping's file. Each text may be NULL.
 * @build_id: in hexadecimal
 * @copy: the path of its copy inside the capture
 * @spare: the path at which the capture gets a copy if the file has changed by the end
 * @problem: why the code is not known, so that no file at the mapping's path may be taken for it
 * @is_uncertain: whether the memory may differ from the file, or has no file
 */
struct ipt_mapped_file {
	const char *build_id;
	const char *copy;
	const char *spare;
	const char *problem;
	bool is_uncertain;
};

/**
 * ipt_line_begin() - Begin a line
 * @capture: the capture
 * @type: a plain word
 * @tsc: the time of what the line tells
 */
void ipt_line_begin(struct ipt_capture_writer *capture, const char *type, uint64_t tsc);

/**
 * ipt_line_number() - Add a number to the line
 * @capture: the capture
 * @key: a plain word
 * @value: the number
 */
void ipt_line_number(struct ipt_capture_writer *capture, const char *key, int value);

/**
 * ipt_line_hex() - Add an address, an offset or a time to the line
 * @capture: the capture
 * @key: a plain word
 * @value: the number
 */
void ipt_line_hex(struct ipt_capture_writer *capture, const char *key, uint64_t value);

/**
 * ipt_line_text() - Add a path or a name to the line
 * @capture: the capture
 * @key: a plain word
 * @text: any bytes up to a NUL. With NULL, nothing is added.
 */
void ipt_line_text(struct ipt_capture_writer *capture, const char *key, const char *text);

/**
 * ipt_line_flag() - Add a boolean to the line, if it is true
 * @capture: the capture
 * @key: a plain word
 * @value: the boolean
 */
void ipt_line_flag(struct ipt_capture_writer *capture, const char *key, bool value);

/**
 * ipt_line_end() - End the line
 * @capture: the capture
 */
void ipt_line_end(struct ipt_capture_writer *capture);

/**
 * ipt_capture_note_program() - Write that a process has a new, empty address space
 * @capture: the capture
 * @pid: the process
 * @tsc: from when on
 * @name: its program's name
 */
void ipt_capture_note_program(struct ipt_capture_writer *capture, pid_t pid, uint64_t tsc,
			      const char *name);

/**
 * ipt_capture_note_mapping() - Write a new executable mapping
 * @capture: the capture
 * @pid: the process
 * @tsc: from when on
 * @mapping: the mapping
 * @file: what is known of its file
 */
void ipt_capture_note_mapping(struct ipt_capture_writer *capture, pid_t pid, uint64_t tsc,
			      const struct ipt_mapping *mapping,
			      const struct ipt_mapped_file *file);

/**
 * ipt_capture_note_ranges() - Write the address ranges of the sessions
 * @capture: the capture
 * @tsc: from when on they are in force
 * @config: has them
 */
void ipt_capture_note_ranges(struct ipt_capture_writer *capture, uint64_t tsc,
			     const struct ipt_config *config);

/**
 * ipt_capture_note_clock() - Write a reading of the TSC beside one of CLOCK_MONOTONIC, taken now
 * @capture: the capture
 */
void ipt_capture_note_clock(struct ipt_capture_writer *capture);

#endif
