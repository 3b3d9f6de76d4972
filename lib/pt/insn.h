/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The one place that classifies x86 instructions by what they mean to a trace. */
#ifndef IPT_PT_INSN_H
#define IPT_PT_INSN_H

#include <iptflow.h>

#include "lib/image/image.h"

/* The execution mode, as a MODE.Exec packet gives it. This is an item's isa. */
enum ipt_mode { MODE_16, MODE_32, MODE_64 };

/* Instructions that a packet other than a TNT or a TIP can belong to. */
enum ipt_insn_role {
	ROLE_NONE,
	/* PIP, or a TIP.PGD where the CR3 filter turns tracing off. */
	ROLE_MOV_CR3,
	/* VMCS. */
	ROLE_VMPTRLD,
	/* PTW. */
	ROLE_PTWRITE,
	/* The FUP of erratum SKD022. */
	ROLE_VM_ENTRY,
};

/**
 * struct ipt_insn - One instruction
 * @target: where a conditional branch or a direct jump or call leads
 * @size: its length in bytes
 * @branch: an enum iptflow_branch. A call to the next instruction counts as a jump, since it
 *	only fetches its own address and the CPU expects no return from it.
 * @role: an enum ipt_insn_role
 * @head_size: how many bytes come before its displacement and its immediate; or 0 if those do
 *	not decide all of the above but @target
 * @offset_size: the length of the offset that gives @target, which ends the instruction; or 0
 */
struct ipt_insn {
	uint64_t target;
	uint8_t size;
	uint8_t branch;
	uint8_t role;
	uint8_t head_size;
	uint8_t offset_size;
};

#define INSN_CACHE_BITS 12

/**
 * struct ipt_insn_cache - Recent instructions by their first bytes. Start with all zero.
 * @entries: private to insn_cache.c
 *
 * Programs use a few hundred forms of instruction again and again, with other operands.
 */
struct ipt_insn_cache {
	uint64_t entries[1 << INSN_CACHE_BITS];
};

/**
 * ipt_insn_decode() - Classify the instruction at the start of some bytes
 * @insn: receives the result
 * @bytes: the code
 * @size: how many bytes may be read
 * @address: where the code runs
 * @mode: how it runs
 *
 * Return: 0; -ENODATA if the instruction is longer than @size; -EILSEQ if it is not known.
 */
int ipt_insn_decode(struct ipt_insn *insn, const uint8_t *bytes, size_t size, uint64_t address,
		    enum ipt_mode mode);

/**
 * ipt_insn_decode_cached() - Do what ipt_insn_decode() does, several times faster
 * @cache: keeps the result
 * @insn: receives the result
 * @bytes: the code
 * @size: how many bytes may be read
 * @address: where the code runs
 * @mode: how it runs
 *
 * Return: As ipt_insn_decode().
 */
int ipt_insn_decode_cached(struct ipt_insn_cache *cache, struct ipt_insn *insn,
			   const uint8_t *bytes, size_t size, uint64_t address, enum ipt_mode mode);

/**
 * ipt_insn_aim() - Work out where a relative branch leads
 * @insn: has its size and its branch, and gets its target
 * @address: where it runs
 * @offset: from the instruction after it
 * @mode: how it runs
 */
static inline void ipt_insn_aim(struct ipt_insn *insn, uint64_t address, int64_t offset,
				enum ipt_mode mode)
{
	insn->target = address + insn->size + offset;
	if (mode != MODE_64)
		insn->target = (uint32_t)insn->target;
	if (insn->branch == IPTFLOW_CALL && !offset)
		insn->branch = IPTFLOW_JUMP;
}

/**
 * ipt_insn_at() - Classify the instruction at an address, also if it spans two regions
 * @insn: receives the result
 * @image: the code
 * @address: the instruction
 * @mode: how it runs
 *
 * Return: As ipt_insn_decode(), with -ENODATA if @image lacks any of its bytes.
 */
int ipt_insn_at(struct ipt_insn *insn, const struct ipt_image *image, uint64_t address,
		enum ipt_mode mode);

/**
 * ipt_insn_is_stop() - Tell whether only an interrupt or a fault gets past an instruction
 * @image: the code
 * @address: the instruction
 * @mode: how it runs
 *
 * Return: true for HLT, UD0, UD1 and UD2.
 */
bool ipt_insn_is_stop(const struct ipt_image *image, uint64_t address, enum ipt_mode mode);

/**
 * ipt_insn_is_stack_load() - Tell whether an instruction gives the stack pointer a saved value
 * @bytes: the instruction, after any segment prefix
 * @size: how many bytes may be read
 * @mode: how it runs
 *
 * Return: true for a MOV to it, but not from the frame pointer or from a variable under that. By
 * those, an ordinary function frees its frame or an array of variable length.
 */
bool ipt_insn_is_stack_load(const uint8_t *bytes, size_t size, enum ipt_mode mode);

/**
 * ipt_insn_format() - Write out the instruction at an address, in Intel's syntax
 * @text: receives it
 * @room: the size of @text
 * @image: the code
 * @address: the instruction
 * @mode: how it runs
 *
 * Return: false if Zydis does not know it, as with those of APX and FRED.
 */
bool ipt_insn_format(char *text, size_t room, const struct ipt_image *image, uint64_t address,
		     enum ipt_mode mode);

#endif
