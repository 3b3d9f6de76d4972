// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Remembers what the classifier has said of an instruction's head: its prefixes, opcode, ModRM
 * and SIB. No head begins with another, so at most one of an instruction's beginnings is one.
 */
#include <string.h>

#include "insn.h"
#include "lib/base/compiler.h"
#include "lib/base/word.h"
#include "topa/types.h"

#define LONGEST_HEAD 5
#define LONGEST_INSN 15

/* An entry has the head in its low bytes, and then these fields. The first two are its key too. */
#define HEAD_SIZE_SHIFT (8 * LONGEST_HEAD)
#define MODE_SHIFT (HEAD_SIZE_SHIFT + 4)
#define SIZE_SHIFT (MODE_SHIFT + 4)
#define BRANCH_SHIFT (SIZE_SHIFT + 4)
#define ROLE_SHIFT (BRANCH_SHIFT + 4)
#define OFFSET_SIZE_SHIFT (ROLE_SHIFT + 4)
#define FIELD_MASK 15

static inline uint64_t key_of(uint64_t word, uint64_t head_size, uint64_t mode)
{
	return (word & (TOPA_BIT(8 * head_size) - 1)) | head_size << HEAD_SIZE_SHIFT |
	       mode << MODE_SHIFT;
}

static inline uint64_t *entry_for(struct ipt_insn_cache *cache, uint64_t key)
{
	return &cache->entries[key * GOLDEN_RATIO >> (64 - INSN_CACHE_BITS)];
}

static void recall(struct ipt_insn *insn, uint64_t entry, const uint8_t *bytes, uint64_t address,
		   enum ipt_mode mode)
{
	unsigned int spare_bits;
	uint32_t offset;

	*insn = (struct ipt_insn){
		.size = entry >> SIZE_SHIFT & FIELD_MASK,
		.branch = entry >> BRANCH_SHIFT & FIELD_MASK,
		.role = entry >> ROLE_SHIFT & FIELD_MASK,
		.head_size = entry >> HEAD_SIZE_SHIFT & FIELD_MASK,
		.offset_size = entry >> OFFSET_SIZE_SHIFT,
	};
	if (!insn->offset_size) {
		ipt_insn_aim(insn, address, 0, mode);
		return;
	}
	memcpy(&offset, bytes + insn->head_size, sizeof(offset));
	spare_bits = 32 - 8 * insn->offset_size;
	ipt_insn_aim(insn, address, (int32_t)(le32toh(offset) << spare_bits) >> spare_bits, mode);
}

int ipt_insn_decode_cached(struct ipt_insn_cache *cache, struct ipt_insn *insn,
			   const uint8_t *bytes, size_t size, uint64_t address, enum ipt_mode mode)
{
	uint64_t word, found = 0, key;
	int error;

	if (size < LONGEST_INSN)
		return ipt_insn_decode(insn, bytes, size, address, mode);
	word = load_word(bytes);
	/* Trying all sizes costs less than a branch that guesses wrong. */
#pragma GCC unroll 5
	for (unsigned int head_size = 1; head_size <= LONGEST_HEAD; head_size++) {
		uint64_t entry;

		key = key_of(word, head_size, mode);
		entry = *entry_for(cache, key);
		found |= entry & -(uint64_t)((entry & (TOPA_BIT(SIZE_SHIFT) - 1)) == key);
	}
	if (found) {
		recall(insn, found, bytes, address, mode);
		return 0;
	}
	error = ipt_insn_decode(insn, bytes, size, address, mode);
	if (error || !insn->head_size || insn->head_size > LONGEST_HEAD)
		return error;
	key = key_of(word, insn->head_size, mode);
	*entry_for(cache, key) = key | (uint64_t)insn->size << SIZE_SHIFT |
				 (uint64_t)insn->branch << BRANCH_SHIFT |
				 (uint64_t)insn->role << ROLE_SHIFT |
				 (uint64_t)insn->offset_size << OFFSET_SIZE_SHIFT;
	return 0;
}
