// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Decides which packets a branch makes. The rules are the table in the SDM's "Packet Generation
 * Scenarios", with the filters, RET compression and the PSB+.
 */
#include "qemu/osdep.h"
#include "control.h"
#include "flow.h"
#include "packet.h"
#include "timing.h"

#define MODE_UNKNOWN (-1)
#define MODE_TSX_NONE 0x20

/* The overflow fault starts at one branch in OVERFLOW_ONE_IN, and loses up to OVERFLOW_LONGEST. */
#define OVERFLOW_ONE_IN 20000
#define OVERFLOW_LONGEST 200

uint64_t pt_flow_ip(const struct pt_unit *u)
{
	return u->env->eip;
}

static bool in_range(const struct pt_unit *u, unsigned int type, uint64_t ip)
{
	for (unsigned int n = 0; n < u->profile->ranges; n++)
		if (CTL_ADDR_CFG(u->regs.ctl, n) == type && ip >= u->regs.range[n][0] &&
		    ip <= u->regs.range[n][1])
			return true;
	return false;
}

static bool has_filter(const struct pt_unit *u)
{
	for (unsigned int n = 0; n < u->profile->ranges; n++)
		if (CTL_ADDR_CFG(u->regs.ctl, n) == RANGE_FILTER)
			return true;
	return false;
}

/* Set ContextEn and FilterEn for code at @ip (SDM, "Packet Generation Enable Controls"). */
static void apply_filters(struct pt_unit *u, uint64_t ip)
{
	uint64_t level = u->env->hflags & HF_CPL_MASK ? CTL_USER : CTL_OS;
	uint64_t ctl = u->regs.ctl;

	u->flow.context_en = ctl & level;
	if ((ctl & CTL_CR3_FILTER) && (u->env->cr[3] ^ u->regs.cr3_match) >> 12)
		u->flow.context_en = false;
	u->flow.filter_en = !has_filter(u) || in_range(u, RANGE_FILTER, ip);
}

static bool packet_en(const struct pt_unit *u)
{
	return u->flow.context_en && u->flow.filter_en && (u->regs.ctl & CTL_BRANCH_EN);
}

/* Return the payload of a MODE.Exec: 0 for 16-bit code, 1 for 64-bit and 2 for 32-bit. */
static int exec_mode(const struct pt_unit *u)
{
	if (u->env->hflags & HF_CS64_MASK)
		return 1;
	return u->env->hflags & HF_CS32_MASK ? 2 : 0;
}

static void report_mode(struct pt_unit *u)
{
	if (u->flow.mode == exec_mode(u))
		return;
	u->flow.mode = exec_mode(u);
	pt_timing_cyc(u);
	pt_packet_mode(u, u->flow.mode);
}

/* A PIP is written only if the kernel is traced (SDM, "Paging Information (PIP) Packet"). */
static void report_cr3(struct pt_unit *u)
{
	if (!u->flow.context_en || !(u->regs.ctl & CTL_OS))
		return;
	pt_timing_cyc(u);
	pt_packet_pip(u, u->env->cr[3]);
}

static void report_target(struct pt_unit *u, enum pt_ip_packet type, uint64_t ip)
{
	pt_timing_cyc(u);
	pt_packet_ip(u, type, ip);
}

/* A PSB+ restates all that a decoder needs to begin (SDM, "Decoder Synchronization (PSB+)"). */
static void write_psb_plus(struct pt_unit *u, uint64_t ip, bool periodic)
{
	pt_packet_psb(u);
	u->flow.return_depth = 0;
	u->flow.mode = MODE_UNKNOWN;
	pt_timing_report(u, periodic);
	report_cr3(u);
	if (u->flow.context_en && (u->regs.ctl & CTL_BRANCH_EN))
		pt_packet_mode(u, MODE_TSX_NONE);
	if (packet_en(u)) {
		report_mode(u);
		pt_packet_ip(u, PACKET_FUP, ip);
	}
	pt_packet_bare(u, PACKET_PSBEND);
}

static void push_return(struct pt_flow *flow, uint64_t ip)
{
	flow->returns[flow->return_top++ % RETURN_STACK] = ip;
	flow->return_depth = MIN(flow->return_depth + 1, RETURN_STACK);
}

/*
 * Return true if a RET to @ip may be compressed (SDM, "Indirect Transfer Compression for Returns").
 * Decoders disagree on whether a RET that went elsewhere pops their stack, so no call that is older
 * than such a RET gets a compressed return.
 */
static bool pop_return(struct pt_flow *flow, uint64_t ip)
{
	if (flow->return_depth && flow->returns[--flow->return_top % RETURN_STACK] == ip) {
		flow->return_depth--;
		return true;
	}
	flow->return_depth = 0;
	return false;
}

