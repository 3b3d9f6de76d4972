// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Programs already built depend on these numbers. A struct may grow at its end;
 * nothing else here may change.
 */
#include <net/if.h>
#include <netinet/in.h>
#include <stddef.h>

/* Netfilter's names start with ipt_ and IPT_ too, and must not clash with ours. */
#include <linux/netfilter_ipv4/ip_tables.h>

#include <iptdev.h>
#include "../../uapi/ipt.h"
#include "../check.h"

/* The fields tile each struct: padding would differ for 32-bit callers. */
#define CHECK_FIELD(name, field, offset, size)                        \
	do {                                                          \
		CHECK_EQ(offsetof(struct name, field), offset);       \
		CHECK_EQ(sizeof(((struct name *)NULL)->field), size); \
	} while (0)

TEST(ipt_caps_keeps_its_layout)
{
	CHECK_EQ(sizeof(struct ipt_caps), 72);
	CHECK_FIELD(ipt_caps, size, 0, 4);
	CHECK_FIELD(ipt_caps, driver_features, 4, 4);
	CHECK_FIELD(ipt_caps, cpu_features, 8, 4);
	CHECK_FIELD(ipt_caps, family, 12, 4);
	CHECK_FIELD(ipt_caps, model, 16, 4);
	CHECK_FIELD(ipt_caps, stepping, 20, 4);
	CHECK_FIELD(ipt_caps, range_count, 24, 4);
	CHECK_FIELD(ipt_caps, mtc_periods, 28, 4);
	CHECK_FIELD(ipt_caps, cyc_thresholds, 32, 4);
	CHECK_FIELD(ipt_caps, psb_periods, 36, 4);
	CHECK_FIELD(ipt_caps, virtual_bits, 40, 4);
	CHECK_FIELD(ipt_caps, physical_bits, 44, 4);
	CHECK_FIELD(ipt_caps, tsc_numerator, 48, 4);
	CHECK_FIELD(ipt_caps, tsc_denominator, 52, 4);
	CHECK_FIELD(ipt_caps, nominal_ratio, 56, 4);
	CHECK_FIELD(ipt_caps, tsc_khz, 60, 4);
	CHECK_FIELD(ipt_caps, memory_limit, 64, 8);
}

TEST(sideband_structs_keep_their_layouts)
{
	CHECK_EQ(sizeof(struct ipt_sideband_config), 176);
	CHECK_FIELD(ipt_sideband_config, flags, 4, 4);
	CHECK_FIELD(ipt_sideband_config, wait_ms, 8, 4);
	CHECK_FIELD(ipt_sideband_config, reserved, 12, 4);
	CHECK_FIELD(ipt_sideband_config, triggers, 16, 32);
	CHECK_FIELD(ipt_sideband_config, refusal, 48, 128);
	CHECK_EQ(sizeof(struct ipt_sideband_record), 80);
	CHECK_FIELD(ipt_sideband_record, text_size, 4, 4);
	CHECK_FIELD(ipt_sideband_record, text, 8, 8);
	CHECK_FIELD(ipt_sideband_record, type, 16, 2);
	CHECK_FIELD(ipt_sideband_record, flags, 18, 2);
	CHECK_FIELD(ipt_sideband_record, pid, 20, 4);
	CHECK_FIELD(ipt_sideband_record, tid, 24, 4);
	CHECK_FIELD(ipt_sideband_record, parent, 28, 4);
	CHECK_FIELD(ipt_sideband_record, tsc, 32, 8);
	CHECK_FIELD(ipt_sideband_record, code, 40, 4);
	CHECK_FIELD(ipt_sideband_record, detail, 44, 4);
	CHECK_FIELD(ipt_sideband_record, start, 48, 8);
	CHECK_FIELD(ipt_sideband_record, end, 56, 8);
	CHECK_FIELD(ipt_sideband_record, offset, 64, 8);
	CHECK_FIELD(ipt_sideband_record, id, 72, 8);
	CHECK_EQ(sizeof(struct ipt_sideband_answer), 136);
	CHECK_FIELD(ipt_sideband_answer, flags, 4, 4);
	CHECK_FIELD(ipt_sideband_answer, slots, 8, 128);
}

TEST(ipt_refusal_keeps_its_layout)
{
	CHECK_EQ(sizeof(struct ipt_refusal), 128);
	CHECK_FIELD(ipt_refusal, field, 0, 32);
	CHECK_FIELD(ipt_refusal, reason, 32, 96);
}

TEST(ipt_range_keeps_its_layout)
{
	CHECK_EQ(sizeof(struct ipt_range), 24);
	CHECK_FIELD(ipt_range, first, 0, 8);
	CHECK_FIELD(ipt_range, last, 8, 8);
	CHECK_FIELD(ipt_range, type, 16, 4);
	CHECK_FIELD(ipt_range, reserved, 20, 4);
}

TEST(ipt_config_keeps_its_layout)
{
	CHECK_EQ(sizeof(struct ipt_config), 312);
	CHECK_FIELD(ipt_config, size, 0, 4);
	CHECK_FIELD(ipt_config, mode, 4, 4);
	CHECK_FIELD(ipt_config, flags, 8, 4);
	CHECK_FIELD(ipt_config, event_count, 12, 4);
	CHECK_FIELD(ipt_config, ring_size, 16, 8);
	CHECK_FIELD(ipt_config, region_size, 24, 8);
	CHECK_FIELD(ipt_config, watermark, 32, 8);
	CHECK_FIELD(ipt_config, first_position, 40, 8);
	CHECK_FIELD(ipt_config, cr3, 48, 8);
	CHECK_FIELD(ipt_config, mtc_period, 56, 4);
	CHECK_FIELD(ipt_config, cyc_threshold, 60, 4);
	CHECK_FIELD(ipt_config, psb_period, 64, 4);
	CHECK_FIELD(ipt_config, range_count, 68, 4);
	CHECK_FIELD(ipt_config, ranges, 72, 96);
	CHECK_FIELD(ipt_config, reserved, 168, 16);
	CHECK_FIELD(ipt_config, refusal, 184, 128);
}

