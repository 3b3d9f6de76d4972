// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The sideband's records, waits, ranges and triggers. permit_test.c has who may have them. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "lib/dev/maps.h"
#include "lib/pt/packet.h"
#include "sideband.h"
#include "tests/decoder/code_file.h"

#define LOW 0x10000000UL
#define HIGH 0x20000000UL
#define LOW_PROGRAM "/dev/shm/ipt-test-program"

static volatile uint64_t *shared;

static void share_a_page(void)
{
	shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(shared != MAP_FAILED);
}

static int open_code(void)
{
	return open(CODE_FILE, O_RDWR | O_CLOEXEC);
}

static bool take(struct iptdev *session, struct record *record)
{
	int found;

	record->fields.size = sizeof(record->fields);
	found = iptdev_sideband_next(session, &record->fields, record->text, PATH_MAX);
	OK(found);
	return found;
}

static void exec_and_stop(void)
{
	execlp("actor", "actor", "stop", NULL);
	FAIL("exec");
}

/* Fails unless the unread records of code are the executable lines of /proc/PID/maps. */
static void check_code_against_proc(struct iptdev *session, pid_t pid)
{
	size_t matched = 0, expected = 0;
	struct record record;
	struct ipt_maps maps;

	OK(ipt_maps_read(&maps, pid));
	for (size_t n = 0; n < maps.count; n++)
		expected += strcmp(maps.list[n].path, "[vsyscall]") != 0;
	while (take(session, &record)) {
		for (const struct ipt_mapping *at = maps.list; at < maps.list + maps.count; at++) {
			if (record.fields.type != IPT_RECORD_CODE ||
			    record.fields.start != at->start)
				continue;
			CHECK_EQ(record.fields.pid, pid);
			CHECK_EQ(record.fields.end, at->end);
			CHECK_EQ(record.fields.offset, at->offset);
			CHECK_STR(record.fields.flags & IPT_RECORD_VDSO ? "[vdso]" : record.text,
				  at->path);
			matched++;
		}
	}
	CHECK(expected >= 4);
	CHECK_EQ(matched, expected);
}

TEST(sideband_lists_the_code_that_proc_does_at_an_exec_and_in_a_scan)
{
	struct child child = spawn(exec_and_stop);
	struct iptdev *session = watch(child, filtered(MIB), 0);

	release(child);
	CHECK_EQ(waitpid(child.pid, NULL, WUNTRACED), child.pid);
	CHECK_STR(await_record(session, IPT_RECORD_EXEC).text, "actor");
	check_code_against_proc(session, child.pid);
	OK(iptdev_sideband_scan(session, child.pid));
	CHECK_STR(await_record(session, IPT_RECORD_PROCESS).text, "actor");
	check_code_against_proc(session, child.pid);
	CHECK_EQ(iptdev_sideband_scan(session, getpid()), -ESRCH);
	kill(child.pid, SIGKILL);
	finish(child);
}

static void fork_a_crash_and_exit(void)
{
	pid_t pid = fork();

	if (!pid) {
		prctl(PR_SET_NAME, "doomed");
		store_byte((void *)0x1234);
	}
	shared[0] = pid;
	waitpid(pid, NULL, 0);
	_exit(7);
}

TEST(sideband_tells_of_a_fork_a_name_a_fatal_signal_and_the_exits)
{
	struct iptdev *session;
	struct record record;
	struct child child;

	share_a_page();
	child = spawn(fork_a_crash_and_exit);
	session = watch(child, filtered(MIB), 0);
	release(child);
	CHECK_EQ(finish(child), 7 << 8);
	record = await_record(session, IPT_RECORD_FORK);
	CHECK(record.fields.pid == (pid_t)shared[0] && record.fields.parent == child.pid);
	CHECK_STR(await_record(session, IPT_RECORD_NAME).text, "doomed");
	record = await_record(session, IPT_RECORD_SIGNAL);
	CHECK(record.fields.tid == (pid_t)shared[0] && record.fields.code == SIGSEGV);
	CHECK(record.fields.detail == SEGV_MAPERR && record.fields.start == 0x1234);
	CHECK_EQ(record.fields.flags, IPT_RECORD_DUMPS_CORE);
	CHECK_EQ(WTERMSIG(await_record(session, IPT_RECORD_EXIT).fields.code), SIGSEGV);
	record = await_record(session, IPT_RECORD_EXIT);
	CHECK(record.fields.code == 7 << 8 && record.fields.flags == IPT_RECORD_IS_LAST);
}