static void report_tnt(struct pt_unit *u, bool taken)
{
	if (u->regs.ctl & CTL_DIS_TNT)
		return;
	if (!u->packets.tnt_count)
		pt_timing_cyc(u);
	pt_packet_tnt(u, taken);
}

/* A TIP may wait for the partial TNT to fill (SDM, "Deferred TIPs"), but not if CYCs time it. */
static void report_indirect(struct pt_unit *u, uint64_t to)
{
	if (u->regs.ctl & CTL_CYC_EN)
		report_target(u, PACKET_TIP, to);
	else
		pt_packet_deferrable_tip(u, to);
}

/* Write the packets of a branch that leaves PacketEn set. */
static void report_branch(struct pt_unit *u, enum pt_transfer kind, uint64_t next, uint64_t to,
			  bool taken)
{
	switch (kind) {
	case PT_CONDITIONAL:
		report_tnt(u, taken);
		break;
	case PT_CALL:
		/* A CALL of the next instruction only reads the IP, and has no RET. */
		if (to != next)
			push_return(&u->flow, next);
		break;
	case PT_CALL_INDIRECT:
		push_return(&u->flow, next);
		report_indirect(u, to);
		break;
	case PT_JUMP_INDIRECT:
		report_indirect(u, to);
		break;
	case PT_RETURN:
		if (pop_return(&u->flow, to) && !(u->regs.ctl & CTL_DIS_RETC))
			report_tnt(u, true);
		else
			report_target(u, PACKET_TIP, to);
		break;
	case PT_FAR:
	case PT_EVENT:
		report_mode(u);
		report_target(u, PACKET_TIP, to);
		break;
	default:
		break;
	}
}

/* A branch clears PacketEn. By erratum SKL014, a direct one's TIP.PGD can lack its target. */
static void report_disable(struct pt_unit *u, enum pt_transfer kind, uint64_t to)
{
	bool direct = kind == PT_JUMP || kind == PT_CALL;

	/* Decoders disagree on whether such a CALL or RET moves their stack. */
	if (kind != PT_FAR && kind != PT_EVENT)
		u->flow.return_depth = 0;
	pt_timing_cyc(u);
	if (!u->flow.context_en || kind == PT_CONDITIONAL ||
	    (direct && pt_inject(u, FAULT_SKL014, 1)))
		pt_packet_pgd_without_ip(u);
	else
		pt_packet_ip(u, PACKET_PGD, to);
}

static void report_enable(struct pt_unit *u, uint64_t to)
{
	report_mode(u);
	report_target(u, PACKET_PGE, to);
}

/* A branch has entered a TraceStop range (SDM, "Filtering by IP"). */
static void report_trace_stop(struct pt_unit *u, bool was_on, uint64_t to)
{
	if (was_on)
		report_target(u, PACKET_PGD, to);
	pt_packet_bare(u, PACKET_TRACESTOP);
	u->halted |= STATUS_STOPPED;
}

/* A FUP after the OVF says where tracing resumes (SDM, "Internal Buffer Overflow"). */
static void end_overflow(struct pt_unit *u, uint64_t ip)
{
	u->flow.overflow_left = 0;
	u->flow.return_depth = 0;
	pt_packet_bare(u, PACKET_OVF);
	if (packet_en(u))
		pt_packet_ip(u, PACKET_FUP, ip);
}

/* Return true if the overflow fault swallows the branch to @to. */
static bool is_lost_in_overflow(struct pt_unit *u, bool was_on, uint64_t to)
{
	if (!u->flow.overflow_left) {
		if (!was_on || !pt_inject(u, FAULT_OVERFLOW, OVERFLOW_ONE_IN))
			return false;
		pt_packet_discard(u);
		u->flow.overflow_left = 1 + pt_random(u, OVERFLOW_LONGEST);
	}
	if (!--u->flow.overflow_left)
		end_overflow(u, to);
	return true;
}

/* Write what precedes the TIP of an interrupt or exception that came at @from. */
static void report_event(struct pt_unit *u, uint64_t from, bool was_in_context, bool was_on)
{
	if (u->flow.powered_down)
		pt_packet_power_exit(u);
	u->flow.powered_down = false;
	if (was_in_context && (u->regs.ctl & CTL_EVENT_EN)) {
		if (u->flow.vector == EXCP0E_PAGE)
			pt_packet_fault_address(u, u->env->cr[2]);
		pt_packet_interrupt(u, u->flow.vector, was_on);
	}
	if (was_on)
		pt_packet_ip(u, PACKET_FUP, from);
	pt_timing_advance(u);
	if (was_on && pt_inject(u, FAULT_TSC_IN_EVENT, 2))
		pt_timing_report(u, false);
}

bool pt_flow_psb_is_due(const struct pt_unit *u)
{
	return u->packets.since_psb >= 2048U << CTL_PSB_FREQ(u->regs.ctl);
}

