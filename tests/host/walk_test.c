// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The places inside a block at which a crash log can begin. */
#include "lib/pt/packet.h"
#include "driver/panic/walk.h"
#include "../check.h"

#define BASE 0xffffffff81000000

/* Each 16 bytes of code are a conditional branch to the next instruction, and a RET. */
static bool decode(void *visited, __u64 address, struct ipt_x86_insn *insn)
{
	*(uint32_t *)visited |= 1U << (address - BASE) / 16;
	*insn = (struct ipt_x86_insn){ .size = 2,
				       .flow = address % 16 ? IPT_X86_INDIRECT :
							      IPT_X86_CONDITIONAL };
	return true;
}

/* The comments give the position after each line. */
static __u8 trace[4096] = PSB_BYTES
	"\x99\x01\x7d\x00\x00\x00\x81\xff\xff\x02\x23" /* 27 */
	"\x06\x2d\x10\x00" /* 31 */
	"\x0e\x2d\x20\x00" /* 35: this TIP was deferred behind two results */
	"\x2d\x30\x00" /* 38 */
	"\x3d\x30\x00\x2d\x40\x00" /* 44: an interrupt */
	"\x06\x2d\x50\x00"; /* 48 */
static const struct topa_ring ring = { .chain = { .regions = 1, .region_shift = 12 },
				       .data = trace };

TEST(places_lie_behind_tips_that_were_not_deferred)
{
	static const struct ipt_walk_entry expected[] = { { 31, BASE + 0x10 },
							  { 38, BASE + 0x30 },
							  { 44, BASE + 0x40 } };
	struct ipt_walk_entry place = {};
	uint32_t visited = 0;

	for (size_t n = 0; n < ARRAY_SIZE(expected); n++) {
		CHECK(ipt_walk_to_entry(&ring, &place, 0, 48, decode, &visited));
		CHECK_EQ(place.position, expected[n].position);
		CHECK_EQ(place.address, expected[n].address);
	}
	CHECK(!ipt_walk_to_entry(&ring, &place, 0, 48, decode, &visited));
	place = (struct ipt_walk_entry){};
	CHECK(ipt_walk_to_entry(&ring, &place, 32, 48, decode, &visited));
	CHECK_EQ(place.position, 38);
}

TEST(walk_from_a_place_visits_only_what_ran_from_there)
{
	uint32_t visited = 0;

	ipt_walk(&ring, (struct ipt_walk_entry){ 38, BASE + 0x30 }, 48, decode, &visited);
	CHECK_EQ(visited, 1 << 3 | 1 << 4 | 1 << 5);
}
