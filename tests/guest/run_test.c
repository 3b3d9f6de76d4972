// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Runs that follow each other without a stop: IPT_IOC_NEXT_RUN and iptdev_run_next(). */
#include <limits.h>

#include "support.h"

static size_t marks_in(const struct iptdev_span *run)
{
	CHECK(begins_with_psb(run->data, run->size));
	return count_visits(&(struct trace){ .bytes = (uint8_t *)run->data, .size = run->size },
			    mark);
}

#define CALLS_IN_RUN(number) (1 + 7 * (number))

/* The runs are decoded afterwards, since a CPU without address filters would trace that too. */
TEST(runs_in_a_row_decode_alone_for_many_laps_of_the_ring)
{
	static uint8_t bytes[(256 + 64) * KIB];
	static struct iptdev_span runs[1000];
	struct iptdev *session = open_session(IPTDEV_THREAD, filtered(64 * KIB));
	struct iptdev_span run;
	size_t count = 0;
	uint64_t end = 0;

	CHECK(caps_of(CPU).driver_features & IPT_DRIVER_NEXT_RUN);
	OK(iptdev_run_begin(session));
	for (; end < 256 * KIB; count++) {
		CHECK(count < ARRAY_SIZE(runs));
		produce(CALLS_IN_RUN(count));
		OK(iptdev_run_next(session, &run));
		CHECK_EQ(run.position, end);
		runs[count] = (struct iptdev_span){ memcpy(bytes + end, run.data, run.size),
						    run.size, end };
		end += run.size;
		CHECK_EQ(iptdev_status(session)->run_start, end);
	}
	produce(5);
	OK(iptdev_run_end(session, &run));
	CHECK_EQ(marks_in(&run), 5);
	for (size_t n = 0; n < count; n++)
		CHECK_EQ(marks_in(&runs[n]), CALLS_IN_RUN(n));
	iptdev_close(session);
}

TEST(run_that_outgrows_the_ring_stops_the_session_and_spoils_no_other)
{
	struct iptdev *session = open_session(IPTDEV_THREAD, filtered(64 * KIB));
	struct iptdev_span run;

	OK(iptdev_run_begin(session));
	produce(50000);
	CHECK_EQ(iptdev_run_next(session, &run), -EOVERFLOW);
	CHECK_EQ(iptdev_status(session)->state, IPT_STATE_STOPPED);
	CHECK(run.size > 32 * KIB);
	OK(iptdev_run_begin(session));
	produce(9);
	OK(iptdev_run_next(session, &run));
	CHECK_EQ(marks_in(&run), 9);
	iptdev_close(session);
}

static volatile unsigned long *asked;

/* It never leaves its CPU, so only the request can publish its trace. */
static void produce_when_asked(void)
{
	for (;;) {
		unsigned long calls = *asked;

		if (calls == ULONG_MAX)
			return;
		if (!calls)
			continue;
		produce(calls);
		*asked = 0;
	}
}

TEST(run_of_a_task_on_another_cpu_ends_at_the_request_or_at_its_exit)
{
	struct iptdev *session;
	struct iptdev_span run;
	struct child child;

	/* Without a filter, the child would fill the ring while it waits. */
	NEEDS(IPT_CPU_RANGES);
	asked = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(asked != MAP_FAILED);
	child = spawn(produce_when_asked);
	session = follow_child(child, IPT_MODE_STREAM, filtered(64 * KIB));
	pin(0, 0);
	release(child);
	for (unsigned long calls = 1; calls <= 20; calls++) {
		*asked = calls;
		AWAIT(!*asked);
		OK(iptdev_run_next(session, &run));
		CHECK_EQ(marks_in(&run), calls);
	}
	*asked = 33;
	AWAIT(!*asked);
	*asked = ULONG_MAX;
	CHECK_EQ(finish(child), 0);
	CHECK_EQ(iptdev_run_next(session, &run), -ESHUTDOWN);
	CHECK_EQ(marks_in(&run), 33);
	iptdev_close(session);
}

static void produce_much(void)
{
	produce(60000);
}

TEST(runs_of_a_task_that_is_held_lose_nothing)
{
	struct iptdev *session;
	struct iptdev_span run;
	struct child child;
	size_t marks = 0;
	int error = 0;

	NEEDS(IPT_CPU_TOPA_MULTI);
	child = spawn(produce_much);
	session = follow_child(child, IPT_MODE_LOSSLESS, filtered(64 * KIB));
	release(child);
	while (!error) {
		AWAIT(iptdev_status(session)->state != IPT_STATE_RUNNING);
		error = iptdev_run_next(session, &run);
		marks += run.size ? marks_in(&run) : 0;
		OK(iptdev_consume(session, run.size));
	}
	CHECK_EQ(error, -ESHUTDOWN);
	CHECK(iptdev_status(session)->holds >= 2);
	CHECK_EQ(marks, 60000);
	CHECK_EQ(finish(child), 0);
	iptdev_close(session);
}

TEST(next_run_is_refused_where_there_is_none)
{
	struct ipt_config config = filtered(64 * KIB);
	int fd = open(DEVICE, O_RDWR);
	struct iptdev_span run;
	struct iptdev *session;

	CHECK(ioctl(fd, IPT_IOC_NEXT_RUN, 0) && errno == ESHUTDOWN);
	CHECK(ioctl(fd, IPT_IOC_NEXT_RUN, 1) && errno == EINVAL);
	close(fd);
	config.mode = IPT_MODE_SNAPSHOT;
	session = open_session(IPTDEV_THREAD, config);
	OK(iptdev_start(session));
	CHECK_EQ(iptdev_run_next(session, &run), -EINVAL);
	CHECK_EQ(iptdev_status(session)->state, IPT_STATE_RUNNING);
	iptdev_close(session);
}
