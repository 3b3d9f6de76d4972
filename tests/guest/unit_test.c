// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The emulated unit, driven through its registers, against the manual's rules. */
#include <cpuid.h>
#include <linux/kernel-page-flags.h>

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
enum { END = 1, INT = 4, STOP = 0x10, SIZE_8K = 0x40, ERROR = 0x10, STOPPED = 0x20 };
enum { PEND_PSB = 0x40, PEND_PMI = 0x80 };

#define FILTERED (USER | BRANCH_EN | (uint64_t)has(IPT_CPU_RANGES) << 32)

static const uint32_t borrowed[] = { BASE, MASK, STATUS, ADDR0_A, ADDR0_B, CTL };
static uint64_t found[ARRAY_SIZE(borrowed)];

/* Page 0 is a table, and the other two are regions. */
static uint64_t *table;
static uint8_t *pages;
static uint64_t physical[3];

static bool is_present(uint32_t number)
{
	return number < ADDR0_A || has(IPT_CPU_RANGES);
}

static void give_back(void)
{
	write_msr(CTL, 0);
	for (size_t n = 0; n < ARRAY_SIZE(borrowed); n++)
		if (is_present(borrowed[n]))
			write_msr(borrowed[n], found[n]);
}

static uint64_t physical_address(uint8_t *page)
{
	int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	uint64_t entry;

	*page = 0;
	CHECK_EQ(pread(fd, &entry, 8, (off_t)((uintptr_t)page / PAGE * 8)), 8);
	close(fd);
	return (entry & ((1ULL << 55) - 1)) * PAGE;
}

