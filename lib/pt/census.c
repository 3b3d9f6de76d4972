// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "census.h"

#define PIP_FIRST_BYTE 0x02
#define PIP_SECOND_BYTE 0x43

/* The compiler makes vector instructions of this, on any architecture that has them. */
typedef uint8_t row __attribute__((vector_size(16), aligned(1), may_alias));

/* Whether a PIP that is not in @seen can begin in the row at @at. It reads two bytes more. */
static inline bool has_candidate(const uint8_t *at, unsigned int seen)
{
	uint8_t mask = seen ? 1 : 0, wanted = seen == VMX_ROOT;
	row found = (row)((*(const row *)at == PIP_FIRST_BYTE) &
			  (*(const row *)(at + 1) == PIP_SECOND_BYTE) &
			  ((*(const row *)(at + 2) & mask) == wanted));
	uint64_t halves[2];

	memcpy(halves, &found, sizeof(halves));
	return halves[0] | halves[1];
}

/* The next offset from the reader's on with bytes that look like a PIP not in @seen, or its size. */
static size_t find_candidate(const struct ipt_packet_reader *reader, unsigned int seen)
{
	const uint8_t *data = reader->data;
	size_t at = reader->offset;

	while (at + sizeof(row) + 2 <= reader->size && !has_candidate(data + at, seen))
		at += sizeof(row);
	for (; at + 2 < reader->size; at++)
		if (data[at] == PIP_FIRST_BYTE && data[at + 1] == PIP_SECOND_BYTE &&
		    !(ipt_vmx_of(data[at + 2]) & seen))
			return at;
	return reader->size;
}

/* Moves the reader on to the last PSB before @offset, if there is one. */
static void approach(struct ipt_packet_reader *reader, size_t offset)
{
	for (size_t at = reader->offset; at < offset; at += PSB_SIZE) {
		at += ipt_find_psb(reader->data + at, offset - at);
		if (at < offset)
			reader->offset = at;
	}
}

unsigned int ipt_census_scan(const struct ipt_packet_reader *reader, unsigned int seen)
{
	struct ipt_packet_reader ahead = *reader;
	struct ipt_packet packet;
	size_t candidate;

	while (seen != VMX_BOTH && (candidate = find_candidate(&ahead, seen)) < ahead.size) {
		approach(&ahead, candidate);
		while (ahead.offset <= candidate) {
			if (ipt_packet_next(&ahead, &packet) <= 0)
				ipt_packet_resync(&ahead);
			else if (packet.type == PACKET_PIP)
				seen |= ipt_vmx_of(packet.payload);
		}
	}
	return seen;
}
