// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "rig.h"

#define G PAGE
#define PSB "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"

static struct rig *rig;

static void use_shape(struct shape shape, unsigned int laps)
{
	if (rig)
		rig_destroy(rig);
	rig = rig_create(shape, laps);
}

static void use_ring(uint32_t regions, unsigned int laps)
{
	use_shape((struct shape){ .regions = regions, .region_shift = 12 }, laps);
}

static uint64_t round_up_to_16(uint64_t position)
{
	return (position + 15) / 16 * 16;
}

static void produce_unread(uint64_t first, uint64_t count, uint64_t skid)
{
	const struct run *run = &rig->run;
	uint64_t start = round_up_to_16(first);

	context("ring %" PRIu64 ", first %" PRIu64 ", %" PRIu64 " bytes, skid %" PRIu64
		", spelling %d",
		rig->size, first, count, skid, rig->cpu.spelling);
	rig_start(rig, (struct run){ .first = first, .skid = skid, .watermark = rig->size / 4 });
	rig_produce(rig, count);
	rig_finish(rig);
	/* The guard and the reserve cost two regions, and the OVF with its PADs 16 bytes. */
	if (start - first + count + 2 * rig->region + 16 <= rig->size) {
		CHECK_EQ(run->gaps, 0);
		CHECK_EQ(run->head, start + count);
	} else {
		CHECK(start - first + run->kept + 2 * rig->region + 16 >= rig->size);
	}
	if (count >= rig->size) {
		CHECK_EQ(run->gaps, 1);
		CHECK_EQ(run->gap_end, round_up_to_16(start + run->kept + 2));
		CHECK_EQ(run->overruns, skid >= rig->region);
	}
}

static void produce_each_amount_unread(uint64_t first)
{
	const uint64_t g = rig->region, s = rig->size;
	const uint64_t counts[] = { 0, 1, g - 1, g, g + 1, s - 1, s, s + 1, 2 * s, 3 * s + 7 };
	const uint64_t skids[] = { 0, 1, g - 1, s, NEVER };

	for (size_t count = 0; count < ARRAY_SIZE(counts); count++)
		for (size_t skid = 0; skid < ARRAY_SIZE(skids); skid++)
			produce_unread(first, counts[count], skids[skid]);
}

/* Output is disabled at every region end, so the registers are read back at each. */
static void keep_up_for_a_lap(uint64_t first)
{
	uint64_t count = rig->region - round_up_to_16(first) % rig->region;

	context("ring %" PRIu64 ", first %" PRIu64 ", spelling %d", rig->size, first,
		rig->cpu.spelling);
	rig_start(rig, (struct run){ .first = first, .skid = NEVER });
	for (; rig->run.produced <= rig->size; count = rig->region) {
		rig_produce(rig, count);
		rig_serve(rig);
		rig_read(rig, NEVER);
	}
	rig_finish(rig);
	CHECK_EQ(rig->run.gaps, 0);
	CHECK_EQ(rig->ring.head, round_up_to_16(first) + rig->run.produced);
}

static void for_spellings(void (*try)(uint64_t first), uint64_t first)
{
	for (rig->cpu.spelling = 0; rig->cpu.spelling < SPELLINGS; rig->cpu.spelling++)
		try(first);
}

TEST(a_sleeping_reader_gets_everything_or_a_gap_in_place)
{
	static const struct shape shapes[] = { { 4, 12, 0, 0 }, { 7, 12, 0, 0 }, { 4, 14, 0, 0 } };

	for (size_t n = 0; n < ARRAY_SIZE(shapes); n++) {
		use_shape(shapes[n], 2);
		for (uint64_t start = 0; start < rig->size; start += rig->region) {
			for_spellings(produce_each_amount_unread, start);
			for_spellings(produce_each_amount_unread, start + 1);
			for_spellings(produce_each_amount_unread, start + 15);
			for_spellings(produce_each_amount_unread, start + 16);
			for_spellings(produce_each_amount_unread, start + rig->region - 1);
		}
	}
}

TEST(chained_tables_carry_rings_of_4_511_512_and_4095_regions)
{
	static const uint32_t regions[] = { 4, 511, 512, 4095 };

	for (size_t n = 0; n < ARRAY_SIZE(regions); n++) {
		use_ring(regions[n], 2);
		for_spellings(keep_up_for_a_lap, 0);
		rig->cpu.spelling = random_below(SPELLINGS);
		/* These put the guard first and last in a table. */
		for (uint64_t start = 511; start <= 513; start++)
			produce_unread(start * G, 3 * rig->size + 7, start % 2 ? NEVER : 0);
		produce_unread(G, rig->size, NEVER);
	}
}

