/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What is missing from the input or wrong with it, in words. */
#ifndef IPT_FINDING_H
#define IPT_FINDING_H

#include "old_names.h"

#include "lib/store/scan.h"

enum finding { FOUND_NOTHING, FOUND_SKIP, FOUND_GAP, FOUND_ERROR };

/* How many warnings of one kind a command prints, unless it is there to list them. */
#define MOST_MESSAGES 20

void warn_at(const struct ipt_stream *stream, uint64_t offset, const char *text);

/* The texts lie in a buffer that the next call reuses. */
const char *describe_gap(const struct ipt_event *gap);
/* An OVF that no event explains. Either time can be 0. */
const char *describe_overflow(uint64_t from_tsc, uint64_t to_tsc);
const char *describe_skip(uint64_t bytes, bool reaches_end);
#define SEAM_TEXT "gap: the recorder lost trace here"

/* What the latest @result of @scan means. */
enum finding finding_of(struct ipt_scan *scan, enum ipt_scan_result result, const char **text);

struct verdict {
	/* Blocks whose checksums were at hand, and those of them that are not in order. */
	uint64_t blocks;
	uint64_t damaged;
	uint64_t missing;
	uint64_t repeated;
	uint64_t reordered;
	/* All warnings. */
	uint64_t errors;
};

/* Verifies the checksums, and warns of each way in which the input is not as recorded. */
struct verdict input_verify(void);

/* Does that, and gives the exit status of a command that has met @problems of its own. */
int input_finish(uint64_t problems);

#endif
