// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Takes the code in topa/ through every state that a small ring can reach.
 *
 * The CPU writes a byte at a time, and after each the driver may or may not be
 * entered. That covers the timer, and a PMI at every delay, merged or lost. The
 * driver's decisions follow driver/ring/writer.c. The judge knows where each byte
 * belongs by counting, and never asks topa/.
 *
 * The reader moves a byte at a time too, but only while output is off: the driver
 * looks at no other time, and an earlier move could only hide an overwrite.
 * States that differ by whole laps are taken to be the same.
 */
#include <setjmp.h>

#include "topa/ring.h"
#include "model.h"

#define MOST_REGIONS 6
#define NONE UINT64_MAX
#define UNTOUCHED 0xee
#define LARGEST_RING 128
/* A single-entry part interrupts up to 512 bytes early, which is this much of 4 KiB. */
#define MARGIN (region / 8)

struct state {
	/* What the ring remembers of its last arming. */
	uint32_t wake;
	uint16_t armed_offset;
	uint8_t armed_index;
	bool is_armed;

	/* The ring, the INT and STOP bits of its entries, and the region in the window. */
	uint64_t head, guard, gap_end;
	uint8_t marked[3], bits[MOST_REGIONS], shown;

	/* The driver. While it is entered, output is off and the task does not run. */
	bool running, loaded, entered, on, in_gap, holding, held;

	/* The CPU. */
	bool stopped;
	uint8_t index;
	bool had_pmi;
	uint16_t offset;

	/* The judge. */
	bool owes_ovf, ends_in_ovf;
	uint32_t written;

	uint32_t tail;
};

_Static_assert(sizeof(struct state) == 64, "a state has no padding");

#include "search.h"

static struct state now;
static const char *move;

static uint32_t mode, region, size;
static __u64 entries[MOST_REGIONS + 1];
static __u64 window_entries[2];
static const struct topa_table table = { entries, 0x7000 }, window = { window_entries, 0x9000 };
static struct topa_ring ring;
/* Between two moves, the ring's bytes are these. */
static uint8_t data[LARGEST_RING], untouched[LARGEST_RING];

static jmp_buf next_state;
static const char *violations[32];

/* Shows each kind once. One fault has many effects, so the search goes on. */
static __noreturn void violation(const char *what)
{
	size_t n = 0;

	while (violations[n] && violations[n] != what)
		n++;
	if (!violations[n]) {
		printf("# violated at %s: %s (head %llu, tail %u, CPU at %u)\n", move, what,
		       ring.head, now.tail, now.written);
		search_print_path();
		violations[n] = what;
	}
	memcpy(data, untouched, size);
	longjmp(next_state, 1);
}

#define REQUIRE(condition, otherwise) ((condition) ? (void)0 : violation(otherwise))

static struct topa_pointer pointer_at(uint64_t index, uint64_t offset)
{
	return (struct topa_pointer){ (ring.chain.window ?: &table)->physical,
				      offset << 32 | index << 7 | 0x7f };
}

static void begin(const struct state *from, const char *name)
{
	now = *from;
	move = name;
	ring.head = now.head;
	ring.guard = now.guard;
	ring.gap_end = now.gap_end;
	ring.is_armed = now.is_armed;
	ring.wake = now.wake;
	ring.pointer = pointer_at(now.armed_index, now.armed_offset);
	for (size_t n = 0; n < ARRAY_SIZE(now.marked); n++)
		ring.marked[n] = now.marked[n];
	for (uint32_t n = 0; n < ring.chain.regions; n++)
		entries[n] = (entries[n] & ~(ENTRY_INT | ENTRY_STOP)) | now.bits[n];
	window_entries[0] = (uint64_t)now.shown * PAGE | ENTRY_INT | ENTRY_STOP;
}

static void end(void)
{
	uint32_t laps = now.tail >= 2 * size ? size : 0;

	REQUIRE(now.tail <= ring.head, "the tail passes the head");
	REQUIRE(!now.owes_ovf || now.in_gap || now.stopped, "a loss goes unreported");
	now.head = ring.head - laps;
	now.guard = ring.guard - laps;
	now.gap_end = ring.gap_end == ring.head ? now.head : NONE;
	now.is_armed = ring.is_armed;
	now.wake = ring.is_armed && ring.wake ? ring.wake - laps : 0;
	now.armed_index = ring.is_armed ? (uint32_t)ring.pointer.mask >> 7 : 0;
	now.armed_offset = ring.is_armed ? ring.pointer.mask >> 32 : 0;
	now.tail -= laps;
	now.written -= now.on ? laps : now.written;
	for (size_t n = 0; n < ARRAY_SIZE(now.marked); n++)
		now.marked[n] = ring.marked[n];
	for (uint32_t n = 0; n < ring.chain.regions; n++)
		now.bits[n] = entries[n] & (ENTRY_INT | ENTRY_STOP);
	now.shown = now.on ? window_entries[0] / PAGE : 0;
	search_add(&now, move);
}

