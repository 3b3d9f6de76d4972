/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Replays an input's records of exec, fork and mmap, to learn what code each process had at
 * each time, and finds the files that hold that code on this machine.
 */
#ifndef IPT_FLOW_PROGRAMS_H
#define IPT_FLOW_PROGRAMS_H

#include "lib/image/image.h"
#include "lib/store/capture.h"

/**
 * struct ipt_code_extras - What few programs have, so that their generations can share it
 * @ranges: by slot, the RECORD_RANGE that says where that filter lies, or NULL
 * @jit_names: the functions of the program's perf map, or NULL
 * @is_kernel_uncertain: whether changes to the kernel's code have been missed
 */
struct ipt_code_extras {
	const struct ipt_record *ranges[IPT_MAX_RANGES];
	const struct ipt_image *jit_names;
	bool is_kernel_uncertain;
};

/**
 * struct iptflow_code - A program's code over a time in which none was replaced and no filter moved
 * @since: the time of the replacement that began it, or 0 for the first generation
 * @image: the code, with the kernel's and that of ipt_programs_add_elf() lying over it
 * @extras: see ipt_code_extras()
 */
struct iptflow_code {
	uint64_t since;
	struct ipt_image image;
	const struct ipt_code_extras *extras;
};

/**
 * ipt_code_extras() - Get the rest of a generation
 * @code: the generation
 *
 * Return: Its extras, which are all zero if it has none.
 */
static inline struct ipt_code_extras ipt_code_extras(const struct iptflow_code *code)
{
	return code->extras ? *code->extras : (struct ipt_code_extras){};
}

/**
 * struct ipt_program - One process, from an exec or its fork up to its next exec
 * @number: differs from that of every other program of the input
 * @name: its latest name, or ""
 * @generations: in order of time. They never change, so any thread may read them.
 * @generation_count: at least 1
 * @kernel: how the kernel's code changed, or NULL if it did not. @generations have its first state.
 */
struct ipt_program {
	uint32_t number;
	const char *name;
	struct iptflow_code *generations;
	size_t generation_count;
	struct ipt_kernel_history *kernel;
};

struct ipt_programs;

/**
 * ipt_programs_open() - Prepare to find the code of an input, without reading any file yet
 * @programs: receives the result, or NULL on failure
 * @capture: must outlive @programs
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_programs_open(struct ipt_programs **programs, struct ipt_capture *capture);

/**
 * ipt_programs_close() - Free all programs, their generations and their files
 * @programs: may be NULL
 */
void ipt_programs_close(struct ipt_programs *programs);

/**
 * ipt_programs_add_elf() - Do the work of iptflow_add_elf()
 * @programs: not loaded yet
 * @path: the file
 * @base: its address, or IPTFLOW_ANY_BASE
 *
 * Return: As iptflow_add_elf().
 */
int ipt_programs_add_elf(struct ipt_programs *programs, const char *path, uint64_t base);

/**
 * ipt_programs_load() - Replay the records and open the kernel's code. Later calls do nothing.
 * @programs: the programs
 * @warning: receives NULL, or a line that says why the kernel's code in the input is of no
 *	use, for the caller to free
 *
 * Return: 0 or a negative errno.
 */
int ipt_programs_load(struct ipt_programs *programs, char **warning);

/**
 * ipt_programs_at() - Find the program that a process ran at some time, and open its files
 * @programs: loaded
 * @pid: the process
 * @tsc: the time, or UINT64_MAX for its last program
 *
 * Return: The program; a nameless one with only the common code if the input does not know
 * @pid; or NULL without memory.
 */
const struct ipt_program *ipt_programs_at(struct ipt_programs *programs, int pid, uint64_t tsc);

/**
 * ipt_programs_after() - Find the program that a process ran next, and open its files
 * @programs: loaded
 * @pid: the process
 * @program: one of its programs, and not the last
 *
 * Return: The program, or NULL without memory.
 */
const struct ipt_program *ipt_programs_after(struct ipt_programs *programs, int pid,
					     const struct ipt_program *program);

/**
 * ipt_program_thread_name() - Find what one of a program's threads was called last
 * @program: the program
 * @tid: the thread
 *
 * Return: Its name, or the program's if the input gives none. It lasts as long as the input.
 */
const char *ipt_program_thread_name(const struct ipt_program *program, int tid);

/**
 * ipt_program_code() - Find the generation that a program had at some time
 * @program: the program
 * @tsc: the time
 *
 * Return: An element of @program->generations.
 */
const struct iptflow_code *ipt_program_code(const struct ipt_program *program, uint64_t tsc);

/**
 * ipt_programs_find_original() - Find the file that has the source lines of an instruction
 * @programs: loaded
 * @binary: the ELF file that holds the instruction. If that is the input's copy of the kernel or
 *	of a module, it is replaced by the user's file.
 * @address: the instruction's address as linked, which is replaced along with @binary
 */
void ipt_programs_find_original(const struct ipt_programs *programs, struct ipt_binary **binary,
				uint64_t *address);

/**
 * ipt_programs_next_warning() - Take the next doubt about the code that has been decoded so far
 * @programs: the programs
 *
 * Return: One line that lasts as long as @programs, or NULL if there are no more.
 */
const char *ipt_programs_next_warning(struct ipt_programs *programs);

/**
 * ipt_programs_kernel_at() - Get the kernel's code with the changes up to some time
 * @programs: loaded
 * @tsc: the time
 *
 * Return: An image that lasts as long as @programs. It is empty if the kernel had not changed by
 * then.
 */
struct ipt_image ipt_programs_kernel_at(const struct ipt_programs *programs, uint64_t tsc);

/**
 * ipt_programs_kernel() - Get the kernel's code that the input holds
 * @programs: loaded
 *
 * Return: An ELF file with the code at its own addresses, or NULL.
 */
struct ipt_binary *ipt_programs_kernel(const struct ipt_programs *programs);

/**
 * ipt_programs_region() - Find the file of one of the input's mappings
 * @programs: loaded
 * @record: the number of a RECORD_MAP among the capture's records
 *
 * Return: The region, with its binary or its problem; or NULL if the record maps nothing.
 */
const struct ipt_region *ipt_programs_region(struct ipt_programs *programs, size_t record);

#endif
