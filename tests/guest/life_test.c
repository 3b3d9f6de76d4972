// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What happens to a machine while it traces. The tests that are run only by name
 * need the guest of tests/guest/life.
 */
#include <linux/mempolicy.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "support.h"

#define MSR_CTL 0x570
#define MSR_STATUS 0x571
#define CGROUP "/sys/fs/cgroup/life"
#define USER_LIMIT "/sys/module/ipt/parameters/user_limit_mib"

static void check_marks(struct iptdev *session, size_t marks, size_t offline_gaps)
{
	struct trace trace = {};

	stop_and_drain(session, &trace);
	CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, 0), offline_gaps);
	CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, IPT_GAP_OFFLINE), offline_gaps);
	CHECK_EQ(count_visits(&trace, mark), marks);
}

TEST(stale_error_and_stopped_bits_do_not_block_a_start)
{
	for (uint64_t bits = 0x10; bits <= 0x30; bits += 0x10) {
		struct iptdev *session;

		context("status %#lx", bits);
		CHECK(write_msr(MSR_STATUS, bits));
		CHECK_EQ(msr(MSR_STATUS) & 0x30, bits);
		session = open_session(CPU, filtered(64 * KIB));
		for (int run = 0; run < 2; run++) {
			OK(iptdev_start(session));
			produce(100);
			check_marks(session, 100, 0);
			CHECK(write_msr(MSR_STATUS, bits));
		}
		iptdev_close(session);
	}
	CHECK(write_msr(MSR_STATUS, 0));
}

TEST(session_on_an_offline_cpu_can_be_started_stopped_and_closed)
{
	struct ipt_config config = filtered(64 * KIB);
	struct iptdev *closed = open_session(CPU, config), *late = open_session(CPU, config), *new;

	OK(iptdev_start(closed));
	produce(100);
	pin(0, 0);
	set_online(false);
	CHECK_EQ(iptdev_open(&new, CPU, &config), -ENODEV);
	CHECK(strstr(iptdev_error(), "offline"));
	check_marks(closed, 100, 1);
	iptdev_close(closed);
	OK(iptdev_start(late));
	CHECK_EQ(iptdev_status(late)->state, IPT_STATE_PAUSED);
	set_online(true);
	pin(0, CPU);
	produce(50);
	check_marks(late, 50, 1);
}

TEST(fresh_run_on_an_offline_cpu_gets_a_gap_of_its_own)
{
	struct iptdev *session = open_session(CPU, filtered(64 * KIB));
	struct ipt_event event;

	pin(0, 0);
	set_online(false);
	for (uint64_t run = 0; run < 2; run++) {
		CHECK(!ioctl(iptdev_fd(session), IPT_IOC_START, IPT_START_FRESH));
		OK(iptdev_stop(session));
		CHECK(iptdev_next_event(session, &event) && event.type == IPT_EVENT_GAP);
		/* Each run is 14 PADs and an OVF. */
		CHECK_EQ(event.position, 16 * run + 14);
		CHECK_EQ(iptdev_status(session)->run_start, 16 * run);
	}
	set_online(true);
}

static volatile unsigned long *rounds;

static void produce_for_ever(void)
{
	for (;; ++*rounds) {
		produce(10);
		sleep_ms(1);
	}
}

static void await_a_round(void)
{
	unsigned long seen = *rounds;

	AWAIT(*rounds >= seen + 2);
}

static void share_rounds(void)
{
	rounds = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(rounds != MAP_FAILED);
}

TEST(thread_loses_nothing_when_its_cpu_goes_offline)
{
	struct iptdev *session = open_session(IPTDEV_THREAD, filtered(8 * MIB));
	struct trace trace = {};
	struct child child;
	size_t marks;

	share_rounds();
	child = spawn(produce_for_ever);
	pin(0, 0);
	OK(iptdev_follow(session, child.pid, 0));
	OK(iptdev_start(session));
	release(child);
	for (unsigned int n = 0; n < scaled(2, 50); n++) {
		await_a_round();
		set_online(false);
		await_a_round();
		set_online(true);
		pin(child.pid, CPU);
	}
	await_a_round();
	kill(child.pid, SIGKILL);
	CHECK_EQ(finish(child), SIGKILL);
	stop_and_drain(session, &trace);
	CHECK_EQ(iptdev_status(session)->stop_reason, IPT_STOP_EXIT);
	CHECK_EQ(iptdev_status(session)->gaps, 0);
	marks = count_visits(&trace, mark);
	CHECK(marks >= 10 * *rounds && marks <= 10 * (*rounds + 1));
}

static unsigned int cycle;

/* Each kind of session in turn, as a user whose limit holds just one ring. */
static void trace_until_killed(void)
{
	struct ipt_config config = filtered(768 * KIB);
	struct iptdev *session;

	become_user();
	config.mode = cycle & 2 ? IPT_MODE_SNAPSHOT : IPT_MODE_STREAM;
	session = open_session(cycle & 1 ? CPU : IPTDEV_THREAD, config);
	OK(iptdev_follow(session, 0, 0));
	OK(iptdev_start(session));
	produce(100);
	raise(SIGKILL);
}

static long charged_bytes(void)
{
	return number_in(CGROUP "/memory.stat", "\nkernel ");
}

static size_t kernel_mappings(void)
{
	FILE *file = fopen("/proc/vmallocinfo", "re");
	size_t count = 0;
	char line[512];

	while (fgets(line, sizeof(line), file))
		count += !!strstr(line, "[ipt]");
	fclose(file);
	return count;
}

static void join_memory_cgroup(void)
{
	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	CHECK(!mkdir(CGROUP, 0755) || errno == EEXIST);
	write_text(CGROUP "/cgroup.procs", "0");
}

