// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "table.h"

#define ENTRY_SIZE_SHIFT 6
#define SMALLEST_REGION_SHIFT 12
#define MASK_INDEX_SHIFT 7
#define MASK_LOW_BITS 0x7f

static __u32 regions_in_table(const struct topa_chain *chain, __u32 table)
{
	return topa_min(chain->regions - table * TOPA_TABLE_REGIONS, TOPA_TABLE_REGIONS);
}

void topa_chain_link(const struct topa_chain *chain)
{
	__u32 count = topa_table_count(chain->regions);

	for (__u32 n = 0; n < count; n++)
		chain->tables[n].entries[regions_in_table(chain, n)] =
			chain->tables[(n + 1) % count].physical | TOPA_END;
}

void topa_chain_set_region(const struct topa_chain *chain, __u32 region, __u64 physical)
{
	__u64 size = chain->region_shift - SMALLEST_REGION_SHIFT;

	*topa_entry(chain, region) = physical | size << ENTRY_SIZE_SHIFT;
}

struct topa_pointer topa_chain_pointer(const struct topa_chain *chain, __u64 offset)
{
	__u32 region = offset >> chain->region_shift;
	__u64 index = region % TOPA_TABLE_REGIONS;
	__u64 within = offset & (topa_region_size(chain) - 1);

	return (struct topa_pointer){
		.base = chain->tables[region / TOPA_TABLE_REGIONS].physical,
		.mask = within << TOPA_MASK_OFFSET_SHIFT | index << MASK_INDEX_SHIFT |
			MASK_LOW_BITS,
	};
}

struct topa_pointer topa_window_pointer(const struct topa_chain *chain, __u64 offset)
{
	const struct topa_table *window = chain->window;
	__u64 within = offset & (topa_region_size(chain) - 1);

	window->entries[0] = *topa_entry(chain, offset >> chain->region_shift) | TOPA_INT |
			     TOPA_STOP;
	window->entries[1] = window->physical | TOPA_END;
	return (struct topa_pointer){ window->physical,
				      within << TOPA_MASK_OFFSET_SHIFT | MASK_LOW_BITS };
}

bool topa_window_fill(const struct topa_chain *chain, struct topa_pointer pointer, __u64 *fill)
{
	__u32 index = (__u32)pointer.mask >> MASK_INDEX_SHIFT;

	/* The index may rest on the END. */
	*fill = ((__u64)index << chain->region_shift) + (pointer.mask >> TOPA_MASK_OFFSET_SHIFT);
	return pointer.base == chain->window->physical && *fill <= topa_region_size(chain);
}

static bool find_table(const struct topa_chain *chain, __u64 physical, __u32 *table)
{
	__u32 count = topa_table_count(chain->regions);

	for (__u32 tried = 0; tried < count; tried++) {
		if (chain->tables[*table].physical == physical)
			return true;
		*table = (*table + 1) % count;
	}
	return false;
}

bool topa_chain_offset(const struct topa_chain *chain, struct topa_pointer pointer, __u64 near,
		       __u64 *offset)
{
	__u32 table = (near >> chain->region_shift) / TOPA_TABLE_REGIONS;
	__u32 index = (__u32)pointer.mask >> MASK_INDEX_SHIFT;
	__u64 within = pointer.mask >> TOPA_MASK_OFFSET_SHIFT;
	__u64 region;

	if (!find_table(chain, pointer.base, &table))
		return false;
	/* The index may rest on the END, and the offset at the region's size. */
	if (index > regions_in_table(chain, table) || within > topa_region_size(chain) ||
	    (index == regions_in_table(chain, table) && within))
		return false;
	region = (__u64)table * TOPA_TABLE_REGIONS + index;
	*offset = (region << chain->region_shift) + within;
	if (*offset == topa_ring_size(chain))
		*offset = 0;
	return true;
}
