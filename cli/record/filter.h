/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* --filter: from what the user typed to address ranges. See docs/record.md. */
#ifndef IPT_FILTER_H
#define IPT_FILTER_H

#include "lib/dev/maps.h"
#include "lib/image/binary.h"

enum filter_action { FILTER_TRACE, FILTER_START, FILTER_STOP };

/**
 * struct filter - One entry of --filter
 * @text: the whole entry, as typed
 * @action: what the range does
 * @from: the function, address or range of addresses, or "*" for a whole file
 * @to: what follows the slash, a size or a last function; or NULL
 * @file: what follows the at sign, or NULL
 * @is_resolved: whether @path, @first and @last are known
 * @path: the file that holds the code, or NULL if @first and @last are addresses
 * @first: the first byte, as an offset in @path or as an address
 * @last: the last byte, likewise
 * @is_one_function: whether it is resolved to one whole named function, with no size and no end
 * @is_ifunc: whether that function is an IFUNC, and so can differ from process to process
 * @pid: the process for which it is to be resolved, or 0
 * @identity: the state of the file at @path when the filter was resolved in it
 * @slot: where the driver keeps it: among the ranges, or after them among the triggers
 * @was_mapped: whether any traced process has mapped the code
 * @has_fired: whether it is a trigger that has been reached
 * @has_failed: whether there has been a warning that it was not in force somewhere
 */
struct filter {
	char *text;
	enum filter_action action;
	char *from;
	char *to;
	char *file;

	bool is_resolved;
	char *path;
	uint64_t first;
	uint64_t last;
	bool is_one_function;
	bool is_ifunc;
	pid_t pid;

	struct stat identity;
	unsigned int slot;
	bool was_mapped;
	bool has_fired;
	bool has_failed;
};

/* spec.c */

/**
 * spec_parse() - Split the argument of --filter into filters, without looking up any name
 * @text: the argument
 * @filters: an array, to which they are added
 * @count: its length
 *
 * Return: false if the last filter that was added is malformed.
 */
bool spec_parse(const char *text, struct filter **filters, size_t *count);

/* resolve.c */

/**
 * resolve_in_binary() - Resolve a filter to offsets in a file
 * @filter: a parsed filter
 * @binary: the file, which must outlive @filter
 *
 * An IFUNC is resolved for the process @filter->pid, and refused if that has other
 * GLIBC_TUNABLES than ours. A pid of 0 stands for a command that inherits our environment.
 * A filter can be resolved again, for another file or process.
 *
 * Return: NULL, or a message that says what is wrong, for the caller to free.
 */
char *resolve_in_binary(struct filter *filter, struct ipt_binary *binary);

/**
 * resolve_in_kernel() - Resolve a filter to addresses in the running kernel
 * @filter: a parsed filter
 * @module: the module to look in, "" for the kernel proper, or NULL for everything
 *
 * Return: As resolve_in_binary().
 */
char *resolve_in_kernel(struct filter *filter, const char *module);

/**
 * resolve_addresses() - Resolve a filter that begins with a virtual address
 * @filter: a parsed filter
 * @problem: receives what resolve_in_binary() would return
 *
 * Return: false, with nothing done, if the filter begins with a name or gives a file.
 */
bool resolve_addresses(struct filter *filter, char **problem);

/**
 * resolve_function() - Look up a function of a file
 * @binary: the file
 * @name: a name in any form that a filter takes. No IFUNC is resolved.
 *
 * Return: The first function of that name, or NULL.
 */
const struct ipt_symbol *resolve_function(struct ipt_binary *binary, const char *name);

/* filter.c */

/**
 * filters_parse() - Add the filters of one --filter, and exit if one is malformed
 * @text: the option's argument
 */
void filters_parse(const char *text);

/**
 * filters_prepare() - Resolve what can be resolved now, and set the configuration's ranges
 * @program: the target's file, or NULL if whole CPUs are traced
 *
 * This exits if a filter cannot be used.
 */
void filters_prepare(const char *program);

/**
 * filters_need_answers() - Tell whether a filter fails unless the target waits for the recorder
 *
 * Return: true if some filter lies in a file, or is a FILTER_START.
 */
bool filters_need_answers(void);

/**
 * filters_have_start() - Tell whether tracing must wait for a function to be reached
 *
 * Return: true if there is a FILTER_START.
 */
bool filters_have_start(void);

/**
 * filters_fixed_triggers() - List the triggers that are given as addresses
 * @addresses: receives them, as for &ipt_sideband_config.triggers
 */
void filters_fixed_triggers(__u64 *addresses);

/**
 * filters_find_in() - Find the filters that lie in a file that the target has mapped
 * @binary: the file, with the path that it has for the target
 * @identity: its state
 * @pid: who has mapped it
 * @answer: receives their places in the file
 *
 * Return: true if each later mapping of the file must go through filters_check() too.
 */
bool filters_find_in(struct ipt_binary *binary, const struct stat *identity, pid_t pid,
		     struct ipt_sideband_answer *answer);

/**
 * filters_check() - Warn if a filter comes too late for a process, or may be wrong for it
 * @record: an IPT_RECORD_CODE
 * @answer: its answer
 * @is_running: whether tracing may have begun
 */
void filters_check(const struct ipt_sideband_record *record,
		   const struct ipt_sideband_answer *answer, bool is_running);

/**
 * filters_skip_file() - Warn of each filter that is meant for a file that cannot be read
 * @path: the file's
 * @tid: the thread that has mapped it
 * @why: the reason
 */
void filters_skip_file(const char *path, pid_t tid, const char *why);

/**
 * filters_fire() - Note that a trigger has been reached
 * @record: an IPT_RECORD_TRIGGER
 *
 * Return: FILTER_START or FILTER_STOP.
 */
enum filter_action filters_fire(const struct ipt_sideband_record *record);

/**
 * filters_miss() - Warn that the driver could not put a filter in place
 * @record: an IPT_RECORD_NO_SLOT
 */
void filters_miss(const struct ipt_sideband_record *record);

/**
 * filters_report() - Warn of each filter whose code was never mapped, and each stop that never fired
 *
 * Return: false if a filter was not in force wherever it should have been.
 */
bool filters_report(void);

#endif
