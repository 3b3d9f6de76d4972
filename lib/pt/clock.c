// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The rules of docs/time.md, with one function for each timing packet. */
#include "topa/types.h"
#include "clock.h"

#define TMA_CRYSTAL_BITS 16
#define MTC_BITS 8
/* The TSC packet of a PSB+ can be written ahead of MTCs that were due earlier: a "slip". */
#define LONGEST_SLIP_PERIODS 4
/* Without MTCs, a TSC packet this many ticks later than the estimate shows a sleep. */
#define SHORTEST_SLEEP 4096
/* Trace is taken to end within this many ticks after the reference, which is about a month. */
#define LONGEST_AFTER_REFERENCE TOPA_BIT(53)
#define LONGEST_PEEK 4096

struct ipt_clock_settings ipt_clock_settings_of(const struct ipt_caps *caps,
						const struct ipt_config *config)
{
	return (struct ipt_clock_settings){
		.tsc_numerator = caps->tsc_numerator,
		.tsc_denominator = caps->tsc_denominator,
		.has_mtc_period = config->flags & IPT_TRACE_MTC,
		.mtc_period = config->mtc_period,
		.nominal_ratio = caps->nominal_ratio,
		.reference = ipt_tsc_now(),
	};
}

uint64_t ipt_clock_mtc_ticks(const struct ipt_clock_settings *settings)
{
	if (!settings->has_mtc_period || !settings->tsc_denominator)
		return 0;
	return ((uint64_t)settings->tsc_numerator << settings->mtc_period) /
	       settings->tsc_denominator;
}

/* Gives the time at @ticks of the crystal after the tick that the latest TMA names. */
static uint64_t tsc_at(const struct ipt_clock *clock, int64_t ticks)
{
	uint64_t distance = ticks < 0 ? -(uint64_t)ticks : (uint64_t)ticks;

	distance = distance * clock->settings.tsc_numerator / clock->settings.tsc_denominator;
	return ticks < 0 ? clock->edge_tsc - distance : clock->edge_tsc + distance;
}

static void advance(struct ipt_clock *clock, uint64_t tsc)
{
	clock->tsc = topa_max(clock->tsc, tsc);
}

/* Makes the next CYC count from @tsc. */
static void rebase_cycles(struct ipt_clock *clock, uint64_t tsc)
{
	clock->cyc_tsc = tsc;
	clock->cyc_fraction = 0;
	clock->may_lag = false;
}

static void forget_calibration(struct ipt_clock *clock)
{
	clock->measure_tsc = 0;
	clock->measured_ratio = 0;
	clock->sampled_ratio = 0;
}

/* Gives the TSC ticks per cycle from the best source that there is, or 0. */
static double cycle_ratio(const struct ipt_clock *clock)
{
	if (clock->measured_ratio > 0)
		return clock->measured_ratio;
	if (clock->cbr && clock->settings.nominal_ratio)
		return (double)clock->settings.nominal_ratio / clock->cbr;
	return clock->settings.cycle_ratio;
}

/*
 * A TSC packet has only 56 bits. Gives the latest value with those that the reference allows. The
 * packets before it play no part, so that a damaged one does not spoil the later ones.
 */
static uint64_t widen(const struct ipt_clock *clock, uint64_t payload)
{
	uint64_t latest = clock->settings.reference + LONGEST_AFTER_REFERENCE;
	uint64_t behind = topa_delta(payload, latest, TSC_BITS);

	return behind <= latest ? latest - behind : payload;
}

/* Tells whether a TSC packet is too late for MTCs and CYCs to have been running up to it. */
static bool has_stood_still(const struct ipt_clock *clock, uint64_t tsc, uint64_t period)
{
	if (tsc <= clock->tsc)
		return false;
	if (period)
		return tsc - clock->tsc > 2 * period;
	/* The ratio is not exact, so allow for more the longer it has been relied on. */
	return clock->counts.cycles && cycle_ratio(clock) > 0 &&
	       tsc - clock->tsc > SHORTEST_SLEEP + (clock->tsc - clock->known_tsc) / 16;
}

static enum ipt_clock_news step_tsc(struct ipt_clock *clock, uint64_t payload)
{
	uint64_t period = clock->has_crystal ? ipt_clock_mtc_ticks(&clock->settings) : 0;
	enum ipt_clock_news news = CLOCK_STEADY;
	uint64_t tsc = widen(clock, payload);

