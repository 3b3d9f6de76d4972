// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What each setting does to the trace, and how a bad one is refused. */
#include <intel-pt.h>
#include <stddef.h>

#include "support.h"

#define PLACE(member)                                         \
	((struct place){ offsetof(struct ipt_config, member), \
			 sizeof(((struct ipt_config *)0)->member) })

struct place {
	size_t offset;
	size_t size;
};

struct bad {
	struct place place;
	uint64_t value;
	int error;
	const char *field;
};

static const struct bad bad[] = {
	{ PLACE(mode), 3, EINVAL, "mode" },
	{ PLACE(flags), 0, EINVAL, "flags" },
	{ PLACE(flags), IPT_TRACE_USER | 1U << 30, EINVAL, "flags" },
	{ PLACE(event_count), 1000, EINVAL, "event_count" },
	{ PLACE(ring_size), 3 * PAGE, EINVAL, "ring_size" },
	{ PLACE(ring_size), MIB + 1, EINVAL, "ring_size" },
	{ PLACE(ring_size), 1ULL << 63, EINVAL, "ring_size" },
	{ PLACE(region_size), 3 * PAGE, EINVAL, "region_size" },
	{ PLACE(region_size), 2 * KIB, EINVAL, "region_size" },
	{ PLACE(watermark), 2 * MIB, EINVAL, "watermark" },
	{ PLACE(first_position), UINT64_MAX, EINVAL, "first_position" },
	{ PLACE(cr3), PAGE, EINVAL, "cr3" },
	{ PLACE(mtc_period), 1, EOPNOTSUPP, "mtc_period" },
	{ PLACE(mtc_period), 16, EINVAL, "mtc_period" },
	{ PLACE(cyc_threshold), 1, EINVAL, "cyc_threshold" },
	{ PLACE(psb_period), 6, EOPNOTSUPP, "psb_period" },
	{ PLACE(range_count), 3, EOPNOTSUPP, "range_count" },
	{ PLACE(range_count), UINT32_MAX, EINVAL, "range_count" },
	{ PLACE(ranges[0].first), 0x7fffffffffff, EINVAL, "ranges[0].first" },
	{ PLACE(ranges[0].last), 0x800000000000, EINVAL, "ranges[0].last" },
	{ PLACE(ranges[0].type), 5, EINVAL, "ranges[0].type" },
	{ PLACE(ranges[0].reserved), 1, EINVAL, "ranges[0].reserved" },
	{ PLACE(ranges[3].last), 1, EINVAL, "ranges[3]" },
	{ PLACE(reserved[1]), 1, EINVAL, "reserved" },
};

static struct ipt_config good(void)
{
	struct ipt_config config = filtered(MIB);

	config.flags |= IPT_TRACE_MTC;
	config.mtc_period = 9;
	return config;
}

static void check_refusal(int fd, const struct bad *entry)
{
	struct ipt_config config = good();

	context("%s = %#lx", entry->field, entry->value);
	memcpy((char *)&config + entry->place.offset, &entry->value, entry->place.size);
	CHECK_EQ(ioctl(fd, IPT_IOC_CONFIGURE, &config) ? errno : 0, entry->error);
	CHECK_STR(config.refusal.field, entry->field);
	CHECK(config.refusal.reason[0]);
}

TEST(invalid_configuration_names_its_field_and_changes_nothing)
{
	const struct bad fixed[] = {
		{ PLACE(ring_size), 2 * MIB, EBUSY, "ring_size" },
		{ PLACE(mode), IPT_MODE_SNAPSHOT, EBUSY, "mode" },
		{ PLACE(psb_period), 1, EBUSY, "psb_period" },
	};
	struct ipt_status status = { .size = sizeof(status) };
	int fresh = open(DEVICE, O_RDWR | O_CLOEXEC);
	struct trace trace = {};
	struct iptdev *session;

	NEEDS(IPT_CPU_RANGES | IPT_CPU_MTC);
	session = open_session(CPU, good());
	OK(iptdev_start(session));
	for (size_t n = 0; n < ARRAY_SIZE(bad); n++) {
		check_refusal(fresh, &bad[n]);
		check_refusal(iptdev_fd(session), &bad[n]);
		mark();
	}
	for (size_t n = 0; n < ARRAY_SIZE(fixed); n++)
		check_refusal(iptdev_fd(session), &fixed[n]);
	if (sysconf(_SC_PHYS_PAGES) * PAGE < 2 * IPT_MAX_RING_SIZE)
		check_refusal(fresh, &(struct bad){ PLACE(ring_size), IPT_MAX_RING_SIZE, ENOMEM,
						    "ring_size" });
	stop_and_drain(session, &trace);
	CHECK_EQ(decode(trace.bytes, trace.size, NULL).count, ARRAY_SIZE(bad));
	CHECK(!ioctl(fresh, IPT_IOC_STATUS, &status));
	CHECK_EQ(status.ring_size, 0);
}

