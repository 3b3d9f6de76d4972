// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The items of a few short traces that the simulator does not make. */
#include <stdlib.h>

#include "lib/flow/plan.h"
#include "lib/pt/notes.h"
#include "code_file.h"
#include "support.h"

#define CODE 0x10000000
#define MOST_ITEMS 16
/* Eight bytes of address follow this. */
#define WHOLE_TIP_HEADER 0xcd

/* 1: nop; jnz 1b; syscall */
static const uint8_t loop[] = { 0x90, 0x75, 0xfd, 0x0f, 0x05 };
/* nop; jmp .+0x100005, where no code is */
static const uint8_t way_out[] = { 0x90, 0xe9, 0x00, 0x00, 0x10, 0x00 };

static struct iptflow_item items[MOST_ITEMS];
static size_t item_count;

/* Fills items[] from a trace of the file "code", and frees the trace. */
static void read_items(struct encoder *encoder, uint32_t given)
{
	const struct iptflow_settings settings = { .size = sizeof(settings), .given = given };
	const struct iptflow_selection timed = { .size = sizeof(timed), .flags = IPTFLOW_TIMED };
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	struct iptflow *flow;
	int result;

	write_trace(encoder->data, encoder->size);
	free(encoder->data);
	FLOW_OK(iptflow_open(&flow, "trace", &settings));
	FLOW_OK(iptflow_add_elf(flow, "code", IPTFLOW_ANY_BASE));
	FLOW_OK(iptflow_reader_open(&reader, flow, &timed, IPTFLOW_RANGES));
	for (item_count = 0; (result = iptflow_read(reader, &batch)) > 0;) {
		CHECK(item_count + batch.count <= MOST_ITEMS);
		memcpy(items + item_count, batch.items, batch.count * sizeof(*items));
		item_count += batch.count;
	}
	FLOW_OK(result);
	iptflow_reader_close(reader);
	iptflow_close(flow);
}

/* Gives the latest item of a kind, or NULL. */
static const struct iptflow_item *latest(enum iptflow_kind kind)
{
	for (size_t n = item_count; n--;)
		if (items[n].kind == kind)
			return &items[n];
	return NULL;
}

static void encode_psb_at(struct encoder *encoder, uint64_t tsc)
{
	encode_psb(encoder);
	encode_packet(encoder, TSC_HEADER | tsc << 8, 8);
	encode_mode(encoder, 64);
	encode_ip(encoder, FUP, CODE);
	encode_psbend(encoder);
}

/* Checks the items of a trace that has @pads, and then @size bytes of a longer packet before a PSB. */
static void check_cut(uint8_t header, size_t size, size_t pads)
{
	struct encoder encoder = {};
	const struct iptflow_item *error;

	context("%zu bytes of packet %#x after %zu PADs", size, header, pads);
	encode_psb_at(&encoder, 1000);
	while (pads--)
		encode_packet(&encoder, 0, 1);
	encode_packet(&encoder, header, size);
	encode_psb_at(&encoder, 5000);
	encode_outcome(&encoder, false);
	encode_ip(&encoder, TIP_PGD, 0);
	read_items(&encoder, 0);
	error = latest(IPTFLOW_ERROR);
	CHECK(error && error + 3 < items + item_count);
	CHECK_EQ(error[1].address, CODE);
	CHECK_EQ(error[1].count, 2);
	CHECK_EQ(error[1].tsc, 5000);
	CHECK_EQ(error[2].address, CODE + 3);
	CHECK_EQ(error[3].kind, IPTFLOW_DISABLE);
}

/* With enough PADs, the PSB begins a piece that another walker decodes. */
TEST(psb_that_cuts_a_packet_short_gives_an_error_and_is_not_lost)
{
	CHECK(write_code_file("code", CODE, loop, sizeof(loop)));
	for (size_t pads = 0; pads <= 4 * USUAL_PIECE_SIZE; pads += 4 * USUAL_PIECE_SIZE) {
		for (size_t size = 1; size < 9; size++)
			check_cut(WHOLE_TIP_HEADER, size, pads);
		for (size_t size = 1; size < 8; size++)
			check_cut(TSC_HEADER, size, pads);
		check_cut(MTC_HEADER, 1, pads);
	}
}

TEST(value_from_unknown_code_comes_after_the_way_there)
{
	struct encoder encoder = {};
	const struct iptflow_item *range;

	CHECK(write_code_file("code", CODE, way_out, sizeof(way_out)));
	encode_psb_at(&encoder, 1000);
	encode_ptwrite(&encoder, 77, 0);
	read_items(&encoder, 0);
	range = latest(IPTFLOW_RANGE);
	CHECK(range && range + 3 == items + item_count);
	CHECK_EQ(range->count, 2);
	CHECK_EQ(range[1].cause, IPTFLOW_ERROR_NO_CODE);
	CHECK_EQ(range[1].address, CODE + sizeof(way_out) + 0x100000);
	CHECK_EQ(range[2].kind, IPTFLOW_VALUE);
	CHECK_EQ(range[2].value, 77);
}

static const struct iptflow_item *latest_state_after_an_enable(uint32_t given)
{
	struct encoder encoder = {};

	CHECK(write_code_file("code", CODE, loop, sizeof(loop)));
	encode_start(&encoder, CODE);
	read_items(&encoder, given);
	CHECK(latest(IPTFLOW_STATE));
	return latest(IPTFLOW_STATE);
}

TEST(clear_interrupt_flag_is_told_only_with_event_trace)
{
	const struct iptflow_item *state = latest_state_after_an_enable(IPTFLOW_SET_EVENT_TRACE);

	CHECK_EQ(state->cause, NOTE_INTERRUPT_FLAG);
	CHECK_EQ(state->value, 0);
	CHECK_EQ(latest_state_after_an_enable(0)->cause, NOTE_MODE);
}
