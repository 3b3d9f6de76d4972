/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The part of the walker for interrupts, and for tracing that turns on or off.
 *
 * The code does not show where an interrupt comes. So the CPU writes a FUP with that address, and
 * then a TIP with the handler's, or a TIP.PGD if the handler is not traced.
 */
#ifndef IPT_PT_INTERRUPTS_H
#define IPT_PT_INTERRUPTS_H

#include "walker.h"

/**
 * ipt_interrupts_take_fup() - Use a FUP outside a PSB+
 * @walker: the walker
 * @address: the FUP's
 * @meaning: what the packets before it have made of it
 */
void ipt_interrupts_take_fup(struct ipt_walker *walker, uint64_t address,
			     enum ipt_fup_meaning meaning);

/**
 * ipt_interrupts_reach() - Run up to the instruction that was interrupted
 * @walker: has a FUP that waits for its TIP or TIP.PGD. It no longer waits afterwards.
 *
 * If the code does not lead there, the walker reports that and goes on from there all the same.
 *
 * Return: false if the walker has stopped on the way.
 */
bool ipt_interrupts_reach(struct ipt_walker *walker);

/**
 * ipt_interrupts_take_handler() - Use the TIP that completes an interrupt
 * @walker: has a FUP that waits for it
 * @handler: the TIP's address
 */
void ipt_interrupts_take_handler(struct ipt_walker *walker, uint64_t handler);

/**
 * ipt_interrupts_take_disable() - Use a TIP.PGD, of an interrupt or of a branch to untraced code
 * @walker: has no node afterwards, unless it has stopped
 * @target: the packet's address, or 0 if it has none
 */
void ipt_interrupts_take_disable(struct ipt_walker *walker, uint64_t target);

/**
 * ipt_interrupts_take_enable() - Use a TIP.PGE
 * @walker: reports an error if tracing was on already
 * @address: the first instruction that is traced
 */
void ipt_interrupts_take_enable(struct ipt_walker *walker, uint64_t address);

#endif
