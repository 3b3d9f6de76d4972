/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When timing packets are due. */
#ifndef PT_TIMING_H
#define PT_TIMING_H

#include "unit.h"

/**
 * pt_timing_start() - Set the unit's clocks to the present, at an enable
 * @u: the unit
 */
void pt_timing_start(struct pt_unit *u);

/**
 * pt_timing_lead_in() - Perhaps write a CYC and an MTC, as real CPUs can before an enable's PSB
 * @u: the unit
 */
void pt_timing_lead_in(struct pt_unit *u);

/**
 * pt_timing_read_clock() - Read the TSC, and after a sleep or a long pause report the time afresh
 * @u: the unit
 */
void pt_timing_read_clock(struct pt_unit *u);

/**
 * pt_timing_advance() - Write the MTCs that are due up to the latest reading of the TSC
 * @u: the unit
 */
void pt_timing_advance(struct pt_unit *u);

/**
 * pt_timing_report() - Write the TSC, TMA and CBR packets that are enabled
 * @u: the unit
 * @may_slip: whether the slipped-tsc fault may strike
 */
void pt_timing_report(struct pt_unit *u, bool may_slip);

/**
 * pt_timing_wake() - Report the time afresh, with no MTCs or cycles for the pause
 * @u: the unit
 */
void pt_timing_wake(struct pt_unit *u);

/**
 * pt_timing_inject_faults() - Give the frequency-change and sleep faults their chance
 * @u: the unit
 */
void pt_timing_inject_faults(struct pt_unit *u);

/**
 * pt_timing_cyc() - Write a CYC packet if those are enabled and the threshold has been reached
 * @u: the unit
 */
void pt_timing_cyc(struct pt_unit *u);

#endif
