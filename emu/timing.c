// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps the TSC, the crystal clock and the core clock, and decides when TSC, TMA, MTC, CYC and CBR
 * packets are due (SDM, "Tracking Time" and "Cycle-Accurate Mode").
 */
#include "qemu/osdep.h"
#include "qemu/seqlock.h"
#include "qemu/timer.h"
#include "sysemu/cpu-timers.h"
#include "softmmu/timers-state.h"
#include "clock.h"
#include "control.h"
#include "log.h"
#include "packet.h"
#include "profile.h"
#include "timing.h"

/*
 * The host can take a guest CPU away for any time. A pause of more MTC periods
 * than this is reported as a stopped clock.
 */
#define LONGEST_MTC_RUN 32

/* This many TSC ticks are taken to pass from the write that sets TraceEn to the first PSB. */
#define ENABLE_TICKS 256

/* A ONE_IN says how often a fault strikes, in branches or MTCs. The others limit its size. */
#define FREQUENCY_ONE_IN 2000
#define LOWEST_RATIO 8
#define SLEEP_ONE_IN 5000
#define LONGEST_SLEEP 600 /* MTC periods */
#define DROP_ONE_IN 8
#define LONGEST_DROP 8
#define LONGEST_SLIP 0x1000 /* TSC ticks */

static uint64_t scale_rounding_up(uint64_t value, uint32_t times, uint32_t over)
{
	return ((__uint128_t)value * times + over - 1) / over;
}

int64_t pt_crystal_from_ns(int64_t ns)
{
	return muldiv64(ns, pt_profile()->crystal_hz, NANOSECONDS_PER_SECOND);
}

int64_t pt_crystal_to_ns(int64_t ticks)
{
	return scale_rounding_up(ticks, NANOSECONDS_PER_SECOND, pt_profile()->crystal_hz);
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
	return scale_rounding_up(crystal, u->profile->tsc_numerator, u->profile->tsc_denominator);
}

static uint64_t mtc_at(const struct pt_unit *u, uint64_t tsc)
{
	return crystal_at(u, tsc) >> CTL_MTC_FREQ(u->regs.ctl);
}

static uint64_t mtc_period(const struct pt_unit *u)
{
	return tsc_at(u, BIT_ULL(CTL_MTC_FREQ(u->regs.ctl)));
}

static uint64_t cycles_at(const struct pt_unit *u, uint64_t tsc)
{
	return muldiv64(tsc, u->timing.ratio, u->profile->base_ratio);
}

static void run_until(struct pt_unit *u, uint64_t tsc)
{
	u->timing.cycles += cycles_at(u, tsc) - cycles_at(u, u->timing.now);
	u->timing.now = tsc;
}

/* Log the next packet's time. The partial TNT goes first, so that the offset is that packet's. */
static void log_next(struct pt_unit *u, const char *packet)
{
	pt_packet_flush(u);
	pt_log_time(u, packet);
}

void pt_timing_cyc(struct pt_unit *u)
{
	uint64_t threshold = BIT_ULL(CTL_CYC_THRESH(u->regs.ctl)) / 2;

	if (!(u->regs.ctl & CTL_CYC_EN) || u->timing.cycles < MAX(threshold, 1))
		return;
	log_next(u, "cyc");
	pt_packet_cyc(u, u->timing.cycles);
	u->timing.cycles = 0;
}

/* Skip to the present. The time since the last packet counts neither MTCs nor cycles. */
static void restart_clocks(struct pt_unit *u)
{
	u->timing.observed = pt_tsc();
	u->timing.now = u->timing.observed;
	u->timing.mtc = mtc_at(u, u->timing.now);
	u->timing.mtcs_to_drop = 0;
	u->timing.asleep = false;
}

void pt_timing_start(struct pt_unit *u)
{
	u->timing.before_start = u->timing.now;
	restart_clocks(u);
	u->timing.cycles = 0;
	if (!u->timing.ratio || !pt_has_fault(u, FAULT_FREQUENCY_CHANGE))
		u->timing.ratio = u->profile->core_ratio;
}

static bool has_fine_timing(const struct pt_unit *u)
{
	return u->regs.ctl & (CTL_MTC_EN | CTL_CYC_EN);
}

static void report_ratio(struct pt_unit *u)
{
	log_next(u, "cbr");
	pt_packet_cbr(u, u->timing.ratio);
}

/*
 * Return the ticks by which the slipped-tsc fault moves a TSC and its TMA. A real CPU reads both at
 * one moment, which can be earlier or later than their place in the trace.
 */
static int64_t choose_slip(struct pt_unit *u)
{
	int64_t ticks = LONGEST_SLIP;

	if (!pt_inject(u, FAULT_SLIPPED_TSC, 2))
		return 0;
	if (u->regs.ctl & CTL_MTC_EN)
		ticks = MIN(ticks, mtc_period(u) / 2);
	ticks = 1 + pt_random(u, ticks);
	return pt_random(u, 2) ? ticks : -ticks;
}

