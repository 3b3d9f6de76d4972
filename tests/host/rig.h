/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The model CPU, a ring from topa/, and the least of a driver and a reader. The
 * rig writes down in a flat array what the reader ought to get, from the bytes
 * that the CPU stored, and holds every head and every delivered byte against it.
 */
#ifndef IPT_RIG_H
#define IPT_RIG_H

#include "topa/ring.h"
#include "model.h"

#define NEVER UINT64_MAX

/* Odd, so that no two laps of a ring hold the same bytes. */
#define PSB_PERIOD 1009
#define SOURCE_SIZE (67 * PSB_PERIOD)

struct shape {
	uint32_t regions;
	uint32_t region_shift;
	uint64_t tables_top;
	uint64_t regions_top;
};

struct run {
	uint64_t first;
	/* Bytes from an INT to its handler. */
	uint64_t skid;
	uint64_t watermark;
	bool snapshot;

	uint64_t head;
	uint64_t tail;
	bool on;
	bool in_gap;
	uint64_t gap_end;
	uint64_t until_handler;
	/* Counts of the program's trace: all of it, and where this enable began. */
	uint64_t produced;
	uint64_t enabled_at;
	uint64_t stored;
	uint64_t kept;
	unsigned int gaps;
	unsigned int overruns;
};

struct rig {
	struct cpu cpu;
	struct topa_table *tables;
	struct topa_ring ring;
	uint64_t size;
	uint64_t region;
	uint8_t source[SOURCE_SIZE];
	uint8_t *truth;
	uint64_t truth_size;
	struct run run;
};

static inline uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* A run can publish up to @laps rings of trace. */
static inline struct rig *rig_create(struct shape shape, unsigned int laps)
{
	uint32_t tables = (shape.regions + 510) / 511;
	struct rig *rig = calloc(1, sizeof(*rig));

	CHECK(rig);
	rig->region = 1ULL << shape.region_shift;
	rig->size = shape.regions * rig->region;
	rig->cpu.tables = bank_create(shape.tables_top ?: 1ULL << 31, PAGE, tables);
	rig->cpu.regions = bank_create(shape.regions_top ?: 1ULL << 36, rig->region, shape.regions);
	rig->tables = calloc(tables, sizeof(*rig->tables));
	rig->truth_size = laps * rig->size;
	rig->truth = malloc(rig->truth_size);
	CHECK(rig->tables && rig->truth);
	for (uint32_t n = 0; n < tables; n++) {
		rig->tables[n].physical = bank_address(&rig->cpu.tables, n);
		rig->tables[n].entries = bank_find(&rig->cpu.tables, rig->tables[n].physical);
	}
	rig->ring.chain = (struct topa_chain){ .tables = rig->tables,
					       .regions = shape.regions,
					       .region_shift = shape.region_shift };
	rig->ring.data = rig->cpu.regions.bytes;
	for (unsigned int n = 0; n < SOURCE_SIZE; n++) {
		if (n % PSB_PERIOD < 16)
			rig->source[n] = n % PSB_PERIOD % 2 ? 0x82 : 0x02;
		else
			rig->source[n] = 4 + 2 * random_below(126);
	}
	return rig;
}

static inline void rig_destroy(struct rig *rig)
{
	free(rig->truth);
	free(rig->tables);
	free(rig->cpu.regions.bytes);
	free(rig->cpu.tables.bytes);
	free(rig);
}

static inline void rig_expect(struct rig *rig, const uint8_t *bytes, uint64_t count)
{
	struct run *run = &rig->run;

	CHECK(run->head - run->first + count <= rig->truth_size);
	memcpy(rig->truth + (run->head - run->first), bytes, count);
	run->head += count;
}

/* Expects PADs, until @ahead more bytes would end at a multiple of 16. */
static inline void rig_expect_pads(struct rig *rig, uint64_t ahead)
{
	static const uint8_t pads[16];

	rig_expect(rig, pads, -(rig->run.head + ahead) % 16);
}

/* Of output that a STOP cut, only what precedes a PSB that is seen to end is safe. */
static inline uint64_t rig_safe_bytes(const struct run *run)
{
	uint64_t psb;

	if (run->stored < 18)
		return 0;
	psb = (run->enabled_at + run->stored - 18) / PSB_PERIOD * PSB_PERIOD;
	return psb > run->enabled_at ? psb - run->enabled_at : 0;
}

