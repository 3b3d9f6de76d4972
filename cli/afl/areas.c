// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/record/filter.h"
#include "areas.h"

static struct filter *filters;
static size_t filter_count;

void areas_parse(const char *text)
{
	size_t first = filter_count;

	if (!spec_parse(text, &filters, &filter_count))
		die_usage("--filter '%s': expected WHAT [/ SIZE or END] [@FILE]",
			  filters[filter_count - 1].text);
	for (const struct filter *filter = filters + first; filter < filters + filter_count;
	     filter++) {
		if (filter->action != FILTER_TRACE)
			die_usage("--filter '%s': a run has no start or stop; see --entry",
				  filter->text);
		if (!filter->file && isdigit((unsigned char)*filter->from))
			die_usage("--filter '%s': give offsets in a file, as in 0x1000-0x1fff@FILE",
				  filter->text);
	}
	if (filter_count > IPT_MAX_RANGES)
		die_usage("no CPU has more than %d address ranges", IPT_MAX_RANGES);
}

/* Opens the file of a filter. One that is loaded counts before one in the current folder. */
static struct ipt_binary *open_file(const struct filter *filter, const struct ipt_maps *maps,
				    pid_t pid)
{
	const struct ipt_mapping *mapping;
	int error = ipt_maps_find_file(maps, pid, filter->file, &mapping);
	struct ipt_binary *binary;
	char *path;

	if (!error)
		return must(ipt_binary_open(mapping->path));
	if (error != -ENOENT || !filter->file)
		die_usage("--filter '%s': %s", filter->text, iptdev_error());
	path = realpath(filter->file, NULL);
	if (!path && strchr(filter->file, '/'))
		die_usage("--filter '%s': %s: %s", filter->text, filter->file, strerror(errno));
	if (!path)
		die_usage(
			"--filter '%s': the target has not loaded %s; if it does so later, give that file's path",
			filter->text, filter->file);
	binary = must(ipt_binary_open(path));
	free(path);
	return binary;
}

static struct ipt_area find_area(struct filter *filter, const struct ipt_maps *maps, pid_t pid)
{
	struct ipt_binary *binary = open_file(filter, maps, pid);
	const struct ipt_mapping *mapping;
	struct ipt_area area;
	char *problem;

	/* A bare word that is no function of the program can be the name of a loaded file. */
	if (!filter->file && !resolve_function(binary, filter->from) &&
	    !ipt_maps_find_file(maps, pid, filter->from, &mapping)) {
		ipt_binary_close(binary);
		binary = must(ipt_binary_open(mapping->path));
		filter->from = "*";
	}
	filter->pid = pid;
	problem = resolve_in_binary(filter, binary);
	if (!problem && filter->last >= binary->size)
		problem = "it ends after the file does";
	if (problem)
		die_usage("--filter '%s': %s", filter->text, problem);
	area = (struct ipt_area){ .size = filter->last - filter->first + 1,
				  .path = text_of("%s", binary->path),
				  .offset = filter->first,
				  .file_size = binary->size };
	area.bytes = copy_of(binary->bytes + area.offset, area.size);
	ipt_binary_close(binary);
	return area;
}

size_t areas_find(pid_t pid, struct ipt_area *areas)
{
	struct ipt_maps maps;

	if (!filter_count)
		areas_parse("*");
	check(ipt_maps_read(&maps, pid));
	for (size_t n = 0; n < filter_count; n++)
		areas[n] = find_area(&filters[n], &maps, pid);
	ipt_maps_free(&maps);
	return filter_count;
}
