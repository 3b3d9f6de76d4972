// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <string.h>

#include "psb_state.h"
#include "topa/types.h"

#define LONGEST_LOOK_AHEAD 1024

enum ipt_packet_type ipt_next_flow_packet(const struct ipt_packet_reader *reader)
{
	struct ipt_packet_reader ahead = *reader;
	struct ipt_packet packet;

	ahead.size = topa_min(ahead.size, ahead.offset + LONGEST_LOOK_AHEAD);
	for (;;) {
		ipt_packet_skip_pads(&ahead);
		if (ipt_packet_next(&ahead, &packet) <= 0)
			return PACKET_PAD;
		if (ipt_packet_is_flow(&packet) || packet.type == PACKET_PSB ||
		    packet.type == PACKET_OVF)
			return packet.type;
	}
}

/* Returns false for a packet that a PSB+ cannot hold. */
static bool take_packet(struct ipt_psb_state *state, const struct ipt_packet *packet)
{
	if (packet->type == PACKET_FUP) {
		state->is_enabled = packet->count;
		state->ip = packet->payload;
	} else if (packet->type == PACKET_MODE && !(packet->payload >> MODE_LEAF_SHIFT)) {
		state->has_mode = true;
		state->mode = packet->payload;
	} else if (packet->type == PACKET_MNT) {
		state->has_maintenance = true;
		state->maintenance = packet->payload;
	} else if (packet->type == PACKET_PIP) {
		state->vmx = ipt_vmx_of(packet->payload);
	} else if (packet->type == PACKET_VMCS) {
		state->vmcs = packet->payload;
	} else {
		return !ipt_packet_is_flow(packet) && packet->type != PACKET_PSB &&
		       packet->type != PACKET_STOP;
	}
	return true;
}

static int parse(struct ipt_packet_reader *reader, struct ipt_psb_memory *memory,
		 struct ipt_psb_state *state)
{
	size_t start = reader->offset;
	struct ipt_packet packet;
	int result = ipt_packet_next(reader, &packet);

	*state = (struct ipt_psb_state){};
	while (result > 0) {
		ipt_packet_skip_pads(reader);
		result = ipt_packet_next(reader, &packet);
		if (result <= 0 || packet.type == PACKET_PSBEND)
			break;
		if (packet.type == PACKET_OVF || !take_packet(state, &packet)) {
			reader->offset -= packet.size;
			return packet.type == PACKET_OVF ? 1 : -EILSEQ;
		}
	}
	if (result > 0 && reader->offset - start <= sizeof(memory->bytes)) {
		memory->size = reader->offset - start;
		memory->state = *state;
		memcpy(memory->bytes, reader->data + start, memory->size);
	}
	return result;
}

int ipt_psb_read(struct ipt_packet_reader *reader, struct ipt_psb_memory *memory,
		 struct ipt_psb_state *state)
{
	int result = 1;

	if (memory->size && memory->size <= reader->size - reader->offset &&
	    !memcmp(memory->bytes, reader->data + reader->offset, memory->size)) {
		*state = memory->state;
		reader->offset += memory->size;
		reader->last_ip = state->ip;
		reader->item_size = 0;
	} else {
		result = parse(reader, memory, state);
	}
	if (state->is_enabled && ipt_next_flow_packet(reader) == PACKET_TIP_PGE)
		state->is_enabled = false;
	return result;
}
