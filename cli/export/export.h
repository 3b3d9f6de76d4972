/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The formats of ipt export. Each writes the open input, and returns the exit status. */
#ifndef IPT_EXPORT_H
#define IPT_EXPORT_H

#include "cli/input/listing.h"

/**
 * struct export_choices - The options that only some formats take
 * @has_inlined: --inline
 * @least_ns: --min-duration, or 0
 * @weighs_time: --weight time
 * @binary: --binary, or NULL
 */
struct export_choices {
	bool has_inlined;
	uint64_t least_ns;
	bool weighs_time;
	const char *binary;
};

extern struct export_choices export_choices;

/* Above every real id: the threads that stand for streams that name none. */
#define FIRST_STREAM_ID 0x40000000

/**
 * export_perf() - Write a perf.data file
 * @out: a new file, in which it seeks
 *
 * Return: The exit status.
 */
int export_perf(FILE *out);

/**
 * export_perf_needs_folder() - Tell whether perf needs more than the file of export_perf()
 *
 * Return: true if the input has the kernel's code.
 */
bool export_perf_needs_folder(void);

/**
 * export_perf_folder() - Make a folder like that of perf record --kcore, with the kernel's code
 * @data: the finished perf.data file, which is moved into it
 * @path: the folder
 */
void export_perf_folder(const char *data, const char *path);

/**
 * export_perf_filters() - Write the input's address ranges as perf record takes them
 *
 * Return: The text, for the caller to free.
 */
char *export_perf_filters(void);

struct ipt_record;

/**
 * export_perf_records() - Find the input's records about a process, from some time on
 * @pid: the process
 * @tsc: the time
 *
 * Return: A place in a list of all records, in order of process and time, which ends with NULL.
 */
const struct ipt_record *const *export_perf_records(int pid, uint64_t tsc);

/**
 * export_perfetto() - Write a timeline of the calls, as JSON trace events
 * @out: the file
 *
 * Return: The exit status.
 */
int export_perfetto(FILE *out);

/**
 * export_folded() - Write each distinct stack with its weight, for flame graphs
 * @out: the file
 *
 * Return: The exit status.
 */
int export_folded(FILE *out);

/**
 * export_lcov() - Write the coverage of lines, branches and functions, as an lcov tracefile
 * @out: the file
 *
 * Return: The exit status.
 */
int export_lcov(FILE *out);

/**
 * export_bolt() - Write one ELF file's branch counts, as a pre-aggregated profile for perf2bolt
 * @out: the file
 *
 * Return: The exit status.
 */
int export_bolt(FILE *out);

/**
 * export_raw() - Write the trace's bytes
 * @out: the file
 *
 * Return: The exit status.
 */
int export_raw(FILE *out);

#endif
