// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Measures the work that needs no reader, for this driver and for Linux's. Each line
 * has a name and its figures: instructions and MSR accesses, or interrupts a lap.
 *
 * With a name as the argument, repeats that work until it is ended, for bench/profile.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "meter.h"
#include "ours.h"

#define PAGE 4096UL
#define RING (4 * MIB)
#define PERF_DATA_SIZE (129 * PAGE)
#define PERF_TSC (1 << 10)
#define BATCHES 9
#define BATCH 100
#define LAPS 2

static const char *endless;
static struct iptdev *session;

static struct {
	int fd;
	struct perf_event_mmap_page *page;
	void *ring;
} peer;

/* perf takes a ring that is mapped read-only as a snapshot. */
static void open_peer(size_t ring_size, int protection)
{
	int fd = open("/sys/bus/event_source/devices/intel_pt/type", O_RDONLY | O_CLOEXEC);
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.config = PERF_TSC,
		.exclude_kernel = 1,
		.disabled = 1,
	};
	char type[16] = "";

	MUST(read(fd, type, sizeof(type) - 1) > 0);
	close(fd);
	attr.type = strtoul(type, NULL, 10);
	peer.fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	MUST(peer.fd >= 0);
	peer.page = mmap(NULL, PERF_DATA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, peer.fd, 0);
	MUST(peer.page != MAP_FAILED);
	peer.page->aux_offset = PERF_DATA_SIZE;
	peer.page->aux_size = ring_size;
	peer.ring = mmap(NULL, ring_size, protection, MAP_SHARED, peer.fd, PERF_DATA_SIZE);
	MUST(peer.ring != MAP_FAILED);
}

static void close_peer(void)
{
	munmap(peer.ring, peer.page->aux_size);
	munmap(peer.page, PERF_DATA_SIZE);
	close(peer.fd);
	/* perf keeps its hooks in the scheduler for one more second. */
	sleep(2);
}

static int by_instructions(const void *left, const void *right)
{
	const struct cost *a = left, *b = right;

	return (a->instructions > b->instructions) - (a->instructions < b->instructions);
}

static void repeat(void (*work)(unsigned long))
{
	MUST(puts("ready") >= 0 && !fflush(stdout));
	for (;;) {
		work(BATCH);
		/* Keeps a traced thread's ring from filling. */
		if (iptdev_status(session)->state == IPT_STATE_RUNNING) {
			OK(iptdev_stop(session));
			OK(iptdev_run_begin(session));
		}
	}
}

/* The median batch is one that no timer tick fell into. */
static void report(const char *name, void (*work)(unsigned long))
{
	struct cost costs[BATCHES], *median = &costs[BATCHES / 2];

	if (endless && strcmp(name, endless) != 0)
		return;
	if (endless)
		repeat(work);
	for (int n = 0; n < BATCHES; n++)
		costs[n] = measure(work, BATCH);
	qsort(costs, BATCHES, sizeof(*costs), by_instructions);
	printf("%s %.1f %.1f\n", name, (double)median->instructions / BATCH,
	       (double)median->msr_accesses / BATCH);
}

static void check_clock(void)
{
	/* Other work can fall into any one try. */
	for (int n = 0; n < BATCHES; n++) {
		uint64_t counted = measure(spin, 100000).instructions;

		if (counted > 199800 && counted < 200400)
			return;
	}
	errx(1, "the clock does not count instructions; this needs scripts/vm --icount");
}

/*
 * Up to 12 bytes of PADs and timing packets can come before it, so only its bytes from there on are
 * sure to lie in the first 16. The check is counted too, and so has to be short.
 */
static bool has_early_psb(const struct iptdev_span *run)
{
	return run->size >= 16 && (!memcmp(run->data + 12, "\x02\x82\x02\x82", 4) ||
				   !memcmp(run->data + 12, "\x82\x02\x82\x02", 4));
}

static void run_ours(unsigned long count)
{
	struct iptdev_span run;

	while (count--) {
		OK(iptdev_run_begin(session));
		OK(iptdev_run_end(session, &run));
		if (!has_early_psb(&run))
			errx(1, "a run does not begin with a PSB");
	}
}

static void run_ours_in_a_row(unsigned long count)
{
	struct iptdev_span run;

	while (count--) {
		OK(iptdev_run_next(session, &run));
		if (!has_early_psb(&run))
			errx(1, "a run does not begin with a PSB");
	}
}

