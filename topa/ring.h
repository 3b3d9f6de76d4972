/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * 64-bit positions on a ToPA chain, and the guard that keeps them exact.
 *
 * The output registers have no lap count, and interrupts can be late, merged or
 * lost. So output always runs towards a STOP entry, the guard, that ends less
 * than one lap past the head and short of the unread bytes. The distance from
 * the old offset to the new one is then the number of bytes written.
 *
 * A STOP can cut a packet in two (SDM, "ToPA STOP"). So the guard's own region is
 * a reserve: an interrupt comes at its start, in time for the guard to be moved.
 *
 * Real CPUs pad a disable to 16 bytes, so no known driver has enabled one at any other offset.
 * Where the position is not the CPU's own, PAD packets here bring it to such a boundary: before
 * the first enable, and before an OVF.
 *
 * On a CPU with single-entry tables, the guard is always the head's own region.
 * Its interrupt comes early, and what is left of the region then is filled with
 * PAD packets here, which moves the head. So is what is left after an overrun.
 */
#ifndef TOPA_RING_H
#define TOPA_RING_H

#include "table.h"

/* Bits of IA32_RTIT_STATUS. */
#define TOPA_STATUS_ERROR TOPA_BIT(4)
#define TOPA_STATUS_STOPPED TOPA_BIT(5)
#define TOPA_STATUS_PEND_PMI TOPA_BIT(7)

#define TOPA_OVF_SIZE 2
#define TOPA_PSB_SIZE 16
#define TOPA_ALIGNMENT 16

/**
 * struct topa_ring - A ring of trace, and where the CPU may write in it
 * @chain: its tables. Constant.
 * @data: its regions, one after the other. Constant.
 * @head: the position at which the trace ends, always between two packets
 * @guard: the position at which the STOP entry's region ends
 * @gap_end: the position just after the latest OVF of topa_ring_mark_gap()
 * @alignment: 16; or half a region, in the exhaustive check's tiny rings. Constant.
 * @marked: the regions whose entries have INT set, and perhaps STOP
 * @is_new: it has never been armed
 * @is_armed: the head is still in the region where it was when those were marked. The next two
 *	fields are valid then, and the tables need no editing unless the guard or @wake moves.
 * @pointer: the register values for @head
 * @wake: the end of the region whose interrupt wakes the reader, or 0
 */
struct topa_ring {
	struct topa_chain chain;
	__u8 *data;
	__u64 head;
	__u64 guard;
	__u64 gap_end;
	__u32 alignment;
	__u32 marked[3];
	bool is_new;
	bool is_armed;
	struct topa_pointer pointer;
	__u64 wake;
};

/**
 * enum topa_end - Why output ended
 * @TOPA_END_DISABLED: TraceEn was cleared, and nothing is lost
 * @TOPA_END_STOP_RANGE: execution reached a TraceStop range, and nothing is lost
 * @TOPA_END_GUARD: output reached the guard, so trace is missing after the head
 * @TOPA_END_ERROR: the CPU reported an operational error, or its registers make no sense. Trace is
 *	missing after the head.
 */
enum topa_end {
	TOPA_END_DISABLED,
	TOPA_END_STOP_RANGE,
	TOPA_END_GUARD,
	TOPA_END_ERROR,
};

/**
 * topa_early_margin() - Say how early a CPU with single-entry tables may interrupt
 * @region_size: the size of a region
 *
 * The manual gives no figure, and Linux's own driver allows 512 bytes. That is an eighth of the
 * smallest region, and the exhaustive check's tiny regions keep the proportion.
 *
 * Context: Any.
 * Return: The most bytes that can be left in the region when its PMI is raised.
 */
static inline __u64 topa_early_margin(__u64 region_size)
{
	return topa_min(512, region_size / 8);
}

/**
 * topa_ring_offset() - Find a position in the ring's memory
 * @ring: the ring
 * @position: any position
 *
 * Context: Any. TraceEn may be set.
 * Return: Its offset in @ring->data.
 */
static inline __u64 topa_ring_offset(const struct topa_ring *ring, __u64 position)
{
	return position % topa_ring_size(&ring->chain);
}

/**
 * topa_ring_init() - Make a ring empty
 * @ring: with its chain and data set
 * @head: the position of its first byte, below 2^63
 *
 * Context: Any. TraceEn must be clear.
 */
void topa_ring_init(struct topa_ring *ring, __u64 head);

