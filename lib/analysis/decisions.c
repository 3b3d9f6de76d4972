// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fnmatch.h>

#include "lib/base/array.h"
#include "lib/flow/input.h"
#include "decisions.h"

#define CACHE_BITS 16

/* The bits for a call. Its callees inherit the first. */
#define IS_INTERRUPTION (1U << 0)
#define IS_STUB (1U << 1)

struct ipt_decision_place {
	const struct iptflow_code *code;
	uint64_t address;
	uint64_t hash;
	bool is_runtime;
	/* Whether it lies in one of runtime_files. */
	bool is_shared_runtime;
	/* Whether it has a name that in a statically linked program is glibc's. */
	bool is_like_runtime;
	/* The bits that a call of it has. */
	uint8_t call_bits;
};

static const char *const runtime_files[] = {
	"ld-*.so",   "ld-*.so.[0-9]*",	"libc.so",	"libc.so.[0-9]*",
	"libc-*.so", "libpthread[.-]*", "libgcc_s.so*", NULL,
};

/* These are the parts of glibc that vary, for a program that is linked statically. */
static const char *const runtime_functions[] = {
	"__str*",	"__stp*",     "__mem*",	    "__rawmem*",      "__wcs*",	   "__wmem*",
	"_dl_*",	"__tunable*", "*lll_lock*", "__futex_*",      "pthread_*", "_*_pthread_*",
	"start_thread", "__nptl_*",   "_int_*",	    "sysmalloc*",     "malloc",	   "free",
	"__libc_*",	"arena_get*", "new_heap",   "alloc_new_heap", NULL,
};

/* What the kernel does on behalf of others. */
static const char *const interruptions[] = {
	"asm_sysvec_*", "asm_common_interrupt", "asm_exc_*", "__schedule", NULL,
};

static bool matches_any(const char *const *patterns, const char *name)
{
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, name, 0))
			return true;
	return false;
}

static void name_place(struct iptflow *flow, struct ipt_decision_place *known)
{
	struct iptflow_place place = iptflow_locate(flow, known->code, known->address);
	const char *file = place.file ?: "", *slash = strrchr(file, '/');
	const char *symbol = place.function ? place.function->symbol : "";
	int namesake = ipt_names_namesake(&flow->names, known->code, known->address);
	const char *name;

	file = slash ? slash + 1 : file;
	name = place.function ? symbol : file;
	known->hash = ipt_hash_text(namesake ?: 1, name, strlen(name)) +
		      (place.function ? place.function_offset : place.file_offset);
	known->is_shared_runtime = matches_any(runtime_files, file);
	known->is_runtime = known->is_shared_runtime || ipt_is_kernel(known->address) ||
			    !strcmp(file, "[vdso]");
	known->is_like_runtime = matches_any(runtime_functions, symbol);
	if (ipt_is_kernel(known->address) && matches_any(interruptions, symbol))
		known->call_bits = IS_INTERRUPTION;
	/* Which thread has the loader bind a stub is a matter of scheduling. */
	if (ipt_is_stub(place.function))
		known->call_bits = IS_STUB;
}

static const struct ipt_decision_place *place_at(struct ipt_decisions *decisions,
						 const struct iptflow_code *code, uint64_t address)
{
	struct ipt_decision_place *known =
		&decisions->places[ipt_cache_index(code, address, CACHE_BITS)];

	if (unlikely(known->address != address || known->code != code)) {
		*known = (struct ipt_decision_place){ .code = code, .address = address };
		name_place(decisions->flow, known);
	}
	return known;
}

static bool counts(struct ipt_decisions *decisions, const struct iptflow_call *entry,
		   const struct ipt_decision_place *place)
{
	bool *is_dynamic = &decisions->dynamic_programs[entry->thread->program];

	*is_dynamic |= place->is_shared_runtime;
	return !decisions->calls[entry->slot] &&
	       (decisions->includes_runtime ||
		!(place->is_runtime || (place->is_like_runtime && !*is_dynamic)));
}

static bool take_call(struct ipt_decisions *decisions, const struct iptflow_call *call,
		      uint64_t *value)
{
	const struct ipt_decision_place *place = place_at(decisions, call->code, call->address);
	uint8_t bits = place->call_bits | (decisions->calls[call->caller] & IS_INTERRUPTION);

	/* The kernel has sent the thread elsewhere than where it was: to a signal's handler. */
	if ((call->marks & IPTFLOW_MARK_ENTRY) && decisions->threads[call->thread->id] &&
	    !ipt_is_kernel(call->address))
		bits |= IS_INTERRUPTION;
	decisions->calls[call->slot] = bits;
	*value = place->hash;
	return counts(decisions, call, place);
}

static bool take_range(struct ipt_decisions *decisions, const struct iptflow_call *entry,
		       uint64_t *value)
{
	const struct iptflow_item *range = &entry->event;
	const struct ipt_decision_place *place;

	if (!ipt_is_kernel(range->address))
		decisions->threads[entry->thread->id] = range->branch == IPTFLOW_FAR_CALL;
	/* An interrupt can end a range anywhere, and can make a system call run twice. */
	if (range->branch == IPTFLOW_NO_BRANCH || range->branch == IPTFLOW_FAR_CALL)
		return false;
	place = place_at(decisions, entry->code, range->last);
	if (!counts(decisions, entry, place))
		return false;
	*value = place->hash * GOLDEN_RATIO;
	if (range->branch == IPTFLOW_CONDITIONAL)
		*value += ipt_is_taken(range);
	else if (range->branch == IPTFLOW_JUMP_INDIRECT || range->branch == IPTFLOW_CALL_INDIRECT)
		*value += range->next ? place_at(decisions, entry->code, range->next)->hash : 0;
	return true;
}

int ipt_decisions_take(struct ipt_decisions *decisions, const struct iptflow_call *entry,
		       uint64_t *value)
{
	bool *is_in_kernel =
		IPT_ELEMENT(decisions->threads, decisions->thread_count, entry->thread->id);

	if (!decisions->places)
		decisions->places = calloc(1 << CACHE_BITS, sizeof(*decisions->places));
	if (!is_in_kernel || !decisions->places ||
	    !IPT_ELEMENT(decisions->dynamic_programs, decisions->program_count,
			 entry->thread->program) ||
	    !IPT_ELEMENT(decisions->calls, decisions->call_count, entry->slot))
		return ipt_fail_memory();
	if (entry->kind == IPTFLOW_CALL_BEGINS)
		return take_call(decisions, entry, value);
	if (entry->kind != IPTFLOW_REMARK_ITEM)
		return 0;
	if (entry->event.kind == IPTFLOW_RANGE)
		return take_range(decisions, entry, value);
	/* An interrupt of the kernel changes nothing, and must not make a program's start a signal. */
	if (entry->event.kind == IPTFLOW_INTERRUPT)
		*is_in_kernel |= !ipt_is_kernel(entry->event.address);
	else if (ipt_breaks_flow(&entry->event))
		*is_in_kernel = false;
	return 0;
}

void ipt_decisions_free(struct ipt_decisions *decisions)
{
	free(decisions->places);
	free(decisions->calls);
	free(decisions->threads);
	free(decisions->dynamic_programs);
}
