// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Moves the filters' address ranges whenever the target maps their files somewhere. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "filter.h"
#include "record.h"

/* Until its file is mapped, a range lies in the one user page that is never mapped. */
#define NOWHERE 0x7fffffffffffULL

static struct filter *filters;
static size_t filter_count;

#define for_each_filter(filter) \
	for (struct filter * (filter) = filters; (filter) < filters + filter_count; (filter)++)

void filters_parse(const char *text)
{
	if (!spec_parse(text, &filters, &filter_count))
		die_usage(
			"--filter '%s': expected [filter|start|stop] WHAT [/ SIZE or END] [@FILE]",
			filters[filter_count - 1].text);
}

/* "libz" and "libz.so.1" both stand for libz.so.1.2.13. */
static bool is_name_of(const char *name, const char *path)
{
	const char *base = base_name(path);
	size_t length = strlen(name);

	return !strncmp(base, name, length) && (!base[length] || base[length] == '.');
}

/* Resolves NAME@[kernel] or NAME@[MODULE]. The kernel spells a module's dashes as underscores. */
static char *resolve_bracketed(struct filter *filter)
{
	char *module = filter->file + 1;

	module[strcspn(module, "]")] = '\0';
	for (char *dash; (dash = strchr(module, '-'));)
		*dash = '_';
	return resolve_in_kernel(filter, strncmp(module, "kernel", 6) != 0 ? module : "");
}

/* Resolves @filter, unless it gives a library by its name alone and so must wait for a mapping. */
static char *resolve_now(struct filter *filter, const char *program)
{
	const char *file = filter->file;
	char *problem = NULL, *path;

	if (resolve_addresses(filter, &problem))
		return problem;
	if (file && *file == '[')
		return resolve_bracketed(filter);
	if (!file && (recording.config.flags & IPT_TRACE_KERNEL) &&
	    !(program && resolve_function(open_binary(program), filter->from)))
		return resolve_in_kernel(filter, NULL);
	if (!program)
		return must(strdup(
			"a file is mapped elsewhere in each process; with -C and -a, give addresses or kernel names"));
	if (!file && !strcmp(filter->from, base_name(program)) &&
	    !resolve_function(open_binary(program), filter->from))
		filter->from = "*";
	if (!file || (!strchr(file, '/') && !strcmp(file, base_name(program))))
		file = program;
	else if (!strchr(file, '/') && access(file, F_OK))
		return NULL;
	path = realpath(file, NULL);
	problem = resolve_in_binary(filter, open_binary(path ? path : file));
	free(path);
	return problem;
}

static bool is_in_file(const struct filter *filter)
{
	return filter->path || !filter->is_resolved;
}

static void add_range(struct filter *filter)
{
	struct ipt_config *config = &recording.config;

	if (!recording.caps.range_count)
		die_usage("--filter '%s': this CPU has no address ranges", filter->text);
	if (config->range_count == recording.caps.range_count)
		die_usage("--filter '%s': this CPU has only %u address ranges", filter->text,
			  recording.caps.range_count);
	filter->range = &config->ranges[config->range_count++];
	*filter->range = (struct ipt_range){
		.type = filter->action == FILTER_STOP ? IPT_RANGE_STOP : IPT_RANGE_FILTER,
		.first = is_in_file(filter) ? NOWHERE : filter->first,
		.last = is_in_file(filter) ? NOWHERE : filter->last,
	};
}

void filters_prepare(const char *program)
{
	size_t starts = 0;

	for_each_filter(filter) {
		char *problem = resolve_now(filter, program);
		bool in_kernel = !is_in_file(filter) && (int64_t)filter->first < 0;

		if (problem)
			die_usage("--filter '%s': %s", filter->text, problem);
		if (in_kernel && !(recording.config.flags & IPT_TRACE_KERNEL))
			die_usage("--filter '%s' is in the kernel, so it needs --kernel",
				  filter->text);
		if (filter->action != FILTER_START)
			add_range(filter);
		else if (in_kernel || !program || starts++)
			die_usage(
				"--filter '%s': there can be one start, in a traced process's own code",
				filter->text);
	}
}

bool filters_have_start(void)
{
	for_each_filter(filter)
		if (filter->action == FILTER_START)
			return true;
	return false;
}

bool filters_need_mappings(void)
{
	for_each_filter(filter)
		if (is_in_file(filter))
			return true;
	return filters_have_start();
}

static void resolve_late(struct filter *filter, const char *path)
{
	char *problem = resolve_in_binary(filter, open_binary(path));

	if (problem && !recording.failure &&
	    asprintf(&recording.failure, "--filter '%s': %s", filter->text, problem) < 0)
		die("out of memory");
	free(problem);
}

/* Returns the address of the filter's first byte in a process with @maps, or 0. */
static uint64_t locate(struct filter *filter, const struct ipt_maps *maps)
{
	if (!is_in_file(filter))
		return filter->first;
	for (const struct ipt_mapping *at = maps->list; at < maps->list + maps->count; at++) {
		if (!filter->path && is_name_of(filter->file, at->path))
			resolve_late(filter, at->path);
		if (filter->is_resolved && !strcmp(filter->path, at->path) &&
		    filter->first - at->offset < at->end - at->start) {
			filter->was_mapped = true;
			return at->start + filter->first - at->offset;
		}
	}
	return 0;
}

static bool still_uses(struct filter *filter, pid_t pid)
{
	struct ipt_maps maps;
	bool uses = !ipt_maps_read(&maps, pid) && locate(filter, &maps) == filter->range->first;

	ipt_maps_free(&maps);
	return uses;
}

static bool covers_code(const struct ipt_range *range, const struct ipt_maps *maps)
{
	for (const struct ipt_mapping *at = maps->list; at < maps->list + maps->count; at++)
		if (at->start <= range->last && at->end > range->first)
			return true;
	return false;
}

/* Moves the filter's range to where process @pid has the code. Returns whether it moved. */
static bool update(struct filter *filter, pid_t pid, const struct ipt_maps *maps)
{
	uint64_t first = locate(filter, maps);
	struct ipt_range *range = filter->range;

	if (!first) {
		/* Children may still use the range, so it stays until other code is there. */
		if (filter->owner != pid || !covers_code(range, maps))
			return false;
		filter->owner = 0;
		range->first = NOWHERE;
		range->last = NOWHERE;
		return true;
	}
	if (first == range->first)
		return false;
	if (filter->owner && filter->owner != pid && still_uses(filter, filter->owner))
		warn("--filter '%s' moves from process %d to process %d, which has the file elsewhere",
		     filter->text, filter->owner, pid);
	filter->owner = pid;
	range->first = first;
	range->last = first + (filter->last - filter->first);
	return true;
}

void filters_update(pid_t pid, const struct ipt_maps *maps)
{
	bool changed = false;

	for_each_filter(filter)
		if (filter->range && is_in_file(filter))
			changed |= update(filter, pid, maps);
	if (changed)
		channels_apply_ranges();
}

uint64_t filters_start_address(const struct ipt_maps *maps)
{
	for_each_filter(filter)
		if (filter->action == FILTER_START)
			return locate(filter, maps);
	return 0;
}

bool filters_report(void)
{
	bool all_found = true;

	for_each_filter(filter) {
		if (is_in_file(filter) && !filter->was_mapped) {
			warn("--filter '%s' matched nothing: no traced process mapped that code",
			     filter->text);
			all_found = false;
		}
	}
	return all_found;
}