void pt_timing_report(struct pt_unit *u, bool may_slip)
{
	uint64_t ctl = u->regs.ctl, tsc, crystal;

	if (!has_fine_timing(u))
		u->timing.now = u->timing.observed = pt_tsc();
	if (ctl & CTL_TSC_EN) {
		tsc = u->timing.now + (may_slip ? choose_slip(u) : 0);
		crystal = crystal_at(u, tsc);
		pt_timing_cyc(u);
		log_next(u, "tsc");
		pt_packet_tsc(u, tsc + u->env->tsc_offset);
		if (ctl & CTL_MTC_EN)
			pt_packet_tma(u, crystal, tsc - tsc_at(u, crystal));
	}
	report_ratio(u);
}

static void report_mtc(struct pt_unit *u)
{
	struct pt_timing *t = &u->timing;

	run_until(u, tsc_at(u, ++t->mtc << CTL_MTC_FREQ(u->regs.ctl)));
	if (!t->mtcs_to_drop && pt_inject(u, FAULT_DROPPED_MTC, DROP_ONE_IN))
		t->mtcs_to_drop = pt_random(u, 2) ? 1 : 2 + pt_random(u, LONGEST_DROP - 1);
	if (t->mtcs_to_drop) {
		t->mtcs_to_drop--;
		return;
	}
	pt_timing_cyc(u);
	log_next(u, "mtc");
	pt_packet_mtc(u, t->mtc);
}

void pt_timing_lead_in(struct pt_unit *u)
{
	struct pt_timing *t = &u->timing;
	uint64_t tick = tsc_at(u, t->mtc << CTL_MTC_FREQ(u->regs.ctl)), now = t->now;
	/* The crystal's tick must have come during the enable, and so be in no earlier MTC. */
	bool has_mtc = (u->regs.ctl & CTL_MTC_EN) && now - tick < ENABLE_TICKS &&
		       tick > t->before_start;

	/* Both packets are logged at that tick, which came before now. */
	if (has_mtc)
		t->now = tick;
	if ((u->regs.ctl & CTL_CYC_EN) && pt_random(u, 2)) {
		log_next(u, "cyc");
		pt_packet_cyc(u, 0);
	}
	if (has_mtc) {
		log_next(u, "mtc");
		pt_packet_mtc(u, t->mtc);
	}
	t->now = now;
}

static uint64_t mtcs_due(const struct pt_unit *u)
{
	if (!(u->regs.ctl & CTL_MTC_EN))
		return 0;
	return mtc_at(u, u->timing.observed) - u->timing.mtc;
}

void pt_timing_wake(struct pt_unit *u)
{
	restart_clocks(u);
	pt_timing_report(u, false);
}

void pt_timing_read_clock(struct pt_unit *u)
{
	if (has_fine_timing(u))
		u->timing.observed = pt_tsc();
	if (u->timing.asleep || mtcs_due(u) > LONGEST_MTC_RUN)
		pt_timing_wake(u);
}

void pt_timing_advance(struct pt_unit *u)
{
	for (uint64_t due = mtcs_due(u); due; due--)
		report_mtc(u);
	run_until(u, u->timing.observed);
}

/* Make @ns pass on the guest's own clocks. Under -icount, this is how QEMU skips idle time. */
static void let_time_pass(int64_t ns)
{
	if (!icount_enabled()) {
		g_usleep(DIV_ROUND_UP(ns, SCALE_US));
		return;
	}
	seqlock_write_lock(&timers_state.vm_clock_seqlock, &timers_state.vm_clock_lock);
	qatomic_set_i64(&timers_state.qemu_icount_bias, timers_state.qemu_icount_bias + ns);
	seqlock_write_unlock(&timers_state.vm_clock_seqlock, &timers_state.vm_clock_lock);
}

void pt_timing_inject_faults(struct pt_unit *u)
{
	uint64_t periods;

	if (pt_inject(u, FAULT_FREQUENCY_CHANGE, FREQUENCY_ONE_IN)) {
		u->timing.ratio =
			LOWEST_RATIO + pt_random(u, u->profile->core_ratio - LOWEST_RATIO + 1);
		report_ratio(u);
	}
	/* Sleeps in the kernel could take longer than its timer's period, for ever. */
	if (!(u->env->hflags & HF_CPL_MASK) || !pt_inject(u, FAULT_SLEEP, SLEEP_ONE_IN))
		return;
	periods = 2 + pt_random(u, LONGEST_SLEEP - 1);
	let_time_pass(pt_crystal_to_ns(periods << CTL_MTC_FREQ(u->regs.ctl)));
	pt_timing_wake(u);
}
