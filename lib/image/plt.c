// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Names the stubs of the procedure linkage table (PLT), which have no symbols. A stub jumps
 * through a slot of the global offset table (GOT), and the relocation that tells the loader to
 * fill that slot names the function.
 */
#include "lib/base/array.h"
#include "tables.h"

/* The jumps are 0xff, one of these ModRM bytes, and a 32-bit displacement. */
#define JUMP_SIZE 6
/* Relative to the next instruction in 64-bit code, and absolute in 32-bit code. */
#define MODRM_DIRECT 0x25
/* Relative to %ebx, in which position-independent 32-bit code keeps the GOT's address. */
#define MODRM_EBX 0xa3

struct slot {
	uint64_t address;
	const char *name;
};

struct got {
	/* In order of address. */
	struct slot *slots;
	size_t count;
	/* Where %ebx points. */
	uint64_t base;
	bool is_i386;
	bool is_arm64;
};

static int compare_slots(const void *left, const void *right)
{
	const struct slot *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static bool get_relocation(Elf_Data *data, int number, GElf_Rela *relocation)
{
	GElf_Rel plain;

	if (!data || data->d_type == ELF_T_RELA)
		return gelf_getrela(data, number, relocation);
	if (!gelf_getrel(data, number, &plain))
		return false;
	*relocation = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	return true;
}

static int read_relocations(struct got *got, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Scn *table = elf_getscn(elf, header->sh_link);
	Elf_Data *data, *symbols;
	GElf_Shdr table_header;
	GElf_Rela relocation;

	if (!gelf_getshdr(table, &table_header) || table_header.sh_type != SHT_DYNSYM)
		return 0;
	data = elf_getdata(section, NULL);
	symbols = elf_getdata(table, NULL);
	for (int n = 0; get_relocation(data, n, &relocation); n++) {
		int number = (int)GELF_R_SYM(relocation.r_info);
		struct slot *slot;
		const char *name;
		GElf_Sym entry;

		if (!number || !gelf_getsym(symbols, number, &entry))
			continue;
		name = elf_strptr(elf, table_header.sh_link, entry.st_name);
		if (!name || !*name)
			continue;
		slot = IPT_APPEND(got->slots, got->count);
		if (!slot)
			return ipt_fail_memory();
		*slot = (struct slot){ relocation.r_offset, name };
	}
	return 0;
}

static int read_got(struct got *got, Elf *elf)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;
	GElf_Ehdr file;
	int error = 0;

	got->is_i386 = gelf_getehdr(elf, &file) && file.e_machine == EM_386;
	got->is_arm64 = gelf_getehdr(elf, &file) && file.e_machine == EM_AARCH64;
	while (!error && (section = ipt_elf_next_section(elf, section, &header, &name))) {
		if (header.sh_type == SHT_RELA || header.sh_type == SHT_REL)
			error = read_relocations(got, elf, section, &header);
		else if (!strcmp(name, ".got.plt") || (!got->base && !strcmp(name, ".got")))
			got->base = header.sh_addr;
	}
	if (got->count)
		qsort(got->slots, got->count, sizeof(*got->slots), compare_slots);
	return error;
}

/* Returns the slot that the stub at @address jumps through, or NULL. */
static const struct slot *find_slot(const struct got *got, const uint8_t *stub, size_t size,
				    uint64_t address)
{
	for (size_t at = 0; at + JUMP_SIZE <= size; at++) {
		const struct slot *slot;
		int32_t displacement;
		struct slot key;

		if (stub[at] != 0xff)
			continue;
		memcpy(&displacement, stub + at + 2, sizeof(displacement));
		if (stub[at + 1] == MODRM_DIRECT)
			key.address = got->is_i386 ? (uint32_t)displacement :
						     address + at + JUMP_SIZE + displacement;
		else if (stub[at + 1] == MODRM_EBX && got->is_i386)
			key.address = got->base + displacement;
		else
			continue;
		slot = bsearch(&key, got->slots, got->count, sizeof(key), compare_slots);
		if (slot)
			return slot;
	}
	return NULL;
}

/* An AArch64 stub begins with "adrp x16, PAGE" and "ldr x17, [x16, OFFSET]". */
static const struct slot *find_arm64_slot(const struct got *got, const uint8_t *stub,
					  uint64_t address)
{
	uint32_t words[2];
	int64_t pages;
	struct slot key;

	memcpy(words, stub, sizeof(words));
	if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
		return NULL;
	pages = (words[0] >> 5 & 0x7ffff) << 2 | (words[0] >> 29 & 3);
	pages -= pages >> 20 << 21;
	key.address = (address / 4096 + pages) * 4096 + (words[1] >> 10 & 0xfff) * sizeof(uint64_t);
	return bsearch(&key, got->slots, got->count, sizeof(key), compare_slots);
}

static int add_stub(struct ipt_binary *binary, const struct slot *slot, uint64_t address,
		    size_t size)
{
	struct ipt_symbol stub = { .address = address, .is_stub = true };

	stub.function.size = size;
	stub.function.symbol = ipt_symbols_text(&binary->symbols, "%s@plt", slot->name);
	return stub.function.symbol ? ipt_binary_add_symbol(binary, stub) : ipt_fail_memory();
}

/* A stub has four instructions, and can have a "bti c" before them and a check of the pointer inside. */
static int read_arm64_stubs(struct ipt_binary *binary, const struct got *got, const Elf_Data *data,
			    uint64_t address)
{
	static const char bti_c[] = "\x5f\x24\x03\xd5", br_x17[] = "\x20\x02\x1f\xd6";
	const uint8_t *bytes = data->d_buf;
	int error = 0;

	for (size_t at = 0; !error && at + 16 <= data->d_size; at += 4) {
		const struct slot *slot = find_arm64_slot(got, bytes + at, address + at);
		size_t start = at && !memcmp(bytes + at - 4, bti_c, 4) ? at - 4 : at;
		size_t end = at + (memcmp(bytes + at + 12, br_x17, 4) != 0 ? 20 : 16);

		if (slot)
			error = add_stub(binary, slot, address + start, end - start);
	}
	return error;
}

static int read_stubs(struct ipt_binary *binary, const struct got *got, Elf_Scn *section,
		      const GElf_Shdr *header)
{
	const Elf_Data *data = elf_getdata(section, NULL);
	size_t size = header->sh_entsize == 8 ? 8 : 16;
	int error = 0;

	if (got->is_arm64 && data && data->d_buf)
		return read_arm64_stubs(binary, got, data, header->sh_addr);
	for (size_t at = 0; !error && data && data->d_buf && at + size <= data->d_size;
	     at += size) {
		uint64_t address = header->sh_addr + at;
		const struct slot *slot =
			find_slot(got, (const uint8_t *)data->d_buf + at, size, address);

		if (slot)
			error = add_stub(binary, slot, address, size);
	}
	return error;
}

int ipt_binary_read_plt(struct ipt_binary *binary)
{
	Elf_Scn *section = NULL;
	struct got got = {};
	GElf_Shdr header;
	const char *name;
	int error = read_got(&got, binary->elf);

	while (!error && got.count &&
	       (section = ipt_elf_next_section(binary->elf, section, &header, &name)))
		if (!strncmp(name, ".plt", 4))
			error = read_stubs(binary, &got, section, &header);
	free(got.slots);
	return error;
}