TEST(positions_cross_2_to_the_31_and_32)
{
	static const unsigned int bits[] = { 31, 32, 62 };

	/* A size that divides no power of two shows a position that was truncated. */
	for (uint32_t regions = 4; regions <= 5; regions++) {
		use_ring(regions, 2);
		for (size_t n = 0; n < ARRAY_SIZE(bits); n++) {
			for_spellings(keep_up_for_a_lap, (1ULL << bits[n]) - 1);
			for_spellings(produce_each_amount_unread, (1ULL << bits[n]) - 1);
			for_spellings(produce_each_amount_unread, (1ULL << bits[n]) - G - 7);
		}
	}
}

TEST(a_region_or_a_table_can_lie_just_under_2_to_the_52)
{
	use_shape((struct shape){ 4, 13, .regions_top = 1ULL << 52 }, 2);
	for_spellings(keep_up_for_a_lap, 0);
	CHECK_EQ(rig->tables[0].entries[0] & ~(ENTRY_INT | ENTRY_STOP), 0x000fffffffffe040);
	use_shape((struct shape){ 512, 12, .tables_top = 1ULL << 52 }, 2);
	for_spellings(keep_up_for_a_lap, 0);
	CHECK_EQ(rig->tables[1].entries[1], 0x000ffffffffff001);
}

static uint64_t random_amount(void)
{
	switch (random_below(4)) {
	case 0:
		return random_below(20);
	case 1:
		return G - (rig->run.head + rig->run.stored) % G + random_below(3) - 1;
	case 2:
		return random_below(2 * G);
	default:
		return random_below(2 * rig->size);
	}
}

static void take_random_step(void)
{
	struct run *run = &rig->run;

	rig->cpu.spelling = random_below(SPELLINGS);
	run->skid = random_below(3) ? random_amount() : NEVER;
	run->watermark = random_amount();
	switch (random_below(3)) {
	case 0:
		rig_produce(rig, random_amount());
		break;
	case 1:
		rig_serve(rig);
		break;
	default:
		if (run->snapshot)
			rig_check_bytes(rig, run->tail, run->head);
		else
			rig_read(rig, random_amount());
	}
}

TEST(random_writes_lost_interrupts_and_reads_deliver_the_cpus_bytes)
{
	unsigned int gaps = 0, overruns = 0;

	for (uint64_t round = 0; round < scaled(400, 100000); round++) {
		context("round %" PRIu64, round);
		if (round % 40 == 0)
			use_ring(4 + random_below(21), 201);
		rig_start(rig, (struct run){ .first = random_below(1ULL << 40),
					     .snapshot = round % 4 == 0 });
		for (unsigned int step = 0; step < 100; step++)
			take_random_step();
		rig_finish(rig);
		gaps += rig->run.gaps;
		overruns += rig->run.overruns;
	}
	CHECK(overruns > 0 && gaps > overruns);
}

TEST(tracing_resumes_once_the_reader_makes_room)
{
	uint64_t kept;

	use_ring(8, 2);
	rig_start(rig, (struct run){ .skid = NEVER });
	rig_produce(rig, 10 * rig->size);
	rig_serve(rig);
	CHECK(!rig->run.on);
	kept = rig->run.kept;
	rig_read(rig, NEVER);
	rig_serve(rig);
	rig_produce(rig, 100);
	rig_finish(rig);
	CHECK_EQ(rig->ring.head, round_up_to_16(kept + 2) + 100);
}

TEST(a_snapshot_keeps_all_but_the_regions_ahead)
{
	static const uint32_t cases[][2] = { { 4, 2 }, { 16, 2 }, { 24, 3 }, { 64, 8 } };

	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		uint64_t ahead = cases[n][1] * G;
		const struct run *run;

		use_ring(cases[n][0], 4);
		run = &rig->run;
		rig_start(rig, (struct run){ .skid = 100, .snapshot = true });
		while (run->produced < 3 * rig->size) {
			context("%u regions, at %" PRIu64, cases[n][0], run->produced);
			rig_produce(rig, 1 + random_below(2 * G));
			/* In the first lap there is no history to protect from the guard. */
			if (run->tail) {
				CHECK(rig->ring.guard - run->head <= ahead);
				CHECK(run->head - run->tail + 16 >= rig->size - ahead);
			}
			rig_check_bytes(rig, run->tail, run->head);
		}
		CHECK(run->tail > rig->size);
		rig_finish(rig);
		CHECK_EQ(run->gaps, 0);
	}
}

