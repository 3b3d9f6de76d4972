// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The clock, on packets whose times follow from Intel's manual by arithmetic. */
#include <errno.h>
#include <stdlib.h>

#include "lib/pt/clock.h"
#include "lib/pt/timebase.h"
#include "../check.h"

static struct ipt_clock clock_state;
static enum ipt_clock_news news;

static void start_clock(uint32_t numerator, uint32_t denominator, uint32_t mtc_period)
{
	clock_state = (struct ipt_clock){ .settings = { .tsc_numerator = numerator,
							.tsc_denominator = denominator,
							.has_mtc_period = true,
							.mtc_period = mtc_period } };
}

static uint64_t after(enum ipt_packet_type type, uint64_t payload)
{
	news = ipt_clock_step(&clock_state,
			      &(struct ipt_packet){ .type = type, .payload = payload });
	return clock_state.tsc;
}

static uint64_t after_tma(uint64_t crystal, uint64_t fast_counter)
{
	return after(PACKET_TMA, crystal | fast_counter << 24);
}

TEST(mtcs_count_from_the_crystal_edge_before_the_tma)
{
	/* An MTC every 8 crystal ticks of 100 TSC ticks each. */
	start_clock(200, 2, 3);
	CHECK_EQ(after(PACKET_TSC, 1000000), 1000000);
	CHECK_EQ(after_tma(0x17ed, 40), 1000000);
	/* The crystal is at 0x17f0, three ticks on. */
	CHECK_EQ(after(PACKET_MTC, 0xfe), 1000260);
	CHECK_EQ(after(PACKET_TNT_8, 1), 1000260);
	CHECK_EQ(after(PACKET_MTC, 0xff), 1001060);
	CHECK_EQ(after(PACKET_MTC, 0x00), 1001860);
	/* Four were dropped. */
	CHECK_EQ(after(PACKET_MTC, 0x05), 1005860);
}

TEST(an_mtc_can_hold_crystal_bits_that_the_tma_lacks)
{
	start_clock(10, 1, 9);
	after(PACKET_TSC, 5000);
	/* The crystal is at 0x1fdf0, and its bit 16 is not in the packet. */
	after_tma(0xfdf0, 0x100);
	CHECK_EQ(after(PACKET_MTC, 0xff), 5000);
	CHECK_EQ(clock_state.known_tsc, 4904);
	CHECK_EQ(after(PACKET_MTC, 0x00), 10024);
	/* 129 periods are more than 16 bits of crystal. */
	CHECK_EQ(after(PACKET_MTC, 0x81), 670504);
}

TEST(a_fractional_ratio_does_not_drift)
{
	start_clock(250, 3, 0);
	after(PACKET_TSC, 1000);
	after_tma(0, 0);
	CHECK_EQ(after(PACKET_MTC, 1), 1083);
	for (unsigned int tick = 2; tick <= 3000; tick++)
		after(PACKET_MTC, tick % 256);
	CHECK_EQ(clock_state.tsc, 251000);
}

TEST(an_mtc_needs_a_tsc_its_tma_and_a_ratio)
{
	start_clock(100, 1, 0);
	after_tma(0, 0);
	CHECK_EQ(after(PACKET_MTC, 1), 0);
	after(PACKET_TSC, 1000);
	after_tma(1, 0);
	CHECK_EQ(after(PACKET_MTC, 2), 1100);
	after(PACKET_TSC, 9000);
	CHECK_EQ(after(PACKET_MTC, 3), 9000);
	start_clock(0, 0, 0);
	after(PACKET_TSC, 1000);
	after_tma(0, 0);
	CHECK_EQ(after(PACKET_MTC, 1), 1000);
}

/* An MTC every 1,000 ticks; MTC 1 is due at 101,000. */
static void start_at_100000(uint32_t nominal_ratio)
{
	start_clock(1000, 1, 0);
	clock_state.settings.nominal_ratio = nominal_ratio;
	after(PACKET_TSC, 100000);
	after_tma(0, 0);
}

