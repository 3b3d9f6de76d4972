/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The kernel's code over time: its patches, the modules that were loaded, and BPF programs.
 *
 * Each state of the kernel is an overlay for the images of all programs. A program's generation is
 * paired with a state only when a decoder meets the two together, so memory does not grow with the
 * product of their numbers.
 */
#ifndef IPT_FLOW_KERNEL_HISTORY_H
#define IPT_FLOW_KERNEL_HISTORY_H

#include "programs.h"
#include "programs_files.h"

/**
 * ipt_kernel_history_load() - Replay an input's records of the kernel
 * @history: receives the result, or NULL if the kernel never changed. Free it after a failure too.
 * @files: the input's files, which must outlive @history
 * @pool: holds @first, and gets the later states
 * @first: the code that all programs have in common at first
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_kernel_history_load(struct ipt_kernel_history **history, struct ipt_code_files *files,
			    struct ipt_image_pool *pool, const struct ipt_image *first);

/**
 * ipt_kernel_history_image() - Get the kernel's code of some time, without any program's
 * @history: may be NULL
 * @tsc: the time, by the trace's clock
 *
 * Return: An image that lasts as long as @history. It is empty without a history, and for a time
 * before the first change.
 */
struct ipt_image ipt_kernel_history_image(const struct ipt_kernel_history *history, uint64_t tsc);

/**
 * ipt_kernel_history_code() - Combine a program's generation with the kernel's code of some time
 * @history: may be NULL
 * @code: the generation
 * @tsc: the time, by the trace's clock
 *
 * Context: Any thread.
 * Return: Code that lasts as long as @history, and is the same for the same pair; or NULL without
 * memory.
 */
const struct iptflow_code *ipt_kernel_history_code(struct ipt_kernel_history *history,
						   const struct iptflow_code *code, uint64_t tsc);

/**
 * ipt_kernel_history_next() - Find when the kernel's code next changes
 * @history: may be NULL
 * @tsc: the time after which to look
 *
 * Context: Any thread.
 * Return: The time of the change, or UINT64_MAX.
 */
uint64_t ipt_kernel_history_next(const struct ipt_kernel_history *history, uint64_t tsc);

/**
 * ipt_kernel_history_free() - Free a history and all its pairs
 * @history: may be NULL
 */
void ipt_kernel_history_free(struct ipt_kernel_history *history);

#endif
