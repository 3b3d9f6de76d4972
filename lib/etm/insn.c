// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "insn.h"

/* A T32 instruction has four bytes if its first half is at least this. */
#define FIRST_WIDE_T32 0xe800
#define PLAIN_RET 0xd65f03c0
/* These are "mov sp, Xn", and "add sp, sp, Xm", by which libgcc's unwinder leaves frames. */
#define MOV_TO_SP 0x9100001f
#define MOV_TO_SP_MASK 0xfffffc1f
#define ADD_REGISTER_TO_SP 0x8b2063ff
#define ADD_REGISTER_TO_SP_MASK 0xffe0ffff
#define FRAME_POINTER 29

/*
 * The branches of A64, from "Branches, Exception Generating and System instructions" in Arm's manual.
 * A direct one has its offset, in instructions, in @bits bits from bit @shift on. The masks of the
 * indirect ones take in the forms that authenticate a pointer.
 */
static const struct form {
	uint32_t mask, value;
	const char *name;
	enum iptflow_branch branch;
	unsigned int shift, bits;
} forms[] = {
	{ 0xfc000000, 0x14000000, "b", IPTFLOW_JUMP, 0, 26 },
	{ 0xfc000000, 0x94000000, "bl", IPTFLOW_CALL, 0, 26 },
	{ 0xff000000, 0x54000000, "b.cond", IPTFLOW_CONDITIONAL, 5, 19 },
	{ 0x7f000000, 0x34000000, "cbz", IPTFLOW_CONDITIONAL, 5, 19 },
	{ 0x7f000000, 0x35000000, "cbnz", IPTFLOW_CONDITIONAL, 5, 19 },
	{ 0x7f000000, 0x36000000, "tbz", IPTFLOW_CONDITIONAL, 5, 14 },
	{ 0x7f000000, 0x37000000, "tbnz", IPTFLOW_CONDITIONAL, 5, 14 },
	{ 0xfefff000, 0xd61f0000, "br", IPTFLOW_JUMP_INDIRECT, 0, 0 },
	{ 0xfefff000, 0xd63f0000, "blr", IPTFLOW_CALL_INDIRECT, 0, 0 },
	{ 0xfffff000, 0xd65f0000, "ret", IPTFLOW_RETURN, 0, 0 },
	{ 0xffc0001f, 0x5500001f, "ret", IPTFLOW_RETURN, 0, 0 },
	{ 0xfffff000, 0xd69f0000, "eret", IPTFLOW_FAR_RETURN, 0, 0 },
	{ 0xffe0001f, 0xd4000001, "svc", IPTFLOW_FAR_CALL, 0, 0 },
	{ 0xffe0001f, 0xd4000002, "hvc", IPTFLOW_FAR_CALL, 0, 0 },
	{ 0xffe0001f, 0xd4000003, "smc", IPTFLOW_FAR_CALL, 0, 0 },
};

unsigned int ipt_arm_instruction_size(const uint8_t *bytes, size_t size, enum ipt_arm_isa isa)
{
	if (isa == ISA_T32 && size >= 2 && (bytes[0] | bytes[1] << 8) < FIRST_WIDE_T32)
		return 2;
	return size >= 4 ? 4 : 0;
}

static const struct form *find_form(uint32_t word)
{
	for (size_t n = 0; n < sizeof(forms) / sizeof(*forms); n++)
		if ((word & forms[n].mask) == forms[n].value)
			return &forms[n];
	return NULL;
}

bool ipt_arm_is_stack_load(const uint8_t *bytes, size_t size, enum ipt_arm_isa isa)
{
	uint32_t word, source;

	if (isa != ISA_A64 || size < sizeof(word))
		return false;
	memcpy(&word, bytes, sizeof(word));
	source = word >> 5 & 31;
	if ((word & MOV_TO_SP_MASK) == MOV_TO_SP)
		return source != FRAME_POINTER;
	return (word & ADD_REGISTER_TO_SP_MASK) == ADD_REGISTER_TO_SP;
}

void ipt_arm_simplify_returns(uint8_t *bytes, size_t size, uint64_t address)
{
	for (size_t at = -address % 4; at + 4 <= size; at += 4) {
		const struct form *form;
		uint32_t word;

		memcpy(&word, bytes + at, sizeof(word));
		form = find_form(word);
		word = PLAIN_RET;
		if (form && form->branch == IPTFLOW_RETURN)
			memcpy(bytes + at, &word, sizeof(word));
	}
}

static int64_t offset_of(const struct form *form, uint32_t word)
{
	int64_t field = word >> form->shift & ((1U << form->bits) - 1);

	return 4 * (field - (field >> (form->bits - 1) << form->bits));
}

struct iptflow_instruction ipt_arm_instruction(const uint8_t *bytes, size_t size, uint64_t address,
					       enum ipt_arm_isa isa)
{
	struct iptflow_instruction result = { .size = ipt_arm_instruction_size(bytes, size, isa),
					      .text = "(unknown)" };
	const struct form *form;
	uint32_t word = 0;

	if (!result.size)
		return result;
	memcpy(&word, bytes, result.size);
	if (isa == ISA_T32 && result.size == 4)
		word = word << 16 | word >> 16;
	form = isa == ISA_A64 ? find_form(word) : NULL;
	if (!form) {
		snprintf(result.text, sizeof(result.text), ".inst 0x%0*" PRIx32, 2 * result.size,
			 word);
		return result;
	}
	result.branch = form->branch;
	result.target = form->bits ? address + offset_of(form, word) : 0;
	snprintf(result.text, sizeof(result.text), form->bits ? "%s %#" PRIx64 : "%s", form->name,
		 result.target);
	return result;
}
