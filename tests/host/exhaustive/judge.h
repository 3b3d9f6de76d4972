/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Accounts for each byte and event that the writer adds, without asking the writer or topa/. */
#ifndef IPT_EXHAUSTIVE_JUDGE_H
#define IPT_EXHAUSTIVE_JUDGE_H

#include "state.h"

/* It stands for the 16 bytes to which a real CPU pads a disable. */
#define ALIGNMENT (region / 2)

static void take_byte(uint8_t expected, const char *otherwise)
{
	uint8_t *byte = &data[seen.position++ % size];

	REQUIRE(*byte == expected, otherwise);
	*byte = UNTOUCHED;
}

static void take_pads(uint64_t to)
{
	now.ends_in_ovf &= seen.position == to;
	while (seen.position < to)
		take_byte(0, "a byte that nobody wrote is published");
}

static void take_padding(uint64_t to)
{
	REQUIRE(to - seen.position <= (setting.single_entry ? MARGIN : 0),
		"the head is not the end of the whole packets");
	take_pads(to);
}

/* Whatever the PSB period, a single-entry part must get a whole region for its next try. */
static void take_overrun_region(void)
{
	uint64_t from = seen.position, head = writer.ring.head;

	REQUIRE(head == (from % region > ALIGNMENT ? from - from % region + region - 2 : from),
		"an overrun leaves only part of a region");
	take_pads(head);
}

static void take_gap(uint64_t position)
{
	REQUIRE(now.in_gap, "a gap is reported that was never counted");
	if (!now.ends_in_ovf || position + 2 != seen.position) {
		REQUIRE((position + 2) % ALIGNMENT == 0, "an OVF ends unaligned");
		take_pads(seen.position + -(seen.position + 2) % ALIGNMENT);
		take_padding(position);
		take_byte(0x02, "a gap has no OVF");
		take_byte(0xf3, "a gap has no OVF");
	}
	now.ends_in_ovf = true;
	now.owes_ovf = false;
	now.in_gap = false;
}

static void take_event(const struct ipt_event *event)
{
	if (event->type == IPT_EVENT_GAP) {
		take_gap(event->position);
		return;
	}
	take_padding(event->position);
	REQUIRE(!now.owes_ovf, "a loss goes unreported");
	seen.named_task |= event->type == IPT_EVENT_SWITCH;
}

static void take_new_gap(void)
{
	if (now.in_gap || seen.gaps == status.gaps)
		return;
	seen.gaps++;
	now.in_gap = true;
	now.run_has_gap = true;
	now.owes_psb = true;
}

static void take_snapshot_tail(void)
{
	uint64_t tail = status.oldest;

	REQUIRE(tail == now.tail || (tail > now.tail &&
				     writer.ring.head - tail + ALIGNMENT >= size - 2 * region),
		"a snapshot holds less history than is promised");
	now.tail = tail;
}

static void paint_psb(uint64_t position)
{
	for (unsigned int n = 0; position != NONE && n < 16; n++)
		data[(position + n) % size] = n % 2 ? 0x82 : 0x02;
}

static void wipe_psb(uint64_t position)
{
	for (unsigned int n = 0; position != NONE && n < 16; n++)
		if (data[(position + n) % size] == (n % 2 ? 0x82 : 0x02))
			data[(position + n) % size] = UNTOUCHED;
}

/* Account for all that the writer has added to both rings. It must have written nothing else. */
static void judge(void)
{
	if (setting.mode == IPT_MODE_SNAPSHOT)
		take_snapshot_tail();
	else
		REQUIRE(status.event_head - seen.event_tail <= EVENTS,
			"an unread event is overwritten");
	REQUIRE(writer.ring.head <= now.tail + size, "the driver overwrites an unread byte");
	for (take_new_gap(); seen.events < status.event_head; take_new_gap())
		take_event(&records[seen.events++ % EVENTS]);
	REQUIRE(seen.gaps == status.gaps, "one gap is counted twice");
	take_padding(writer.ring.head);
	wipe_psb(seen.ending.psb);
	seen.ending.psb = NONE;
	REQUIRE(!memcmp(data, untouched, size), "the driver writes outside what it publishes");
}

#endif
