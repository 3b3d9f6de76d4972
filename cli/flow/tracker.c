// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "topa/types.h"
#include "tracker.h"

static void take_packet(struct tracker *tracker, const struct ipt_packet *packet)
{
	struct mark here = { tracker->reader.offset - packet->size, tracker->clock.tsc };
	bool is_bound = tracker->after_fup;

	if (ipt_packet_is_flow(packet))
		tracker->after_fup = packet->type == PACKET_FUP && !tracker->clock.in_psb;
	switch (packet->type) {
	case PACKET_TIP:
	case PACKET_TIP_PGD:
		if (is_bound)
			tracker->event.tsc = here.tsc;
		else if (packet->type == PACKET_TIP)
			tracker->branch = here;
		else
			tracker->event = here;
		break;
	case PACKET_TNT_8:
	case PACKET_TNT_64:
		tracker->branch = here;
		break;
	case PACKET_FUP:
	case PACKET_TIP_PGE:
	case PACKET_PTW:
		if (!tracker->clock.in_psb)
			tracker->event = here;
		break;
	case PACKET_PSB:
		tracker->psb.offset = here.offset;
		break;
	case PACKET_PSBEND:
		tracker->psb.tsc = here.tsc;
		break;
	case PACKET_OVF:
		tracker->overflow.offset = here.offset;
		tracker->overflow.tsc = topa_max(topa_max(tracker->branch.tsc, tracker->event.tsc),
						 tracker->psb.tsc);
		tracker->overflow_end = ipt_clock_peek(&tracker->clock, &tracker->reader);
		tracker->event = here;
		break;
	default:
		break;
	}
}

void tracker_advance(struct tracker *tracker, size_t offset)
{
	struct ipt_packet_reader *reader = &tracker->reader;
	struct ipt_packet packet;

	while (reader->offset < offset) {
		int result = ipt_packet_next(reader, &packet);

		if (!result)
			return;
		if (result < 0) {
			reader->offset++;
			reader->offset += ipt_find_psb(reader->data + reader->offset,
						       reader->size - reader->offset);
			continue;
		}
		ipt_clock_step(&tracker->clock, &packet);
		take_packet(tracker, &packet);
	}
}
