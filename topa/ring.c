// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ring.h"

#define PAD_OPCODE 0x00
#define EXTENDED_OPCODE 0x02
#define PSB_OPCODE 0x82
#define OVF_OPCODE 0xf3

/* This bounds the time that an interrupt spends on padding. */
#define MOST_PADS 16384

/* Inlined, these would make the common case save registers that it does not use. */
#define RARELY __attribute__((__noinline__))

static __u64 region_start(const struct topa_ring *ring, __u64 position)
{
	return position & ~(topa_region_size(&ring->chain) - 1);
}

static __u8 *byte_at(const struct topa_ring *ring, __u64 position)
{
	return &ring->data[topa_ring_offset(ring, position)];
}

void topa_ring_init(struct topa_ring *ring, __u64 head)
{
	ring->head = head;
	ring->guard = head;
	ring->alignment = topa_min(TOPA_ALIGNMENT, topa_region_size(&ring->chain) / 2);
	ring->is_new = true;
	topa_ring_forget_gap(ring);
	ring->is_armed = false;
	for (unsigned int n = 0; n < 3; n++)
		ring->marked[n] = 0;
}

/*
 * Return the last end of a region that leaves room for an OVF and its PADs before the unread bytes.
 * As @tail is never past the head, that is less than a lap past the head too.
 */
static __u64 guard_for(const struct topa_ring *ring, __u64 tail)
{
	return region_start(ring, tail + topa_ring_size(&ring->chain) - ring->alignment);
}

__u64 topa_ring_room(const struct topa_ring *ring, __u64 head, __u64 tail)
{
	__u64 reserve = guard_for(ring, tail) - topa_region_size(&ring->chain);

	return reserve > head ? reserve - head : 0;
}

__u64 topa_ring_snapshot_tail(const struct topa_ring *ring, __u64 tail)
{
	__u64 ahead = topa_max(2, ring->chain.regions / 8);
	__u64 end = region_start(ring, ring->head) + (ahead << ring->chain.region_shift) +
		    ring->alignment;
	__u64 size = topa_ring_size(&ring->chain);

	return end > tail + size ? end - size : tail;
}

static void mark(struct topa_ring *ring, unsigned int slot, __u64 end, __u64 bits)
{
	ring->marked[slot] = topa_ring_offset(ring, end - 1) >> ring->chain.region_shift;
	*topa_entry(&ring->chain, ring->marked[slot]) |= bits;
}

static __u64 aligned(const struct topa_ring *ring, __u64 position)
{
	return position + (-position & (ring->alignment - 1));
}

/*
 * Return @position, or else the end of its region if a CPU with single-entry tables would begin
 * inside the early margin there. It would get no interrupt.
 */
static __u64 past_margin(const struct topa_ring *ring, __u64 position)
{
	__u64 size = topa_region_size(&ring->chain);
	__u64 left = -position & (size - 1);

	return position + (ring->chain.window && left <= topa_early_margin(size) ? left : 0);
}

static void pad_to(struct topa_ring *ring, __u64 end)
{
	while (ring->head < end) {
		__u64 region_end = region_start(ring, ring->head) + topa_region_size(&ring->chain);
		__u8 *byte = byte_at(ring, ring->head);

		for (; ring->head < topa_min(end, region_end); ring->head++)
			*byte++ = PAD_OPCODE;
	}
}

/*
 * After an overrun, what is left of a single-entry table's region is shorter than the distance
 * between PSBs. A second overrun there would keep nothing, and so would every one after it.
 */
static void leave_overrun_region(struct topa_ring *ring)
{
	if (ring->head - region_start(ring, ring->head) > ring->alignment &&
	    ring->guard - ring->head <= MOST_PADS)
		pad_to(ring, ring->guard - TOPA_OVF_SIZE);
}

