// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stores trace, unless the memory cannot be a live ring's. The guest is not asked, so a driver
 * cannot vouch for itself. Linux's own record of the page must show it as allocated, and not as a
 * process's. And a ring starts as zeros, to which only the unit and a driver's PADs and OVFs add.
 */
#include "qemu/osdep.h"
#include "exec/cpu-common.h"
#include "hw/boards.h"
#include "control.h"
#include "memory.h"
#include "packet.h"

#define PAGE 4096
#define HUGE_PAGE (2 << 20)
#define TABLE_ENTRIES 512

/* The size of Linux's struct page on x86-64, the offsets of two fields, and a flag in the first. */
#define RECORD_SIZE 64
#define RECORD_MAPPING 24
#define RECORD_REFERENCES 52
#define MAPPING_ANONYMOUS 1

/* This has each page as the unit last left it. All CPUs share it, as they can share a ring. */
static uint8_t *shadow;

void pt_memory_init(void)
{
	if (!shadow)
		shadow = g_malloc0(current_machine->ram_size);
}

static uint64_t load_physical(const struct pt_unit *u, uint64_t address)
{
	return ldq_le_phys(env_cpu(u->env)->as, address);
}

static uint64_t entry_address(uint64_t table, unsigned int n)
{
	return (table & PG_ADDRESS_MASK) + 8 * n;
}

static bool is_table(uint64_t entry)
{
	return (entry & (PG_PRESENT_MASK | PG_PSE_MASK)) == PG_PRESENT_MASK;
}

/*
 * Return true if @entry leads to Linux's array of struct page. The array starts at a random
 * gigabyte, and nothing else maps exactly its size at the start of one in huge pages.
 */
static bool maps_page_array(const struct pt_unit *u, uint64_t entry)
{
	unsigned int count =
		DIV_ROUND_UP(current_machine->ram_size / PAGE * RECORD_SIZE, HUGE_PAGE);

	if (!is_table(entry))
		return false;
	for (unsigned int n = 0; n < count; n++)
		if (~load_physical(u, entry_address(entry, n)) & (PG_PRESENT_MASK | PG_PSE_MASK))
			return false;
	return !load_physical(u, entry_address(entry, count));
}

/* At a WRMSR, CR3 maps the whole kernel. After a kexec, the array must be sought again. */
void pt_memory_enable(struct pt_unit *u)
{
	struct pt_page_array *array = &u->page_array;

	if (array->entry &&
	    load_physical(u, entry_address(u->env->cr[3], array->top_index)) == array->top_entry &&
	    load_physical(u, array->entry_address) == array->entry)
		return;
	for (array->top_index = TABLE_ENTRIES / 2; array->top_index < TABLE_ENTRIES;
	     array->top_index++) {
		array->top_entry = load_physical(u, entry_address(u->env->cr[3], array->top_index));
		for (unsigned int n = 0; is_table(array->top_entry) && n < TABLE_ENTRIES; n++) {
			array->entry_address = entry_address(array->top_entry, n);
			array->entry = load_physical(u, array->entry_address);
			if (maps_page_array(u, array->entry))
				return;
		}
	}
	array->entry = 0;
	pt_violation(u, "cannot find the kernel's page array, to see whose memory is written");
}

/* Return why, by Linux's record of it, @page cannot belong to a ring; or NULL. */
static const char *check_owner(const struct pt_unit *u, uint64_t page)
{
	uint64_t offset = page / PAGE * RECORD_SIZE, record;

	if (!u->page_array.entry)
		return NULL;
	record = load_physical(u, entry_address(u->page_array.entry, offset / HUGE_PAGE)) &
		 PG_ADDRESS_MASK;
	record = ROUND_DOWN(record, HUGE_PAGE) + offset % HUGE_PAGE;
	if (!ldl_le_phys(env_cpu(u->env)->as, record + RECORD_REFERENCES))
		return "is free";
	return load_physical(u, record + RECORD_MAPPING) & MAPPING_ANONYMOUS ? "is a process's" :
									       NULL;
}

/* Return why, by its bytes, @page cannot belong to a ring; or NULL. */
static const char *check_content(uint64_t page)
{
	uint8_t now[PAGE];

	cpu_physical_memory_read(page, now, PAGE);
	if (!memcmp(now, shadow + page, PAGE))
		return NULL;
	for (unsigned int n = 0; n < PAGE; n++)
		if (now[n] != shadow[page + n] && now[n] && now[n] != 0x02 && now[n] != PACKET_OVF)
			return "holds other data";
	memcpy(shadow + page, now, PAGE);
	return NULL;
}

/* A bad store is left out, so that the guest lives to say what it was doing. */
static void write_in_page(struct pt_unit *u, uint64_t address, const uint8_t *bytes, uint64_t size)
{
	uint64_t page = ROUND_DOWN(address, PAGE);
	const char *fault = "is not RAM";

	if (page < current_machine->ram_size)
		fault = check_owner(u, page) ?: check_content(page);
	if (!fault) {
		memcpy(shadow + address, bytes, size);
		cpu_physical_memory_write(address, bytes, size);
	} else if (!u->output.wrote_outside_ring) {
		u->output.wrote_outside_ring = true;
		pt_violation(u, "trace written outside a live ring: page %#" PRIx64 " %s", page,
			     fault);
	}
}

void pt_memory_write(struct pt_unit *u, uint64_t address, const uint8_t *bytes, uint64_t size)
{
	for (uint64_t done = 0, piece; done < size; done += piece) {
		piece = MIN(size - done, PAGE - (address + done) % PAGE);
		write_in_page(u, address + done, bytes + done, piece);
	}
}
