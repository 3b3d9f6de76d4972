// SPDX-License-Identifier: GPL-2.0 OR MIT
/* .gnu.version has a number for each entry of .dynsym, and .gnu.version_d names the numbers. */
#include <limits.h>
#include <string.h>

#include "tables.h"
#include "versions.h"

/* This bit of a number is set unless the version is the default. */
#define VERSION_HIDDEN 0x8000

/* A walk through the exports of one name. */
struct exports {
	Elf *elf;
	Elf_Data *symbols;
	Elf_Data *numbers;
	Elf_Data *definitions;
	size_t strings;
	int next;
	/* These two describe the export that next_export() has found. */
	GElf_Sym entry;
	GElf_Versym number;
};

static struct exports exports_of(const struct ipt_binary *binary)
{
	struct exports exports = { .elf = binary ? binary->elf : NULL };
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;

	while ((section = ipt_elf_next_section(exports.elf, section, &header, &name))) {
		if (header.sh_type == SHT_DYNSYM) {
			exports.symbols = elf_getdata(section, NULL);
			exports.strings = header.sh_link;
		} else if (header.sh_type == SHT_GNU_versym) {
			exports.numbers = elf_getdata(section, NULL);
		} else if (header.sh_type == SHT_GNU_verdef) {
			exports.definitions = elf_getdata(section, NULL);
		}
	}
	return exports;
}

static bool next_export(struct exports *exports, const struct ipt_symbol *symbol)
{
	while (gelf_getsym(exports->symbols, exports->next, &exports->entry) &&
	       gelf_getversym(exports->numbers, exports->next++, &exports->number)) {
		const char *name =
			elf_strptr(exports->elf, exports->strings, exports->entry.st_name);

		if (exports->entry.st_shndx != SHN_UNDEF && name &&
		    !strcmp(name, symbol->function.symbol))
			return true;
	}
	return false;
}

static const char *version_name(const struct exports *exports)
{
	GElf_Verdef definition;
	GElf_Verdaux name;

	for (uint64_t at = 0;
	     at <= INT_MAX && gelf_getverdef(exports->definitions, (int)at, &definition);
	     at += definition.vd_next) {
		if (definition.vd_ndx == (exports->number & ~VERSION_HIDDEN) &&
		    !(definition.vd_flags & VER_FLG_BASE) &&
		    gelf_getverdaux(exports->definitions, (int)(at + definition.vd_aux), &name))
			return elf_strptr(exports->elf, exports->strings, name.vda_name);
		if (!definition.vd_next)
			break;
	}
	return NULL;
}

/* Returns the version of @symbol that is called @wanted, or any if that is NULL; or NULL. */
static const char *find_version(const struct ipt_binary *binary, const struct ipt_symbol *symbol,
				const char *wanted)
{
	struct exports exports = exports_of(binary);

	while (next_export(&exports, symbol)) {
		const char *name = version_name(&exports);

		if (exports.entry.st_value == symbol->address && name &&
		    (!wanted || !strcmp(name, wanted)))
			return name;
	}
	return NULL;
}

const char *ipt_version_of(const struct ipt_binary *binary, const struct ipt_symbol *symbol)
{
	return find_version(binary, symbol, NULL);
}

bool ipt_version_is(const struct ipt_binary *binary, const struct ipt_symbol *symbol,
		    const char *version)
{
	return find_version(binary, symbol, version);
}

bool ipt_version_is_old(const struct ipt_binary *binary, const struct ipt_symbol *symbol)
{
	struct exports exports = exports_of(binary);

	while (next_export(&exports, symbol))
		if (!(exports.number & VERSION_HIDDEN))
			return exports.entry.st_value != symbol->address &&
			       ipt_version_of(binary, symbol);
	return false;
}