/* Passes the MTC @payload, behind which lie a PAD and a PSB+ that has the time @tsc. */
static uint64_t after_mtc_before_psb(uint64_t payload, uint64_t tsc)
{
	uint8_t rest[1 + 16 + 8] = { [17] = 0x19 };
	struct ipt_packet_reader reader = { .data = rest, .size = sizeof(rest) };

	for (int n = 0; n < 16; n++)
		rest[1 + n] = n % 2 ? 0x82 : 0x02;
	for (int n = 0; n < 7; n++)
		rest[18 + n] = tsc >> 8 * n;
	news = ipt_clock_read(&clock_state,
			      &(struct ipt_packet){ .type = PACKET_MTC, .payload = payload },
			      &reader);
	return clock_state.tsc;
}

TEST(an_mtc_that_leads_into_an_enable_takes_its_laps_from_the_psb)
{
	start_at_100000(0);
	after(PACKET_MTC, 1);
	CHECK_EQ(after_mtc_before_psb(1083 % 256, 1183040), 1183000);
	CHECK_EQ(news, CLOCK_RESUMED);
	CHECK_EQ(clock_state.counts.mtc_dropped, 0);
	/* These are the last before a pause: one in its turn, and one after some were dropped. */
	CHECK_EQ(after_mtc_before_psb(1084 % 256, 1184040 + 256000), 1184000);
	CHECK_EQ(after_mtc_before_psb(1090 % 256, 2000000), 1190000);
	CHECK_EQ(news, CLOCK_STEADY);
}

static void pass_period(uint64_t cycles, uint64_t mtc)
{
	after(PACKET_CYC, cycles);
	after(PACKET_MTC, mtc);
}

TEST(packets_that_cannot_be_used_are_counted_by_reason)
{
	start_clock(100, 1, 0);
	after(PACKET_CYC, 5);
	after(PACKET_MTC, 1);
	after(PACKET_TSC, 1000);
	after(PACKET_MTC, 2);
	CHECK_EQ(after(PACKET_CYC, 5), 1000);
	after(PACKET_CYC, 5);
	CHECK_EQ(clock_state.counts.mtc_without_tma, 2);
	CHECK_EQ(clock_state.counts.cyc_without_tsc, 1);
	CHECK_EQ(clock_state.counts.cyc_without_ratio, 2);
	clock_state.settings.has_mtc_period = false;
	after_tma(0, 0);
	after(PACKET_MTC, 3);
	CHECK_EQ(clock_state.counts.mtc_without_settings, 1);
}

TEST(cycles_go_by_two_mtcs_or_else_by_the_cbr_or_else_by_the_callers_ratio)
{
	start_at_100000(20);
	clock_state.settings.cycle_ratio = 3;
	CHECK_EQ(after(PACKET_CYC, 10), 100030);
	after(PACKET_CBR, 40);
	CHECK_EQ(after(PACKET_CYC, 100), 100080);
	pass_period(1800, 1);
	CHECK_EQ(after(PACKET_CYC, 100), 101050);
	/* 1,920 cycles in 1,000 ticks, where the CBR has promised 2,000. */
	pass_period(1820, 2);
	CHECK_EQ(after(PACKET_CYC, 961), 102500);
	after(PACKET_CBR, 10);
	/* The cycles of the first CYC may all have run before the change. */
	CHECK_EQ(after(PACKET_CYC, 96), 102550);
	CHECK_EQ(after(PACKET_CYC, 100), 102750);
}

/* The CBR promises 1,000 cycles in a period. Gives the time of 100 more after a period of @cycles. */
static uint64_t after_first_sample(uint64_t cycles)
{
	start_at_100000(10);
	after(PACKET_CBR, 10);
	pass_period(1000, 1);
	pass_period(cycles, 2);
	return after(PACKET_CYC, 100);
}

TEST(only_a_first_sample_of_far_shorter_cycles_needs_no_second)
{
	CHECK_EQ(after_first_sample(250), 102100);
	after_first_sample(1900);
	CHECK_EQ(clock_state.cyc_tsc, 102100);
	after_first_sample(2100);
	CHECK_EQ(clock_state.cyc_tsc, 102047);
}

TEST(tsc_packets_calibrate_nothing)
{
	start_clock(0, 0, 0);
	for (uint64_t tsc = 1000; tsc <= 5000; tsc += 1000) {
		after(PACKET_PSB, 0);
		after(PACKET_TSC, tsc);
		after(PACKET_PSBEND, 0);
		CHECK_EQ(after(PACKET_CYC, 500), tsc);
	}
	CHECK_EQ(clock_state.counts.cyc_without_ratio, 5);
}

