/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Where functions begin and end by a file's unwind table, .eh_frame, which stripping leaves. A cold
 * part has an entry of its own, and so counts as a function. The table is read at the first
 * question, and a lack of memory is noted in the binary. All addresses are as linked.
 */
#ifndef IPT_IMAGE_UNWIND_H
#define IPT_IMAGE_UNWIND_H

#include "binary.h"

/**
 * ipt_binary_unwind_offset() - Tell how far an address lies inside its function
 * @binary: the file
 * @address: the address
 *
 * Return: The distance from the start of the entry that holds @address. Without one, it is 0 for the
 * file's entry point, and otherwise UINT32_MAX.
 */
uint32_t ipt_binary_unwind_offset(struct ipt_binary *binary, uint64_t address);

/**
 * ipt_binary_unwind_size() - Measure a function
 * @binary: the file
 * @address: the function's start
 *
 * Return: The size of the entry that begins there, or 0 without one.
 */
uint64_t ipt_binary_unwind_size(struct ipt_binary *binary, uint64_t address);

/**
 * ipt_binary_unwind_bound() - Find the next place at which a function begins or ends
 * @binary: the file
 * @address: the place lies after this
 *
 * Return: Its address, or UINT64_MAX if the table has none.
 */
uint64_t ipt_binary_unwind_bound(struct ipt_binary *binary, uint64_t address);

#endif
