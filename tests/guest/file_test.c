// SPDX-License-Identifier: GPL-2.0 OR MIT
/* read(), poll(), splice() and mmap(). */
#include <poll.h>
#include <signal.h>

#include "../psb.h"
#include "support.h"

#define RING (64 * KIB)

/* A stopped session whose unread trace crosses the ring's end. */
static struct iptdev *wrapped_trace(struct iptdev_span *span)
{
	struct ipt_config config = filtered(RING);
	struct iptdev *session;

	config.first_position = RING - 1000;
	session = open_session(CPU, config);
	OK(iptdev_start(session));
	produce(2000);
	OK(iptdev_stop(session));
	CHECK_EQ(iptdev_read(session, span, 0), 1);
	CHECK(span->size > PAGE);
	return session;
}

static void check_same(const struct trace *trace, const struct iptdev_span *span)
{
	CHECK_EQ(trace->size, span->size);
	CHECK(!memcmp(trace->bytes, span->data, span->size));
	CHECK_EQ(count_visits(trace, mark), 2000);
}

static void read_rest(int fd, struct trace *trace, size_t piece)
{
	static char buffer[RING + 1];
	ssize_t got;

	while ((got = read(fd, buffer, piece)) > 0)
		append(trace, buffer, got);
	CHECK_EQ(got, 0);
}

TEST(reads_of_any_size_give_the_mapped_bytes)
{
	const size_t sizes[] = { 1, 7, 4096, RING + 1 };

	for (size_t n = 0; n < ARRAY_SIZE(sizes); n++) {
		struct iptdev_span span;
		struct iptdev *session = wrapped_trace(&span);
		struct trace trace = {};

		context("size %zu", sizes[n]);
		read_rest(iptdev_fd(session), &trace, sizes[n]);
		check_same(&trace, &span);
		iptdev_close(session);
	}
}

TEST(splice_gives_the_mapped_bytes)
{
	struct iptdev_span span;
	int fd = iptdev_fd(wrapped_trace(&span)), ends[2];
	struct trace trace = {};
	ssize_t moved;

	CHECK(!pipe2(ends, O_CLOEXEC));
	do {
		moved = splice(fd, NULL, ends[1], NULL, 3000, 0);
	} while (moved > 0);
	CHECK_EQ(moved, 0);
	close(ends[1]);
	read_rest(ends[0], &trace, PAGE);
	check_same(&trace, &span);
}

TEST(bad_pointer_consumes_only_what_was_delivered)
{
	char *page =
		mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct iptdev_span span;
	int fd = iptdev_fd(wrapped_trace(&span));
	struct trace trace = {};
	ssize_t got;

	CHECK(!mprotect(page + PAGE, PAGE, PROT_NONE));
	CHECK(read(fd, page + PAGE, 100) == -1 && errno == EFAULT);
	got = read(fd, page + PAGE - 1536, PAGE);
	CHECK(got > 0 && got <= 1536);
	append(&trace, page + PAGE - 1536, got);
	read_rest(fd, &trace, PAGE);
	check_same(&trace, &span);
}

static void ignore(int signal)
{
}

static void nag_parent(void)
{
	while (!kill(getppid(), SIGPROF))
		sleep_ms(100);
}

TEST(without_timer_a_reader_waits_for_watermark_signal_or_flush)
{
	struct ipt_config config = filtered(RING);
	struct pollfd wait = { .events = POLLIN };
	struct trace trace = {};
	struct iptdev *session;
	struct child nagger;
	char byte;

	config.flags = IPT_TRACE_USER | IPT_TRACE_NO_TIMER;
	session = open_session(CPU, config);
	wait.fd = iptdev_fd(session);
	OK(iptdev_start(session));
	produce(10);
	sigaction(SIGPROF, &(struct sigaction){ .sa_handler = ignore }, NULL);
	CHECK_EQ(poll(&wait, 1, 200), 0);
	nagger = spawn(nag_parent);
	release(nagger);
	CHECK(read(wait.fd, &byte, 1) == -1 && errno == EINTR);
	signal(SIGPROF, SIG_IGN);
	kill(nagger.pid, SIGKILL);
	finish(nagger);
	fcntl(wait.fd, F_SETFL, O_NONBLOCK);
	CHECK(read(wait.fd, &byte, 1) == -1 && errno == EAGAIN);
	OK(iptdev_flush(session));
	CHECK_EQ(poll(&wait, 1, 0), 1);
	drain(session, &trace);
	CHECK_EQ(poll(&wait, 1, 0), 0);
	produce(RING / 2 / 4);
	CHECK_EQ(poll(&wait, 1, -1), 1);
	CHECK(iptdev_status(session)->head - trace.size >= RING / 4);
	stop_and_drain(session, &trace);
	CHECK(poll(&wait, 1, 0) == 1 && wait.revents == POLLHUP);
	CHECK_EQ(count_visits(&trace, mark), 10 + RING / 2 / 4);
}

