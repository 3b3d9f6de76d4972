// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Moves packets from the CPU's internal buffer to memory (SDM, "Table of Physical Addresses" and
 * "Single Range Output").
 */
#include "qemu/osdep.h"
#include "control.h"
#include "log.h"
#include "memory.h"
#include "output.h"
#include "perfmon.h"

#define ENTRY_END BIT_ULL(0)
#define ENTRY_INT BIT_ULL(2)
#define ENTRY_STOP BIT_ULL(4)
#define ENTRY_SIZE_BITS MAKE_64BIT_MASK(6, 4)
#define PAGE 4096
#define INDEX_BITS 25

/* Real CPUs pad a disable to this many bytes. */
#define ALIGNMENT 16

/*
 * A CPU with single-entry tables raises its PMI before the region is full (SDM, "Single Output
 * Region ToPA Implementation"). This is the margin that Linux allows for.
 */
#define EARLY_PMI_BYTES 512

/* The topa-error fault strikes at one region in so many. */
#define ERROR_ONE_IN 16

/**
 * struct entry - A ToPA entry as it was at the enable
 * @table: the physical address of its table
 * @index: its place there
 * @value: its bits
 */
struct entry {
	uint64_t table;
	uint64_t index;
	uint64_t value;
};

static struct entry *entry_at(const struct pt_unit *u, unsigned int n)
{
	return &g_array_index(u->output.entries, struct entry, n);
}

static uint64_t entry_address(const struct entry *e)
{
	return e->value & ~(uint64_t)(PAGE - 1);
}

static uint64_t region_size(const struct entry *e)
{
	return (uint64_t)PAGE << extract64(e->value, 6, 4);
}

static uint64_t load_entry(const struct pt_unit *u, const struct entry *e)
{
	return ldq_le_phys(env_cpu(u->env)->as, e->table + 8 * e->index);
}

/* These are the checks of an entry in the SDM's "ToPA Errors". */
static bool is_valid_entry(const struct pt_unit *u, const struct entry *e)
{
	unsigned int phys_bits = env_archcpu(u->env)->phys_bits;

	if (e->value & ~(ENTRY_END | ENTRY_INT | ENTRY_STOP | ENTRY_SIZE_BITS |
			 MAKE_64BIT_MASK(12, phys_bits - 12)))
		return false;
	if (e->value & ENTRY_END)
		return e->index && !(e->value & (ENTRY_INT | ENTRY_STOP));
	return !(entry_address(e) % region_size(e));
}

/*
 * Return true if @e has been copied already, and set @visited to its place. Only the first entry
 * copied and the first of a table can be reached twice.
 */
static bool find_visited(const struct pt_unit *u, const struct entry *e, unsigned int *visited)
{
	unsigned int count = u->output.entries->len;

	for (*visited = 0; *visited < (e->index ? MIN(count, 1) : count); ++*visited)
		if (entry_at(u, *visited)->table == e->table &&
		    entry_at(u, *visited)->index == e->index)
			return true;
	return false;
}

/*
 * Copy every entry that output can reach, as a CPU may cache them all at the enable (SDM, "Table of
 * Physical Addresses"). The copy ends at a loop, or at an entry that output cannot pass.
 */
static void cache_entries(struct pt_unit *u)
{
	struct entry e = {
		.table = u->regs.output_base,
		.index = extract64(u->regs.output_mask, 7, INDEX_BITS),
	};

	while (!find_visited(u, &e, &u->output.loop)) {
		e.value = load_entry(u, &e);
		g_array_append_val(u->output.entries, e);
		if (!e.value || !is_valid_entry(u, &e))
			return;
		if (e.value & ENTRY_END) {
			e.table = entry_address(&e);
			e.index = 0;
		} else {
			e.index = (e.index + 1) % BIT_ULL(INDEX_BITS);
		}
	}
}

static void check_for_live_edits(struct pt_unit *u)
{
	for (unsigned int n = 0; n < u->output.entries->len; n++) {
		const struct entry *e = entry_at(u, n);

		if (load_entry(u, e) != e->value) {
			pt_violation(u,
				     "ToPA entry %" PRIu64 " of table %#" PRIx64
				     " was edited with TraceEn set",
				     e->index, e->table);
			return;
		}
	}
}

