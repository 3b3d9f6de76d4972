/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the files on this machine that hold an input's code. */
#ifndef IPT_FLOW_PROGRAMS_FILES_H
#define IPT_FLOW_PROGRAMS_FILES_H

#include "lib/image/binary.h"
#include "lib/image/image.h"
#include "lib/image/jit.h"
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
 * @copies: the capture's files of plain bytes that have been mapped, as a tree for tsearch()
 * @jits: the jitdumps and perf maps that have been read
 * @jit_count: their number
 * @warnings: what is wrong with those, or with the record of the kernel's changes
 * @warning_count: their number
 * @has_run_uncertain: the flag of all uncertain regions in user space
 * @has_run_uncertain_kernel: that of the kernel's
 */
struct ipt_code_files {
	struct ipt_capture *capture;
	struct ipt_binaries binaries;
	struct ipt_given_file *given;
	size_t given_count;
	struct ipt_binary *kernel;
	struct ipt_binary *vdso;
	void *copies;
	struct ipt_jit **jits;
	size_t jit_count;
	char **warnings;
	size_t warning_count;
	bool has_run_uncertain;
	bool has_run_uncertain_kernel;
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
 * ipt_code_files_find_bytes() - Make the region of bytes that the recorder has copied out of memory
 * @files: the input's files
 * @record: has a mapping that is not empty, with its offset in the record's copy
 * @below: the image that the region is to lie over. The region takes its names from there.
 * @region: receives the region, with its bytes or the reason why it has none
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_code_files_find_bytes(struct ipt_code_files *files, const struct ipt_record *record,
			      const struct ipt_image *below, struct ipt_region *region);

/**
 * ipt_code_files_read_jit() - Read a jitdump or a perf map. Damage in it is only a warning.
 * @files: the input's files, which own the result
 * @record: a RECORD_JITDUMP or a RECORD_PERF_MAP
 *
 * Return: The functions, which may be none; or NULL without memory.
 */
struct ipt_jit *ipt_code_files_read_jit(struct ipt_code_files *files,
					const struct ipt_record *record);

/**
 * ipt_code_files_warn() - Keep a warning for ipt_programs_next_warning()
 * @files: the input's files
 * @subject: the file or input that it is about
 * @text: what is wrong with that
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_code_files_warn(struct ipt_code_files *files, const char *subject, const char *text);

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
