/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Gives each function one identity, whichever process ran it and wherever it was mapped. */
#ifndef IPT_ANALYSIS_FUNCTIONS_H
#define IPT_ANALYSIS_FUNCTIONS_H

#include "addresses.h"
#include "table.h"

#define IPT_FUNCTION_CACHE_BITS 15

/**
 * struct ipt_function - A function that has run
 * @key: private to functions.c
 * @symbol: its names, or NULL if it has none
 * @file: the mapped file, as in struct iptflow_place
 * @code: what was mapped when it was first seen
 * @address: its start there; or without a symbol, where it was entered or first seen
 * @size: its bytes from @address on, or 0 if that is not known
 * @number: counts functions from 0 up, to index an array
 * @is_inlined: whether it stands for the inlined copies of @symbol
 * @is_rest: whether it stands for all code of @file that has neither a symbol nor a known call
 */
struct ipt_function {
	struct ipt_key key;
	const struct iptflow_function *symbol;
	const char *file;
	const struct iptflow_code *code;
	uint64_t address;
	uint64_t size;
	uint32_t number;
	bool is_inlined;
	bool is_rest;
};

/**
 * struct ipt_function_use - Where a function lies in one process
 * @code: what is mapped
 * @address: the address that was asked for
 * @function: the function there
 * @start: where it begins in @code. Without a symbol, this is @address.
 * @is_call: whether the question was that of ipt_function_called()
 * @is_rest: that of @function
 */
struct ipt_function_use {
	const struct iptflow_code *code;
	uint64_t address;
	struct ipt_function *function;
	uint64_t start;
	bool is_call;
	bool is_rest;
};

/**
 * struct ipt_functions - The functions of an input. Start with all zero but @flow.
 * @flow: the input
 * @table: the functions
 * @cache: recent answers
 */
struct ipt_functions {
	struct iptflow *flow;
	struct ipt_table table;
	struct ipt_function_use *cache;
};

/**
 * ipt_function_at() - Find the real function that holds an address
 * @functions: the functions
 * @code: what was mapped
 * @address: the address
 *
 * Return: The function, which without a symbol is the rest of its file; or NULL without memory.
 */
struct ipt_function *ipt_function_at(struct ipt_functions *functions,
				     const struct iptflow_code *code, uint64_t address);

/**
 * ipt_is_known_as_rest() - Tell quickly whether an address lies in code without a symbol
 * @functions: have answered at least one question
 * @code: what was mapped
 * @address: the address
 *
 * Return: true only if it does, and ipt_function_at() has been asked about it of late.
 */
static inline bool ipt_is_known_as_rest(const struct ipt_functions *functions,
					const struct iptflow_code *code, uint64_t address)
{
	const struct ipt_function_use *use =
		&functions->cache[ipt_cache_index(code, address, IPT_FUNCTION_CACHE_BITS)];

	return use->address == address && use->code == code && use->is_rest;
}

/**
 * ipt_function_called() - Find the function of a call
 * @functions: the functions
 * @call: the call, which may be an inlined one
 * @start: receives where the function begins in the call's process
 *
 * Return: The function, which without a symbol is known by the call's address; or NULL without
 * memory.
 */
struct ipt_function *ipt_function_called(struct ipt_functions *functions,
					 const struct iptflow_call *call, uint64_t *start);

/**
 * ipt_functions_free() - Free all functions
 * @functions: must not be used afterwards
 */
void ipt_functions_free(struct ipt_functions *functions);

#endif
