// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Under every fault, a reader gets what the emulator wrote, apart from reported gaps. */
#include <stdio.h>

#include "support.h"

#define STEPS 12
/* Decoding takes far longer than the rest, the more so with no filter. */
#define DECODE_ONE_IN (has(IPT_CPU_RANGES) ? 25 : 100)

static uint64_t seed, calls;

/* A stream of choices that depends on the seed alone, so that a child can make them too. */
static uint64_t choose(uint64_t bound)
{
	seed = seed * 6364136223846793005 + 1442695040888963407;
	return (seed >> 33) % bound;
}

static void work(void)
{
	uint64_t count = choose(4) ? choose(1500) : choose(12000);

	produce(count);
	calls += count;
	jump_out();
}

static void work_to_the_end(void)
{
	for (int n = 0; n < STEPS; n++)
		work();
}

static struct trace record_child(struct iptdev *session)
{
	struct child child = spawn(work_to_the_end);
	struct trace trace = {};

	pin(0, 0);
	work_to_the_end();
	OK(iptdev_follow(session, child.pid, 0));
	OK(iptdev_start(session));
	release(child);
	AWAIT(!drain(session, &trace));
	CHECK_EQ(finish(child), 0);
	pin(0, CPU);
	return trace;
}

static struct trace record_self(struct iptdev *session, bool snapshot)
{
	struct trace trace = {};

	OK(iptdev_start(session));
	for (int n = 0; n < STEPS; n++) {
		work();
		if (choose(2))
			OK(iptdev_flush(session));
		if (!snapshot && choose(3))
			drain(session, &trace);
		if (!choose(8))
			OK(iptdev_stop(session));
		if (iptdev_status(session)->state == IPT_STATE_STOPPED)
			OK(iptdev_start(session));
	}
	if (snapshot)
		return take_snapshot(session);
	stop_and_drain(session, &trace);
	return trace;
}

static struct ipt_config choose_config(unsigned int faults, uint64_t round)
{
	struct ipt_config config = filtered((4 + choose(13)) * PAGE);

	config.mode = round % 3;
	if (config.mode == IPT_MODE_LOSSLESS && !has(IPT_CPU_TOPA_MULTI))
		config.mode = IPT_MODE_STREAM;
	config.first_position = choose(config.ring_size);
	config.watermark = 1 + choose(config.ring_size);
	if (has(IPT_CPU_MTC) && ((faults & DROPPED_MTC) || !choose(4))) {
		config.flags |= IPT_TRACE_MTC | IPT_TRACE_CYC;
		config.mtc_period = faults & SLEEP ? 6 : 9;
	}
	if (has(IPT_CPU_PRESERVATION) && choose(2))
		config.flags |= IPT_TRACE_PRESERVATION;
	return config;
}

static void check_flow(const struct trace *trace, const struct ipt_config *config, bool whole)
{
	struct flow flow = decode(trace->bytes, trace->size, config);

	if (whole && !flow.overflows && !count_events(trace, IPT_EVENT_GAP, 0))
		CHECK_EQ(visits(&flow, mark), calls);
	free(flow.addresses);
}

static void run_round(unsigned int faults, uint64_t round)
{
	struct ipt_config config;
	struct iptdev *session;
	struct trace trace;

	seed = random_below(UINT64_MAX);
	calls = 0;
	CHECK(write_msr(MSR_SEED, seed));
	config = choose_config(faults, round);
	context("faults %#x, round %lu, mode %u", faults, round, config.mode);
	session = open_session(config.mode == IPT_MODE_LOSSLESS ? IPTDEV_THREAD : CPU, config);
	begin_truth();
	set_faults(faults);
	if (config.mode == IPT_MODE_LOSSLESS)
		trace = record_child(session);
	else
		trace = record_self(session, config.mode == IPT_MODE_SNAPSHOT);
	set_faults(0);
	check_against_truth(&trace);
	CHECK((faults & TOPA_ERROR) || !count_events(&trace, IPT_EVENT_GAP, IPT_GAP_ERROR));
	/* Decoders disagree on the last IP after an OVF; libipt expects SKL014 of few CPUs. */
	if (round % DECODE_ONE_IN == DECODE_ONE_IN - 1 && !(faults & (SHORT_IP_AFTER_OVF | SKL014)))
		check_flow(&trace, &config, config.mode != IPT_MODE_SNAPSHOT);
	free_trace(&trace);
	iptdev_close(session);
}

