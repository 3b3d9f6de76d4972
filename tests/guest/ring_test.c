// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The promise: every byte is the CPU's next, or the stream says that it is not. */
#include <intel-pt.h>
#include <poll.h>
#include <sys/resource.h>

#include "support.h"

/* A call of mark() costs a 3-byte TIP, and a little for the branches around it. */
#define CALLS_FOR(bytes) ((bytes)*2 / 7)

static struct iptdev *begin(uint64_t regions, uint64_t first_position)
{
	struct ipt_config config = filtered(regions * PAGE);
	struct iptdev *session;

	config.region_size = PAGE;
	config.first_position = first_position;
	session = open_session(CPU, config);
	begin_truth();
	OK(iptdev_start(session));
	return session;
}

TEST(sleeping_reader_gets_everything_or_a_gap)
{
	const size_t ring = 4 * PAGE;
	const size_t amounts[] = { 0, 7, PAGE, ring - PAGE, ring, 2 * ring, 3 * ring + 7 };

	for (size_t region = 0; region < 4; region++) {
		for (size_t n = 0; n < ARRAY_SIZE(amounts); n++) {
			struct iptdev *session = begin(4, region * PAGE + random_below(PAGE));
			struct trace trace = {};
			size_t gaps;

			context("region %zu, %zu bytes", region, amounts[n]);
			produce(CALLS_FOR(amounts[n]));
			stop_and_drain(session, &trace);
			gaps = check_against_truth(&trace);
			CHECK(gaps || count_visits(&trace, mark) == CALLS_FOR(amounts[n]));
			CHECK(gaps || amounts[n] < ring);
			CHECK(!gaps || amounts[n] >= PAGE);
			iptdev_close(session);
		}
	}
}

/* Returns the number of gaps that a hard STOP caused. */
static size_t lap_reader(unsigned int faults)
{
	struct iptdev *session = begin(8, 0);
	struct trace trace = {};
	size_t rounds = 6, overruns;
	struct flow flow;

	set_faults(faults);
	for (size_t n = 0; n < rounds; n++) {
		produce(CALLS_FOR(10 * (8 * PAGE)));
		OK(iptdev_flush(session));
		drain(session, &trace);
		CHECK_EQ(iptdev_status(session)->state, IPT_STATE_RUNNING);
		call_often(100, other_mark);
		OK(iptdev_flush(session));
		drain(session, &trace);
	}
	stop_and_drain(session, &trace);
	CHECK(check_against_truth(&trace) >= rounds);
	flow = decode(trace.bytes, trace.size, NULL);
	CHECK_EQ(flow.overflows, count_events(&trace, IPT_EVENT_GAP, 0));
	CHECK_EQ(visits(&flow, other_mark), 100 * rounds);
	iptdev_close(session);
	overruns = count_events(&trace, IPT_EVENT_GAP, IPT_GAP_OVERRUN);
	free(flow.addresses);
	free_trace(&trace);
	return overruns;
}

TEST(lapped_reader_sees_a_gap_and_tracing_resumes)
{
	CHECK_EQ(lap_reader(0), 0);
}

TEST(lapped_reader_with_late_merged_and_lost_pmis)
{
	const unsigned int faults[] = { LATE_PMI, MERGED_PMI, LOST_PMI };

	for (size_t n = 0; n < ARRAY_SIZE(faults); n++) {
		size_t overruns = 0;

		context("faults %#x", faults[n]);
		for (uint64_t round = 0; round < scaled(1, 100) || (!overruns && round < 20);
		     round++)
			overruns += lap_reader(faults[n]);
		CHECK(overruns);
	}
}

TEST(lapped_reader_loses_nothing_more_when_perf_takes_the_pmis)
{
	uint64_t stolen = counter(INJECTED);

	while (counter(INJECTED) - stolen < scaled(20, 1000))
		CHECK_EQ(lap_reader(STOLEN_PMI), 0);
}

/* Returns the trace's size. */
static size_t stream_without_gap(struct iptdev *session, size_t bytes, size_t chunk)
{
	struct trace trace = {};

	while (trace.size < bytes) {
		produce(CALLS_FOR(chunk));
		OK(iptdev_flush(session));
		drain(session, &trace);
	}
	stop_and_drain(session, &trace);
	CHECK_EQ(check_against_truth(&trace), 0);
	CHECK_EQ(iptdev_status(session)->head, iptdev_config(session)->first_position + trace.size);
	iptdev_close(session);
	free(trace.bytes);
	return trace.size;
}

