// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lossless and snapshot mode, and the ways in which a session stops. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>

#include "lib/pt/packet.h"
#include "support.h"

static unsigned long call_count;
static void (*callee)(void) = mark;

static void make_calls(void)
{
	call_often(call_count, callee);
}

static bool holds_by_signal(void)
{
	return caps_of(CPU).driver_features & IPT_DRIVER_HOLDS_BY_SIGNAL;
}

/* A reader that waits for this before each read is as slow as one can be. */
static void await_pause_or_stop(struct iptdev *session)
{
	AWAIT(__atomic_load_n(&iptdev_status(session)->state, __ATOMIC_ACQUIRE) !=
	      IPT_STATE_RUNNING);
}

TEST(lossless_stream_has_every_call_despite_a_slow_reader)
{
	/* A RET far from its caller makes two 7-byte TIPs a call. */
	uint8_t *far = mmap((void *)0x10000000, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ipt_config config = { .size = sizeof(config),
				     .flags = IPT_TRACE_USER | IPT_TRACE_NO_RET_COMPRESSION,
				     .ring_size = 256 * KIB };
	uint64_t wanted = scaled(8, 256) * MIB, calls = 0;
	struct ipt_packet_reader reader = {};
	struct iptdev_span span;
	struct iptdev *session;
	struct child child;

	NEEDS(IPT_CPU_TOPA_MULTI);
	*far = 0xc3;
	callee = (void (*)(void))far;
	call_count = wanted / 14 + 1;
	child = spawn(make_calls);
	pin(0, 0);
	session = follow_child(child, IPT_MODE_LOSSLESS, config);
	release(child);
	while (iptdev_read(session, &span, -1) > 0) {
		struct ipt_packet packet;
		int status;

		await_pause_or_stop(session);
		reader = (struct ipt_packet_reader){ .data = span.data,
						     .size = span.size,
						     .last_ip = reader.last_ip };
		while ((status = ipt_packet_next(&reader, &packet)) > 0) {
			CHECK(packet.type != PACKET_OVF);
			calls += packet.type == PACKET_TIP && packet.payload == (uintptr_t)far;
		}
		CHECK_EQ(status, 0);
		OK(iptdev_consume(session, span.size));
	}
	CHECK_EQ(finish(child), 0);
	CHECK_EQ(calls, call_count);
	CHECK_EQ(iptdev_status(session)->gaps, 0);
	CHECK(iptdev_status(session)->holds && iptdev_status(session)->head >= wanted);
}

static struct iptdev *hold(struct child child)
{
	struct iptdev *session = follow_child(child, IPT_MODE_LOSSLESS, filtered(MIB));
	int status;

	release(child);
	CHECK_EQ(await_hold(session, child), holds_by_signal());
	if (holds_by_signal())
		CHECK(waitpid(child.pid, &status, WUNTRACED) == child.pid && WIFSTOPPED(status));
	else
		CHECK_EQ(waitpid(child.pid, NULL, WNOHANG | WUNTRACED), 0);
	CHECK_EQ(iptdev_status(session)->gaps, 0);
	return session;
}

TEST(lossless_target_dies_on_sigkill_while_held)
{
	struct child child;

	NEEDS(IPT_CPU_TOPA_MULTI);
	call_count = MIB;
	child = spawn(make_calls);
	hold(child);
	kill(child.pid, SIGKILL);
	CHECK_EQ(finish(child), SIGKILL);
}

static struct child held;

static void follow_and_never_read(void)
{
	struct iptdev *session = follow_child(held, IPT_MODE_LOSSLESS, filtered(MIB));

	release(held);
	wait_for_state(session, IPT_STATE_PAUSED);
	raise(SIGSTOP);
}

TEST(lossless_target_is_released_when_the_reader_dies)
{
	struct child reader;

	NEEDS(IPT_CPU_TOPA_MULTI);
	call_count = MIB / 2;
	held = spawn(make_calls);
	reader = spawn(follow_and_never_read);
	release(reader);
	CHECK_EQ(waitpid(reader.pid, NULL, WUNTRACED), reader.pid);
	CHECK_EQ(waitpid(held.pid, NULL, WNOHANG), 0);
	kill(reader.pid, SIGKILL);
	CHECK_EQ(finish(held), 0);
}

TEST(lossless_is_refused_where_it_cannot_hold)
{
	struct ipt_config config = filtered(MIB);
	struct iptdev *session;

	NEEDS(IPT_CPU_TOPA_MULTI);
	config.mode = IPT_MODE_LOSSLESS;
	CHECK_EQ(iptdev_start(open_session(CPU, config)), -EINVAL);
	CHECK_EQ(iptdev_start(open_session(IPTDEV_THREAD, config)), -EDEADLK);
	config.flags |= IPT_TRACE_KERNEL;
	CHECK_EQ(iptdev_open(&session, IPTDEV_THREAD, &config), -EINVAL);
}

TEST(lossless_reports_a_lost_pmi_as_a_gap)
{
	struct trace trace = {};
	struct iptdev *session;
	struct child child;

	NEEDS(IPT_CPU_TOPA_MULTI);
	call_count = 200000;
	child = spawn(make_calls);
	pin(0, 0);
	begin_truth();
	session = follow_child(child, IPT_MODE_LOSSLESS, filtered(8 * PAGE));
	set_faults(LOST_PMI | LATE_PMI);
	release(child);
	while (drain(session, &trace))
		await_pause_or_stop(session);
	CHECK(check_against_truth(&trace));
	CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, IPT_GAP_OVERRUN),
		 count_events(&trace, IPT_EVENT_GAP, 0));
}

