/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Holds a stream's bytes against its block index. */
#ifndef IPTDEV_AUDIT_H
#define IPTDEV_AUDIT_H

#include "file.h"

enum ipt_flaw_kind {
	FLAW_DAMAGED,
	FLAW_MISSING,
	FLAW_REPEATED,
	FLAW_REORDERED,
	/* Bytes between two blocks that are no block's. */
	FLAW_FOREIGN,
	/* Bytes behind the last block. */
	FLAW_UNLISTED,
	/* The index itself does not add up from this block on. */
	FLAW_BAD_INDEX,
};

/* One block, or several in a row that share a fate. */
struct ipt_flaw {
	enum ipt_flaw_kind kind;
	/* Where in the file they are, or should have been. */
	uint64_t offset;
	/* Where they were recorded, how many they are, and their bytes. */
	uint64_t position;
	uint64_t count;
	uint64_t size;
};

struct ipt_auditor {
	void (*flaw)(const struct ipt_flaw *flaw, void *context);
	/* Told of the bytes that have been read since its last call. May be NULL. */
	void (*progress)(uint64_t bytes);
	void *context;
};

/* Reports the flaws in order of offset. @index is an array of struct ipt_block. */
int ipt_audit(struct ipt_file *trace, struct ipt_file *index, const struct ipt_auditor *auditor);

#endif
