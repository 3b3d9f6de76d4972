// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stddef.h>

#include "topa/caps.h"
#include "topa/config.h"
#include "../check.h"

#define USER IPT_TRACE_USER
#define LOW_END 0x00007fffffffffffULL
#define HIGH_START 0xffff800000000000ULL

enum { BROADWELL, SKYLAKE, GOLDMONT_PLUS, ALDER_LAKE_P, ALDER_LAKE_E, ALDER_LAKE_N };

/* From CPUID dumps of real parts. The last two are what the caps must say. */
static const struct part {
	const char *name;
	uint32_t signature, pt_ebx, pt_ecx, limits_eax, limits_ebx, tsc_eax, tsc_ebx;
	uint32_t model, features;
} parts[] = {
	{ "Broadwell", 0x306d4, 0x1, 0x1, 0, 0, 0, 0, 0x3d, 0x10001 },
	{ "Skylake", 0x506e3, 0xf, 0x7, 0x2490002, 0x3f3fff, 2, 0x14e, 0x5e, 0x7000f },
	{ "Goldmont+", 0x706a1, 0x3f, 0x80000007, 0x2490002, 0x3fffff, 3, 0xab, 0x7a, 0x8007003f },
	{ "Alder P", 0x90672, 0x5f, 0x7, 0x2490002, 0x3f003f, 2, 0xa6, 0x97, 0x7005f },
	{ "Alder E", 0x90672, 0x5f, 0x80000007, 0x2490002, 0x3f1fff, 2, 0xa6, 0x97, 0x8007005f },
	{ "Alder N", 0xb06e0, 0x1ff, 0x80000007, 0x2490002, 0x3fffff, 2, 0x58, 0xbe, 0x800701ff },
	{ "Skylake server", 0x50654, 0xf, 0x7, 0x2490002, 0x3f3fff, 2, 0xa8, 0x55, 0x7000f },
	{ "Goldmont", 0x506c9, 0xf, 0x80000007, 0x2490002, 0x3fffff, 3, 0xab, 0x5c, 0x8007000f },
	{ "Ice Lake", 0x706e5, 0xf, 0x7, 0x2490002, 0x3f1fff, 2, 0x4e, 0x7e, 0x7000f },
	{ "Ice Lake server", 0x606a6, 0xf, 0x7, 0x2490002, 0x3f1fff, 2, 0xa0, 0x6a, 0x7000f },
	{ "Tiger Lake", 0x806c1, 0x4f, 0x7, 0x2490002, 0x3f1fff, 2, 0x7e, 0x8c, 0x7004f },
	{ "Sapphire Rapids", 0x806f8, 0x5f, 0x7, 0x2490002, 0x3f003f, 2, 0xb0, 0x8f, 0x7005f },
};

static struct topa_leaf leaves[0x16], limits, addresses;
static struct ipt_caps caps;

/* A real CPU answers for a leaf that it lacks with another leaf's bits. */
static struct topa_leaf cpuid(__u32 leaf, __u32 subleaf)
{
	if (leaf == 0x80000008)
		return addresses;
	CHECK(leaf <= leaves[0].eax);
	CHECK(!subleaf || (leaf == 0x14 && subleaf <= leaves[leaf].eax));
	return subleaf ? limits : leaves[leaf];
}

static enum topa_support read_caps(void)
{
	memset(&caps, 0xff, sizeof(caps));
	return topa_caps_read(&caps, cpuid);
}

static void set_vendor(const char *name)
{
	memcpy(&leaves[0].ebx, name, 4);
	memcpy(&leaves[0].edx, name + 4, 4);
	memcpy(&leaves[0].ecx, name + 8, 4);
}

static enum topa_support become(size_t index)
{
	const struct part *part = &parts[index];

	set_vendor("GenuineIntel");
	leaves[0].eax = part->tsc_eax ? 0x15 : 0x14;
	leaves[1] = (struct topa_leaf){ .eax = part->signature };
	leaves[7].ebx = 0x02000000;
	leaves[0xa].eax = 0x07300404;
	leaves[0x14] = (struct topa_leaf){ !!part->limits_eax, part->pt_ebx, part->pt_ecx, 0 };
	leaves[0x15] = (struct topa_leaf){ part->tsc_eax, part->tsc_ebx, 0, 0 };
	limits = (struct topa_leaf){ part->limits_eax, part->limits_ebx, 0, 0 };
	addresses.eax = 0x3027;
	return read_caps();
}

static void set_range_count(unsigned int count)
{
	limits.eax = (limits.eax & ~7U) | count;
	read_caps();
}

