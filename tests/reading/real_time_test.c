// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Our clock beside libipt's, on traces from real CPUs. docs/testing.md describes IPT_TRACES. */
#include <intel-pt.h>
#include <jansson.h>
#include <limits.h>
#include <stdlib.h>

#include "lib/store/scan.h"
#include "../check.h"

struct probe {
	uint64_t offset;
	enum ipt_packet_type type;
	uint64_t tsc;
};

static struct probe probes[1 << 19];
static size_t probe_count;
static uint8_t stream[1 << 22];
static size_t stream_size;

/*
 * libipt tells the time only at a branch. So it gets the timing packets alone, with a
 * TNT behind each MTC and CYC outside a PSB+.
 */
static void strip(const char *path, struct ipt_clock_settings settings)
{
	static struct ipt_scan scan;
	struct ipt_capture capture;

	CHECK_EQ(ipt_capture_open(&capture, path), 0);
	capture.clock = settings;
	probe_count = 0;
	stream_size = 0;
	ipt_scan_begin(&scan, &capture, capture.streams, 0);
	for (enum ipt_scan_result result; (result = ipt_scan_next(&scan));) {
		enum ipt_packet_type type = scan.packet.type;

		if (result != SCAN_PACKET || type < PACKET_TSC || type > PACKET_PSBEND)
			continue;
		CHECK(scan.news == CLOCK_WENT_BACK || scan.clock.tsc >= scan.earlier_tsc);
		CHECK(stream_size + 32 < sizeof(stream) && probe_count < ARRAY_SIZE(probes));
		memcpy(stream + stream_size,
		       scan.reader.data + scan.reader.offset - scan.packet.size, scan.packet.size);
		stream_size += scan.packet.size;
		if (scan.clock.in_psb || (type != PACKET_MTC && type != PACKET_CYC))
			continue;
		stream[stream_size++] = 0x06;
		probes[probe_count++] = (struct probe){ scan.offset, type, scan.clock.tsc };
	}
	ipt_capture_close(&capture);
}

static void compare(const char *name, struct ipt_clock_settings settings)
{
	struct pt_config config = {
		.size = sizeof(config),
		.begin = stream,
		.end = stream + stream_size,
		.cpuid_0x15_eax = settings.tsc_denominator,
		.cpuid_0x15_ebx = settings.tsc_numerator,
		.mtc_freq = settings.mtc_period,
		.nom_freq = settings.nominal_ratio,
	};
	int64_t period = (settings.tsc_numerator << settings.mtc_period) / settings.tsc_denominator;
	struct pt_query_decoder *decoder = pt_qry_alloc_decoder(&config);
	struct pt_event event;
	uint64_t value;
	int status = pt_qry_sync_forward(decoder, &value), taken;

	CHECK(probe_count > 300);
	for (const struct probe *probe = probes; probe < probes + probe_count; probe++) {
		context("%s, offset %llu", name, (unsigned long long)probe->offset);
		while (status >= 0 && (status & pts_event_pending))
			status = pt_qry_event(decoder, &event, sizeof(event));
		CHECK(status >= 0);
		status = pt_qry_cond_branch(decoder, &taken);
		CHECK(status >= 0);
		CHECK_EQ(pt_qry_time(decoder, &value, NULL, NULL), 0);
		if (probe->type == PACKET_MTC)
			CHECK_EQ(probe->tsc, value);
		else
			CHECK(llabs((int64_t)(probe->tsc - value)) < period);
	}
	pt_qry_free_decoder(decoder);
}

TEST(time_on_real_traces_equals_libipts_at_each_mtc_and_is_close_between)
{
	const char *folder = getenv("IPT_TRACES"), *name;
	json_t *expected, *about;
	char path[PATH_MAX];
	int compared = 0;

	folder = folder ? folder : "../shared/traces";
	snprintf(path, sizeof(path), "%s/expected.json", folder);
	expected = json_load_file(path, JSON_DECODE_INT_AS_REAL, NULL);
	if (!expected)
		skip_test("IPT_TRACES names no folder of traces from real CPUs");
	json_object_foreach(expected, name, about) {
		struct ipt_clock_settings settings;
		double period, eax, ebx, nominal;

		if (json_unpack(about, "{s:{s:F, s:F, s:F, s:F}}", "timing", "mtc_freq", &period,
				"cpuid_0x15_eax", &eax, "cpuid_0x15_ebx", &ebx, "nom_freq",
				&nominal))
			continue;
		settings = (struct ipt_clock_settings){ .tsc_numerator = (uint32_t)ebx,
							.tsc_denominator = (uint32_t)eax,
							.has_mtc_period = true,
							.mtc_period = (uint32_t)period,
							.nominal_ratio = (uint32_t)nominal };
		snprintf(path, sizeof(path), "%s/%s", folder, name);
		strip(path, settings);
		compare(name, settings);
		compared++;
	}
	CHECK(compared > 0);
	json_decref(expected);
}
