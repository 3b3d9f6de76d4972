/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Random programs. Their bytes come from a table that also says what each instruction does, so
 * no disassembler has a part in what the tests expect.
 *
 * Direct jumps and calls only lead forward. So no address is passed twice between two packets,
 * and every trace has exactly one right reading.
 */
#ifndef IPT_TESTS_PROGRAM_H
#define IPT_TESTS_PROGRAM_H

#include <iptflow.h>

#define SEGMENTS 4

/* The packets that an instruction causes without being a branch. */
enum effect { EFFECT_NONE, EFFECT_PTWRITE, EFFECT_MOV_CR3, EFFECT_XBEGIN, EFFECT_XEND };

/**
 * struct instruction - One instruction. The next one in memory is the next in its array.
 * @address: where it lies
 * @segment: the segment that holds it
 * @target: where a direct branch leads, or NULL if it leaves the address filter
 * @size: its bytes
 * @displacement_size: how many of those, at the end, give a direct branch's distance
 * @branch: an enum iptflow_branch
 * @effect: an enum effect
 * @taken_in_8: how often a conditional branch is taken, out of 8 times
 */
struct instruction {
	uint64_t address;
	const struct segment *segment;
	const struct instruction *target;
	uint8_t size;
	uint8_t displacement_size;
	uint8_t branch;
	uint8_t effect;
	uint8_t taken_in_8;
};

/**
 * struct segment - Code of one execution mode, in a file of its own
 * @address: where it begins
 * @untraced: the first address after its instructions, where its address filter ends
 * @bits: 16, 32 or 64
 * @bytes: the code, which goes on a little after @untraced
 * @size: the number of @bytes
 * @instructions: in order of address
 * @count: their number
 * @path: the ELF file, in the current folder
 */
struct segment {
	uint64_t address;
	uint64_t untraced;
	unsigned int bits;
	uint8_t *bytes;
	size_t size;
	struct instruction *instructions;
	size_t count;
	char path[16];
};

/**
 * struct program_shape - What kind of program to make
 * @bits: the mode of each segment
 * @count: the instructions in each segment. A 16-bit one has room for 2,000.
 * @branch_gap: the mean number of instructions from one branch to the next
 * @has_effects: whether it has PTWRITE, MOV CR3 and transactions
 * @has_far_branches: whether it has those
 * @has_filters: whether branches leave the traced ranges
 * @has_kernel: whether the last segment lies in the upper half of the address space
 */
struct program_shape {
	unsigned int bits[SEGMENTS];
	size_t count;
	unsigned int branch_gap;
	bool has_effects;
	bool has_far_branches;
	bool has_filters;
	bool has_kernel;
};

/**
 * struct program - A random program
 * @shape: what was asked for
 * @segments: its code
 */
struct program {
	struct program_shape shape;
	struct segment segments[SEGMENTS];
};

/**
 * make_program() - Make a program from random_below(), and write its files
 * @program: receives it, and must not be moved
 * @shape: what kind to make
 */
void make_program(struct program *program, const struct program_shape *shape);

/**
 * free_program() - Free a program, and remove its files
 * @program: from make_program()
 */
void free_program(struct program *program);

/**
 * program_filters() - Give the address filters that a program's traces are made with
 * @program: the program
 * @ranges: receives up to SEGMENTS of them
 *
 * Return: Their number.
 */
unsigned int program_filters(const struct program *program, struct ipt_range *ranges);

#endif