static RARELY bool edit_tables(struct topa_ring *ring, __u64 guard, __u64 wake,
			       struct topa_pointer *pointer)
{
	__u64 reserve = guard - topa_region_size(&ring->chain);
	__u64 start = past_margin(ring, ring->is_new ? aligned(ring, ring->head) : ring->head);

	if (guard <= start)
		return false;
	pad_to(ring, start);
	ring->is_new = false;
	if (ring->chain.window) {
		ring->guard = region_start(ring, ring->head) + topa_region_size(&ring->chain);
		*pointer = topa_window_pointer(&ring->chain, topa_ring_offset(ring, ring->head));
		return true;
	}
	for (unsigned int n = 0; n < 3; n++)
		*topa_entry(&ring->chain, ring->marked[n]) &= ~(TOPA_INT | TOPA_STOP);
	ring->guard = guard;
	mark(ring, 0, guard, TOPA_INT | TOPA_STOP);
	if (reserve > ring->head)
		mark(ring, 1, reserve, TOPA_INT);
	if (wake)
		mark(ring, 2, wake, TOPA_INT);
	*pointer = topa_chain_pointer(&ring->chain, topa_ring_offset(ring, ring->head));
	ring->pointer = *pointer;
	ring->wake = wake;
	ring->is_armed = true;
	return true;
}

bool topa_ring_arm(struct topa_ring *ring, __u64 tail, __u64 wake, struct topa_pointer *pointer)
{
	__u64 guard = guard_for(ring, tail), size = topa_region_size(&ring->chain);

	wake = wake > ring->head && wake < guard - size ? region_start(ring, wake - 1) + size : 0;
	if (!ring->is_armed || guard != ring->guard || wake != ring->wake)
		return edit_tables(ring, guard, wake, pointer);
	*pointer = ring->pointer;
	return true;
}

static bool is_psb_pair(const struct topa_ring *ring, __u64 position)
{
	return *byte_at(ring, position) == EXTENDED_OPCODE &&
	       *byte_at(ring, position + 1) == PSB_OPCODE;
}

__u64 topa_ring_run_end(const struct topa_ring *ring, __u64 position, __u64 end)
{
	const __u8 *first = byte_at(ring, position), *bytes = first;
	__u64 before_wrap = topa_ring_size(&ring->chain) - (first - ring->data);
	const __u8 *last = first + topa_min(before_wrap, end > position ? end - position : 0);
	__u64 at;

	bytes += bytes < last && *bytes == PSB_OPCODE;
	for (__u64 pairs = (last - bytes) / 2; pairs; pairs--, bytes += 2)
		if ((bytes[0] | bytes[1] << 8) != (EXTENDED_OPCODE | PSB_OPCODE << 8))
			return position + (bytes - first);
	/* Only a run that reaches the ring's end needs the offset of each byte worked out. */
	at = position + (bytes - first);
	while (at + 2 <= end && is_psb_pair(ring, at))
		at += 2;
	return at;
}

/*
 * A payload can end in the bytes that a PSB repeats, so the PSB is the last 16
 * bytes of such a run.
 */
bool topa_ring_is_psb(const struct topa_ring *ring, __u64 position, __u64 end)
{
	if (position + TOPA_PSB_SIZE > end)
		return false;
	if (position + TOPA_PSB_SIZE + 2 <= end &&
	    topa_ring_offset(ring, position) + TOPA_PSB_SIZE + 2 <= topa_ring_size(&ring->chain))
		return topa_is_psb(byte_at(ring, position));
	for (unsigned int n = 0; n < TOPA_PSB_SIZE; n += 2)
		if (!is_psb_pair(ring, position + n))
			return false;
	return position + TOPA_PSB_SIZE + 2 > end || !is_psb_pair(ring, position + TOPA_PSB_SIZE);
}

bool topa_ring_last_psb(const struct topa_ring *ring, __u64 from, __u64 to, __u64 *psb)
{
	/* In output that was cut, only what follows a run shows that it has ended. */
	for (__u64 end = to; end >= from + TOPA_PSB_SIZE + 2; end--) {
		if (topa_ring_is_psb(ring, end - TOPA_PSB_SIZE - 2, to)) {
			*psb = end - TOPA_PSB_SIZE - 2;
			return true;
		}
	}
	return false;
}

