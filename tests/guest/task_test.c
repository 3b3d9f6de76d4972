// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Following threads and processes, and short runs. */
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "support.h"

#define MAP_SIZE (64 * KIB)

/* The input that ten_branches() had, by the path that libipt finds. */
static unsigned long input_of(struct iptdev_span run)
{
	struct flow flow = decode(run.data, run.size, NULL);
	unsigned long input = 0, bit = 0;

	CHECK(begins_with_psb(run.data, run.size));
	CHECK_EQ(visits(&flow, ten_branches), 1);
	for (size_t n = 0; n + 1 < flow.count; n++)
		if (flow.addresses[n] == (uintptr_t)ten_test)
			input |= (unsigned long)(flow.addresses[n + 1] == (uintptr_t)ten_ones)
				 << bit++;
	CHECK_EQ(bit, 10);
	free(flow.addresses);
	return input;
}

TEST(each_run_decodes_alone_to_its_own_input)
{
	struct iptdev *session = open_session(IPTDEV_THREAD, filtered(64 * KIB));
	struct iptdev_span run;

	for (uint64_t n = 0; n < scaled(1000, 100000); n++) {
		unsigned long input = n % 2 ? 0x2b4 : 0x14f;

		OK(iptdev_run_begin(session));
		ten_branches(input);
		OK(iptdev_run_end(session, &run));
		CHECK_EQ(input_of(run), input);
	}
	OK(iptdev_run_begin(session));
	produce(64 * KIB);
	CHECK_EQ(iptdev_run_end(session, &run), -EOVERFLOW);
	set_faults(on_hardware() ? 0 : CPU_OVERFLOW);
	for (bool overflowed = on_hardware(); !overflowed;) {
		uint64_t injected = counter(INJECTED);
		int result;

		OK(iptdev_run_begin(session));
		produce(2000);
		result = iptdev_run_end(session, &run);
		overflowed = counter(INJECTED) != injected;
		CHECK_EQ(result, overflowed ? -EOVERFLOW : 0);
	}
	set_faults(0);
	OK(iptdev_run_begin(session));
	ten_branches(1);
	OK(iptdev_run_end(session, &run));
	CHECK_EQ(input_of(run), 1);
}

static unsigned long next_input;

static void run_next_input(void)
{
	ten_branches(next_input);
}

TEST(fork_server_points_one_session_at_each_child)
{
	struct iptdev *session = open_session(IPTDEV_THREAD, filtered(64 * KIB));
	struct iptdev_span run;

	for (next_input = 500; next_input < 520; next_input++) {
		struct child child = spawn(run_next_input);

		pin(child.pid, (int)next_input % 2);
		OK(iptdev_follow(session, child.pid, 0));
		OK(iptdev_run_begin(session));
		release(child);
		CHECK_EQ(finish(child), 0);
		OK(iptdev_run_end(session, &run));
		CHECK_EQ(input_of(run), next_input);
	}
	CHECK_EQ(iptdev_run_begin(session), -ESRCH);
}

static void hop_between_cpus(void)
{
	for (int n = 0; n < 20; n++) {
		pin(0, n % 2);
		produce(50);
	}
}

static void call_other_mark_for_ever(void)
{
	for (;; sleep_ms(1))
		call_often(100, other_mark);
}

static void hop_and_exec(void)
{
	hop_between_cpus();
	/* Without a filter, the trace would go on in code that the judge does not have. */
	if (has(IPT_CPU_RANGES))
		execlp("true", "true", NULL);
}

static void check_only_follows(struct iptdev *session, struct child target)
{
	struct trace trace = {};

	release(target);
	CHECK_EQ(finish(target), 0);
	stop_and_drain(session, &trace);
	CHECK_EQ(count_events(&trace, IPT_EVENT_STOP, IPT_STOP_EXIT), 1);
	CHECK_EQ(count_visits(&trace, mark), 1000);
	CHECK_EQ(count_visits(&trace, other_mark), 0);
}

TEST(thread_is_followed_across_cpus_and_its_twin_is_not)
{
	struct child twin = spawn(call_other_mark_for_ever), target = spawn(hop_and_exec);
	struct iptdev *session = open_session(IPTDEV_THREAD, filtered(MIB));

	release(twin);
	OK(iptdev_follow(session, target.pid, 0));
	OK(iptdev_start(session));
	check_only_follows(session, target);
}

static void mark_on_both_cpus_and_exec(void)
{
	hop_between_cpus();
	execlp("true", "true", NULL);
	FAIL("exec");
}