TEST(real_parts_give_their_capabilities)
{
	for (size_t n = 0; n < ARRAY_SIZE(parts); n++) {
		context("%s", parts[n].name);
		CHECK_EQ(become(n), TOPA_SUPPORTED);
		CHECK_EQ(caps.family, 6);
		CHECK_EQ(caps.model, parts[n].model);
		CHECK_EQ(caps.stepping, parts[n].signature % 16);
		CHECK_EQ(caps.cpu_features, parts[n].features);
		CHECK_EQ(caps.range_count, n == BROADWELL ? 0 : 2);
		CHECK_EQ(caps.mtc_periods, n == BROADWELL ? 0 : 1 | 1 << 3 | 1 << 6 | 1 << 9);
		CHECK_EQ(caps.psb_periods, n == BROADWELL ? 0 : 0x3f);
		CHECK_EQ(caps.cyc_thresholds, (uint16_t)parts[n].limits_ebx);
		CHECK_EQ(caps.tsc_numerator, parts[n].tsc_ebx);
		CHECK_EQ(caps.tsc_denominator, parts[n].tsc_eax);
		CHECK_EQ(caps.physical_bits, 39);
		CHECK_EQ(caps.virtual_bits, 48);
		CHECK_EQ(caps.memory_limit, 0);
	}
}

TEST(an_amd_cpu_is_identified_and_refused)
{
	become(SKYLAKE);
	set_vendor("AuthenticAMD");
	leaves[1].eax = 0x00a20f12;
	CHECK_EQ(read_caps(), TOPA_NOT_INTEL);
	CHECK_EQ(caps.family, 0x19);
	CHECK_EQ(caps.model, 0x21);
	CHECK_EQ(caps.cpu_features, 0);
}

TEST(missing_pt_is_blamed_on_the_hypervisor_only_under_one)
{
	become(SKYLAKE);
	leaves[7].ebx = ~0x02000000;
	CHECK_EQ(read_caps(), TOPA_NO_PT);
	leaves[1].ecx = 0x80000000;
	CHECK_EQ(read_caps(), TOPA_HIDDEN_BY_HYPERVISOR);
	leaves[7].ebx = 0x02000000;
	CHECK_EQ(read_caps(), TOPA_SUPPORTED);
	leaves[0].eax = 0xd;
	CHECK_EQ(read_caps(), TOPA_HIDDEN_BY_HYPERVISOR);
}

TEST(pt_without_topa_or_an_interrupt_is_refused)
{
	become(SKYLAKE);
	leaves[0xa].eax = 0;
	CHECK_EQ(read_caps(), TOPA_NO_PMI);
	leaves[0x14].ecx = 0x4;
	CHECK_EQ(read_caps(), TOPA_NO_TOPA);
}

TEST(a_hybrid_offers_what_both_kinds_of_core_do)
{
	struct ipt_caps big;

	become(ALDER_LAKE_P);
	big = caps;
	become(ALDER_LAKE_E);
	CHECK(!topa_caps_restrict(&big, &caps));
	CHECK(topa_caps_restrict(&caps, &big));
	CHECK_EQ(caps.cyc_thresholds, 0x3f);
	CHECK_EQ(caps.cpu_features, 0x7005f);
	become(ALDER_LAKE_E);
	caps.cyc_thresholds = 0x3f;
	CHECK(!topa_caps_restrict(&caps, &big));
}

static struct topa_filter encode(struct ipt_config config)
{
	struct topa_filter filter;

	topa_config_check(&config, &caps);
	CHECK_STR(config.refusal.field, "");
	topa_config_encode(&config, &filter);
	return filter;
}

static void check_refusal(struct ipt_config config, enum topa_verdict verdict, const char *field)
{
	struct ipt_config before = config;

	CHECK_EQ(topa_config_check(&config, &caps), verdict);
	CHECK_STR(config.refusal.field, field);
	CHECK(config.refusal.reason[0]);
	CHECK(!memcmp(&config, &before, offsetof(struct ipt_config, refusal)));
}

#define CONFIG(...) ((struct ipt_config){ .flags = __VA_ARGS__ })
#define CTL(...) (encode(CONFIG(__VA_ARGS__)).ctl)
#define REFUSED(verdict, field, ...) \
	(context("line %d", __LINE__), check_refusal(CONFIG(__VA_ARGS__), verdict, field))
