/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Chained ToPA tables of equal regions, and offsets into the ring they form. */
#ifndef TOPA_TABLE_H
#define TOPA_TABLE_H

#include "types.h"

#define TOPA_END TOPA_BIT(0)
#define TOPA_INT TOPA_BIT(2)
#define TOPA_STOP TOPA_BIT(4)

#define TOPA_MASK_OFFSET_SHIFT 32

/* A table is one 4 KiB page, and its last entry is the END. */
#define TOPA_TABLE_REGIONS 511

struct topa_table {
	__u64 *entries;
	__u64 physical;
};

struct topa_chain {
	const struct topa_table *tables;
	__u32 regions;
	__u32 region_shift;
	/*
	 * NULL, except for a CPU whose tables hold a single entry. That one sees only
	 * this table, which shows one region of the chain at a time.
	 */
	const struct topa_table *window;
};

/* IA32_RTIT_OUTPUT_BASE and IA32_RTIT_OUTPUT_MASK_PTRS */
struct topa_pointer {
	__u64 base;
	__u64 mask;
};

static inline __u32 topa_table_count(__u32 regions)
{
	return (regions + TOPA_TABLE_REGIONS - 1) / TOPA_TABLE_REGIONS;
}

static inline __u64 topa_region_size(const struct topa_chain *chain)
{
	return TOPA_BIT(chain->region_shift);
}

static inline __u64 topa_ring_size(const struct topa_chain *chain)
{
	return (__u64)chain->regions << chain->region_shift;
}

static inline __u64 *topa_entry(const struct topa_chain *chain, __u32 region)
{
	return &chain->tables[region / TOPA_TABLE_REGIONS].entries[region % TOPA_TABLE_REGIONS];
}

/*
 * Whether @to lies in the same region as @from, at or behind it and short of the
 * region's end. If so, gives the number of bytes between them.
 */
static inline bool topa_pointer_distance(const struct topa_chain *chain, struct topa_pointer from,
					 struct topa_pointer to, __u64 *distance)
{
	*distance = (to.mask - from.mask) >> TOPA_MASK_OFFSET_SHIFT;
	return to.base == from.base && (__u32)to.mask == (__u32)from.mask && to.mask >= from.mask &&
	       !(to.mask >> TOPA_MASK_OFFSET_SHIFT >> chain->region_shift);
}

/* Writes the END entries; the last leads back to the first table. */
void topa_chain_link(const struct topa_chain *chain);

/* @physical must be a multiple of the region size. */
void topa_chain_set_region(const struct topa_chain *chain, __u32 region, __u64 physical);

/* The register values that make the CPU write at @offset of the ring next. */
struct topa_pointer topa_chain_pointer(const struct topa_chain *chain, __u64 offset);

/* Makes the window show the region of @offset, with INT and STOP. Otherwise as above. */
struct topa_pointer topa_window_pointer(const struct topa_chain *chain, __u64 offset);

/* How many bytes of the window's region lie before @pointer. False if it is elsewhere. */
bool topa_window_fill(const struct topa_chain *chain, struct topa_pointer pointer, __u64 *fill);

/*
 * The inverse of topa_chain_pointer(), for any spelling of a region that has just filled. The
 * search for the table starts at ring offset @near. False if @pointer is not in @chain.
 */
bool topa_chain_offset(const struct topa_chain *chain, struct topa_pointer pointer, __u64 near,
		       __u64 *offset);

#endif