/* The CPU */

static void cpu_step_on(enum spelling spelling)
{
	if (spelling != AT_REGION_SIZE && now.offset == region) {
		now.index++;
		now.offset = 0;
	}
	if (spelling == PAST_END_ENTRY && (entries[now.index] & ENTRY_END)) {
		CHECK_EQ(entries[now.index] & ENTRY_ADDRESS, table.physical);
		now.index = 0;
	}
}

static void cpu_write(enum spelling spelling)
{
	uint64_t entry;

	cpu_step_on(PAST_END_ENTRY);
	entry = ring.chain.window ? window_entries[0] : entries[now.index];
	REQUIRE((entry & ENTRY_ADDRESS) / PAGE * region + now.offset == now.written % size,
		"a byte lands in the wrong place");
	now.written++;
	now.offset++;
	REQUIRE(now.written <= now.tail + size, "an unread byte is overwritten");
	now.had_pmi |= ring.chain.window && now.offset == region - MARGIN;
	if (now.offset < region)
		return;
	if (!(entry & ENTRY_STOP)) {
		now.had_pmi |= !!(entry & ENTRY_INT);
		cpu_step_on(spelling);
		return;
	}
	REQUIRE(entry & ENTRY_INT, "output stops without a PMI");
	REQUIRE(now.had_pmi || now.holding, "no PMI comes before the STOP");
	now.stopped = true;
	now.owes_ovf = true;
	/* The manuals have a STOP leave the offset on the last byte, or behind it. */
	now.offset -= spelling == PAST_END_ENTRY;
	cpu_step_on(spelling == AT_NEXT_ENTRY && !ring.chain.window ? spelling : AT_REGION_SIZE);
}

/* The driver */

static void take_byte(uint64_t position, uint8_t expected, const char *otherwise)
{
	REQUIRE(data[position % size] == expected, otherwise);
	data[position % size] = UNTOUCHED;
}

/* topa/ has moved the head on from @from, by PADs up to @to, and has written nothing else. */
static void take_pads(uint64_t from, uint64_t to)
{
	static const uint8_t pads[LARGEST_RING];

	REQUIRE(ring.head <= now.tail + size, "the driver overwrites an unread byte");
	REQUIRE(!memcmp(data + from % size, pads, to - from),
		"a byte that nobody wrote is published");
	memset(data + from % size, UNTOUCHED, to - from);
	REQUIRE(!memcmp(data, untouched, size), "the driver writes outside what it publishes");
	now.ends_in_ovf &= from == to;
}

static void take_padding(uint64_t from, uint64_t to)
{
	REQUIRE(to - from <= (ring.chain.window ? MARGIN : 0),
		"the head is not the end of the whole packets");
	take_pads(from, to);
}

/* Whatever the PSB period, a single-entry part must get a whole region for its next try. */
static void take_overrun_region(uint64_t from)
{
	REQUIRE(ring.head == (from % region > 2 ? from - from % region + region - 2 : from),
		"an overrun leaves only part of a region");
	take_pads(from, ring.head);
}

static void close_gap(void)
{
	uint64_t head = ring.head, at = topa_ring_mark_gap(&ring);

	REQUIRE(at + 2 == ring.head, "a gap is reported in the wrong place");
	if (!now.ends_in_ovf || ring.head != head) {
		take_byte(at, 0x02, "a gap has no OVF");
		take_byte(at + 1, 0xf3, "a gap has no OVF");
		take_padding(head, at);
	}
	now.ends_in_ovf = true;
	now.owes_ovf = false;
	now.in_gap = false;
}

static void stop(void)
{
	if (now.in_gap)
		close_gap();
	now.running = false;
	now.holding = false;
	now.held = false;
}

/* How output can end, apart from the driver's own doing and the guard. */
struct ending {
	uint64_t status;
	/* The last PSB that the CPU began, or the remains of an older one. */
	uint64_t psb;
};

