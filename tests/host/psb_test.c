// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What tests/psb.h allows must cover what real CPUs do. docs/testing.md describes IPT_TRACES. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "../psb.h"

static uint8_t bytes[2 << 20];
static size_t size;

static void load(const char *name)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", getenv("IPT_TRACES") ?: "../shared/traces", name);
	file = fopen(path, "re");
	if (!file)
		skip_test("IPT_TRACES names no folder of traces from real CPUs");
	context("%s", name);
	size = fread(bytes, 1, sizeof(bytes), file);
	CHECK(feof(file));
	fclose(file);
}

static uint64_t longest_block(void)
{
	struct pt_packet_decoder *decoder = packets_of(bytes, size);
	uint64_t longest = 0, last = 0, offset;

	for (; pt_pkt_sync_forward(decoder) >= 0; last = offset) {
		CHECK(pt_pkt_get_sync_offset(decoder, &offset) >= 0);
		if (offset - last > longest)
			longest = offset - last;
	}
	pt_pkt_free_decoder(decoder);
	return longest;
}

TEST(hardware_tests_allow_the_psb_jitter_of_real_cpus)
{
	load("quipper/cpu3.pt");
	CHECK(longest_block() > 16384 && longest_block() <= 16384 + REAL_PSB_JITTER);
	load("memgaze/ptwrite.pt");
	CHECK(longest_block() > 2048 && longest_block() <= 2048 + REAL_PSB_JITTER);
}

TEST(hardware_tests_allow_what_real_cpus_write_before_and_inside_a_psb)
{
	static const struct {
		const char *name;
		long psb;
		bool has_tsc;
	} enables[] = {
		{ "dynamorio/hello-static.pt", 8, true },
		{ "dynamorio/hello-asm64.pt", 0, true },
		{ "quipper/cpu0.pt", 0, true },
		{ "memgaze/ptwrite.pt", 0, true },
		{ "lldb/simple.pt", 3896, false },
		/* This one begins in the middle of a stream. */
		{ "lldb/core45.pt", -1, true },
	};

	for (size_t n = 0; n < ARRAY_SIZE(enables); n++) {
		load(enables[n].name);
		CHECK_EQ(psb_of_enable(bytes, size), enables[n].psb);
		CHECK_EQ(first_psb_has_tsc(bytes, size), enables[n].has_tsc);
	}
}
