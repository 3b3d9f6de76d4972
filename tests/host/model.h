/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A CPU that writes through ToPA tables, after the SDM's chapter on Processor
 * Trace. It finds everything by physical address and shares no code or constant
 * with topa/, so that the two cannot be wrong in the same way.
 */
#ifndef IPT_MODEL_H
#define IPT_MODEL_H

#include <stdlib.h>

#include "../check.h"

#define PAGE 4096ULL

#define ENTRY_END 0x1
#define ENTRY_INT 0x4
#define ENTRY_STOP 0x10
#define ENTRY_ADDRESS 0x000ffffffffff000ULL
#define ENTRY_RESERVED 0xfff0000000000c2aULL

#define STATUS_ERROR 0x10
#define STATUS_STOPPED 0x20

/*
 * Pieces of physical memory. They run downwards from the top with holes between
 * them, so an address that was computed and not looked up is a miss.
 */
struct bank {
	uint8_t *bytes;
	uint64_t top;
	uint64_t piece_size;
	uint64_t pieces;
};

static inline struct bank bank_create(uint64_t top, uint64_t piece_size, uint64_t pieces)
{
	struct bank bank = { calloc(pieces, piece_size), top, piece_size, pieces };

	CHECK(bank.bytes);
	return bank;
}

static inline uint64_t bank_address(const struct bank *bank, uint64_t piece)
{
	return bank->top - (2 * piece + 1) * bank->piece_size;
}

static inline void *bank_find(const struct bank *bank, uint64_t address)
{
	uint64_t piece = (bank->top - address) / bank->piece_size / 2;

	CHECK(piece < bank->pieces);
	CHECK_EQ(address, bank_address(bank, piece));
	return bank->bytes + piece * bank->piece_size;
}

/* Where the registers rest when a region has just filled. The SDM leaves it open. */
enum spelling { AT_REGION_SIZE, AT_NEXT_ENTRY, PAST_END_ENTRY, SPELLINGS };

struct cpu {
	struct bank tables;
	struct bank regions;
	enum spelling spelling;
	uint64_t table;
	uint64_t index;
	uint64_t offset;
	bool stopped;
	bool pmi;
};

static inline uint64_t cpu_entry(const struct cpu *cpu)
{
	const uint64_t *entries = bank_find(&cpu->tables, cpu->table);
	uint64_t entry;

	CHECK(cpu->index < PAGE / 8);
	entry = entries[cpu->index];
	CHECK_EQ(entry & ENTRY_RESERVED, 0);
	if (entry & ENTRY_END)
		CHECK(cpu->index && !(entry & (ENTRY_INT | ENTRY_STOP)));
	return entry;
}

static inline uint64_t entry_size(uint64_t entry)
{
	return PAGE << (entry >> 6 & 0xf);
}

static inline void cpu_leave_full_region(struct cpu *cpu)
{
	if (cpu->offset == entry_size(cpu_entry(cpu))) {
		cpu->index++;
		cpu->offset = 0;
	}
}

static inline void cpu_follow_end(struct cpu *cpu)
{
	uint64_t entry = cpu_entry(cpu);

	if (entry & ENTRY_END) {
		cpu->table = entry & ENTRY_ADDRESS;
		cpu->index = 0;
	}
}

static inline void cpu_enable(struct cpu *cpu, uint64_t base, uint64_t mask_ptrs)
{
	cpu->table = base;
	cpu->index = (mask_ptrs & 0xffffffff) >> 7;
	cpu->offset = mask_ptrs >> 32;
	cpu->stopped = false;
	cpu->pmi = false;
	CHECK(cpu->offset < entry_size(cpu_entry(cpu)));
}

static inline uint64_t cpu_mask_ptrs(const struct cpu *cpu)
{
	return cpu->offset << 32 | cpu->index << 7 | 0x7f;
}

/* Stores up to the end of one region, and returns how many bytes that was. */
static inline uint64_t cpu_store(struct cpu *cpu, const uint8_t *bytes, uint64_t count)
{
	uint64_t entry, size;
	uint8_t *region;

	cpu_leave_full_region(cpu);
	cpu_follow_end(cpu);
	entry = cpu_entry(cpu);
	size = entry_size(entry);
	CHECK_EQ(size, cpu->regions.piece_size);
	CHECK_EQ((entry & ENTRY_ADDRESS) % size, 0);
	region = bank_find(&cpu->regions, entry & ENTRY_ADDRESS);
	if (count > size - cpu->offset)
		count = size - cpu->offset;
	memcpy(region + cpu->offset, bytes, count);
	cpu->offset += count;
	if (cpu->offset < size)
		return count;
	cpu->pmi |= !!(entry & ENTRY_INT);
	cpu->stopped = entry & ENTRY_STOP;
	if (!cpu->stopped && cpu->spelling != AT_REGION_SIZE)
		cpu_leave_full_region(cpu);
	if (!cpu->stopped && cpu->spelling == PAST_END_ENTRY)
		cpu_follow_end(cpu);
	return count;
}

#endif
