// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A lossless hold must not outlast its reason. */
#include <dirent.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "support.h"

/* The next task to be switched in finds no room for its event, and is held. */
static struct iptdev *open_nearly_full(void)
{
	struct ipt_config config = filtered(16 * PAGE);

	NEEDS(IPT_CPU_TOPA_MULTI);
	config.mode = IPT_MODE_LOSSLESS;
	config.flags |= IPT_TRACE_SWITCHES;
	config.event_count = 8;
	return open_session(IPTDEV_THREAD, config);
}

static void start_full(struct iptdev *session)
{
	/* These stops leave only the room that a running session keeps free. */
	for (int n = 0; n < 6; n++) {
		OK(iptdev_start(session));
		OK(iptdev_stop(session));
	}
	OK(iptdev_start(session));
}

static void exec_marker(void)
{
	execlp("marker", "marker", "1", NULL);
	FAIL("exec");
}

TEST(lossless_hold_at_an_exec_keeps_the_exec_event)
{
	struct child child = spawn(exec_marker);
	struct iptdev *session = open_nearly_full();
	struct trace trace = {};

	OK(iptdev_follow(session, child.pid, IPT_FOLLOW_FROM_EXEC));
	start_full(session);
	release(child);
	/* We share its CPU, so it has been switched out when we see this. */
	wait_for_state(session, IPT_STATE_PAUSED);
	AWAIT(!drain(session, &trace));
	CHECK_EQ(finish(child), 0);
	CHECK_EQ(count_events(&trace, IPT_EVENT_EXEC, 0), 1);
}

/* The exec closes the last descriptor, and Linux puts that off until the return to user mode. */
TEST(lossless_hold_does_not_delay_the_close_that_ends_it)
{
	struct iptdev *session = open_nearly_full();
	struct child child = spawn(exec_marker);

	OK(iptdev_follow(session, child.pid, IPT_FOLLOW_FROM_EXEC));
	start_full(session);
	iptdev_close(session);
	release(child);
	CHECK_EQ(finish(child), 0);
}

static pid_t kernel_thread(const char *name)
{
	for (pid_t pid = 2; pid < 100; pid++) {
		char path[32], text[32];

		snprintf(path, sizeof(path), "/proc/%d/comm", pid);
		if (access(path, F_OK))
			continue;
		read_text(path, text, sizeof(text));
		if (!strncmp(text, name, strlen(name)))
			return pid;
	}
	FAIL("no thread is named %s", name);
}

TEST(lossless_kernel_thread_does_not_pin_the_module)
{
	struct iptdev *session = open_nearly_full();

	OK(iptdev_follow(session, kernel_thread("migration/1"), 0));
	start_full(session);
	/* That thread moves us. */
	pin(0, 0);
	wait_for_state(session, IPT_STATE_PAUSED);
	iptdev_close(session);
	AWAIT(!number_in("/sys/module/ipt/refcnt", ""));
}

static void keep_waking_a_worker(void)
{
	struct io_uring_params parameters = { .flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 1 };
	long ring = syscall(SYS_io_uring_setup, 1, &parameters);

	CHECK(ring >= 0);
	for (;; sleep_ms(20))
		syscall(SYS_io_uring_enter, ring, 0, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0);
}

/* The debug kernel is built without it, and a host can turn it off. */
static bool has_io_uring(void)
{
	return syscall(SYS_io_uring_setup, 1, NULL) < 0 && errno == EFAULT;
}

static pid_t await_second_thread(pid_t pid)
{
	pid_t found = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	for (; !found; switch_out()) {
		DIR *threads = opendir(path);

		CHECK(threads);
		for (struct dirent *entry; !found && (entry = readdir(threads));)
			if (strtol(entry->d_name, NULL, 10) != pid)
				found = (pid_t)strtol(entry->d_name, NULL, 10);
		closedir(threads);
	}
	return found;
}

/* Workers of io_uring and vhost are threads of a process that never run its code. */
TEST(lossless_worker_thread_does_not_pin_the_module)
{
	struct iptdev *session;
	struct child child;
	long references;

	if (!has_io_uring())
		skip_test("this kernel offers no io_uring");
	child = spawn(keep_waking_a_worker);
	session = open_nearly_full();
	references = number_in("/sys/module/ipt/refcnt", "");
	release(child);
	OK(iptdev_follow(session, await_second_thread(child.pid), 0));
	start_full(session);
	wait_for_state(session, IPT_STATE_PAUSED);
	CHECK(number_in("/sys/module/ipt/refcnt", "") <= references);
	kill(child.pid, SIGKILL);
	finish(child);
}

static void produce_much(void)
{
	produce(100000);
}

TEST(lossless_task_that_was_let_go_is_not_held_for_the_next_target)
{
	struct child first, second;
	struct iptdev *session;

	NEEDS(IPT_CPU_TOPA_MULTI);
	first = spawn(produce_much);
	second = spawn(produce_much);
	pin(second.pid, 0);
	session = follow_child(first, IPT_MODE_LOSSLESS, filtered(16 * PAGE));
	release(first);
	await_hold(session, first);
	/* The first child shares our CPU, and does not get it before the second is held. */
	CHECK(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	OK(iptdev_stop(session));
	OK(iptdev_follow(session, second.pid, 0));
	OK(iptdev_start(session));
	release(second);
	while (__atomic_load_n(&iptdev_status(session)->state, __ATOMIC_ACQUIRE) !=
	       IPT_STATE_PAUSED)
		;
	CHECK_EQ(finish(first), 0);
	OK(iptdev_stop(session));
	CHECK_EQ(finish(second), 0);
}
