// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/mman.h>

#include "tests/decoder/code_file.h"
#include "sample.h"
#include "support.h"

#define MAP_SIZE 1024

/* A run gives the same with an empty cache as with one that this and another run have filled. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t cold[MAP_SIZE] = {}, warm[MAP_SIZE] = {}, other[MAP_SIZE] = {};
	struct ipt_config config = { .size = sizeof(config) };
	struct iptdev_coverage *coverage;
	struct iptdev_span half;
	struct sample sample;
	void *mapping;
	int result;

	if (!split_sample(&sample, data, size))
		return 0;
	config.range_count = sample_filter(&sample, config.ranges);
	EXPECT(write_code_file("code", SAMPLE_ADDRESS, sample.code, SAMPLE_CODE_SIZE));
	mapping = map_code_file("code", SAMPLE_ADDRESS, SAMPLE_CODE_SIZE);
	EXPECT(mapping && !iptdev_coverage_open(&coverage, 0, &config));
	if (sample.options & 1)
		EXPECT(!iptdev_coverage_set_flags(coverage, IPTDEV_COVERAGE_PAST_GAPS));
	result = iptdev_coverage_add(coverage, &sample.trace, cold, MAP_SIZE);
	half = (struct iptdev_span){ sample.trace.data, sample.trace.size / 2, 0 };
	iptdev_coverage_add(coverage, &half, other, MAP_SIZE);
	for (int n = 0; n < 2; n++) {
		memset(warm, 0, MAP_SIZE);
		EXPECT(iptdev_coverage_add(coverage, &sample.trace, warm, MAP_SIZE) == result);
		EXPECT(!memcmp(warm, cold, MAP_SIZE));
	}
	iptdev_coverage_close(coverage);
	munmap(mapping, SAMPLE_CODE_SIZE);
	return 0;
}
