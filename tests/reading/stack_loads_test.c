// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Which branches follow a load of the stack pointer. The bytes are those that GNU as gives. */
#include "lib/etm/insn.h"
#include "lib/flow/programs.h"
#include "lib/flow/stack_loads.h"
#include "lib/pt/insn.h"
#include "tests/check.h"

#define START 0x1000
#define CASE(isa, bytes, is_load)                      \
	{                                              \
		bytes, sizeof(bytes) - 1, isa, is_load \
	}

/* The branch comes right after the bytes, and nothing is mapped before them. */
static const struct {
	const char *bytes;
	size_t size;
	unsigned int isa;
	bool is_load;
} cases[] = {
	/* mov %r8,%rsp; mov %r9,%rbp; nop */
	CASE(MODE_64, "\x4c\x89\xc4\x4c\x89\xcd\x90", true),
	/* mov 0x10(%r14),%rsp; pop 0x10(%r14); pop %r11 */
	CASE(MODE_64, "\x49\x8b\x66\x10\x41\x8f\x46\x10\x41\x5b", true),
	/* mov %r13,%rsp */
	CASE(MODE_64, "\x4c\x89\xec", true),
	/* mov 16(%rbp),%rsp */
	CASE(MODE_64, "\x48\x8b\x65\x10", true),
	/* mov -8(%r13),%rsp */
	CASE(MODE_64, "\x49\x8b\x65\xf8", true),
	/* mov -8(%rbp),%rsp; mov -256(%rbp),%rsp */
	CASE(MODE_64, "\x48\x8b\x65\xf8\x48\x8b\xa5\x00\xff\xff\xff", false),
	/* mov %rbp,%rsp; pop %rbp */
	CASE(MODE_64, "\x48\x89\xec\x5d", false),
	/* mov %rax,%r12; mov %eax,%r12d; mov (%rax),%r12 */
	CASE(MODE_64, "\x49\x89\xc4\x41\x89\xc4\x4c\x8b\x20", false),
	/* mov %rax,(%rsp); mov %rsp,%rax */
	CASE(MODE_64, "\x48\x89\x04\x24\x48\x89\xe0", false),
	/* mov %rax,%rsp; ret; nop */
	CASE(MODE_64, "\x48\x89\xc4\xc3\x90", false),
	/* mov $0xbbc48948,%eax; nop */
	CASE(MODE_64, "\xb8\x48\x89\xc4\xbb\x90", false),
	/* mov %ecx,%esp; pop %ecx */
	CASE(MODE_32, "\x89\xcc\x59", true),
	/* mov %ebp,%esp; mov %eax,(%esp) */
	CASE(MODE_32, "\x89\xec\x89\x04\x24", false),
	/* mov sp, x5; cmp x1, #0 */
	CASE(ISA_A64, "\xbf\x00\x00\x91\x3f\x00\x00\xf1", true),
	/* add sp, sp, x5 */
	CASE(ISA_A64, "\xff\x63\x25\x8b", true),
	/* mov sp, x29; add sp, sp, #16 */
	CASE(ISA_A64, "\xbf\x03\x00\x91\xff\x43\x00\x91", false),
	/* mov sp, x5; ret */
	CASE(ISA_A64, "\xbf\x00\x00\x91\xc0\x03\x5f\xd6", false),
};

TEST(branch_follows_a_stack_load_only_if_a_saved_value_is_moved_there_on_its_way)
{
	for (size_t n = 0; n < sizeof(cases) / sizeof(*cases); n++) {
		const struct ipt_region region = { .start = START,
						   .end = START + cases[n].size,
						   .bytes = (const uint8_t *)cases[n].bytes,
						   .size = cases[n].size };
		struct ipt_image_pool pool = {};
		struct iptflow_code code = {};

		context("case %zu", n);
		CHECK_EQ(ipt_image_map(&pool, &code.image, &region), 0);
		CHECK_EQ(ipt_follows_stack_load(&code, region.end, cases[n].isa), cases[n].is_load);
		ipt_image_pool_free(&pool);
	}
}
