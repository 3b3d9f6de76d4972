// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What only some CPUs have: it works where CPUID offers it, and is refused by name elsewhere. */
#include <cpuid.h>
#include <intel-pt.h>
#include <signal.h>

#include "support.h"

#define VALUE 0x1122334455667788
#define FEATURE(flag, feature, ctl_bit)       \
	{                                     \
		flag, #flag, feature, ctl_bit \
	}

static struct trace trace_with(struct ipt_config config, uint32_t flags, void (*work)(void))
{
	struct trace trace = {};
	struct iptdev *session;

	config.flags |= flags;
	session = open_session(CPU, config);
	begin_truth();
	OK(iptdev_start(session));
	work();
	stop_and_drain(session, &trace);
	iptdev_close(session);
	CHECK_EQ(check_against_truth(&trace), 0);
	return trace;
}

static size_t count_packets(const struct trace *trace, enum pt_packet_type type)
{
	struct pt_config config = { .size = sizeof(config),
				    .begin = trace->bytes,
				    .end = trace->bytes + trace->size };
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
	int status = pt_pkt_sync_forward(decoder);
	struct pt_packet packet;
	size_t count = 0;

	while (status >= 0 && (status = pt_pkt_next(decoder, &packet, sizeof(packet))) >= 0)
		count += packet.type == type;
	CHECK_EQ(status, -pte_eos);
	pt_pkt_free_decoder(decoder);
	return count;
}

TEST(feature_is_accepted_or_refused_by_name_as_cpuid_says)
{
	static const struct {
		uint32_t flag;
		const char *name;
		uint32_t feature;
		unsigned int ctl_bit;
	} features[] = {
		FEATURE(IPT_TRACE_MTC, IPT_CPU_MTC, 9),
		FEATURE(IPT_TRACE_CYC, IPT_CPU_CYC_PSB, 1),
		FEATURE(IPT_TRACE_PTWRITE, IPT_CPU_PTWRITE, 12),
		FEATURE(IPT_TRACE_POWER_EVENTS, IPT_CPU_POWER_EVENTS, 4),
		FEATURE(IPT_TRACE_EVENT_TRACE, IPT_CPU_EVENT_TRACE, 31),
		FEATURE(IPT_TRACE_NO_TNT, IPT_CPU_TNT_DISABLE, 55),
		FEATURE(IPT_TRACE_NO_BRANCHES, IPT_CPU_MTC, 13),
		FEATURE(IPT_TRACE_PRESERVATION, IPT_CPU_PRESERVATION, 56),
	};
	struct ipt_config config = filtered(MIB);
	struct iptdev *session, *other;
	uint64_t plain;

	/* MTCs can fill a ring at once, and any other mode would then clear TraceEn. */
	config.mode = IPT_MODE_SNAPSHOT;
	session = open_session(CPU, config);
	OK(iptdev_start(session));
	plain = msr(0x570);
	for (size_t n = 0; n < ARRAY_SIZE(features); n++) {
		context("%s", features[n].name);
		OK(iptdev_stop(session));
		config.flags = filtered(MIB).flags | features[n].flag;
		if (!has(features[n].feature)) {
			CHECK_EQ(iptdev_configure(session, &config), -EOPNOTSUPP);
			CHECK(strstr(iptdev_error(), features[n].name));
			continue;
		}
		OK(iptdev_configure(session, &config));
		OK(iptdev_run_begin(session));
		CHECK_EQ(msr(0x570) ^ plain, 1ULL << features[n].ctl_bit);
	}
	config = filtered(MIB);
	config.mode = IPT_MODE_LOSSLESS;
	CHECK_EQ(!!(caps_of(CPU).driver_features & IPT_DRIVER_LOSSLESS), has(IPT_CPU_TOPA_MULTI));
	CHECK_EQ(iptdev_open(&other, CPU, &config), has(IPT_CPU_TOPA_MULTI) ? 0 : -EOPNOTSUPP);
	CHECK(has(IPT_CPU_TOPA_MULTI) || strstr(iptdev_error(), "IPT_MODE_LOSSLESS"));
}

static void write_values(void)
{
	write_thrice(VALUE);
}

static void check_ptwrites(uint32_t flags)
{
	const uint64_t expected[][3] = { { (uintptr_t)write_thrice, VALUE, 8 },
					 { (uintptr_t)write_half, (uint32_t)VALUE, 4 },
					 { (uintptr_t)write_from_memory, VALUE, 8 } };
	struct trace trace = trace_with(filtered(MIB), flags, write_values);
	struct flow flow = decode(trace.bytes, trace.size, NULL);

	CHECK_EQ(flow.count, 5);
	CHECK_EQ(flow.write_count, flags ? 3 : 0);
	for (size_t n = 0; n < flow.write_count && n < ARRAY_SIZE(expected); n++) {
		CHECK_EQ(flow.writes[n].address, expected[n][0]);
		CHECK_EQ(flow.writes[n].value, expected[n][1]);
		CHECK_EQ(flow.writes[n].size, expected[n][2]);
	}
	CHECK(!(flags & IPT_TRACE_PTWRITE_FUP) || count_packets(&trace, ppt_fup) >= 3);
}