	if (tsc + period < clock->known_tsc) {
		news = CLOCK_WENT_BACK;
		clock->step_back = clock->known_tsc - tsc;
		clock->tsc = tsc;
	} else if (tsc < clock->packet_tsc) {
		/* This is a step of less than an MTC period, so the estimate only waits. */
		news = CLOCK_WENT_BACK;
		clock->step_back = clock->packet_tsc - tsc;
	} else if (clock->tsc && has_stood_still(clock, tsc, period)) {
		news = clock->in_psb ? CLOCK_RESUMED : CLOCK_SLEPT;
	}
	/*
	 * The TSC packet of a PSB+ has no CYC of its own, so the next CYC may count from before it.
	 * Keep the cycles' base in that case, unless it is doubtful or a whole period old.
	 */
	if (!clock->in_psb || !clock->cyc_tsc || clock->may_lag || tsc - clock->cyc_tsc >= period)
		rebase_cycles(clock, tsc);
	advance(clock, tsc);
	clock->packet_tsc = tsc;
	clock->known_tsc = tsc;
	clock->has_crystal = false;
	/* The cycle counter may have stood still, which would spoil the running calibration. */
	clock->measure_tsc = 0;
	return news;
}

/* A TMA has the crystal's low bits, and how many TSC ticks ago the crystal last ticked. */
static void step_tma(struct ipt_clock *clock, uint64_t payload)
{
	if (clock->has_crystal || !clock->tsc || !ipt_clock_mtc_ticks(&clock->settings))
		return;
	clock->has_crystal = true;
	clock->has_mtc = false;
	clock->crystal = payload & 0xffff;
	clock->edge_tsc = clock->packet_tsc - (payload >> 24 & 0x1ff);
	clock->ticks = 0;
}

static bool is_close(double a, double b)
{
	return a < b * 1.125 && b < a * 1.125;
}

/*
 * Measures the ticks per cycle between two MTCs that each had a CYC right before them. A halt
 * that no packet tells of spoils a sample, so an unexpected one has to be confirmed by the next.
 * But a halt only makes cycles seem longer. So while the expected ratio rests on the settings alone,
 * a sample of less than half of it counts at once.
 */
static void calibrate(struct ipt_clock *clock, uint64_t tsc)
{
	uint64_t cycles = clock->counts.cycles - clock->measure_cycles;

	if (clock->measure_tsc && cycles && tsc > clock->measure_tsc) {
		double sample = (double)(tsc - clock->measure_tsc) / (double)cycles;
		double expected = cycle_ratio(clock);
		bool refutes_settings = clock->measured_ratio <= 0 && 2 * sample < expected;

		if (expected <= 0 || refutes_settings || is_close(sample, expected) ||
		    is_close(sample, clock->sampled_ratio))
			clock->measured_ratio = sample;
		clock->sampled_ratio = sample;
	}
	clock->measure_tsc = tsc;
	clock->measure_cycles = clock->counts.cycles;
}

/* Gives how many of the crystal's low bits the next MTC can be compared by. */
static unsigned int crystal_bits(const struct ipt_clock *clock)
{
	unsigned int bits = clock->settings.mtc_period + MTC_BITS;

	return clock->has_mtc ? bits : topa_min(bits, TMA_CRYSTAL_BITS);
}

/*
 * Gives the crystal's ticks from the latest TMA or MTC to the value @crystal. The first MTC after
 * a TMA can have slipped, and then the result is negative.
 */
static int64_t crystal_moved(const struct ipt_clock *clock, uint64_t crystal)
{
	uint64_t period = TOPA_BIT(clock->settings.mtc_period), ahead, behind;
	unsigned int bits = crystal_bits(clock);

	ahead = topa_delta(clock->crystal, crystal, bits);
	behind = topa_delta(crystal, clock->crystal, bits);
	if (!clock->has_mtc && ahead > period && behind <= LONGEST_SLIP_PERIODS * period)
		return -(int64_t)behind;
	return (int64_t)ahead;
}

static void step_mtc(struct ipt_clock *clock, uint64_t payload)
{
	uint64_t crystal = payload << clock->settings.mtc_period, tsc;
	int64_t moved;

	if (!clock->has_crystal) {
		if (ipt_clock_mtc_ticks(&clock->settings))
			clock->counts.mtc_without_tma++;
		else
			clock->counts.mtc_without_settings++;
		return;
	}
	moved = crystal_moved(clock, crystal);
	if (moved > 0)
		clock->counts.mtc_dropped += (moved - 1) >> clock->settings.mtc_period;
	clock->ticks += moved;
	clock->crystal = crystal;
	clock->has_mtc = true;
	tsc = tsc_at(clock, clock->ticks);
	clock->known_tsc = tsc;
	if (clock->after_cyc)
		calibrate(clock, tsc);
	if (clock->after_cyc || clock->cyc_tsc > tsc)
		rebase_cycles(clock, tsc);
	advance(clock, tsc);
}