#define INVALID(...) REFUSED(TOPA_INVALID, __VA_ARGS__)
#define UNSUPPORTED(...) REFUSED(TOPA_UNSUPPORTED, __VA_ARGS__)
#define FILTER(first, last)                      \
	{                                        \
		first, last, IPT_RANGE_FILTER, 0 \
	}
#define STOP(first, last)                      \
	{                                      \
		first, last, IPT_RANGE_STOP, 0 \
	}

TEST(each_setting_has_its_bits_in_rtit_ctl)
{
	become(SKYLAKE);
	CHECK_EQ(CTL(USER), 0x2109);
	CHECK_EQ(CTL(IPT_TRACE_KERNEL), 0x2105);
	CHECK_EQ(CTL(USER | IPT_TRACE_CR3), 0x2189);
	CHECK_EQ(CTL(USER | IPT_TRACE_TSC), 0x2509);
	CHECK_EQ(CTL(USER | IPT_TRACE_NO_RET_COMPRESSION), 0x2909);
	CHECK_EQ(CTL(USER | IPT_TRACE_MTC, .mtc_period = 9), 0x26309);
	CHECK_EQ(CTL(USER | IPT_TRACE_CYC, .cyc_threshold = 13), 0x68210b);
	CHECK_EQ(CTL(USER, .psb_period = 5), 0x5002109);
	CHECK_EQ(CTL(USER | IPT_TRACE_NO_TIMER | IPT_TRACE_SWITCHES, .event_count = 8), 0x2109);
	CHECK_EQ(encode(CONFIG(USER | IPT_TRACE_CR3, .cr3 = 0x7ffffff801)).cr3, 0x7ffffff000);
	CHECK_EQ(CTL(USER | IPT_TRACE_NO_BRANCHES), 0x109);
	become(ALDER_LAKE_N);
	CHECK_EQ(CTL(USER | IPT_TRACE_PTWRITE), 0x3109);
	CHECK_EQ(CTL(USER | IPT_TRACE_PTWRITE | IPT_TRACE_PTWRITE_FUP), 0x3129);
	CHECK_EQ(CTL(USER | IPT_TRACE_POWER_EVENTS), 0x2119);
	CHECK_EQ(CTL(USER | IPT_TRACE_EVENT_TRACE), 0x80002109);
	CHECK_EQ(CTL(USER | IPT_TRACE_NO_TNT), 0x80000000002109);
	CHECK_EQ(CTL(USER | IPT_TRACE_PRESERVATION), 0x100000000002109);
}

TEST(each_invalid_field_is_named)
{
	become(SKYLAKE);
	INVALID("flags", 0);
	INVALID("flags", USER | 1U << 31);
	INVALID("flags", USER | IPT_TRACE_SWITCH_COUNTS, .event_count = 8);
	INVALID("flags", USER | IPT_TRACE_PTWRITE_FUP);
	INVALID("mode", USER, .mode = 3);
	INVALID("mode", IPT_TRACE_KERNEL, .mode = IPT_MODE_LOSSLESS);
	INVALID("cr3", USER, .cr3 = 0x1000);
	INVALID("cr3", USER | IPT_TRACE_CR3, .cr3 = 1ULL << 39);
	INVALID("reserved", USER, .reserved = { 1, 0 });
	INVALID("reserved", USER, .reserved = { 0, 1ULL << 32 });
	INVALID("region_size", USER, .region_size = 2048);
	INVALID("region_size", USER, .region_size = 3 << 12);
	INVALID("region_size", USER, .region_size = 8 << 20, .ring_size = 1 << 30);
	INVALID("ring_size", USER, .ring_size = 3 << 12);
	INVALID("ring_size", USER, .ring_size = 16385);
	INVALID("ring_size", USER, .ring_size = 9 << 12, .region_size = 8192);
	INVALID("ring_size", USER, .ring_size = (16ULL << 30) + 4096);
	INVALID("watermark", USER, .ring_size = 16384, .watermark = 16385);
	INVALID("first_position", USER, .first_position = 1ULL << 62);
	INVALID("event_count", USER, .event_count = 4);
	INVALID("event_count", USER, .event_count = 24);
	INVALID("event_count", USER, .event_count = 1 << 21);
	INVALID("event_count", USER | IPT_TRACE_SWITCHES);
	INVALID("mtc_period", USER, .mtc_period = 3);
	INVALID("mtc_period", USER | IPT_TRACE_MTC, .mtc_period = 16);
	INVALID("cyc_threshold", USER, .cyc_threshold = 1);
	INVALID("cyc_threshold", USER | IPT_TRACE_CYC, .cyc_threshold = 64);
	INVALID("psb_period", USER, .psb_period = UINT32_MAX);
	INVALID("range_count", USER, .range_count = 5);
	INVALID("ranges[1]", USER, .range_count = 1, .ranges = { FILTER(1, 2), FILTER(3, 4) });
	INVALID("ranges[0].type", USER, .range_count = 1);
	INVALID("ranges[0].type", USER, .range_count = 1, .ranges[0].type = 5);
	INVALID("ranges[0].reserved", USER, .range_count = 1, .ranges[0] = { 1, 2, 1, 1 });
}

