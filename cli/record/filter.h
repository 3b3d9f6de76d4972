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
 * @owner: the process whose mapping of the file @range stands for, or 0
 * @was_mapped: whether any traced process has mapped the code
 * @range: its place in the configuration, or NULL for FILTER_START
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

	pid_t owner;
	bool was_mapped;
	struct ipt_range *range;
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
 * An IFUNC is resolved for the process @filter->owner, and refused if that has other
 * GLIBC_TUNABLES than ours. An owner of 0 stands for a command that inherits our environment.
 * A filter can be resolved again, for another file or owner.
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
 * A range in a file matches nothing until filters_update() sees the file mapped. This exits if
 * a filter cannot be used.
 */
void filters_prepare(const char *program);

/**
 * filters_need_mappings() - Tell whether the target must be stopped when its mappings change
 *
 * Return: true if some filter depends on where a file is mapped, or is a FILTER_START.
 */
bool filters_need_mappings(void);

/**
 * filters_have_start() - Tell whether tracing must wait for a function to be reached
 *
 * Return: true if there is a FILTER_START.
 */
bool filters_have_start(void);

/**
 * filters_update() - Move the ranges to where a process has their files, and tell the driver
 * @pid: the process
 * @maps: its mappings now
 */
void filters_update(pid_t pid, const struct ipt_maps *maps);

/**
 * filters_start_address() - Find where tracing is to start in a process
 * @maps: the process's mappings
 *
 * Return: The address, or 0 if there is no FILTER_START or its file is not mapped.
 */
uint64_t filters_start_address(const struct ipt_maps *maps);

/**
 * filters_report() - Warn of each filter whose code no traced process mapped
 *
 * Return: true if there was no warning.
 */
bool filters_report(void);

#endif
