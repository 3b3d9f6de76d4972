/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A process's 64-bit code, as a graph of the branches that runs have reached. */
#ifndef IPTDEV_CODE_H
#define IPTDEV_CODE_H

#include <stdbool.h>

#include "lib/dev/maps.h"

enum ipt_branch_kind {
	BRANCH_CONDITIONAL,
	BRANCH_JUMP,
	BRANCH_CALL,
	BRANCH_JUMP_INDIRECT,
	BRANCH_CALL_INDIRECT,
	BRANCH_RETURN,
	BRANCH_FAR,
	/* Not an instruction, or not mapped. */
	BRANCH_DEAD_END,
};

/* The instructions from start up to the first branch, which lies at address. */
struct ipt_code_block {
	uint64_t start;
	uint64_t address;
	enum ipt_branch_kind kind;
	/* By outcome: the next instruction, and a direct branch's target. */
	uint64_t to[2];
	struct ipt_code_block *successor[2];
	uint64_t edge[2];
	struct ipt_code_block *next_in_bucket;
};

struct ipt_code {
	struct ipt_maps maps;
	/* For each mapping: its bytes, and a number made from its file's name. */
	uint8_t **bytes;
	uint64_t *identity;
	struct ipt_code_block **buckets;
};

int ipt_code_open(struct ipt_code *code, pid_t pid);
void ipt_code_close(struct ipt_code *code);

/* NULL only without memory. */
struct ipt_code_block *ipt_code_block(struct ipt_code *code, uint64_t start);

/* A hash of two addresses by file and offset. */
uint64_t ipt_code_edge(const struct ipt_code *code, uint64_t from, uint64_t to);

#endif
