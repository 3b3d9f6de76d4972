// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "events.h"
#include "notes.h"
#include "topa/types.h"

#define MODE_EXEC_LONG 1
#define MODE_EXEC_DEFAULT_32 2
#define MODE_EXEC_INTERRUPT_FLAG 4
#define MODE_TSX_INSIDE 1
#define MODE_TSX_ABORT 2
#define MODE_IS_TOLD 0x100
/* In the second byte of a PTW, an EXSTOP, a BEP and a TRIG: a FUP follows. */
#define HAS_FUP 0x80
#define EVD_TYPE_MASK 0x3f

static bool is_wanted(const struct ipt_walker *walker, enum iptflow_kind kind)
{
	return walker->path.output >= (kind == IPTFLOW_STATE ? OUTPUT_RANGES : OUTPUT_TRANSFERS);
}

void ipt_events_emit(struct ipt_walker *walker, struct iptflow_item item)
{
	struct ipt_path *path = &walker->path;

	if (!is_wanted(walker, item.kind) || path->is_out_of_memory)
		return;
	ipt_path_end_range(path);
	path->tsc = path->fact_tsc;
	item.tsc = path->tsc;
	ipt_path_emit(path, item);
}

void ipt_events_emit_notes(struct ipt_walker *walker, uint64_t address)
{
	for (unsigned int n = 0; n < walker->state.note_count; n++) {
		walker->notes[n].address = address;
		ipt_events_emit(walker, walker->notes[n]);
	}
	walker->state.note_count = 0;
}

static void add_note(struct ipt_walker *walker, enum iptflow_kind kind, uint32_t cause,
		     uint64_t value)
{
	if (!is_wanted(walker, kind))
		return;
	if (walker->state.note_count == MOST_WAITING_NOTES)
		ipt_events_emit_notes(walker, 0);
	walker->notes[walker->state.note_count++] =
		(struct iptflow_item){ .kind = kind, .cause = cause, .value = value };
}

static void emit_note(struct ipt_walker *walker, uint32_t cause, uint64_t value)
{
	ipt_events_emit(walker, (struct iptflow_item){
					.kind = IPTFLOW_NOTE, .cause = cause, .value = value });
}

/* While tracing is off there is no place to wait for, unless a FUP is going to give one. */
static void emit_notes_if_off(struct ipt_walker *walker)
{
	if (!walker->path.node && walker->state.fup == FUP_INTERRUPTS)
		ipt_events_emit_notes(walker, 0);
}

void ipt_events_note_silent_loop(struct ipt_walker *walker)
{
	struct ipt_path *path = &walker->path;
	enum ipt_silent_loop loop;

	if (path->output == OUTPUT_EDGES || !path->node)
		return;
	loop = ipt_path_find_silent_loop(path);
	if (loop == NO_SILENT_LOOP)
		return;
	walker->state.has_silent_loop = true;
	ipt_events_emit(walker, (struct iptflow_item){ .kind = IPTFLOW_NOTE,
						       .cause = IPTFLOW_NOTE_SILENT_LOOP,
						       .address = ipt_path_address(path),
						       .value = loop == SILENT_RECURSION });
}

void ipt_events_note_lost_results(struct ipt_walker *walker)
{
	size_t offset = walker->packet_offset;
	uint8_t first = offset < walker->reader.size ? walker->reader.data[offset] : 0;

	/* A one-byte TNT is even and above 2, and it is full if its stop bit is the top one. */
	walker->state.was_tnt_short = !(first & 0x81) && first > 2;
}

void ipt_events_lose_way(struct ipt_walker *walker, struct iptflow_item item)
{
	struct ipt_walker_state *state = &walker->state;
	bool is_gap = item.kind == IPTFLOW_GAP;

	item.offset = walker->position + walker->packet_offset;
	/* The loss lasts from the item's time up to the present at least. */
	if (!is_gap && walker->path.fact_tsc >= walker->settings.window_tsc)
		item.tsc = topa_max(item.tsc, walker->settings.window_tsc);
	walker->stop = item;
	if (is_gap ? walker->settings.stops_at_gap : walker->settings.stops_at_error)
		state->has_stopped = true;
	else if (walker->path.is_out_of_memory)
		ipt_path_end_range(&walker->path);
	else if (walker->path.sink)
		ipt_path_emit(&walker->path, item);
	ipt_events_note_lost_results(walker);
	walker->path.node = 0;
	state->loss = is_gap ? LOST_BY_OVERFLOW : LOST_BY_ERROR;
	state->fup = FUP_INTERRUPTS;
	state->is_interrupted = false;
	state->event_data = 0;
	state->note_count = 0;
}

