// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "config.h"

#define CTL_PWR_EVT_EN TOPA_BIT(4)
#define CTL_FUP_ON_PTW TOPA_BIT(5)
#define CTL_TOPA TOPA_BIT(8)
#define CTL_TSC_EN TOPA_BIT(10)
#define CTL_DIS_RETC TOPA_BIT(11)
#define CTL_PTW_EN TOPA_BIT(12)
#define CTL_BRANCH_EN TOPA_BIT(13)
#define CTL_MTC_FREQ_SHIFT 14
#define CTL_CYC_THRESH_SHIFT 19
#define CTL_PSB_FREQ_SHIFT 24
#define CTL_EVENT_EN TOPA_BIT(31)
#define CTL_ADDR_CFG_SHIFT(n) (32 + 4 * (n))
#define CTL_DIS_TNT TOPA_BIT(55)
#define CTL_INJECT_PSB_PMI TOPA_BIT(56)

/* These hold the PCID and flags, which the CPU does not compare. */
#define CR3_IGNORED_BITS 0xfffULL

#define PREFERRED_REGIONS 16
#define PREFERRED_REGION_LIMIT (2U << 20)

/**
 * struct flag - What one of the IPT_TRACE_ bits means
 * @flag: the bit
 * @ctl: the bit of IA32_RTIT_CTL that it inverts
 * @needs: the IPT_CPU_ features that it needs
 * @lacking: the reason to give on a CPU without them
 */
struct flag {
	__u64 flag;
	__u64 ctl;
	__u64 needs;
	const char *lacking;
};

static const struct flag flags[] = {
	{ IPT_TRACE_USER, TOPA_CTL_USER, 0, "" },
	{ IPT_TRACE_KERNEL, TOPA_CTL_OS, 0, "" },
	{ IPT_TRACE_CR3, TOPA_CTL_CR3_FILTER, IPT_CPU_CR3_FILTER,
	  "IPT_TRACE_CR3: this CPU has no CR3 filter" },
	{ IPT_TRACE_TSC, CTL_TSC_EN, 0, "" },
	{ IPT_TRACE_MTC, TOPA_CTL_MTC_EN, IPT_CPU_MTC,
	  "IPT_TRACE_MTC: this CPU has no MTC packets" },
	{ IPT_TRACE_CYC, TOPA_CTL_CYC_EN, IPT_CPU_CYC_PSB,
	  "IPT_TRACE_CYC: this CPU has no CYC packets" },
	{ IPT_TRACE_NO_RET_COMPRESSION, CTL_DIS_RETC, 0, "" },
	{ IPT_TRACE_NO_TIMER, 0, 0, "" },
	{ IPT_TRACE_SWITCHES, 0, 0, "" },
	{ IPT_TRACE_SWITCH_COUNTS, 0, 0, "" },
	{ IPT_TRACE_PTWRITE, CTL_PTW_EN, IPT_CPU_PTWRITE,
	  "IPT_TRACE_PTWRITE: this CPU has no PTWRITE instruction" },
	{ IPT_TRACE_PTWRITE_FUP, CTL_FUP_ON_PTW, IPT_CPU_PTWRITE,
	  "IPT_TRACE_PTWRITE_FUP: this CPU has no PTWRITE instruction" },
	{ IPT_TRACE_POWER_EVENTS, CTL_PWR_EVT_EN, IPT_CPU_POWER_EVENTS,
	  "IPT_TRACE_POWER_EVENTS: this CPU has no power event packets" },
	{ IPT_TRACE_EVENT_TRACE, CTL_EVENT_EN, IPT_CPU_EVENT_TRACE,
	  "IPT_TRACE_EVENT_TRACE: this CPU has no Event Trace" },
	{ IPT_TRACE_NO_TNT, CTL_DIS_TNT, IPT_CPU_TNT_DISABLE,
	  "IPT_TRACE_NO_TNT: this CPU cannot leave out TNT packets" },
	/* CPUID's bit for MTC offers this too. Without it, BranchEn must be set (BDM106). */
	{ IPT_TRACE_NO_BRANCHES, CTL_BRANCH_EN, IPT_CPU_MTC,
	  "IPT_TRACE_NO_BRANCHES: this CPU always traces branches" },
	{ IPT_TRACE_PRESERVATION, CTL_INJECT_PSB_PMI, IPT_CPU_PRESERVATION,
	  "IPT_TRACE_PRESERVATION: this CPU has no PSB and PMI preservation" },
};

#define FLAG_COUNT (sizeof(flags) / sizeof(flags[0]))

/**
 * struct check - A check that is under way
 * @config: the request
 * @caps: the CPU's capabilities
 * @index: the number of the range that is being checked
 * @verdict: only the first refusal is kept, so that tests can simply follow one another
 */
struct check {
	struct ipt_config *config;
	const struct ipt_caps *caps;
	unsigned int index;
	enum topa_verdict verdict;
};

