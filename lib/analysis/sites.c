// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "addresses.h"
#include "sites.h"
#include "table.h"

/* There are 8 slots for each site, so that few searches need a second. The most take 24 MiB. */
#define SLOTS_PER_SITE 8
#define FEWEST_BITS 13
#define MOST_BITS 21

/* A name that ends in '*' stands for all that begin so. */
static const struct {
	const char *symbol;
	enum ipt_role role;
} roles[] = {
	{ "__x86_indirect_*", IPT_ROLE_THUNK },
	{ "__x86_return_thunk*", IPT_ROLE_THUNK },
	{ "__llvm_retpoline_*", IPT_ROLE_THUNK },
	{ "its_return_thunk*", IPT_ROLE_THUNK },
	{ "srso_*", IPT_ROLE_THUNK },
	{ "retbleed_return_thunk*", IPT_ROLE_THUNK },
	/* mold gives this name to the code that leads from each stub to the resolver. */
	{ "_PROCEDURE_LINKAGE_TABLE_", IPT_ROLE_THUNK },
	{ "_dl_runtime_resolve*", IPT_ROLE_RESOLVER },
	{ "setjmp", IPT_ROLE_SAVE },
	{ "_setjmp", IPT_ROLE_SAVE },
	{ "__setjmp", IPT_ROLE_SAVE },
	{ "sigsetjmp", IPT_ROLE_SAVE },
	{ "__sigsetjmp", IPT_ROLE_SAVE },
	{ "getcontext", IPT_ROLE_SAVE },
	{ "__getcontext", IPT_ROLE_SAVE },
	{ "longjmp", IPT_ROLE_RESTORE },
	{ "_longjmp", IPT_ROLE_RESTORE },
	{ "__longjmp*", IPT_ROLE_RESTORE },
	{ "____longjmp_chk", IPT_ROLE_RESTORE },
	{ "siglongjmp", IPT_ROLE_RESTORE },
	{ "__libc_longjmp", IPT_ROLE_RESTORE },
	{ "__libc_siglongjmp", IPT_ROLE_RESTORE },
	{ "setcontext", IPT_ROLE_RESTORE },
	{ "__setcontext", IPT_ROLE_RESTORE },
	{ "swapcontext", IPT_ROLE_SWITCH },
	{ "__swapcontext", IPT_ROLE_SWITCH },
	{ "jump_fcontext", IPT_ROLE_SWITCH },
	{ "ontop_fcontext", IPT_ROLE_ON_TOP },
	{ "make_fcontext", IPT_ROLE_FIBRE_START },
	/* These are Python's greenlet, in which only the last may have a symbol. */
	{ "slp_switch", IPT_ROLE_COPYING_SWITCH },
	{ "_ZL10slp_switchv", IPT_ROLE_COPYING_SWITCH },
	{ "_ZN8greenlet8Greenlet13g_switchstackEv", IPT_ROLE_COPYING_SWITCH },
	{ "__switch_to", IPT_ROLE_TASK_SWITCH },
	{ "vmx_vmexit", IPT_ROLE_VM_EXIT },
	{ "__cxa_throw", IPT_ROLE_UNWINDER },
	{ "__cxa_rethrow", IPT_ROLE_UNWINDER },
	{ "_Unwind_RaiseException", IPT_ROLE_UNWINDER },
	{ "_Unwind_Resume", IPT_ROLE_UNWINDER },
	{ "_Unwind_Resume_or_Rethrow", IPT_ROLE_UNWINDER },
	{ "_Unwind_ForcedUnwind", IPT_ROLE_UNWINDER },
	{ "_Unwind_Find_FDE", IPT_ROLE_UNWIND_STEP },
	{ "unw_init_local", IPT_ROLE_CURSOR_START },
	{ "__unw_init_local", IPT_ROLE_CURSOR_START },
	{ "_ULx86_64_init_local", IPT_ROLE_CURSOR_START },
	{ "unw_get_proc_info", IPT_ROLE_CURSOR_STEP },
	{ "__unw_get_proc_info", IPT_ROLE_CURSOR_STEP },
	{ "_ULx86_64_get_proc_info", IPT_ROLE_CURSOR_STEP },
	{ "runtime.mcall", IPT_ROLE_GO_LEAVE },
	{ "runtime.morestack", IPT_ROLE_GO_GROW },
	{ "runtime.morestack.abi0", IPT_ROLE_GO_GROW },
	{ "runtime.schedule", IPT_ROLE_GO_SCHEDULE },
	{ "runtime.goexit0", IPT_ROLE_GO_EXIT },
	{ "runtime.recovery", IPT_ROLE_GO_RECOVER },
	{ "runtime.gogo", IPT_ROLE_GO_RESUME },
	{ "runtime.gogo.abi0", IPT_ROLE_GO_RESUME },
};

