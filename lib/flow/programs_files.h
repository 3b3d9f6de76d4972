/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the files on this machine that hold an input's code. Only programs.c uses this. */
#ifndef IPT_FLOW_PROGRAMS_FILES_H
#define IPT_FLOW_PROGRAMS_FILES_H

#include "lib/image/binary.h"
#include "lib/image/image.h"
#include "lib/store/capture.h"

/**
 * struct ipt_given_file - A file that the user has named
 * @binary: the file
 * @bias: what to add to its addresses as linked
 * @is_common: whether it lies in every process, and not only where the input maps it
 */
struct ipt_given_file {
	struct ipt_binary *binary;
	uint64_t bias;
	bool is_common;
};

/**
 * struct ipt_code_files - The files that have been opened for an input
 * @capture: the input
 * @binaries: all files that have a path
 * @given: the user's files, in the order in which they were named
 * @given_count: their number
 * @kernel: the kernel's code that the input holds, or NULL
 * @vdso: this process's vDSO once it has been needed, or NULL
 */
struct ipt_code_files {
	struct ipt_capture *capture;
	struct ipt_binaries binaries;
	struct ipt_given_file *given;
	size_t given_count;
	struct ipt_binary *kernel;
	struct ipt_binary *vdso;
};

/**
 * ipt_code_files_add() - Take note of a file that the user has named
 * @files: the input's files
 * @path: the file
 * @base: its address, or IPTFLOW_ANY_BASE
 *
 * Return: As iptflow_add_elf().
 */
int ipt_code_files_add(struct ipt_code_files *files, const char *path, uint64_t base);

/**
 * ipt_code_files_open_kernel() - Set @files->kernel, if the input holds the kernel's code
 * @files: the input's files
 * @warning: as for ipt_programs_load(). It is left alone if there is nothing to say.
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_code_files_open_kernel(struct ipt_code_files *files, char **warning);

/**
 * ipt_code_files_find() - Make the region of a mapping, looking for its file
 * @files: the input's files
 * @record: a RECORD_MAP
 * @region: receives the region, with its bytes or the reason why it has none
 *
 * Return: 0, or -ENOMEM with @region as it was.
 */
int ipt_code_files_find(struct ipt_code_files *files, const struct ipt_record *record,
			struct ipt_region *region);

/**
 * ipt_region_set_binary() - Give a region the bytes and names of a file
 * @region: has its addresses and its offset
 * @binary: the file
 */
void ipt_region_set_binary(struct ipt_region *region, struct ipt_binary *binary);

/**
 * ipt_code_files_free() - Close all files
 * @files: the input's files
 */
void ipt_code_files_free(struct ipt_code_files *files);

#endif