static enum topa_end classify(const struct topa_ring *ring, __u64 status, __u64 end,
			      bool stop_ranges)
{
	if (status & TOPA_STATUS_ERROR)
		return TOPA_END_ERROR;
	if (end == ring->guard)
		return TOPA_END_GUARD;
	if (!(status & TOPA_STATUS_STOPPED))
		return TOPA_END_DISABLED;
	/* The SDM ("ToPA STOP") has the offset rest after the last byte, but allow for on it. */
	if (end == ring->guard - 1 || (ring->chain.window && !stop_ranges))
		return TOPA_END_GUARD;
	return stop_ranges ? TOPA_END_STOP_RANGE : TOPA_END_ERROR;
}

/* Convert @pointer to the position @end. Return false if output cannot have ended there. */
static bool find_end(const struct topa_ring *ring, __u64 status, struct topa_pointer pointer,
		     __u64 *end)
{
	__u64 from = topa_ring_offset(ring, ring->head), to;

	if (ring->chain.window) {
		if (!topa_window_fill(&ring->chain, pointer, &to))
			return false;
		*end = region_start(ring, ring->head) + to;
		/* After a STOP in such a table, Linux's own driver does not trust the offset. */
		if (status & TOPA_STATUS_STOPPED)
			*end = topa_max(*end, ring->head);
		return *end >= ring->head;
	}
	if (!topa_chain_offset(&ring->chain, pointer, from, &to))
		return false;
	if (to < from)
		to += topa_ring_size(&ring->chain);
	*end = ring->head + (to - from);
	return *end <= ring->guard;
}

static RARELY enum topa_end collect_anywhere(struct topa_ring *ring, __u64 status,
					     struct topa_pointer pointer, bool stop_ranges)
{
	enum topa_end why;
	__u64 end;

	ring->is_armed = false;
	if (!find_end(ring, status, pointer, &end))
		return TOPA_END_ERROR;
	why = classify(ring, status, end, stop_ranges);
	if (why == TOPA_END_DISABLED || why == TOPA_END_STOP_RANGE ||
	    topa_ring_last_psb(ring, ring->head, end, &end))
		ring->head = end;
	/* Padding now, and not at the next enable, keeps the PADs out of the next run. */
	if (why == TOPA_END_DISABLED)
		pad_to(ring, past_margin(ring, ring->head));
	else if (why == TOPA_END_GUARD && ring->chain.window)
		leave_overrun_region(ring);
	return why;
}

enum topa_end topa_ring_collect(struct topa_ring *ring, __u64 status, struct topa_pointer pointer,
				bool stop_ranges)
{
	__u64 written;

	if (!ring->is_armed || (status & (TOPA_STATUS_ERROR | TOPA_STATUS_STOPPED)) ||
	    !topa_pointer_distance(&ring->chain, ring->pointer, pointer, &written))
		return collect_anywhere(ring, status, pointer, stop_ranges);
	/* Output has stayed in one region. The guard rules out that it went a whole lap. */
	ring->head += written;
	ring->pointer.mask = pointer.mask;
	return TOPA_END_DISABLED;
}

__u64 topa_ring_mark_gap(struct topa_ring *ring)
{
	if (ring->gap_end != ring->head) {
		__u64 end = past_margin(ring, aligned(ring, ring->head + TOPA_OVF_SIZE));

		ring->is_armed = false;
		pad_to(ring, end - TOPA_OVF_SIZE);
		*byte_at(ring, ring->head) = EXTENDED_OPCODE;
		*byte_at(ring, ring->head + 1) = OVF_OPCODE;
		ring->head += TOPA_OVF_SIZE;
		ring->gap_end = ring->head;
	}
	return ring->head - TOPA_OVF_SIZE;
}