TEST(structs_may_be_longer_if_the_rest_is_zero)
{
	struct {
		struct ipt_config config;
		uint64_t newer;
	} longer = { filtered(MIB), 1 };
	int fd = open(DEVICE, O_RDWR | O_CLOEXEC);

	longer.config.size = sizeof(longer);
	CHECK(ioctl(fd, IPT_IOC_CONFIGURE, &longer) && errno == E2BIG);
	CHECK_STR(longer.config.refusal.field, "size");
	longer.newer = 0;
	CHECK(!ioctl(fd, IPT_IOC_CONFIGURE, &longer));
	longer.config.size = 8;
	CHECK(ioctl(fd, IPT_IOC_CONFIGURE, &longer) && errno == EINVAL);
	CHECK(ioctl(fd, IPT_IOC_CONFIGURE, NULL) && errno == EFAULT);
	CHECK(ioctl(fd, IPT_IOC_START, 4) && errno == EINVAL);
	CHECK(ioctl(fd, _IO(IPT_IOC_TYPE, 99)) && errno == ENOTTY);
}

static struct trace trace_of(struct ipt_config config, void (*work)(void))
{
	struct iptdev *session = open_session(CPU, config);
	struct trace trace = {};

	OK(iptdev_start(session));
	work();
	stop_and_drain(session, &trace);
	iptdev_close(session);
	return trace;
}

static void call_both_marks(void)
{
	call_often(3, mark);
	call_often(5, other_mark);
}

TEST(range_includes_its_first_and_last_byte_and_no_more)
{
	/* other_mark() is the byte behind mark(). */
	const uint64_t at = (uintptr_t)mark;
	const uint64_t cases[][4] = { { at, at, 3, 0 },
				      { at + 1, at + 1, 0, 5 },
				      { at, at + 1, 3, 5 },
				      { at + 2, at + 2, 0, 0 } };

	NEEDS(IPT_CPU_RANGES);
	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		struct ipt_config config = filtered(MIB);
		struct trace trace;

		context("case %zu", n);
		config.ranges[0].first = cases[n][0];
		config.ranges[0].last = cases[n][1];
		trace = trace_of(config, call_both_marks);
		CHECK_EQ(count_visits(&trace, mark), cases[n][2]);
		CHECK_EQ(count_visits(&trace, other_mark), cases[n][3]);
		CHECK_EQ(decode(trace.bytes, trace.size, NULL).count, cases[n][2] + cases[n][3]);
	}
}

TEST(second_range_can_be_added_while_running)
{
	struct ipt_config config = filtered(MIB);
	struct trace trace = {};
	struct iptdev *session;

	NEEDS(IPT_CPU_RANGES);
	config.ranges[0] =
		(struct ipt_range){ (uintptr_t)mark, (uintptr_t)mark, IPT_RANGE_FILTER, 0 };
	session = open_session(CPU, config);
	OK(iptdev_start(session));
	call_both_marks();
	config.ranges[config.range_count++] = (struct ipt_range){ (uintptr_t)other_mark,
								  (uintptr_t)other_mark,
								  IPT_RANGE_FILTER, 0 };
	OK(iptdev_configure(session, &config));
	call_both_marks();
	stop_and_drain(session, &trace);
	CHECK_EQ(count_visits(&trace, mark), 6);
	CHECK_EQ(count_visits(&trace, other_mark), 5);
}

struct census {
	size_t packets[64];
	uint64_t cr3;
	uint64_t smallest_cyc;
	uint64_t first_tsc;
	uint64_t last_tsc;
};

