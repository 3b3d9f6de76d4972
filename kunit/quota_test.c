// SPDX-License-Identifier: GPL-2.0
#include <kunit/test.h>
#include <linux/sizes.h>

#include "../driver/ring/quota.h"

static struct ipt_charge charges[3];

static void tear_down(struct kunit *test)
{
	for (size_t n = 0; n < ARRAY_SIZE(charges); n++)
		ipt_quota_return(&charges[n]);
}

static int charge(unsigned int n, uid_t user, u64 bytes)
{
	return ipt_quota_charge(&charges[n], KUIDT_INIT(user), bytes);
}

static void a_users_charges_add_up_to_256_mib(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, ipt_quota_limit(), SZ_256M);
	KUNIT_ASSERT_EQ(test, charge(0, 1000, SZ_256M - SZ_4K), 0);
	KUNIT_ASSERT_EQ(test, charge(1, 1000, SZ_4K), 0);
	KUNIT_EXPECT_EQ(test, charge(2, 1000, 1), -EDQUOT);
}

static void each_user_has_a_limit_of_their_own(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, charge(0, 1000, SZ_256M), 0);
	KUNIT_EXPECT_EQ(test, charge(1, 1001, SZ_256M), 0);
}

static void a_refused_charge_costs_nothing(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, charge(0, 1000, SZ_4G + SZ_4K), -EDQUOT);
	KUNIT_EXPECT_EQ(test, charge(1, 1000, SZ_256M), 0);
}

static void a_charge_is_returned_only_once(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, charge(0, 1000, SZ_128M), 0);
	KUNIT_ASSERT_EQ(test, charge(1, 1000, SZ_128M), 0);
	ipt_quota_return(&charges[0]);
	ipt_quota_return(&charges[0]);
	KUNIT_ASSERT_EQ(test, charge(2, 1000, SZ_128M + 1), -EDQUOT);
	KUNIT_EXPECT_EQ(test, charge(2, 1000, SZ_128M), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_users_charges_add_up_to_256_mib),
	KUNIT_CASE(each_user_has_a_limit_of_their_own),
	KUNIT_CASE(a_refused_charge_costs_nothing),
	KUNIT_CASE(a_charge_is_returned_only_once),
	{},
};

static struct kunit_suite suite = { .name = "ipt_quota", .exit = tear_down, .test_cases = cases };
kunit_test_suite(suite);