TEST(the_limits_themselves_are_accepted)
{
	become(SKYLAKE);
	CHECK_EQ(CTL(USER, .ring_size = 16384, .watermark = 16384, .event_count = 8), 0x2109);
	CHECK_EQ(CTL(USER, .ring_size = 16ULL << 30, .region_size = 4 << 20), 0x2109);
	CHECK_EQ(CTL(USER, .first_position = (1ULL << 62) - 1, .event_count = 1 << 20), 0x2109);
}

TEST(what_the_cpu_lacks_is_refused_and_not_dropped)
{
	become(ALDER_LAKE_P);
	UNSUPPORTED("mtc_period", USER | IPT_TRACE_MTC, .mtc_period = 4);
	UNSUPPORTED("cyc_threshold", USER | IPT_TRACE_CYC, .cyc_threshold = 6);
	UNSUPPORTED("psb_period", USER, .psb_period = 6);
	UNSUPPORTED("flags", USER | IPT_TRACE_POWER_EVENTS);
	UNSUPPORTED("flags", USER | IPT_TRACE_EVENT_TRACE);
	UNSUPPORTED("flags", USER | IPT_TRACE_NO_TNT);
	become(BROADWELL);
	UNSUPPORTED("mode", USER, .mode = IPT_MODE_LOSSLESS);
	UNSUPPORTED("flags", USER | IPT_TRACE_NO_BRANCHES);
	UNSUPPORTED("flags", USER | IPT_TRACE_PTWRITE);
	UNSUPPORTED("flags", USER | IPT_TRACE_PRESERVATION);
	UNSUPPORTED("flags", USER | IPT_TRACE_MTC);
	UNSUPPORTED("flags", USER | IPT_TRACE_CYC);
	UNSUPPORTED("psb_period", USER, .psb_period = 1);
	caps.cpu_features &= ~IPT_CPU_CR3_FILTER;
	UNSUPPORTED("flags", USER | IPT_TRACE_CR3);
}

TEST(a_cpu_takes_as_many_ranges_as_it_has)
{
	static const uint64_t ctl[] = { 0x2109, 0x100002109, 0x2100002109, 0x12100002109,
					0x212100002109 };

	become(SKYLAKE);
	for (unsigned int has = 0; has <= 4; has += 2) {
		struct ipt_config config = { .flags = USER };

		set_range_count(has);
		for (unsigned int n = 0; n < 4; n++) {
			struct topa_filter filter;

			context("range %u of %u", n, has);
			config.ranges[config.range_count++] =
				(struct ipt_range){ 10 * n, 10 * n + 5, 1 + n % 2, 0 };
			if (n >= has) {
				check_refusal(config, TOPA_UNSUPPORTED, "range_count");
				continue;
			}
			filter = encode(config);
			CHECK_EQ(filter.ctl, ctl[n + 1]);
			CHECK_EQ(filter.ranges[n][0], 10 * n);
			CHECK_EQ(filter.ranges[n][1], 10 * n + 5);
			CHECK_EQ(filter.has_stop_range, n >= 1);
		}
	}
	set_range_count(7);
	CHECK_EQ(caps.range_count, 4);
}

#define SECOND(...) USER, .range_count = 2, .ranges = { FILTER(5, 5), __VA_ARGS__ }

TEST(a_range_is_ordered_and_canonical)
{
	become(SKYLAKE);
	CHECK_EQ(CTL(SECOND(STOP(LOW_END, HIGH_START))), 0x2100002109);
	CHECK_EQ(CTL(SECOND(FILTER(0, UINT64_MAX))), 0x1100002109);
	INVALID("ranges[1].first", SECOND(FILTER(6, 5)));
	INVALID("ranges[1].first", SECOND(FILTER(HIGH_START, LOW_END)));
	INVALID("ranges[1].first", SECOND(FILTER(HIGH_START - 1, UINT64_MAX)));
	INVALID("ranges[1].last", SECOND(FILTER(0, LOW_END + 1)));
	caps.virtual_bits = 57;
	CHECK_EQ(CTL(SECOND(FILTER(0, (1ULL << 56) - 1))), 0x1100002109);
	INVALID("ranges[1].last", SECOND(FILTER(0, 1ULL << 56)));
}

