// SPDX-License-Identifier: GPL-2.0-or-later
/* The clocks, and when TSC, TMA, MTC, CYC and CBR packets are due. */
#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "clock.h"
#include "unit.h"

/*
 * The host can take a guest CPU away for any time. A pause of more MTC periods
 * than this is reported as a stopped clock.
 */
#define LONGEST_MTC_RUN 32

static uint64_t scale_up(uint64_t value, uint32_t times, uint32_t over)
{
	return ((__uint128_t)value * times + over - 1) / over;
}

int64_t pt_crystal_from_ns(int64_t ns)
{
	return muldiv64(ns, pt_profile()->crystal_hz, NANOSECONDS_PER_SECOND);
}

int64_t pt_crystal_to_ns(int64_t ticks)
{
	return scale_up(ticks, NANOSECONDS_PER_SECOND, pt_profile()->crystal_hz);
}

uint64_t pt_tsc(void)
{
	const struct pt_profile *p = pt_profile();
	uint64_t hz = (uint64_t)p->crystal_hz * p->tsc_numerator / p->tsc_denominator;

	return muldiv64(qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL), hz / 1000,
			NANOSECONDS_PER_SECOND / 1000);
}

static uint64_t crystal_at(const struct pt_unit *u, uint64_t tsc)
{
	return muldiv64(tsc, u->profile->tsc_denominator, u->profile->tsc_numerator);
}

static uint64_t tsc_at(const struct pt_unit *u, uint64_t crystal)
{
	return scale_up(crystal, u->profile->tsc_numerator, u->profile->tsc_denominator);
}

static uint64_t mtc_at(const struct pt_unit *u, uint64_t tsc)
{
	return crystal_at(u, tsc) >> CTL_MTC_FREQ(u->regs.ctl);
}

static uint64_t cycles_at(const struct pt_unit *u, uint64_t tsc)
{
	return muldiv64(tsc, u->profile->core_ratio, u->profile->base_ratio);
}

void pt_timing_cyc(struct pt_unit *u)
{
	uint64_t threshold = BIT_ULL(CTL_CYC_THRESH(u->regs.ctl)) / 2;
	uint64_t cycles;

	if (!(u->regs.ctl & CTL_CYC_EN))
		return;
	cycles = cycles_at(u, u->timing.now) - u->timing.cycles;
	if (cycles < MAX(threshold, 1))
		return;
	u->timing.cycles += cycles;
	pt_packet_cyc(u, cycles);
}

void pt_timing_start(struct pt_unit *u)
{
	u->timing.observed = pt_tsc();
	u->timing.now = u->timing.observed;
	u->timing.mtc = mtc_at(u, u->timing.now);
	u->timing.cycles = cycles_at(u, u->timing.now);
	u->timing.asleep = false;
}

static bool keeps_time(const struct pt_unit *u)
{
	return u->regs.ctl & (CTL_MTC_EN | CTL_CYC_EN);
}

void pt_timing_report(struct pt_unit *u)
{
	uint64_t ctl = u->regs.ctl, crystal;

	if (!keeps_time(u))
		u->timing.now = pt_tsc();
	if (ctl & CTL_TSC_EN) {
		pt_timing_cyc(u);
		pt_packet_flush(u);
		pt_log_time(u);
		pt_packet_tsc(u, u->timing.now + u->env->tsc_offset);
	}
	if ((ctl & CTL_TSC_EN) && (ctl & CTL_MTC_EN)) {
		crystal = crystal_at(u, u->timing.now);
		pt_packet_tma(u, crystal, u->timing.now - tsc_at(u, crystal));
	}
	pt_packet_cbr(u, u->profile->core_ratio);
}

static void report_mtc(struct pt_unit *u)
{
	uint64_t crystal = ++u->timing.mtc << CTL_MTC_FREQ(u->regs.ctl);

	u->timing.now = tsc_at(u, crystal);
	pt_timing_cyc(u);
	pt_packet_flush(u);
	pt_log_time(u);
	pt_packet_mtc(u, u->timing.mtc);
}

static uint64_t mtcs_due(const struct pt_unit *u)
{
	if (!(u->regs.ctl & CTL_MTC_EN))
		return 0;
	return mtc_at(u, u->timing.observed) - u->timing.mtc;
}

void pt_timing_observe(struct pt_unit *u)
{
	if (keeps_time(u))
		u->timing.observed = pt_tsc();
	if (u->timing.asleep || mtcs_due(u) > LONGEST_MTC_RUN) {
		pt_timing_start(u);
		pt_timing_report(u);
	}
}

void pt_timing_advance(struct pt_unit *u)
{
	for (uint64_t due = mtcs_due(u); due; due--)
		report_mtc(u);
	u->timing.now = u->timing.observed;
}
