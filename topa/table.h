/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Chained ToPA tables of equal regions, and the conversion between the CPU's output registers and
 * offsets into the ring that the regions form.
 *
 * The CPU may cache any entry that it can reach from the moment TraceEn is set (SDM, "Table of
 * Physical Addresses"). So tables may be edited only while TraceEn is clear.
 */
#ifndef TOPA_TABLE_H
#define TOPA_TABLE_H

#include "types.h"

/* Bits of an entry. END leads to the next table; INT and STOP act when the region is full. */
#define TOPA_END TOPA_BIT(0)
#define TOPA_INT TOPA_BIT(2)
#define TOPA_STOP TOPA_BIT(4)

#define TOPA_MASK_OFFSET_SHIFT 32

/* A table is one 4 KiB page, and its last entry is the END. */
#define TOPA_TABLE_REGIONS 511

/**
 * struct topa_table - One ToPA table
 * @entries: its page, as software addresses it
 * @physical: and as the CPU does
 */
struct topa_table {
	__u64 *entries;
	__u64 physical;
};

/**
 * struct topa_chain - The tables of one ring
 * @tables: topa_table_count() of them
 * @regions: the number of regions that they list
 * @region_shift: the logarithm of a region's size
 * @window: NULL, except for a CPU whose tables hold a single entry (SDM, "Single Output Region ToPA
 *	Implementation"). That CPU is given only this table, which lists one region at a time.
 */
struct topa_chain {
	const struct topa_table *tables;
	__u32 regions;
	__u32 region_shift;
	const struct topa_table *window;
};

/**
 * struct topa_pointer - The registers that say where the CPU writes its next byte
 * @base: IA32_RTIT_OUTPUT_BASE, which names the table
 * @mask: IA32_RTIT_OUTPUT_MASK_PTRS, which has the entry's index and the offset in its region
 */
struct topa_pointer {
	__u64 base;
	__u64 mask;
};

/**
 * topa_table_count() - Work out how many tables a ring needs
 * @regions: its number of regions
 *
 * Context: Any.
 * Return: The number of tables.
 */
static inline __u32 topa_table_count(__u32 regions)
{
	return (regions + TOPA_TABLE_REGIONS - 1) / TOPA_TABLE_REGIONS;
}

/**
 * topa_region_size() - Get the size of each region
 * @chain: the tables
 *
 * Context: Any.
 * Return: The size in bytes, a power of two.
 */
static inline __u64 topa_region_size(const struct topa_chain *chain)
{
	return TOPA_BIT(chain->region_shift);
}

/**
 * topa_ring_size() - Get the size of all regions together
 * @chain: the tables
 *
 * Context: Any.
 * Return: The size in bytes, which need not be a power of two.
 */
static inline __u64 topa_ring_size(const struct topa_chain *chain)
{
	return (__u64)chain->regions << chain->region_shift;
}

/**
 * topa_entry() - Find a region's entry
 * @chain: the tables
 * @region: its number in the ring
 *
 * Context: Any.
 * Return: The entry, in its table.
 */
static inline __u64 *topa_entry(const struct topa_chain *chain, __u32 region)
{
	return &chain->tables[region / TOPA_TABLE_REGIONS].entries[region % TOPA_TABLE_REGIONS];
}

/**
 * topa_pointer_distance() - Measure output that has stayed inside one region
 * @chain: the tables
 * @from: the registers before
 * @to: the registers after
 * @distance: receives the number of bytes between them
 *
 * Context: Any.
 * Return: true if @to lies in @from's region, not before @from, and short of the region's end.
 * Only then is @distance valid.
 */
static inline bool topa_pointer_distance(const struct topa_chain *chain, struct topa_pointer from,
					 struct topa_pointer to, __u64 *distance)
{
	*distance = (to.mask - from.mask) >> TOPA_MASK_OFFSET_SHIFT;
	return to.base == from.base && (__u32)to.mask == (__u32)from.mask && to.mask >= from.mask &&
	       !(to.mask >> TOPA_MASK_OFFSET_SHIFT >> chain->region_shift);
}

/**
 * topa_chain_link() - Write each table's END entry. The last leads back to the first table.
 * @chain: the tables
 *
 * Context: Any. TraceEn must be clear.
 */
void topa_chain_link(const struct topa_chain *chain);

/**
 * topa_chain_set_region() - Write a region's entry, without INT or STOP
 * @chain: the tables
 * @region: its number in the ring
 * @physical: its address, which must be a multiple of its size (SDM, "ToPA Errors")
 *
 * Context: Any. TraceEn must be clear.
 */
void topa_chain_set_region(const struct topa_chain *chain, __u32 region, __u64 physical);

/**
 * topa_chain_pointer() - Convert an offset in the ring to register values
 * @chain: the tables
 * @offset: where the CPU is to write next
 *
 * Context: Any.
 * Return: The values.
 */
struct topa_pointer topa_chain_pointer(const struct topa_chain *chain, __u64 offset);

/**
 * topa_chain_offset() - Convert register values to an offset in the ring
 * @chain: the tables
 * @pointer: the values. After a region has filled, they may name its end, the next entry or an END.
 * @near: an offset shortly before the result, at which the search for the table begins
 * @offset: receives the result
 *
 * Context: Any.
 * Return: false if @pointer names no place in @chain.
 */
bool topa_chain_offset(const struct topa_chain *chain, struct topa_pointer pointer, __u64 near,
		       __u64 *offset);

/**
 * topa_window_pointer() - Make the single-entry table list one region, with INT and STOP
 * @chain: tables that have a window
 * @offset: where in the ring the CPU is to write next
 *
 * Context: Any. TraceEn must be clear.
 * Return: The register values for @offset.
 */
struct topa_pointer topa_window_pointer(const struct topa_chain *chain, __u64 offset);

/**
 * topa_window_fill() - Find out how full the single-entry table's region is
 * @chain: tables that have a window
 * @pointer: the register values
 * @fill: receives the number of the region's bytes that lie before @pointer
 *
 * Context: Any.
 * Return: false if @pointer names no place in that region.
 */
bool topa_window_fill(const struct topa_chain *chain, struct topa_pointer pointer, __u64 *fill);

#endif