static void run_peer(unsigned long count)
{
	while (count--) {
		MUST(!ioctl(peer.fd, PERF_EVENT_IOC_ENABLE, 0));
		MUST(!ioctl(peer.fd, PERF_EVENT_IOC_DISABLE, 0));
		peer.page->aux_tail = peer.page->aux_head;
		peer.page->data_tail = peer.page->data_head;
	}
}

/* The driver refuses this request at once. */
static void run_nothing(unsigned long count)
{
	for (count *= 2; count; count--)
		ioctl(iptdev_fd(session), _IO(0, 0), 0);
}

static void measure_runs(const char *ours, const char *in_a_row, const char *perf, size_t ring_size)
{
	session = open_ours(IPT_MODE_STREAM, ring_size);
	report(ours, run_ours);
	if (ring_size < MIB)
		report("ioctls", run_nothing);
	OK(iptdev_run_begin(session));
	report(in_a_row, run_ours_in_a_row);
	iptdev_close(session);
	open_peer(ring_size, PROT_READ | PROT_WRITE);
	report(perf, run_peer);
	close_peer();
}

/* Each turn is two switches: to the partner, and back. */
static void take_turns(unsigned long count)
{
	while (count--)
		sched_yield();
}

static void sleep_on(unsigned long unused)
{
	pause();
}

static pid_t spawn(void (*work)(unsigned long))
{
	pid_t child = fork();

	MUST(child >= 0);
	if (child)
		return child;
	MUST(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	for (;;)
		work(BATCH);
}

static void end(pid_t child)
{
	MUST(!kill(child, SIGKILL));
	MUST(waitpid(child, NULL, 0) == child);
}

/* The partner lives no longer than this, since it would starve the kernel's threads. */
static void report_turns(const char *name)
{
	pid_t partner;

	/* Endless real-time work would keep bench/profile's shell from running. */
	if (!endless)
		MUST(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	partner = spawn(take_turns);
	report(name, take_turns);
	end(partner);
	MUST(!sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){}));
}

static void report_turns_following(const char *name, pid_t pid)
{
	session = open_ours(IPT_MODE_STREAM, RING);
	OK(iptdev_follow(session, pid, 0));
	OK(iptdev_start(session));
	report_turns(name);
	if (iptdev_status(session)->gaps)
		errx(1, "%s: the ring was too small", name);
	iptdev_close(session);
}

static void measure_switches(void)
{
	pid_t sleeper = spawn(sleep_on);

	report_turns_following("turn-traced", 0);
	report_turns_following("turn-beside", sleeper);
	end(sleeper);
	report_turns("turn-after");
	open_peer(RING, PROT_READ | PROT_WRITE);
	MUST(!ioctl(peer.fd, PERF_EVENT_IOC_ENABLE, 0));
	report_turns("turn-perf");
	close_peer();
}

static void make_system_calls(unsigned long count)
{
	while (count--)
		getppid();
}

static void measure_system_calls(void)
{
	struct ipt_sideband_config config = { .size = sizeof(config) };
	pid_t sleeper = spawn(sleep_on);

	report("call", make_system_calls);
	OK(iptdev_open(&session, 0, NULL));
	OK(iptdev_follow(session, sleeper, 0));
	OK(iptdev_start(session));
	report("call-beside", make_system_calls);
	OK(iptdev_sideband_open(session, &config));
	report("call-sideband", make_system_calls);
	iptdev_close(session);
	report("call-after", make_system_calls);
	end(sleeper);
}

static void report_laps(const char *name)
{
	uint64_t bytes = counter(BYTES), interrupts = counter(INTERRUPTS);

	while (counter(BYTES) - bytes < LAPS * RING)
		call_marker(10000);
	printf("%s %.1f\n", name, (double)(counter(INTERRUPTS) - interrupts) / LAPS);
}

static void measure_snapshots(void)
{
	session = open_ours(IPT_MODE_SNAPSHOT, RING);
	OK(iptdev_start(session));
	report_laps("lap");
	iptdev_close(session);
	open_peer(RING, PROT_READ);
	MUST(!ioctl(peer.fd, PERF_EVENT_IOC_ENABLE, 0));
	report_laps("lap-perf");
	close_peer();
}

int main(int argc, char **argv)
{
	endless = argc > 1 ? argv[1] : NULL;
	check_clock();
	report_turns("turn");
	/* Without the module, that is all there is to measure. */
	if (access("/dev/ipt", F_OK))
		return 0;
	measure_runs("run-small", "next-small", "run-small-perf", 64 << 10);
	measure_switches();
	measure_runs("run-large", "next-large", "run-large-perf", 256 * MIB);
	measure_snapshots();
	measure_system_calls();
	return 0;
}
