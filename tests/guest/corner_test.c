// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Where two things happen to a session at once. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "support.h"

TEST(user_with_new_credentials_must_be_dumpable_to_trace_itself)
{
	struct iptdev *before, *after;

	become_user();
	before = open_session(IPTDEV_THREAD, filtered(4 * PAGE));
	after = open_session(IPTDEV_THREAD, filtered(4 * PAGE));
	CHECK(!prctl(PR_SET_DUMPABLE, 0));
	OK(iptdev_start(before));
	iptdev_close(before);
	/* As the exec of an unreadable program does, this replaces the credentials. */
	CHECK(!prctl(PR_SET_KEEPCAPS, 1));
	CHECK_EQ(iptdev_start(after), -EPERM);
	CHECK(!prctl(PR_SET_DUMPABLE, 1));
	OK(iptdev_start(after));
}

static void yield_and_mark(void)
{
	for (int n = 0; n < 60; n++) {
		switch_out();
		produce(1);
	}
}

TEST(lossless_hold_for_a_full_event_ring_loses_nothing)
{
	struct ipt_config config = filtered(16 * PAGE);
	struct child child = spawn(yield_and_mark);
	struct trace trace = {};
	struct iptdev *session;

	NEEDS(IPT_CPU_TOPA_MULTI);
	config.flags |= IPT_TRACE_SWITCHES;
	config.event_count = 32;
	pin(0, 0);
	session = follow_child(child, IPT_MODE_LOSSLESS, config);
	release(child);
	await_hold(session, child);
	AWAIT(!drain(session, &trace));
	CHECK_EQ(finish(child), 0);
	CHECK(iptdev_status(session)->holds && !iptdev_status(session)->gaps);
	CHECK_EQ(count_visits(&trace, mark), 60);
}

static void *tell_tid_and_wait(void *tid)
{
	__atomic_store_n((pid_t *)tid, gettid(), __ATOMIC_RELEASE);
	pause();
	return NULL;
}

static void fill_many_rings(void)
{
	produce(scaled(200, 20000) * PAGE / 3);
}

static bool is_a_held_child_stopped(void)
{
	struct child child = spawn(fill_many_rings);
	struct iptdev *session = follow_child(child, IPT_MODE_LOSSLESS, filtered(4 * PAGE));
	bool is_stopped;

	release(child);
	is_stopped = await_hold(session, child);
	kill(child.pid, SIGKILL);
	finish(child);
	iptdev_close(session);
	return is_stopped;
}

TEST(lossless_hold_by_signal_is_refused_for_the_readers_sibling)
{
	struct ipt_config config = filtered(4 * PAGE);
	struct iptdev *session;
	pthread_t sibling;
	pid_t tid = 0;
	bool by_signal;

	NEEDS(IPT_CPU_TOPA_MULTI);
	by_signal = is_a_held_child_stopped();
	CHECK(!pthread_create(&sibling, NULL, tell_tid_and_wait, &tid));
	AWAIT(__atomic_load_n(&tid, __ATOMIC_ACQUIRE));
	config.mode = IPT_MODE_LOSSLESS;
	session = open_session(IPTDEV_THREAD, config);
	OK(iptdev_follow(session, tid, 0));
	CHECK_EQ(iptdev_start(session), by_signal ? -EDEADLK : 0);
}

/* Without a timer, nothing makes up for a pause that crosses the reader's move. */
TEST(lossless_reader_that_races_each_hold_is_never_left_waiting)
{
	struct ipt_config config = filtered(4 * PAGE);
	struct child child = spawn(fill_many_rings);
	static uint8_t bytes[4 * PAGE];
	struct iptdev *session;
	ssize_t got;

	NEEDS(IPT_CPU_TOPA_MULTI);
	config.mode = IPT_MODE_LOSSLESS;
	config.flags |= IPT_TRACE_NO_TIMER;
	config.event_count = 0;
	pin(0, 0);
	session = open_session(IPTDEV_THREAD, config);
	fcntl(iptdev_fd(session), F_SETFL, 0);
	OK(iptdev_follow(session, child.pid, 0));
	OK(iptdev_start(session));
	release(child);
	do {
		got = read(iptdev_fd(session), bytes, 1 + random_below(sizeof(bytes)));
	} while (got > 0);
	CHECK_EQ(got, 0);
	CHECK_EQ(finish(child), 0);
	CHECK(iptdev_status(session)->holds);
}

static void exec_setuid(void)
{
	execlp("setuid-marker", "setuid-marker", "1", NULL);
	FAIL("exec");
}

TEST(user_learns_of_a_lost_task_on_every_cpu_and_inside_another_gap)
{
	struct iptdev *sessions[2];
	struct child child;

	become_user();
	for (int cpu = 0; cpu < 2; cpu++) {
		sessions[cpu] = open_session(cpu, filtered(4 * PAGE));
		OK(iptdev_follow(sessions[cpu], 0, 0));
		OK(iptdev_start(sessions[cpu]));
	}
	produce(4 * PAGE);
	CHECK_EQ(iptdev_status(sessions[CPU])->state, IPT_STATE_PAUSED);
	child = spawn(exec_setuid);
	release(child);
	CHECK_EQ(finish(child), 0);
	for (int cpu = 0; cpu < 2; cpu++) {
		struct trace trace = {};

		context("CPU %d", cpu);
		stop_and_drain(sessions[cpu], &trace);
		CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, 0), 1);
		CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, IPT_GAP_PRIVILEGE), 1);
	}
}

/* The TSC that the kernel's own tracing has for a step of the suspend. */
static uint64_t tsc_of(const char *step)
{
	char text[4096], wanted[80];
	const char *at;

	read_text(TRACING "trace", text, sizeof(text));
	snprintf(wanted, sizeof(wanted), ": suspend_resume: %s", step);
	at = strstr(text, wanted);
	CHECK(at);
	return strtoull(memrchr(text, ' ', at - text), NULL, 10);
}

/*
 * The kernel goes as far as freezing the tasks, waits, and comes back. The session's timer fires
 * during the wait, and must not end the gap. The wait's length is not to be trusted.
 */
TEST(gap_of_a_thread_that_suspends_the_machine_lasts_until_it_is_traced_again)
{
	struct iptdev *session = open_session(IPTDEV_THREAD, filtered(16 * PAGE));
	struct trace trace = {};
	uint64_t before, after;

	if (access("/sys/power/pm_test", F_OK))
		skip_test("this kernel cannot rehearse a suspend");
	write_text("/sys/module/suspend/parameters/pm_test_delay", "1");
	write_text("/sys/power/pm_test", "freezer");
	/* This also empties the kernel's trace. */
	write_text(TRACING "trace_clock", "x86-tsc");
	write_text(TRACING "options/context-info", "1");
	write_text(TRACING "events/power/suspend_resume/enable", "1");
	OK(iptdev_start(session));
	produce(3);
	before = __builtin_ia32_rdtsc();
	write_text("/sys/power/state", "freeze");
	after = __builtin_ia32_rdtsc();
	produce(4);
	write_text(TRACING "events/power/enable", "0");
	write_text("/sys/power/pm_test", "none");
	stop_and_drain(session, &trace);
	CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, 0), 1);
	CHECK_EQ(trace.events[0].cause, IPT_GAP_OFFLINE);
	CHECK(before < trace.events[0].tsc);
	CHECK(trace.events[0].tsc < tsc_of("freeze_processes[0] begin"));
	CHECK(tsc_of("thaw_processes[0] end") < trace.events[0].end_tsc);
	CHECK(trace.events[0].end_tsc < after);
	CHECK_EQ(count_visits(&trace, mark), 7);
}
