/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The part of the walker that passes over the trace of a virtual machine's guest. The walker has
 * only the host's code, and a guest has other code at the same addresses.
 *
 * A VM entry writes a PIP with the NR bit and then a TIP. A VM exit writes a FUP, a PIP without
 * the bit, and a TIP. Address filters can take away any of these but the PIPs (SDM, "Tracing and
 * VMX Operation"). In between, the path has no node and keeps the host's open calls. Whether the
 * NR bit means a guest at all is for census.h to say.
 */
#ifndef IPT_PT_GUEST_H
#define IPT_PT_GUEST_H

#include "walker.h"

/**
 * ipt_guest_take_pip() - Use a PIP outside a PSB+, if it is a VM entry's
 * @walker: is in the host
 * @payload: the PIP's
 *
 * Return: false if it only tells of new page tables, and is left to the caller.
 */
bool ipt_guest_take_pip(struct ipt_walker *walker, uint64_t payload);

/**
 * ipt_guest_take_packet() - Use a packet while the walker is not in the host
 * @walker: has a state.guest
 * @packet: the packet
 *
 * Return: false if the packet is left to the caller, as a PSB and an OVF always are.
 */
bool ipt_guest_take_packet(struct ipt_walker *walker, const struct ipt_packet *packet);

/**
 * ipt_guest_check_psb() - Report a PSB+ that does not fit the VM entries and exits before it
 * @walker: has not run up to the PSB+ yet. After an error it is lost, in the host.
 * @psb: what the PSB+ says
 */
void ipt_guest_check_psb(struct ipt_walker *walker, const struct ipt_psb_state *psb);

/**
 * ipt_guest_take_psb() - Learn from a PSB+ who runs
 * @walker: has tracing off
 * @psb: what the PSB+ says
 *
 * Return: true if that is or may be a guest, so that the PSB+'s address must not be followed.
 */
bool ipt_guest_take_psb(struct ipt_walker *walker, const struct ipt_psb_state *psb);

/**
 * ipt_guest_doubt() - Allow for a VM entry or exit in packets that are lost
 * @walker: has just reported the loss
 *
 * In an input with guests, nothing more is followed until a PIP says who runs.
 */
void ipt_guest_doubt(struct ipt_walker *walker);

/**
 * ipt_guest_repeat() - Emit the IPTFLOW_GUEST_ENTRY again, if the walker is still in that guest
 * @walker: has a sink
 */
void ipt_guest_repeat(struct ipt_walker *walker);

#endif