static void paint_psb(uint64_t position)
{
	for (unsigned int n = 0; position != NONE && n < 16; n++)
		data[(position + n) % size] = n % 2 ? 0x82 : 0x02;
}

/* What topa/ has written over it stays, to be judged. */
static void wipe_psb(uint64_t position)
{
	for (unsigned int n = 0; position != NONE && n < 16; n++)
		if (data[(position + n) % size] == (n % 2 ? 0x82 : 0x02))
			data[(position + n) % size] = UNTOUCHED;
}

static void quiesce(struct ending ending)
{
	struct topa_pointer pointer = pointer_at(now.index, now.offset);
	uint64_t status = ending.status | (now.stopped ? STATUS_STOPPED : 0), head = ring.head;
	bool cut = now.stopped || (status & STATUS_ERROR);
	/* How far the registers show that the CPU came. */
	uint64_t shown = now.written - (now.stopped && now.offset == region - 1);
	enum topa_end why;

	if (!now.on)
		return;
	paint_psb(ending.psb);
	why = topa_ring_collect(&ring, status, pointer, ending.status == STATUS_STOPPED);
	wipe_psb(ending.psb);
	now.owes_ovf |= cut || ring.head < now.written;
	now.in_gap = why == TOPA_END_GUARD || why == TOPA_END_ERROR;
	REQUIRE(now.in_gap || !now.owes_ovf, "a loss goes unreported");
	REQUIRE(!now.in_gap || status, "a gap is reported where nothing was lost");
	if (!now.in_gap)
		head = now.written;
	else if (ending.psb != NONE && ending.psb >= head && ending.psb + 18 <= shown)
		head = ending.psb;
	if (why == TOPA_END_GUARD && ring.chain.window)
		take_overrun_region(head);
	else
		take_padding(head, ring.head);
	now.ends_in_ovf &= ring.head == now.head;
	now.on = false;
	now.stopped = false;
	now.index = 0;
	now.offset = 0;
	now.had_pmi = false;
	if (why == TOPA_END_STOP_RANGE || why == TOPA_END_ERROR)
		stop();
}

/* What the driver's moves leave to chance. */
struct choice {
	uint32_t watermark;
	/* Whether a hold comes before the task's next instruction. */
	bool holds_at_once;
};

static bool enable(struct choice choice)
{
	uint64_t head = ring.head;
	struct topa_pointer pointer;
	bool armed = topa_ring_arm(&ring, now.tail, head + choice.watermark, &pointer);

	take_padding(head, ring.head);
	if (!armed)
		return false;
	REQUIRE(!now.owes_ovf, "a loss goes unreported");
	now.index = (uint32_t)pointer.mask >> 7;
	now.offset = pointer.mask >> 32;
	REQUIRE(pointer.base == (ring.chain.window ?: &table)->physical && now.offset < region &&
			now.index < (ring.chain.window ? 1 : ring.chain.regions),
		"the registers raise an operational error");
	REQUIRE(!ring.chain.window || ((window_entries[0] % PAGE) == (ENTRY_INT | ENTRY_STOP) &&
				       window_entries[1] == (window.physical | ENTRY_END)),
		"the window is not one region with INT and STOP");
	now.written = ring.head;
	now.on = true;
	return true;
}

static void move_snapshot_tail(void)
{
	uint64_t tail = topa_ring_snapshot_tail(&ring, now.tail);

	REQUIRE(tail == now.tail || (tail > now.tail && ring.head - tail + 2 >= size - 2 * region),
		"a snapshot holds less history than is promised");
	now.tail = tail;
}

static void lack_room(struct choice choice)
{
	REQUIRE(now.tail < ring.head, "output stays off with an empty ring");
	if (!now.loaded)
		return;
	if (mode == IPT_MODE_STREAM) {
		now.in_gap = true;
		return;
	}
	now.holding = true;
	now.held |= choice.holds_at_once;
	if (!now.held && !now.in_gap && !enable(choice))
		now.in_gap = true;
}

static void proceed(struct choice choice)
{
	while (now.running) {
		bool paused = now.in_gap || now.holding;

		if (mode == IPT_MODE_SNAPSHOT) {
			move_snapshot_tail();
		} else if (topa_ring_room(&ring, ring.head, now.tail) < (paused ? region : 1)) {
			lack_room(choice);
			return;
		}
		if (!paused) {
			REQUIRE(!now.loaded || enable(choice), "there is room, but no guard");
			return;
		}
		if (now.in_gap)
			close_gap();
		now.holding = false;
		now.held = false;
	}
}

