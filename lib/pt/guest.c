// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "events.h"
#include "guest.h"

#define VMCS_SHIFT 12

static bool has_guests(struct ipt_walker *walker)
{
	if (!walker->state.has_no_guests)
		walker->state.has_no_guests = !ipt_census_has_guests(walker->settings.clock.census);
	return !walker->state.has_no_guests;
}

static void report(struct ipt_walker *walker, enum iptflow_cause cause)
{
	ipt_events_lose_way(walker,
			    (struct iptflow_item){ .kind = IPTFLOW_ERROR,
						   .cause = cause,
						   .address = ipt_path_address(&walker->path),
						   .tsc = walker->path.fact_tsc });
}

/* Unlike other events, an entry and an exit are also told where only counts are wanted. */
static void emit(struct ipt_walker *walker, struct iptflow_item item)
{
	struct ipt_path *path = &walker->path;

	if (!path->sink)
		return;
	ipt_path_end_range(path);
	path->tsc = path->fact_tsc;
	item.tsc = path->tsc;
	ipt_path_emit(path, item);
}

void ipt_guest_repeat(struct ipt_walker *walker)
{
	struct ipt_walker_state *state = &walker->state;

	if (state->guest != GUEST_RUNS && state->guest != GUEST_EXITS)
		return;
	state->guest_tsc = walker->path.fact_tsc;
	emit(walker, (struct iptflow_item){ .kind = IPTFLOW_GUEST_ENTRY,
					    .value = state->vmcs << VMCS_SHIFT });
}

static void enter(struct ipt_walker *walker, bool is_traced)
{
	struct ipt_walker_state *state = &walker->state;

	if (state->has_stopped)
		return;
	ipt_events_turn_off(walker);
	state->fup = FUP_INTERRUPTS;
	state->is_interrupted = false;
	state->event_data = 0;
	state->note_count = 0;
	state->guest = GUEST_RUNS;
	state->is_guest_traced = is_traced;
	if (walker->settings.stops_at_guest) {
		walker->stop = (struct iptflow_item){ .kind = IPTFLOW_GUEST_ENTRY };
		state->has_stopped = true;
	} else {
		ipt_guest_repeat(walker);
	}
}

/* Goes on in the host at @address, or with tracing off if that is 0. */
static void leave(struct ipt_walker *walker, uint64_t address)
{
	walker->state.guest = NO_GUEST;
	emit(walker, (struct iptflow_item){ .kind = IPTFLOW_GUEST_EXIT, .next = address });
	if (address)
		ipt_events_check_move(walker, ipt_path_place(&walker->path, address));
}

/* Runs the host's last instructions. By erratum SKD022, a VM entry can have a FUP of its own. */
static void run_to_entry(struct ipt_walker *walker)
{
	struct ipt_walker_state *state = &walker->state;
	struct ipt_path *path = &walker->path;

	if (state->is_interrupted &&
	    !ipt_events_check_move(walker, ipt_path_reach(path, state->interrupted_at)))
		return;
	if (ipt_events_check_move(walker, ipt_path_enter_guest(path)))
		ipt_events_emit_notes(walker, 0);
}

bool ipt_guest_take_pip(struct ipt_walker *walker, uint64_t payload)
{
	struct ipt_walker_state *state = &walker->state;
	bool is_traced = walker->path.node || state->loss;

	if (ipt_vmx_of(payload) == VMX_ROOT || !has_guests(walker))
		return false;
	if (walker->path.node)
		run_to_entry(walker);
	enter(walker, is_traced);
	return true;
}

static void take_pip_in_guest(struct ipt_walker *walker, enum ipt_vmx vmx)
{
	struct ipt_walker_state *state = &walker->state;

	state->vmx_seen |= vmx;
	if (state->guest == GUEST_UNSURE && vmx == VMX_ROOT)
		state->guest = NO_GUEST;
	else if (state->guest == GUEST_UNSURE)
		enter(walker, state->is_guest_traced);
	else if (vmx == VMX_NON_ROOT)
		state->guest = GUEST_RUNS;
	else if (state->is_guest_traced)
		state->guest = GUEST_EXITS;
	else
		leave(walker, 0);
}