static void copy_text(char *to, unsigned int size, const char *text, char digit)
{
	for (unsigned int n = 0; n < size; n++) {
		to[n] = '\0';
		if (*text && n < size - 1)
			to[n] = *text++;
		if (to[n] == '#')
			to[n] = digit;
	}
}

void topa_refuse(struct ipt_refusal *refusal, const char *field, unsigned int index,
		 const char *reason)
{
	copy_text(refusal->field, sizeof(refusal->field), field, (char)('0' + index));
	copy_text(refusal->reason, sizeof(refusal->reason), reason, '#');
}

static void refuse(struct check *c, enum topa_verdict verdict, const char *field,
		   const char *reason)
{
	if (c->verdict != TOPA_ACCEPTED)
		return;
	c->verdict = verdict;
	topa_refuse(&c->config->refusal, field, c->index, reason);
}

static void invalid_if(struct check *c, bool wrong, const char *field, const char *reason)
{
	if (wrong)
		refuse(c, TOPA_INVALID, field, reason);
}

static bool is_power_in(__u64 value, __u64 least, __u64 most)
{
	return value >= least && value <= most && !(value & (value - 1));
}

static void check_flags(struct check *c)
{
	const struct ipt_config *config = c->config;
	__u32 unknown = config->flags;

	for (unsigned int n = 0; n < FLAG_COUNT; n++)
		unknown &= ~flags[n].flag;
	invalid_if(c, unknown, "flags", "has an unknown bit");
	invalid_if(c, !(config->flags & (IPT_TRACE_USER | IPT_TRACE_KERNEL)), "flags",
		   "needs IPT_TRACE_USER, IPT_TRACE_KERNEL or both");
	invalid_if(c,
		   (config->flags & IPT_TRACE_PTWRITE_FUP) && !(config->flags & IPT_TRACE_PTWRITE),
		   "flags", "IPT_TRACE_PTWRITE_FUP needs IPT_TRACE_PTWRITE");
	invalid_if(c,
		   (config->flags & IPT_TRACE_SWITCH_COUNTS) &&
			   !(config->flags & IPT_TRACE_SWITCHES),
		   "flags", "IPT_TRACE_SWITCH_COUNTS needs IPT_TRACE_SWITCHES");
	for (unsigned int n = 0; n < FLAG_COUNT; n++)
		if ((config->flags & flags[n].flag) &&
		    (flags[n].needs & ~(__u64)c->caps->cpu_features))
			refuse(c, TOPA_UNSUPPORTED, "flags", flags[n].lacking);
	invalid_if(c, config->mode > IPT_MODE_SNAPSHOT, "mode", "is unknown");
	invalid_if(c, config->mode == IPT_MODE_LOSSLESS && (config->flags & IPT_TRACE_KERNEL),
		   "mode", "lossless tracing cannot hold the kernel");
	if (config->mode == IPT_MODE_LOSSLESS && !(c->caps->cpu_features & IPT_CPU_TOPA_MULTI))
		refuse(c, TOPA_UNSUPPORTED, "mode",
		       "IPT_MODE_LOSSLESS: this CPU's ToPA tables hold one region, so it has no reserve");
	invalid_if(c, config->cr3 && !(config->flags & IPT_TRACE_CR3), "cr3",
		   "needs IPT_TRACE_CR3");
	invalid_if(c, config->cr3 >> c->caps->physical_bits, "cr3", "is not a physical address");
	invalid_if(c, config->reserved[0] || config->reserved[1], "reserved", "must be zero");
}

static void check_ring(struct check *c)
{
	const struct ipt_config *config = c->config;
	__u64 ring = config->ring_size, region = config->region_size;

	if (!ring)
		ring = IPT_DEFAULT_RING_SIZE;
	if (!region)
		region = IPT_MIN_REGION_SIZE;
	invalid_if(c, !is_power_in(region, IPT_MIN_REGION_SIZE, IPT_MAX_REGION_SIZE), "region_size",
		   "must be a power of two from 4 KiB to 4 MiB");
	invalid_if(c, ring % region, "ring_size",
		   "must be a multiple of the region size, 4 KiB at least");
	invalid_if(c, ring / region < IPT_MIN_REGIONS, "ring_size",
		   "must hold four regions, so 16 KiB at least");
	invalid_if(c, ring > IPT_MAX_RING_SIZE, "ring_size", "must be at most 16 GiB");
	invalid_if(c, config->watermark > ring, "watermark", "is larger than the ring");
	invalid_if(c, config->first_position >> 62, "first_position", "must be below 2^62");
	invalid_if(c,
		   config->event_count &&
			   !is_power_in(config->event_count, IPT_MIN_EVENTS, IPT_MAX_EVENTS),
		   "event_count", "must be 0 or a power of two from 8 to 2^20");
	invalid_if(c, !config->event_count && (config->flags & IPT_TRACE_SWITCHES), "event_count",
		   "IPT_TRACE_SWITCHES needs an event ring");
}

