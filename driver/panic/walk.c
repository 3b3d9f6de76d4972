// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "walk.h"

/* A loop of direct jumps leaves nothing in the trace that would end it. */
#define MAX_UNTRACED_STEPS 16384

enum { TIP_PGD = 0x01, TIP = 0x0d, TIP_PGE = 0x11, FUP = 0x1d };
enum { PAD = 0x00, EXTENDED = 0x02, TSC = 0x19, MODE = 0x99 };
enum { CBR = 0x03, PSBEND = 0x23, PIP = 0x43, PSB = 0x82, STOP = 0x83, LONG_TNT = 0xa3 };
enum { MNT = 0xc3, VMCS = 0xc8, OVF = 0xf3 };

/**
 * struct walk - A walk that is under way
 * @ring: holds the trace
 * @position: of the next packet
 * @visit: called for each instruction
 * @context: for @visit
 * @address: of the next instruction, or 0 if a packet has to name it
 * @last_ip: the address that the next one is compressed against
 * @results: TNT bits, the oldest highest. They can outlast a deferred TIP.
 * @result_count: how many of the low bits of @results are still unused
 * @entry: the latest place passed at which decoding can begin
 */
struct walk {
	const struct topa_ring *ring;
	__u64 position;
	ipt_walk_visit_fn *visit;
	void *context;
	__u64 address;
	__u64 last_ip;
	__u64 results;
	unsigned int result_count;
	struct ipt_walk_entry entry;
};

static __u64 take(struct walk *walk, unsigned int size)
{
	__u64 value = 0;

	for (unsigned int n = 0; n < size; n++)
		value |= (__u64)walk->ring->data[topa_ring_offset(walk->ring, walk->position++)]
			 << 8 * n;
	return value;
}

static void run(struct walk *walk)
{
	struct ipt_x86_insn insn;

	for (unsigned int steps = 0; walk->address && steps < MAX_UNTRACED_STEPS; steps++) {
		if (!walk->visit(walk->context, walk->address, &insn) ||
		    insn.flow == IPT_X86_INDIRECT)
			break;
		if (insn.flow == IPT_X86_CONDITIONAL) {
			if (!walk->result_count)
				return;
			if (!(walk->results >> --walk->result_count & 1))
				insn.distance = 0;
			steps = 0;
		}
		walk->address += insn.size + (__s64)insn.distance;
	}
	walk->address = 0;
}

static void take_results(struct walk *walk, __u64 results)
{
	walk->results = results;
	walk->result_count = 63 - __builtin_clzll(results | 1);
	run(walk);
}

static bool take_address(struct walk *walk, __u8 header)
{
	static const __u8 sizes[] = { 0, 2, 4, 6, 6, 0, 8, 0 };
	unsigned int form = header >> 5, bits = 8 * sizes[form];
	__u64 value = take(walk, sizes[form]);

	if (form == 3)
		walk->last_ip = (__s64)(value << 16) >> 16;
	else if (bits == 64)
		walk->last_ip = value;
	else
		walk->last_ip = walk->last_ip >> bits << bits | value;
	if ((header & 0x1f) != TIP)
		walk->result_count = 0;
	else if (bits && !walk->result_count)
		walk->entry = (struct ipt_walk_entry){ walk->position, walk->last_ip };
	walk->address = bits ? walk->last_ip : 0;
	run(walk);
	return bits || !form;
}

static bool take_extended(struct walk *walk)
{
	switch (take(walk, 1)) {
	case LONG_TNT:
		take_results(walk, take(walk, 6));
		return true;
	case PSB:
		walk->position += TOPA_PSB_SIZE - 2;
		walk->last_ip = 0;
		return true;
	case OVF:
		walk->address = 0;
		return true;
	case PSBEND:
	case STOP:
		return true;
	case CBR:
		walk->position += 2;
		return true;
	case VMCS:
		walk->position += 5;
		return true;
	case PIP:
		walk->position += 6;
		return true;
	case MNT:
		walk->position += 9;
		return true;
	default:
		return false;
	}
}

static bool take_packet(struct walk *walk)
{
	__u8 header = take(walk, 1), kind = header & 0x1f;

	if (header == EXTENDED)
		return take_extended(walk);
	if (kind == TIP || kind == TIP_PGE || kind == TIP_PGD || kind == FUP)
		return take_address(walk, header);
	if (header == TSC || header == MODE)
		walk->position += header == TSC ? 7 : 1;
	else if (header & 1)
		return false;
	else if (header != PAD)
		take_results(walk, header >> 1);
	return true;
}

static void begin(struct walk *walk, struct ipt_walk_entry entry)
{
	walk->position = entry.position;
	walk->address = entry.address;
	walk->last_ip = entry.address;
	run(walk);
}

void ipt_walk(const struct topa_ring *ring, struct ipt_walk_entry from, __u64 to,
	      ipt_walk_visit_fn *visit, void *context)
{
	struct walk walk = { .ring = ring, .visit = visit, .context = context };

	begin(&walk, from);
	while (walk.position < to && take_packet(&walk))
		;
}

bool ipt_walk_to_entry(const struct topa_ring *ring, struct ipt_walk_entry *entry, __u64 least,
		       __u64 to, ipt_walk_visit_fn *visit, void *context)
{
	struct walk walk = { .ring = ring, .visit = visit, .context = context };

	begin(&walk, *entry);
	while (walk.position < to && take_packet(&walk))
		if (walk.entry.address && walk.position >= least && walk.position < to &&
		    walk.entry.position == walk.position) {
			*entry = walk.entry;
			return true;
		}
	return false;
}
