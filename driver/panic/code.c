// SPDX-License-Identifier: GPL-2.0
#include <linux/kallsyms.h>
#include <linux/nmi.h>
#include <linux/pgtable.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "code.h"
#include "print.h"

/* Code is kept in aligned chunks, since a line for each basic block would cost more. */
#define CHUNK 16
#define TENTATIVE 1UL

/* The chunks' addresses, sorted. Those that are being added have TENTATIVE set. */
static unsigned long *chunks;
static size_t count;

/**
 * struct addition - An attempt to add the code of one span of trace
 * @room: the bytes of code that still fit
 * @overflows: some did not, so all the TENTATIVE chunks must be dropped
 */
struct addition {
	size_t room;
	bool overflows;
};

int ipt_code_init(size_t most_bytes)
{
	chunks = kvcalloc(most_bytes / CHUNK, sizeof(*chunks), GFP_KERNEL);
	return chunks ? 0 : -ENOMEM;
}

void ipt_code_exit(void)
{
	kvfree(chunks);
}

static void add_chunk(struct addition *addition, unsigned long address)
{
	unsigned long chunk = round_down(address, CHUNK);
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (chunks[middle] < chunk)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < count && (chunks[low] & ~TENTATIVE) == chunk)
		return;
	if (addition->room < CHUNK) {
		addition->overflows = true;
		return;
	}
	addition->room -= CHUNK;
	memmove(&chunks[low + 1], &chunks[low], (count++ - low) * sizeof(*chunks));
	chunks[low] = chunk | TENTATIVE;
}

/* A stray branch into data ran none of it, and data does not belong in the log. */
static bool is_executable(unsigned long address)
{
	unsigned int level;
	pte_t *entry = lookup_address(address, &level);

	return entry && pte_exec(ptep_get(entry));
}

static bool decode(void *unused, u64 address, struct ipt_x86_insn *insn)
{
	u8 bytes[IPT_X86_MAX_SIZE];
	size_t size = sizeof(bytes);

	/* Elsewhere a read could reach a device. */
	if (address < __START_KERNEL_map || address >= MODULES_END - size)
		return false;
	if (!is_executable(address))
		return false;
	if (copy_from_kernel_nofault(bytes, (void *)address, size)) {
		size = min_t(size_t, size, PAGE_SIZE - offset_in_page(address));
		if (copy_from_kernel_nofault(bytes, (void *)address, size))
			return false;
	}
	return ipt_x86_decode(insn, bytes, size);
}

static bool visit(void *context, u64 address, struct ipt_x86_insn *insn)
{
	struct addition *addition = context;

	if (addition->overflows || !decode(NULL, address, insn))
		return false;
	add_chunk(addition, address);
	add_chunk(addition, address + insn->size - 1);
	return true;
}

static bool add_all(const struct topa_ring *ring, struct ipt_walk_entry from, u64 to, size_t *room)
{
	struct addition addition = { .room = *room };
	size_t kept = 0;

	ipt_walk(ring, from, to, visit, &addition);
	for (size_t n = 0; n < count; n++)
		if (!addition.overflows || !(chunks[n] & TENTATIVE))
			chunks[kept++] = chunks[n] & ~TENTATIVE;
	count = kept;
	if (!addition.overflows)
		*room = addition.room;
	touch_nmi_watchdog();
	return !addition.overflows;
}

/* Trace can be followed only forwards, so the earliest entry that fits is found by bisection. */
struct ipt_walk_entry ipt_code_add(const struct topa_ring *ring, u64 psb, u64 to, size_t *room)
{
	struct ipt_walk_entry too_early = { .position = psb }, added = { .position = to };

	if (add_all(ring, too_early, to, room))
		return too_early;
	while (to - too_early.position > 1) {
		u64 middle = too_early.position + (to - too_early.position) / 2;
		struct ipt_walk_entry entry = too_early;

		if (!ipt_walk_to_entry(ring, &entry, middle, to, decode, NULL)) {
			to = middle;
		} else if (add_all(ring, entry, added.position, room)) {
			added = entry;
			to = middle;
		} else {
			too_early = entry;
		}
	}
	return added;
}

/* Print the symbol that holds @address, and return the address at which it ends. */
static unsigned long print_symbol(unsigned long address)
{
	static char text[KSYM_SYMBOL_LEN];
	unsigned long offset, size;
	char *numbers, *module;

	/* This gives "name+0xoffset/0xsize [module]", or just a number. */
	sprint_symbol(text, address);
	numbers = strrchr(text, '+');
	if (!numbers || sscanf(numbers, "+%lx/%lx", &offset, &size) != 2 || offset >= size)
		return address + CHUNK;
	*numbers++ = '\0';
	strreplace(numbers, ']', '\0');
	module = strchr(numbers, '[');
	ipt_print("symbol %lx %lx %.80s%s%.40s", address - offset, size, text, module ? " " : "",
		  module ? module + 1 : "");
	return address - offset + size;
}

void ipt_code_print(void)
{
	unsigned long named = 0;

	for (size_t n = 0; n < count;) {
		unsigned long address = chunks[n];
		u8 bytes[IPT_PRINT_LINE_BYTES];
		size_t size = 0;

		for (; n < count && chunks[n] == address + size && size < sizeof(bytes); n++)
			size += CHUNK;
		if (copy_from_kernel_nofault(bytes, (void *)address, size))
			continue;
		for (named = max(named, address); named < address + size;)
			named = print_symbol(named);
		ipt_print("code %lx %s", address, ipt_print_base64(bytes, size));
	}
	count = 0;
}