TEST(chained_tables_and_positions_past_32_bits)
{
	const uint64_t counts[] = { 4, 511, 512, 4095 };

	for (size_t n = 0; n < ARRAY_SIZE(counts); n++) {
		for (unsigned int bits = 31; bits <= 32; bits++) {
			uint64_t ring = counts[n] * PAGE;

			context("%lu regions from under 2^%u", counts[n], bits);
			CHECK(stream_without_gap(begin(counts[n], (1ULL << bits) - 100),
						 ring + PAGE, ring / 4) > ring);
		}
	}
}

TEST(every_spelling_of_a_full_region_is_understood)
{
	uint64_t injected = counter(INJECTED);
	struct ipt_config config = filtered(8 * PAGE);
	struct iptdev *session;

	NEEDS(IPT_CPU_TOPA_MULTI);
	config.flags |= IPT_TRACE_NO_TIMER;
	config.watermark = config.ring_size;
	session = open_session(CPU, config);
	set_faults(FULL_REGION);
	begin_truth();
	OK(iptdev_start(session));
	stream_without_gap(session, 800 * PAGE, 100);
	CHECK(counter(INJECTED) - injected > 700);
}

TEST(full_event_ring_is_a_gap_of_its_own)
{
	struct ipt_config config = filtered(MIB);
	struct trace trace = {};
	struct iptdev *session;

	config.flags |= IPT_TRACE_SWITCHES;
	config.event_count = 8;
	session = open_session(CPU, config);
	begin_truth();
	OK(iptdev_start(session));
	wait_for_state(session, IPT_STATE_PAUSED);
	drain(session, &trace);
	stop_and_drain(session, &trace);
	check_against_truth(&trace);
	CHECK(count_events(&trace, IPT_EVENT_GAP, IPT_GAP_EVENTS_FULL));
	CHECK(!count_events(&trace, IPT_EVENT_GAP, IPT_GAP_RING_FULL));
}