void pt_flow_transfer(struct pt_unit *u, enum pt_transfer kind, uint64_t from, uint64_t next,
		      bool taken)
{
	bool was_in_context = u->flow.context_en, was_on = packet_en(u), stops = false;
	uint64_t to = pt_flow_ip(u);

	/* The CPU checks the ranges only at taken branches (SDM, "Filtering by IP"). */
	if (taken) {
		apply_filters(u, to);
		stops = u->flow.context_en && in_range(u, RANGE_STOP, to);
	}
	if (stops && u->flow.overflow_left) {
		was_on = false;
		u->flow.filter_en = false;
		end_overflow(u, to);
	}
	if (!stops && is_lost_in_overflow(u, was_on, to))
		return;

	pt_timing_read_clock(u);
	/* MTCs can fall on either side of a FUP. */
	if (kind != PT_EVENT || pt_random(u, 2))
		pt_timing_advance(u);
	if (kind == PT_EVENT)
		report_event(u, from, was_in_context, was_on);
	if (kind == PT_MOV_CR3)
		report_cr3(u);

	if (stops)
		report_trace_stop(u, was_on, to);
	else if (was_on && packet_en(u))
		report_branch(u, kind, next, to, taken);
	else if (was_on)
		report_disable(u, kind, to);
	else if (packet_en(u))
		report_enable(u, to);

	if (stops)
		return;
	if (pt_flow_psb_is_due(u))
		write_psb_plus(u, to, true);
	pt_timing_inject_faults(u);
}

void pt_flow_event(struct pt_unit *u, uint64_t from, uint8_t vector)
{
	u->flow.vector = vector;
	pt_flow_transfer(u, PT_EVENT, from, from, true);
}

static void report_elapsed_time(struct pt_unit *u)
{
	pt_timing_read_clock(u);
	pt_timing_advance(u);
}

/* A PTW needs ContextEn and FilterEn, but not BranchEn (SDM, "PTWRITE (PTW) Packet"). */
void pt_flow_ptwrite(struct pt_unit *u, uint64_t ip, uint64_t value, unsigned int size)
{
	bool fup = u->regs.ctl & CTL_FUP_ON_PTW;

	if (!(u->regs.ctl & CTL_PTW_EN) || !u->flow.context_en || !u->flow.filter_en ||
	    u->flow.overflow_left)
		return;
	report_elapsed_time(u);
	pt_timing_cyc(u);
	pt_packet_ptw(u, value, size, fup);
	if (fup)
		pt_packet_ip(u, PACKET_FUP, ip);
}

void pt_flow_halt(struct pt_unit *u, uint64_t ip)
{
	if (!(u->regs.ctl & CTL_POWER_EVENTS) || u->flow.overflow_left)
		return;
	report_elapsed_time(u);
	pt_packet_power_entry(u);
	pt_timing_cyc(u);
	pt_packet_exstop(u, packet_en(u));
	if (packet_en(u))
		pt_packet_ip(u, PACKET_FUP, ip);
	u->flow.powered_down = true;
}

/* In 2 of 12 enables of real CPUs, a CYC, an MTC or PADs came before the PSB. */
#define LEAD_IN_ONE_IN 4
#define MOST_LEADING_PADS 8

static void write_lead_in(struct pt_unit *u)
{
	pt_timing_lead_in(u);
	for (uint64_t pads = 1 + pt_random(u, MOST_LEADING_PADS); pads; pads--)
		pt_packet_pad(u);
}

void pt_flow_enable(struct pt_unit *u, uint64_t next, bool psb)
{
	apply_filters(u, next);
	u->flow.overflow_left = 0;
	u->flow.powered_down = false;
	pt_timing_start(u);
	/* Erratum BDM70: this PSB+ holds a FUP although the TIP.PGE follows. */
	u->flow.filter_en &= u->profile->has_bdm70;
	if (psb && !pt_random(u, LEAD_IN_ONE_IN))
		write_lead_in(u);
	if (psb)
		write_psb_plus(u, next, false);
	else
		pt_timing_report(u, false);
	/* Real parts do not compress the TIP.PGE against that FUP, which libipt skips. */
	if (psb)
		u->packets.last_ip = 0;
	apply_filters(u, next);
	u->flow.mode = MODE_UNKNOWN;
	if (packet_en(u))
		report_enable(u, next);
}

void pt_flow_disable(struct pt_unit *u, uint64_t ip)
{
	if (u->flow.overflow_left)
		end_overflow(u, ip);
	report_elapsed_time(u);
	if (packet_en(u)) {
		pt_packet_ip(u, PACKET_FUP, ip);
		pt_timing_cyc(u);
		pt_packet_pgd_without_ip(u);
	}
	pt_packet_flush(u);
}
