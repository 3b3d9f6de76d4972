/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The names of addresses, with a cache of recent answers. */
#ifndef IPT_FLOW_NAMES_H
#define IPT_FLOW_NAMES_H

#include <iptflow.h>
#include <pthread.h>
#include <stdatomic.h>

#include "programs.h"

/**
 * struct ipt_names - The cache. Start with all zero; it takes memory at its first use.
 * @entries: private to names.c
 * @lock: is held while symbols or debugging information are read, which binaries do on first use
 * @lacks_memory: whether a binary that has been asked could not be read whole
 */
struct ipt_names {
	struct ipt_names_entry *entries;
	pthread_mutex_t lock;
	atomic_bool lacks_memory;
};

/**
 * ipt_names_locate() - Do the work of iptflow_locate()
 * @names: the cache
 * @code: what was mapped
 * @address: the address
 *
 * Return: What is known of the place. Without memory, that may be less.
 */
struct iptflow_place ipt_names_locate(struct ipt_names *names, const struct iptflow_code *code,
				      uint64_t address);

/**
 * ipt_names_look_up() - Do the same without the cache
 * @names: has the lock
 * @code: what was mapped
 * @address: the address
 *
 * Context: Any thread.
 * Return: As ipt_names_locate().
 */
struct iptflow_place ipt_names_look_up(struct ipt_names *names, const struct iptflow_code *code,
				       uint64_t address);

/**
 * ipt_place_reach() - Tell how far the code at a place goes on under the same name, or under none
 * @place: the place
 *
 * Return: The number of bytes from there on, or 0 if that is not known.
 */
static inline uint64_t ipt_place_reach(const struct iptflow_place *place)
{
	if (!place->function)
		return place->nameless_size;
	if (place->function_offset >= place->function->size)
		return 0;
	return place->function->size - place->function_offset;
}

/**
 * ipt_names_unwind_offset() - Tell how far an address lies inside a function, without symbols
 * @names: has the lock
 * @code: what was mapped
 * @address: the address
 *
 * Return: As ipt_binary_unwind_offset(), and UINT32_MAX if no file's code lies there.
 */
uint32_t ipt_names_unwind_offset(struct ipt_names *names, const struct iptflow_code *code,
				 uint64_t address);

/**
 * ipt_names_function_length() - Tell how much of a symbol names the function that it belongs to
 * @names: has the lock
 * @code: what was mapped
 * @address: an address in the symbol
 * @symbol: its linker's name
 *
 * A piece of a function, such as NAME.cold, is a local symbol. Go's function main.cold is not.
 *
 * Return: The length of NAME for a piece, and otherwise that of @symbol.
 */
size_t ipt_names_function_length(struct ipt_names *names, const struct iptflow_code *code,
				 uint64_t address, const char *symbol);

/**
 * ipt_names_namesake() - Tell the function at an address from others of its name in its file
 * @names: has the lock
 * @code: what was mapped
 * @address: the address
 *
 * Return: As ipt_symbol_namesake(); or 0 if no symbol of a file lies there, or memory has run out.
 */
int ipt_names_namesake(struct ipt_names *names, const struct iptflow_code *code, uint64_t address);

/**
 * ipt_names_unlock() - Release the lock after a question to a binary, and note any lack of memory
 * @names: has the lock
 * @binary: the one that was asked, or NULL
 */
void ipt_names_unlock(struct ipt_names *names, const struct ipt_binary *binary);

/**
 * ipt_code_binary() - Find the ELF file that is mapped at an address
 * @code: what was mapped, or NULL
 * @address: the address, which is replaced by the address as linked
 *
 * Return: The file, or NULL if no file's code lies there.
 */
struct ipt_binary *ipt_code_binary(const struct iptflow_code *code, uint64_t *address);

/**
 * ipt_names_free() - Free the cache
 * @names: is empty afterwards
 */
void ipt_names_free(struct ipt_names *names);

#endif
