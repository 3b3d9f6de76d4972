// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elf.h>

#include "lib/etm/insn.h"
#include "lib/image/binary.h"
#include "lib/pt/insn.h"
#include "names.h"
#include "stack_loads.h"

#define MOST_BYTES_BACK 64
#define LONGEST_SWITCH 192
#define A64_SIZE 4

/* x86 cannot be read backwards, so a load is looked for at each byte. */
static size_t step_of(unsigned int isa)
{
	return isa <= MODE_64 ? 1 : A64_SIZE;
}

/* Returns the first offset from @at on at which a load may begin, or @size. */
static size_t find_load(const uint8_t *bytes, size_t size, size_t at, unsigned int isa)
{
	for (; at < size; at += step_of(isa))
		if (isa <= MODE_64 ? ipt_insn_is_stack_load(bytes + at, size - at, isa) :
				     ipt_arm_is_stack_load(bytes + at, size - at, isa))
			return at;
	return size;
}

/* Returns the address of the first branch or unknown instruction, or the first from @end on. */
static uint64_t run_straight(const struct iptflow_code *code, uint64_t address, uint64_t end,
			     unsigned int isa)
{
	while (address < end) {
		struct iptflow_instruction insn = iptflow_disassemble(code, address, isa);

		if (!insn.size || insn.branch)
			break;
		address += insn.size;
	}
	return address;
}

bool ipt_follows_stack_load(const struct iptflow_code *code, uint64_t branch, unsigned int isa)
{
	uint8_t bytes[MOST_BYTES_BACK];
	size_t size = sizeof(bytes);

	while (size && iptflow_copy_code(code, branch - size, bytes, size) < size)
		size -= step_of(isa);
	for (size_t at = 0; (at = find_load(bytes, size, at, isa)) < size; at += step_of(isa))
		if (run_straight(code, branch - size + at, branch, isa) == branch)
			return true;
	return false;
}

static unsigned int isa_of(const struct ipt_binary *binary)
{
	bool is_64 = binary->bytes[EI_CLASS] == ELFCLASS64;

	if (binary->is_arm)
		return is_64 ? ISA_A64 : ISA_A32;
	return is_64 ? MODE_64 : MODE_32;
}

bool ipt_only_loads_stack(const struct iptflow_code *code, uint64_t function)
{
	uint64_t linked = function, end;
	const struct ipt_binary *binary = ipt_code_binary(code, &linked);
	uint8_t bytes[LONGEST_SWITCH];
	unsigned int isa;
	size_t size;

	if (!binary || !binary->bytes)
		return false;
	isa = isa_of(binary);
	size = iptflow_copy_code(code, function, bytes, sizeof(bytes));
	if (find_load(bytes, size, 0, isa) == size)
		return false;
	end = run_straight(code, function, function + size, isa);
	return iptflow_disassemble(code, end, isa).branch == IPTFLOW_RETURN &&
	       ipt_follows_stack_load(code, end, isa);
}