TEST(the_wake_interrupt_comes_at_the_first_region_end_from_its_position)
{
	/* The last three have only the reserve's interrupt. */
	static const uint64_t cases[][2] = {
		{ 1, G },	    { G, G }, { G + 1, 2 * G }, { 0, 6 * G }, { 6 * G + 1, 6 * G },
		{ 100 * G, 6 * G },
	};

	use_ring(8, 1);
	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		uint64_t stored = 0;

		rig_start(rig, (struct run){ .watermark = cases[n][0] });
		while (!rig->cpu.pmi)
			stored += cpu_store(&rig->cpu, rig->source, G);
		CHECK_EQ(stored, cases[n][1]);
		CHECK(!rig->cpu.stopped);
	}
}

/* In a fresh ring of four regions, whose guard ends at 3 G. */
static enum topa_end collect(uint64_t status, uint64_t index, uint64_t offset, bool stop_ranges)
{
	struct topa_pointer pointer = { rig->tables[0].physical, offset << 32 | index << 7 | 0x7f };

	return topa_ring_collect(&rig->ring, status, pointer, stop_ranges);
}

/* The head after a STOP whose last bytes are @ending, with an earlier PSB at 100. */
static uint64_t head_after_cut(uint64_t first, const char *ending)
{
	rig_start(rig, (struct run){ .first = first });
	memset(rig->ring.data, 0, rig->size);
	memcpy(rig->ring.data + 100, PSB, 16);
	memcpy(rig->ring.data + 3 * G - strlen(ending), ending, strlen(ending));
	rig->ring.guard = 3 * G;
	CHECK_EQ(collect(STATUS_STOPPED, 2, G, false), TOPA_END_GUARD);
	return rig->ring.head;
}

TEST(a_cut_keeps_what_precedes_the_last_whole_psb)
{
	use_ring(4, 1);
	CHECK_EQ(head_after_cut(0, ""), 100);
	CHECK_EQ(head_after_cut(0, PSB "\x02\x23"), 3 * G - 18);
	CHECK_EQ(head_after_cut(0, PSB "\x02\x23\x19\x01"), 3 * G - 20);
}

TEST(a_cut_never_moves_the_head_back)
{
	use_ring(4, 1);
	CHECK_EQ(head_after_cut(96, ""), 100);
	CHECK_EQ(head_after_cut(112, ""), 112);
}

TEST(a_payload_that_ends_like_a_psb_is_kept_whole)
{
	use_ring(4, 1);
	CHECK_EQ(head_after_cut(0, "\x2d\x02\x82" PSB "\x02\x23"), 3 * G - 18);
	CHECK_EQ(head_after_cut(0, "\x4d\x02\x82\x02\x82" PSB "\x02\x23"), 3 * G - 18);
}

TEST(a_psb_that_is_not_seen_to_end_does_not_count)
{
	use_ring(4, 1);
	for (size_t length = 1; length <= 17; length++) {
		char ending[] = "\xcd\x02\x82\x02\x82\x02\x82\x02\x82" PSB "\x02";

		context("%zu bytes from the PSB on", length);
		ending[9 + length] = '\0';
		CHECK_EQ(head_after_cut(0, ending), 100);
	}
}

TEST(a_psb_is_found_across_the_end_of_the_ring)
{
	use_ring(4, 1);
	for (uint64_t at = 4 * G - 18; at <= 4 * G; at++) {
		__u64 found = 0;

		memset(rig->ring.data, 0, rig->size);
		for (unsigned int n = 0; n < 16; n++)
			rig->ring.data[(at + n) % rig->size] = PSB[n];
		CHECK(topa_ring_last_psb(&rig->ring, 3 * G, 5 * G, &found));
		CHECK_EQ(found, at);
	}
}

