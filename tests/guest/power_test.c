// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Suspend, kexec and reboot while tracing, in this order, in the guest of tests/guest/life. */
#include <linux/kexec.h>
#include <linux/reboot.h>
#include <stdio.h>
#include <sys/reboot.h>
#include <sys/syscall.h>

#include "support.h"

/* The host's files are out of reach from the first suspend on. */
static void suspend(void)
{
	long before = number_in("/sys/power/suspend_stats/success", "");
	uint64_t injected = counter(INJECTED);

	set_faults(REGISTER_LOSS);
	CHECK(!mlockall(MCL_CURRENT));
	write_text("/sys/power/mem_sleep", "deep");
	write_text("/sys/class/rtc/rtc0/wakealarm", "+5");
	write_text("/sys/power/state", "mem");
	CHECK_EQ(number_in("/sys/power/suspend_stats/success", ""), before + 1);
	CHECK_EQ(counter(INJECTED), injected + 1);
}

/* What cksum(1) prints, so that the host can compare with the emulator's log. */
struct sum {
	uint32_t crc;
	size_t size;
};

static uint32_t crc_with(uint32_t crc, uint8_t byte)
{
	crc ^= (uint32_t)byte << 24;
	for (int bit = 0; bit < 8; bit++)
		crc = crc << 1 ^ (crc >> 31 ? 0x04c11db7 : 0);
	return crc;
}

static void print_sum(int cpu, struct sum sum)
{
	for (size_t left = sum.size; left; left >>= 8)
		sum.crc = crc_with(sum.crc, (uint8_t)left);
	printf("# delivered: %u %zu cpu%d.pt\n", ~sum.crc, sum.size, cpu);
	fflush(stdout);
}

/* Adds to @sum all but the driver's bytes: the PADs before the first enable, and the gap's. */
static void take_trace(struct iptdev *session, size_t marks, struct sum *sum)
{
	static const uint8_t padded_ovf[16] = { [14] = 0x02, 0xf3 };
	size_t first = -iptdev_config(session)->first_position % 16, gap;
	struct trace trace = {};

	stop_and_drain(session, &trace);
	CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, 0), 1);
	CHECK_EQ(trace.events->cause, IPT_GAP_OFFLINE);
	gap = trace.events->position;
	CHECK(gap >= 14 && !memcmp(trace.bytes + gap - 14, padded_ovf, sizeof(padded_ovf)));
	if (!sum->size)
		CHECK_EQ(count_visits(&trace, mark), marks);
	for (size_t n = first; n < trace.size; n++)
		if (n < gap - 14 || n > gap + 1)
			sum->crc = crc_with(sum->crc, trace.bytes[n]);
	sum->size += trace.size - first - sizeof(padded_ovf);
	free_trace(&trace);
}

/* The first CPU stays online, so the two take different paths. */
static void trace_across_suspend(struct sum sums[2])
{
	struct ipt_config config = filtered(128 * KIB);
	struct iptdev *sessions[2];
	size_t marks[2];

	/* Each tick past the watermark moves the interrupt on, so that output might never get there. */
	config.flags |= IPT_TRACE_NO_TIMER;
	for (int cpu = 0; cpu < 2; cpu++) {
		CHECK(write_msr_of(cpu, MSR_SEED, random_below(UINT64_MAX)));
		config.first_position = random_below(config.ring_size);
		marks[cpu] = 1 + random_below(3000);
		sessions[cpu] = open_session(cpu, config);
		OK(iptdev_start(sessions[cpu]));
		pin(0, cpu);
		produce(marks[cpu]);
	}
	suspend();
	for (int cpu = 0; cpu < 2; cpu++) {
		uint64_t interrupts = iptdev_status(sessions[cpu])->interrupts;

		pin(0, cpu);
		produce(20000);
		CHECK(iptdev_status(sessions[cpu])->interrupts > interrupts);
		take_trace(sessions[cpu], marks[cpu] + 20000, &sums[cpu]);
		iptdev_close(sessions[cpu]);
	}
}

TEST(only_by_name_suspend_leaves_one_gap_on_each_cpu)
{
	struct sum sums[2] = {};

	for (int cpu = 0; cpu < 2; cpu++)
		CHECK(write_msr_of(cpu, MSR_LOG, 1));
	for (unsigned int round = 0; round < scaled(1, 100); round++) {
		context("round %u", round);
		trace_across_suspend(sums);
	}
	for (int cpu = 0; cpu < 2; cpu++)
		print_sum(cpu, sums[cpu]);
}

static void produce_much(void)
{
	produce(50000);
}

TEST(only_by_name_suspend_keeps_a_held_task_held)
{
	struct ipt_config config = filtered(64 * KIB);
	struct child child = spawn(produce_much);
	struct trace trace = {};
	struct iptdev *session;

	session = follow_child(child, IPT_MODE_LOSSLESS, config);
	release(child);
	await_hold(session, child);
	suspend();
	AWAIT(!drain(session, &trace));
	CHECK_EQ(finish(child), 0);
	CHECK_EQ(count_visits(&trace, mark), 50000);
}

static void leave_while_tracing(int command)
{
	struct ipt_config config = { .size = sizeof(config),
				     .mode = IPT_MODE_SNAPSHOT,
				     .flags = IPT_TRACE_USER | IPT_TRACE_KERNEL };

	for (int cpu = 0; cpu < 2; cpu++)
		OK(iptdev_start(open_session(cpu, config)));
	reboot(command);
	FAIL("reboot: %m");
}

/* Loads the guest's own kernel again, to boot with $IPT_NEXT_BOOT as its command line. */
static void load_kernel(unsigned long flags)
{
	const char *image = getenv("IPT_KERNEL_IMAGE"), *files = getenv("IPT_INITRAMFS");
	const char *line = getenv("IPT_NEXT_BOOT");

	CHECK(image && files && line);
	CHECK(!syscall(SYS_kexec_file_load, open(image, O_RDONLY | O_CLOEXEC),
		       open(files, O_RDONLY | O_CLOEXEC), strlen(line) + 1, line, flags));
}

TEST(only_by_name_next_kernel_loads)
{
	load_kernel(0);
}

TEST(only_by_name_crash_kernel_loads)
{
	load_kernel(KEXEC_FILE_ON_CRASH);
}

TEST(only_by_name_leave_by_kexec)
{
	leave_while_tracing(LINUX_REBOOT_CMD_KEXEC);
}

TEST(only_by_name_leave_by_reboot)
{
	leave_while_tracing(LINUX_REBOOT_CMD_RESTART);
}