static inline void rig_disable(struct rig *rig)
{
	struct topa_pointer pointer = { rig->cpu.table, cpu_mask_ptrs(&rig->cpu) };
	bool cut = rig->cpu.stopped;
	struct run *run = &rig->run;
	uint64_t keep;

	if (!run->on)
		return;
	run->on = false;
	CHECK_EQ(topa_ring_collect(&rig->ring, cut ? STATUS_STOPPED : 0, pointer, false),
		 cut ? TOPA_END_GUARD : TOPA_END_DISABLED);
	keep = cut ? rig_safe_bytes(run) : run->stored;
	for (uint64_t done = 0, count; done < keep; done += count) {
		uint64_t at = (run->enabled_at + done) % SOURCE_SIZE;

		count = least(keep - done, SOURCE_SIZE - at);
		rig_expect(rig, rig->source + at, count);
	}
	CHECK_EQ(rig->ring.head, run->head);
	run->kept += keep;
	run->overruns += cut;
	run->in_gap = cut;
}

static inline void rig_close_gap(struct rig *rig)
{
	struct run *run = &rig->run;

	if (!run->in_gap)
		return;
	if (!run->gaps || run->gap_end != run->head) {
		rig_expect_pads(rig, 2);
		rig_expect(rig, (const uint8_t *)"\x02\xf3", 2);
	}
	CHECK_EQ(topa_ring_mark_gap(&rig->ring), run->head - 2);
	CHECK_EQ(rig->ring.head, run->head);
	CHECK(run->head - run->tail <= rig->size);
	run->gap_end = run->head;
	run->gaps++;
	run->in_gap = false;
}

/* What a driver does at an interrupt or a timer tick. */
static inline void rig_serve(struct rig *rig)
{
	struct run *run = &rig->run;
	struct topa_pointer pointer;

	rig_disable(rig);
	if (run->snapshot) {
		rig_close_gap(rig);
		run->tail = topa_ring_snapshot_tail(&rig->ring, run->tail);
	} else if (topa_ring_room(&rig->ring, run->head, run->tail) <
		   (run->in_gap ? rig->region : 1)) {
		run->in_gap = true;
		return;
	}
	rig_close_gap(rig);
	CHECK(topa_ring_arm(&rig->ring, run->tail, run->head + run->watermark, &pointer));
	cpu_enable(&rig->cpu, pointer.base, pointer.mask);
	run->on = true;
	run->enabled_at = run->produced;
	run->stored = 0;
	run->until_handler = NEVER;
}

/* @run has its first four fields set. */
static inline void rig_start(struct rig *rig, struct run run)
{
	const struct topa_chain *chain = &rig->ring.chain;

	for (uint32_t n = 0; n < chain->regions; n++)
		topa_chain_set_region(chain, n, bank_address(&rig->cpu.regions, n));
	topa_chain_link(chain);
	topa_ring_init(&rig->ring, run.first);
	run.head = run.first;
	run.tail = run.first;
	rig->run = run;
	rig_expect_pads(rig, 0);
	rig_serve(rig);
	CHECK_EQ(rig->ring.head, rig->run.head);
}

static inline void rig_produce(struct rig *rig, uint64_t count)
{
	struct run *run = &rig->run;
	uint64_t end = run->produced + count;

	while (run->produced < end && run->on && !rig->cpu.stopped) {
		uint64_t at = run->produced % SOURCE_SIZE;
		uint64_t step = least(end - run->produced, SOURCE_SIZE - at);

		step = cpu_store(&rig->cpu, rig->source + at, least(step, run->until_handler));
		run->produced += step;
		run->stored += step;
		/* No unread byte is overwritten, and an OVF with its PADs still fits. */
		CHECK(run->head + run->stored + 16 <= run->tail + rig->size);
		if (run->until_handler != NEVER)
			run->until_handler -= step;
		else if (rig->cpu.pmi)
			run->until_handler = run->skid;
		rig->cpu.pmi = false;
		if (!run->until_handler)
			rig_serve(rig);
	}
	run->produced = end;
}

static inline void rig_check_bytes(const struct rig *rig, uint64_t from, uint64_t to)
{
	for (uint64_t count; from < to; from += count) {
		const uint8_t *expected = rig->truth + (from - rig->run.first);

		count = least(to - from, rig->size - from % rig->size);
		CHECK(!memcmp(rig->ring.data + from % rig->size, expected, count));
	}
}

static inline void rig_read(struct rig *rig, uint64_t count)
{
	struct run *run = &rig->run;

	count = least(count, run->head - run->tail);
	rig_check_bytes(rig, run->tail, run->tail + count);
	run->tail += count;
}

/* Stops and drains the ring. Whatever is missing then must have been reported. */
static inline void rig_finish(struct rig *rig)
{
	rig_disable(rig);
	rig_close_gap(rig);
	rig_read(rig, NEVER);
	CHECK(rig->run.kept == rig->run.produced || rig->run.gaps);
}

#endif