static unsigned int possible_faults(void)
{
	/* This one takes a suspend. */
	unsigned int faults = ALL_FAULTS & ~REGISTER_LOSS;

	if (!has(IPT_CPU_MTC))
		faults &= ~DROPPED_MTC;
	if (!has(IPT_CPU_RANGES))
		faults &= ~SKL014;
	/* The emulator never pads a region that has STOP set. */
	if (!has(IPT_CPU_TOPA_MULTI))
		faults &= ~FULL_REGION;
	return faults;
}

static void run_rounds(unsigned int faults)
{
	uint64_t injected = counter(INJECTED), faulted = counter(GP_FAULTS);
	/* Keeps the unit reserved, which would take most of each round. */
	struct iptdev *idle = open_session(IPTDEV_THREAD, filtered(4 * PAGE));

	expect_hardware_errors();
	for (uint64_t round = 0; round < scaled(3, 100) || counter(INJECTED) == injected; round++) {
		CHECK(round < 200);
		run_round(faults, round);
	}
	iptdev_close(idle);
	CHECK_EQ(counter(GP_FAULTS), faulted);
	if (scaled(false, true))
		printf("# faults %#x: %lu injected\n", faults, counter(INJECTED) - injected);
	fflush(stdout);
}

TEST(only_by_name_delivered_bytes_are_those_written_under_every_fault_alone)
{
	for (unsigned int fault = 1; fault < ALL_FAULTS; fault *= 2)
		if (fault & possible_faults())
			run_rounds(fault == SHORT_IP_AFTER_OVF ? fault | CPU_OVERFLOW : fault);
}

TEST(only_by_name_delivered_bytes_are_those_written_under_every_fault_at_once)
{
	/* An error ends a run early. */
	run_rounds(possible_faults() & ~TOPA_ERROR);
	run_rounds(possible_faults());
}

/* Returns whether the session's life had as many as @access accesses. */
static bool survives_pmi_at(uint64_t access, uint32_t mode, uint32_t flags)
{
	struct ipt_config config = filtered(MIB);
	struct trace trace = {};
	struct iptdev *session;

	context("mode %u, flags %#x, access %lu", mode, flags, access);
	config.mode = mode;
	config.flags |= flags | IPT_TRACE_NO_TIMER;
	begin_truth();
	CHECK(write_msr(MSR_ACCESSES_TO_PMI, access));
	session = open_session(CPU, config);
	for (int run = 0; run < 2; run++) {
		struct iptdev_span span, history = {};

		OK(iptdev_run_begin(session));
		produce(10);
		OK(iptdev_flush(session));
		produce(10);
		if (mode == IPT_MODE_SNAPSHOT)
			OK(iptdev_snapshot(session, &history));
		OK(iptdev_run_end(session, &span));
		/* A snapshot lacks only what has come before the run's PSB. */
		if (mode == IPT_MODE_SNAPSHOT)
			CHECK(is_psb(history.data) && history.position - span.position < 16 &&
			      history.data + history.size == span.data + span.size);
		append_span(session, &trace, span);
	}
	iptdev_close(session);
	CHECK_EQ(check_against_truth(&trace), 0);
	if (!(flags & IPT_TRACE_KERNEL) && has(IPT_CPU_RANGES))
		CHECK_EQ(count_visits(&trace, mark), 40);
	free_trace(&trace);
	return !msr(MSR_ACCESSES_TO_PMI);
}

TEST(only_by_name_pmi_at_every_register_access_loses_and_repeats_nothing)
{
	const uint32_t cases[][2] = { { IPT_MODE_STREAM, 0 },
				      { IPT_MODE_SNAPSHOT, 0 },
				      { IPT_MODE_STREAM, IPT_TRACE_KERNEL } };

	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		uint64_t access = 1, pmis = counter(PMIS);

		while (survives_pmi_at(access, cases[n][0], cases[n][1]))
			access++;
		/* Two starts, flushes and stops take more than 24. */
		CHECK(counter(PMIS) - pmis > 24);
	}
	CHECK(write_msr(MSR_ACCESSES_TO_PMI, 0));
}
