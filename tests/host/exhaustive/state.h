/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One state of the exhaustive check, and how it is put into the writer and taken out. */
#ifndef IPT_EXHAUSTIVE_STATE_H
#define IPT_EXHAUSTIVE_STATE_H

#include <setjmp.h>

#include "../kernel.h"
#include "driver/ring/writer.h"
#include "../model.h"

#define MOST_REGIONS 6
#define NONE UINT64_MAX
#define UNTOUCHED 0xee
#define LARGEST_RING 128
#define EVENTS 8
/* A single-entry part interrupts up to 512 bytes early, which is this much of 4 KiB. */
#define MARGIN (region / 8)
/* The bits OS and User of IA32_RTIT_CTL. */
#define CTL_PRIVILEGE_LEVELS 0xc

struct state {
	/* The ring, the INT and STOP bits of its entries, and the region in the window. */
	uint16_t head, guard, wake, armed_offset;
	uint8_t armed_index;
	bool is_armed, ends_in_gap;
	uint8_t marked[3], bits[MOST_REGIONS], shown;

	/* The rest of the writer, and the state that it has published. */
	bool running, attached, output_on, needs_psb, holding, gap_needs_unit;
	uint8_t gap_cause, published;

	/* While the driver is entered, output is off and the task does not run. */
	bool entered, held;

	/* The CPU. */
	bool on, stopped, had_pmi, in_vmx, cut_by_vmx;
	uint8_t index, offset;

	/* The judge. */
	bool owes_ovf, ends_in_ovf, in_gap, owes_psb, run_has_gap;
	uint8_t unread_events;
	uint16_t written, tail;
};

_Static_assert(sizeof(struct state) % 8 == 0, "the search hashes a state in whole words");

#include "../search.h"

/* One search. */
struct setting {
	uint32_t mode;
	uint32_t regions;
	uint32_t region_shift;
	bool single_entry;
	bool whole_cpu;
	/* The second kind of search, in which the event ring fills. */
	bool eventful;
};

static struct setting setting;
static uint32_t region, size;

static struct state now;
static const char *move;

static __u64 entries[MOST_REGIONS + 1];
static __u64 window_entries[2];
static const struct topa_table table = { entries, 0x7000 }, window = { window_entries, 0x9000 };
/* Between two moves, the ring's bytes are these. */
static uint8_t data[LARGEST_RING], untouched[LARGEST_RING];
static struct ipt_event records[EVENTS];
static struct ipt_status status;
static struct ipt_reader reader;
static struct ipt_unit unit;
static struct ipt_writer writer;

/* How output ends, apart from the driver's own doing and the guard. */
struct ending {
	uint64_t status;
	/* The last PSB that the CPU began, or the remains of an older one. */
	uint64_t psb;
};

/* What lasts only for one move. */
static struct {
	struct ending ending;
	/* The judge has accounted for the trace, the events and the gaps up to these. */
	uint64_t position, events, gaps;
	/* The first event that the reader has not taken. */
	uint64_t event_tail;
	bool named_task, woke_reader;
	uint32_t first_published;
} seen;

static jmp_buf next_state;
static const char *violations[48];

/*
 * Shows each kind once. One fault has many effects, so the search goes on, unless this is the one
 * that tests/host/mutants.sh waits for.
 */
static __noreturn void violation(const char *what)
{
	const char *awaited = getenv("IPT_AWAITED_VIOLATION");
	size_t n = 0;

	while (violations[n] && violations[n] != what)
		n++;
	if (!violations[n]) {
		printf("# violated at %s: %s (head %llu, tail %u, CPU at %u)\n", move, what,
		       writer.ring.head, now.tail, now.written);
		search_print_path();
		violations[n] = what;
	}
	if (awaited && !strcmp(awaited, what))
		FAIL("%s", what);
	memcpy(data, untouched, size);
	longjmp(next_state, 1);
}

#define REQUIRE(condition, otherwise) ((condition) ? (void)0 : violation(otherwise))

bool warn_if(bool condition)
{
	REQUIRE(!condition, "the driver warns");
	return false;
}

u64 rdtsc(void)
{
	return 0;
}

static struct topa_pointer pointer_at(uint64_t index, uint64_t offset)
{
	return (struct topa_pointer){ setting.single_entry ? window.physical : table.physical,
				      offset << 32 | index << 7 | 0x7f };
}

