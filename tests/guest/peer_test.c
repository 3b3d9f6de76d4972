// SPDX-License-Identifier: GPL-2.0 OR MIT
/* How the snapshots of one process, one on each CPU, learn that another has reached a stop range. */
#include <pthread.h>
#include <sched.h>

#include "lib/pt/packet.h"
#include "support.h"

#define TIMER_PERIOD 0.05
/* A call of mark() gives between three and four bytes, so this fills most of a region. */
#define CALLS_FOR_A_REGION (PAGE / 4)

static struct iptdev *sessions[2];
static enum { STARTING, SPINNING, TRIGGER, TRIGGERED, DONE } phase;

static void start_snapshots(uint32_t flags_of_cpu_0)
{
	struct ipt_config config = filtered(32 * PAGE);

	NEEDS(IPT_CPU_RANGES);
	config.mode = IPT_MODE_SNAPSHOT;
	config.region_size = PAGE;
	config.ranges[config.range_count++] =
		(struct ipt_range){ (uintptr_t)stop_here, (uintptr_t)stop_here, IPT_RANGE_STOP, 0 };
	for (int cpu = 1; cpu >= 0; cpu--) {
		config.flags |= cpu ? 0 : flags_of_cpu_0;
		sessions[cpu] = open_session(cpu, config);
		OK(iptdev_follow(sessions[cpu], 0, 0));
		OK(iptdev_start(sessions[cpu]));
	}
	/* From here on, each new region of CPU's trace overwrites an old one. */
	produce(32 * PAGE / 2);
}

static void enter_phase(int next)
{
	__atomic_store_n(&phase, next, __ATOMIC_RELEASE);
}

static void await_phase(int wanted)
{
	while ((int)__atomic_load_n(&phase, __ATOMIC_ACQUIRE) < wanted)
		;
}

/* This keeps the session of CPU 0 loaded, and gives it no trace but the trigger. */
static void *spin_and_trigger(void *unused)
{
	pin(0, 0);
	CHECK(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	enter_phase(SPINNING);
	await_phase(TRIGGER);
	stop_here();
	enter_phase(TRIGGERED);
	await_phase(DONE);
	return NULL;
}

static pthread_t start_spinner(void)
{
	pthread_t spinner;

	CHECK(!pthread_create(&spinner, NULL, spin_and_trigger, NULL));
	await_phase(SPINNING);
	return spinner;
}

static void trigger(void)
{
	enter_phase(TRIGGER);
	await_phase(TRIGGERED);
}

static void end_spinner(pthread_t spinner)
{
	enter_phase(DONE);
	CHECK(!pthread_join(spinner, NULL));
}

/* Each switch moves the interrupt on before output gets there. */
static void overwrite_a_region_without_a_pmi(void)
{
	produce(CALLS_FOR_A_REGION);
	switch_out();
}

/* Each look at a unit ends in an enable, which writes a TSC packet, so the next moves the head. */
static uint64_t head_of_cpu_0(void)
{
	return __atomic_load_n(&iptdev_status(sessions[0])->head, __ATOMIC_ACQUIRE);
}

TEST(snapshot_that_takes_no_interrupt_still_looks_for_a_peers_trigger)
{
	pthread_t spinner;
	double began;

	start_snapshots(0);
	spinner = start_spinner();
	began = seconds_now();
	/* The timer alone would never get this far ahead of the clock. */
	for (int looks = 0; looks < 20 + 2 * (seconds_now() - began) / TIMER_PERIOD;) {
		uint64_t head = head_of_cpu_0();

		overwrite_a_region_without_a_pmi();
		looks += head_of_cpu_0() != head;
	}
	trigger();
	while (__atomic_load_n(&iptdev_status(sessions[CPU])->state, __ATOMIC_ACQUIRE) !=
	       IPT_STATE_STOPPED)
		overwrite_a_region_without_a_pmi();
	CHECK_EQ(iptdev_status(sessions[0])->stop_reason, IPT_STOP_RANGE);
	CHECK_EQ(iptdev_status(sessions[CPU])->stop_reason, IPT_STOP_PEER);
	end_spinner(spinner);
}

/* An enable after a switch writes a PSB+. One after a mere look writes its TSC packet alone. */
static size_t count_looks(struct iptdev *session)
{
	struct trace trace = take_snapshot(session);
	struct ipt_packet_reader reader = { .data = trace.bytes, .size = trace.size };
	size_t tscs = 0, psbs = 0;
	struct ipt_packet packet;

	while (ipt_packet_next(&reader, &packet) > 0) {
		tscs += packet.type == PACKET_TSC;
		psbs += packet.type == PACKET_PSB;
	}
	CHECK(psbs);
	return tscs - psbs;
}

TEST(snapshot_without_a_timer_is_not_interrupted_for_a_peer)
{
	pthread_t spinner;

	/* A real CPU also writes TSC packets when it wakes or changes its frequency. */
	if (on_hardware())
		skip_test("it needs the emulator");
	start_snapshots(IPT_TRACE_NO_TIMER);
	spinner = start_spinner();
	for (int n = 0; n < 50; n++)
		overwrite_a_region_without_a_pmi();
	trigger();
	/* The switch at its end shows the trigger. */
	end_spinner(spinner);
	wait_for_state(sessions[CPU], IPT_STATE_STOPPED);
	CHECK_EQ(iptdev_status(sessions[CPU])->stop_reason, IPT_STOP_PEER);
	CHECK_EQ(count_looks(sessions[0]), 0);
}

TEST(snapshot_stops_for_a_peer_that_has_started_again_meanwhile)
{
	pthread_t spinner;

	start_snapshots(IPT_TRACE_NO_TIMER);
	spinner = start_spinner();
	trigger();
	OK(iptdev_flush(sessions[0]));
	CHECK_EQ(iptdev_status(sessions[0])->stop_reason, IPT_STOP_RANGE);
	OK(iptdev_start(sessions[0]));
	OK(iptdev_flush(sessions[CPU]));
	CHECK_EQ(iptdev_status(sessions[CPU])->stop_reason, IPT_STOP_PEER);
	OK(iptdev_flush(sessions[0]));
	CHECK_EQ(iptdev_status(sessions[0])->state, IPT_STATE_RUNNING);
	end_spinner(spinner);
}

/* A session asks for a poll of its peers by an irq_work, which the kernel counts. */
static uint64_t irq_works(void)
{
	return interrupts_of("IWI:", 0) + interrupts_of("IWI:", 1);
}

TEST(snapshots_that_overwrite_in_turn_share_their_polls)
{
	const uint64_t turns = 60;
	uint64_t polls;

	start_snapshots(0);
	pin(0, 0);
	produce(32 * PAGE / 2);
	polls = irq_works();
	for (uint64_t n = 0; n < 2 * turns; n++) {
		pin(0, (int)n % 2);
		produce(CALLS_FOR_A_REGION);
	}
	polls = irq_works() - polls;
	context("%lu polls", polls);
	/* With a poll for each region of each session, there would be over 1.5 for each turn. */
	CHECK(polls >= turns / 2 && polls <= turns + turns / 6);
}