TEST(ipt_follow_keeps_its_layout)
{
	CHECK_EQ(sizeof(struct ipt_follow), 144);
	CHECK_FIELD(ipt_follow, size, 0, 4);
	CHECK_FIELD(ipt_follow, flags, 4, 4);
	CHECK_FIELD(ipt_follow, pid, 8, 4);
	CHECK_FIELD(ipt_follow, reserved, 12, 4);
	CHECK_FIELD(ipt_follow, refusal, 16, 128);
}

TEST(ipt_status_keeps_its_layout)
{
	CHECK_EQ(sizeof(struct ipt_status), 104);
	CHECK_FIELD(ipt_status, size, 0, 4);
	CHECK_FIELD(ipt_status, state, 4, 4);
	CHECK_FIELD(ipt_status, stop_reason, 8, 4);
	CHECK_FIELD(ipt_status, event_count, 12, 4);
	CHECK_FIELD(ipt_status, ring_size, 16, 8);
	CHECK_FIELD(ipt_status, region_size, 24, 8);
	CHECK_FIELD(ipt_status, head, 32, 8);
	CHECK_FIELD(ipt_status, oldest, 40, 8);
	CHECK_FIELD(ipt_status, event_head, 48, 8);
	CHECK_FIELD(ipt_status, event_oldest, 56, 8);
	CHECK_FIELD(ipt_status, run_start, 64, 8);
	CHECK_FIELD(ipt_status, run_gaps, 72, 8);
	CHECK_FIELD(ipt_status, gaps, 80, 8);
	CHECK_FIELD(ipt_status, interrupts, 88, 8);
	CHECK_FIELD(ipt_status, holds, 96, 8);
}

TEST(ipt_reader_keeps_its_layout)
{
	CHECK_EQ(sizeof(struct ipt_reader), 16);
	CHECK_FIELD(ipt_reader, tail, 0, 8);
	CHECK_FIELD(ipt_reader, event_tail, 8, 8);
}

TEST(ipt_event_keeps_its_layout)
{
	CHECK_EQ(sizeof(struct ipt_event), 32);
	CHECK_FIELD(ipt_event, type, 0, 2);
	CHECK_FIELD(ipt_event, cause, 2, 2);
	CHECK_FIELD(ipt_event, cpu, 4, 4);
	CHECK_FIELD(ipt_event, position, 8, 8);
	CHECK_FIELD(ipt_event, tsc, 16, 8);
	CHECK_FIELD(ipt_event, end_tsc, 24, 8);
	CHECK_FIELD(ipt_event, task.pid, 24, 4);
	CHECK_FIELD(ipt_event, task.tid, 28, 4);
}

TEST(ipt_block_keeps_its_layout)
{
	CHECK_EQ(sizeof(struct ipt_block), 16);
	CHECK_FIELD(ipt_block, position, 0, 8);
	CHECK_FIELD(ipt_block, length, 8, 4);
	CHECK_FIELD(ipt_block, crc32c, 12, 4);
}

TEST(ipt_blocks_keeps_its_layout)
{
	CHECK_EQ(sizeof(struct ipt_blocks), 40);
	CHECK_FIELD(ipt_blocks, size, 0, 4);
	CHECK_FIELD(ipt_blocks, flags, 4, 4);
	CHECK_FIELD(ipt_blocks, start, 8, 8);
	CHECK_FIELD(ipt_blocks, end, 16, 8);
	CHECK_FIELD(ipt_blocks, blocks, 24, 8);
	CHECK_FIELD(ipt_blocks, count, 32, 4);
	CHECK_FIELD(ipt_blocks, seed, 36, 4);
}

TEST(ioctls_keep_their_numbers)
{
	CHECK_EQ(IPT_IOC_CAPS, 0xc004d700);
	CHECK_EQ(IPT_IOC_CONFIGURE, 0xc004d701);
	CHECK_EQ(IPT_IOC_START, 0xd702);
	CHECK_EQ(IPT_IOC_STOP, 0xd703);
	CHECK_EQ(IPT_IOC_FLUSH, 0xd704);
	CHECK_EQ(IPT_IOC_STATUS, 0xc004d705);
	CHECK_EQ(IPT_IOC_FOLLOW, 0xc004d706);
	CHECK_EQ(IPT_IOC_BLOCKS, 0xc004d707);
	CHECK_EQ(IPT_IOC_SIDEBAND, 0xc004d708);
	CHECK_EQ(IPT_IOC_SCAN, 0xd709);
	CHECK_EQ(IPT_IOC_RECORD, 0xc004d70a);
	CHECK_EQ(IPT_IOC_RECORD_FILE, 0xd70b);
	CHECK_EQ(IPT_IOC_ANSWER, 0xc004d70c);
	CHECK_EQ(IPT_IOC_NEXT_RUN, 0xd70d);
}

TEST(mappings_keep_their_offsets)
{
	CHECK_EQ(IPT_MAP_STATUS, 0);
	CHECK_EQ(IPT_MAP_READER, 0x10000000);
	CHECK_EQ(IPT_MAP_EVENTS, 0x20000000);
	CHECK_EQ(IPT_MAP_TRACE, 0x30000000);
}
