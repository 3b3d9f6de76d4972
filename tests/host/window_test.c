// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A ring on a CPU whose tables hold a single entry. */
#include "topa/ring.h"
#include "model.h"

#define REGIONS 4
#define SIZE (REGIONS * PAGE)
#define MARGIN 512
#define FILLER 0x44

static struct cpu cpu;
static struct topa_table tables[2];
static struct topa_ring ring;

static void begin(uint64_t head)
{
	if (!cpu.tables.bytes) {
		cpu.tables = bank_create(1ULL << 31, PAGE, 2);
		cpu.regions = bank_create(1ULL << 36, PAGE, REGIONS);
	}
	for (size_t n = 0; n < ARRAY_SIZE(tables); n++) {
		tables[n].physical = bank_address(&cpu.tables, n);
		tables[n].entries = bank_find(&cpu.tables, tables[n].physical);
	}
	ring.chain = (struct topa_chain){ tables, REGIONS, 12, &tables[1] };
	ring.data = memset(cpu.regions.bytes, 0xee, SIZE);
	for (uint32_t n = 0; n < REGIONS; n++)
		topa_chain_set_region(&ring.chain, n, bank_address(&cpu.regions, n));
	topa_chain_link(&ring.chain);
	topa_ring_init(&ring, head);
}

/* Returns why output ended, after the CPU has tried to write @count bytes. */
static enum topa_end write_trace(uint64_t tail, const uint8_t *bytes, uint64_t count)
{
	struct topa_pointer pointer;
	const uint64_t *entries;

	CHECK(topa_ring_arm(&ring, tail, 0, &pointer));
	cpu_enable(&cpu, pointer.base, pointer.mask);
	entries = bank_find(&cpu.tables, cpu.table);
	CHECK(!cpu.index && (entries[0] & ENTRY_INT) && (entries[0] & ENTRY_STOP));
	CHECK_EQ(entries[1], cpu.table | ENTRY_END);
	CHECK(PAGE - cpu.offset > MARGIN);
	cpu_store(&cpu, bytes, count);
	pointer = (struct topa_pointer){ cpu.table, cpu_mask_ptrs(&cpu) };
	return topa_ring_collect(&ring, cpu.stopped ? STATUS_STOPPED : 0, pointer, false);
}

static enum topa_end write_bytes(uint64_t tail, uint64_t count)
{
	uint8_t bytes[PAGE];

	return write_trace(tail, memset(bytes, FILLER, PAGE), count);
}

static void check_bytes(uint64_t from, uint64_t to, uint8_t value)
{
	for (; from < to; from++)
		CHECK_EQ(ring.data[from % SIZE], value);
}

TEST(a_single_entry_ring_is_padded_inside_the_margin_only)
{
	for (uint64_t start = 0; start < 2 * SIZE; start += PAGE) {
		for (uint64_t left = 1; left < MARGIN + 3; left++) {
			uint64_t end = start + PAGE - left;

			context("region at %lu, %lu bytes left", start, left);
			begin(start + 16);
			CHECK_EQ(write_bytes(start, end - start - 16), TOPA_END_DISABLED);
			CHECK_EQ(ring.head, left <= MARGIN ? start + PAGE : end);
			check_bytes(start + 16, end, FILLER);
			check_bytes(end, ring.head, 0);
			check_bytes(ring.head, start + SIZE + 16, 0xee);
		}
	}
}

TEST(a_single_entry_ring_never_starts_or_resumes_inside_the_margin)
{
	begin(PAGE - 7);
	CHECK_EQ(write_bytes(PAGE - 7, 9), TOPA_END_DISABLED);
	check_bytes(PAGE - 7, PAGE, 0);
	check_bytes(PAGE, PAGE + 9, FILLER);
	for (uint64_t left = 1; left < MARGIN + 40; left++) {
		uint64_t end = (PAGE - left + 2 + 15) / 16 * 16;
		uint64_t at = (end < PAGE && end >= PAGE - MARGIN ? PAGE : end) - 2;

		begin(PAGE - left);
		CHECK_EQ(topa_ring_mark_gap(&ring), at);
		check_bytes(PAGE - left, at, 0);
		CHECK_EQ(write_bytes(0, 1), TOPA_END_DISABLED);
		CHECK(!memcmp(ring.data + at, "\x02\xf3\x44", 3));
	}
}

TEST(a_single_entry_ring_reports_a_stop_and_spares_unread_bytes)
{
	struct topa_pointer pointer;

	begin(0);
	CHECK_EQ(write_bytes(0, PAGE), TOPA_END_GUARD);
	CHECK_EQ(ring.head, 0);
	CHECK_EQ(write_bytes(0, 32), TOPA_END_DISABLED);
	CHECK(topa_ring_arm(&ring, 0, 0, &pointer));
	pointer.mask = 0x7f;
	CHECK_EQ(topa_ring_collect(&ring, 0, pointer, false), TOPA_END_ERROR);
	CHECK_EQ(ring.head, 32);
	CHECK_EQ(topa_ring_collect(&ring, STATUS_STOPPED, pointer, false), TOPA_END_GUARD);
	check_bytes(0, 32, FILLER);
	check_bytes(32, PAGE - 2, 0);
	CHECK_EQ(topa_ring_mark_gap(&ring), PAGE - 2);
	for (int region = 1; region < REGIONS - 1; region++)
		CHECK_EQ(write_bytes(0, PAGE - 100), TOPA_END_DISABLED);
	CHECK(!topa_ring_arm(&ring, 0, 0, &pointer));
	CHECK_EQ(topa_ring_mark_gap(&ring), SIZE - PAGE + 14);
}

TEST(a_single_entry_ring_makes_progress_when_every_interrupt_is_late)
{
	const size_t psb_period = 2500;
	uint8_t bytes[PAGE];

	memset(bytes, FILLER, PAGE);
	for (size_t n = 0; n < 16; n++)
		bytes[n] = bytes[psb_period + n] = n % 2 ? 0x82 : 0x02;
	begin(0);
	for (uint64_t start = 0; start < 2 * SIZE; start += PAGE) {
		CHECK_EQ(write_trace(start, bytes, PAGE), TOPA_END_GUARD);
		CHECK_EQ(topa_ring_mark_gap(&ring), start + PAGE - 2);
		CHECK(!memcmp(ring.data + start % SIZE, bytes, psb_period));
		check_bytes(start + psb_period, start + PAGE - 2, 0);
	}
}