/* Return how often the session saw mark(), which the child calls only before its exec. */
static size_t marks_before_exec(struct iptdev *session)
{
	struct trace trace = {};

	stop_and_drain(session, &trace);
	return count_visits(&trace, mark);
}

TEST(from_exec_holds_for_a_target_that_the_session_follows_already)
{
	struct ipt_config config = filtered(MIB);

	NEEDS(IPT_CPU_RANGES);
	config.flags |= IPT_TRACE_SWITCHES;
	for (unsigned int last = 0; last <= IPT_FOLLOW_FROM_EXEC; last++) {
		struct iptdev *session = open_session(IPTDEV_THREAD, config);
		struct child child = spawn(mark_on_both_cpus_and_exec);
		struct trace trace = {};

		context("the later request has the flags %u", last);
		OK(iptdev_follow(session, child.pid, last ^ IPT_FOLLOW_FROM_EXEC));
		OK(iptdev_follow(session, child.pid, last));
		OK(iptdev_start(session));
		release(child);
		CHECK_EQ(finish(child), 0);
		stop_and_drain(session, &trace);
		CHECK_EQ(count_visits(&trace, mark), last ? 0 : 1000);
		CHECK_EQ(count_events(&trace, IPT_EVENT_EXEC, 0), 1);
		iptdev_close(session);
	}
}

TEST(from_exec_holds_for_one_session_of_a_shared_target_alone)
{
	NEEDS(IPT_CPU_RANGES);
	for (int waiter = 0; waiter < 2; waiter++) {
		struct child child = spawn(mark_on_both_cpus_and_exec);
		struct iptdev *sessions[2];

		context("CPU %d waits for the exec", waiter);
		for (int cpu = 0; cpu < 2; cpu++) {
			sessions[cpu] = open_session(cpu, filtered(MIB));
			OK(iptdev_follow(sessions[cpu], child.pid,
					 cpu == waiter ? IPT_FOLLOW_FROM_EXEC : 0));
			OK(iptdev_start(sessions[cpu]));
		}
		release(child);
		CHECK_EQ(finish(child), 0);
		for (int cpu = 0; cpu < 2; cpu++) {
			CHECK_EQ(marks_before_exec(sessions[cpu]), cpu == waiter ? 0 : 500);
			iptdev_close(sessions[cpu]);
		}
	}
}

static void fork_and_let_pid_be_reused(void)
{
	struct child first = spawn(hop_between_cpus);

	release(first);
	CHECK_EQ(finish(first), 0);
	write_file("/run/freed-pid", &first.pid, sizeof(first.pid));
	raise(SIGSTOP);
}

static void thousand_other_marks(void)
{
	call_often(1000, other_mark);
}

static struct child spawn_as(pid_t pid, void (*work)(void))
{
	struct clone_args args = { .exit_signal = SIGCHLD,
				   .set_tid = (uintptr_t)&pid,
				   .set_tid_size = 1 };
	struct child child = { (pid_t)syscall(SYS_clone3, &args, sizeof(args)), -1 };

	if (!child.pid) {
		work();
		_exit(EXIT_SUCCESS);
	}
	CHECK_EQ(child.pid, pid);
	return child;
}

TEST(reused_pid_is_not_followed)
{
	struct child target = spawn(fork_and_let_pid_be_reused);
	struct iptdev *session = open_session(CPU, filtered(MIB));
	struct trace trace = {};
	pid_t freed;

	OK(iptdev_follow(session, target.pid, 0));
	OK(iptdev_start(session));
	release(target);
	CHECK_EQ(waitpid(target.pid, NULL, WUNTRACED), target.pid);
	CHECK_EQ(read(open("/run/freed-pid", O_RDONLY | O_CLOEXEC), &freed, sizeof(freed)),
		 sizeof(freed));
	CHECK_EQ(finish(spawn_as(freed, thousand_other_marks)), 0);
	stop_and_drain(session, &trace);
	CHECK_EQ(count_visits(&trace, mark), 500);
	CHECK_EQ(count_visits(&trace, other_mark), 0);
}