TEST(member_of_a_memory_cgroup_can_map_its_rings)
{
	struct trace trace = {};
	struct iptdev *session;

	join_memory_cgroup();
	session = open_session(IPTDEV_THREAD, filtered(MIB));
	OK(iptdev_start(session));
	produce(10);
	stop_and_drain(session, &trace);
	CHECK_EQ(count_visits(&trace, mark), 10);
}

TEST(only_by_name_life_memory_and_quota_return_after_sigkill)
{
	struct iptdev *session;

	join_memory_cgroup();
	session = open_session(CPU, filtered(8 * MIB));
	CHECK(kernel_mappings() && charged_bytes() > (long)(7 * MIB));
	iptdev_close(session);
	write_text(USER_LIMIT, "1");
	for (cycle = 0; cycle < scaled(24, 3000); cycle++) {
		struct child child = spawn(trace_until_killed);

		context("cycle %u", cycle);
		release(child);
		CHECK_EQ(finish(child), SIGKILL);
		CHECK(!(msr(MSR_CTL) & 1));
	}
	write_text(USER_LIMIT, "256");
	CHECK_EQ(number_in("/sys/module/ipt/refcnt", ""), 0);
	CHECK_EQ(kernel_mappings(), 0);
	/* The kernel batches charges, and frees tasks late. */
	CHECK(charged_bytes() < (long)(3 * MIB));
}

static void load(const char *folder, const char *name, const char *parameters)
{
	char path[4096];
	int fd;

	snprintf(path, sizeof(path), "%s%s", getenv(folder), name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	CHECK(!syscall(SYS_finit_module, fd, parameters, 0));
	close(fd);
}

static int unload(const char *name)
{
	return syscall(SYS_delete_module, name, O_NONBLOCK) ? errno : 0;
}

TEST(only_by_name_life_unload_waits_for_the_last_mapping_and_restores_the_unit)
{
	struct ipt_config config = filtered(64 * KIB);
	int fd = open(DEVICE, O_RDONLY | O_CLOEXEC);
	uint64_t base = msr(0x560);
	struct iptdev *session;
	void *ring;

	CHECK(!ioctl(fd, IPT_IOC_CONFIGURE, &config) && !ioctl(fd, IPT_IOC_START, 0));
	ring = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, IPT_MAP_TRACE);
	CHECK_EQ(unload("ipt"), EWOULDBLOCK);
	close(fd);
	CHECK_EQ(unload("ipt"), EWOULDBLOCK);
	produce(20000);
	CHECK(begins_with_psb(ring, PAGE) && msr(0x560) != base);
	CHECK(!munmap(ring, PAGE));
	CHECK_EQ(unload("ipt"), 0);
	CHECK(!(msr(MSR_CTL) & 1));
	CHECK_EQ(msr(0x560), base);
	load("IPT_MODULE", "", "");
	session = open_session(CPU, config);
	OK(iptdev_start(session));
	produce(100);
	check_marks(session, 100, 0);
}

/* Fills a ring for CPU, from the other node, and counts its pages on CPU's. */
static struct ipt_status use_large_ring(uint64_t region_size, size_t *local)
{
	struct ipt_config config = filtered(64 * MIB);
	struct ipt_status status;
	struct trace trace = {};
	struct iptdev *session;
	uint8_t *ring;

	config.region_size = region_size;
	config.first_position = 64 * MIB - 100 * KIB;
	pin(0, 0);
	session = open_session(CPU, config);
	pin(0, CPU);
	ring = mmap(NULL, 64 * MIB, PROT_READ, MAP_SHARED, iptdev_fd(session), IPT_MAP_TRACE);
	CHECK(ring != MAP_FAILED);
	*local = 0;
	for (size_t at = 0; at < 64 * MIB; at += 16 * PAGE) {
		int node = -1;

		CHECK(!syscall(SYS_get_mempolicy, &node, NULL, 0, ring + at,
			       MPOL_F_NODE | MPOL_F_ADDR));
		*local += node == 1 ? 16 * PAGE : 0;
	}
	munmap(ring, 64 * MIB);
	begin_truth();
	OK(iptdev_start(session));
	produce(60000);
	stop_and_drain(session, &trace);
	CHECK_EQ(check_against_truth(&trace), 0);
	CHECK(trace.size > 150 * KIB);
	status = *iptdev_status(session);
	CHECK_EQ(status.ring_size, 64 * MIB);
	CHECK_EQ(status.region_size, iptdev_config(session)->region_size);
	iptdev_close(session);
	return status;
}

TEST(only_by_name_large_ring_gives_up_region_size_then_its_node_but_never_its_size)
{
	struct ipt_config config = filtered(64 * MIB);
	struct iptdev *session;
	size_t local;

	CHECK(!access("/sys/devices/system/node/node1/cpu1", F_OK));
	CHECK_EQ(use_large_ring(0, &local).region_size, 2 * MIB);
	CHECK_EQ(local, 64 * MIB);
	load("IPT_TEST_MODULES", "/fragment.ko", "node=1");
	CHECK(use_large_ring(0, &local).region_size <= 32 * KIB);
	CHECK_EQ(local, 64 * MIB);
	CHECK_EQ(use_large_ring(MIB, &local).region_size, MIB);
	CHECK(local < 64 * MIB);
	write_text("/sys/module/fragment/parameters/node", "0");
	config.region_size = MIB;
	CHECK_EQ(iptdev_open(&session, CPU, &config), -ENOMEM);
	CHECK(strstr(iptdev_error(), "region_size") && strstr(iptdev_error(), "not enough free"));
	CHECK_EQ(kernel_mappings(), 0);
	CHECK_EQ(unload("fragment"), 0);
}
