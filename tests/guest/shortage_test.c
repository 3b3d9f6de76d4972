// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Failing each of the kernel's allocations in turn. */
#include <poll.h>
#include <stdio.h>

#include "stress.h"

#define RING (8 * PAGE)

static int allocation_count, fd = -1;
static struct ipt_config config;
static uint8_t *ring;

static void begin(void)
{
	if (!allow_failing_allocations())
		skip_test("this kernel has no fault injection");
	allocation_count = open_allocation_count();
	CHECK(allocation_count >= 0);
}

static int open_device(void)
{
	fd = open(DEVICE, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	return fd;
}

static int configure(void)
{
	config = filtered(RING);
	config.event_count = 128;
	config.flags |= IPT_TRACE_SWITCHES;
	return ioctl(fd, IPT_IOC_CONFIGURE, &config);
}

static int follow(void)
{
	return ioctl(fd, IPT_IOC_FOLLOW, &(struct ipt_follow){ .size = sizeof(struct ipt_follow) });
}

static int map_ring(void)
{
	ring = mmap(NULL, 2 * RING, PROT_READ, MAP_SHARED, fd, IPT_MAP_TRACE);
	return ring == MAP_FAILED ? -1 : 0;
}

static int start(void)
{
	return ioctl(fd, IPT_IOC_START, 0);
}

static int (*const steps[])(void) = { open_device, configure, follow, map_ring, start };

/* What can be asked of a session in any state, without changing it. */
static void ask_everything(bool is_configured)
{
	struct ipt_status status = { .size = sizeof(status) };
	struct ipt_blocks blocks = { .size = sizeof(blocks) };
	struct ipt_caps caps = { .size = sizeof(caps) };

	CHECK(!ioctl(fd, IPT_IOC_CAPS, &caps) && !ioctl(fd, IPT_IOC_STATUS, &status));
	CHECK(!ioctl(fd, IPT_IOC_FLUSH) && !ioctl(fd, IPT_IOC_STOP));
	CHECK_EQ(status.ring_size, is_configured ? RING : 0);
	CHECK_EQ(ioctl(fd, IPT_IOC_BLOCKS, &blocks) ? errno : 0, is_configured ? 0 : ENXIO);
	CHECK(is_configured || (map_ring() && errno == ENXIO));
}

static void trace_and_close(void)
{
	static uint8_t bytes[RING];
	struct trace trace = { .bytes = bytes };

	produce(20);
	ask_everything(true);
	CHECK_EQ(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0), 1);
	trace.size = read(fd, bytes, RING);
	CHECK(trace.size < RING && !memcmp(bytes, ring + RING, trace.size));
	CHECK_EQ(count_visits(&trace, mark), 20);
	CHECK_EQ(config.ring_size, RING);
	CHECK(!munmap(ring, 2 * RING) && !close(fd));
}

/* Returns whether @step came to an @nth allocation, and so may have failed. */
static bool try_step(size_t step, unsigned int nth, bool *failed)
{
	int error;
	bool lacked;

	context("step %zu, allocation %u", step, nth);
	fail_allocation(allocation_count, nth);
	error = steps[step]() < 0 ? errno : 0;
	lacked = !allocations_to_go(allocation_count);
	CHECK_EQ(error, error && lacked ? ENOMEM : 0);
	if (error && steps[step] != open_device)
		ask_everything(steps[step] != configure);
	*failed = error;
	return lacked;
}

/*
 * The kernel gets over some failures, and the step then succeeds. Only then does
 * the sweep need a new session. Returns the number of refusals.
 */
static unsigned int sweep(size_t step)
{
	unsigned int nth = 0, refusals = 0;
	bool lacked, failed;

	do {
		for (size_t n = 0; n < step; n++)
			CHECK(steps[n]() >= 0);
		do {
			lacked = try_step(step, ++nth, &failed);
			refusals += failed;
		} while (failed);
		for (size_t n = step + 1; n < ARRAY_SIZE(steps); n++)
			CHECK(steps[n]() >= 0);
		trace_and_close();
	} while (lacked);
	return refusals;
}