/*
 * Holds back an estimate that has passed the time of an MTC which has not come yet, for up to
 * half a period. If the cycles have only run fast, the MTC then finds the estimate exact. If the
 * MTC was dropped, the estimate goes on. One that may be too early already waits for an eighth.
 */
static uint64_t wait_for_mtc(const struct ipt_clock *clock, uint64_t tsc)
{
	uint64_t period = TOPA_BIT(clock->settings.mtc_period);
	uint64_t length = ipt_clock_mtc_ticks(&clock->settings), start, due;
	uint64_t ticks = clock->ticks - clock->crystal % period;

	start = tsc_at(clock, (int64_t)ticks);
	if (!length || tsc <= start || tsc - start < length)
		return tsc;
	due = tsc_at(clock, (int64_t)(ticks + (tsc - start) / length * period));
	return tsc - due < length / (clock->may_lag ? 8 : 2) ? due : tsc;
}

static void step_cyc(struct ipt_clock *clock, uint64_t cycles)
{
	double ratio = cycle_ratio(clock), ticks;

	/*
	 * Nothing says how many of the cycles came before a change of frequency. Count them all as
	 * short ones, since the next MTC can correct an early time, but not a late one.
	 */
	if (clock->earlier_ratio > 0 && clock->earlier_ratio < ratio)
		ratio = clock->earlier_ratio;
	clock->may_lag |= clock->earlier_ratio > 0;
	clock->earlier_ratio = 0;
	clock->counts.cycles += cycles;
	if (!clock->tsc) {
		clock->counts.cyc_without_tsc++;
		return;
	}
	ticks = (double)cycles * ratio + clock->cyc_fraction;
	if (ratio <= 0 || ticks >= (double)TOPA_BIT(TSC_BITS)) {
		clock->counts.cyc_without_ratio++;
		return;
	}
	clock->cyc_tsc += (uint64_t)ticks;
	clock->cyc_fraction = ticks - (double)(uint64_t)ticks;
	/* With a CYC threshold, MTCs can come without a CYC. This CYC is not earlier than they. */
	if (clock->has_crystal && clock->has_mtc && clock->cyc_tsc < clock->known_tsc)
		rebase_cycles(clock, clock->known_tsc);
	advance(clock, clock->has_crystal ? wait_for_mtc(clock, clock->cyc_tsc) : clock->cyc_tsc);
}

static void step_cbr(struct ipt_clock *clock, unsigned int cbr)
{
	if (cbr == clock->cbr)
		return;
	if (clock->cbr && (clock->earlier_ratio <= 0 || cycle_ratio(clock) < clock->earlier_ratio))
		clock->earlier_ratio = cycle_ratio(clock);
	forget_calibration(clock);
	clock->cbr = cbr;
}

static void note_who_runs(struct ipt_clock *clock, const struct ipt_packet *packet)
{
	if (packet->type == PACKET_PIP)
		clock->vmx = ipt_vmx_of(packet->payload);
	clock->has_vmcs |= packet->type == PACKET_VMCS;
}

enum ipt_clock_news ipt_clock_step(struct ipt_clock *clock, const struct ipt_packet *packet)
{
	enum ipt_clock_news news = CLOCK_STEADY;

	switch (packet->type) {
	case PACKET_PAD:
		return news;
	case PACKET_TSC:
		news = step_tsc(clock, packet->payload);
		break;
	case PACKET_TMA:
		step_tma(clock, packet->payload);
		break;
	case PACKET_MTC:
		step_mtc(clock, packet->payload);
		break;
	case PACKET_CYC:
		step_cyc(clock, packet->payload);
		break;
	case PACKET_CBR:
		step_cbr(clock, packet->payload & 0xff);
		break;
	case PACKET_PIP:
	case PACKET_VMCS:
		note_who_runs(clock, packet);
		break;
	case PACKET_OVF:
		clock->vmx = VMX_UNKNOWN;
		forget_calibration(clock);
		/* fall through */
	case PACKET_PSB:
	case PACKET_PSBEND:
		clock->in_psb = packet->type == PACKET_PSB;
		break;
	default:
		break;
	}
	clock->after_cyc = packet->type == PACKET_CYC;
	return news;
}

static bool may_be_in_guest(const struct ipt_clock *clock)
{
	return (clock->vmx == VMX_NON_ROOT || (!clock->vmx && clock->has_vmcs)) &&
	       ipt_census_has_guests(clock->settings.census);
}