TEST(feature_ptwrite_gives_its_operand_or_is_an_illegal_instruction)
{
	struct child child = spawn(write_values);

	release(child);
	CHECK_EQ(finish(child) & 0x7f, has(IPT_CPU_PTWRITE) ? 0 : SIGILL);
	if (!has(IPT_CPU_PTWRITE))
		return;
	check_ptwrites(0);
	check_ptwrites(IPT_TRACE_PTWRITE);
	check_ptwrites(IPT_TRACE_PTWRITE | IPT_TRACE_PTWRITE_FUP);
}

static void hundred_calls(void)
{
	produce(100);
	if (has(IPT_CPU_PTWRITE))
		write_values();
}

TEST(feature_no_branches_leaves_the_other_packets)
{
	struct trace trace;

	NEEDS(IPT_CPU_MTC);
	trace = trace_with(filtered(MIB),
			   IPT_TRACE_NO_BRANCHES | (has(IPT_CPU_PTWRITE) ? IPT_TRACE_PTWRITE : 0),
			   hundred_calls);
	CHECK(count_packets(&trace, ppt_tsc));
	CHECK_EQ(count_packets(&trace, ppt_tip) + count_packets(&trace, ppt_tip_pge) +
			 count_packets(&trace, ppt_tnt_8) + count_packets(&trace, ppt_fup),
		 0);
	CHECK_EQ(count_packets(&trace, ppt_ptw), has(IPT_CPU_PTWRITE) ? 3 : 0);
}

TEST(feature_no_tnt_leaves_the_indirect_branches)
{
	struct trace trace;

	NEEDS(IPT_CPU_TNT_DISABLE);
	trace = trace_with(filtered(MIB), IPT_TRACE_NO_TNT | IPT_TRACE_NO_RET_COMPRESSION,
			   hundred_calls);
	CHECK_EQ(count_packets(&trace, ppt_tnt_8), 0);
	CHECK_EQ(count_packets(&trace, ppt_tip), 200);
}

/* The fourth number in CPU's line. */
static unsigned long idle_ticks(void)
{
	unsigned long ticks = 0;
	char text[4096], *at;

	read_text("/proc/stat", text, sizeof(text));
	at = strstr(text, "\ncpu1 ");
	CHECK(at);
	at += strlen("\ncpu1 ");
	for (int n = 0; n < 4; n++)
		ticks = strtoul(at, &at, 10);
	return ticks;
}

/* Other work can fill a sleep, and the CPU then does not halt. */
static void calls_around_a_sleep(void)
{
	produce(100);
	for (unsigned long before = idle_ticks(); idle_ticks() < before + 2;)
		sleep_ms(50);
	produce(100);
}

TEST(feature_power_events_show_the_idle_cpu)
{
	struct trace trace;

	NEEDS(IPT_CPU_POWER_EVENTS);
	trace = trace_with(filtered(MIB), IPT_TRACE_POWER_EVENTS, calls_around_a_sleep);
	CHECK(count_packets(&trace, ppt_pwre));
	CHECK_EQ(count_packets(&trace, ppt_exstop), count_packets(&trace, ppt_pwre));
	CHECK_EQ(count_packets(&trace, ppt_pwrx), count_packets(&trace, ppt_pwre));
	CHECK_EQ(count_visits(&trace, mark), 200);
}

static volatile uint8_t *untouched;

static void take_a_page_fault(void)
{
	*untouched = 1;
}