TEST(sessions_conflict_only_over_what_they_share)
{
	struct child a = spawn(hop_between_cpus), b = spawn(hop_between_cpus);
	struct iptdev *whole = open_session(CPU, filtered(MIB)),
		      *rival = open_session(CPU, filtered(MIB));
	struct iptdev *on_a = open_session(IPTDEV_THREAD, filtered(MIB));
	struct iptdev *on_b = open_session(IPTDEV_THREAD, filtered(MIB));
	struct trace trace = {};

	OK(iptdev_follow(on_a, a.pid, 0));
	CHECK_EQ(iptdev_follow(on_b, a.pid, 0), -EBUSY);
	CHECK_EQ(iptdev_follow(rival, a.pid, 0), -EBUSY);
	OK(iptdev_follow(on_b, b.pid, 0));
	OK(iptdev_start(whole));
	CHECK_EQ(iptdev_start(whole), -EALREADY);
	CHECK_EQ(iptdev_start(rival), -EBUSY);
	CHECK_EQ(iptdev_start(on_a), -EBUSY);
	produce(9);
	stop_and_drain(whole, &trace);
	CHECK_EQ(count_visits(&trace, mark), 9);
	OK(iptdev_start(on_a));
	OK(iptdev_start(on_b));
	CHECK_EQ(iptdev_start(whole), -EBUSY);
	check_only_follows(on_a, a);
	check_only_follows(on_b, b);
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void sort_and_yield(void)
{
	int numbers[200];
	char text[64];

	for (int n = 0; n < 200; n++)
		numbers[n] = n * 7919 % 201;
	qsort(numbers, ARRAY_SIZE(numbers), sizeof(*numbers), compare);
	snprintf(text, sizeof(text), "%d %f", numbers[7], numbers[9] / 7.0);
	switch_out();
	produce(30);
	ten_branches(0x155);
}

/* Whether the instruction at @address is a conditional branch, or an indirect jump or call. */
static bool makes_edge(const uint8_t *code)
{
	while (*code == 0x3e || *code == 0x2e || *code == 0xf2 || *code == 0x66 || *code == 0x67 ||
	       (*code & 0xf0) == 0x40)
		code++;
	return (code[0] & 0xf0) == 0x70 || (code[0] & 0xfc) == 0xe0 ||
	       (code[0] == 0x0f && (code[1] & 0xf0) == 0x80) ||
	       (code[0] == 0xff && ((code[1] >> 3 & 7) == 2 || (code[1] >> 3 & 7) == 4));
}

TEST(edge_map_equals_the_one_from_libipts_instructions)
{
	static uint8_t map[MAP_SIZE], expected[MAP_SIZE];
	struct ipt_config config = { .size = sizeof(config), .flags = IPT_TRACE_USER };
	struct iptdev *session = open_session(IPTDEV_THREAD, config);
	struct iptdev_coverage *coverage;
	struct iptdev_span run;
	struct flow flow;
	size_t edges = 0;

	OK(iptdev_coverage_open(&coverage, 0, NULL));
	OK(iptdev_run_begin(session));
	sort_and_yield();
	OK(iptdev_run_end(session, &run));
	OK(iptdev_coverage_add(coverage, &run, map, MAP_SIZE));
	flow = decode(run.data, run.size, NULL);
	for (size_t n = 0; n + 1 < flow.count; n++) {
		uint8_t *count = &expected[iptdev_coverage_index(coverage, flow.addresses[n],
								 flow.addresses[n + 1], MAP_SIZE)];

		if (makes_edge((const uint8_t *)flow.addresses[n]) && *count < UINT8_MAX)
			edges += !(*count)++;
	}
	CHECK(edges > 200);
	CHECK(!memcmp(map, expected, MAP_SIZE));
}

static void out_of_range(void)
{
}

/* Prints a digest of the map, and the address that ASLR gave the code. */
TEST(only_by_name_edge_map_is_printed)
{
	struct ipt_config config = filtered(4 * MIB);
	struct iptdev *session = open_session(IPTDEV_THREAD, config);
	struct iptdev_coverage *coverage;
	static uint8_t map[MAP_SIZE];
	struct iptdev_span run;
	uint64_t digest = 0;

	if (getenv("IPT_PREEMPT"))
		release(spawn(call_other_mark_for_ever));
	OK(iptdev_coverage_open(&coverage, 0, &config));
	OK(iptdev_run_begin(session));
	ten_branches(0x2b4);
	call_often(3, out_of_range);
	produce(200000);
	OK(iptdev_run_end(session, &run));
	OK(iptdev_coverage_add(coverage, &run, map, MAP_SIZE));
	CHECK_EQ(map[iptdev_coverage_index(coverage, (uintptr_t)ten_test, (uintptr_t)ten_ones,
					   MAP_SIZE)],
		 5);
	for (size_t n = 0; n < MAP_SIZE; n++)
		digest = digest * 31 + map[n];
	printf("map %lx at %p\n", digest, (const void *)workloads_start);
}
