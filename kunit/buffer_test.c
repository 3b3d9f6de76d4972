// SPDX-License-Identifier: GPL-2.0
#include <kunit/test.h>
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "../driver/ring/buffer.h"

static int set_up(struct kunit *test)
{
	test->priv = kunit_kzalloc(test, sizeof(struct ipt_buffer), GFP_KERNEL);
	return test->priv ? 0 : -ENOMEM;
}

static void tear_down(struct kunit *test)
{
	if (test->priv)
		ipt_buffer_destroy(test->priv);
}

static struct ipt_buffer *create(struct kunit *test, u64 ring, u64 region, u32 events)
{
	struct ipt_config config = { .ring_size = ring,
				     .region_size = region,
				     .event_count = events };

	ipt_buffer_destroy(test->priv);
	KUNIT_ASSERT_EQ(test, ipt_buffer_create(test->priv, &config, NUMA_NO_NODE), 0);
	return test->priv;
}

static void expect_zero_then_soil(struct kunit *test, const struct ipt_area *area, size_t size)
{
	KUNIT_ASSERT_EQ(test, area->count * PAGE_SIZE, size);
	KUNIT_EXPECT_NULL(test, memchr_inv(area->address, 0, size));
	memset(area->address, 0xa5, size);
}

/* Later rounds are likely to get the pages that earlier ones wrote to. */
static void every_page_that_can_be_mapped_is_zeroed(struct kunit *test)
{
	for (unsigned int round = 0; round < 3; round++) {
		struct ipt_buffer *buffer = create(test, SZ_64K, SZ_8K, 8);

		expect_zero_then_soil(test, &buffer->status, PAGE_SIZE);
		expect_zero_then_soil(test, &buffer->reader, PAGE_SIZE);
		expect_zero_then_soil(test, &buffer->events, PAGE_SIZE);
		expect_zero_then_soil(test, &buffer->trace, SZ_64K);
	}
}

/* Goes one lap by physical address, as the CPU does. */
static void walk_tables(struct kunit *test, const struct ipt_buffer *buffer, u64 ring, u64 region)
{
	const u64 *entry = phys_to_virt(buffer->tables[0].physical);

	for (u64 offset = 0; offset < ring; offset += region) {
		u64 physical = *entry & PAGE_MASK;

		KUNIT_ASSERT_EQ(test, *entry & ~PAGE_MASK, ilog2(region / SZ_4K) << 6);
		KUNIT_ASSERT_EQ(test, physical % region, 0);
		for (u64 at = 0; at < region; at += PAGE_SIZE)
			KUNIT_ASSERT_EQ(test, PHYS_PFN(physical + at),
					vmalloc_to_pfn(buffer->trace.address + offset + at));
		entry++;
		KUNIT_ASSERT_NE(test, offset_in_page(entry), 0);
		if (*entry & 1)
			entry = phys_to_virt(*entry - 1);
	}
	KUNIT_EXPECT_EQ(test, virt_to_phys((void *)entry), buffer->tables[0].physical);
}

static void regions_are_contiguous_and_aligned_to_their_size(struct kunit *test)
{
	for (u64 region = SZ_4K; region <= SZ_1M; region *= 4)
		walk_tables(test, create(test, 5 * region, region, 0), 5 * region, region);
}

static void chained_tables_name_the_rings_pages_in_order(struct kunit *test)
{
	static const u32 regions[] = { 511, 512, 1022, 1023 };

	for (size_t n = 0; n < ARRAY_SIZE(regions); n++)
		walk_tables(test, create(test, regions[n] * SZ_4K, SZ_4K, 0), regions[n] * SZ_4K,
			    SZ_4K);
}

static void an_open_region_size_gives_sixteen_regions(struct kunit *test)
{
	walk_tables(test, create(test, SZ_128K, 0, 0), SZ_128K, SZ_8K);
}

static void a_mapped_page_outlives_the_buffer(struct kunit *test)
{
	struct ipt_buffer *buffer = create(test, SZ_64K, SZ_16K, 0);
	struct page *page = buffer->trace.pages[1];

	get_page(page);
	ipt_buffer_destroy(buffer);
	KUNIT_EXPECT_EQ(test, page_ref_count(page), 1);
	KUNIT_EXPECT_NULL(test, buffer->trace.address);
	put_page(page);
}

static void the_charge_counts_whole_pages_of_events(struct kunit *test)
{
	struct ipt_config config = { .ring_size = SZ_8G };

	KUNIT_EXPECT_EQ(test, ipt_buffer_charge(&config), SZ_8G);
	config.event_count = 8;
	KUNIT_EXPECT_EQ(test, ipt_buffer_charge(&config), SZ_8G + SZ_4K);
	config.event_count = SZ_1M;
	KUNIT_EXPECT_EQ(test, ipt_buffer_charge(&config), SZ_8G + SZ_32M);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(every_page_that_can_be_mapped_is_zeroed),
	KUNIT_CASE(regions_are_contiguous_and_aligned_to_their_size),
	KUNIT_CASE(chained_tables_name_the_rings_pages_in_order),
	KUNIT_CASE(an_open_region_size_gives_sixteen_regions),
	KUNIT_CASE(a_mapped_page_outlives_the_buffer),
	KUNIT_CASE(the_charge_counts_whole_pages_of_events),
	{},
};

static struct kunit_suite suite = {
	.name = "ipt_buffer",
	.init = set_up,
	.exit = tear_down,
	.test_cases = cases,
};
kunit_test_suite(suite);
