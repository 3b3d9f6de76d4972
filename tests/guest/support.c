// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cpuid.h>
#include <grp.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "support.h"

/* guest/run gives the devices to this group. */
#define GROUP 990
#define USER 1234

void become_user(void)
{
	const gid_t groups[] = { GROUP };

	CHECK(!setgroups(1, groups) && !setgid(USER) && !setuid(USER));
	CHECK(!prctl(PR_SET_DUMPABLE, 1));
}

void pin(pid_t pid, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	CHECK(!sched_setaffinity(pid, sizeof(set), &set));
}

void sleep_ms(unsigned int ms)
{
	usleep(1000 * ms);
}

static long sleeps_so_far(void)
{
	struct rusage usage;

	CHECK(!getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

/* On a slow machine the timer can fire before the thread has left. */
void switch_out(void)
{
	for (long before = sleeps_so_far(); sleeps_so_far() == before;)
		sleep_ms(1);
}

void write_file(const char *path, const void *data, size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	CHECK_EQ(write(fd, data, size), size);
	CHECK(!close(fd));
}

void write_text(const char *path, const char *text)
{
	write_file(path, text, strlen(text));
}

void read_text(const char *path, char *text, size_t room)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = read(fd, text, room - 1);

	CHECK(got > 0);
	text[got] = '\0';
	close(fd);
}

long number_in(const char *path, const char *label)
{
	char text[4096];

	read_text(path, text, sizeof(text));
	CHECK(strstr(text, label));
	return strtol(strstr(text, label) + strlen(label), NULL, 10);
}

uint64_t interrupts_of(const char *label, int cpu)
{
	FILE *file = fopen("/proc/interrupts", "re");
	char line[4096], *at = NULL;
	uint64_t count = 0;

	CHECK(file);
	while (!at && fgets(line, sizeof(line), file))
		at = strstr(line, label);
	fclose(file);
	CHECK(at);
	at += strlen(label);
	for (int n = 0; n <= cpu; n++)
		count = strtoull(at, &at, 10);
	return count;
}

void set_online(bool online)
{
	write_text("/sys/devices/system/cpu/cpu1/online", online ? "1" : "0");
}

struct ipt_caps caps_of(int cpu)
{
	struct ipt_caps caps = { .size = sizeof(caps) };

	OK(iptdev_caps(cpu, &caps));
	return caps;
}

/* From CPUID, so that a driver that hides a feature fails its tests. */
bool has(uint32_t features)
{
	unsigned int eax, ebx = 0, ecx = 0, edx;

	__get_cpuid_count(0x14, 0, &eax, &ebx, &ecx, &edx);
	return !(features & ~((ebx & 0xffff) | ecx << 16));
}

void needs(uint32_t features, const char *why)
{
	if (!has(features))
		skip_test(why);
}

struct ipt_config filtered(uint64_t ring_size)
{
	struct ipt_config config = {
		.size = sizeof(config),
		.flags = IPT_TRACE_USER | IPT_TRACE_TSC,
		.ring_size = ring_size,
		.event_count = 1024,
	};

	if (has(IPT_CPU_RANGES))
		config.ranges[config.range_count++] =
			(struct ipt_range){ (uintptr_t)workloads_start, (uintptr_t)workloads_end,
					    IPT_RANGE_FILTER, 0 };
	return config;
}

struct iptdev *open_session(int cpu, struct ipt_config config)
{
	struct iptdev *session;

	OK(iptdev_open(&session, cpu, &config));
	return session;
}

void wait_for_state(struct iptdev *session, uint32_t state)
{
	AWAIT(__atomic_load_n(&iptdev_status(session)->state, __ATOMIC_ACQUIRE) == state);
}

struct child spawn(void (*work)(void))
{
	struct child child;
	int gate[2];
	char byte;

	CHECK(!pipe2(gate, O_CLOEXEC));
	child = (struct child){ fork(), gate[1] };
	CHECK(child.pid >= 0);
	if (!child.pid) {
		CHECK_EQ(read(gate[0], &byte, 1), 1);
		work();
		_exit(EXIT_SUCCESS);
	}
	close(gate[0]);
	return child;
}

void release(struct child child)
{
	CHECK_EQ(write(child.gate, "", 1), 1);
}

/* The letter that ps shows for the state of a process. */
static char state_of(pid_t pid)
{
	char path[32], text[1024];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	read_text(path, text, sizeof(text));
	return strrchr(text, ')')[2];
}

static long switches_of(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return number_in(path, "voluntary_ctxt_switches:") +
	       number_in(path, "nonvoluntary_ctxt_switches:");
}

/*
 * Kernels differ in whether a hold without a signal shows as D or as I. A page fault shows as D
 * too, but does not last, so the child must stay off its CPU through several looks.
 */
bool await_sleep(struct child child)
{
	long switches = -1;
	char state = 0;

	for (int looks = 0; looks < 20; switch_out()) {
		long before = switches;

		state = state_of(child.pid);
		switches = switches_of(child.pid);
		CHECK(state != 'Z');
		looks = strchr("DIT", state) && switches == before ? looks + 1 : 0;
	}
	return state == 'T';
}

bool await_hold(struct iptdev *session, struct child child)
{
	wait_for_state(session, IPT_STATE_PAUSED);
	return await_sleep(child);
}

int finish(struct child child)
{
	int status;

	close(child.gate);
	CHECK_EQ(waitpid(child.pid, &status, 0), child.pid);
	return status;
}

struct iptdev *follow_child(struct child child, uint32_t mode, struct ipt_config config)
{
	struct iptdev *session;

	config.mode = mode;
	session = open_session(IPTDEV_THREAD, config);
	OK(iptdev_follow(session, child.pid, 0));
	OK(iptdev_start(session));
	return session;
}
