/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the stack tracker knows about addresses: from symbols, and from what has run there. */
#ifndef IPT_ANALYSIS_SITES_H
#define IPT_ANALYSIS_SITES_H

#include "feed.h"

/* What a function does to the stack that its calls and returns do not show. */
enum ipt_role {
	IPT_ROLE_NONE,
	/* A defence against speculation, which the source has no call of. */
	IPT_ROLE_THUNK,
	/* The lazy-binding resolver, which jumps to the function that it has found. */
	IPT_ROLE_RESOLVER,
	/* Saves its caller's place, as setjmp() does. */
	IPT_ROLE_SAVE,
	/* Goes to a saved place, as longjmp() does; and a nameless function that such a one calls. */
	IPT_ROLE_RESTORE,
	IPT_ROLE_RESTORE_HELPER,
	/* Can return on another stack, as swapcontext() does. */
	IPT_ROLE_SWITCH,
	/* The same in the kernel. It matters only where the input does not tell threads apart. */
	IPT_ROLE_TASK_SWITCH,
	/* Jumps to a function on top of another stack, which that returns to or unwinds. */
	IPT_ROLE_ON_TOP,
	/* Copies stacks in and out, and returns to its caller on a stack that may be any of them. */
	IPT_ROLE_COPYING_SWITCH,
	/* Has, in its middle, the place at which each new fibre starts. */
	IPT_ROLE_FIBRE_START,
	/* Where KVM goes on after a VM exit, on the stack that it had at the VM entry. */
	IPT_ROLE_VM_EXIT,
	/* Has an instruction that has been seen to switch stacks, or its code looks as if it does. */
	IPT_ROLE_WATCHED,
	/* Goes to an exception's landing pad; and what libgcc's calls once for each frame. */
	IPT_ROLE_UNWINDER,
	IPT_ROLE_UNWIND_STEP,
	/* What other unwinders call to begin a walk over the frames, and once for each of them. */
	IPT_ROLE_CURSOR_START,
	IPT_ROLE_CURSOR_STEP,
	/* Go's runtime: leaves a goroutine for the scheduler, and goes on with one. */
	IPT_ROLE_GO_LEAVE,
	IPT_ROLE_GO_RESUME,
	/* What the first of those can call: to end the goroutine, or to recover from a panic. */
	IPT_ROLE_GO_EXIT,
	IPT_ROLE_GO_RECOVER,
	/* Grows a goroutine's stack and goes on with it, unless it calls the scheduler instead. */
	IPT_ROLE_GO_GROW,
	IPT_ROLE_GO_SCHEDULE,
};

/**
 * struct ipt_site - An address in one program
 * @address: the address
 * @code: the code from which the next eight fields were taken
 * @function: identifies the function, together with its cold parts. 0 without a symbol.
 * @offset: how far the address lies inside its symbol
 * @size: the symbol's size, or 0 without one
 * @nameless_size: as in struct iptflow_place
 * @unwind_offset: without a symbol, how far the address lies inside its entry of the unwind table.
 *	It is UINT32_MAX with a symbol, or without an entry.
 * @role: the function's enum ipt_role
 * @begins_function: whether a function begins here. A cold part is none.
 * @is_stub: whether the symbol is a stub of the PLT
 * @switches: the instruction here has been seen to switch stacks
 * @unwinds: the instruction here has been seen to leave several calls at once
 * @is_load_known: whether the next field has been worked out, for the branch here
 * @follows_stack_load: as ipt_follows_stack_load()
 * @program: as in struct iptflow_thread
 * @caller: if there is no symbol and a call returns here, the function that made the call
 * @ticket: the sink's own. It is NULL at first, and whenever @code has changed.
 */
struct ipt_site {
	uint64_t address;
	const struct iptflow_code *code;
	uint64_t function;
	uint32_t offset;
	uint32_t size;
	uint32_t nameless_size;
	uint32_t unwind_offset;
	uint8_t role;
	bool begins_function;
	bool is_stub : 1;
	bool switches : 1;
	bool unwinds : 1;
	bool is_load_known : 1;
	bool follows_stack_load : 1;
	uint32_t program;
	uint64_t caller;
	void *ticket;
};

/**
 * ipt_site_unwind_start() - Tell where the function of a site without a symbol begins
 * @site: the site
 *
 * Return: The start of its entry of the unwind table, or 0 with a symbol or without an entry.
 */