static uint16_t own_switch_count(void)
{
	struct rusage usage;

	CHECK(!getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

TEST(switch_events_count_the_threads_runs_only_on_request)
{
	for (int is_asked = 0; is_asked < 2; is_asked++) {
		struct ipt_config config = filtered(MIB);
		uint16_t before, count = 0, after;
		struct iptdev *session;
		struct ipt_event event;
		unsigned int runs = 0;

		config.flags |= IPT_TRACE_SWITCHES | (is_asked ? IPT_TRACE_SWITCH_COUNTS : 0);
		session = open_session(IPTDEV_THREAD, config);
		before = own_switch_count();
		OK(iptdev_start(session));
		while ((uint16_t)(own_switch_count() - before) < 10)
			usleep(1000);
		OK(iptdev_stop(session));
		after = own_switch_count();
		while (iptdev_next_event(session, &event)) {
			if (event.type != IPT_EVENT_SWITCH)
				continue;
			CHECK(!runs++ || (uint16_t)(event.cause - count) <= 1);
			count = event.cause;
		}
		CHECK(runs > 1);
		if (is_asked)
			CHECK((uint16_t)(count - before) >= 10 &&
			      (uint16_t)(count - before) <= (uint16_t)(after - before));
		else
			CHECK_EQ(count, 0);
		iptdev_close(session);
	}
	CHECK(caps_of(CPU).driver_features & IPT_DRIVER_SWITCH_COUNTS);
}

TEST(full_event_ring_wakes_a_reader_that_has_read_all_trace)
{
	struct ipt_config config = filtered(MIB);
	struct pollfd wait = { .events = POLLIN | POLLPRI };
	struct trace trace = {};
	struct iptdev_span span;
	struct iptdev *session;

	config.flags |= IPT_TRACE_SWITCHES | IPT_TRACE_NO_TIMER;
	config.event_count = 8;
	session = open_session(CPU, config);
	wait.fd = iptdev_fd(session);
	OK(iptdev_start(session));
	wait_for_state(session, IPT_STATE_PAUSED);
	CHECK_EQ(iptdev_read(session, &span, 0), 1);
	OK(iptdev_consume(session, span.size));
	CHECK_EQ(poll(&wait, 1, 0), 1);
	CHECK_EQ(wait.revents, POLLPRI);
	OK(iptdev_stop(session));
	take_events(session, &trace);
	CHECK(poll(&wait, 1, 0) == 1 && !(wait.revents & POLLPRI));
}

TEST(overflow_in_the_cpu_is_told_from_the_drivers_gaps)
{
	struct iptdev *session = begin(256, 0);
	uint64_t injected = counter(INJECTED);
	struct trace trace = {};

	set_faults(CPU_OVERFLOW);
	while (counter(INJECTED) < injected + 3)
		produce(1000);
	stop_and_drain(session, &trace);
	CHECK_EQ(check_against_truth(&trace), 0);
	CHECK_EQ(decode(trace.bytes, trace.size, NULL).overflows, counter(INJECTED) - injected);
}

TEST(scribbled_tail_is_ignored)
{
	struct iptdev *session = begin(4, 5 * PAGE);
	struct ipt_reader *reader =
		mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, iptdev_fd(session), IPT_MAP_READER);
	const uint64_t lies[] = { UINT64_MAX, 0, 50 * PAGE, 1ULL << 63 };
	struct trace trace = {};

	CHECK(reader != MAP_FAILED);
	for (size_t n = 0; n < ARRAY_SIZE(lies); n++) {
		*reader = (struct ipt_reader){ lies[n], lies[n] };
		produce(CALLS_FOR(4 * PAGE));
		OK(iptdev_flush(session));
	}
	*reader = (struct ipt_reader){ .tail = 5 * PAGE };
	stop_and_drain(session, &trace);
	CHECK_EQ(check_against_truth(&trace), 1);
}

/* Counts libipt's overflow events. The query decoder needs no copy of the kernel. */
static size_t count_overflows(const struct trace *trace)
{
	struct pt_config config = { .size = sizeof(config),
				    .begin = trace->bytes,
				    .end = trace->bytes + trace->size,
				    .errata.bdm70 = 1 };
	struct pt_query_decoder *decoder = pt_qry_alloc_decoder(&config);
	struct pt_event event;
	size_t overflows = 0;
	int status, taken;
	uint64_t ip;

	for (status = pt_qry_sync_forward(decoder, &ip); status >= 0;) {
		if (status & pts_event_pending) {
			status = pt_qry_event(decoder, &event, sizeof(event));
			/* Tracing is off at the driver's OVF, until the next TIP.PGE. */
			overflows += status >= 0 && event.type == ptev_overflow &&
				     event.ip_suppressed;
			continue;
		}
		status = pt_qry_cond_branch(decoder, &taken);
		if (status == -pte_bad_query)
			status = pt_qry_indirect_branch(decoder, &ip);
	}
	CHECK_STR(pt_errstr(pt_errcode(status)), pt_errstr(pte_eos));
	return overflows;
}

TEST(libipt_resumes_behind_a_gap_in_kernel_trace)
{
	struct ipt_config config = { .size = sizeof(config),
				     .flags = IPT_TRACE_KERNEL | IPT_TRACE_TSC,
				     .ring_size = 32 * KIB,
				     .event_count = 256 };
	struct iptdev *session = open_session(CPU, config);
	struct trace trace = {};

	begin_truth();
	OK(iptdev_start(session));
	for (int n = 0; n < 3; n++) {
		wait_for_state(session, IPT_STATE_PAUSED);
		drain(session, &trace);
	}
	stop_and_drain(session, &trace);
	CHECK(check_against_truth(&trace) >= 3);
	CHECK(count_overflows(&trace) >= 3);
}

TEST(offline_cpu_leaves_a_gap_and_tracing_resumes)
{
	struct iptdev *session = begin(64, 0);
	struct trace trace = {};

	produce(100);
	pin(0, 0);
	set_online(false);
	set_online(true);
	pin(0, CPU);
	produce(50);
	stop_and_drain(session, &trace);
	CHECK_EQ(check_against_truth(&trace), 1);
	CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, IPT_GAP_OFFLINE), 1);
	CHECK_EQ(count_visits(&trace, mark), 150);
}