/* Takes the packet that says where a VM exit has led. Returns as ipt_guest_take_packet(). */
static bool finish_exit(struct ipt_walker *walker, const struct ipt_packet *packet)
{
	bool has_target = packet->type == PACKET_TIP && packet->count;

	leave(walker, has_target ? packet->payload : 0);
	return has_target || packet->type == PACKET_TIP_PGD;
}

static void pass_over(struct ipt_walker *walker, const struct ipt_packet *packet)
{
	struct ipt_walker_state *state = &walker->state;

	state->is_guest_traced = packet->type != PACKET_TIP_PGD;
	if (state->guest != GUEST_UNSURE || state->loss == LOST_BY_ERROR)
		return;
	/* A caller that takes no items has learnt of the loss already, by its count of gaps. */
	if (walker->path.sink)
		report(walker, IPTFLOW_ERROR_MAYBE_GUEST);
	state->loss = LOST_BY_ERROR;
}

bool ipt_guest_take_packet(struct ipt_walker *walker, const struct ipt_packet *packet)
{
	struct ipt_walker_state *state = &walker->state;
	uint64_t window_tsc = walker->settings.window_tsc;

	if (state->guest_tsc < window_tsc && walker->path.fact_tsc >= window_tsc)
		ipt_guest_repeat(walker);
	if (packet->type == PACKET_PSB || packet->type == PACKET_OVF)
		return false;
	if (ipt_packet_is_flow(packet) && state->guest == GUEST_EXITS)
		return finish_exit(walker, packet);
	if (ipt_packet_is_flow(packet))
		pass_over(walker, packet);
	else if (packet->type == PACKET_PIP)
		take_pip_in_guest(walker, ipt_vmx_of(packet->payload));
	else if (packet->type == PACKET_VMCS)
		state->vmcs = packet->payload;
	else if (packet->type == PACKET_MODE && !(packet->payload >> MODE_LEAF_SHIFT))
		ipt_events_take_mode(walker, packet->payload, false);
	else if (packet->type == PACKET_STOP)
		return false;
	return true;
}

void ipt_guest_check_psb(struct ipt_walker *walker, const struct ipt_psb_state *psb)
{
	struct ipt_walker_state *state = &walker->state;

	/* A walker that begins at this PSB would take the exit's TIP for a branch's. */
	if (state->guest == GUEST_EXITS || (state->guest == GUEST_RUNS && psb->vmx == VMX_ROOT)) {
		state->guest = NO_GUEST;
		report(walker, IPTFLOW_ERROR_BAD_TRACE);
	} else if (walker->path.node && psb->vmx == VMX_NON_ROOT && has_guests(walker)) {
		report(walker, IPTFLOW_ERROR_MISMATCH);
	}
}

bool ipt_guest_take_psb(struct ipt_walker *walker, const struct ipt_psb_state *psb)
{
	struct ipt_walker_state *state = &walker->state;
	enum ipt_vmx vmx = psb->vmx ? psb->vmx : state->vmx_at_begin;

	state->vmx_at_begin = VMX_UNKNOWN;
	state->vmcs = psb->vmcs ? psb->vmcs : state->vmcs;
	state->is_guest_traced = psb->is_enabled;
	if (vmx == VMX_ROOT)
		state->guest = NO_GUEST;
	else if (vmx == VMX_NON_ROOT && state->guest != GUEST_RUNS && has_guests(walker))
		enter(walker, psb->is_enabled);
	return state->guest;
}

void ipt_guest_doubt(struct ipt_walker *walker)
{
	struct ipt_walker_state *state = &walker->state;

	if ((state->vmx_seen || state->vmcs) && has_guests(walker))
		state->guest = GUEST_UNSURE;
}