TEST(the_first_region_size_gives_sixteen_regions_where_it_can)
{
	CHECK_EQ(topa_region_size_for(16384), 4096);
	CHECK_EQ(topa_region_size_for(4 << 20), 256 << 10);
	CHECK_EQ(topa_region_size_for((4 << 20) + 8192), 8192);
	CHECK_EQ(topa_region_size_for(16ULL << 30), 2 << 20);
}

static void check_rate(uint64_t value, bool in_use, uint32_t offered)
{
	CHECK((!value && !in_use) || (offered >> value & 1));
}

/* The SDM's causes of #GP, from the raw CPUID bits. */
static void check_no_fault(const struct topa_filter *filter)
{
	uint64_t ctl = filter->ctl, writable = 0x2d0d;
	unsigned int ranges = leaves[0x14].ebx & 4 ? limits.eax & 7 : 0;

	writable |= leaves[0x14].ebx & 1 ? 0x80 : 0;
	writable |= leaves[0x14].ebx & 2 ? 0xf780002 : 0;
	writable |= leaves[0x14].ebx & 8 ? 0x3c200 : 0;
	writable |= leaves[0x14].ebx & 0x10 ? 0x1020 : 0;
	writable |= leaves[0x14].ebx & 0x20 ? 0x10 : 0;
	writable |= leaves[0x14].ebx & 0x40 ? 1ULL << 56 : 0;
	writable |= leaves[0x14].ebx & 0x80 ? 1ULL << 31 : 0;
	writable |= leaves[0x14].ebx & 0x100 ? 1ULL << 55 : 0;
	for (unsigned int n = 0; n < ranges; n++) {
		writable |= 0xfULL << (32 + 4 * n);
		CHECK((ctl >> (32 + 4 * n) & 0xf) <= 2);
	}
	CHECK_EQ(ctl & ~writable, 0);
	CHECK_EQ(ctl & 0x101, 0x101);
	CHECK(ctl & 0x2000 || leaves[0x14].ebx & 8);
	check_rate(ctl >> 14 & 0xf, ctl & 0x200, limits.eax >> 16);
	check_rate(ctl >> 19 & 0xf, ctl & 0x2, limits.ebx & 0xffff);
	check_rate(ctl >> 24 & 0xf, false, limits.ebx >> 16);
	CHECK_EQ(filter->cr3 & 0x1f, 0);
	CHECK(!filter->cr3 || leaves[0x14].ebx & 1);
	CHECK(filter->range_count <= ranges);
	for (unsigned int n = 0; n < filter->range_count; n++)
		for (unsigned int end = 0; end < 2; end++)
			CHECK(filter->ranges[n][end] <= LOW_END ||
			      filter->ranges[n][end] >= HIGH_START);
}

/* Mostly zero, or hardly any configuration would be accepted. */
static uint64_t seldom(uint64_t bound)
{
	return random_below(4) ? 0 : random_below(bound);
}

static struct ipt_config random_config(void)
{
	struct ipt_config config = { .flags = random_below(256) | seldom(128) << 9 };

	config.mode = seldom(4);
	config.cr3 = seldom(1ULL << 40);
	config.mtc_period = seldom(18);
	config.cyc_threshold = seldom(18);
	config.psb_period = seldom(18);
	config.range_count = random_below(6);
	for (unsigned int n = 0; n < config.range_count && n < 4; n++) {
		config.ranges[n].first = seldom(1ULL << 48);
		config.ranges[n].last = ~seldom(1ULL << 48);
		config.ranges[n].type = (1 + seldom(6)) % 6;
	}
	return config;
}

TEST(no_accepted_configuration_raises_gp)
{
	uint64_t rounds = scaled(50000, 20000000), accepted = 0;

	for (uint64_t round = 0; round < rounds; round++) {
		struct ipt_config config = random_config();
		struct topa_filter filter;

		become(random_below(ARRAY_SIZE(parts)));
		leaves[0x14].ebx &= ~seldom(512);
		set_range_count(leaves[0x14].eax ? 2 * random_below(3) : 0);
		if (topa_config_check(&config, &caps) != TOPA_ACCEPTED) {
			CHECK(config.refusal.field[0]);
			continue;
		}
		topa_config_encode(&config, &filter);
		check_no_fault(&filter);
		accepted++;
	}
	CHECK(accepted > rounds / 50);
}