static void close_output(struct pt_unit *u, uint64_t status)
{
	u->halted |= status;
	u->output.closed = true;
	if (status == STATUS_ERROR)
		u->counters[COUNT_ERRORS]++;
}

static void next_entry(struct pt_unit *u)
{
	struct pt_output *out = &u->output;

	out->offset = 0;
	out->owes_early_pmi = pt_is_single_entry(u);
	if (++out->current == out->entries->len)
		out->current = out->loop;
}

/* Move to the region that takes the next byte. A bad entry is an error only once it is needed. */
static bool open_region(struct pt_unit *u)
{
	struct pt_output *out = &u->output;

	for (;;) {
		const struct entry *e = entry_at(u, out->current);

		if (!e->value)
			pt_violation(u, "output reached an empty ToPA entry");
		if (!e->value || !is_valid_entry(u, e))
			break;
		if (!(e->value & ENTRY_END) && out->offset < region_size(e))
			return true;
		next_entry(u);
		if (pt_inject(u, FAULT_TOPA_ERROR, ERROR_ONE_IN))
			break;
	}
	close_output(u, STATUS_ERROR);
	return false;
}

static void store(struct pt_unit *u, uint64_t address, const uint8_t *bytes, uint64_t size)
{
	pt_memory_write(u, address, bytes, size);
	pt_log_bytes(u, bytes, size);
	u->counters[COUNT_BYTES] += size;
	u->output.offset += size;
}

/* STOP and INT act when the last byte is stored (SDM, "ToPA STOP" and "ToPA PMI"). */
static uint64_t store_in_region(struct pt_unit *u, const uint8_t *bytes, uint64_t size)
{
	struct pt_output *out = &u->output;
	const struct entry *e;

	if (!open_region(u))
		return 0;
	e = entry_at(u, out->current);
	size = MIN(size, region_size(e) - out->offset);
	store(u, entry_address(e) + out->offset, bytes, size);
	if (out->offset < region_size(e))
		return size;
	if (e->value & ENTRY_STOP)
		close_output(u, STATUS_STOPPED);
	if ((e->value & ENTRY_INT) && !pt_is_single_entry(u))
		pt_pmi_raise(u, region_size(e));
	return size;
}

static uint64_t range_mask(const struct pt_unit *u)
{
	return (uint32_t)u->regs.output_mask | 0x7f;
}

static uint64_t store_in_range(struct pt_unit *u, const uint8_t *bytes, uint64_t size)
{
	size = MIN(size, range_mask(u) + 1 - u->output.offset);
	store(u, u->regs.output_base + u->output.offset, bytes, size);
	u->output.offset &= range_mask(u);
	return size;
}

/* Store the oldest @size bytes of the internal buffer. Once output has closed, all are lost. */
static void drain_buffer(struct pt_unit *u, unsigned int size)
{
	struct pt_output *out = &u->output;
	unsigned int done = 0;

	while (done < size && !out->closed) {
		if (u->regs.ctl & CTL_TOPA)
			done += store_in_region(u, out->held + done, size - done);
		else
			done += store_in_range(u, out->held + done, size - done);
	}
	out->held_count = out->closed ? 0 : out->held_count - size;
	memmove(out->held, out->held + size, out->held_count);
}

static bool is_near_full(const struct pt_unit *u)
{
	const struct pt_output *out = &u->output;

	return out->offset + out->held_count + EARLY_PMI_BYTES >=
	       region_size(entry_at(u, out->current));
}

void pt_output_write(struct pt_unit *u, const uint8_t *bytes, unsigned int size)
{
	struct pt_output *out = &u->output;

	if (out->held_count + size > sizeof(out->held))
		drain_buffer(u, size + pt_random(u, out->held_count - size));
	if (out->closed)
		return;
	memcpy(out->held + out->held_count, bytes, size);
	out->held_count += size;
	if (out->owes_early_pmi && is_near_full(u)) {
		out->owes_early_pmi = false;
		if (entry_at(u, out->current)->value & ENTRY_INT)
			pt_pmi_raise(u, region_size(entry_at(u, out->current)));
	}
}