TEST(first_read_starts_tracing_and_gets_less_than_the_watermark)
{
	struct ipt_status status = { .size = sizeof(status) };
	int fd = open(DEVICE, O_RDONLY | O_CLOEXEC);
	uint8_t bytes[PAGE];
	ssize_t got = read(fd, bytes, sizeof(bytes));

	CHECK(got > 0 && begins_with_psb(bytes, got) && first_psb_has_tsc(bytes, got));
	CHECK(!ioctl(fd, IPT_IOC_STATUS, &status));
	CHECK_EQ(status.ring_size, 4 * MIB);
	CHECK_EQ(status.state, IPT_STATE_RUNNING);
	CHECK(status.head < MIB);
}

static int map_error(int fd, size_t size, int protection, int flags, off_t offset)
{
	return mmap(NULL, size, protection, flags, fd, offset) == MAP_FAILED ? errno : 0;
}

TEST(mappings_are_zeroed_read_only_and_outlive_close)
{
	struct ipt_config config = filtered(RING);
	int fd = open(DEVICE, O_RDWR | O_CLOEXEC);
	static const uint8_t zeros[2 * RING];
	uint8_t *ring;

	CHECK_EQ(map_error(fd, PAGE, PROT_READ, MAP_SHARED, IPT_MAP_STATUS), ENXIO);
	CHECK(!ioctl(fd, IPT_IOC_CONFIGURE, &config));
	CHECK_EQ(map_error(fd, PAGE, PROT_WRITE, MAP_SHARED, IPT_MAP_STATUS), EPERM);
	CHECK_EQ(map_error(fd, PAGE, PROT_WRITE, MAP_SHARED, IPT_MAP_EVENTS), EPERM);
	CHECK_EQ(map_error(fd, RING, PROT_WRITE, MAP_SHARED, IPT_MAP_TRACE), EPERM);
	CHECK_EQ(map_error(fd, RING, PROT_READ, MAP_PRIVATE, IPT_MAP_TRACE), EINVAL);
	CHECK_EQ(map_error(fd, 2 * RING + PAGE, PROT_READ, MAP_SHARED, IPT_MAP_TRACE), EINVAL);
	CHECK_EQ(map_error(fd, PAGE, PROT_READ, MAP_SHARED, IPT_MAP_TRACE + PAGE), EINVAL);
	ring = mmap(NULL, 2 * RING, PROT_READ, MAP_SHARED, fd, IPT_MAP_TRACE);
	CHECK(ring != MAP_FAILED && !memcmp(ring, zeros, sizeof(zeros)));
	CHECK(mprotect(ring, RING, PROT_WRITE) && errno == EACCES);
	CHECK(mremap(ring, 2 * RING, 3 * RING, MREMAP_MAYMOVE) == MAP_FAILED);
	CHECK(!ioctl(fd, IPT_IOC_START, 0) && !ioctl(fd, IPT_IOC_STOP, 0) && !close(fd));
	CHECK(begins_with_psb(ring, RING) && begins_with_psb(ring + RING, RING));
}

static size_t count_present_pages(const void *address, size_t size)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	size_t count = 0;
	uint64_t entry;

	for (uintptr_t at = (uintptr_t)address; at < (uintptr_t)address + size; at += PAGE) {
		CHECK_EQ(pread(pagemap, &entry, sizeof(entry), at / PAGE * sizeof(entry)),
			 sizeof(entry));
		count += entry >> 63;
	}
	close(pagemap);
	return count;
}

/* The parent's pages are all there from the start, so that reading costs it no faults. */
static void check_fork(int fd, off_t offset, size_t size)
{
	uint8_t *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, offset);
	static uint8_t copy[2 * RING];
	struct child child = { .gate = -1 };

	CHECK(mapping != MAP_FAILED);
	CHECK_EQ(count_present_pages(mapping, size), size / PAGE);
	memcpy(copy, mapping, size);
	child.pid = fork();
	if (!child.pid) {
		CHECK_EQ(count_present_pages(mapping, size), 0);
		/* What is left of a mapping must still show its own pages. */
		CHECK(!munmap(mapping, PAGE));
		CHECK(!memcmp(mapping + PAGE, copy + PAGE, size - PAGE));
		_exit(EXIT_SUCCESS);
	}
	CHECK_EQ(finish(child), 0);
}

TEST(mappings_are_inherited_without_their_page_tables)
{
	struct ipt_config config = filtered(RING);
	struct iptdev *session;

	/* This leaves something different in each page of both rings. */
	config.mode = IPT_MODE_SNAPSHOT;
	config.event_count = 2 * PAGE / sizeof(struct ipt_event);
	session = open_session(CPU, config);
	for (uint32_t n = 0; n < config.event_count; n++) {
		OK(iptdev_start(session));
		produce(100);
		OK(iptdev_stop(session));
	}
	check_fork(iptdev_fd(session), IPT_MAP_TRACE, 2 * RING);
	check_fork(iptdev_fd(session), IPT_MAP_EVENTS, 2 * PAGE);
}
