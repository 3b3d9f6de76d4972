// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <intel-pt.h>

#include "cli/cli.h"
#include "entry.h"

/* The latest TSC packet, or a PAD if there is none. */
static struct pt_packet latest_time(const uint8_t *bytes, size_t size)
{
	struct ipt_packet_reader reader = { .data = bytes, .size = size };
	struct pt_packet time = { .type = ppt_pad };
	struct ipt_packet packet;

	while (ipt_packet_next(&reader, &packet) > 0)
		if (packet.type == PACKET_TSC)
			time = (struct pt_packet){ .type = ppt_tsc,
						   .payload.tsc.tsc = packet.payload };
	return time;
}

void entry_rewrite(const struct ipt_stream *stream, uint8_t *bytes)
{
	const struct pt_packet packets[] = {
		{ .type = ppt_psb },
		latest_time(bytes, stream->entry),
		{ .type = ppt_mode, .payload.mode = { .leaf = pt_mol_exec, .bits.exec.csl = 1 } },
		{ .type = ppt_fup, .payload.ip = { pt_ipc_full, stream->entry_address } },
		{ .type = ppt_psbend },
	};
	uint8_t start[64];
	struct pt_config config = { .size = sizeof(config), start, start + sizeof(start) };
	struct pt_encoder *encoder = must(pt_alloc_encoder(&config));
	uint64_t size = 0;

	for (size_t n = 0; n < sizeof(packets) / sizeof(*packets); n++)
		pt_enc_next(encoder, &packets[n]);
	pt_enc_get_offset(encoder, &size);
	pt_free_encoder(encoder);
	if (size > stream->entry)
		return;
	memcpy(bytes, start, size);
	memset(bytes + size, 0, stream->entry - size);
}
