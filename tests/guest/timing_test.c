// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The emulator's faults of timing and order, and its log of true times, by libipt's packets. */
#include <intel-pt.h>
#include <stdio.h>

#include "support.h"

#define MTC_PERIOD 6

struct findings {
	struct ipt_caps caps;
	/* The latest of each kind of packet. */
	uint64_t mtc_count, ratio;
	/* Cycles that must have run from the last CYC until ratio_time; negative if unknown. */
	double cycles;
	uint64_t ratio_time;
	size_t ratio_changes, drops, long_sleeps, ahead, behind;
};

static uint64_t mtc_count_at(const struct findings *f, uint64_t tsc)
{
	return tsc * f->caps.tsc_denominator / f->caps.tsc_numerator >> MTC_PERIOD;
}

static void run_until(struct findings *f, uint64_t time)
{
	if (f->cycles >= 0)
		f->cycles += (double)((time - f->ratio_time) * f->ratio) / f->caps.nominal_ratio;
	f->ratio_time = time;
}

/* @wakes says that the packet is a TSC outside a PSB+, or the CYC before one. */
static void judge(struct findings *f, const struct pt_packet *packet, uint64_t time, bool wakes)
{
	CHECK(time >= f->ratio_time);
	if (wakes) {
		f->long_sleeps += f->mtc_count && mtc_count_at(f, time) - f->mtc_count > 256;
		f->mtc_count = 0;
		f->cycles = -1;
	}
	run_until(f, time);
	if (packet->type == ppt_cyc) {
		double error = (double)packet->payload.cyc.value - f->cycles;

		CHECK(f->cycles < 0 || (error > -8 && error < 8));
		f->cycles = 0;
	} else if (packet->type == ppt_cbr) {
		f->ratio_changes += f->ratio && f->ratio != packet->payload.cbr.ratio;
		f->ratio = packet->payload.cbr.ratio;
	} else if (packet->type == ppt_mtc) {
		CHECK_EQ(packet->payload.mtc.ctc, mtc_count_at(f, time) & 0xff);
		CHECK_EQ(mtc_count_at(f, time - 1) + 1, mtc_count_at(f, time));
		f->drops += f->mtc_count && mtc_count_at(f, time) > f->mtc_count + 1;
		f->mtc_count = mtc_count_at(f, time);
	} else {
		f->ahead += packet->payload.tsc.tsc > time;
		f->behind += packet->payload.tsc.tsc < time;
	}
}

static const char *logged_name(enum pt_packet_type type)
{
	static const char *const names[] = {
		[ppt_tsc] = "tsc", [ppt_cbr] = "cbr", [ppt_mtc] = "mtc", [ppt_cyc] = "cyc"
	};

	return type < ARRAY_SIZE(names) ? names[type] : NULL;
}

static void judge_log(struct findings *f, struct trace truth)
{
	struct pt_config config = { .size = sizeof(config),
				    .begin = truth.bytes,
				    .end = truth.bytes + truth.size };
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
	struct pt_packet packet;
	bool in_psb = false;
	char line[256], *at;
	FILE *times;

	snprintf(line, sizeof(line), "%s/cpu%d.time", getenv("IPT_OUT"), CPU);
	times = fopen(line, "re");
	CHECK(times && !pt_pkt_sync_set(decoder, 0));
	for (size_t offset = 0; offset < truth.size; offset += packet.size) {
		uint64_t time;
		bool at_tsc;

		CHECK(pt_pkt_next(decoder, &packet, sizeof(packet)) > 0);
		in_psb = packet.type == ppt_psb || (in_psb && packet.type != ppt_psbend);
		if (!logged_name(packet.type))
			continue;
		CHECK(fgets(line, sizeof(line), times));
		CHECK_EQ(strtoull(line, &at, 10), offset);
		time = strtoull(at, &at, 10);
		CHECK(!strncmp(at + 1, logged_name(packet.type), 3));
		at_tsc = packet.type == ppt_tsc ||
			 (packet.type == ppt_cyc && truth.bytes[offset + packet.size] == 0x19);
		judge(f, &packet, time, at_tsc && !in_psb);
	}
	CHECK(!fgets(line, sizeof(line), times));
	fclose(times);
}

static struct findings findings_under(unsigned int faults)
{
	struct findings f = { .caps = caps_of(CPU), .cycles = -1 };
	struct ipt_config config = filtered(16 * MIB);
	struct trace trace = {};
	struct iptdev *session;

	config.flags |= IPT_TRACE_MTC | IPT_TRACE_CYC | IPT_TRACE_NO_TIMER;
	config.mtc_period = MTC_PERIOD;
	session = open_session(CPU, config);
	begin_truth();
	OK(iptdev_start(session));
	set_faults(faults);
	produce(25000);
	stop_and_drain(session, &trace);
	set_faults(0);
	iptdev_close(session);
	judge_log(&f, end_truth());
	CHECK_EQ(count_visits(&trace, mark), 25000);
	return f;
}

TEST(unit_logs_the_true_time_under_each_timing_fault)
{
	struct findings f;

	NEEDS(IPT_CPU_MTC | IPT_CPU_CYC_PSB);
	f = findings_under(0);
	CHECK_EQ(f.ratio_changes + f.drops + f.ahead + f.behind, 0);
	f = findings_under(FREQUENCY_CHANGE | SLEEP | DROPPED_MTC | SLIPPED_TSC);
	CHECK(f.ratio_changes && f.long_sleeps && f.drops && f.ahead && f.behind);
}

struct orders {
	size_t short_ips, tscs_in_events;
};

static struct orders orders_under(unsigned int faults)
{
	struct iptdev *session = open_session(CPU, filtered(4 * MIB));
	struct pt_config config = { .size = sizeof(config) };
	struct pt_packet packet, last = {};
	struct pt_packet_decoder *decoder;
	struct orders orders = {};
	struct trace trace = {};

	OK(iptdev_start(session));
	set_faults(faults | CPU_OVERFLOW);
	/* That is long enough for each rare order to be all but certain. */
	produce(300000);
	/* Each of these takes a page fault. */
	for (int n = 0; n < 40; n++)
		store_byte(mmap(NULL, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	stop_and_drain(session, &trace);
	iptdev_close(session);
	config.begin = trace.bytes;
	config.end = trace.bytes + trace.size;
	decoder = pt_pkt_alloc_decoder(&config);
	CHECK(!pt_pkt_sync_forward(decoder));
	for (; pt_pkt_next(decoder, &packet, sizeof(packet)) > 0; last = packet) {
		orders.tscs_in_events += last.type == ppt_fup && packet.type == ppt_tsc;
		orders.short_ips += last.type == ppt_ovf && packet.type == ppt_fup &&
				    packet.payload.ip.ipc < pt_ipc_sext_48;
	}
	return orders;
}

TEST(unit_writes_rare_packet_orders_as_faults)
{
	struct orders orders;

	NEEDS(IPT_CPU_RANGES);
	orders = orders_under(0);
	CHECK_EQ(orders.short_ips + orders.tscs_in_events, 0);
	orders = orders_under(SHORT_IP_AFTER_OVF | TSC_IN_EVENT);
	CHECK(orders.short_ips && orders.tscs_in_events);
}
