/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Works out the time-stamp counter (TSC) at each place of a stream from its timing packets.
 *
 * A TSC packet gives the time itself. The TMA after it ties that time to the crystal clock, whose
 * ticks the MTC packets count, so those give exact times too. CYC packets count core cycles in
 * between. The core's frequency varies, so they give only an estimate. docs/time.md has the rules.
 */
#ifndef IPTDEV_CLOCK_H
#define IPTDEV_CLOCK_H

#include <iptdev.h>
#include "census.h"

/**
 * struct ipt_clock_settings - What the packets do not say. Zero stands for what is not known.
 * @tsc_numerator: over @tsc_denominator, the TSC ticks of one crystal tick. MTCs need both.
 * @tsc_denominator: see @tsc_numerator
 * @has_mtc_period: whether @mtc_period is known. MTCs need that too.
 * @mtc_period: an MTC comes after every 2 to this power of crystal ticks
 * @nominal_ratio: the ratio of the TSC to the bus clock, which gives a CBR packet its meaning
 * @cycle_ratio: TSC ticks per cycle, for when neither MTCs nor a CBR give them
 * @reference: a TSC value from near the trace's end, for the top 8 bits that packets lack
 * @census: tells whether the input has guests, whose TSC packets are not the host's time; or NULL
 */
struct ipt_clock_settings {
	uint32_t tsc_numerator;
	uint32_t tsc_denominator;
	bool has_mtc_period;
	uint32_t mtc_period;
	uint32_t nominal_ratio;
	double cycle_ratio;
	uint64_t reference;
	struct ipt_census *census;
};

/**
 * struct ipt_clock_counts - What a clock has seen so far
 * @mtc_without_settings: MTCs that were of no use because a setting is not known
 * @mtc_without_tma: MTCs that were of no use because no TMA had tied them to the TSC
 * @cyc_without_tsc: CYCs that came before the first TSC packet
 * @cyc_without_ratio: CYCs that came while the length of a cycle was not known
 * @mtc_dropped: MTCs that the CPU left out
 * @cycles: the sum of all CYCs
 */
struct ipt_clock_counts {
	uint64_t mtc_without_settings;
	uint64_t mtc_without_tma;
	uint64_t cyc_without_tsc;
	uint64_t cyc_without_ratio;
	uint64_t mtc_dropped;
	uint64_t cycles;
};

/**
 * struct ipt_clock - The time at one place of a stream. Start with @settings set and the rest zero.
 * @settings: constant
 * @tsc: the estimate, which is the clock's result. It is 0 up to the first TSC packet.
 * @cbr: the latest ratio of the core to the bus clock, or 0
 * @counts: statistics
 * @step_back: after CLOCK_WENT_BACK, by how many ticks
 * @packet_tsc: the time of the latest TSC packet
 * @known_tsc: the latest exact time, from a TSC packet or an MTC
 * @vmx: who runs, by the latest PIP. It is unknown again after an OVF.
 * @has_vmcs: whether a VMCS packet has come, so that a guest may run
 * @skips_tma: whether the latest TSC packet was left out
 * @in_psb: whether a PSB+ is open
 * @has_crystal: whether a TMA has followed the latest TSC packet, so that MTCs can be used
 * @edge_tsc: the time of the crystal tick that this TMA names
 * @ticks: the crystal's ticks from there to the latest MTC
 * @crystal: the crystal's low bits, from that MTC or else from the TMA
 * @has_mtc: whether an MTC has followed the TMA
 * @cyc_tsc: the time from which the next CYC counts
 * @cyc_fraction: the part of a tick that @cyc_tsc lacks
 * @after_cyc: whether the latest packet other than a PAD was a CYC
 * @earlier_ratio: if the frequency has changed since the latest CYC, the shortest cycle that
 *	there was before, in ticks; else 0
 * @may_lag: whether @cyc_tsc rests on a CYC that spanned such a change, and so may be too early
 * @measure_tsc: the time of the MTC at which the running calibration began, or 0
 * @measure_cycles: the sum of all CYCs at that MTC
 * @measured_ratio: ticks per cycle by the latest calibration that was accepted, or 0
 * @sampled_ratio: the same by the latest calibration of all
 *
 * It owns nothing, so a copy is an independent clock.
 */
struct ipt_clock {
	struct ipt_clock_settings settings;
	uint64_t tsc;
	unsigned int cbr;
	struct ipt_clock_counts counts;
	uint64_t step_back;

	uint64_t packet_tsc;
	uint64_t known_tsc;
	enum ipt_vmx vmx;
	bool has_vmcs;
	bool skips_tma;
	bool in_psb;