TEST(a_sleep_between_two_mtcs_is_left_out_of_the_calibration)
{
	start_at_100000(0);
	pass_period(4000, 1);
	pass_period(4000, 2);
	after(PACKET_CYC, 400);
	CHECK_EQ(after(PACKET_TSC, 900500), 900500);
	CHECK_EQ(news, CLOCK_SLEPT);
	after_tma(800, 500);
	pass_period(2000, 801 % 256);
	CHECK_EQ(after(PACKET_CYC, 400), 901100);
}

TEST(calibration_starts_afresh_behind_an_ovf)
{
	start_at_100000(0);
	pass_period(4000, 1);
	pass_period(4000, 2);
	after(PACKET_OVF, 0);
	clock_state.counts.cyc_without_ratio = 0;
	CHECK_EQ(after(PACKET_CYC, 400), 102000);
	pass_period(100, 9);
	pass_period(2000, 10);
	CHECK_EQ(clock_state.counts.cyc_without_ratio, 3);
	CHECK_EQ(clock_state.counts.mtc_dropped, 6);
	CHECK_EQ(after(PACKET_CYC, 400), 110200);
}

TEST(fast_cycles_wait_for_their_mtc_and_go_on_past_a_dropped_one)
{
	start_at_100000(10);
	after(PACKET_CBR, 10);
	CHECK_EQ(after(PACKET_CYC, 1100), 101000);
	CHECK_EQ(after(PACKET_MTC, 1), 101000);
	CHECK_EQ(after(PACKET_CYC, 3600), 104600);
	CHECK_EQ(after(PACKET_CYC, 400), 105000);
	CHECK_EQ(after(PACKET_MTC, 5), 105000);
}

/* A cycle took one tick and now takes four. These 100 may have ended at up to 100,400. */
static void span_a_frequency_change(void)
{
	start_at_100000(40);
	after(PACKET_CBR, 40);
	after(PACKET_CBR, 10);
	CHECK_EQ(after(PACKET_CYC, 100), 100100);
}

TEST(cycles_that_may_be_behind_hardly_wait_for_a_dropped_mtc)
{
	span_a_frequency_change();
	CHECK_EQ(after(PACKET_CYC, 250), 101000);
	CHECK_EQ(after(PACKET_CYC, 25), 101200);
}

TEST(cycles_that_may_be_behind_go_on_from_the_tsc_of_a_psb)
{
	span_a_frequency_change();
	after(PACKET_PSB, 0);
	after(PACKET_TSC, 100400);
	after_tma(0, 400);
	after(PACKET_PSBEND, 0);
	CHECK_EQ(after(PACKET_CYC, 25), 100500);
}

TEST(a_tsc_that_has_slipped_past_an_mtc_costs_no_lap_and_no_step_back)
{
	start_at_100000(10);
	after(PACKET_CBR, 10);
	after(PACKET_CYC, 900);
	after(PACKET_PSB, 0);
	after(PACKET_TSC, 102100);
	after_tma(2, 100);
	after(PACKET_PSBEND, 0);
	CHECK_EQ(after(PACKET_MTC, 1), 102100);
	CHECK_EQ(after(PACKET_MTC, 2), 102100);
	CHECK_EQ(after(PACKET_MTC, 3), 103000);
	/* The other way: it is a little earlier than the MTC before it. */
	after(PACKET_PSB, 0);
	CHECK_EQ(after(PACKET_TSC, 102900), 103000);
	CHECK_EQ(news, CLOCK_STEADY);
}

TEST(a_tsc_that_runs_backwards_is_reported_and_one_that_wraps_is_not)
{
	start_clock(0, 0, 0);
	clock_state.settings.reference = 0x03ffffffff000000;
	CHECK_EQ(after(PACKET_TSC, 0xfffffffffffff0), 0x03fffffffffffff0);
	CHECK_EQ(after(PACKET_TSC, 0x10), 0x0400000000000010);
	CHECK_EQ(news, CLOCK_STEADY);
	CHECK_EQ(after(PACKET_TSC, 0xffffffffffffff), 0x03ffffffffffffff);
	CHECK_EQ(news, CLOCK_WENT_BACK);
}

