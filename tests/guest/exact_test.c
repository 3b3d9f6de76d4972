// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Records programs/walker for the host, which compares it with single-stepping. */
#include <stdio.h>

#include "../programs/walker.h"
#include "support.h"

#define RING (4 * PAGE)

static int from_walker[2], to_walker[2];

static void run_walker(void)
{
	dup2(from_walker[1], WALKER_DONE_FD);
	dup2(to_walker[0], WALKER_GO_FD);
	execlp("walker", "walker", NULL);
	FAIL("exec");
}

static void take(struct iptdev *session, struct trace *trace, bool by_read)
{
	char piece[1000];
	ssize_t got;

	OK(iptdev_flush(session));
	if (!by_read)
		drain(session, trace);
	while (by_read && (got = read(iptdev_fd(session), piece, sizeof(piece))) > 0)
		append(trace, piece, got);
}

static void record_walker(const char *name, bool by_read, uint32_t flags)
{
	struct ipt_config config = filtered(RING);
	struct trace trace = {};
	struct iptdev *session;
	struct child walker;
	char path[256], byte;

	NEEDS(IPT_CPU_RANGES);
	CHECK(!pipe2(from_walker, O_CLOEXEC) && !pipe2(to_walker, O_CLOEXEC));
	walker = spawn(run_walker);
	close(from_walker[1]);
	pin(0, 0);
	config.flags = flags;
	config.ranges[0].first = WALKER_BASE;
	config.ranges[0].last = WALKER_BASE + MIB;
	session = open_session(CPU, config);
	fcntl(iptdev_fd(session), F_SETFL, O_NONBLOCK);
	OK(iptdev_start(session));
	release(walker);
	while (read(from_walker[0], &byte, 1) == 1) {
		take(session, &trace, by_read);
		CHECK_EQ(write(to_walker[1], &byte, 1), 1);
	}
	CHECK_EQ(finish(walker), 0);
	OK(iptdev_stop(session));
	take(session, &trace, by_read);
	CHECK_EQ(iptdev_status(session)->gaps, 0);
	CHECK(trace.size > 20 * RING);
	snprintf(path, sizeof(path), "%s/%s", getenv("IPT_OUT"), name);
	write_file(path, trace.bytes, trace.size);
}

TEST(walker_wraps_a_small_ring_through_read)
{
	record_walker("walker-read.pt", true, IPT_TRACE_USER);
}

TEST(walker_wraps_a_small_ring_through_mmap)
{
	record_walker("walker-mmap.pt", false, IPT_TRACE_USER | IPT_TRACE_NO_RET_COMPRESSION);
}