static inline uint64_t ipt_site_unwind_start(const struct ipt_site *site)
{
	return site->unwind_offset == UINT32_MAX ? 0 : site->address - site->unwind_offset;
}

/**
 * ipt_site_is_start() - Tell whether a function begins at a site, with or without a symbol
 * @site: the site
 *
 * Return: true if a symbol or the unwind table says so. The table does for a cold part too.
 */
static inline bool ipt_site_is_start(const struct ipt_site *site)
{
	return site->begins_function || !site->unwind_offset;
}

/**
 * ipt_site_function() - Tell in which function a site lies, with or without a symbol
 * @site: the site
 *
 * Return: The function as struct ipt_frame has it, or 0 if it is not known.
 */
static inline uint64_t ipt_site_function(const struct ipt_site *site)
{
	return site->function ?: site->caller ?: ipt_site_unwind_start(site);
}

/**
 * ipt_site_may_begin_function() - Tell whether a function or a new fibre can begin at a site
 * @site: the site
 *
 * Return: false if a symbol, the unwind table or a call from there shows that none does.
 */
static inline bool ipt_site_may_begin_function(const struct ipt_site *site)
{
	if (site->function)
		return site->begins_function || site->role == IPT_ROLE_FIBRE_START;
	return ipt_site_unwind_start(site) ? ipt_site_is_start(site) : !site->caller;
}

/**
 * struct ipt_sites - A hash table of sites. At its bound, it keeps only those that switch stacks.
 * @source: gives the symbols
 * @list: the sites from 1 up, in the order of their first use, which keeps hot ones together
 * @count: the length of @list
 * @slots: the table. It holds indices into @list, or 0.
 * @bits: it has 1 << @bits slots
 */
struct ipt_sites {
	const struct ipt_flow_source *source;
	struct ipt_site *list;
	size_t count;
	uint32_t *slots;
	unsigned int bits;
};

/**
 * ipt_hash() - Spread a value over a table
 * @value: the value
 * @bits: the table has 1 << @bits slots
 *
 * Return: A slot's number.
 */
static inline size_t ipt_hash(uint64_t value, unsigned int bits)
{
	return value * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/**
 * ipt_sites_init() - Make an empty table
 * @sites: the table
 * @source: gives the symbols
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_sites_init(struct ipt_sites *sites, const struct ipt_flow_source *source);

/**
 * ipt_sites_free() - Free a table
 * @sites: the table, even if ipt_sites_init() has failed
 */
void ipt_sites_free(struct ipt_sites *sites);

/**
 * ipt_sites_add() - The slow half of ipt_sites_find()
 * @sites: the table
 * @program: the program
 * @code: what it has mapped
 * @address: the address
 *
 * Return: Its site.
 */
struct ipt_site *ipt_sites_add(struct ipt_sites *sites, uint32_t program,
			       const struct iptflow_code *code, uint64_t address);

/**
 * ipt_sites_find() - Look up an address
 * @sites: the table
 * @program: the program
 * @code: what it has mapped
 * @address: the address
 *
 * Return: Its site, which is valid up to the next lookup.
 */
static inline struct ipt_site *ipt_sites_find(struct ipt_sites *sites, uint32_t program,
					      const struct iptflow_code *code, uint64_t address)
{
	struct ipt_site *site =
		&sites->list[sites->slots[ipt_hash(address + program, sites->bits)]];

	if (site->address == address && site->code == code && site->program == program)
		return site;
	return ipt_sites_add(sites, program, code, address);
}

/**
 * ipt_sites_loads_stack_at() - Ask ipt_follows_stack_load() about a branch, but only once
 * @sites: the table. This counts as a lookup.
 * @program: the program
 * @code: what it has mapped
 * @branch: the branch's address
 * @isa: its instruction set
 *
 * Return: The answer.
 */
static inline bool ipt_sites_loads_stack_at(struct ipt_sites *sites, uint32_t program,
					    const struct iptflow_code *code, uint64_t branch,
					    unsigned int isa)
{
	struct ipt_site *site = ipt_sites_find(sites, program, code, branch);

	if (!site->is_load_known)
		site->follows_stack_load = sites->source->follows_stack_load(code, branch, isa);
	site->is_load_known = true;
	return site->follows_stack_load;
}

#endif
