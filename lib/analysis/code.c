// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <Zydis/Zydis.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "code.h"
#include "lib/base/error.h"

#define BUCKET_BITS 16
#define BUCKETS (1U << BUCKET_BITS)

static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
	value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
	return value ^ value >> 32;
}

static uint64_t identify(const char *path)
{
	const char *slash = strrchr(path, '/');
	uint64_t hash = 0;

	for (const char *at = slash ? slash + 1 : path; *at; at++)
		hash = mix(hash + (unsigned char)*at);
	return hash;
}

/* The process's own memory also has the vDSO, and files that are gone. */
static int copy_mappings(struct ipt_code *code, pid_t pid)
{
	char path[32];
	int fd, error = 0;

	snprintf(path, sizeof(path), "/proc/%d/mem", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return ipt_fail_errno(path);
	for (size_t n = 0; n < code->maps.count && !error; n++) {
		struct ipt_mapping *mapping = &code->maps.list[n];
		ssize_t got;

		code->identity[n] = identify(mapping->path);
		code->bytes[n] = malloc(mapping->end - mapping->start);
		if (!code->bytes[n])
			error = ipt_fail_errno("copying code");
		got = error ? 0 :
			      pread(fd, code->bytes[n], mapping->end - mapping->start,
				    (off_t)mapping->start);
		mapping->end = mapping->start + (got > 0 ? got : 0);
	}
	close(fd);
	return error;
}

int ipt_code_open(struct ipt_code *code, pid_t pid)
{
	int error = ipt_maps_read(&code->maps, pid);

	if (error)
		return error;
	code->bytes = calloc(code->maps.count + 1, sizeof(*code->bytes));
	code->identity = calloc(code->maps.count + 1, sizeof(*code->identity));
	code->buckets = calloc(BUCKETS, sizeof(struct ipt_code_block *));
	if (!code->bytes || !code->identity || !code->buckets)
		return ipt_fail_errno("copying code");
	return copy_mappings(code, pid);
}

void ipt_code_close(struct ipt_code *code)
{
	for (size_t n = 0; code->buckets && n < BUCKETS; n++) {
		while (code->buckets[n]) {
			struct ipt_code_block *block = code->buckets[n];

			code->buckets[n] = block->next_in_bucket;
			free(block);
		}
	}
	for (size_t n = 0; code->bytes && n < code->maps.count; n++)
		free(code->bytes[n]);
	free(code->buckets);
	free(code->identity);
	free(code->bytes);
	ipt_maps_free(&code->maps);
}

/* The index of the mapping that holds @address, or their count. */
static size_t find_mapping(const struct ipt_code *code, uint64_t address)
{
	size_t low = 0, high = code->maps.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (address < code->maps.list[middle].start)
			high = middle;
		else if (address >= code->maps.list[middle].end)
			low = middle + 1;
		else
			return middle;
	}
	return code->maps.count;
}

static uint64_t locate(const struct ipt_code *code, uint64_t address)
{
	size_t n = find_mapping(code, address);

	if (n == code->maps.count)
		return 0;
	return code->identity[n] + code->maps.list[n].offset + address - code->maps.list[n].start;
}

uint64_t ipt_code_edge(const struct ipt_code *code, uint64_t from, uint64_t to)
{
	return mix(mix(locate(code, from)) + locate(code, to));
}

static bool classify(const ZydisDecodedInstruction *insn, enum ipt_branch_kind *kind)
{
	bool far = insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	bool direct = insn->raw.imm[0].is_relative;

	switch (insn->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		*kind = BRANCH_CONDITIONAL;
		return insn->mnemonic != ZYDIS_MNEMONIC_XBEGIN &&
		       insn->mnemonic != ZYDIS_MNEMONIC_XEND;
	case ZYDIS_CATEGORY_UNCOND_BR:
		*kind = far ? BRANCH_FAR : direct ? BRANCH_JUMP : BRANCH_JUMP_INDIRECT;
		return insn->mnemonic != ZYDIS_MNEMONIC_XABORT;
	case ZYDIS_CATEGORY_CALL:
		*kind = far ? BRANCH_FAR : direct ? BRANCH_CALL : BRANCH_CALL_INDIRECT;
		return true;
	case ZYDIS_CATEGORY_RET:
		*kind = far || insn->mnemonic != ZYDIS_MNEMONIC_RET ? BRANCH_FAR : BRANCH_RETURN;
		return true;
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_INTERRUPT:
		*kind = BRANCH_FAR;
		return true;
	default:
		return false;
	}
}

static void scan(const struct ipt_code *code, struct ipt_code_block *block)
{
	ZydisDecodedInstruction insn;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (block->address = block->start;; block->address += insn.length) {
		size_t n = find_mapping(code, block->address);
		const struct ipt_mapping *mapping = &code->maps.list[n];

		if (n == code->maps.count ||
		    !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
			    &decoder, NULL, code->bytes[n] + (block->address - mapping->start),
			    mapping->end - block->address, &insn))) {
			block->kind = BRANCH_DEAD_END;
			return;
		}
		if (classify(&insn, &block->kind))
			break;
	}
	block->to[0] = block->address + insn.length;
	block->to[1] = block->to[0] + insn.raw.imm[0].value.s;
	for (unsigned int n = 0; n < 2; n++)
		block->edge[n] = ipt_code_edge(code, block->address, block->to[n]);
}

struct ipt_code_block *ipt_code_block(struct ipt_code *code, uint64_t start)
{
	struct ipt_code_block **bucket = &code->buckets[mix(start) % BUCKETS], *block;

	for (block = *bucket; block; block = block->next_in_bucket)
		if (block->start == start)
			return block;
	block = calloc(1, sizeof(*block));
	if (!block)
		return NULL;
	block->start = start;
	block->next_in_bucket = *bucket;
	*bucket = block;
	scan(code, block);
	return block;
}
