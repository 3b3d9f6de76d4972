// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "elements.h"
#include "insn.h"

/* The type of exception that SVC, HVC and SMC take. */
#define EXCEPTION_CALL 2

static void give(struct ipt_etm_translator *translator, const struct ipt_etm_context *who,
		 struct iptflow_item item)
{
	translator->client->take(translator->client, who, &item);
}

/* Where the trace does not say so, the code can: for a direct branch, or one that was not taken. */
static uint64_t known_target(struct ipt_etm_translator *translator, const struct ipt_etm_held *held)
{
	const struct iptflow_item *range = &held->item;
	uint8_t bytes[4];
	size_t size;

	if (range->next || range->kind != IPTFLOW_RANGE || range->branch == IPTFLOW_FAR_CALL)
		return range->next;
	size = translator->client->read(translator->client, &held->who, range->last, bytes,
					sizeof(bytes));
	return ipt_arm_instruction(bytes, size, range->last, range->isa).target;
}

/* Gives the held items, from the first of which execution has gone to @next; or 0 if unknown. */
static void release(struct ipt_etm_translator *translator, uint64_t next)
{
	struct ipt_etm_held *held = translator->held;

	if (translator->held_count)
		held->item.next = next ?: known_target(translator, held);
	for (size_t n = 0; n < translator->held_count; n++)
		give(translator, &held[n].who, held[n].item);
	translator->held_count = 0;
}

static void hold(struct ipt_etm_translator *translator, struct iptflow_item item)
{
	item.tsc = translator->tsc;
	translator->held[translator->held_count++] = (struct ipt_etm_held){ item, translator->who };
}

/* Adds an item that says nothing of where execution is. */
static void add_event(struct ipt_etm_translator *translator, enum iptflow_kind kind)
{
	if (translator->held_count == MOST_HELD_ITEMS)
		release(translator, 0);
	if (translator->held_count)
		hold(translator, (struct iptflow_item){ .kind = kind });
	else
		give(translator, &translator->who,
		     (struct iptflow_item){ .kind = kind, .tsc = translator->tsc });
}

void ipt_etm_turn_off(struct ipt_etm_translator *translator)
{
	const struct ipt_etm_held *first = translator->held;
	bool ends_range = translator->held_count && first->item.kind == IPTFLOW_RANGE;

	release(translator, 0);
	if (ends_range)
		give(translator, &first->who,
		     (struct iptflow_item){ .kind = IPTFLOW_DISABLE,
					    .next = first->item.next,
					    .tsc = first->item.tsc });
	translator->is_on = false;
	translator->tsc = 0;
}

void ipt_etm_break(struct ipt_etm_translator *translator, struct iptflow_item item)
{
	release(translator, 0);
	item.tsc = translator->tsc;
	give(translator, &translator->who, item);
	translator->is_lost = item.kind != IPTFLOW_SKIP;
}

/* Execution is at @address. */
static void arrive(struct ipt_etm_translator *translator, uint64_t address)
{
	release(translator, address);
	if (!translator->is_on)
		give(translator, &translator->who,
		     (struct iptflow_item){
			     .kind = IPTFLOW_ENABLE, .address = address, .tsc = translator->tsc });
	translator->is_on = true;
	translator->is_lost = false;
}

static enum iptflow_branch branch_of(const ocsd_generic_trace_elem *range)
{
	bool is_direct = range->last_i_type == OCSD_INSTR_BR;

	if (!is_direct && range->last_i_type != OCSD_INSTR_BR_INDIRECT)
		return IPTFLOW_NO_BRANCH;
	/* In AArch32, a call or a return can have a condition too. */
	if (!range->last_instr_exec)
		return IPTFLOW_CONDITIONAL;
	switch (range->last_i_subtype) {
	case OCSD_S_INSTR_BR_LINK:
		return is_direct ? IPTFLOW_CALL : IPTFLOW_CALL_INDIRECT;
	case OCSD_S_INSTR_V8_RET:
	case OCSD_S_INSTR_V7_IMPLIED_RET:
		return IPTFLOW_RETURN;
	case OCSD_S_INSTR_V8_ERET:
		return IPTFLOW_FAR_RETURN;
	default:
		if (!is_direct)
			return IPTFLOW_JUMP_INDIRECT;
		return range->last_instr_cond ? IPTFLOW_CONDITIONAL : IPTFLOW_JUMP;
	}
}

static enum ipt_arm_isa isa_of(const ocsd_generic_trace_elem *range)
{
	if (range->isa == ocsd_isa_aarch64)
		return ISA_A64;
	return range->isa == ocsd_isa_arm ? ISA_A32 : ISA_T32;
}

static void take_range(struct ipt_etm_translator *translator, const ocsd_generic_trace_elem *range)
{
	enum iptflow_branch branch = branch_of(range);
	bool falls_through = branch == IPTFLOW_NO_BRANCH || !range->last_instr_exec;

	if (!range->num_instr_range)
		return;
	arrive(translator, range->st_addr);
	hold(translator, (struct iptflow_item){ .kind = IPTFLOW_RANGE,
						.address = range->st_addr,
						.last = range->en_addr - range->last_instr_sz,
						.next = falls_through ? range->en_addr : 0,
						.count = range->num_instr_range,
						.branch = branch,
						.last_size = range->last_instr_sz,
						.isa = isa_of(range) });
}