static void map_twice(void)
{
	int fd = open_code();

	CHECK_EQ(lseek(fd, 100, SEEK_SET), 100);
	for (int n = 0; n < 2; n++) {
		map_code(fd, 0);
		shared[0]++;
	}
}

TEST(sideband_gives_the_file_that_was_mapped_and_never_one_that_has_changed)
{
	struct stat mapped, given;
	struct iptdev *session;
	struct child child;
	int writer, fd;

	share_a_page();
	make_code_file(0644);
	writer = open_code();
	child = spawn(map_twice);
	session = watch(child, filtered(MIB), 0);
	release(child);
	CHECK_EQ(finish(child), 0);
	make_code_file(0644);
	CHECK_STR(await_record(session, IPT_RECORD_CODE).text, CODE_FILE " (deleted)");
	fd = iptdev_sideband_file(session);
	CHECK(!fstat(writer, &mapped) && !fstat(fd, &given) && mapped.st_ino == given.st_ino);
	CHECK((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY && !lseek(fd, 0, SEEK_CUR));
	CHECK(!ftruncate(writer, 2 * PAGE));
	await_record(session, IPT_RECORD_CODE);
	CHECK_EQ(iptdev_sideband_file(session), -ESTALE);
	await_record(session, IPT_RECORD_EXIT);
	CHECK_EQ(iptdev_sideband_file(session), -ENOENT);
}

static void map_from_overlay(void)
{
	map_code(open("merged/code", O_RDONLY | O_CLOEXEC), 0);
}

/* The process goes on running the lower file, which no path leads to any more. */
TEST(sideband_never_gives_the_file_that_overlayfs_has_put_over_a_mapped_one)
{
	struct iptdev *session;
	struct child child;

	CHECK(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	CHECK(!mount("tmpfs", "/dev/shm", "tmpfs", 0, NULL) && !chdir("/dev/shm"));
	CHECK(!(mkdir("low", 0755) | mkdir("up", 0755) | mkdir("work", 0755) |
		mkdir("merged", 0755)));
	make_code_file(0644);
	CHECK(!rename(CODE_FILE, "low/code"));
	CHECK(!mount("overlay", "merged", "overlay", 0, "lowerdir=low,upperdir=up,workdir=work"));
	child = spawn(map_from_overlay);
	session = watch(child, filtered(MIB), 0);
	release(child);
	CHECK_EQ(finish(child), 0);
	CHECK_STR(await_record(session, IPT_RECORD_CODE).text, "/dev/shm/merged/code");
	OK(iptdev_sideband_file(session));
	CHECK(!truncate("merged/code", 2 * PAGE));
	CHECK_EQ(iptdev_sideband_file(session), -ESTALE);
}

/* Returns once the child waits at its first mapping. */
static struct iptdev *hold_at_a_mapping(struct child *child, uint32_t wait_ms)
{
	struct pollfd wait = { .events = POLLRDBAND };
	struct iptdev *session;

	share_a_page();
	make_code_file(0644);
	*child = spawn(map_twice);
	session = watch(*child, filtered(MIB), wait_ms);
	release(*child);
	wait.fd = iptdev_fd(session);
	CHECK(poll(&wait, 1, -1) == 1 && wait.revents == POLLRDBAND);
	return session;
}

TEST(sideband_holds_a_task_at_a_new_file_until_the_final_answer)
{
	struct child child;
	struct iptdev *session = hold_at_a_mapping(&child, IPT_WAIT_FOR_EVER);

	CHECK(await_record(session, IPT_RECORD_CODE).fields.flags & IPT_RECORD_WAITS);
	CHECK(!await_sleep(child));
	CHECK_EQ(shared[0], 0);
	answer(session, IPT_ANSWER_FINAL, 0, 0, 0);
	CHECK_EQ(finish(child), 0);
	CHECK_EQ(await_record(session, IPT_RECORD_CODE).fields.flags, IPT_RECORD_HAS_FILE);
}

TEST(sideband_wait_ends_at_a_close_at_a_kill_and_in_time)
{
	struct child child;
	struct iptdev *session = hold_at_a_mapping(&child, IPT_WAIT_FOR_EVER);

	iptdev_close(session);
	CHECK_EQ(finish(child), 0);
	session = hold_at_a_mapping(&child, IPT_WAIT_FOR_EVER);
	kill(child.pid, SIGKILL);
	CHECK_EQ(finish(child), SIGKILL);
	iptdev_close(session);
	session = hold_at_a_mapping(&child, 50);
	CHECK_EQ(finish(child), 0);
	CHECK(await_record(session, IPT_RECORD_CODE).fields.flags & IPT_RECORD_WAITS);
	CHECK(!(await_record(session, IPT_RECORD_CODE).fields.flags & IPT_RECORD_WAITS));
}

static void exec_marker(void)
{
	execlp("marker", "marker", "1", NULL);
	FAIL("exec");
}

/* The exec closes the last descriptor, and Linux puts that off until the return to user mode. */
TEST(sideband_wait_does_not_delay_the_close_that_ends_it)
{
	struct ipt_sideband_config request = { .size = sizeof(request),
					       .wait_ms = IPT_WAIT_FOR_EVER };
	struct iptdev *session = open_session(CPU, filtered(MIB));
	struct child child = spawn(exec_marker);

	OK(iptdev_follow(session, child.pid, 0));
	OK(iptdev_sideband_open(session, &request));
	iptdev_close(session);
	release(child);
	CHECK_EQ(finish(child), 0);
}

static void call_at(uintptr_t address, int count)
{
	code_fn code = map_code(open_code(), address);

	while (count--) {
		code();
		switch_out();
	}
}

/* Each process calls where the other has the file too, but has no filter there. */
static void call_in_two_processes(void)
{
	pid_t pid = fork();
	void *other = mmap((void *)(pid ? HIGH : LOW), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	*(uint8_t *)other = 0xc3;
	call_at(pid ? LOW : HIGH, pid ? 30 : 20);
	((void (*)(void))other)();
	if (pid)
		waitpid(pid, NULL, 0);
}

static size_t count_entries(const struct trace *trace, uint64_t address)
{
	struct ipt_packet_reader reader = { .data = trace->bytes, .size = trace->size };
	struct ipt_packet packet;
	bool was_interrupted = false;
	size_t count = 0;

	while (ipt_packet_next(&reader, &packet) > 0) {
		count += packet.type == PACKET_TIP_PGE && packet.payload == address;
		/* An interrupt before the instruction leaves the range, and enters it again. */
		count -= packet.type == PACKET_TIP_PGD && was_interrupted;
		if (ipt_packet_is_flow(&packet))
			was_interrupted = packet.type == PACKET_FUP && packet.payload == address;
	}
	return count;
}

/* Puts @slot at the start of CODE_FILE, and counts the triggers up to the exit of @pid. */
static size_t serve(struct iptdev *session, pid_t pid, int slot, size_t last_trigger)
{
	size_t triggers = 0;
	struct record record;

	do {
		AWAIT(take(session, &record));
		CHECK(record.fields.type != IPT_RECORD_LOST);
		CHECK(record.fields.type != IPT_RECORD_NO_SLOT);
		if (record.fields.type == IPT_RECORD_CODE && !strcmp(record.text, CODE_FILE))
			answer(session, IPT_ANSWER_FINAL, slot, 0, 1);
		if (record.fields.type == IPT_RECORD_TRIGGER && ++triggers == last_trigger)
			answer(session, IPT_ANSWER_FINAL, 0, 0, 0);
	} while (record.fields.type != IPT_RECORD_EXIT || record.fields.tid != pid);
	return triggers;
}

TEST(sideband_places_a_range_where_each_process_has_its_file)
{
	struct ipt_config config = filtered(MIB);
	struct trace trace = {};
	struct iptdev *session;
	struct child child;

	NEEDS(IPT_CPU_RANGES);
	make_code_file(0644);
	config.ranges[0] = (struct ipt_range){ .type = IPT_RANGE_FILTER_IN_FILE };
	child = spawn(call_in_two_processes);
	session = watch(child, config, IPT_WAIT_FOR_EVER);
	OK(iptdev_start(session));
	release(child);
	serve(session, child.pid, 0, 0);
	CHECK_EQ(finish(child), 0);
	stop_and_drain(session, &trace);
	CHECK_EQ(count_entries(&trace, LOW), 30);
	CHECK_EQ(count_entries(&trace, HIGH), 20);
}

static void call_low_and_exec(void)
{
	call_at(LOW, 5);
	*shared = 1;
	AWAIT(*shared == 2);
	execl(LOW_PROGRAM, LOW_PROGRAM, NULL);
	FAIL("exec");
}

/* The new program lies in memory, so that no wait for a file makes a switch load the ranges. */
TEST(sideband_range_is_gone_after_an_exec_that_no_sideband_sees)
{
	/* mov $60, %eax; xor %edi, %edi; syscall */
	static const uint8_t exit_code[] = { 0xb8, 60, 0, 0, 0, 0x31, 0xff, 0x0f, 0x05 };
	struct ipt_sideband_config request = { .size = sizeof(request),
					       .wait_ms = IPT_WAIT_FOR_EVER };
	struct ipt_config config = filtered(MIB);
	struct iptdev *session, *watcher;
	struct trace trace = {};
	struct child child;

	NEEDS(IPT_CPU_RANGES);
	make_code_file(0644);
	CHECK(write_code_file(LOW_PROGRAM, LOW, exit_code, sizeof(exit_code)));
	CHECK(!chmod(LOW_PROGRAM, 0755));
	share_a_page();
	config.ranges[0] = (struct ipt_range){ .type = IPT_RANGE_FILTER_IN_FILE };
	child = spawn(call_low_and_exec);
	session = open_session(CPU, config);
	watcher = open_session(0, config);
	OK(iptdev_follow(session, child.pid, 0));
	OK(iptdev_follow(watcher, child.pid, 0));
	OK(iptdev_sideband_open(watcher, &request));
	OK(iptdev_start(session));
	release(child);
	CHECK_STR(await_record(watcher, IPT_RECORD_CODE).text, CODE_FILE);
	answer(watcher, IPT_ANSWER_FINAL, 0, 0, 1);
	AWAIT(*shared == 1);
	iptdev_close(watcher);
	*shared = 2;
	CHECK_EQ(finish(child), 0);
	unlink(LOW_PROGRAM);
	stop_and_drain(session, &trace);
	CHECK_EQ(count_entries(&trace, LOW), 5);
}

static void map_high_and_low(void)
{
	map_code(open_code(), HIGH);
	map_code(open_code(), LOW);
}

TEST(sideband_says_so_when_a_slot_is_mapped_twice)
{
	struct iptdev *session;
	struct record record;
	struct child child;

	make_code_file(0644);
	child = spawn(map_high_and_low);
	session = watch(child, filtered(MIB), IPT_WAIT_FOR_EVER);
	release(child);
	await_record(session, IPT_RECORD_CODE);
	answer(session, IPT_ANSWER_FINAL, 1, 0, 1);
	record = await_record(session, IPT_RECORD_NO_SLOT);
	CHECK(record.fields.code == 1 && record.fields.detail == EEXIST);
	CHECK_EQ(finish(child), 0);
}

static void *call_low_five_times(void *unused)
{
	for (int n = 0; n < 5; n++)
		((void (*)(void))LOW)();
	return NULL;
}

static void call_in_a_thread_and_a_child(void)
{
	pthread_t thread;

	call_at(LOW, 3);
	CHECK(!pthread_create(&thread, NULL, call_low_five_times, NULL));
	CHECK(!pthread_join(thread, NULL));
	if (!fork()) {
		call_low_five_times(NULL);
		_exit(0);
	}
	CHECK(wait(NULL) > 0);
}

TEST(sideband_trigger_fires_in_new_threads_and_children_until_it_is_disarmed)
{
	make_code_file(0644);
	for (size_t last = 0; last <= 2; last += 2) {
		struct child child = spawn(call_in_a_thread_and_a_child);
		struct iptdev *session = watch(child, filtered(MIB), IPT_WAIT_FOR_EVER);

		release(child);
		CHECK_EQ(serve(session, child.pid, IPT_MAX_RANGES + 1, last), last ? last : 13);
		CHECK_EQ(finish(child), 0);
		iptdev_close(session);
	}
}

/* A thread that is preempted gets its event only when it runs again, so this one keeps its CPU. */
static void *spin(void *unused)
{
	pin(0, CPU);
	CHECK(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (;; shared[0]++)
		produce(1);
	return NULL;
}

static void map_beside_a_spinning_thread(void)
{
	pthread_t thread;

	pin(0, 0);
	CHECK(!pthread_create(&thread, NULL, spin, NULL));
	AWAIT(shared[0]);
	map_code(open_code(), 0);
	shared[1] = __builtin_ia32_rdtsc();
	_exit(0);
}

TEST(sideband_record_has_a_task_event_on_another_cpu_before_its_call_returns)
{
	struct ipt_config config = filtered(MIB);
	struct iptdev *session;
	struct ipt_event event;
	struct child child;
	uint64_t mapped;

	share_a_page();
	make_code_file(0644);
	config.mode = IPT_MODE_SNAPSHOT;
	config.flags |= IPT_TRACE_SWITCHES;
	child = spawn(map_beside_a_spinning_thread);
	pin(0, 0);
	session = watch(child, config, 0);
	OK(iptdev_start(session));
	release(child);
	CHECK_EQ(finish(child), 0);
	mapped = await_record(session, IPT_RECORD_CODE).fields.tsc;
	do
		CHECK(iptdev_next_event(session, &event));
	while (event.tsc < mapped);
	CHECK_EQ(event.type, IPT_EVENT_SWITCH);
	CHECK(event.tsc < shared[1]);
}

static void rename_often(void)
{
	for (int n = 0; n < 5000; n++)
		prctl(PR_SET_NAME, "restless");
	raise(SIGSTOP);
}

TEST(sideband_marks_the_records_that_a_slow_reader_loses_and_goes_on)
{
	struct child child = spawn(rename_often);
	struct iptdev *session = watch(child, filtered(MIB), 0);
	struct record record;
	uint64_t latest = 0;
	size_t names = 0;

	release(child);
	CHECK_EQ(waitpid(child.pid, NULL, WUNTRACED), child.pid);
	CHECK_EQ(iptdev_sideband_scan(session, child.pid), -ENOSPC);
	for (; take(session, &record) && record.fields.type == IPT_RECORD_NAME; names++)
		latest = record.fields.tsc;
	CHECK_EQ(names, 4096);
	CHECK(record.fields.type == IPT_RECORD_LOST && record.fields.tsc > latest);
	CHECK_EQ(record.fields.code, ENOBUFS);
	kill(child.pid, SIGCONT);
	CHECK_EQ(await_record(session, IPT_RECORD_EXIT).fields.pid, child.pid);
	CHECK_EQ(finish(child), 0);
}

TEST(sideband_holds_a_task_that_would_fill_the_queue)
{
	struct child child = spawn(rename_often);
	struct iptdev *session = watch(child, filtered(MIB), IPT_WAIT_FOR_EVER);
	struct record record;

	release(child);
	CHECK(!await_sleep(child));
	for (int n = 0; n < 5000; n++) {
		AWAIT(take(session, &record));
		CHECK_EQ(record.fields.type, IPT_RECORD_NAME);
	}
	kill(child.pid, SIGKILL);
	finish(child);
}

static void check_refusal(struct iptdev *session, struct ipt_sideband_config request, int error,
			  const char *field)
{
	request.size = sizeof(request);
	CHECK_EQ(iptdev_sideband_open(session, &request), error);
	CHECK_STR(request.refusal.field, field);
}

TEST(sideband_refuses_what_makes_no_sense_by_name)
{
	struct ipt_sideband_answer reply = { .size = sizeof(reply) };
	struct iptdev *other = open_session(0, filtered(MIB)), *session;
	struct child child = spawn(exec_marker);
	struct ipt_sideband_config plain = {};

	CHECK_EQ(iptdev_sideband_answer(other, &reply), -ENXIO);
	check_refusal(other, (struct ipt_sideband_config){ .flags = 4 }, -EINVAL, "flags");
	check_refusal(other, (struct ipt_sideband_config){ .reserved = 1 }, -EINVAL, "reserved");
	check_refusal(open_session(IPTDEV_THREAD, filtered(MIB)), plain, -EINVAL, "session");
	session = watch(child, filtered(MIB), 0);
	check_refusal(session, plain, -EBUSY, "session");
	OK(iptdev_follow(other, child.pid, 0));
	check_refusal(other, plain, -EBUSY, "session");
	check_refusal(other, (struct ipt_sideband_config){ .triggers = { 1ULL << 63 } }, -EINVAL,
		      "triggers");
	CHECK_EQ(iptdev_follow(session, 0, 0), -EBUSY);
	CHECK_EQ(iptdev_sideband_answer(session, &reply), -ENOENT);
	release(child);
	await_record(session, IPT_RECORD_EXEC);
	reply.slots[0].length = 1;
	CHECK_EQ(iptdev_sideband_answer(session, &reply), -EINVAL);
	CHECK_EQ(finish(child), 0);
}
