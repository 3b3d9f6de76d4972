// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a member of the devices' group can and cannot do. */
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sideband.h"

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

static void become_user_with(uint64_t capabilities)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	uint32_t low = capabilities, high = capabilities >> 32;
	struct __user_cap_data_struct sets[] = { { .effective = low, .permitted = low },
						 { .effective = high, .permitted = high } };

	CHECK(!prctl(PR_SET_KEEPCAPS, 1));
	become_user();
	CHECK(!syscall(SYS_capset, &header, sets));
}

static struct ipt_config lossless(void)
{
	struct ipt_config config = filtered(8 * PAGE);

	NEEDS(IPT_CPU_TOPA_MULTI);
	config.mode = IPT_MODE_LOSSLESS;
	return config;
}

static void fill_ten_rings(void)
{
	produce(10 * (8 * PAGE) / 3);
}

TEST(lossless_needs_the_right_to_signal_its_target)
{
	struct ipt_config config = lossless();
	struct child roots = spawn(thousand_marks);
	struct ipt_follow follow = { .size = sizeof(follow), .pid = roots.pid };
	struct iptdev *session;
	int fd;

	become_user_with(1ULL << CAP_PERFMON);
	CHECK(kill(roots.pid, 0) && errno == EPERM);
	session = open_session(IPTDEV_THREAD, config);
	CHECK_EQ(iptdev_follow(session, roots.pid, 0), -EPERM);
	CHECK(strstr(iptdev_error(), "CAP_KILL"));
	/* The mode can also be chosen after the target. */
	fd = open(DEVICE, O_RDWR | O_CLOEXEC);
	CHECK(!ioctl(fd, IPT_IOC_FOLLOW, &follow) && !ioctl(fd, IPT_IOC_CONFIGURE, &config));
	CHECK(ioctl(fd, IPT_IOC_START, 0) && errno == EPERM);
	close(fd);
	/* A stream holds nobody. */
	follow_child(roots, IPT_MODE_STREAM, config);
	release(roots);
	CHECK_EQ(finish(roots), 0);
}

TEST(lossless_holds_another_users_task_with_cap_kill)
{
	struct ipt_config config = lossless();
	struct child roots = spawn(fill_ten_rings);
	struct iptdev *session;

	become_user_with(1ULL << CAP_PERFMON | 1ULL << CAP_KILL);
	session = follow_child(roots, IPT_MODE_LOSSLESS, config);
	release(roots);
	wait_for_state(session, IPT_STATE_PAUSED);
	CHECK(iptdev_status(session)->holds == 1 && !iptdev_status(session)->gaps);
	OK(iptdev_stop(session));
	CHECK_EQ(finish(roots), 0);
}

static void change_user_and_fill_rings(void)
{
	CHECK(!setresuid(getuid() + 1, getuid() + 1, getuid() + 1));
	fill_ten_rings();
}

/* Nobody reads before the child has ended, which it could not if it were held. */
TEST(lossless_task_that_becomes_another_users_gets_a_gap_and_no_hold)
{
	struct ipt_config config = lossless();
	struct trace trace = {};
	struct iptdev *session;
	struct child child;

	become_user_with(1ULL << CAP_PERFMON | 1ULL << CAP_SETUID);
	child = spawn(change_user_and_fill_rings);
	session = follow_child(child, IPT_MODE_LOSSLESS, config);
	release(child);
	CHECK_EQ(finish(child), 0);
	stop_and_drain(session, &trace);
	CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, 0), 1);
	CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, IPT_GAP_RING_FULL), 1);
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

#define PRIVATE_FOLDER "/dev/shm/ipt-test-private"
#define HIDDEN_FILE PRIVATE_FOLDER "/code"

/* Makes a file that only root may read, and one that all may read in a folder that is root's. */
static void make_private_files(void)
{
	make_code_file(0644);
	mkdir(PRIVATE_FOLDER, 0700);
	CHECK(!rename(CODE_FILE, HIDDEN_FILE));
	make_code_file(0600);
}

static void map_four_kinds_of_file(void)
{
	int memory = memfd_create("secret", 0);

	CHECK(!ftruncate(memory, PAGE));
	map_code(open("/run/bin/marker", O_RDONLY | O_CLOEXEC), 0);
	map_code(open(CODE_FILE, O_RDONLY | O_CLOEXEC), 0);
	map_code(memory, 0);
	map_code(open(HIDDEN_FILE, O_RDONLY | O_CLOEXEC), 0);
}

static void exec_setuid_once(void)
{
	execlp("setuid-marker", "setuid-marker", "1", NULL);
	FAIL("exec");
}

TEST(sideband_tells_a_user_nothing_of_another_users_code)
{
	struct ipt_sideband_config request = { .size = sizeof(request) };
	struct ipt_sideband_record record = { .size = sizeof(record) };
	struct child roots, own;
	struct iptdev *session;

	make_private_files();
	roots = spawn(map_four_kinds_of_file);
	become_user();
	session = open_session(CPU, filtered(MIB));
	CHECK_EQ(iptdev_sideband_open(session, &request), -EPERM);
	iptdev_close(session);
	own = spawn(exec_setuid_once);
	session = open_session(CPU, filtered(MIB));
	OK(iptdev_follow(session, own.pid, 0));
	request.flags = IPT_SIDEBAND_MODULES;
	CHECK_EQ(iptdev_sideband_open(session, &request), -EPERM);
	request.flags = 0;
	OK(iptdev_sideband_open(session, &request));
	CHECK_EQ(iptdev_sideband_scan(session, roots.pid), -ESRCH);
	release(roots);
	release(own);
	CHECK_EQ(finish(roots) | finish(own), 0);
	/* That the child has a new program is no secret, but all that follows is. */
	CHECK_EQ(await_record(session, IPT_RECORD_EXEC).fields.pid, own.pid);
	CHECK_EQ(iptdev_sideband_next(session, &record, NULL, 0), 0);
}

TEST(sideband_gives_cap_perfmon_no_file_that_it_may_not_read_and_holds_nobody)
{
	const int results[] = { 0, -EACCES, -EACCES, -EACCES };
	struct iptdev *session;
	struct child roots;

	make_private_files();
	roots = spawn(map_four_kinds_of_file);
	become_user_with(1ULL << CAP_PERFMON);
	session = watch(roots, filtered(MIB), IPT_WAIT_FOR_EVER);
	release(roots);
	CHECK_EQ(finish(roots), 0);
	for (size_t n = 0; n < ARRAY_SIZE(results); n++) {
		int fd;

		await_record(session, IPT_RECORD_CODE);
		fd = iptdev_sideband_file(session);
		CHECK_EQ(fd < 0 ? fd : 0, results[n]);
	}
}
