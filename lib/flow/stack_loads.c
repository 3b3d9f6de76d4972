// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/etm/insn.h"
#include "lib/pt/insn.h"
#include "stack_loads.h"

#define MOST_BYTES_BACK 64
#define A64_SIZE 4

/* Whether the instructions from @address on lead to @branch, with no other branch on the way. */
static bool leads_to(const struct iptflow_code *code, uint64_t address, uint64_t branch,
		     unsigned int isa)
{
	while (address < branch) {
		struct iptflow_instruction insn = iptflow_disassemble(code, address, isa);

		if (!insn.size || insn.branch)
			return false;
		address += insn.size;
	}
	return address == branch;
}

/* x86 cannot be read backwards, so a load is looked for at each byte. */
bool ipt_follows_stack_load(const struct iptflow_code *code, uint64_t branch, unsigned int isa)
{
	bool is_x86 = isa <= MODE_64;
	size_t size = MOST_BYTES_BACK, step = is_x86 ? 1 : A64_SIZE;
	uint8_t bytes[MOST_BYTES_BACK];

	while (size && iptflow_copy_code(code, branch - size, bytes, size) < size)
		size -= step;
	for (size_t at = 0; at < size; at += step) {
		bool is_load = is_x86 ? ipt_insn_is_stack_load(bytes + at, size - at, isa) :
					ipt_arm_is_stack_load(bytes + at, size - at, isa);

		if (is_load && leads_to(code, branch - size + at, branch, isa))
			return true;
	}
	return false;
}
