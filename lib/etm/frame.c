// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdbool.h>

#include "frame.h"

/*
 * An even byte is data, or if its low bit is set, a new id. The frame's last byte has a flag for each:
 * the low bit of the data, or whether the odd byte after the new id still belongs to the old one.
 */
size_t ipt_etm_unpack_frame(const uint8_t *frame, uint8_t *trace_id, struct ipt_etm_byte *bytes)
{
	const size_t flags = ETM_FRAME_SIZE - 1;
	size_t count = 0;

	for (size_t at = 0; at < flags; at += 2) {
		bool flag = frame[flags] >> at / 2 & 1, is_id = frame[at] & 1;
		uint8_t old_id = *trace_id;

		if (is_id)
			*trace_id = frame[at] >> 1;
		else
			bytes[count++] = (struct ipt_etm_byte){ old_id, frame[at] | flag };
		if (at + 1 < flags)
			bytes[count++] =
				(struct ipt_etm_byte){ flag ? old_id : *trace_id, frame[at + 1] };
	}
	return count;
}
