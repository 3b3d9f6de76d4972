/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What every analysis knows about addresses, items and source files. */
#ifndef IPT_ANALYSIS_ADDRESSES_H
#define IPT_ANALYSIS_ADDRESSES_H

#include <iptflow.h>
#include <string.h>

#include "lib/base/compiler.h"

/**
 * ipt_is_kernel() - Tell whether an address lies in the upper half, which is the kernel's
 * @address: the address
 *
 * Return: true if it does.
 */
static inline bool ipt_is_kernel(uint64_t address)
{
	return (int64_t)address < 0;
}

/**
 * ipt_is_toolchain_source() - Tell whether a source file is the compiler's or a system library's
 * @path: the file, or NULL
 *
 * Return: true for their headers, and for Rust's standard library.
 */
static inline bool ipt_is_toolchain_source(const char *path)
{
	return path && (!strncmp(path, "/usr/include/", 13) || !strncmp(path, "/usr/lib/", 9) ||
			!strncmp(path, "/usr/bin/", 9) || !strncmp(path, "/rustc/", 7));
}

/**
 * ipt_is_stub() - Tell whether a function is an entry of a procedure linkage table (PLT)
 * @function: the function, or NULL
 *
 * Return: true if it only leads to the function of that name.
 */
static inline bool ipt_is_stub(const struct iptflow_function *function)
{
	return function && strstr(function->symbol, "@plt");
}

/**
 * ipt_cache_index() - Spread addresses over a direct-mapped cache
 * @code: what was mapped
 * @address: the address
 * @bits: the cache has 1 << @bits entries
 *
 * Return: An entry's number.
 */
static inline size_t ipt_cache_index(const struct iptflow_code *code, uint64_t address,
				     unsigned int bits)
{
	return (address ^ (uintptr_t)code) * GOLDEN_RATIO >> (64 - bits);
}

/**
 * ipt_breaks_flow() - Tell whether what a thread does after an event does not follow on
 * @event: any item
 *
 * Return: true for a gap, an error, an exec and a migration out of sight.
 */
static inline bool ipt_breaks_flow(const struct iptflow_item *event)
{
	return event->kind == IPTFLOW_GAP || event->kind == IPTFLOW_ERROR ||
	       event->kind == IPTFLOW_EXEC || event->kind == IPTFLOW_MIGRATION;
}

/**
 * ipt_is_taken() - Tell whether a range ends in a branch that is known to have been taken
 * @range: the range
 *
 * Return: false without a branch, and for a conditional one that fell through or left the trace.
 */
static inline bool ipt_is_taken(const struct iptflow_item *range)
{
	if (range->branch != IPTFLOW_CONDITIONAL)
		return range->branch != IPTFLOW_NO_BRANCH;
	return range->next && range->next != range->last + range->last_size;
}

#endif