static void check_rate(struct check *c, const char *field, __u32 value, bool in_use, __u32 offered)
{
	invalid_if(c, value > 15, field, "must be at most 15");
	invalid_if(c, value && !in_use, field, "its packets are not enabled");
	if (in_use && value <= 15 && !(offered & TOPA_BIT(value)))
		refuse(c, TOPA_UNSUPPORTED, field, "this CPU does not offer that value");
}

static bool is_canonical(const struct check *c, __u64 address)
{
	__u64 top = address >> (c->caps->virtual_bits - 1);

	return !top || top == ~0ULL >> (c->caps->virtual_bits - 1);
}

static bool is_in_file(const struct ipt_range *range)
{
	return range->type == IPT_RANGE_FILTER_IN_FILE || range->type == IPT_RANGE_STOP_IN_FILE;
}

static void check_range(struct check *c, const struct ipt_range *range)
{
	if (c->index >= c->config->range_count) {
		invalid_if(c, range->first || range->last || range->type || range->reserved,
			   "ranges[#]", "lies beyond range_count, so must be zero");
		return;
	}
	invalid_if(c, range->type < IPT_RANGE_FILTER || range->type > IPT_RANGE_STOP_IN_FILE,
		   "ranges[#].type", "is unknown");
	invalid_if(c, is_in_file(range) && (range->first || range->last), "ranges[#].type",
		   "is for a range in a file, which has no addresses");
	invalid_if(c, range->reserved, "ranges[#].reserved", "must be zero");
	invalid_if(c, !is_canonical(c, range->first), "ranges[#].first",
		   "is not a canonical address");
	invalid_if(c, !is_canonical(c, range->last), "ranges[#].last",
		   "is not a canonical address");
	invalid_if(c, range->first > range->last, "ranges[#].first", "lies above the last address");
}

enum topa_verdict topa_config_check(struct ipt_config *config, const struct ipt_caps *caps)
{
	struct check c = { .config = config, .caps = caps };

	check_flags(&c);
	check_ring(&c);
	check_rate(&c, "mtc_period", config->mtc_period, config->flags & IPT_TRACE_MTC,
		   caps->mtc_periods);
	check_rate(&c, "cyc_threshold", config->cyc_threshold, config->flags & IPT_TRACE_CYC,
		   caps->cyc_thresholds);
	check_rate(&c, "psb_period", config->psb_period, config->psb_period, caps->psb_periods);
	invalid_if(&c, config->range_count > IPT_MAX_RANGES, "range_count", "must be at most 4");
	if (config->range_count > caps->range_count)
		refuse(&c, TOPA_UNSUPPORTED, "range_count", "this CPU has fewer address ranges");
	for (; c.index < IPT_MAX_RANGES; c.index++)
		check_range(&c, &config->ranges[c.index]);
	return c.verdict;
}

void topa_config_encode(const struct ipt_config *config, struct topa_filter *filter)
{
	*filter = (struct topa_filter){
		.ctl = TOPA_CTL_TRACE_EN | CTL_TOPA | CTL_BRANCH_EN |
		       (__u64)config->mtc_period << CTL_MTC_FREQ_SHIFT |
		       (__u64)config->cyc_threshold << CTL_CYC_THRESH_SHIFT |
		       (__u64)config->psb_period << CTL_PSB_FREQ_SHIFT,
		.cr3 = config->cr3 & ~CR3_IGNORED_BITS,
		.range_count = config->range_count,
	};
	for (unsigned int n = 0; n < FLAG_COUNT; n++)
		if (config->flags & flags[n].flag)
			filter->ctl ^= flags[n].ctl;
	for (unsigned int n = 0; n < config->range_count; n++) {
		const struct ipt_range *range = &config->ranges[n];
		bool stops = range->type == IPT_RANGE_STOP || range->type == IPT_RANGE_STOP_IN_FILE;

		/* These two IPT_RANGE_ values are those of ADDRn_CFG. */
		filter->ctl |= (__u64)(stops ? IPT_RANGE_STOP : IPT_RANGE_FILTER)
			       << CTL_ADDR_CFG_SHIFT(n);
		filter->ranges[n][0] = is_in_file(range) ? IPT_UNMAPPED : range->first;
		filter->ranges[n][1] = is_in_file(range) ? IPT_UNMAPPED : range->last;
		filter->ranges_in_files |= is_in_file(range) << n;
		filter->has_stop_range |= stops;
	}
}

__u64 topa_region_size_for(__u64 ring_size)
{
	__u64 size = PREFERRED_REGION_LIMIT;

	while (size > IPT_MIN_REGION_SIZE &&
	       (ring_size % size || ring_size / size < PREFERRED_REGIONS))
		size /= 2;
	return size;
}
