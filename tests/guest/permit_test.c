// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a member of the devices' group can and cannot do. */
#include "support.h"

static void thousand_marks(void)
{
	produce(1000);
}

TEST(user_traces_own_children_and_nothing_else)
{
	struct child roots = spawn(thousand_marks), own;
	struct ipt_config config = filtered(MIB);
	struct iptdev *session, *whole;
	struct trace trace = {};

	become_user();
	whole = open_session(CPU, config);
	CHECK_EQ(iptdev_start(whole), -EPERM);
	CHECK(read(open(DEVICE, O_RDONLY | O_CLOEXEC), &trace, 1) < 0 && errno == EPERM);
	session = open_session(IPTDEV_THREAD, config);
	CHECK_EQ(iptdev_follow(session, roots.pid, 0), -EPERM);
	CHECK_EQ(iptdev_follow(whole, 1, 0), -EPERM);
	config.flags |= IPT_TRACE_KERNEL;
	CHECK_EQ(iptdev_configure(session, &config), -EPERM);
	config.flags = IPT_TRACE_USER | IPT_TRACE_CR3;
	CHECK_EQ(iptdev_configure(session, &config), -EPERM);

	own = spawn(thousand_marks);
	OK(iptdev_follow(session, own.pid, 0));
	OK(iptdev_start(session));
	release(roots);
	release(own);
	CHECK_EQ(finish(roots) | finish(own), 0);
	stop_and_drain(session, &trace);
	CHECK_EQ(count_visits(&trace, mark), 1000);
}

static void exec_setuid(void)
{
	execlp("setuid-marker", "setuid-marker", "100000", NULL);
	FAIL("exec");
}

TEST(user_gets_nothing_after_a_setuid_exec)
{
	struct iptdev *session;
	struct child child;

	become_user();
	child = spawn(exec_setuid);
	OK(iptdev_open(&session, IPTDEV_THREAD, NULL));
	OK(iptdev_follow(session, child.pid, IPT_FOLLOW_FROM_EXEC));
	OK(iptdev_start(session));
	release(child);
	CHECK_EQ(finish(child), 0);
	CHECK_EQ(iptdev_status(session)->stop_reason, IPT_STOP_PRIVILEGE);
	CHECK_EQ(iptdev_status(session)->head, 0);
}

TEST(user_is_refused_more_memory_than_the_limit)
{
	struct ipt_config config = filtered(200 * MIB);
	struct iptdev *first, *second;

	become_user();
	first = open_session(CPU, filtered(64 * MIB));
	CHECK_EQ(iptdev_open(&second, CPU, &config), -EDQUOT);
	CHECK(strstr(iptdev_error(), "256 MiB") && strstr(iptdev_error(), "user_limit_mib"));
	iptdev_close(first);
	OK(iptdev_open(&second, CPU, &config));
}
