/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What an open input is inside libiptflow, and what its parts share. */
#ifndef IPT_FLOW_INPUT_H
#define IPT_FLOW_INPUT_H

#include <iptflow.h>

#include "etm_survey.h"
#include "guests.h"
#include "lib/base/sized.h"
#include "names.h"
#include "programs.h"
#include "threads.h"

/* After iptflow_time_by_instructions(), a tick is a nanosecond and an instruction takes so many. */
#define TICKS_PER_INSTRUCTION 1000

/**
 * struct iptflow - An open input
 * @capture: its streams and records, with the caller's settings applied
 * @info: its description
 * @path: the copy of the caller's path that @capture refers to
 * @programs: the code of its processes
 * @is_cpu_given: whether the caller has named the CPU, so that family 0 is no mere lack of one
 * @has_read: whether the code has been loaded, so that no file can be added
 * @survey: with CoreSight, its times and threads
 * @is_timed_by_instructions: whether iptflow_time_by_instructions() has been called
 * @guests: whether it has the trace of virtual machines
 * @has_given_items: whether a reader has found anything in it
 * @has_warned_of_guests: whether the caller has been told that it may have some unseen
 * @has_warned_of_memory: whether the caller has been told that names may be missing
 * @has_silent_loop: is set by any decoder that meets an IPTFLOW_NOTE_SILENT_LOOP
 * @has_warned_of_loop: whether the caller has been told of that
 * @names: the cache of names
 * @threads: those that readers have met
 * @warnings: doubts for the caller
 * @warning_count: their number
 * @warnings_taken: how many of them the caller has had
 * @description: the text of iptflow_describe()
 */
struct iptflow {
	struct ipt_capture capture;
	struct iptflow_info info;
	char *path;
	struct ipt_programs *programs;
	bool is_cpu_given;
	bool has_read;
	struct ipt_etm_survey survey;
	bool is_timed_by_instructions;
	struct ipt_guests guests;
	bool has_given_items;
	bool has_warned_of_guests;
	bool has_warned_of_memory;
	atomic_bool has_silent_loop;
	bool has_warned_of_loop;
	struct ipt_names names;
	struct ipt_threads threads;
	char **warnings;
	size_t warning_count;
	size_t warnings_taken;
	char description[4400];
};

/**
 * ipt_flow_finish_opening() - Complete an input whose capture has been filled in
 * @flow: the input
 * @settings: the caller's, or NULL
 *
 * Return: As iptflow_open().
 */
int ipt_flow_finish_opening(struct iptflow *flow, const struct iptflow_settings *settings);

/**
 * ipt_flow_load_code() - Make an input's programs ready for use. Later calls do nothing.
 * @flow: the input
 *
 * Return: 0 or a negative errno.
 */
int ipt_flow_load_code(struct iptflow *flow);

/**
 * ipt_flow_warn() - Keep a doubt for iptflow_next_warning(), unless it has been kept before
 * @flow: the input
 * @format: the doubt, as for printf()
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_flow_warn(struct iptflow *flow, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/**
 * ipt_selects_stream() - Apply a selection's choice of CPU
 * @chosen: may be NULL
 * @stream: the stream
 *
 * Return: Whether the stream is to be read.
 */
static inline bool ipt_selects_stream(const struct iptflow_selection *chosen,
				      const struct ipt_stream *stream)
{
	return !chosen || !(chosen->flags & IPTFLOW_ONE_CPU) || stream->cpu == chosen->cpu;
}

/**
 * ipt_keeps_to_functions() - Tell whether a reader's ranges have to end where their functions do
 * @detail: the reader's
 *
 * Return: Whether they do.
 */
static inline bool ipt_keeps_to_functions(enum iptflow_detail detail)
{
	return detail == IPTFLOW_FUNCTION_RANGES || detail == IPTFLOW_FUNCTION_BLOCKS;
}

/**
 * ipt_selects_thread() - Apply a selection's choice of thread
 * @chosen: the selection
 * @tid: the thread
 *
 * Return: Whether the thread is to be read.
 */
static inline bool ipt_selects_thread(const struct iptflow_selection *chosen, int tid)
{
	return !(chosen->flags & IPTFLOW_ONE_THREAD) || tid == chosen->tid;
}

/**
 * ipt_selects_time() - Apply a selection's window
 * @chosen: the selection
 * @from_tsc: the start of a time span
 * @to_tsc: its end
 *
 * Return: Whether any of the span is to be read.
 */
static inline bool ipt_selects_time(const struct iptflow_selection *chosen, uint64_t from_tsc,
				    uint64_t to_tsc)
{
	return to_tsc >= chosen->from_tsc && (!chosen->to_tsc || from_tsc <= chosen->to_tsc);
}

#endif