static void check_tsc_after_damage(uint64_t reference, uint64_t damaged)
{
	context("reference %#lx, damaged TSC %#lx", reference, damaged);
	start_clock(0, 0, 0);
	clock_state.settings.reference = reference;
	after(PACKET_TSC, 0x1000002000);
	after(PACKET_TSC, damaged);
	CHECK_EQ(after(PACKET_TSC, 0x1000003000), reference + 0x3000);
}

TEST(a_damaged_tsc_does_not_spoil_the_next)
{
	for (uint64_t top = 1; top < 256; top++) {
		check_tsc_after_damage(0x0300001000000000, top << 48 | 0x1000001000);
		check_tsc_after_damage(0x1000000000, top << 48 | 0x1000001000);
		check_tsc_after_damage(0x1000000000, top << 48 | 0xffffffffffff);
	}
}

TEST(trace_can_begin_months_before_the_reference)
{
	start_clock(0, 0, 0);
	clock_state.settings.reference = 0x90ULL << 48;
	CHECK_EQ(after(PACKET_TSC, 0x1000), 0x1000);
	CHECK_EQ(after(PACKET_TSC, 0x90ULL << 48), 0x90ULL << 48);
}

TEST(a_pause_of_days_can_span_the_wrap)
{
	start_clock(0, 0, 0);
	clock_state.settings.reference = 0xfffffffffffc18;
	after(PACKET_TSC, 0xfffffffffffc18);
	CHECK_EQ(after(PACKET_TSC, 1ULL << 49), 1ULL << 56 | 1ULL << 49);
	CHECK_EQ(news, CLOCK_STEADY);
}

TEST(a_live_clock_goes_on_at_a_psb_that_has_cut_a_packet_short)
{
	/* A TSC packet lacks four of its seven bytes. A PSB and a TSC of 0x5000 follow. */
	uint8_t trace[4 + PSB_SIZE + 8] = { TSC_HEADER, 1,   2, 3, [4 + PSB_SIZE] = TSC_HEADER,
					    0,		0x50 };
	struct iptdev_span span = { trace, sizeof(trace), 100 };
	struct iptdev_clock *clock;
	struct iptdev_time time;

	for (size_t n = 0; n < PSB_SIZE; n++)
		trace[4 + n] = n % 2 ? 0x82 : 0x02;
	CHECK_EQ(iptdev_clock_open(&clock, &(struct ipt_caps){ .tsc_khz = 1000000 },
				   &(struct ipt_config){}, 0),
		 0);
	CHECK_EQ(iptdev_clock_next(clock, &span, &time), -EILSEQ);
	CHECK_EQ(span.position, 104);
	CHECK_EQ(iptdev_clock_next(clock, &span, &time), 1);
	/* The top bits are those of this machine's own TSC. */
	CHECK_EQ(time.tsc << (64 - TSC_BITS) >> (64 - TSC_BITS), 0x5000);
	CHECK_EQ(iptdev_clock_next(clock, &span, &time), 0);
	iptdev_clock_close(clock);
}

TEST(nanoseconds_follow_the_pairs_and_beyond_them_the_frequency)
{
	struct ipt_timebase base = { .tsc_khz = 2000000 };

	CHECK_EQ(ipt_timebase_ns(&base, 1ULL << 62), 1ULL << 61);
	CHECK_EQ(ipt_timebase_add(&base, (struct ipt_time_pair){ 10000, 70000 }), 0);
	CHECK_EQ(ipt_timebase_add(&base, (struct ipt_time_pair){ 9000, 80000 }), 0);
	CHECK_EQ(ipt_timebase_add(&base, (struct ipt_time_pair){ 20000, 76000 }), 0);
	CHECK_EQ(ipt_timebase_ns(&base, 8000), 69000);
	CHECK_EQ(ipt_timebase_ns(&base, 15000), 73000);
	CHECK_EQ(ipt_timebase_ns(&base, 22000), 77000);
	CHECK_EQ(ipt_timebase_tsc(&base, 73000), 15000);
	free(base.pairs);
	base = (struct ipt_timebase){};
	ipt_timebase_set_perf(&base, -1000ULL, 1U << 30, 31);
	CHECK_EQ(base.tsc_khz, 2000000);
	CHECK_EQ(ipt_timebase_ns(&base, 6000), 2000);
	CHECK_EQ(ipt_timebase_tsc(&base, 2000), 6000);
}