/* kmemleak does not see whole pages, so the kernel's own tracing has to. */
static void watch_pages(void)
{
	write_text(TRACING "trace", "\n");
	write_text(TRACING "trace_clock", "global");
	write_text(TRACING "options/context-info", "0");
	write_text(TRACING "events/kmem/mm_page_alloc/enable", "1");
	write_text(TRACING "events/kmem/mm_page_free/enable", "1");
}

static void check_pages_came_back(void)
{
	static bool is_out[1 << 20];
	size_t taken = 0, out = 0;
	char line[512];
	FILE *events;

	write_text(TRACING "events/kmem/enable", "0");
	events = fopen(TRACING "trace", "re");
	CHECK(events);
	while (fgets(line, sizeof(line), events)) {
		const char *at = strstr(line, "pfn=");
		unsigned long first, order;
		/* Only the driver's buffers are asked for in this way. */
		bool is_ours = strstr(line, "RETRY_MAYFAIL") && strstr(line, "ZERO") &&
			       strstr(line, "ACCOUNT");

		if (!at || sscanf(at, "pfn=%lx order=%lu", &first, &order) != 2 || !first)
			continue;
		CHECK(first + (1UL << order) <= ARRAY_SIZE(is_out));
		for (size_t page = first; page < first + (1UL << order); page++) {
			if (!is_ours && !strstr(line, "mm_page_free"))
				continue;
			taken += is_ours;
			out += is_ours - is_out[page];
			is_out[page] = is_ours;
		}
	}
	fclose(events);
	CHECK(taken > RING / PAGE);
	CHECK_EQ(out, 0);
}

TEST(only_by_name_each_allocation_can_fail_and_every_call_still_works)
{
	struct ipt_config anchored = filtered(RING);
	struct iptdev *anchor;
	unsigned int refusals = 0, nth = 0;
	bool failed;

	begin();
	watch_pages();
	/* The first session also reserves the unit and hooks the scheduler, which is slow. */
	CHECK(open_device() >= 0);
	while (try_step(1, ++nth, &failed) && failed)
		refusals++;
	anchored.flags |= IPT_TRACE_SWITCHES;
	anchor = scaled(true, false) ? open_session(CPU, anchored) : NULL;
	close(fd);
	for (size_t step = 0; step < ARRAY_SIZE(steps); step++) {
		unsigned int more = sweep(step);

		CHECK(more || steps[step] == start);
		refusals += more;
	}
	printf("# %u refusals\n", refusals);
	iptdev_close(anchor);
	check_pages_came_back();
	check_nothing_is_left();
}

/* The child's record is among the last things that a fork allocates. */
TEST(only_by_name_child_that_cannot_be_followed_is_a_gap_on_every_cpu)
{
	struct iptdev *sessions[2];
	unsigned int count = 0, lost = 0;

	begin();
	for (int cpu = 0; cpu < 2; cpu++) {
		sessions[cpu] = open_session(cpu, filtered(16 * PAGE));
		OK(iptdev_follow(sessions[cpu], 0, 0));
	}
	for (unsigned int round = 0; !lost; round++) {
		unsigned int nth = round % 8 ? count - round % 8 + 1 : 100000, left;
		struct trace traces[2] = {};
		pid_t child;

		CHECK(round < 200);
		OK(iptdev_start(sessions[0]));
		OK(iptdev_start(sessions[CPU]));
		fail_allocation(allocation_count, nth);
		child = fork();
		if (!child) {
			produce(5);
			_exit(EXIT_SUCCESS);
		}
		left = allocations_to_go(allocation_count);
		count = round % 8 ? count : nth - left;
		waitpid(child, NULL, 0);
		stop_and_drain(sessions[0], &traces[0]);
		stop_and_drain(sessions[CPU], &traces[CPU]);
		lost = count_events(&traces[CPU], IPT_EVENT_GAP, IPT_GAP_NO_MEMORY);
		CHECK_EQ(count_events(&traces[0], IPT_EVENT_GAP, IPT_GAP_NO_MEMORY), lost);
		CHECK_EQ(count_visits(&traces[CPU], mark), child < 0 || lost ? 0 : 5);
	}
}
