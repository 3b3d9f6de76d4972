// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The library's checksums and clock, on a live session. */
#include <time.h>

#include "support.h"

#define RING (64 * KIB)

static struct iptdev *session;
static struct iptdev_span unread;
static uint8_t copy[RING], last_lap[RING];

/* Leaves unread trace that lies across the wrap. Returns how much is before it. */
static size_t read_up_to_a_wrap(void)
{
	session = open_session(IPTDEV_THREAD, filtered(RING));
	OK(iptdev_start(session));
	for (;;) {
		size_t before;

		produce(3000);
		OK(iptdev_flush(session));
		CHECK_EQ(iptdev_read(session, &unread, 0), 1);
		before = RING - unread.position % RING;
		if (unread.position > RING && before > 5 * KIB && before + 5 * KIB < unread.size)
			return before;
		for (size_t n = 0; n < unread.size; n++)
			last_lap[(unread.position + n) % RING] = unread.data[n];
		OK(iptdev_consume(session, unread.size));
	}
}

/* The copy has to be refused at the block that holds its first wrong byte. */
static void expect_refusal(void)
{
	struct iptdev_span span = { copy, unread.size, unread.position };
	size_t wrong = 0, begin, end;
	struct ipt_block bad;

	while (wrong < unread.size && copy[wrong] == unread.data[wrong])
		wrong++;
	CHECK(wrong < unread.size);
	for (begin = wrong; begin && !is_psb(unread.data + begin);)
		begin--;
	for (end = wrong + 1; end < unread.size && !is_psb(unread.data + end);)
		end++;
	CHECK_EQ(iptdev_verify(session, &span, &bad), -EBADMSG);
	CHECK_EQ(bad.position, unread.position + begin);
	CHECK_EQ(bad.length, end - begin);
	memcpy(copy, unread.data, unread.size);
	OK(iptdev_verify(session, &span, &bad));
}

TEST(classic_mistakes_of_a_reader_are_caught_at_the_right_block)
{
	size_t before = read_up_to_a_wrap(), after = unread.size - before;

	OK(iptdev_stop(session));
	context("the piece before the wrap is dropped");
	memcpy(copy, unread.data + before, after);
	expect_refusal();
	context("the two pieces are swapped");
	memcpy(copy, unread.data + before, after);
	memcpy(copy + after, unread.data, before);
	expect_refusal();
	context("the piece behind the wrap is a lap old");
	memcpy(copy + before, last_lap, after);
	expect_refusal();
	context("one bit is flipped");
	copy[random_below(unread.size)] ^= 1 << random_below(8);
	expect_refusal();
	context("the position is a lap behind");
	unread.position -= RING;
	CHECK_EQ(iptdev_verify(session, &unread, NULL), -ESTALE);
}

static uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

TEST(library_clock_gives_monotonic_times_inside_the_run)
{
	/* The library reads the TSC and the clock side by side, which is not exact. */
	const uint64_t tolerance = 5000000;
	struct ipt_config config = filtered(4 * MIB);
	struct ipt_caps caps = { .size = sizeof(caps) };
	uint64_t before, after, latest = 0, ticks = 0;
	struct iptdev_clock *clock;
	struct iptdev_time time;
	int result;

	config.flags |= IPT_TRACE_TSC | IPT_TRACE_MTC;
	config.mtc_period = 9;
	OK(iptdev_caps(CPU, &caps));
	if (!caps.mtc_periods)
		skip_test("this CPU has no MTC packets");
	session = open_session(IPTDEV_THREAD, config);
	before = monotonic_ns() - tolerance;
	OK(iptdev_run_begin(session));
	produce(20000);
	OK(iptdev_run_end(session, &unread));
	after = monotonic_ns() + tolerance;
	OK(iptdev_clock_open(&clock, &caps, iptdev_config(session), 0));
	while ((result = iptdev_clock_next(clock, &unread, &time)) > 0) {
		CHECK(time.monotonic_ns > before && time.monotonic_ns < after);
		CHECK(time.monotonic_ns >= latest);
		CHECK_EQ(time.lost_mtc + time.backward_steps, 0);
		latest = time.monotonic_ns;
		ticks++;
	}
	CHECK_EQ(result + unread.size, 0);
	CHECK(ticks > 5);
	iptdev_clock_close(clock);
}
