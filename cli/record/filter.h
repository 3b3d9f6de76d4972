/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* --filter: from what the user typed to address ranges. See docs/record.md. */
#ifndef IPT_FILTER_H
#define IPT_FILTER_H

#include "lib/dev/maps.h"
#include "cli/code/binary.h"

enum filter_action { FILTER_TRACE, FILTER_START, FILTER_STOP };

struct filter {
	/* As typed. Only text is never NULL. */
	char *text;
	enum filter_action action;
	char *from;
	char *to;
	char *file;

	/* Once resolved: file offsets if there is a path, else addresses. */
	bool is_resolved;
	char *path;
	uint64_t first;
	uint64_t last;

	/* The process whose mapping of the file the range stands for. */
	pid_t owner;
	bool was_mapped;
	struct ipt_range *range;
};

/* spec.c: adds the filters that @text names. False if the last one added is malformed. */
bool spec_parse(const char *text, struct filter **filters, size_t *count);

/* resolve.c: these return NULL, or a message that says what is wrong. */
char *resolve_in_binary(struct filter *filter, struct binary *binary);
char *resolve_in_kernel(struct filter *filter, const char *module);
/* False unless the filter gives nothing but addresses. */
bool resolve_addresses(struct filter *filter, char **problem);
bool binary_has_function(struct binary *binary, const char *name);

/* filter.c */
void filters_parse(const char *text);
/* Sets the configuration's ranges. @program is the target's file, or NULL. */
void filters_prepare(const char *program);
/* Whether some filter depends on where a file is mapped. */
bool filters_need_mappings(void);
bool filters_have_start(void);
void filters_update(pid_t pid, const struct ipt_maps *maps);
/* Where tracing is to start in a process with @maps, or 0. */
uint64_t filters_start_address(const struct ipt_maps *maps);
/* Warns of each filter whose file never turned up. Returns whether all did. */
bool filters_report(void);

#endif