static void restore_ring(struct topa_ring *ring)
{
	ring->head = now.head;
	ring->guard = now.guard;
	ring->gap_end = now.ends_in_gap ? now.head : NONE;
	ring->is_armed = now.is_armed;
	ring->wake = now.wake;
	ring->pointer = pointer_at(now.armed_index, now.armed_offset);
	for (size_t n = 0; n < ARRAY_SIZE(now.marked); n++)
		ring->marked[n] = now.marked[n];
	for (uint32_t n = 0; n < setting.regions; n++)
		entries[n] = (entries[n] & ~(ENTRY_INT | ENTRY_STOP)) | now.bits[n];
	window_entries[0] = (uint64_t)now.shown * PAGE | ENTRY_INT | ENTRY_STOP;
}

static void save_ring(const struct topa_ring *ring, uint32_t laps)
{
	now.head = ring->head - laps;
	/* Otherwise the next enable places the guard without looking at the old one. */
	now.guard = now.on || ring->is_armed ? ring->guard - laps : 0;
	now.ends_in_gap = ring->gap_end == ring->head;
	now.is_armed = ring->is_armed;
	now.wake = ring->is_armed && ring->wake ? ring->wake - laps : 0;
	now.armed_index = ring->is_armed ? (uint32_t)ring->pointer.mask >> 7 : 0;
	now.armed_offset = ring->is_armed ? ring->pointer.mask >> 32 : 0;
	for (size_t n = 0; n < ARRAY_SIZE(now.marked); n++)
		now.marked[n] = ring->marked[n];
	for (uint32_t n = 0; n < setting.regions; n++)
		now.bits[n] = entries[n] & (ENTRY_INT | ENTRY_STOP);
	now.shown = now.on ? window_entries[0] / PAGE : 0;
}

static void begin(const struct state *from, const char *name)
{
	now = *from;
	move = name;
	restore_ring(&writer.ring);
	writer.unit = now.attached ? &unit : NULL;
	writer.running = now.running;
	writer.output_on = now.output_on;
	writer.needs_psb = now.needs_psb;
	writer.holding = now.holding;
	writer.gap_needs_unit = now.gap_needs_unit;
	writer.gap_cause = now.gap_cause;
	writer.readable_end = 0;
	/* The writer's copy of a reader's tail is taken to be as stale as it can be. */
	writer.tail = setting.mode == IPT_MODE_SNAPSHOT ? now.tail : now.head - size;
	writer.events.tail = 0;
	writer.events.head = now.unread_events;
	reader = (struct ipt_reader){ .tail = now.tail };
	status = (struct ipt_status){
		.state = now.published,
		.event_count = EVENTS,
		.head = now.head,
		.oldest = writer.tail,
		.event_head = now.unread_events,
		.run_gaps = now.run_has_gap,
	};
	seen = (typeof(seen)){
		.ending.psb = NONE,
		.position = now.head,
		.events = now.unread_events,
		.first_published = now.published,
	};
}

static void check_published(void)
{
	bool is_pause = now.in_gap || writer.holding;

	REQUIRE(now.tail <= writer.ring.head, "the tail passes the head");
	REQUIRE(!now.owes_ovf || now.in_gap || now.stopped || now.cut_by_vmx,
		"a loss goes unreported");
	REQUIRE(now.on || status.head == writer.ring.head, "trace is left unpublished");
	REQUIRE(!!status.run_gaps == now.run_has_gap, "a run's gaps are counted wrongly");
	if (writer.running)
		REQUIRE(status.state == (is_pause ? IPT_STATE_PAUSED : IPT_STATE_RUNNING),
			"the published state is wrong");
	else
		REQUIRE(status.state == IPT_STATE_STOPPED && !is_pause,
			"a gap or a hold outlasts the stop");
	REQUIRE(seen.woke_reader || status.state == seen.first_published ||
			seen.first_published == IPT_STATE_STOPPED,
		"a pause, its end or a stop wakes nobody");
}

static void end(void)
{
	uint32_t laps = now.tail >= 2 * size ? size : 0;

	check_published();
	save_ring(&writer.ring, laps);
	now.running = writer.running;
	now.attached = writer.unit;
	now.output_on = writer.output_on;
	now.needs_psb = writer.needs_psb;
	now.holding = writer.holding;
	now.gap_needs_unit = writer.gap_needs_unit;
	/* The writer only ever asks whether there is a cause, so all are alike from here on. */
	now.gap_cause = writer.gap_cause ? IPT_GAP_RING_FULL : 0;
	now.published = status.state;
	now.held &= writer.holding;
	/* A snapshot has no next run, and would only have twice the states for this. */
	now.run_has_gap &= setting.mode != IPT_MODE_SNAPSHOT;
	now.unread_events = setting.eventful && setting.mode != IPT_MODE_SNAPSHOT ?
				    status.event_head - seen.event_tail :
				    0;
	now.tail -= laps;
	now.written -= now.on ? laps : now.written;
	search_add(&now, move);
}

#endif