/* Return false for an operational error (SDM, "ToPA Errors"). */
static bool start_topa(struct pt_unit *u)
{
	const struct entry *e;

	if (u->regs.output_base % PAGE)
		return false;
	cache_entries(u);
	e = entry_at(u, 0);
	if (pt_is_single_entry(u)) {
		struct entry end = { .table = e->table, .index = 1 };

		if (e->index > 1 ||
		    (load_entry(u, &end) & ~ENTRY_SIZE_BITS) != (e->table | ENTRY_END))
			return false;
		if (!u->output.offset && pt_inject(u, FAULT_TOPA_ERROR, ERROR_ONE_IN))
			return false;
		/* Output that begins inside the margin gets no warning. */
		u->output.owes_early_pmi = !is_near_full(u);
	}
	return (e->value & ENTRY_END) || u->output.offset < region_size(e);
}

/* Return false for an operational error (SDM, "Single-Range Output Errors"). */
static bool start_range(const struct pt_unit *u)
{
	uint64_t mask = range_mask(u);

	return is_power_of_2(mask + 1) && !(u->regs.output_base & mask) && u->output.offset <= mask;
}

void pt_output_enable(struct pt_unit *u)
{
	struct pt_output *out = &u->output;

	if (!out->entries)
		out->entries = g_array_new(false, false, sizeof(struct entry));
	g_array_set_size(out->entries, 0);
	out->held_count = 0;
	out->current = 0;
	out->wrote_outside_ring = false;
	out->owes_early_pmi = false;
	out->offset = u->regs.output_mask >> 32;
	out->closed = u->halted;
	if (out->closed)
		return;
	if (!(u->regs.ctl & CTL_TOPA ? start_topa(u) : start_range(u)))
		close_output(u, STATUS_ERROR);
	else if (out->offset % ALIGNMENT)
		pt_violation(u, "output was enabled at the unaligned offset %#" PRIx64,
			     out->offset);
}

static void pad_to_alignment(struct pt_unit *u)
{
	struct pt_output *out = &u->output;
	unsigned int size = -out->offset % ALIGNMENT;

	memset(out->held, 0, size);
	out->held_count = size;
	drain_buffer(u, size);
}

/* The full-region fault pads a disable up to the end of the region. */
static void fill_region(struct pt_unit *u)
{
	static const uint8_t zeros[PAGE];
	const struct entry *e = entry_at(u, u->output.current);
	uint64_t left = region_size(e) - u->output.offset;

	if (e->value & (ENTRY_STOP | ENTRY_END) || !pt_inject(u, FAULT_FULL_REGION, 2))
		return;
	while (left && !u->output.closed)
		left -= store_in_region(u, zeros, MIN(left, PAGE));
}

/*
 * Pick one of three ways for the registers to show a region that has just filled: as that region
 * with the offset at its size, as the END entry after it, or as the next region.
 */
static void choose_full_region_pointer(struct pt_unit *u)
{
	if (u->output.offset < region_size(entry_at(u, u->output.current)) || !pt_random(u, 3))
		return;
	next_entry(u);
	if ((entry_at(u, u->output.current)->value & ENTRY_END) &&
	    is_valid_entry(u, entry_at(u, u->output.current)) && pt_random(u, 2))
		next_entry(u);
}

void pt_output_disable(struct pt_unit *u)
{
	struct pt_output *out = &u->output;
	uint64_t low = (uint32_t)u->regs.output_mask;

	drain_buffer(u, out->held_count);
	pad_to_alignment(u);
	if (out->entries->len) {
		if (!out->closed)
			fill_region(u);
		if (!out->closed)
			choose_full_region_pointer(u);
		check_for_live_edits(u);
		u->regs.output_base = entry_at(u, out->current)->table;
		low = entry_at(u, out->current)->index << 7;
	}
	u->regs.output_mask = out->offset << 32 | low;
}
