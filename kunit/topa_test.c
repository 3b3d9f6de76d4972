// SPDX-License-Identifier: GPL-2.0
/* topa/ as the kernel's compiler flags build it. tests/host goes into depth. */
#include <kunit/test.h>
#include <linux/pgtable.h>
#include <linux/sizes.h>
#include <asm/processor.h>

#include "../topa/caps.h"
#include "../topa/config.h"
#include "../topa/ring.h"

#define FIRST_TABLE 0x7000ULL
#define SECOND_TABLE 0x3000ULL
#define FIRST_REGION 0x100000000ULL

struct fixture {
	u64 entries[2][512];
	struct topa_table tables[2];
	u8 data[4 * SZ_4K];
	struct topa_ring ring;
};

/* Only a ring of four regions has memory behind all of it. */
static struct fixture *create_ring(struct kunit *test, u32 regions, u64 head)
{
	struct fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, f);
	f->tables[0] = (struct topa_table){ f->entries[0], FIRST_TABLE };
	f->tables[1] = (struct topa_table){ f->entries[1], SECOND_TABLE };
	f->ring.chain = (struct topa_chain){ f->tables, regions, 12 };
	f->ring.data = f->data;
	for (u32 n = 0; n < regions; n++)
		topa_chain_set_region(&f->ring.chain, n, FIRST_REGION + n * SZ_4K);
	topa_chain_link(&f->ring.chain);
	topa_ring_init(&f->ring, head);
	return f;
}

static void region_511_opens_a_second_table(struct kunit *test)
{
	struct fixture *f = create_ring(test, 512, 0);
	struct topa_pointer pointer = topa_chain_pointer(&f->ring.chain, 511 * SZ_4K + 9);

	KUNIT_EXPECT_EQ(test, f->entries[0][510], 0x1001fe000);
	KUNIT_EXPECT_EQ(test, f->entries[0][511], 0x3001);
	KUNIT_EXPECT_EQ(test, f->entries[1][0], 0x1001ff000);
	KUNIT_EXPECT_EQ(test, f->entries[1][1], 0x7001);
	KUNIT_EXPECT_EQ(test, pointer.base, SECOND_TABLE);
	KUNIT_EXPECT_EQ(test, pointer.mask, 0x90000007f);
}

static void every_spelling_of_a_full_table_is_one_offset(struct kunit *test)
{
	static const struct topa_pointer spellings[] = {
		{ FIRST_TABLE, 0x10000000ff7f },
		{ FIRST_TABLE, 0xffff },
		{ SECOND_TABLE, 0x7f },
	};
	struct fixture *f = create_ring(test, 512, 0);

	for (size_t n = 0; n < ARRAY_SIZE(spellings); n++) {
		u64 offset = 0;

		KUNIT_EXPECT_TRUE(test,
				  topa_chain_offset(&f->ring.chain, spellings[n], 0, &offset));
		KUNIT_EXPECT_EQ(test, offset, 511 * SZ_4K);
	}
}

/* One byte an entry, the first highest: 04 is INT, and 14 is INT with STOP. */
static u32 marks(const struct fixture *f)
{
	u32 all = 0;

	for (unsigned int n = 0; n < 4; n++)
		all = all << 8 | (u8)f->entries[0][n];
	return all;
}

static void the_guard_follows_the_tail_and_leaves_no_old_marks(struct kunit *test)
{
	struct fixture *f = create_ring(test, 4, 0);
	struct topa_pointer pointer;

	KUNIT_ASSERT_TRUE(test, topa_ring_arm(&f->ring, 0, 1, &pointer));
	KUNIT_EXPECT_EQ(test, marks(f), 0x04041400);
	pointer.mask = 0x17f;
	KUNIT_EXPECT_EQ(test, topa_ring_collect(&f->ring, 0, pointer, false), TOPA_END_DISABLED);
	KUNIT_EXPECT_EQ(test, f->ring.head, 2 * SZ_4K);
	KUNIT_ASSERT_TRUE(test, topa_ring_arm(&f->ring, 2 * SZ_4K, 0, &pointer));
	KUNIT_EXPECT_EQ(test, marks(f), 0x14000004);
}

