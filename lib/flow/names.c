// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>

#include "lib/image/binary.h"
#include "lib/image/spelling.h"
#include "lib/image/unwind.h"
#include "names.h"
#include "topa/types.h"

/* The cache is direct-mapped. Only the pages that are used take memory, 4 MiB at most. */
#define CACHE_BITS 16
/* This many bytes of a jitdump must equal an exact copy, or its name for them is uncertain. */
#define COMPARED_BYTES 16

struct ipt_names_entry {
	const struct iptflow_code *code;
	uint64_t address;
	struct iptflow_place place;
};

/*
 * Gives the address as linked, and returns how many bytes of its segment lie from there on. That is
 * 0 if no file's code lies at @address.
 */
static uint64_t link_address(const struct ipt_region *region, uint64_t address, uint64_t *linked)
{
	uint64_t offset = address - region->start + region->offset;
	const struct ipt_segment *segment =
		region->binary ? ipt_binary_segment_at(region->binary, offset) : NULL;

	if (!segment)
		return 0;
	*linked = offset - segment->offset + segment->address;
	return segment->size - (offset - segment->offset);
}

/* Names an address in no file, from the region itself, from a jitdump or from a perf map. */
static void name_jit_code(const struct iptflow_code *code, const struct ipt_region *region,
			  uint64_t address, struct iptflow_place *place)
{
	const struct ipt_region *named = region->function ? region : NULL;
	const struct ipt_image dumped = { .root = code->image.jit };
	const struct ipt_image *perf_map = ipt_code_extras(code).jit_names;
	struct ipt_visible visible;
	uint64_t inside, size;

	if (!named && ipt_image_find(&dumped, address, &visible))
		named = visible.region;
	if (!named && perf_map && ipt_image_find(perf_map, address, &visible))
		named = visible.region;
	if (!named || !named->function)
		return;
	inside = address - named->start;
	place->function = named->function;
	place->function_offset = named->offset + inside;
	place->is_uncertain |= !!named->uncertain;
	if (named == region || !named->bytes || !region->bytes)
		return;
	size = topa_min(topa_min(named->end, region->end) - address, COMPARED_BYTES);
	if (memcmp(named->bytes + inside, region->bytes + (address - region->start), size) != 0)
		place->is_uncertain = true;
}

void ipt_names_unlock(struct ipt_names *names, const struct ipt_binary *binary)
{
	if (binary && binary->lacks_memory)
		names->lacks_memory = true;
	pthread_mutex_unlock(&names->lock);
}

/* Sets *@asked to the binary that lies at @address, if one does. */
static struct iptflow_place look_up(const struct iptflow_code *code, uint64_t address,
				    const struct ipt_binary **asked)
{
	const struct ipt_region *region;
	struct iptflow_place place = {};
	struct ipt_symbols *symbols;
	struct ipt_visible visible;
	struct ipt_symbol *symbol;
	uint64_t linked, size;

	if (!code || !ipt_image_find(&code->image, address, &visible))
		return place;
	region = visible.region;
	*asked = region->binary;
	place.file = region->path;
	place.file_offset = address - region->start + region->offset;
	place.is_uncertain = region->uncertain ||
			     (ipt_code_extras(code).is_kernel_uncertain && (int64_t)address < 0);
	if (!region->binary && (region->bytes || region->yields || region->function))
		name_jit_code(code, region, address, &place);
	size = link_address(region, address, &linked);
	symbols = size ? ipt_binary_symbols(region->binary) : NULL;
	if (!symbols)
		return place;
	symbol = ipt_symbols_find(symbols, linked);
	if (symbol) {
		place.function = ipt_symbol_function(symbols, symbol);
		place.function_offset = linked - symbol->address;
	} else {
		size = topa_min(size, ipt_symbols_next_start(symbols, linked) - linked);
		place.nameless_size = topa_min(topa_min(size, visible.end - address), UINT32_MAX);
	}
	return place;
}

struct iptflow_place ipt_names_look_up(struct ipt_names *names, const struct iptflow_code *code,
				       uint64_t address)
{
	const struct ipt_binary *asked = NULL;
	struct iptflow_place place;

	pthread_mutex_lock(&names->lock);
	place = look_up(code, address, &asked);
	ipt_names_unlock(names, asked);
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
	struct iptflow_place place = ipt_names_look_up(names, code, address);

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

struct ipt_binary *ipt_code_binary(const struct iptflow_code *code, uint64_t *address)
{
	struct ipt_visible visible;

	if (!code || !ipt_image_find(&code->image, *address, &visible))
		return NULL;
	return link_address(visible.region, *address, address) ? visible.region->binary : NULL;
}

uint32_t ipt_names_unwind_offset(struct ipt_names *names, const struct iptflow_code *code,
				 uint64_t address)
{
	struct ipt_binary *binary = ipt_code_binary(code, &address);
	uint32_t offset;

	if (!binary)
		return UINT32_MAX;
	pthread_mutex_lock(&names->lock);
	offset = ipt_binary_unwind_offset(binary, address);
	ipt_names_unlock(names, binary);
	return offset;
}

size_t ipt_names_function_length(struct ipt_names *names, const struct iptflow_code *code,
				 uint64_t address, const char *symbol)
{
	size_t length = ipt_length_without_piece(symbol);
	struct ipt_binary *binary = symbol[length] ? ipt_code_binary(code, &address) : NULL;
	const struct ipt_symbols *symbols;
	const struct ipt_symbol *found;

	if (!binary)
		return length;
	pthread_mutex_lock(&names->lock);
	symbols = ipt_binary_symbols(binary);
	found = symbols ? ipt_symbols_find(symbols, address) : NULL;
	ipt_names_unlock(names, binary);
	return found && found->is_global ? strlen(symbol) : length;
}

int ipt_names_namesake(struct ipt_names *names, const struct iptflow_code *code, uint64_t address)
{
	struct ipt_binary *binary = ipt_code_binary(code, &address);
	const struct ipt_symbol *found;
	struct ipt_symbols *symbols;
	int number;

	if (!binary)
		return 0;
	pthread_mutex_lock(&names->lock);
	symbols = ipt_binary_symbols(binary);
	found = symbols ? ipt_symbols_find(symbols, address) : NULL;
	number = found ? ipt_symbol_namesake(symbols, found) : 0;
	if (number < 0)
		binary->lacks_memory = true;
	ipt_names_unlock(names, binary);
	return number < 0 ? 0 : number;
}

void ipt_names_free(struct ipt_names *names)
{
	free(names->entries);
	names->entries = NULL;
}