/* Debian's libipt is older than these packets, so this looks for the manual's bytes. */
TEST(feature_event_trace_names_a_page_fault_and_its_address)
{
	uint8_t expected[] = { 0x02, 0x53, 0, [11] = 0x02, 0x13, 0x01, 14 };
	struct trace trace;

	NEEDS(IPT_CPU_EVENT_TRACE);
	untouched = mmap(NULL, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(expected + 3, &untouched, 8);
	trace = trace_with(filtered(MIB), IPT_TRACE_EVENT_TRACE, take_a_page_fault);
	CHECK(memmem(trace.bytes, trace.size, expected, sizeof(expected)));
}

static void many_calls(void)
{
	uint64_t pmis = counter(PMIS);

	produce(10000);
	/* One for each watermark's worth. A PMI that stayed pending would come at every enable. */
	CHECK(counter(PMIS) - pmis >= 3 && counter(PMIS) - pmis <= 12);
}

TEST(feature_preservation_does_not_repeat_a_pmi)
{
	struct ipt_config config = filtered(MIB);
	struct trace trace;

	NEEDS(IPT_CPU_PRESERVATION);
	config.region_size = PAGE;
	config.watermark = PAGE;
	trace = trace_with(config, IPT_TRACE_PRESERVATION, many_calls);
	CHECK_EQ(count_visits(&trace, mark), 10000);
}

static uint32_t thresholds_by_cpuid(int cpu)
{
	unsigned int eax, ebx, ecx, edx;

	pin(0, cpu);
	__cpuid_count(0x14, 1, eax, ebx, ecx, edx);
	return ebx & 0xffff;
}

TEST(feature_of_one_kind_of_core_is_not_offered_to_a_thread)
{
	uint32_t on_0 = thresholds_by_cpuid(0), on_1 = thresholds_by_cpuid(1);
	struct ipt_config config = filtered(MIB);
	struct trace trace = {};
	struct iptdev *session;

	if (on_0 == on_1)
		skip_test("this CPU is no hybrid");
	CHECK_EQ(caps_of(0).cyc_thresholds, on_0);
	CHECK_EQ(caps_of(1).cyc_thresholds, on_1);
	CHECK_EQ(caps_of(IPTDEV_THREAD).cyc_thresholds, on_0 & on_1);
	config.flags |= IPT_TRACE_CYC;
	config.cyc_threshold = __builtin_ctz(on_1 & ~on_0);
	iptdev_close(open_session(1, config));
	CHECK_EQ(iptdev_open(&session, 0, &config), -EOPNOTSUPP);
	CHECK_EQ(iptdev_open(&session, IPTDEV_THREAD, &config), -EOPNOTSUPP);
	CHECK(strstr(iptdev_error(), "cyc_threshold"));
	config.cyc_threshold--;
	session = open_session(IPTDEV_THREAD, config);
	OK(iptdev_start(session));
	for (int n = 0; n < 20; n++) {
		pin(0, n % 2);
		produce(50);
	}
	stop_and_drain(session, &trace);
	CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, 0), 0);
	CHECK_EQ(count_visits(&trace, mark), 1000);
}

static void leave_vmx(void)
{
	write_msr(MSR_VMX, 0);
}

/* With @seen, the driver looks at the CPU between VMXON and VMXOFF. */
static void check_vmx(int cpu, bool seen, bool yields)
{
	struct ipt_config config = filtered(MIB);
	struct trace trace = {};
	struct iptdev *session;

	context("cpu %d, seen %d", cpu, seen);
	config.flags |= IPT_TRACE_NO_TIMER;
	session = open_session(cpu, config);
	begin_truth();
	OK(iptdev_start(session));
	produce(100);
	CHECK(write_msr(MSR_VMX, 1));
	if (seen) {
		OK(iptdev_flush(session));
		CHECK_EQ(iptdev_status(session)->state,
			 yields ? IPT_STATE_PAUSED : IPT_STATE_RUNNING);
		switch_out();
	}
	call_often(7, other_mark);
	leave_vmx();
	OK(iptdev_flush(session));
	produce(50);
	stop_and_drain(session, &trace);
	CHECK_EQ(check_against_truth(&trace), yields);
	CHECK_EQ(count_events(&trace, IPT_EVENT_GAP, IPT_GAP_VMX), yields);
	CHECK_EQ(count_visits(&trace, mark), 150);
	CHECK_EQ(count_visits(&trace, other_mark), yields ? 0 : 7);
	iptdev_close(session);
}

TEST(feature_vmx_leaves_a_gap_where_it_ends_tracing)
{
	unsigned int eax, ebx, ecx, edx;
	struct iptdev *session;
	bool yields;

	__cpuid(1, eax, ebx, ecx, edx);
	if (!(ecx & 1 << 5))
		skip_test("this CPU offers no VMX");
	yields = !(msr(0x485) & 1 << 14);
	atexit(leave_vmx);
	for (int seen = 0; seen < 2; seen++) {
		check_vmx(CPU, seen, yields);
		check_vmx(IPTDEV_THREAD, seen, yields);
	}
	/* A whole session inside VMX operation, as when KVM was there first. */
	CHECK(write_msr(MSR_VMX, 1));
	session = open_session(CPU, filtered(MIB));
	OK(iptdev_start(session));
	CHECK_EQ(iptdev_status(session)->gaps, yields);
	iptdev_close(session);
}