static void a_hard_stop_ends_in_an_ovf_at_the_last_psb(struct kunit *test)
{
	struct fixture *f = create_ring(test, 4, SZ_4G);
	struct topa_pointer pointer;

	KUNIT_ASSERT_TRUE(test, topa_ring_arm(&f->ring, SZ_4G, 0, &pointer));
	memset16((u16 *)&f->data[5000], 0x8202, 8);
	pointer.mask = 0x10000000017f;
	KUNIT_EXPECT_EQ(test, topa_ring_collect(&f->ring, 0x20, pointer, false), TOPA_END_GUARD);
	KUNIT_EXPECT_EQ(test, topa_ring_mark_gap(&f->ring), SZ_4G + 5006);
	KUNIT_EXPECT_MEMEQ(test, &f->data[5000], "\0\0\0\0\0\0\x02\xf3", 8);
}

static void a_range_of_module_text_is_encoded_only_where_offered(struct kunit *test)
{
	struct ipt_caps caps = { .range_count = 2, .virtual_bits = 48, .physical_bits = 39 };
	u64 text = MODULES_VADDR;
	struct ipt_config config = {
		.flags = IPT_TRACE_KERNEL,
		.range_count = 1,
		.ranges[0] = { text, text + 99, IPT_RANGE_FILTER },
	};
	struct topa_filter filter;

	KUNIT_ASSERT_EQ(test, topa_config_check(&config, &caps), TOPA_ACCEPTED);
	topa_config_encode(&config, &filter);
	KUNIT_EXPECT_EQ(test, filter.ctl, 0x100002105);
	KUNIT_EXPECT_EQ(test, filter.ranges[0][1], text + 99);
	caps.range_count = 0;
	KUNIT_EXPECT_EQ(test, topa_config_check(&config, &caps), TOPA_UNSUPPORTED);
	KUNIT_EXPECT_STREQ(test, config.refusal.field, "range_count");
}

static struct topa_leaf read_leaf(u32 leaf, u32 subleaf)
{
	struct topa_leaf result;

	cpuid_count(leaf, subleaf, &result.eax, &result.ebx, &result.ecx, &result.edx);
	return result;
}

static void caps_agree_with_the_kernels_view_of_this_cpu(struct kunit *test)
{
	struct ipt_caps caps;
	enum topa_support support = topa_caps_read(&caps, read_leaf);

	KUNIT_EXPECT_EQ(test, caps.family, boot_cpu_data.x86);
	KUNIT_EXPECT_EQ(test, caps.model, boot_cpu_data.x86_model);
	KUNIT_EXPECT_EQ(test, caps.stepping, boot_cpu_data.x86_stepping);
	KUNIT_EXPECT_EQ(test, support != TOPA_NOT_INTEL,
			boot_cpu_data.x86_vendor == X86_VENDOR_INTEL);
	KUNIT_EXPECT_EQ(test, !!caps.cpu_features, !!boot_cpu_has(X86_FEATURE_INTEL_PT));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(region_511_opens_a_second_table),
	KUNIT_CASE(every_spelling_of_a_full_table_is_one_offset),
	KUNIT_CASE(the_guard_follows_the_tail_and_leaves_no_old_marks),
	KUNIT_CASE(a_hard_stop_ends_in_an_ovf_at_the_last_psb),
	KUNIT_CASE(a_range_of_module_text_is_encoded_only_where_offered),
	KUNIT_CASE(caps_agree_with_the_kernels_view_of_this_cpu),
	{},
};

static struct kunit_suite suite = { .name = "ipt_topa", .test_cases = cases };
kunit_test_suite(suite);