/**
 * topa_ring_room() - Work out how much can be written before output enters the reserve
 * @ring: the ring
 * @head: the position at which writing begins
 * @tail: the first unread position
 *
 * Context: Any. TraceEn may be set.
 * Return: The number of bytes.
 */
__u64 topa_ring_room(const struct topa_ring *ring, __u64 head, __u64 tail);

/**
 * topa_ring_snapshot_tail() - Work out how much history a snapshot must give up to go on
 * @ring: the ring
 * @tail: the oldest position that it has now
 *
 * Context: Any. TraceEn may be set.
 * Return: @tail, moved on so that the guard can lie max(2, regions / 8) regions ahead.
 */
__u64 topa_ring_snapshot_tail(const struct topa_ring *ring, __u64 tail);

/**
 * topa_ring_arm() - Place the guard and the interrupts, ready for TraceEn to be set
 * @ring: the ring
 * @tail: the first unread position, which the guard protects
 * @wake: a position at or soon after which an interrupt is wanted, or 0
 * @pointer: receives the register values to enable with
 *
 * Context: Any. TraceEn must be clear.
 * Return: false, with nothing changed, if not even the reserve has room.
 */
bool topa_ring_arm(struct topa_ring *ring, __u64 tail, __u64 wake, struct topa_pointer *pointer);

/**
 * topa_ring_collect() - Move the head to where the registers say that output ended
 * @ring: a ring that was armed, and then written to
 * @status: IA32_RTIT_STATUS, read after TraceEn was cleared
 * @pointer: the output registers, likewise
 * @stop_ranges: whether a TraceStop range was in force
 *
 * If output may have ended inside a packet, the head moves only up to the last whole PSB, or not
 * at all.
 *
 * Context: Any. TraceEn must be clear.
 * Return: Why output ended.
 */
enum topa_end topa_ring_collect(struct topa_ring *ring, __u64 status, struct topa_pointer pointer,
				bool stop_ranges);

/**
 * topa_ring_mark_gap() - Append an OVF packet, after as many PADs as make it end aligned
 * @ring: the ring. If its trace ends with such an OVF already, that one serves this gap too.
 *
 * The guard always leaves room for that.
 *
 * Context: Any. TraceEn must be clear.
 * Return: The position of the OVF.
 */
__u64 topa_ring_mark_gap(struct topa_ring *ring);

/**
 * topa_ring_forget_gap() - Make the next gap get an OVF of its own
 * @ring: a ring with nothing unread, so that there is room for another
 *
 * Context: Any. TraceEn must be clear.
 */
static inline void topa_ring_forget_gap(struct topa_ring *ring)
{
	ring->gap_end = ~0ULL;
}

/**
 * topa_ring_run_end() - Find where a run of the two bytes that a PSB repeats ends
 * @ring: the ring
 * @position: any byte of the run
 * @end: where to stop looking
 *
 * Context: Any.
 * Return: The position after the run, or @position if no such byte lies there.
 */
__u64 topa_ring_run_end(const struct topa_ring *ring, __u64 position, __u64 end);

/**
 * topa_is_psb() - Do as topa_ring_is_psb() where the ring does not end in the bytes
 * @bytes: TOPA_PSB_SIZE + 2 published bytes
 *
 * Context: Any.
 * Return: true if they begin with a PSB.
 */
static inline bool topa_is_psb(const __u8 *bytes)
{
	const __u64 pattern = 0x8202820282028202ULL;
	__u64 words[2];
	__u16 next;

	__builtin_memcpy(words, bytes, sizeof(words));
	__builtin_memcpy(&next, bytes + TOPA_PSB_SIZE, sizeof(next));
	return words[0] == pattern && words[1] == pattern && next != (pattern & 0xffff);
}

/**
 * topa_ring_is_psb() - Tell whether a PSB begins at a position
 * @ring: holds the trace
 * @position: the position
 * @end: the position at which the trace ends
 *
 * Context: Any. TraceEn may be set.
 * Return: true if so.
 */
bool topa_ring_is_psb(const struct topa_ring *ring, __u64 position, __u64 end);

/**
 * topa_ring_last_psb() - Find the last whole PSB in trace that may end inside a packet
 * @ring: holds the trace
 * @from: the earliest position at which the PSB may begin
 * @to: the end of the trace. At least two bytes must lie between the PSB and this.
 * @psb: receives its position
 *
 * Context: Any. TraceEn may be set.
 * Return: false if there is none.
 */
bool topa_ring_last_psb(const struct topa_ring *ring, __u64 from, __u64 to, __u64 *psb);

#endif