bool ipt_events_check_move(struct ipt_walker *walker, enum ipt_move move)
{
	struct iptflow_item error = { .kind = IPTFLOW_ERROR, .cause = IPTFLOW_ERROR_MISMATCH };
	struct ipt_path *path = &walker->path;

	if (move == MOVE_DONE)
		return true;
	error.address = ipt_path_address(path);
	if (move == MOVE_NO_MEMORY) {
		path->is_out_of_memory = true;
		walker->state.has_stopped = true;
	} else if (move == MOVE_NO_CODE) {
		error.cause = IPTFLOW_ERROR_NO_CODE;
	} else if (move == MOVE_BAD_INSN) {
		error.cause = IPTFLOW_ERROR_BAD_INSTRUCTION;
	} else if (move == MOVE_NO_CALLER && walker->state.has_resumed &&
		   !walker->settings.returns_are_tips) {
		/* The return has run, and only its target is unknown. */
		error.cause = IPTFLOW_ERROR_UNSURE;
		ipt_path_run_out(path);
	}
	error.tsc = path->tsc;
	ipt_events_lose_way(walker, error);
	return false;
}

void ipt_events_report(struct ipt_walker *walker, enum iptflow_cause cause)
{
	ipt_events_lose_way(walker,
			    (struct iptflow_item){ .kind = IPTFLOW_ERROR,
						   .cause = cause,
						   .address = ipt_path_address(&walker->path),
						   .tsc = walker->path.tsc });
}

void ipt_events_resume(struct ipt_walker *walker, uint64_t address)
{
	struct ipt_path *path = &walker->path;

	if (walker->state.loss) {
		walker->state.has_resumed |= walker->state.loss == LOST_BY_ERROR;
		walker->state.loss = NOT_LOST;
		ipt_path_forget_calls(path);
	}
	path->result_count = 0;
	ipt_events_check_move(walker, ipt_path_place(path, address));
	path->tsc = path->fact_tsc;
}

void ipt_events_take_mode(struct ipt_walker *walker, uint8_t payload, bool is_event)
{
	unsigned int changed = walker->state.told_mode ^ (payload | MODE_IS_TOLD);

	/* Without Event Trace the flag's bit is always clear, and so says nothing until it is set. */
	if ((changed & MODE_IS_TOLD) && walker->settings.has_event_trace)
		changed |= MODE_EXEC_INTERRUPT_FLAG;
	walker->state.told_mode = payload | MODE_IS_TOLD;
	walker->path.mode = payload & MODE_EXEC_LONG	   ? MODE_64 :
			    payload & MODE_EXEC_DEFAULT_32 ? MODE_32 :
							     MODE_16;
	if (!is_event)
		return;
	if (changed & (MODE_IS_TOLD | MODE_EXEC_LONG | MODE_EXEC_DEFAULT_32))
		add_note(walker, IPTFLOW_STATE, NOTE_MODE, walker->path.mode);
	if (changed & MODE_EXEC_INTERRUPT_FLAG)
		add_note(walker, IPTFLOW_STATE, NOTE_INTERRUPT_FLAG,
			 !!(payload & MODE_EXEC_INTERRUPT_FLAG));
	/* A TIP or a TIP.PGE follows; or with Event Trace, a FUP for an STI or a CLI. */
	if (walker->state.loss != LOST_BY_OVERFLOW)
		walker->state.fup = FUP_LOCATES;
}

static void take_transaction(struct ipt_walker *walker, uint8_t payload)
{
	bool is_abort = payload & MODE_TSX_ABORT;

	add_note(walker,
		 is_abort		   ? IPTFLOW_TRANSACTION_ABORT :
		 payload & MODE_TSX_INSIDE ? IPTFLOW_TRANSACTION_BEGIN :
					     IPTFLOW_TRANSACTION_COMMIT,
		 0, 0);
	/* Its FUP comes only while tracing is on. */
	if (walker->path.node || walker->state.loss)
		walker->state.fup = is_abort ? FUP_ABORTS : FUP_LOCATES;
	emit_notes_if_off(walker);
}

/*
 * Gives the address of the instruction with @role that the packet belongs to, or 0. The walker is
 * lost afterwards if unknown code comes first.
 */
static uint64_t run_through(struct ipt_walker *walker, enum ipt_insn_role role)
{
	uint64_t insn = 0;

	if (walker->path.node && !walker->state.is_interrupted)
		ipt_events_check_move(walker, ipt_path_run_through(&walker->path, role, &insn));
	return insn;
}

/* A PIP or a VMCS belongs to an instruction that loads the register, or to a far transfer. */
static void take_context(struct ipt_walker *walker, enum ipt_insn_role role, enum ipt_note cause,
			 uint64_t value)
{
	uint64_t insn = run_through(walker, role);

	add_note(walker, IPTFLOW_STATE, cause, value);
	if (insn || !walker->path.node)
		ipt_events_emit_notes(walker, insn);
}

