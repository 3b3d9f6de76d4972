// SPDX-License-Identifier: GPL-2.0
#include <kunit/test.h>

#include "../driver/ring/events.h"

#define COUNT 8

struct fixture {
	struct ipt_events events;
	struct ipt_status status;
	struct ipt_reader reader;
	/* Last, so that KASAN sees a record written past the end. */
	struct ipt_event records[COUNT];
};

static int set_up(struct kunit *test)
{
	struct fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);

	if (!f)
		return -ENOMEM;
	f->events = (struct ipt_events){
		.records = f->records,
		.count = COUNT,
		.status = &f->status,
		.reader = &f->reader,
	};
	test->priv = f;
	return 0;
}

static void add_positions(struct fixture *f, u64 first, u64 last)
{
	for (u64 position = first; position <= last; position++)
		ipt_events_add(&f->events, &(struct ipt_event){ .position = position });
}

static void room_shrinks_with_events_and_grows_with_the_tail(struct kunit *test)
{
	struct fixture *f = test->priv;

	KUNIT_EXPECT_EQ(test, ipt_events_room(&f->events), 8);
	add_positions(f, 100, 107);
	KUNIT_EXPECT_EQ(test, ipt_events_room(&f->events), 0);
	f->reader.event_tail = 3;
	KUNIT_EXPECT_EQ(test, ipt_events_room(&f->events), 3);
	add_positions(f, 108, 110);
	KUNIT_EXPECT_EQ(test, f->status.event_head, 11);
	KUNIT_EXPECT_EQ(test, f->status.event_oldest, 3);
	KUNIT_EXPECT_EQ(test, f->records[2].position, 110);
	KUNIT_EXPECT_EQ(test, f->records[3].position, 103);
}

static void a_tail_that_goes_back_or_passes_the_head_is_ignored(struct kunit *test)
{
	static const u64 wrong[] = { 0, 1, 7, BIT_ULL(32) + 4, BIT_ULL(63), U64_MAX };
	struct fixture *f = test->priv;

	add_positions(f, 100, 105);
	f->reader.event_tail = 2;
	KUNIT_EXPECT_EQ(test, ipt_events_room(&f->events), 4);
	for (size_t n = 0; n < ARRAY_SIZE(wrong); n++) {
		f->reader.event_tail = wrong[n];
		KUNIT_EXPECT_EQ_MSG(test, ipt_events_room(&f->events), 4, "tail %llu", wrong[n]);
	}
	f->reader.event_tail = 6;
	KUNIT_EXPECT_EQ(test, ipt_events_room(&f->events), 8);
}

static void a_snapshot_overwrites_the_oldest_whatever_the_reader_says(struct kunit *test)
{
	struct fixture *f = test->priv;

	f->events.overwrites = true;
	f->reader.event_tail = 18;
	add_positions(f, 100, 119);
	KUNIT_EXPECT_GE(test, ipt_events_room(&f->events), COUNT);
	KUNIT_EXPECT_EQ(test, f->status.event_head, 20);
	KUNIT_EXPECT_EQ(test, f->status.event_oldest, 12);
	for (u64 n = 12; n < 20; n++)
		KUNIT_EXPECT_EQ(test, f->records[n % COUNT].position, 100 + n);
}

static void without_a_ring_events_are_dropped_and_never_short_of_room(struct kunit *test)
{
	struct fixture *f = test->priv;

	f->events.count = 0;
	f->events.records = NULL;
	add_positions(f, 100, 119);
	KUNIT_EXPECT_GE(test, ipt_events_room(&f->events), COUNT);
	KUNIT_EXPECT_EQ(test, f->status.event_head, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(room_shrinks_with_events_and_grows_with_the_tail),
	KUNIT_CASE(a_tail_that_goes_back_or_passes_the_head_is_ignored),
	KUNIT_CASE(a_snapshot_overwrites_the_oldest_whatever_the_reader_says),
	KUNIT_CASE(without_a_ring_events_are_dropped_and_never_short_of_room),
	{},
};

static struct kunit_suite suite = { .name = "ipt_events", .init = set_up, .test_cases = cases };
kunit_test_suite(suite);