/* The PIP of a PSB+ can come after its TSC packet. */
static void look_through_psb(struct ipt_clock *clock, const struct ipt_packet_reader *reader)
{
	struct ipt_packet_reader ahead = *reader;
	struct ipt_packet packet;

	ahead.size = topa_min(ahead.size, ahead.offset + LONGEST_PEEK);
	do {
		ipt_packet_skip_pads(&ahead);
		if (ipt_packet_next(&ahead, &packet) <= 0)
			return;
		note_who_runs(clock, &packet);
	} while (packet.type != PACKET_PSBEND && packet.type != PACKET_OVF &&
		 packet.type != PACKET_PSB && packet.type != PACKET_TSC);
}

enum ipt_clock_news ipt_clock_read_tsc(struct ipt_clock *clock, const struct ipt_packet *packet,
				       const struct ipt_packet_reader *reader)
{
	if (packet->type == PACKET_TSC && clock->settings.census) {
		if (clock->in_psb)
			look_through_psb(clock, reader);
		clock->skips_tma = may_be_in_guest(clock);
	}
	if (clock->skips_tma) {
		clock->after_cyc = false;
		return CLOCK_STEADY;
	}
	return ipt_clock_step(clock, packet);
}

/* Gives the time of the PSB+ that comes next but for PADs, or 0 if none does. */
static uint64_t time_of_next_psb(const struct ipt_clock *clock,
				 const struct ipt_packet_reader *reader)
{
	struct ipt_packet_reader ahead = *reader;
	struct ipt_packet packet;

	ahead.size = topa_min(ahead.size, ahead.offset + LONGEST_PEEK);
	ipt_packet_skip_pads(&ahead);
	if (ipt_packet_next(&ahead, &packet) <= 0 || packet.type != PACKET_PSB)
		return 0;
	while (ipt_packet_next(&ahead, &packet) > 0 && packet.type != PACKET_PSBEND) {
		if (packet.type == PACKET_TSC)
			return widen(clock, packet.payload);
	}
	return 0;
}

/*
 * Gives the crystal's ticks that the MTC @payload has no bits for, if it leads into a PSB+; or 0.
 * The last MTC before a pause can stand there too. But only one that leads in both skips values
 * and lies a whole number of laps before the PSB's time.
 */
static uint64_t lapped_ticks(const struct ipt_clock *clock, uint64_t payload,
			     const struct ipt_packet_reader *reader)
{
	int64_t moved = crystal_moved(clock, payload << clock->settings.mtc_period);
	uint64_t lap = TOPA_BIT(crystal_bits(clock)), tsc, psb_tsc, period, lap_length, distance;

	if (moved > 0 && moved <= (int64_t)TOPA_BIT(clock->settings.mtc_period))
		return 0;
	tsc = tsc_at(clock, clock->ticks + moved);
	psb_tsc = time_of_next_psb(clock, reader);
	period = ipt_clock_mtc_ticks(&clock->settings);
	lap_length = tsc_at(clock, (int64_t)lap) - tsc_at(clock, 0);
	if (psb_tsc <= tsc || !lap_length)
		return 0;
	/* The TSC packet can have slipped to before the MTC. */
	distance = psb_tsc - tsc + period / 2;
	return distance % lap_length < period ? distance / lap_length * lap : 0;
}

enum ipt_clock_news ipt_clock_read_mtc(struct ipt_clock *clock, const struct ipt_packet *packet,
				       const struct ipt_packet_reader *reader)
{
	uint64_t lapped = clock->has_crystal ? lapped_ticks(clock, packet->payload, reader) : 0;
	uint64_t dropped = clock->counts.mtc_dropped;

	if (!lapped || may_be_in_guest(clock))
		return ipt_clock_step(clock, packet);
	clock->ticks += (int64_t)lapped;
	clock->measure_tsc = 0;
	ipt_clock_step(clock, packet);
	clock->counts.mtc_dropped = dropped;
	return CLOCK_RESUMED;
}

uint64_t ipt_clock_peek(const struct ipt_clock *clock, const struct ipt_packet_reader *reader)
{
	struct ipt_packet_reader ahead = *reader;
	struct ipt_clock later = *clock;
	struct ipt_packet packet;

	ahead.size = topa_min(ahead.size, ahead.offset + LONGEST_PEEK);
	while (ipt_packet_next(&ahead, &packet) > 0) {
		ipt_clock_read(&later, &packet, &ahead);
		if ((packet.type == PACKET_TSC && !later.skips_tma) ||
		    (packet.type == PACKET_MTC && later.has_crystal))
			return topa_max(later.tsc, clock->tsc);
	}
	return 0;
}
