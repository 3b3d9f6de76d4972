// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Gives each filter its slot in the driver, and finds it in the files that the target maps. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "filter.h"
#include "lib/image/ifunc.h"
#include "record.h"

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

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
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

/* Returns the path without links, unless that leads to another file, as for one in a container. */
static char *real_path(const char *path)
{
	char *real = realpath(path, NULL);
	struct stat given, found;

	if (real && !stat(path, &given) && !stat(real, &found) && is_same_file(&given, &found))
		return real;
	free(real);
	return must(strdup(path));
}

/* Whether @name is the last part of the program's path, as it was given or without links. */
static bool is_program(const char *name, const char *program)
{
	char target[PATH_MAX] = "";

	return !strcmp(name, base_name(program)) ||
	       (readlink(program, target, sizeof(target) - 1) > 0 &&
		!strcmp(name, base_name(target)));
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
	if (!file && is_program(filter->from, program) &&
	    !resolve_function(open_binary(program), filter->from))
		filter->from = "*";
	if (!file || (!strchr(file, '/') && is_program(file, program)))
		file = program;
	else if (!strchr(file, '/') && access(file, F_OK))
		return NULL;
	stat(file, &filter->identity);
	path = real_path(file);
	problem = resolve_in_binary(filter, open_binary(path));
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
	bool stops = filter->action == FILTER_STOP;
	struct ipt_range range = { .type = stops ? IPT_RANGE_STOP_IN_FILE :
						   IPT_RANGE_FILTER_IN_FILE };

	if (!recording.caps.range_count)
		die_usage("--filter '%s': this CPU has no address ranges", filter->text);
	if (config->range_count == recording.caps.range_count)
		die_usage("--filter '%s': this CPU has only %u address ranges", filter->text,
			  recording.caps.range_count);
	if (!is_in_file(filter))
		range = (struct ipt_range){ filter->first, filter->last,
					    stops ? IPT_RANGE_STOP : IPT_RANGE_FILTER, 0 };
	filter->slot = config->range_count;
	config->ranges[config->range_count++] = range;
}

static void add_trigger(struct filter *filter)
{
	static unsigned int count;

	if (count == IPT_MAX_TRIGGERS)
		die_usage("--filter '%s': a CPU has only %d breakpoints", filter->text,
			  IPT_MAX_TRIGGERS);
	filter->slot = IPT_MAX_RANGES + count++;
}

/* With --rearm, a stop at one function leaves tracing on. A stop range cannot. */
static bool can_be_trigger(const struct filter *filter)
{
	if (!recording.rearms || filter->action != FILTER_STOP || !is_in_file(filter))
		return false;
	if (filter->is_resolved)
		return filter->is_one_function;
	return !filter->to && !isdigit((unsigned char)*filter->from) &&
	       strcmp(filter->from, "*") != 0;
}

void filters_prepare(const char *program)
{
	size_t starts = 0;

	for_each_filter(filter) {
		bool in_kernel;
		char *problem;

		filter->pid = recording.pid;
		problem = resolve_now(filter, program);
		in_kernel = !is_in_file(filter) && (int64_t)filter->first < 0;
		if (problem)
			die_usage("--filter '%s': %s", filter->text, problem);
		if (in_kernel && !(recording.config.flags & IPT_TRACE_KERNEL))
			die_usage("--filter '%s' is in the kernel, so it needs --kernel",
				  filter->text);
		if (filter->action == FILTER_START && (in_kernel || !program || starts++))
			die_usage(
				"--filter '%s': there can be one start, in a traced process's own code",
				filter->text);
		if (filter->action == FILTER_START || can_be_trigger(filter))
			add_trigger(filter);
		else
			add_range(filter);
	}
}

bool filters_have_start(void)
{
	for_each_filter(filter)
		if (filter->action == FILTER_START)
			return true;
	return false;
}

bool filters_need_answers(void)
{
	for_each_filter(filter)
		if (is_in_file(filter))
			return true;
	return filters_have_start();
}

void filters_fixed_triggers(__u64 *addresses)
{
	for_each_filter(filter)
		if (filter->slot >= IPT_MAX_RANGES && !is_in_file(filter))
			addresses[filter->slot - IPT_MAX_RANGES] = filter->first;
}

