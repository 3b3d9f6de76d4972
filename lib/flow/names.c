// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>

#include "lib/image/debug.h"
#include "names.h"

/* The cache is direct-mapped. Only the pages that are used take memory, 3 MiB at most. */
#define CACHE_BITS 16

struct ipt_names_entry {
	const struct iptflow_code *code;
	uint64_t address;
	struct iptflow_place place;
};

static const struct ipt_region *region_at(const struct iptflow_code *code, uint64_t address)
{
	struct ipt_visible visible;

	return code && ipt_image_find(&code->image, address, &visible) ? visible.region : NULL;
}

/* Gives the address as linked. Returns false if no file's code lies at @address. */
static bool linked_address(const struct ipt_region *region, uint64_t address, uint64_t *linked)
{
	return region && region->binary &&
	       ipt_binary_address(region->binary, address - region->start + region->offset, linked);
}

static struct iptflow_place look_up(const struct iptflow_code *code, uint64_t address)
{
	const struct ipt_region *region = region_at(code, address);
	struct iptflow_place place = {};
	struct ipt_symbols *symbols;
	struct ipt_symbol *symbol;
	uint64_t linked;

	if (!region)
		return place;
	place.file = region->path;
	place.file_offset = address - region->start + region->offset;
	if (!linked_address(region, address, &linked))
		return place;
	symbols = ipt_binary_symbols(region->binary);
	symbol = symbols ? ipt_symbols_find(symbols, linked) : NULL;
	if (symbol) {
		place.function = ipt_symbol_function(symbols, symbol);
		place.function_offset = linked - symbol->address;
	}
	return place;
}

static size_t cache_index(const struct iptflow_code *code, uint64_t address)
{
	return (address ^ (uintptr_t)code) * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS);
}

/* It is kept out of line so that a hit saves no registers. */
__attribute__((noinline)) static struct iptflow_place locate_and_cache(
	struct ipt_names *names, const struct iptflow_code *code, uint64_t address)
{
	struct iptflow_place place = look_up(code, address);

	if (!names->entries)
		names->entries = calloc(1 << CACHE_BITS, sizeof(*names->entries));
	if (names->entries)
		names->entries[cache_index(code, address)] =
			(struct ipt_names_entry){ code, address, place };
	return place;
}

struct iptflow_place ipt_names_locate(struct ipt_names *names, const struct iptflow_code *code,
				      uint64_t address)
{
	if (names->entries) {
		const struct ipt_names_entry *entry = &names->entries[cache_index(code, address)];

		if (entry->address == address && entry->code == code)
			return entry->place;
	}
	return locate_and_cache(names, code, address);
}

const char *ipt_names_source(const struct iptflow_code *code, uint64_t address, int *line)
{
	const struct ipt_region *region = region_at(code, address);
	uint64_t linked;

	*line = 0;
	if (!linked_address(region, address, &linked))
		return NULL;
	return ipt_binary_source(region->binary, linked, line);
}

void ipt_names_free(struct ipt_names *names)
{
	free(names->entries);
	names->entries = NULL;
}
