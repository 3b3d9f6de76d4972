// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Sharing the unit with Linux's own driver. */
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "support.h"

#define AUX_SIZE (256 * PAGE)

struct peer {
	int fd;
	struct perf_event_mmap_page *page;
	uint8_t *aux;
};

static int open_event(uint32_t type, uint64_t config, pid_t pid, int cpu)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = type,
					.config = config,
					.exclude_kernel = 1,
					.disabled = 1 };

	return (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static int open_pt(pid_t pid, int cpu)
{
	int fd = open("/sys/bus/event_source/devices/intel_pt/type", O_RDONLY | O_CLOEXEC);
	char type[16] = "";

	CHECK(read(fd, type, sizeof(type) - 1) > 0);
	close(fd);
	return open_event(strtoul(type, NULL, 10), 0, pid, cpu);
}

static struct peer open_peer(void)
{
	struct peer peer = { .fd = open_pt(0, -1) };

	CHECK(peer.fd >= 0);
	peer.page = mmap(NULL, 9 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, peer.fd, 0);
	CHECK(peer.page != MAP_FAILED);
	peer.page->aux_offset = 9 * PAGE;
	peer.page->aux_size = AUX_SIZE;
	peer.aux = mmap(NULL, AUX_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, peer.fd, 9 * PAGE);
	CHECK(peer.aux != MAP_FAILED);
	return peer;
}

static void check_and_close_peer(struct peer peer)
{
	struct trace trace = { .bytes = peer.aux };

	CHECK(!ioctl(peer.fd, PERF_EVENT_IOC_ENABLE, 0));
	produce(1234);
	CHECK(!ioctl(peer.fd, PERF_EVENT_IOC_DISABLE, 0));
	trace.size = peer.page->aux_head;
	CHECK_EQ(count_visits(&trace, mark), 1234);
	munmap(peer.aux, AUX_SIZE);
	munmap(peer.page, 9 * PAGE);
	close(peer.fd);
}

TEST(perf_and_we_refuse_each_other_and_hand_the_unit_back)
{
	const uint32_t registers[] = {
		0x560, 0x561, 0x570, 0x571, 0x572, 0x580, 0x581, 0x582, 0x583
	};
	int counting = open_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, -1, CPU);
	struct ipt_config config = filtered(64 * KIB);
	size_t count = ARRAY_SIZE(registers) - (has(IPT_CPU_RANGES) ? 0 : 4);
	uint64_t found[ARRAY_SIZE(registers)];
	struct peer peer = open_peer();
	struct trace trace = {};
	struct iptdev *session;

	CHECK(!ioctl(counting, PERF_EVENT_IOC_ENABLE, 0));
	CHECK_EQ(iptdev_open(&session, CPU, &config), -EBUSY);
	CHECK(strstr(iptdev_error(), "perf"));
	check_and_close_peer(peer);

	for (size_t n = 0; n < count; n++)
		found[n] = msr(registers[n]);
	/* A tick of the timer could move the interrupt beyond the end of this trace. */
	config.flags |= IPT_TRACE_NO_TIMER;
	session = open_session(CPU, config);
	OK(iptdev_start(session));
	CHECK(open_pt(0, -1) < 0 && errno == EBUSY);
	CHECK(open_pt(-1, CPU) < 0 && errno == EBUSY);
	produce(8000);
	stop_and_drain(session, &trace);
	CHECK_EQ(count_visits(&trace, mark), 8000);
	CHECK(iptdev_status(session)->interrupts);
	iptdev_close(session);
	for (size_t n = 0; n < count; n++)
		CHECK_EQ(msr(registers[n]), found[n]);

	check_and_close_peer(open_peer());
}

/* The PMIs that perf's handler has taken. */
static uint64_t perf_interrupts(void)
{
	return interrupts_of("PMI:", CPU);
}

TEST(nmi_that_is_not_ours_is_left_to_perf)
{
	struct iptdev *session = open_session(CPU, filtered(64 * KIB));
	uint64_t pmis = counter(PMIS), stolen = counter(INJECTED), perfs = perf_interrupts();
	struct trace trace = {};

	set_faults(STOLEN_PMI);
	OK(iptdev_start(session));
	while (counter(INJECTED) < stolen + 10) {
		produce(6000);
		OK(iptdev_flush(session));
		drain(session, &trace);
	}
	OK(iptdev_stop(session));
	stolen = counter(INJECTED) - stolen;
	CHECK(perf_interrupts() - perfs >= stolen);
	CHECK(iptdev_status(session)->interrupts <= counter(PMIS) - pmis - stolen);
}

TEST(gap_lasts_while_perf_has_a_unit_that_it_took_when_the_cpu_was_offline)
{
	struct iptdev *session = open_session(CPU, filtered(32 * KIB));
	struct trace trace = {};
	int peer;

	OK(iptdev_follow(session, 0, 0));
	OK(iptdev_start(session));
	produce(20000);
	CHECK_EQ(iptdev_status(session)->state, IPT_STATE_PAUSED);
	pin(0, 0);
	set_online(false);
	peer = open_pt(0, -1);
	set_online(true);
	CHECK(peer >= 0);
	pin(0, CPU);
	drain(session, &trace);
	OK(iptdev_flush(session));
	CHECK_EQ(iptdev_status(session)->state, IPT_STATE_PAUSED);
	close(peer);
	wait_for_state(session, IPT_STATE_RUNNING);
	call_often(50, other_mark);
	stop_and_drain(session, &trace);
	CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, 0), 1);
	CHECK_EQ(count_visits(&trace, other_mark), 50);
}