static struct census census_of(struct ipt_config settings, void (*work)(void))
{
	struct trace trace = trace_of(settings, work);
	struct pt_config config = { .size = sizeof(config),
				    .begin = trace.bytes,
				    .end = trace.bytes + trace.size };
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
	struct census census = { .smallest_cyc = UINT64_MAX };
	struct pt_packet packet;
	int status = pt_pkt_sync_forward(decoder);

	while (status >= 0 && (status = pt_pkt_next(decoder, &packet, sizeof(packet))) >= 0) {
		census.packets[packet.type]++;
		if (packet.type == ppt_pip && !census.cr3)
			census.cr3 = packet.payload.pip.cr3;
		if (packet.type == ppt_cyc && packet.payload.cyc.value < census.smallest_cyc)
			census.smallest_cyc = packet.payload.cyc.value;
		if (packet.type == ppt_tsc)
			census.last_tsc = packet.payload.tsc.tsc;
		if (!census.first_tsc)
			census.first_tsc = census.last_tsc;
	}
	CHECK_EQ(status, -pte_eos);
	if (!(settings.flags & (IPT_TRACE_KERNEL | IPT_TRACE_CR3)))
		CHECK_EQ(count_visits(&trace, mark), 10000);
	return census;
}

static void ten_thousand_calls(void)
{
	produce(10000);
}

TEST(packet_settings_shape_the_trace)
{
	struct ipt_config config = filtered(4 * MIB);
	struct census plain, other;
	uint64_t before;

	NEEDS(IPT_CPU_MTC | IPT_CPU_CYC_PSB);
	config.flags = IPT_TRACE_USER;
	plain = census_of(config, ten_thousand_calls);
	CHECK_EQ(plain.packets[ppt_tsc] + plain.packets[ppt_mtc] + plain.packets[ppt_cyc] +
			 plain.packets[ppt_pip],
		 0);
	CHECK(plain.packets[ppt_psb] >= 30000 / longest_psb_block() &&
	      plain.packets[ppt_tip] < 10100);

	config.flags = IPT_TRACE_USER | IPT_TRACE_NO_RET_COMPRESSION;
	config.psb_period = 5;
	other = census_of(config, ten_thousand_calls);
	CHECK_EQ(other.packets[ppt_tip], 20000);
	CHECK(other.packets[ppt_psb] <= 2);

	config.flags = IPT_TRACE_USER | IPT_TRACE_TSC | IPT_TRACE_MTC | IPT_TRACE_CYC;
	config.mtc_period = 6;
	config.cyc_threshold = caps_of(CPU).cyc_thresholds >> 10 ? 10 : 5;
	before = __builtin_ia32_rdtsc();
	other = census_of(config, ten_thousand_calls);
	CHECK(before < other.first_tsc && other.last_tsc < __builtin_ia32_rdtsc());
	CHECK(other.packets[ppt_mtc] && other.packets[ppt_cyc]);
	CHECK(other.smallest_cyc >= 1U << (config.cyc_threshold - 1));
	CHECK_EQ(other.packets[ppt_tma], other.packets[ppt_tsc]);
	/* A real CPU also writes a CBR packet when its frequency changes. */
	CHECK(other.packets[ppt_cbr] >= other.packets[ppt_tsc]);
	CHECK(on_hardware() || other.packets[ppt_cbr] == other.packets[ppt_tsc]);
}

static void calls_in_two_processes(void)
{
	struct child child = spawn(ten_thousand_calls);

	release(child);
	CHECK_EQ(finish(child), 0);
	produce(7);
}

TEST(privilege_and_cr3_filters_select_code)
{
	struct ipt_config config = filtered(MIB);
	size_t own = 0;
	uint64_t cr3;

	NEEDS(IPT_CPU_RANGES);
	config.flags = IPT_TRACE_KERNEL;
	CHECK_EQ(census_of(config, ten_thousand_calls).packets[ppt_tip], 0);
	cr3 = census_of(config, ten_thousand_calls).cr3;
	CHECK(cr3);
	/* With page-table isolation, user mode runs on the page behind the kernel's. */
	for (uint64_t isolation = 0; isolation <= PAGE; isolation += PAGE) {
		struct trace trace;

		config.flags = IPT_TRACE_USER | IPT_TRACE_CR3;
		config.cr3 = cr3 ^ isolation;
		trace = trace_of(config, calls_in_two_processes);
		own += count_visits(&trace, mark);
	}
	CHECK_EQ(own, 7);
}