static void borrow_unit(void)
{
	pages = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
	table = (uint64_t *)pages;
	for (size_t n = 0; n < 3; n++)
		physical[n] = physical_address(pages + n * PAGE);
	for (size_t n = 0; n < ARRAY_SIZE(borrowed); n++)
		found[n] = is_present(borrowed[n]) ? msr(borrowed[n]) : 0;
	atexit(give_back);
	expect_hardware_errors();
	if (has(IPT_CPU_RANGES))
		CHECK(write_msr(ADDR0_A, (uintptr_t)workloads_start) &&
		      write_msr(ADDR0_B, (uintptr_t)workloads_end));
	table[0] = physical[1];
	table[1] = has(IPT_CPU_TOPA_MULTI) ? physical[2] : physical[0] | END;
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

/* Enables until the PSB comes first, and leaves TraceEn clear. Returns as disable() does. */
static uint64_t write_psb_at(const uint8_t *place, uint64_t base, uint64_t index, uint64_t ctl)
{
	for (int round = 0; round < 100; round++) {
		uint64_t status;

		enable(base, index, (uintptr_t)place % PAGE, ctl);
		status = disable();
		if (is_psb(place))
			return status;
	}
	FAIL("no enable begins with its PSB");
}

TEST(unit_faults_on_each_forbidden_access)
{
	const uint64_t forbidden[][2] = {
		{ CTL, 1 << 6 },  { CTL, 1 << 18 },	   { CTL, 1 << 14 },
		{ CTL, 6 << 24 }, { CTL, 3ULL << 32 },	   { CTL, 1ULL << 40 },
		{ STATUS, 8 },	  { BASE, 0x40 },	   { BASE, 1ULL << 52 },
		{ CR3_MATCH, 1 }, { ADDR0_A, 1ULL << 47 }, { ADDR2_A, 0 },
	};
	const uint64_t optional[][3] = {
		{ CTL, 1 << 1, IPT_CPU_CYC_PSB },
		{ CTL, 1 << 4, IPT_CPU_POWER_EVENTS },
		{ CTL, 1 << 5, IPT_CPU_PTWRITE },
		{ CTL, 1 << 9, IPT_CPU_MTC },
		{ CTL, 1 << 12, IPT_CPU_PTWRITE },
		{ CTL, 1ULL << 31, IPT_CPU_EVENT_TRACE },
		{ CTL, 1ULL << 32, IPT_CPU_RANGES },
		{ CTL, 1ULL << 55, IPT_CPU_TNT_DISABLE },
		{ CTL, 1ULL << 56, IPT_CPU_PRESERVATION },
		{ STATUS, PEND_PSB | PEND_PMI, IPT_CPU_PRESERVATION },
		{ STATUS, 1ULL << 32, IPT_CPU_CYC_PSB },
		{ ADDR0_A, 0, IPT_CPU_RANGES },
	};
	unsigned int eax, thresholds, ecx, edx;
	uint64_t value;

	borrow_unit();
	for (size_t n = 0; n < ARRAY_SIZE(optional); n++) {
		context("%#lx = %#lx", optional[n][0], optional[n][1]);
		CHECK_EQ(write_msr(optional[n][0], optional[n][1]), has(optional[n][2]));
	}
	__cpuid_count(0x14, 1, eax, thresholds, ecx, edx);
	for (uint64_t n = 1; n < 16; n++)
		CHECK_EQ(write_msr(CTL, n << 19), thresholds >> n & 1);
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
	NEEDS(IPT_CPU_TOPA_MULTI);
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
	NEEDS(IPT_CPU_TOPA_MULTI);
	borrow_unit();
	enable(physical[0], 0, 0, FILTERED | TOPA);
	produce(5);
	CHECK_EQ(pages[PAGE], 0);
	produce(1000);
	CHECK_EQ(msr(MASK), 0x7f);
	CHECK_EQ(disable(), 0);
	CHECK(begins_with_psb(pages + PAGE, PAGE));
	CHECK(msr(MASK) >> 32 > 3000 || (msr(MASK) >> 7 & 1));
}

TEST(unit_stops_on_the_last_byte_of_a_stop_region)
{
	borrow_unit();
	table[0] |= STOP;
	CHECK_EQ(write_psb_at(pages + 2 * PAGE - 16, physical[0], 0, FILTERED | TOPA), STOPPED);
	CHECK_EQ(msr(MASK), PAGE << 32 | 0x7f);
	/* After PADs the PSB no longer fits, and the STOP cuts it. */
	for (int round = 0; pages[2 * PAGE - 16]; round++) {
		CHECK(round < 100);
		enable(physical[0], 0, PAGE - 16, FILTERED | TOPA);
		CHECK_EQ(disable(), STOPPED);
	}
	CHECK_EQ(msr(MASK), PAGE << 32 | 0x7f);
	CHECK_EQ(pages[2 * PAGE - 1] & 0x7f, 0x02);
	CHECK_EQ(pages[2 * PAGE], 0);
}

TEST(unit_pads_each_disable_and_sometimes_writes_before_its_psb)
{
	const uint64_t timed = FILTERED | TOPA | 1 << 1 | 1 << 9;
	size_t first_bytes[256] = {};

	NEEDS(IPT_CPU_MTC);
	borrow_unit();
	/* MTCs can fill the region, and must not wrap around. */
	table[0] |= STOP;
	for (int round = 0; round < 400; round++) {
		enable(physical[0], 0, 0, timed);
		CHECK(disable() != ERROR);
		CHECK_EQ((msr(MASK) >> 32) % 16, 0);
		CHECK(begins_with_psb(pages + PAGE, PAGE));
		first_bytes[pages[PAGE]]++;
	}
	/* A PSB, a CYC and an MTC. At this period, there is always an MTC due. */
	CHECK(first_bytes[0x02] && first_bytes[0x03] && first_bytes[0x59]);
}

TEST(unit_spells_a_full_region_in_three_ways)
{
	const uint64_t spellings[] = { PAGE << 32 | 1 << 7 | 0x7f, 2 << 7 | 0x7f, 0x7f };
	size_t seen[ARRAY_SIZE(spellings)] = {};

	NEEDS(IPT_CPU_TOPA_MULTI);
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
	NEEDS(IPT_CPU_SINGLE_RANGE);
	borrow_unit();
	CHECK_EQ(write_psb_at(pages + 2 * PAGE - 16, physical[1], (PAGE - 1) >> 7, FILTERED), 0);
	/* The rest of the PSB+ begins with a CBR. */
	CHECK(!memcmp(pages + PAGE, "\x02\x03", 2));
	CHECK_EQ(pages[2 * PAGE], 0);
	enable(physical[1], 0x17, 0, FILTERED);
	CHECK_EQ(disable(), ERROR);
}

TEST(unit_with_one_entry_interrupts_early_and_needs_branches)
{
	uint64_t pmis;

	if (has(IPT_CPU_TOPA_MULTI))
		skip_test("this CPU's tables hold many entries");
	/* This has the driver take the interrupt. */
	open_session(CPU, filtered(MIB));
	borrow_unit();
	CHECK(!write_msr(CTL, TRACE_EN | TOPA | USER));
	CHECK(!write_msr(CTL, TRACE_EN | BRANCH_EN | USER));
	table[0] |= INT | STOP;
	pmis = counter(PMIS);
	/* With no privilege level, there is only the PSB+. */
	enable(physical[0], 0, PAGE - 528, BRANCH_EN | TOPA);
	CHECK_EQ(disable(), 0);
	while (counter(PMIS) == pmis)
		;
	CHECK(msr(MASK) >> 32 < PAGE - 400);
	table[1] = physical[2];
	enable(physical[0], 0, 0, FILTERED | TOPA);
	CHECK_EQ(disable(), ERROR);
}

TEST(unit_preserves_a_psb_and_a_pmi)
{
	const uint64_t ctl = FILTERED | TOPA | 1ULL << 56;
	uint64_t pmis;

	NEEDS(IPT_CPU_PRESERVATION);
	open_session(CPU, filtered(MIB));
	borrow_unit();
	table[0] |= INT;
	pmis = counter(PMIS);
	enable(physical[0], 0, PAGE - 16, ctl);
	CHECK_EQ(disable(), 0);
	CHECK(msr(STATUS) & PEND_PMI);
	AWAIT(counter(PMIS) > pmis);
	CHECK(write_msr(MASK, 0) && write_msr(STATUS, msr(STATUS) | PEND_PSB));
	CHECK(write_msr(CTL, ctl | TRACE_EN));
	CHECK_EQ(disable(), 0);
	AWAIT(counter(PMIS) > pmis + 1);
	CHECK(begins_with_psb(pages + PAGE, PAGE));
	CHECK_EQ(counter(PMIS), pmis + 2);
	CHECK_EQ(msr(STATUS) & (PEND_PSB | PEND_PMI), PEND_PMI);
}

/* The middle of 8 MiB that the kernel calls free, and so is in no hurry to use. */
static uint64_t free_page(void)
{
	int fd = open("/proc/kpageflags", O_RDONLY | O_CLOEXEC);
	uint64_t flags[2048];

	for (uint64_t first = 0; read(fd, flags, sizeof(flags)) == sizeof(flags);
	     first += ARRAY_SIZE(flags)) {
		size_t n = 0;

		while (n < ARRAY_SIZE(flags) && flags[n] >> KPF_BUDDY & 1)
			n++;
		if (n == ARRAY_SIZE(flags) && first * PAGE > 256 * MIB)
			return (first + n / 2) * PAGE;
	}
	FAIL("no free memory");
}

/* These make scripts/vm fail, so they have a guest to themselves. */
TEST(only_by_name_unit_catches_a_faulty_writer)
{
	uint8_t *own =
		mmap(NULL, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
	uint64_t targets[] = { free_page(), physical_address(own), 0, 1ULL << 35 };

	borrow_unit();
	targets[2] = physical[2];
	pages[3 * PAGE - 1] = 'x';
	for (size_t n = 0; n < ARRAY_SIZE(targets); n++) {
		table[0] = targets[n];
		enable(physical[0], 0, 0, FILTERED | TOPA);
		CHECK_EQ(disable(), 0);
	}
	/* As after a suspend that the driver has not noticed. */
	enable(0, 0, 0, FILTERED);
	CHECK_EQ(disable(), 0);
	CHECK(!own[0] && !pages[2 * PAGE]);
}

TEST(only_by_name_unit_catches_an_unaligned_enable)
{
	borrow_unit();
	enable(physical[0], 0, 2, FILTERED | TOPA);
	CHECK_EQ(disable(), 0);
}

TEST(only_by_name_unit_ignores_a_live_edit)
{
	borrow_unit();
	enable(physical[0], 0, 0, FILTERED | TOPA);
	table[1] |= STOP;
	produce(4000);
	CHECK_EQ(disable(), 0);
}

/* POPF ends a block of QEMU's, so the flags of the ADD are still to be computed at the exchange. */
#define FLAGS_AFTER_ADD_AND(exchange)                                                      \
	({                                                                                 \
		static uint64_t pair[2] __attribute__((aligned(16)));                      \
		uint64_t value = 0x7000000070000000, low = 0, high = 0;                    \
		/* A page fault at the exchange would compute them. */                     \
		pair[0] = 0;                                                               \
		asm volatile("sub $128, %%rsp; pushf; popf; add %0, %0; " exchange " %3\n" \
			     "pushf; pop %0; add $128, %%rsp"                              \
			     : "+&r"(value), "+a"(low), "+d"(high), "+m"(pair)             \
			     : "b"(0L), "c"(0L)                                            \
			     : "cc");                                                      \
		value;                                                                     \
	})

/* Linux's allocator uses these, and stray bits in RFLAGS would later crash it at an IRET. */
TEST(emulated_exchange_of_a_pair_changes_only_the_zero_flag)
{
	/* The sum sets OF, SF and PF, and the exchange ZF. IF and bit 1 are set all along. */
	const uint64_t flags = 0x800 | 0x80 | 0x4 | 0x40 | 0x200 | 0x2;
	/* Any program can flip the ID flag. */
	const uint64_t known = ~0x200000ULL;

	CHECK_EQ(FLAGS_AFTER_ADD_AND("cmpxchg8b") & known, flags);
	CHECK_EQ(FLAGS_AFTER_ADD_AND("lock cmpxchg8b") & known, flags);
	CHECK_EQ(FLAGS_AFTER_ADD_AND("cmpxchg16b") & known, flags);
	CHECK_EQ(FLAGS_AFTER_ADD_AND("lock cmpxchg16b") & known, flags);
}
