/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The parts of ipt record that keep code which is in no file, or which changes while it is traced.
 * The other parts call them. docs/changing-code.md says what they write.
 */
#ifndef IPT_RECORD_CHANGING_H
#define IPT_RECORD_CHANGING_H

#include "lib/image/kernel.h"
#include "record.h"

#define CODE_PAGE 4096ULL

/* bytes.c: the capture's one file of bytes that were copied out of memory */

/**
 * bytes_add() - Append bytes to CAPTURE_MEMORY
 * @bytes: the bytes
 * @size: their number
 *
 * Return: Their offset; or -1 if the file has reached its bound, or the recording has failed.
 */
int64_t bytes_add(const void *bytes, size_t size);

/**
 * bytes_add_page() - Find a page in CAPTURE_MEMORY, or else append it
 * @page: CODE_PAGE bytes
 * @crc: their CRC32C
 *
 * Return: As bytes_add(). Pages have a bound of their own, and the user is told when it is hit.
 */
int64_t bytes_add_page(const void *page, uint32_t crc);

/**
 * bytes_are_full() - Tell whether the bound on pages has been hit
 *
 * Return: true if bytes_add_page() takes no new page.
 */
bool bytes_are_full(void);

/**
 * bytes_count_lines() - Count lines about copied pages towards the bound, as known pages add no bytes
 * @count: their number
 */
void bytes_count_lines(size_t count);

/**
 * bytes_write_place() - Add to the current line where some copied bytes lay, and where they are now
 * @start: their first address
 * @end: the address after their last
 * @offset: from bytes_add()
 */
void bytes_write_place(uint64_t start, uint64_t end, int64_t offset);

/* memory.c: the executable memory of processes */

/* Where the code of a mapping is. */
enum code_place {
	CODE_IN_FILE,
	/* In an ELF file, but the process has written to the mapping or may do so. */
	CODE_OVER_FILE,
	CODE_IN_MEMORY,
};

/**
 * memory_take() - Copy the pages of a new mapping, or begin to watch them
 * @record: an IPT_RECORD_CODE, whose line has been written
 * @place: where its code is
 */
void memory_take(const struct ipt_sideband_record *record, enum code_place place);

/**
 * memory_fork() - Watch in a new process what is watched in its parent
 * @record: an IPT_RECORD_FORK
 */
void memory_fork(const struct ipt_sideband_record *record);

/**
 * memory_forget() - Stop watching a process, whose program has ended
 * @pid: the process
 */
void memory_forget(pid_t pid);

/**
 * memory_copy_changes() - Copy the watched pages of one process that have changed
 * @pid: the process
 */
void memory_copy_changes(pid_t pid);

/**
 * memory_tick() - Do that for all processes, if the last time is long enough ago
 * @is_last: whether the recording has ended, so that it is due in any case
 */
void memory_tick(bool is_last);

/* jit.c: the files in which JIT compilers describe their code */

/**
 * jit_is_dump() - Tell whether a mapped file is a jitdump, which is mapped only to announce it
 * @path: the file
 *
 * Return: true if it has such a name.
 */
bool jit_is_dump(const char *path);

/**
 * jit_take_dump() - Keep a jitdump open until its process ends
 * @session: whose sideband has just given the record
 * @record: the IPT_RECORD_CODE that maps it
 * @path: its text
 */
void jit_take_dump(struct iptdev *session, const struct ipt_sideband_record *record,
		   const char *path);

/**
 * jit_expect_map() - Learn where a process would put its perf map, while it lives
 * @pid: a process that has code in no file
 */
void jit_expect_map(pid_t pid);

/**
 * jit_fork() - Expect a perf map of a new process, if one is expected of its parent
 * @record: an IPT_RECORD_FORK
 */
void jit_fork(const struct ipt_sideband_record *record);

/**
 * jit_finish() - Copy the jitdumps and the perf map of a program that has ended into the capture
 * @pid: its process. The line that begins that process's next program must come later.
 */
void jit_finish(pid_t pid);

/**
 * jit_finish_all() - Do that for all programs that still run
 */
void jit_finish_all(void);

/* patches.c: the kernel's patches and BPF programs */

/**
 * patches_open() - Begin to collect them. If that fails, the capture says so, and the user is told.
 * @kcore: the kernel's memory, which must stay open
 */
void patches_open(const struct ipt_kcore *kcore);

/**
 * patches_fd() - Get a descriptor that is readable when patches_drain() has work
 *
 * Return: The descriptor, or -1.
 */
int patches_fd(void);

/**
 * patches_drain() - Write those that have come. It does nothing unless patches_open() has worked.
 */
void patches_drain(void);

/**
 * patches_write_loss() - Mark all of the kernel's code as uncertain from a time on
 * @tsc: that time
 * @problem: why changes are missing, or NULL if perf's records were lost
 */
void patches_write_loss(uint64_t tsc, const char *problem);

/**
 * patches_close() - Stop collecting them
 */
void patches_close(void);

/* modules.c: the kernel's modules, and what tells its files from others */

/**
 * modules_list() - Write the build ids and sections of the kernel, and of the modules that it has
 */
void modules_list(void);

/**
 * modules_take() - Copy a module that is about to run its init function
 * @record: an IPT_RECORD_MODULE
 * @name: its text
 * @kcore: the kernel's memory
 */
void modules_take(const struct ipt_sideband_record *record, const char *name,
		  const struct ipt_kcore *kcore);

/**
 * modules_tick() - Write the build ids and sections of the copied modules that sysfs shows by now
 */
void modules_tick(void);

#endif
