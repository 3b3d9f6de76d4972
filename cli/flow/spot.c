// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <Zydis/Zydis.h>
#include <inttypes.h>

#include "cli/cli.h"
#include "cli/code/source.h"
#include "spot.h"

#define CACHE_BITS 16

bool spots_show_lines;

struct spot *spot_at(const struct view *view, uint64_t address)
{
	static struct spot cache[1 << CACHE_BITS];
	struct spot *spot =
		&cache[(address ^ (uintptr_t)view) * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS)];
	const struct region *region;

	if (spot->address == address && spot->view == view)
		return spot;
	free(spot->text);
	region = view_find(view, address);
	*spot = (struct spot){ .view = view, .address = address, .region = region };
	if (region)
		spot->offset = address - region->mapping.start + region->mapping.offset;
	if (region && region->binary) {
		uint64_t linked = binary_address_of(region->binary, spot->offset);

		spot->symbol = binary_symbol_at(region->binary, linked);
		spot->distance = spot->symbol ? linked - spot->symbol->address : 0;
	}
	return spot;
}

static enum branch branch_of(const ZydisDecodedInstruction *insn)
{
	switch (insn->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return BRANCHES_IF;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return insn->mnemonic == ZYDIS_MNEMONIC_XABORT ? NO_BRANCH : JUMPS;
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_INTERRUPT:
		return CALLS;
	case ZYDIS_CATEGORY_RET:
	case ZYDIS_CATEGORY_SYSRET:
		return RETURNS;
	default:
		return NO_BRANCH;
	}
}

struct spot *spot_measure(const struct view *view, uint64_t address, unsigned int bits)
{
	struct spot *spot = spot_at(view, address);
	ZydisDecodedInstruction insn;
	const char *bytes = NULL;
	ZydisDecoder decoder;
	size_t size = 0;

	if (spot->bits == bits)
		return spot;
	spot->bits = bits;
	spot->size = 0;
	spot->branch = NO_BRANCH;
	spot->target = 0;
	if (spot->region && spot->region->binary)
		bytes = elf_rawfile(spot->region->binary->elf, &size);
	ZydisDecoderInit(&decoder,
			 bits == 64 ? ZYDIS_MACHINE_MODE_LONG_64 :
			 bits == 32 ? ZYDIS_MACHINE_MODE_LONG_COMPAT_32 :
				      ZYDIS_MACHINE_MODE_LONG_COMPAT_16,
			 bits == 64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	if (bytes && spot->offset < size &&
	    ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes + spot->offset,
						       size - spot->offset, &insn))) {
		spot->size = insn.length;
		spot->branch = branch_of(&insn);
		if ((spot->branch == CALLS || spot->branch == JUMPS) && insn.raw.imm[0].is_relative)
			spot->target = address + insn.length + insn.raw.imm[0].value.s;
	}
	return spot;
}

char *spot_name(const struct spot *spot)
{
	if (spot_begins_function(spot))
		return text_of("%s", source_name(spot->symbol));
	if (spot->symbol)
		return text_of("%s+%#" PRIx64, source_name(spot->symbol), spot->distance);
	if (spot->region && (int64_t)spot->address >= 0)
		return text_of("%s+%#" PRIx64, base_name(spot->region->mapping.path), spot->offset);
	return text_of("%#" PRIx64, spot->address);
}

char *spot_source(const struct spot *spot)
{
	int line = 0;
	const char *file = spot->region && spot->region->binary ?
				   source_line(spot->region->binary, spot->offset, &line) :
				   NULL;

	return file ? text_of("%s:%d", file, line) : NULL;
}

void spot_print(struct spot *spot)
{
	if (!spot->text) {
		char *name = spot_name(spot), *source = spots_show_lines ? spot_source(spot) : NULL;
		FILE *out = must(open_memstream(&spot->text, &spot->length));

		print_text(out, name);
		if (source) {
			fputs("  ", out);
			print_text(out, source);
		}
		fclose(out);
		free(source);
		free(name);
	}
	fwrite_unlocked(spot->text, 1, spot->length, stdout);
}
