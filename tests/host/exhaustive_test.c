// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Takes the code in topa/ through every state that a small ring can reach.
 *
 * The CPU writes a byte at a time, and after each the driver may or may not be
 * entered. That covers the timer, and a PMI at every delay, merged or lost. The
 * driver's decisions follow driver/writer.c. The judge knows where each byte
 * belongs by counting, and never asks topa/.
 *
 * The reader moves a byte at a time too, but only while output is off: the driver
 * looks at no other time, and an earlier move could only hide an overwrite.
 * States that differ by whole laps are taken to be the same.
 */
#include <setjmp.h>

#include "../../topa/ring.h"
#include "model.h"

#define MOST_REGIONS 8
#define NONE UINT64_MAX
#define UNTOUCHED 0xee

struct state {
	/* The ring, and the INT and STOP bits of its entries. */
	uint64_t head, guard, gap_end;
	uint8_t marked[3], bits[MOST_REGIONS];

	/* The driver. While it is entered, output is off and the task does not run. */
	bool running, loaded, entered, on, in_gap, holding, held;

	/* The CPU. */
	bool stopped;
	uint8_t index, offset;

	/* The judge. */
	bool owes_ovf, ends_in_ovf, had_pmi;
	uint32_t written;

	uint32_t tail;
};

_Static_assert(sizeof(struct state) == 56, "a state has no padding");

#include "search.h"

static struct state now;
static const char *move;

static uint32_t mode, region, size;
static __u64 entries[MOST_REGIONS + 1];
static const struct topa_table table = { entries, 0x7000 };
static struct topa_ring ring;

static jmp_buf next_state;
static const char *violations[32];

/* Shows each kind once. One fault has many effects, so the search goes on. */
static __noreturn void violation(const char *what)
{
	size_t n = 0;

	while (violations[n] && violations[n] != what)
		n++;
	if (!violations[n]) {
		printf("# violation at %s: %s (head %llu, tail %u, CPU at %u)\n", move, what,
		       ring.head, now.tail, now.written);
		search_print_path();
		violations[n] = what;
	}
	longjmp(next_state, 1);
}

#define REQUIRE(condition, otherwise) ((condition) ? (void)0 : violation(otherwise))

static void begin(const struct state *from, const char *name)
{
	now = *from;
	move = name;
	ring.head = now.head;
	ring.guard = now.guard;
	ring.gap_end = now.gap_end;
	for (size_t n = 0; n < ARRAY_SIZE(now.marked); n++)
		ring.marked[n] = now.marked[n];
	for (uint32_t n = 0; n < ring.chain.regions; n++)
		entries[n] = (entries[n] & ~(ENTRY_INT | ENTRY_STOP)) | now.bits[n];
}

static void end(void)
{
	uint32_t laps = now.tail >= 2 * size ? size : 0;

	REQUIRE(now.tail <= ring.head, "the tail passes the head");
	REQUIRE(!now.owes_ovf || now.in_gap || now.stopped, "a loss goes unreported");
	now.head = ring.head - laps;
	now.guard = ring.guard - laps;
	now.gap_end = ring.gap_end == ring.head ? now.head : NONE;
	now.tail -= laps;
	now.written -= now.on ? laps : now.written;
	for (size_t n = 0; n < ARRAY_SIZE(now.marked); n++)
		now.marked[n] = ring.marked[n];
	for (uint32_t n = 0; n < ring.chain.regions; n++)
		now.bits[n] = entries[n] & (ENTRY_INT | ENTRY_STOP);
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
	entry = entries[now.index];
	REQUIRE((entry & ENTRY_ADDRESS) / PAGE * region + now.offset == now.written % size,
		"a byte lands in the wrong place");
	REQUIRE(now.written < now.tail + size, "an unread byte is overwritten");
	now.written++;
	if (++now.offset < region)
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
	cpu_step_on(spelling == AT_NEXT_ENTRY ? spelling : AT_REGION_SIZE);
}

