// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/pt/clock.h"
#include "lib/pt/tally.h"
#include "support.h"

/* The first four bytes are the clock's settings. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ipt_tally plain = {}, fast = {};
	struct ipt_packet_reader reader = { .data = data, .size = size };
	struct ipt_clock clock = {};
	struct ipt_packet packet;
	int result;

	if (size < 4)
		return 0;
	clock.settings =
		(struct ipt_clock_settings){ data[0], data[1], true, data[2] & 15, data[3] };
	EXPECT(ipt_find_psb(data, size) == ipt_find_psb_portable(data, size));
	reader.offset = ipt_find_psb(data, size);
	while ((result = ipt_packet_next(&reader, &packet)) > 0) {
		uint64_t before = clock.tsc;

		EXPECT(reader.offset <= size);
		EXPECT(ipt_clock_step(&clock, &packet) == CLOCK_WENT_BACK || clock.tsc >= before);
		ipt_tally_packet(&plain, &packet);
	}
	reader.offset = ipt_find_psb(data, size);
	if (ipt_tally_blocks(&fast, data + reader.offset, size - reader.offset))
		EXPECT(!result && !memcmp(&fast, &plain, sizeof(fast)));
	return 0;
}