TEST(an_ovf_ends_aligned_wraps_and_is_not_repeated)
{
	use_ring(4, 1);
	memset(rig->ring.data, 0xff, rig->size);
	topa_ring_init(&rig->ring, 8 * G - 1);
	CHECK_EQ(topa_ring_mark_gap(&rig->ring), 8 * G + 14);
	CHECK_EQ(topa_ring_mark_gap(&rig->ring), 8 * G + 14);
	CHECK_EQ(rig->ring.head, 8 * G + 16);
	CHECK(!memcmp(rig->ring.data + 4 * G - 2, "\xff\0", 2));
	CHECK(!memcmp(rig->ring.data, "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x02\xf3\xff", 17));
}

TEST(an_ovf_fits_behind_the_fullest_ring)
{
	use_ring(4, 2);
	for (uint64_t first = 14; first < 18; first++) {
		uint64_t guard = first < 16 ? 3 * G : 4 * G;
		struct topa_pointer pointer;

		rig_start(rig, (struct run){ .first = first, .skid = NEVER });
		rig_produce(rig, guard - 1 - round_up_to_16(first));
		rig_serve(rig);
		rig_close_gap(rig);
		CHECK_EQ(rig->ring.head, guard + 16);
		CHECK(!topa_ring_arm(&rig->ring, first, 0, &pointer));
		rig_finish(rig);
	}
}

TEST(each_way_of_ending_is_told_apart)
{
	static const struct {
		uint64_t status, index, offset;
		bool stop_ranges;
		enum topa_end end;
		uint64_t head;
	} cases[] = {
		{ 0x7, 1, 5, true, TOPA_END_DISABLED, G + 5 },
		{ 0, 2, G - 1, false, TOPA_END_DISABLED, 3 * G - 1 },
		{ STATUS_STOPPED, 1, 5, true, TOPA_END_STOP_RANGE, G + 5 },
		{ STATUS_STOPPED, 1, 5, false, TOPA_END_ERROR, 100 },
		{ STATUS_STOPPED, 2, G, true, TOPA_END_GUARD, 100 },
		{ STATUS_STOPPED, 2, G - 1, false, TOPA_END_GUARD, 100 },
		{ STATUS_STOPPED, 3, 0, false, TOPA_END_GUARD, 100 },
		{ STATUS_ERROR, 1, 5, false, TOPA_END_ERROR, 100 },
		{ STATUS_ERROR | STATUS_STOPPED, 2, G, true, TOPA_END_ERROR, 100 },
	};

	use_ring(4, 1);
	memcpy(rig->ring.data + 100, PSB, 16);
	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		context("case %zu", n);
		rig_start(rig, (struct run){});
		CHECK_EQ(collect(cases[n].status, cases[n].index, cases[n].offset,
				 cases[n].stop_ranges),
			 cases[n].end);
		CHECK_EQ(rig->ring.head, cases[n].head);
	}
}

TEST(an_implausible_pointer_is_an_error_and_publishes_nothing)
{
	/* Behind the head, past the guard, past the region, inside the END, past the table. */
	static const uint64_t cases[][2] = {
		{ 0, 0 }, { 3, 1 }, { 0, G + 1 },     { 0, 0xffffffff },
		{ 4, 1 }, { 5, 0 }, { 0x1ffffff, 0 },
	};
	struct topa_pointer foreign = { 0x1000, 0xff };

	use_ring(4, 1);
	memcpy(rig->ring.data + 100, PSB, 16);
	rig_start(rig, (struct run){ .first = 1 });
	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		context("case %zu", n);
		CHECK_EQ(collect(0, cases[n][0], cases[n][1], false), TOPA_END_ERROR);
	}
	CHECK_EQ(topa_ring_collect(&rig->ring, 0, foreign, false), TOPA_END_ERROR);
	CHECK_EQ(rig->ring.head, 16);
}

TEST(a_counters_delta_wraps_at_its_width)
{
	CHECK_EQ(topa_delta(1, 0, 1), 1);
	CHECK_EQ(topa_delta(7, 7, 8), 0);
	CHECK_EQ(topa_delta(0xfe, 0x01, 8), 3);
	CHECK_EQ(topa_delta(0x1234, 0x9933, 8), 0xff);
	CHECK_EQ(topa_delta(0xffffffff, 0, 32), 1);
	CHECK_EQ(topa_delta(0xfffffffffffff0, 0x10, 56), 0x20);
	CHECK_EQ(topa_delta(1, 0, 64), UINT64_MAX);
}
