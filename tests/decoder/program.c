// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/check.h"
#include "code_file.h"
#include "program.h"

#define LONGEST_INSTRUCTION 15
#define UNTRACED_SIZE 16
#define INT3 0xcc

/* Sets of execution modes. Each mode's number of bits is a bit of its own. */
#define ANY_MODE (16 | 32 | 64)
#define LEGACY (16 | 32)
#define WIDE (32 | 64)

struct form {
	unsigned int modes;
	unsigned int size;
	const char *bytes;
	uint8_t branch;
	uint8_t displacement_size;
	uint8_t effect;
};

#define BYTES(text) .size = (sizeof(text) - 1), .bytes = (text)

/* Some have bytes of branches among their operands, to mislead a decoder that is out of step. */
static const struct form plain_forms[] = {
	{ ANY_MODE, BYTES("\x90") }, /* nop */
	{ ANY_MODE, BYTES("\x31\xc0") }, /* xor */
	{ ANY_MODE, BYTES("\x83\xc0\xc3") }, /* add imm8 */
	{ ANY_MODE, BYTES("\xf3\xa4") }, /* rep movsb */
	{ ANY_MODE, BYTES("\xff\x30") }, /* push, with the opcode of indirect branches */
	{ ANY_MODE, BYTES("\x0f\x44\xc3") }, /* cmovz */
	{ ANY_MODE, BYTES("\x0f\x22\xc0") }, /* mov to CR0 */
	{ ANY_MODE, BYTES("\xf3\x0f\x1e\xfa") }, /* endbr64 */
	{ LEGACY, BYTES("\x48") }, /* dec, which 64-bit code takes for a prefix */
	{ 16, BYTES("\xb8\xeb\xfe") }, /* mov imm16 */
	{ 16, BYTES("\x66\xb8\xc3\xc3\xc3\xc3") }, /* mov imm32 */
	{ 16, BYTES("\x8b\x06\xe8\x74") }, /* mov from a 16-bit address */
	{ 32, BYTES("\xa1\xe8\xe9\xeb\xc3") }, /* mov from a 32-bit address */
	{ WIDE, BYTES("\xb8\xc3\xe8\x74\xeb") }, /* mov imm32 */
	{ WIDE, BYTES("\x66\xb8\xc3\xc3") }, /* mov imm16 */
	{ WIDE, BYTES("\x66\x2e\x0f\x1f\x84\x00\x00\x00\x00\x00") }, /* a long nop */
	{ WIDE, BYTES("\xc5\xf8\x77") }, /* vzeroupper */
	{ 64, BYTES("\x48\xb8\xc3\xe8\x74\xeb\xc3\xe8\x74\xeb") }, /* mov imm64 */
	{ 64, BYTES("\x48\x8d\x05\xc3\x00\x00\x00") }, /* lea, relative to RIP */
	{ 64, BYTES("\xc4\xe3\x7d\x18\xc1\x01") }, /* vinsertf128 */
	{ 64, BYTES("\x62\xf1\x7c\x48\x10\x40\x01") }, /* vmovups with EVEX */
	{ 64, BYTES("\xf0\x64\x67\x48\x81\x84\x24\xc3\x00\x00\x00\xe8\x00\x00\x00") }, /* add */
};

static const struct form effect_forms[] = {
	{ ANY_MODE, BYTES("\xf3\x0f\xae\xe0"), .effect = EFFECT_PTWRITE },
	{ 64, BYTES("\xf3\x48\x0f\xae\x20"), .effect = EFFECT_PTWRITE },
	{ ANY_MODE, BYTES("\x0f\x22\xd8"), .effect = EFFECT_MOV_CR3 },
	{ WIDE, BYTES("\xc7\xf8\x10\x00\x00\x00"), .effect = EFFECT_XBEGIN },
	{ 16, BYTES("\xc7\xf8\x10\x00"), .effect = EFFECT_XBEGIN },
	{ ANY_MODE, BYTES("\x0f\x01\xd5"), .effect = EFFECT_XEND },
};

