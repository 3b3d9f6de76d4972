/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * 64-bit positions on a ToPA chain, and the guard that keeps them exact.
 *
 * The output registers have no lap count, and interrupts can be late, merged or
 * lost. So output always runs towards a STOP entry, the guard, that ends less
 * than one lap past the head and short of the unread bytes. The distance from
 * the old offset to the new one is then the number of bytes written.
 *
 * On a CPU with single-entry tables, the guard is always the head's own region.
 * Its interrupt comes early, and what is left of the region then is filled with
 * PAD packets here, which moves the head. So is what is left after an overrun.
 *
 * Nothing here may be called while TraceEn is set, apart from the functions
 * that take a const ring.
 */
#ifndef TOPA_RING_H
#define TOPA_RING_H

#include "table.h"

#define TOPA_STATUS_ERROR TOPA_BIT(4)
#define TOPA_STATUS_STOPPED TOPA_BIT(5)
#define TOPA_STATUS_PEND_PMI TOPA_BIT(7)

#define TOPA_OVF_SIZE 2
#define TOPA_PSB_SIZE 16

struct topa_ring {
	struct topa_chain chain;
	/* The regions, one after the other. */
	__u8 *data;
	/* The end of the trace, always between two packets. */
	__u64 head;
	/* The position at which the STOP entry's region ends. */
	__u64 guard;
	/* The position just behind the latest OVF of topa_ring_mark_gap(). */
	__u64 gap_end;
	/* The entries that have INT set, and perhaps STOP. */
	__u32 marked[3];
	/*
	 * Whether the head is still in the region for which those were marked. If so,
	 * these are its registers, and the end of the region that wakes the reader, or 0.
	 */
	bool is_armed;
	struct topa_pointer pointer;
	__u64 wake;
};

/* Why output ended. */
enum topa_end {
	TOPA_END_DISABLED,
	TOPA_END_STOP_RANGE,
	/* After these two, bytes are missing behind the head. */
	TOPA_END_GUARD,
	TOPA_END_ERROR,
};

/*
 * A single-entry part interrupts at most 512 bytes from the end of its region.
 * That is an eighth of the smallest one, and stays so for a model's smaller ones.
 */
static inline __u64 topa_early_margin(__u64 region_size)
{
	return topa_min(512, region_size / 8);
}

static inline __u64 topa_ring_offset(const struct topa_ring *ring, __u64 position)
{
	return position % topa_ring_size(&ring->chain);
}

/* The caller has set chain and data. @head is any position below 2^63. */
void topa_ring_init(struct topa_ring *ring, __u64 head);

/*
 * How many bytes fit behind @head before output enters the reserve, which is
 * the guard's own region, if the reader is at @tail.
 */
__u64 topa_ring_room(const struct topa_ring *ring, __u64 head, __u64 tail);

/*
 * The tail for a snapshot: @tail, moved on so that the guard comes to lie
 * max(2, regions / 8) regions ahead.
 */
__u64 topa_ring_snapshot_tail(const struct topa_ring *ring, __u64 tail);

/*
 * Places the guard for @tail, an INT where the reserve begins, and another at
 * the first region end at or behind position @wake. Gives the registers to
 * enable with. False, with nothing changed, if not even the reserve has room.
 */
bool topa_ring_arm(struct topa_ring *ring, __u64 tail, __u64 wake, struct topa_pointer *pointer);

/*
 * Moves the head to where the registers say that output ended. If that may be
 * inside a packet, it moves only up to the last whole PSB, or not at all.
 * @stop_ranges says whether a stop range was in force.
 */
enum topa_end topa_ring_collect(struct topa_ring *ring, __u64 status, struct topa_pointer pointer,
				bool stop_ranges);

/*
 * Appends an OVF packet, unless the trace ends with one from here already, and
 * returns its position. The guard always leaves room for it.
 */
__u64 topa_ring_mark_gap(struct topa_ring *ring);

/* Makes the next gap get an OVF of its own. Only for a ring whose tail is at its head. */
static inline void topa_ring_forget_gap(struct topa_ring *ring)
{
	ring->gap_end = ~0ULL;
}

/* Whether a PSB starts at @position of a trace that ends at @end. */
bool topa_ring_is_psb(const struct topa_ring *ring, __u64 position, __u64 end);

/*
 * Finds the last PSB that starts at or behind @from, and that is followed by
 * two more bytes before @to.
 */
bool topa_ring_last_psb(const struct topa_ring *ring, __u64 from, __u64 to, __u64 *psb);

#endif