/* The driver */

static void close_gap(void)
{
	uint64_t head = ring.head, at;

	memset(ring.data, UNTOUCHED, size);
	at = topa_ring_mark_gap(&ring);
	for (uint64_t n = now.tail; n < head; n++)
		REQUIRE(ring.data[n % size] == UNTOUCHED, "an OVF overwrites an unread byte");
	REQUIRE(at + 2 == ring.head, "a gap is reported in the wrong place");
	REQUIRE(now.ends_in_ovf ? ring.head == head :
				  at == head && ring.data[at % size] == 0x02 &&
					  ring.data[(at + 1) % size] == 0xf3,
		"a gap has no OVF");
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

static void quiesce(struct ending ending)
{
	struct topa_pointer pointer = { table.physical,
					(uint64_t)now.offset << 32 | now.index << 7 | 0x7f };
	uint64_t status = ending.status | (now.stopped ? STATUS_STOPPED : 0), head = ring.head;
	bool cut = now.stopped || (status & STATUS_ERROR);
	/* How far the registers show that the CPU came. */
	uint64_t shown = now.written - (now.stopped && now.offset == region - 1);
	enum topa_end why;

	if (!now.on)
		return;
	memset(ring.data, 0, size);
	for (unsigned int n = 0; ending.psb != NONE && n < 16; n++)
		ring.data[(ending.psb + n) % size] = n % 2 ? 0x82 : 0x02;
	why = topa_ring_collect(&ring, status, pointer, ending.status == STATUS_STOPPED);
	now.owes_ovf |= cut || ring.head < now.written;
	now.in_gap = why == TOPA_END_GUARD || why == TOPA_END_ERROR;
	REQUIRE(now.in_gap || !now.owes_ovf, "a loss goes unreported");
	REQUIRE(!now.in_gap || status, "a gap is reported where nothing was lost");
	if (!now.in_gap)
		head = now.written;
	else if (ending.psb != NONE && ending.psb >= head && ending.psb + 18 <= shown)
		head = ending.psb;
	REQUIRE(ring.head == head, "the head is not the end of the whole packets");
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
	struct topa_pointer pointer;

	if (!topa_ring_arm(&ring, now.tail, ring.head + choice.watermark, &pointer))
		return false;
	REQUIRE(!now.owes_ovf, "a loss goes unreported");
	now.index = (uint32_t)pointer.mask >> 7;
	now.offset = pointer.mask >> 32;
	REQUIRE(pointer.base == table.physical && now.index < ring.chain.regions &&
			now.offset < region,
		"the registers raise an operational error");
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
	if (fresh)
		now.tail = ring.head;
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
	if (from.on && !from.stopped) {
		try_endings(&from, STATUS_STOPPED);
		try_endings(&from, STATUS_ERROR);
	}
}

static void expand(struct state from)
{
	if (!setjmp(next_state))
		try_moves(from);
}

static void explore(uint32_t regions, uint32_t region_shift)
{
	struct state first;

	region = 1U << region_shift;
	size = regions * region;
	context("%u regions of %u bytes", regions, region);
	/* An entry cannot name less than a page, so the CPU takes a page for a region. */
	ring = (struct topa_ring){ .chain = { &table, regions, 12 }, .data = malloc(size) };
	for (uint32_t n = 0; n < regions; n++)
		topa_chain_set_region(&ring.chain, n, n * PAGE);
	topa_chain_link(&ring.chain);
	ring.chain.region_shift = region_shift;
	topa_ring_init(&ring, size);
	first = (struct state){ ring.head, ring.guard, ring.gap_end, .tail = size };
	printf("# %u regions of %u bytes: %u states\n", regions, region,
	       search_all(&first, expand));
	free(ring.data);
	CHECK(!violations[0]);
}

static void explore_rings(uint32_t chosen)
{
	mode = chosen;
	explore(4, 3);
	if (scaled(false, true)) {
		explore(5, 3);
		explore(4, 4);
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
