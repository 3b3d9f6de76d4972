// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The emulated unit, driven through its registers, against the manual's rules. */
#include "support.h"

enum {
	BASE = 0x560,
	MASK,
	CTL = 0x570,
	STATUS,
	CR3_MATCH,
	ADDR0_A = 0x580,
	ADDR0_B,
	ADDR2_A = 0x584
};
enum { TRACE_EN = 1, USER = 8, TOPA = 0x100, BRANCH_EN = 0x2000 };
enum { END = 1, STOP = 0x10, SIZE_8K = 0x40, ERROR = 0x10, STOPPED = 0x20 };

#define FILTERED (USER | BRANCH_EN | 1ULL << 32)

static const uint32_t borrowed[] = { BASE, MASK, STATUS, ADDR0_A, ADDR0_B, CTL };
static uint64_t found[ARRAY_SIZE(borrowed)];

/* Page 0 is a table, and the other two are regions. */
static uint64_t *table;
static uint8_t *pages;
static uint64_t physical[3];

static void give_back(void)
{
	write_msr(CTL, 0);
	for (size_t n = 0; n < ARRAY_SIZE(borrowed); n++)
		write_msr(borrowed[n], found[n]);
}

static void borrow_unit(void)
{
	int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);

	pages = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
	table = (uint64_t *)pages;
	memset(pages, 0xff, 3 * PAGE);
	for (size_t n = 0; n < 3; n++) {
		CHECK_EQ(pread(fd, &physical[n], 8, (off_t)((uintptr_t)pages / PAGE + n) * 8), 8);
		physical[n] = (physical[n] & ((1ULL << 55) - 1)) * PAGE;
	}
	for (size_t n = 0; n < ARRAY_SIZE(borrowed); n++)
		found[n] = msr(borrowed[n]);
	atexit(give_back);
	expect_hardware_errors();
	CHECK(write_msr(ADDR0_A, (uintptr_t)workloads_start) &&
	      write_msr(ADDR0_B, (uintptr_t)workloads_end));
	table[0] = physical[1];
	table[1] = physical[2];
	table[2] = physical[0] | END;
}

static void enable(uint64_t base, uint64_t index, uint64_t offset, uint64_t ctl)
{
	CHECK(write_msr(BASE, base) && write_msr(MASK, offset << 32 | index << 7));
	CHECK(write_msr(STATUS, 0) && write_msr(CTL, ctl | TRACE_EN));
}

static uint64_t disable(void)
{
	CHECK(write_msr(CTL, 0));
	return msr(STATUS) & (ERROR | STOPPED);
}

TEST(unit_faults_on_each_forbidden_access)
{
	const uint64_t forbidden[][2] = {
		{ CTL, 1 << 4 },	 { CTL, 1 << 6 },      { CTL, 1 << 12 },
		{ CTL, 1 << 18 },	 { CTL, 1ULL << 31 },  { CTL, 1 << 14 },
		{ CTL, 14 << 19 },	 { CTL, 6 << 24 },     { CTL, 3ULL << 32 },
		{ CTL, 1ULL << 40 },	 { STATUS, 8 },	       { STATUS, 1 << 6 },
		{ BASE, 0x40 },		 { BASE, 1ULL << 52 }, { CR3_MATCH, 1 },
		{ ADDR0_A, 1ULL << 47 }, { ADDR2_A, 0 },
	};
	uint64_t value;

	borrow_unit();
	for (size_t n = 0; n < ARRAY_SIZE(forbidden); n++) {
		context("%#lx = %#lx", forbidden[n][0], forbidden[n][1]);
		CHECK(!write_msr(forbidden[n][0], forbidden[n][1]));
	}
	CHECK(!read_msr(ADDR2_A, &value));
	enable(physical[0], 0, 0, FILTERED | TOPA);
	for (size_t n = 0; borrowed[n] != CTL; n++)
		CHECK(!write_msr(borrowed[n], 0));
	CHECK(!write_msr(CTL, TRACE_EN | TOPA));
	CHECK(write_msr(CTL, msr(CTL)));
	CHECK_EQ(disable(), 0);
}

TEST(unit_flags_each_operational_error)
{
	borrow_unit();
	for (int n = 0; n < 7; n++) {
		const uint64_t odd = physical[1] & PAGE ? physical[1] : physical[1] + PAGE;
		const uint64_t entries[] = { physical[1] | 2, physical[1] | 1ULL << 52,
					     odd | SIZE_8K, physical[0] | END };

		context("error %d", n);
		table[0] = n < 4 ? entries[n] : physical[1];
		table[2] = physical[0] | END | (n == 4 ? STOP : 0);
		enable(physical[0] + (n == 5 ? 128 : 0), 0, n == 6 ? PAGE : 0, FILTERED | TOPA);
		produce(4000);
		CHECK_EQ(disable(), ERROR);
	}
}

TEST(unit_holds_bytes_back_and_shows_stale_registers)
{
	borrow_unit();
	enable(physical[0], 0, 0, FILTERED | TOPA);
	produce(5);
	CHECK_EQ(pages[PAGE], 0xff);
	produce(1000);
	CHECK_EQ(msr(MASK), 0x7f);
	CHECK_EQ(disable(), 0);
	CHECK(is_psb(pages + PAGE));
	CHECK(msr(MASK) >> 32 > 3000 || (msr(MASK) >> 7 & 1));
}

TEST(unit_stops_on_the_last_byte_of_a_stop_region)
{
	borrow_unit();
	table[0] |= STOP;
	enable(physical[0], 0, PAGE - 9, FILTERED | TOPA);
	produce(1000);
	CHECK_EQ(disable(), STOPPED);
	CHECK_EQ(msr(MASK), PAGE << 32 | 0x7f);
	CHECK_EQ(pages[2 * PAGE - 1], 0x02);
	CHECK_EQ(pages[2 * PAGE], 0xff);
}

TEST(unit_spells_a_full_region_in_three_ways)
{
	const uint64_t spellings[] = { PAGE << 32 | 1 << 7 | 0x7f, 2 << 7 | 0x7f, 0x7f };
	size_t seen[ARRAY_SIZE(spellings)] = {};

	borrow_unit();
	set_faults(FULL_REGION);
	for (int round = 0; round < 200; round++) {
		enable(physical[0], 1, 0, FILTERED | TOPA);
		CHECK_EQ(disable(), 0);
		for (size_t n = 0; n < ARRAY_SIZE(spellings); n++)
			seen[n] += msr(MASK) == spellings[n];
	}
	CHECK(seen[0] && seen[1] && seen[2]);
}

TEST(unit_wraps_a_single_range)
{
	borrow_unit();
	enable(physical[1], (PAGE - 1) >> 7, PAGE - 8, FILTERED);
	CHECK_EQ(disable(), 0);
	memcpy(pages + 2 * PAGE, pages + PAGE, 8);
	CHECK(is_psb(pages + 2 * PAGE - 8));
	enable(physical[1], 0x17, 0, FILTERED);
	CHECK_EQ(disable(), ERROR);
}

/* This makes scripts/vm fail, so it has a guest to itself. */
TEST(only_by_name_unit_ignores_a_live_edit)
{
	borrow_unit();
	enable(physical[0], 0, 0, FILTERED | TOPA);
	table[1] |= STOP;
	produce(4000);
	CHECK_EQ(disable(), 0);
}