static const struct form conditional_forms[] = {
	{ ANY_MODE, BYTES("\x74\0"), IPTFLOW_CONDITIONAL, 1 }, /* jz */
	{ ANY_MODE, BYTES("\x3e\x7f\0"), IPTFLOW_CONDITIONAL, 1 }, /* jg, with a hint */
	{ ANY_MODE, BYTES("\xe2\0"), IPTFLOW_CONDITIONAL, 1 }, /* loop */
	{ ANY_MODE, BYTES("\xe3\0"), IPTFLOW_CONDITIONAL, 1 }, /* jcxz */
	{ WIDE, BYTES("\x0f\x85\0\0\0\0"), IPTFLOW_CONDITIONAL, 4 },
	{ WIDE, BYTES("\x0f\x80\0\0\0\0"), IPTFLOW_CONDITIONAL, 4 },
	{ 16, BYTES("\x0f\x85\0\0"), IPTFLOW_CONDITIONAL, 2 },
	{ 16, BYTES("\x66\x0f\x8c\0\0\0\0"), IPTFLOW_CONDITIONAL, 4 },
};

static const struct form near_forms[] = {
	{ ANY_MODE, BYTES("\xeb\0"), IPTFLOW_JUMP, 1 },
	{ WIDE, BYTES("\xe9\0\0\0\0"), IPTFLOW_JUMP, 4 },
	{ 16, BYTES("\xe9\0\0"), IPTFLOW_JUMP, 2 },
	{ WIDE, BYTES("\xe8\0\0\0\0"), IPTFLOW_CALL, 4 },
	{ WIDE, BYTES("\xf2\xe8\0\0\0\0"), IPTFLOW_CALL, 4 }, /* with BND */
	{ 16, BYTES("\xe8\0\0"), IPTFLOW_CALL, 2 },
	{ 16, BYTES("\x66\xe8\0\0\0\0"), IPTFLOW_CALL, 4 },
	{ ANY_MODE, BYTES("\xff\xe0"), IPTFLOW_JUMP_INDIRECT },
	{ ANY_MODE, BYTES("\x3e\xff\x20"), IPTFLOW_JUMP_INDIRECT }, /* with NOTRACK */
	{ ANY_MODE, BYTES("\xff\xd0"), IPTFLOW_CALL_INDIRECT },
	{ 64, BYTES("\xff\x15\x10\x00\x00\x00"), IPTFLOW_CALL_INDIRECT },
	{ ANY_MODE, BYTES("\xc3"), IPTFLOW_RETURN },
	{ ANY_MODE, BYTES("\xf3\xc3"), IPTFLOW_RETURN },
	{ ANY_MODE, BYTES("\xc2\x08\x00"), IPTFLOW_RETURN },
};

static const struct form far_forms[] = {
	{ 64, BYTES("\x0f\x05"), IPTFLOW_FAR_CALL }, /* syscall */
	{ WIDE, BYTES("\x0f\x34"), IPTFLOW_FAR_CALL }, /* sysenter */
	{ ANY_MODE, BYTES("\xcd\x80"), IPTFLOW_FAR_CALL }, /* int */
	{ ANY_MODE, BYTES("\xff\x18"), IPTFLOW_FAR_CALL },
	{ 32, BYTES("\x9a\x00\x10\x00\x00\x08\x00"), IPTFLOW_FAR_CALL },
	{ 64, BYTES("\x48\x0f\x07"), IPTFLOW_FAR_RETURN }, /* sysret */
	{ WIDE, BYTES("\x0f\x35"), IPTFLOW_FAR_RETURN }, /* sysexit */
	{ ANY_MODE, BYTES("\xcf"), IPTFLOW_FAR_RETURN }, /* iret */
	{ ANY_MODE, BYTES("\xcb"), IPTFLOW_FAR_RETURN },
	{ ANY_MODE, BYTES("\xff\x28"), IPTFLOW_FAR_JUMP },
	{ 16, BYTES("\xea\x00\x10\x08\x00"), IPTFLOW_FAR_JUMP },
};

/* A segment ends with this, so that execution never runs off its end. */
static const struct form last_form = { ANY_MODE, BYTES("\xff\xe0"), IPTFLOW_JUMP_INDIRECT };

static const struct form *pick_form(const struct form *forms, size_t count, unsigned int bits)
{
	const struct form *form;

	do
		form = &forms[random_below(count)];
	while (!(form->modes & bits));
	return form;
}

#define PICK(forms) pick_form(forms, ARRAY_SIZE(forms), segment->bits)

