// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A session for a whole CPU that starts beside sessions that follow tasks. */
#include "support.h"

static struct iptdev *take_over(int cpu)
{
	struct iptdev *whole = open_session(cpu, filtered(MIB));

	CHECK_EQ(iptdev_start(whole), -EBUSY);
	iptdev_allow_takeover(whole);
	OK(iptdev_start(whole));
	return whole;
}

/* Stops a session that has lost its CPU once, and checks the marks on both sides of that gap. */
static void check_loser(struct iptdev *session, size_t before, size_t after)
{
	struct trace trace = {}, first_part;

	stop_and_drain(session, &trace);
	CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, 0), 1);
	CHECK_EQ(trace.events->cause, IPT_GAP_TAKEN_OVER);
	first_part = (struct trace){ .bytes = trace.bytes, .size = trace.events->position };
	CHECK_EQ(count_visits(&first_part, mark), before);
	CHECK_EQ(count_visits(&trace, mark), before + after);
}

TEST(takeover_leaves_a_gap_and_the_loser_goes_on_without_a_switch)
{
	struct iptdev *own = open_session(IPTDEV_THREAD, filtered(MIB)), *whole;
	struct trace trace = {};

	OK(iptdev_start(own));
	produce(5);
	whole = take_over(CPU);
	produce(70);
	/* Neither a flush nor a switch may end the gap. */
	OK(iptdev_flush(own));
	switch_out();
	CHECK_EQ(iptdev_status(own)->state, IPT_STATE_PAUSED);
	stop_and_drain(whole, &trace);
	produce(900);
	CHECK_EQ(count_visits(&trace, mark), 70);
	check_loser(own, 5, 900);
}

TEST(takeover_costs_a_task_only_its_time_on_that_cpu)
{
	struct iptdev *own = open_session(IPTDEV_THREAD, filtered(MIB));

	pin(0, 0);
	OK(iptdev_start(own));
	take_over(CPU);
	produce(5);
	CHECK_EQ(iptdev_status(own)->gaps, 0);
	pin(0, CPU);
	produce(70);
	pin(0, 0);
	produce(900);
	check_loser(own, 5, 900);
}

static void seventy_marks(void)
{
	produce(70);
}

TEST(takeover_is_a_gap_for_a_lossless_task_too)
{
	struct child child = spawn(seventy_marks);
	struct iptdev *session;

	NEEDS(IPT_CPU_TOPA_MULTI);
	pin(0, 0);
	session = follow_child(child, IPT_MODE_LOSSLESS, filtered(MIB));
	take_over(CPU);
	release(child);
	CHECK_EQ(finish(child), 0);
	CHECK_EQ(iptdev_status(session)->gaps, 1);
}

TEST(takeover_is_refused_where_it_does_not_apply)
{
	struct iptdev *own = open_session(IPTDEV_THREAD, filtered(MIB));
	struct iptdev *rival = open_session(CPU, filtered(MIB));

	CHECK(ioctl(iptdev_fd(own), IPT_IOC_START, IPT_START_TAKE_OVER) && errno == EINVAL);
	OK(iptdev_start(own));
	take_over(CPU);
	iptdev_allow_takeover(rival);
	CHECK_EQ(iptdev_start(rival), -EBUSY);
	OK(iptdev_stop(own));
	CHECK_EQ(iptdev_start(own), -EBUSY);
	become_user();
	rival = open_session(0, filtered(MIB));
	iptdev_allow_takeover(rival);
	CHECK_EQ(iptdev_start(rival), -EPERM);
}
