/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What programs.c learns from an input's records, and from which generations are made. */
#ifndef IPT_FLOW_PROGRAMS_GENERATIONS_H
#define IPT_FLOW_PROGRAMS_GENERATIONS_H

#include "lib/base/array.h"
#include "kernel_history.h"
#include "kernel_lines.h"
#include "programs.h"
#include "programs_files.h"

/**
 * struct change - New code, a filter's move or a fork in a program's life
 * @tsc: its time
 * @record: the number of the record that tells of it
 * @child: for a fork, the program that it began
 * @jit: otherwise one function of the jitdump that the record names, or NULL
 */
struct change {
	uint64_t tsc;
	size_t record;
	union {
		struct program *child;
		struct ipt_region *jit;
	};
};

/**
 * struct program - A program, with what its generations are made from
 * @public: what callers see. It has no generations until they have been made.
 * @since: the time of its exec or fork
 * @changes: what happened to it
 * @change_count: the number of @changes
 * @has_late_changes: whether copies of pages or jitdumps are among @changes, and still out of order
 * @perf_map: its RECORD_PERF_MAP, or NULL
 * @parent: NULL unless it began with the fork of a known program
 * @inherited: what @parent had at the fork, from when its generations are made until this one's are
 * @thread_names: the latest RECORD_NAME of each thread, as a tree for tsearch()
 */
struct program {
	struct ipt_program public;
	uint64_t since;
	struct change *changes;
	size_t change_count;
	bool has_late_changes;
	const struct ipt_record *perf_map;
	struct program *parent;
	struct iptflow_code *inherited;
	void *thread_names;
};

/**
 * struct ipt_programs - All programs of one input
 * @files: the input, and the files that hold its code
 * @pool: the memory of all images
 * @regions: for each record, its region; or NULL until its file has been looked for
 * @region_count: the number of @regions
 * @extras: those of all generations, to be freed
 * @extras_count: the number of @extras
 * @common_regions: the segments of the kernel and of the user's files
 * @common_count: the number of @common_regions
 * @joined: for Arm's snapshot, the regions of programs_dumps.h, to be freed
 * @joined_count: the number of @joined
 * @has_warned_of_dump: whether one of those has differed from its file
 * @common: the image of @common_regions
 * @history: how the kernel's code changed, or NULL if it did not
 * @lines: the user's files that have the kernel's source lines
 * @processes: a tree of struct process, for tsearch()
 * @program_count: how many programs have begun
 * @unknown: stands for every process that the input does not know
 * @is_loaded: whether ipt_programs_load() has been called
 * @load_error: its result
 * @warnings_taken: how many warnings of @files have been handed out
 * @has_warned_of_user_code: whether the warning of uncertain code has been handed out
 * @has_warned_of_kernel_code: the same for the kernel's code
 */
struct ipt_programs {
	struct ipt_code_files files;
	struct ipt_image_pool pool;
	struct ipt_region **regions;
	size_t region_count;
	struct ipt_code_extras **extras;
	size_t extras_count;
	struct ipt_region *common_regions;
	size_t common_count;
	struct ipt_region **joined;
	size_t joined_count;
	bool has_warned_of_dump;
	struct ipt_image common;
	struct ipt_kernel_history *history;
	struct ipt_kernel_lines lines;
	void *processes;
	uint32_t program_count;
	struct program unknown;
	bool is_loaded;
	int load_error;
	size_t warnings_taken;
	bool has_warned_of_user_code;
	bool has_warned_of_kernel_code;
};

/**
 * add_change() - Append to a program's changes
 * @program: one whose generations have not been made
 * @change: the change
 *
 * Return: False without memory.
 */
static inline bool add_change(struct program *program, struct change change)
{
	struct change *added = IPT_APPEND(program->changes, program->change_count);

	if (added)
		*added = change;
	return added;
}

/**
 * maps_something() - Tell a mapping from other records
 * @record: any record
 *
 * Return: Whether it is a RECORD_MAP of at least one byte.
 */
static inline bool maps_something(const struct ipt_record *record)
{
	return record->type == RECORD_MAP && record->mapping.start < record->mapping.end;
}

/**
 * moves_filter() - Tell the move of an address filter from other records
 * @record: any record
 *
 * Return: Whether it is a RECORD_RANGE with a valid slot.
 */
static inline bool moves_filter(const struct ipt_record *record)
{
	return record->type == RECORD_RANGE && record->slot < IPT_MAX_RANGES;
}

/**
 * ipt_make_generations() - Open a program's files, and make its generations
 * @programs: loaded
 * @program: one that has none yet. Its parent must have them.
 *
 * Return: 0, or -ENOMEM and no generations.
 */
int ipt_make_generations(struct ipt_programs *programs, struct program *program);

#endif