static void *freeze(void *session)
{
	pin(0, 0);
	OK(iptdev_stop(session));
	return NULL;
}

TEST(snapshot_ends_at_the_trigger_and_holds_the_newest_history)
{
	const size_t ring = 16 * PAGE;
	struct ipt_config config = filtered(ring);
	struct iptdev *session;

	config.mode = IPT_MODE_SNAPSHOT;
	session = open_session(IPTDEV_THREAD, config);
	for (int round = 0; round < 2; round++) {
		uint64_t written = on_hardware() ? 0 : counter(BYTES);
		struct trace trace;
		pthread_t other;
		struct flow flow;

		begin_truth();
		OK(iptdev_start(session));
		produce(ring);
		call_often(77, other_mark);
		CHECK(!pthread_create(&other, NULL, freeze, session) && !pthread_join(other, NULL));
		produce(100 * ring / 3);
		trace = take_snapshot(session);
		/* All but the guard's two regions, the one it is in, and one PSB period. */
		CHECK(trace.size > ring - 3 * PAGE - longest_psb_block());
		CHECK_EQ(check_against_truth(&trace), 0);
		if (!trace.padded_size && !on_hardware())
			CHECK_EQ(trace.position + trace.size - iptdev_status(session)->run_start,
				 counter(BYTES) - written);
		flow = decode(trace.bytes, trace.size, NULL);
		CHECK_EQ(visits(&flow, other_mark), 77);
		/* call_often() takes seven more instructions to return. */
		if (has(IPT_CPU_RANGES))
			CHECK(flow.addresses[flow.count - 8] == (uintptr_t)other_mark);
	}
}

static uint32_t wanted_reason;

static void work_until_stopped(void)
{
	produce(500);
	raise(SIGSTOP);
	if (wanted_reason == IPT_STOP_RANGE)
		stop_here();
	while (wanted_reason == IPT_STOP_ERROR)
		call_often(100, other_mark);
	if (wanted_reason != IPT_STOP_EXIT)
		pause();
}

static void check_stop(uint32_t mode)
{
	struct ipt_config config = filtered(4 * MIB);
	struct child child = spawn(work_until_stopped);
	struct pollfd wait = { .events = 0 };
	struct trace trace = {};
	struct iptdev_span run;
	struct iptdev *session;

	config.region_size = PAGE;
	if (has(IPT_CPU_RANGES))
		config.ranges[config.range_count++] = (struct ipt_range){ (uintptr_t)stop_here,
									  (uintptr_t)stop_here,
									  IPT_RANGE_STOP, 0 };
	session = follow_child(child, mode, config);
	wait.fd = iptdev_fd(session);
	release(child);
	CHECK_EQ(waitpid(child.pid, NULL, WUNTRACED), child.pid);
	set_faults(wanted_reason == IPT_STOP_ERROR ? TOPA_ERROR : 0);
	kill(child.pid, SIGCONT);
	if (wanted_reason == IPT_STOP_REQUEST)
		OK(iptdev_stop(session));
	CHECK(poll(&wait, 1, -1) == 1 && (wait.revents & POLLHUP));
	set_faults(0);
	CHECK_EQ(iptdev_status(session)->stop_reason, wanted_reason);
	stop_and_drain(session, &trace);
	CHECK_EQ(count_events(&trace, IPT_EVENT_STOP, wanted_reason), 1);
	CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, IPT_GAP_ERROR),
		 wanted_reason == IPT_STOP_ERROR);
	CHECK_EQ(trace.events[trace.event_count - 1].position, trace.size);
	CHECK_EQ(count_visits(&trace, mark), 500);
	kill(child.pid, SIGKILL);
	finish(child);

	call_count = 3;
	child = spawn(make_calls);
	OK(iptdev_follow(session, child.pid, 0));
	OK(iptdev_run_begin(session));
	release(child);
	CHECK_EQ(finish(child), 0);
	OK(iptdev_run_end(session, &run));
	CHECK_EQ(count_visits(&(struct trace){ .bytes = (uint8_t *)run.data, .size = run.size },
			      mark),
		 3);
	iptdev_close(session);
}

TEST(every_mode_stops_for_every_reason_and_restarts)
{
	expect_hardware_errors();
	for (uint32_t mode = IPT_MODE_STREAM; mode <= IPT_MODE_SNAPSHOT; mode++) {
		for (wanted_reason = IPT_STOP_REQUEST; wanted_reason <= IPT_STOP_EXIT;
		     wanted_reason++) {
			context("mode %u, reason %u", mode, wanted_reason);
			if ((mode != IPT_MODE_LOSSLESS || has(IPT_CPU_TOPA_MULTI)) &&
			    (wanted_reason != IPT_STOP_RANGE || has(IPT_CPU_RANGES)) &&
			    (wanted_reason != IPT_STOP_ERROR || !on_hardware()))
				check_stop(mode);
		}
	}
}