/* The element has the address to which the handler will return, and the next range the handler's. */
static void take_exception(struct ipt_etm_translator *translator,
			   const ocsd_generic_trace_elem *exception)
{
	struct iptflow_item *range = &translator->held->item;

	if (translator->is_lost || !exception->excep_ret_addr)
		return;
	if (exception->exception_number == EXCEPTION_CALL && translator->held_count &&
	    range->kind == IPTFLOW_RANGE && range->branch == IPTFLOW_NO_BRANCH &&
	    range->next == exception->en_addr) {
		range->branch = IPTFLOW_FAR_CALL;
		range->next = 0;
		return;
	}
	arrive(translator, exception->en_addr);
	hold(translator,
	     (struct iptflow_item){ .kind = IPTFLOW_INTERRUPT, .address = exception->en_addr });
}

static void take_context(struct ipt_etm_translator *translator, const ocsd_pe_context *context)
{
	struct ipt_etm_context before = translator->who, *who = &translator->who;

	if (context->ctxt_id_valid)
		who->id = context->context_id;
	if (context->vmid_valid)
		who->vmid = context->vmid;
	translator->is_a64 = context->bits64;
	if (who->id == before.id && who->vmid == before.vmid)
		return;
	add_event(translator, IPTFLOW_STATE);
	/* Another thread has to be told of its own loss. */
	translator->is_lost = false;
}

/* A timestamp tells when the element before it happened. */
static void take_timestamp(struct ipt_etm_translator *translator, uint64_t tsc, uint64_t offset)
{
	struct ipt_etm_times *times = &translator->times;

	/* A timestamp of 0 is taken for no time, and so is no step back. */
	if (!tsc)
		return;
	if (tsc < times->latest && !times->step_back)
		times->step_back = offset;
	times->count++;
	times->first = times->first ?: tsc;
	times->latest = tsc > times->latest ? tsc : times->latest;
	translator->tsc = times->latest;
	for (size_t n = 0; n < translator->held_count; n++)
		translator->held[n].item.tsc = translator->tsc;
}

static void take_transaction(struct ipt_etm_translator *translator, trace_memtrans_t what)
{
	if (what == OCSD_MEM_TRANS_COMMIT) {
		add_event(translator, IPTFLOW_TRANSACTION_COMMIT);
	} else if (what != OCSD_MEM_TRANS_FAIL) {
		add_event(translator, IPTFLOW_TRANSACTION_BEGIN);
	} else {
		release(translator, 0);
		add_event(translator, IPTFLOW_TRANSACTION_ABORT);
		/* This leads to the fallback. The trace does not say how far the transaction came. */
		if (translator->is_on && !translator->is_lost)
			hold(translator, (struct iptflow_item){ .kind = IPTFLOW_INTERRUPT });
	}
}

/* Execution has reached @address, and cannot be followed from there. */
static void lose(struct ipt_etm_translator *translator, struct iptflow_item error)
{
	if (translator->is_lost && error.cause == IPTFLOW_ERROR_NO_CODE)
		return;
	if (error.address)
		arrive(translator, error.address);
	error.kind = IPTFLOW_ERROR;
	ipt_etm_break(translator, error);
}

static void take_overflow(struct ipt_etm_translator *translator, uint64_t offset)
{
	if (!translator->has_overflowed)
		ipt_etm_break(translator, (struct iptflow_item){ .kind = IPTFLOW_GAP,
								 .cause = IPTFLOW_GAP_OVERFLOW,
								 .offset = offset });
	translator->has_overflowed = true;
}

/* Deals with an element after which the trace begins anew. */
static void take_restart(struct ipt_etm_translator *translator,
			 const ocsd_generic_trace_elem *element, uint64_t offset)
{
	if (element->elem_type == OCSD_GEN_TRC_ELEM_TRACE_ON) {
		if (element->trace_on_reason == TRACE_ON_OVERFLOW)
			take_overflow(translator, offset);
		translator->has_overflowed = false;
	} else if (element->unsync_eot_info == UNSYNC_OVERFLOW) {
		take_overflow(translator, offset);
	} else if (element->unsync_eot_info > UNSYNC_DISCARD &&
		   element->unsync_eot_info != UNSYNC_EOT) {
		/* This is UNSYNC_BAD_PACKET, or one of the errors that later OpenCSDs list after it. */
		lose(translator,
		     (struct iptflow_item){ .cause = IPTFLOW_ERROR_BAD_TRACE, .offset = offset });
	}
	ipt_etm_turn_off(translator);
}

void ipt_etm_translate(struct ipt_etm_translator *translator,
		       const ocsd_generic_trace_elem *element, uint64_t offset)
{
	struct iptflow_item error = { .address = element->st_addr, .offset = offset };

	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		translator->has_overflowed = false;
		take_range(translator, element);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		take_exception(translator, element);
		break;
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		take_context(translator, &element->context);
		break;
	case OCSD_GEN_TRC_ELEM_TIMESTAMP:
		take_timestamp(translator, element->timestamp, offset);
		break;
	case OCSD_GEN_TRC_ELEM_MEMTRANS:
		take_transaction(translator, element->mem_trans);
		break;
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
	case OCSD_GEN_TRC_ELEM_EO_TRACE:
		take_restart(translator, element, offset);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		error.cause = IPTFLOW_ERROR_NO_CODE;
		lose(translator, error);
		break;
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
		error.cause = IPTFLOW_ERROR_NO_PATH;
		error.bytes = element->num_instr_range;
		lose(translator, error);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
		lose(translator,
		     (struct iptflow_item){ .cause = IPTFLOW_ERROR_MISMATCH, .offset = offset });
		break;
	default:
		break;
	}
}