static void take_ptwrite(struct ipt_walker *walker, uint64_t value, bool has_fup)
{
	uint64_t insn = run_through(walker, ROLE_PTWRITE);

	add_note(walker, IPTFLOW_VALUE, 0, value);
	if (has_fup)
		walker->state.fup = insn ? FUP_IS_SPENT : FUP_LOCATES;
	if (insn || !has_fup)
		ipt_events_emit_notes(walker, insn);
}

/* Whether the EVDs before a CFE of this @type are ones that it can have. */
static bool fits_event_data(unsigned int type, unsigned int event_data)
{
	unsigned int of_exit = TOPA_BIT(EVD_EXIT_QUALIFICATION) | TOPA_BIT(EVD_EXIT_REASON);

	if (type == CFE_VM_EXIT || type == CFE_VM_EXIT_INTERRUPT)
		return !(event_data & TOPA_BIT(EVD_CR2));
	return !(event_data & (type == CFE_INTERRUPT ? of_exit : of_exit | TOPA_BIT(EVD_CR2)));
}

static void take_event(struct ipt_walker *walker, uint64_t payload)
{
	unsigned int type = payload & CFE_TYPE_MASK;
	bool is_instruction = type == CFE_IRET || type == CFE_RSM || type == CFE_VM_ENTRY ||
			      type == CFE_UIRET || type == CFE_SYSCALL;

	if (!fits_event_data(type, walker->state.event_data)) {
		ipt_events_lose_way(walker, (struct iptflow_item){ .kind = IPTFLOW_ERROR,
								   .cause = IPTFLOW_ERROR_BAD_TRACE,
								   .tsc = walker->path.tsc });
		return;
	}
	walker->state.event_data = 0;
	add_note(walker, IPTFLOW_NOTE, NOTE_CFE, payload);
	/* An interrupt's CFE shares the FUP that its TIP needs. */
	if ((payload & CFE_HAS_FUP) && !walker->path.node && !walker->state.loss)
		walker->state.fup = FUP_LOCATES;
	else if ((payload & CFE_HAS_FUP) && is_instruction)
		walker->state.fup = FUP_PRECEDES_BRANCH;
	emit_notes_if_off(walker);
}

void ipt_events_take_packet(struct ipt_walker *walker, const struct ipt_packet *packet)
{
	const uint8_t *bytes = walker->reader.data + walker->packet_offset;

	switch (packet->type) {
	case PACKET_MODE:
		if (packet->payload >> MODE_LEAF_SHIFT)
			take_transaction(walker, packet->payload);
		else
			ipt_events_take_mode(walker, packet->payload, true);
		break;
	case PACKET_PIP:
		take_context(walker, ROLE_MOV_CR3, NOTE_PIP, packet->payload);
		break;
	case PACKET_VMCS:
		walker->state.vmcs = packet->payload;
		take_context(walker, ROLE_VMPTRLD, NOTE_VMCS, packet->payload);
		break;
	case PACKET_STOP:
		ipt_events_emit(walker, (struct iptflow_item){ .kind = IPTFLOW_STOP });
		break;
	case PACKET_PTW:
		take_ptwrite(walker, packet->payload, bytes[1] & HAS_FUP);
		break;
	case PACKET_MNT:
		emit_note(walker, NOTE_MNT, packet->payload);
		break;
	case PACKET_PWRE:
	case PACKET_PWRX:
		emit_note(walker, packet->type == PACKET_PWRE ? NOTE_PWRE : NOTE_PWRX,
			  packet->payload);
		break;
	case PACKET_MWAIT:
		/* It shares the place of the EXSTOP that follows. */
		add_note(walker, IPTFLOW_NOTE, NOTE_MWAIT, packet->payload);
		break;
	case PACKET_EXSTOP:
		add_note(walker, IPTFLOW_NOTE, NOTE_EXSTOP, 0);
		if (bytes[1] & HAS_FUP)
			walker->state.fup = FUP_LOCATES;
		else
			ipt_events_emit_notes(walker, 0);
		break;
	case PACKET_EVD:
		if ((bytes[2] & EVD_TYPE_MASK) <= EVD_EXIT_REASON)
			walker->state.event_data |= TOPA_BIT(bytes[2] & EVD_TYPE_MASK);
		add_note(walker, IPTFLOW_NOTE, NOTE_EVD + (bytes[2] & EVD_TYPE_MASK),
			 packet->payload);
		break;
	case PACKET_CFE:
		take_event(walker, packet->payload);
		break;
	case PACKET_BEP:
	case PACKET_TRIG:
		if (bytes[1] & HAS_FUP)
			walker->state.fup = FUP_LOCATES;
		break;
	default:
		break;
	}
}