/* The moves */

static void try_leaving_driver(const struct state *from)
{
	for (uint32_t n = 0; n < (mode == IPT_MODE_LOSSLESS ? 4 : 2); n++) {
		begin(from, "the driver's return");
		proceed((struct choice){ n & 1 ? region + 1 : 0, n & 2 });
		now.entered = false;
		end();
	}
	begin(from, "a switch");
	now.loaded = !now.loaded;
	now.entered = now.loaded;
	end();

	begin(from, "a stop");
	stop();
	now.entered = false;
	end();
}

static void try_driver(const struct state *from, struct ending ending)
{
	begin(from, ending.status ? "a stop range or an error" : "the driver's entry");
	quiesce(ending);
	now.entered = true;
	end();
}

static void try_endings(const struct state *from, uint64_t status)
{
	try_driver(from, (struct ending){ status, NONE });
	if (!from->stopped && status != STATUS_ERROR)
		return;
	for (uint64_t psb = from->head - 1; psb + 16 <= from->written; psb++)
		try_driver(from, (struct ending){ status, psb });
}

static void try_task(const struct state *from)
{
	bool fills_region = from->offset == region - 1;

	if (!from->loaded || from->held || from->stopped)
		return;
	for (enum spelling spelling = 0; spelling < (fills_region ? SPELLINGS : 1); spelling++) {
		begin(from, "a byte of trace");
		if (now.on)
			cpu_write(spelling);
		else
			now.owes_ovf = true;
		end();
	}
}

static void try_start(const struct state *from, bool fresh)
{
	begin(from, "a start");
	now.running = true;
	now.entered = true;
	if (fresh) {
		topa_ring_forget_gap(&ring);
		now.tail = ring.head;
		now.ends_in_ovf = false;
	}
	end();
}

static __attribute__((noinline)) void try_moves(struct state from)
{
	if (!from.on && from.tail < from.head && mode != IPT_MODE_SNAPSHOT) {
		begin(&from, "a byte read");
		now.tail++;
		end();
	}
	if (from.entered) {
		try_leaving_driver(&from);
		return;
	}
	if (!from.running) {
		try_start(&from, false);
		try_start(&from, true);
		return;
	}
	try_task(&from);
	try_endings(&from, 0);
	if (from.on)
		try_endings(&from, STATUS_STOPPED);
	if (from.on && !from.stopped)
		try_endings(&from, STATUS_ERROR);
}

static void expand(struct state from)
{
	if (!setjmp(next_state))
		try_moves(from);
}

static void explore(uint32_t regions, uint32_t region_shift, const struct topa_table *single)
{
	struct state first;

	region = 1U << region_shift;
	size = regions * region;
	context("%u regions of %u bytes", regions, region);
	/* An entry cannot name less than a page, so the CPU takes a page for a region. */
	ring = (struct topa_ring){ .chain = { &table, regions, 12, single }, .data = data };
	memset(data, UNTOUCHED, size);
	memset(untouched, UNTOUCHED, size);
	for (uint32_t n = 0; n < regions; n++)
		topa_chain_set_region(&ring.chain, n, n * PAGE);
	topa_chain_link(&ring.chain);
	ring.chain.region_shift = region_shift;
	topa_ring_init(&ring, size);
	first = (struct state){ .head = ring.head, ring.guard, ring.gap_end, .tail = size };
	printf("# %u regions of %u bytes: %u states\n", regions, region,
	       search_all(&first, expand));
	CHECK(!violations[0]);
}

static void explore_rings(uint32_t chosen)
{
	mode = chosen;
	explore(4, 3, NULL);
	if (scaled(false, true)) {
		explore(5, 3, NULL);
		explore(4, 4, NULL);
	}
}

TEST(no_state_of_a_stream_breaks_the_promise)
{
	explore_rings(IPT_MODE_STREAM);
}

TEST(no_state_of_a_lossless_ring_breaks_the_promise)
{
	explore_rings(IPT_MODE_LOSSLESS);
}

TEST(no_state_of_a_snapshot_breaks_the_promise)
{
	explore_rings(IPT_MODE_SNAPSHOT);
}

/* Lossless mode is refused on such a CPU. A smaller region could not hold a PSB. */
TEST(no_state_with_single_entry_tables_breaks_the_promise)
{
	mode = IPT_MODE_STREAM;
	explore(4, 5, &window);
	mode = IPT_MODE_SNAPSHOT;
	explore(4, 5, &window);
}
