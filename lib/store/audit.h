/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Compares a stream's bytes with the checksums of its block index, and says how they differ. */
#ifndef IPTDEV_AUDIT_H
#define IPTDEV_AUDIT_H

#include "file.h"

/**
 * enum ipt_flaw_kind - How the trace differs from its index
 * @FLAW_DAMAGED: other bytes stand in the place of a block
 * @FLAW_MISSING: a block is nowhere in the trace
 * @FLAW_REPEATED: a block that has come before comes again
 * @FLAW_REORDERED: a block comes after one that was recorded later
 * @FLAW_FOREIGN: bytes between two blocks belong to no block
 * @FLAW_UNLISTED: bytes come after the last block
 * @FLAW_BAD_INDEX: a block does not begin where the one before it ends, so nothing was compared
 */
enum ipt_flaw_kind {
	FLAW_DAMAGED,
	FLAW_MISSING,
	FLAW_REPEATED,
	FLAW_REORDERED,
	FLAW_FOREIGN,
	FLAW_UNLISTED,
	FLAW_BAD_INDEX,
};

/**
 * struct ipt_flaw - One block, or several in a row, with the same flaw
 * @kind: the flaw
 * @offset: where in the trace the blocks are, or should have been
 * @position: where the index has them
 * @count: their number
 * @size: their bytes
 */
struct ipt_flaw {
	enum ipt_flaw_kind kind;
	uint64_t offset;
	uint64_t position;
	uint64_t count;
	uint64_t size;
};

/**
 * struct ipt_auditor - Where ipt_audit() reports to
 * @flaw: is called for each flaw, in order of offset
 * @progress: is told how many bytes have been read since its last call. May be NULL.
 * @context: passed to @flaw
 */
struct ipt_auditor {
	void (*flaw)(const struct ipt_flaw *flaw, void *context);
	void (*progress)(uint64_t bytes, void *context);
	void *context;
};

/**
 * ipt_audit() - Compare a trace with its block index
 * @trace: the PT bytes
 * @index: an array of struct ipt_block
 * @auditor: gets the flaws
 *
 * Bytes that cannot be read count as damage and set their file's error.
 *
 * Return: 0 whatever the flaws, or -ENOMEM.
 */
int ipt_audit(struct ipt_file *trace, struct ipt_file *index, const struct ipt_auditor *auditor);

#endif