/* A file that has taken the place of the one that was named counts too, as after an upgrade. */
static bool is_meant(const struct filter *filter, const char *path, const struct stat *identity)
{
	if (!filter->is_resolved)
		return ipt_is_name_of(filter->file, path);
	return filter->path && ((identity && is_same_file(&filter->identity, identity)) ||
				!strcmp(filter->path, path));
}

static bool is_resolved_in(const struct filter *filter, const struct stat *identity)
{
	return filter->is_resolved && is_same_file(&filter->identity, identity) &&
	       !memcmp(&filter->identity.st_ctim, &identity->st_ctim, sizeof(identity->st_ctim));
}

/* A name that is wrong from the start ends the recording. One that another file lacks does not. */
static void report_problem(struct filter *filter, const char *problem)
{
	if (filter->was_mapped || filter->is_resolved)
		warn("--filter '%s': %s", filter->text, problem);
	else if (!recording.failure)
		recording.failure = text_of("--filter '%s': %s", filter->text, problem);
}

bool filters_find_in(struct ipt_binary *binary, const struct stat *identity, pid_t pid,
		     struct ipt_sideband_answer *answer)
{
	bool has_ifunc = false;

	for_each_filter(filter) {
		struct filter found = *filter;
		char *problem = NULL;

		if (!is_meant(filter, binary->path, identity))
			continue;
		found.pid = pid;
		if (!is_resolved_in(filter, identity))
			problem = resolve_in_binary(&found, binary);
		if (problem) {
			report_problem(filter, problem);
			free(problem);
			continue;
		}
		answer->slots[filter->slot].offset = found.first;
		answer->slots[filter->slot].length = found.last - found.first + 1;
		filter->was_mapped = true;
		filter->is_ifunc |= found.is_ifunc;
		has_ifunc |= found.is_ifunc;
	}
	return has_ifunc;
}

static void fail_once(struct filter *filter, const char *how, pid_t tid, const char *why)
{
	if (!filter->has_failed)
		warn("--filter '%s' %s in thread %d: %s", filter->text, how, tid, why);
	filter->has_failed = true;
}

static void fail_late(struct filter *filter, pid_t tid)
{
	fail_once(filter, "came late", tid,
		  "making it wait needs the right to signal it (CAP_KILL)");
}

void filters_check(const struct ipt_sideband_record *record,
		   const struct ipt_sideband_answer *answer, bool is_running)
{
	if (!(record->flags & IPT_RECORD_IS_NEW))
		return;
	for_each_filter(filter) {
		if (!answer->slots[filter->slot].length)
			continue;
		if (is_running && !(record->flags & IPT_RECORD_WAITS))
			fail_late(filter, record->tid);
		if (filter->is_ifunc && ipt_ifunc_check_process(record->pid))
			fail_once(filter, "may miss the chosen implementation", record->tid,
				  iptdev_error());
	}
}

void filters_skip_file(const char *path, pid_t tid, const char *why)
{
	for_each_filter(filter)
		if (is_meant(filter, path, NULL))
			fail_once(filter, "is missing", tid, why);
}

enum filter_action filters_fire(const struct ipt_sideband_record *record)
{
	for_each_filter(filter) {
		if (filter->slot != (unsigned int)record->code)
			continue;
		if (filter->action == FILTER_START && !(record->flags & IPT_RECORD_WAITS) &&
		    !filter->has_fired)
			fail_late(filter, record->tid);
		filter->has_fired = true;
		return filter->action;
	}
	return FILTER_STOP;
}

void filters_miss(const struct ipt_sideband_record *record)
{
	const char *why = strerror(record->detail);

	if (record->detail == ENOSPC)
		why = "its four breakpoints are all in use";
	else if (record->detail == EEXIST)
		why = "the code is mapped more than once, and only the lowest copy counts";
	for_each_filter(filter)
		if (filter->slot == (unsigned int)record->code)
			fail_once(filter, "is missing", record->tid, why);
}

bool filters_report(void)
{
	bool is_good = true;

	for_each_filter(filter) {
		bool is_range = filter->slot < IPT_MAX_RANGES;

		if (is_in_file(filter) && !filter->was_mapped) {
			warn("--filter '%s' matched nothing: no traced process mapped that code",
			     filter->text);
			is_good = false;
		} else if (filter->action == FILTER_STOP &&
			   !(is_range ? recording.has_reached_stop : filter->has_fired)) {
			warn("--filter '%s' never fired", filter->text);
		}
		is_good &= !filter->has_failed;
	}
	return is_good;
}