static const struct form *next_form(const struct program_shape *shape,
				    const struct segment *segment)
{
	if (segment->count + 1 == shape->count)
		return &last_form;
	/* MOV CR3 can turn tracing off. Only a TNT bit after it shows that it has not. */
	if (segment->count && segment->instructions[segment->count - 1].effect == EFFECT_MOV_CR3)
		return PICK(conditional_forms);
	if (random_below(shape->branch_gap))
		return PICK(plain_forms);
	if (shape->has_effects && !random_below(6) && segment->count + 2 < shape->count)
		return PICK(effect_forms);
	if (shape->has_far_branches && !random_below(12))
		return PICK(far_forms);
	return random_below(2) ? PICK(conditional_forms) : PICK(near_forms);
}

static void append(struct segment *segment, const struct form *form)
{
	static const uint8_t taken_in_8[] = { 1, 1, 4, 4, 6, 7 };

	segment->instructions[segment->count++] = (struct instruction){
		.address = segment->address + segment->size,
		.segment = segment,
		.size = form->size,
		.displacement_size = form->displacement_size,
		.branch = form->branch,
		.effect = form->effect,
		.taken_in_8 = taken_in_8[random_below(ARRAY_SIZE(taken_in_8))],
	};
	memcpy(segment->bytes + segment->size, form->bytes, form->size);
	segment->size += form->size;
}

static void aim_branch(const struct program_shape *shape, struct segment *segment, size_t index)
{
	struct instruction *branch = &segment->instructions[index];
	bool is_short = branch->displacement_size == 1;
	/* Eight instructions, of any size, are within the reach of one byte. */
	size_t reach = is_short || random_below(2) ? 7 : segment->count;
	size_t first = index > reach ? index - reach : 0;
	size_t last = index + reach < segment->count ? index + reach : segment->count - 1;
	uint64_t end = branch->address + branch->size, distance;

	if (branch->branch != IPTFLOW_CONDITIONAL)
		first = index + 1;
	if (is_short || !shape->has_filters || random_below(12))
		branch->target = &segment->instructions[first + random_below(last - first + 1)];
	/* A call of the next instruction only reads the IP, and the CPU expects no return. */
	if (branch->branch == IPTFLOW_CALL && branch->target == branch + 1)
		branch->branch = IPTFLOW_JUMP;
	distance = (branch->target ? branch->target->address : segment->untraced) - end;
	memcpy(segment->bytes + (end - segment->address) - branch->displacement_size, &distance,
	       branch->displacement_size);
}

static void fill_segment(const struct program_shape *shape, struct segment *segment)
{
	segment->bytes = malloc(shape->count * LONGEST_INSTRUCTION + UNTRACED_SIZE);
	segment->instructions = calloc(shape->count, sizeof(*segment->instructions));
	CHECK(segment->bytes && segment->instructions);
	while (segment->count < shape->count)
		append(segment, next_form(shape, segment));
	segment->untraced = segment->address + segment->size;
	memset(segment->bytes + segment->size, INT3, UNTRACED_SIZE);
	segment->size += UNTRACED_SIZE;
	for (size_t n = 0; n < segment->count; n++)
		if (segment->instructions[n].displacement_size)
			aim_branch(shape, segment, n);
}

void make_program(struct program *program, const struct program_shape *shape)
{
	/* They differ in ever higher bits, so that each IP compression has its uses. */
	static const uint64_t addresses[SEGMENTS] = { 0x1000f000, 0x20000000, 0x30000000,
						      0x200030000000 };

	*program = (struct program){ .shape = *shape };
	for (unsigned int n = 0; n < SEGMENTS; n++) {
		struct segment *segment = &program->segments[n];

		segment->bits = shape->bits[n];
		segment->address = addresses[n];
		if (n == SEGMENTS - 1 && segment->bits != 64)
			segment->address = 0x40000000;
		else if (n == SEGMENTS - 1 && shape->has_kernel)
			segment->address = 0xffffffff81000000;
		fill_segment(shape, segment);
		snprintf(segment->path, sizeof(segment->path), "segment%u", n);
		CHECK(write_code_file(segment->path, segment->address, segment->bytes,
				      segment->size));
	}
}

void free_program(struct program *program)
{
	for (unsigned int n = 0; n < SEGMENTS; n++) {
		unlink(program->segments[n].path);
		free(program->segments[n].bytes);
		free(program->segments[n].instructions);
	}
}

unsigned int program_filters(const struct program *program, struct ipt_range *ranges)
{
	if (!program->shape.has_filters)
		return 0;
	for (unsigned int n = 0; n < SEGMENTS; n++)
		ranges[n] = (struct ipt_range){ .first = program->segments[n].address,
						.last = program->segments[n].untraced - 1,
						.type = IPT_RANGE_FILTER };
	return SEGMENTS;
}
