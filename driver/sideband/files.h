/* SPDX-License-Identifier: GPL-2.0 */
/* What a sideband knows of mapped files: their ids, the slots in them, and who may open them. */
#ifndef IPT_SIDEBAND_FILES_H
#define IPT_SIDEBAND_FILES_H

#include "queue.h"

struct vm_area_struct;

/**
 * ipt_files_describe() - Fill in what a record of code says about its file, and pin that
 * @sideband: the sideband
 * @entry: the record
 * @task: a thread of the process
 * @vma: its mapping
 *
 * Context: The process's mmap_lock held.
 * Return: true if the reader has not yet given a final answer for the record's id.
 */
bool ipt_files_describe(struct ipt_sideband *sideband, struct ipt_entry *entry,
			struct task_struct *task, struct vm_area_struct *vma);

/**
 * ipt_files_answer() - Keep what the reader says of a record of code
 * @sideband: the sideband
 * @entry: the record
 * @answer: replaces any earlier one for the same file
 *
 * Context: Process. Takes files_lock.
 * Return: 0 or -ENOMEM.
 */
int ipt_files_answer(struct ipt_sideband *sideband, const struct ipt_entry *entry,
		     const struct ipt_sideband_answer *answer);

/**
 * ipt_files_find_places() - Work out where an address space has the slots
 * @sideband: the sideband
 * @mm: the address space
 * @places: receives the addresses
 *
 * Context: @mm's mmap_lock and then files_lock held.
 * Return: A bit for each slot that is mapped more than once. @places has its lowest address.
 */
unsigned long ipt_files_find_places(struct ipt_sideband *sideband, struct mm_struct *mm,
				    struct ipt_places *places);

/**
 * ipt_files_open() - Open a record's file afresh, for reading, with the opener's rights
 * @sideband: the sideband
 * @entry: a record with a file
 *
 * Context: Process. May sleep.
 * Return: The file; or as an ERR_PTR(), -EACCES if the opener may not read it, -ESTALE if it has
 * been written since it was mapped, -ENODEV if it is no regular file, or another errno.
 */
struct file *ipt_files_open(struct ipt_sideband *sideband, const struct ipt_entry *entry);

/**
 * ipt_files_close() - Forget the slots in all files
 * @sideband: the sideband
 *
 * Context: Process. Takes files_lock.
 */
void ipt_files_close(struct ipt_sideband *sideband);

#endif