/* An '@' begins the symbol's version. */
static enum ipt_role role_of(const char *symbol)
{
	for (size_t n = 0; n < sizeof(roles) / sizeof(*roles); n++) {
		const char *want = roles[n].symbol, *got = symbol;

		for (; *want && *want == *got; want++)
			got++;
		if (*want == '*' || (!*want && (!*got || *got == '@')))
			return roles[n].role;
	}
	return IPT_ROLE_NONE;
}

static void name_site(const struct ipt_sites *sites, struct ipt_site *site)
{
	const struct ipt_flow_source *source = sites->source;
	struct iptflow_place place = source->locate(source->context, site->code, site->address);
	uint64_t function = 0;

	site->offset = 0;
	site->size = 0;
	site->nameless_size = place.nameless_size;
	site->begins_function = false;
	site->is_load_known = false;
	site->is_stub = ipt_is_stub(place.function);
	if (place.function && place.function_offset < UINT32_MAX) {
		const char *symbol = place.function->symbol, *file = place.file ?: "";
		size_t length =
			source->function_length(source->context, site->code, site->address, symbol);
		uint64_t size = place.function->size;

		function = ipt_hash_text(ipt_hash_text(1, file, strlen(file)), symbol, length) ?: 1;
		site->offset = place.function_offset;
		site->size = size > site->offset && size <= UINT32_MAX ? size : site->offset + 1;
		site->begins_function = !site->offset && !symbol[length];
	}
	site->unwind_offset =
		function ? UINT32_MAX :
			   source->unwind_offset(source->context, site->code, site->address);
	/* What has been learnt holds for as long as the same function lies here. */
	if (function == site->function)
		return;
	site->function = function;
	/* A stub only leads to the function that has the role. */
	site->role = function && !site->is_stub ? role_of(place.function->symbol) : IPT_ROLE_NONE;
	site->switches = false;
	site->unwinds = false;
	site->caller = 0;
}

static uint32_t *slot_of(const struct ipt_sites *sites, uint32_t program, uint64_t address)
{
	size_t mask = ((size_t)1 << sites->bits) - 1;

	for (size_t n = ipt_hash(address + program, sites->bits);; n = (n + 1) & mask) {
		const struct ipt_site *site = &sites->list[sites->slots[n]];

		if (!sites->slots[n] || (site->address == address && site->program == program))
			return &sites->slots[n];
	}
}

static bool resize(struct ipt_sites *sites, unsigned int bits)
{
	size_t size = (size_t)1 << bits;
	struct ipt_site *list = reallocarray(sites->list, size / SLOTS_PER_SITE, sizeof(*list));
	uint32_t *slots = list ? calloc(size, sizeof(*slots)) : NULL;

	if (list)
		sites->list = list;
	if (!slots)
		return false;
	free(sites->slots);
	sites->slots = slots;
	sites->bits = bits;
	for (size_t n = 1; n < sites->count; n++)
		*slot_of(sites, list[n].program, list[n].address) = n;
	return true;
}

/* Symbols can be looked up again, but a switch of stacks may show itself only once. */
static void make_room(struct ipt_sites *sites)
{
	size_t count = sites->count;

	if (sites->bits < MOST_BITS && resize(sites, sites->bits + 1))
		return;
	memset(sites->slots, 0, sizeof(*sites->slots) << sites->bits);
	sites->count = 1;
	for (size_t n = 1; n < count && sites->count < count / 2; n++) {
		struct ipt_site site = sites->list[n];

		if (!site.switches && site.role != IPT_ROLE_WATCHED)
			continue;
		*slot_of(sites, site.program, site.address) = sites->count;
		sites->list[sites->count++] = site;
	}
}

int ipt_sites_init(struct ipt_sites *sites, const struct ipt_flow_source *source)
{
	*sites = (struct ipt_sites){ .source = source, .count = 1 };
	if (!resize(sites, FEWEST_BITS))
		return ipt_fail_memory();
	/* Empty slots lead here, and no lookup asks for this code. */
	sites->list[0] = (struct ipt_site){ .code = (const void *)sites };
	return 0;
}

void ipt_sites_free(struct ipt_sites *sites)
{
	free(sites->slots);
	free(sites->list);
}

struct ipt_site *ipt_sites_add(struct ipt_sites *sites, uint32_t program,
			       const struct iptflow_code *code, uint64_t address)
{
	uint32_t index = *slot_of(sites, program, address);
	struct ipt_site *site = &sites->list[index];

	if (site->code == code)
		return site;
	if (!index) {
		if (sites->count * SLOTS_PER_SITE == (size_t)1 << sites->bits)
			make_room(sites);
		*slot_of(sites, program, address) = sites->count;
		site = &sites->list[sites->count++];
		*site = (struct ipt_site){ .address = address, .program = program };
	}
	site->code = code;
	site->ticket = NULL;
	name_site(sites, site);
	if (!site->role && ipt_site_may_begin_function(site) && !ipt_is_kernel(address) &&
	    sites->source->only_loads_stack(code, address))
		site->role = IPT_ROLE_WATCHED;
	return site;
}
