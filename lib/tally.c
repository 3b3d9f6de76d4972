// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A packet's first two bytes nearly always give its type and size, through one
 * table. Since each look-up has to wait for the one before it, four stretches of
 * PSB blocks are walked side by side.
 */
#include <pthread.h>
#include <string.h>

#include "../topa/types.h"
#include "tally.h"

#define LANES 4
#define LONGEST_IN_TABLE 11
/* Classes are the packet types, and behind them the short TNTs by their results. */
#define CLASS_TNT PACKET_TYPES
#define CLASSES (CLASS_TNT + 7)
#define CLASS_OTHER CLASSES

struct lane {
	struct ipt_packet_reader reader;
	uint64_t classes[CLASSES + 1];
	struct ipt_tally tally;
};

static pthread_once_t table_once = PTHREAD_ONCE_INIT;
/* The class in the high byte and the size in the low. CLASS_OTHER has size 0. */
static uint16_t table[1 << 16];

static bool needs_reading(enum ipt_packet_type type)
{
	return type == PACKET_TSC || type == PACKET_OVF || type == PACKET_TNT_64 ||
	       type == PACKET_BBP;
}

static void fill_table(void)
{
	for (unsigned int start = 0; start < 1 << 16; start++) {
		/* These bytes go on a CYC for too long, and end no PSB or MNT. */
		uint8_t bytes[PSB_SIZE];
		struct ipt_packet_reader reader = { .data = bytes, .size = sizeof(bytes) };
		struct ipt_packet packet;

		memset(bytes, 0xff, sizeof(bytes));
		bytes[0] = start;
		bytes[1] = start >> 8;
		if (ipt_packet_next(&reader, &packet) <= 0 || needs_reading(packet.type))
			table[start] = CLASS_OTHER << 8;
		else if (packet.type == PACKET_TNT_8)
			table[start] = (CLASS_TNT + packet.count) << 8 | packet.size;
		else
			table[start] = packet.type << 8 | packet.size;
	}
}

/* @first and @last are the TSC values of what comes behind all of @tally. */
static void add_tscs(struct ipt_tally *tally, uint64_t first, uint64_t last)
{
	if (!tally->packets[PACKET_TSC])
		tally->first_tsc = first;
	else
		tally->tsc_backward_steps += topa_delta(tally->last_tsc, first, TSC_BITS) >>
					     (TSC_BITS - 1);
	tally->last_tsc = last;
}

void ipt_tally_packet(struct ipt_tally *tally, const struct ipt_packet *packet)
{
	if (packet->type == PACKET_TSC)
		add_tscs(tally, packet->payload, packet->payload);
	if (packet->type == PACKET_TNT_8 || packet->type == PACKET_TNT_64)
		tally->tnt_bits += packet->count;
	tally->packets[packet->type]++;
}

/* Reads one packet, and behind a BBP the rest of its block, where bytes mean other things. */
static bool read_slowly(struct lane *lane)
{
	struct ipt_packet packet;
	int result;

	do {
		result = ipt_packet_next(&lane->reader, &packet);
		if (result < 0 || (result && packet.type == PACKET_OVF))
			return false;
		if (result)
			ipt_tally_packet(&lane->tally, &packet);
	} while (result && lane->reader.item_size);
	return true;
}

static inline __attribute__((always_inline)) size_t step(struct lane *lane, const uint8_t **at)
{
	uint16_t start;
	size_t entry;

	memcpy(&start, *at, sizeof(start));
	entry = table[start];
	lane->classes[entry >> 8]++;
	*at += entry & 0xff;
	return entry & 0xff;
}

/* How many steps cannot take the lane past its end. */
static size_t safe_steps(const struct lane *lane)
{
	return (lane->reader.size - lane->reader.offset) / LONGEST_IN_TABLE;
}

/* A lane stands still at a packet that the table does not have. */
static bool settle(struct lane *lane, const uint8_t *at)
{
	bool is_stuck = lane->classes[CLASS_OTHER];

	lane->reader.offset = at - lane->reader.data;
	lane->classes[CLASS_OTHER] = 0;
	return !is_stuck || read_slowly(lane);
}

static bool walk_together(struct lane *lanes)
{
	for (;;) {
		size_t steps = SIZE_MAX;
		const uint8_t *at[LANES];

#pragma GCC unroll 4
		for (int n = 0; n < LANES; n++) {
			steps = topa_min(steps, safe_steps(&lanes[n]));
			at[n] = lanes[n].reader.data + lanes[n].reader.offset;
		}
		if (!steps)
			return true;
		while (steps-- && step(&lanes[0], &at[0]) && step(&lanes[1], &at[1]) &&
		       step(&lanes[2], &at[2]) && step(&lanes[3], &at[3]))
			;
#pragma GCC unroll 4
		for (int n = 0; n < LANES; n++)
			if (!settle(&lanes[n], at[n]))
				return false;
	}
}

static bool walk_alone(struct lane *lane)
{
	while (lane->reader.offset < lane->reader.size) {
		const uint8_t *at = lane->reader.data + lane->reader.offset;
		size_t steps = safe_steps(lane);

		lane->classes[CLASS_OTHER] = !steps;
		while (steps-- && step(lane, &at))
			;
		if (!settle(lane, at))
			return false;
	}
	return true;
}

static void add_lane(struct ipt_tally *tally, const struct lane *lane)
{
	if (lane->tally.packets[PACKET_TSC])
		add_tscs(tally, lane->tally.first_tsc, lane->tally.last_tsc);
	tally->tsc_backward_steps += lane->tally.tsc_backward_steps;
	tally->tnt_bits += lane->tally.tnt_bits;
	for (int type = 0; type < PACKET_TYPES; type++)
		tally->packets[type] += lane->tally.packets[type] + lane->classes[type];
	for (int results = 0; CLASS_TNT + results < CLASSES; results++) {
		tally->packets[PACKET_TNT_8] += lane->classes[CLASS_TNT + results];
		tally->tnt_bits += results * lane->classes[CLASS_TNT + results];
	}
}

bool ipt_tally_blocks(struct ipt_tally *tally, const uint8_t *data, size_t size)
{
	struct lane lanes[LANES] = {};
	size_t begin = 0;

	pthread_once(&table_once, fill_table);
	for (size_t n = 0; n < LANES; n++) {
		size_t end = topa_max(begin, size * (n + 1) / LANES);

		end += ipt_find_psb(data + end, size - end);
		lanes[n].reader =
			(struct ipt_packet_reader){ .data = data + begin, .size = end - begin };
		begin = end;
	}
	if (!walk_together(lanes))
		return false;
	for (int n = 0; n < LANES; n++)
		if (!walk_alone(&lanes[n]))
			return false;
	for (int n = 0; n < LANES; n++)
		add_lane(tally, &lanes[n]);
	return true;
}