	bool has_crystal;
	uint64_t edge_tsc;
	int64_t ticks;
	uint64_t crystal;
	bool has_mtc;

	uint64_t cyc_tsc;
	double cyc_fraction;
	bool after_cyc;
	double earlier_ratio;
	bool may_lag;

	uint64_t measure_tsc;
	uint64_t measure_cycles;
	double measured_ratio;
	double sampled_ratio;
};

/**
 * enum ipt_clock_news - What a packet has shown
 * @CLOCK_STEADY: nothing unusual
 * @CLOCK_SLEPT: the core's clocks stood still up to this packet
 * @CLOCK_RESUMED: the same for a TSC packet in a PSB+ or an MTC before it: tracing was off
 * @CLOCK_WENT_BACK: the packet is earlier than an exact time before it. If that is by more than
 *	an MTC period, the estimate falls with it. In no other case does the estimate fall.
 */
enum ipt_clock_news {
	CLOCK_STEADY,
	CLOCK_SLEPT,
	CLOCK_RESUMED,
	CLOCK_WENT_BACK,
};

/**
 * ipt_clock_step() - Advance a clock past one packet
 * @clock: the clock
 * @packet: the stream's next. Pass every packet, since it matters which follows a CYC.
 *
 * Return: What the packet has shown.
 */
enum ipt_clock_news ipt_clock_step(struct ipt_clock *clock, const struct ipt_packet *packet);

/**
 * ipt_clock_read_tsc() - Do the part of ipt_clock_read() that a guest has a bearing on
 * @clock: the clock
 * @packet: a TSC packet or a TMA
 * @reader: as for ipt_clock_read()
 *
 * Return: What the packet has shown.
 */
enum ipt_clock_news ipt_clock_read_tsc(struct ipt_clock *clock, const struct ipt_packet *packet,
				       const struct ipt_packet_reader *reader);

/**
 * ipt_clock_read_mtc() - Do the part of ipt_clock_read() for an MTC
 * @clock: the clock
 * @packet: an MTC
 * @reader: as for ipt_clock_read()
 *
 * An enable can write an MTC before its PSB. If tracing was off for longer than an MTC's 8 bits
 * can tell, the TSC packet of that PSB+ supplies the rest.
 *
 * Return: What the packet has shown.
 */
enum ipt_clock_news ipt_clock_read_mtc(struct ipt_clock *clock, const struct ipt_packet *packet,
				       const struct ipt_packet_reader *reader);

/**
 * ipt_clock_read() - Do as ipt_clock_step(), but keep the host's time while a guest runs
 * @clock: the clock
 * @packet: the stream's next
 * @reader: stands after @packet, and is not moved. The rest of a PSB+ is read ahead.
 *
 * In a guest, a TSC packet has the guest's offset and scale (SDM, "VMX TSC Manipulation"). So it
 * and its TMA are left out, and only MTC and CYC packets move the time.
 *
 * Return: What the packet has shown.
 */
static inline enum ipt_clock_news ipt_clock_read(struct ipt_clock *clock,
						 const struct ipt_packet *packet,
						 const struct ipt_packet_reader *reader)
{
	if (packet->type == PACKET_TSC || packet->type == PACKET_TMA)
		return ipt_clock_read_tsc(clock, packet, reader);
	if (packet->type == PACKET_MTC)
		return ipt_clock_read_mtc(clock, packet, reader);
	return ipt_clock_step(clock, packet);
}

/**
 * ipt_clock_peek() - Find the next exact time, which is an upper bound for the present
 * @clock: the clock at the place of @reader
 * @reader: is not moved
 *
 * Return: The time of the next TSC packet or usable MTC, but at least the present estimate; or 0
 * if there is none within 4 KiB.
 */
uint64_t ipt_clock_peek(const struct ipt_clock *clock, const struct ipt_packet_reader *reader);

/**
 * ipt_clock_mtc_ticks() - Give the time between two MTCs
 * @settings: the clock's
 *
 * Return: That time in TSC ticks, or 0 if a setting is not known.
 */
uint64_t ipt_clock_mtc_ticks(const struct ipt_clock_settings *settings);

/**
 * ipt_tsc_now() - Read this CPU's time-stamp counter
 *
 * Return: The TSC; or 0, which means unknown, on a machine that has none and so cannot record.
 */
static inline uint64_t ipt_tsc_now(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

/**
 * ipt_clock_settings_of() - Give the settings for a session that runs on this machine now
 * @caps: its CPU
 * @config: its configuration
 *
 * Return: The settings, with the present TSC as the reference.
 */
struct ipt_clock_settings ipt_clock_settings_of(const struct ipt_caps *caps,
						const struct ipt_config *config);

#endif
