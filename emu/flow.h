/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which packets execution makes. */
#ifndef PT_FLOW_H
#define PT_FLOW_H

#include "unit.h"

/**
 * pt_flow_enable() - Write the packets that follow the setting of TraceEn
 * @u: the unit
 * @next: the instruction after the WRMSR
 * @psb: whether a PSB+ is due
 */
void pt_flow_enable(struct pt_unit *u, uint64_t next, bool psb);

/**
 * pt_flow_disable() - Write the packets that precede the clearing of TraceEn
 * @u: the unit
 * @ip: the WRMSR
 */
void pt_flow_disable(struct pt_unit *u, uint64_t ip);

/**
 * pt_flow_transfer() - Write the packets of a branch that has just run, and any PSB+ that is due
 * @u: the unit, whose CPU stands at the target
 * @kind: the kind of branch
 * @from: its address
 * @next: the instruction after it
 * @taken: false for a conditional branch that fell through
 */
void pt_flow_transfer(struct pt_unit *u, enum pt_transfer kind, uint64_t from, uint64_t next,
		      bool taken);

/**
 * pt_flow_event() - Write the packets of an interrupt or exception that has just been delivered
 * @u: the unit
 * @from: the instruction that has not run
 * @vector: its vector
 */
void pt_flow_event(struct pt_unit *u, uint64_t from, uint8_t vector);

/**
 * pt_flow_ptwrite() - Write the packets of a PTWRITE, if it is traced
 * @u: the unit
 * @ip: its address
 * @value: its operand
 * @size: the operand's bytes, 4 or 8
 */
void pt_flow_ptwrite(struct pt_unit *u, uint64_t ip, uint64_t value, unsigned int size);

/**
 * pt_flow_halt() - Write the power events of a HLT, if those are traced
 * @u: the unit
 * @ip: its address
 */
void pt_flow_halt(struct pt_unit *u, uint64_t ip);

/**
 * pt_flow_psb_is_due() - Tell whether the PSB period has run out
 * @u: the unit
 *
 * Return: true if so.
 */
bool pt_flow_psb_is_due(const struct pt_unit *u);

/**
 * pt_flow_ip() - Get the CPU's instruction pointer
 * @u: the unit
 *
 * Return: The address.
 */
uint64_t pt_flow_ip(const struct pt_unit *u);

#endif
