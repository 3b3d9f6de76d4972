/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A trace has no stack pointer, but the code shows where it is loaded. longjmp(), an unwinder and a
 * switch of fibres all do that just before they jump. Other jumps hardly ever follow a load.
 */
#ifndef IPT_FLOW_STACK_LOADS_H
#define IPT_FLOW_STACK_LOADS_H

#include <iptflow.h>

/**
 * ipt_follows_stack_load() - Tell whether the stack pointer gets a saved value before a branch
 * @code: what was mapped
 * @branch: the branch's address
 * @isa: as in its range
 *
 * Return: true if it does so in the 64 bytes before @branch, with no other branch in between.
 */
bool ipt_follows_stack_load(const struct iptflow_code *code, uint64_t branch, unsigned int isa);

/**
 * ipt_only_loads_stack() - Tell whether a function looks like a switch of fibres that returns
 * @code: what was mapped
 * @function: its start
 *
 * Return: true if it lies in a file, and its first branch is a return that follows a stack load and
 * lies in its first 192 bytes.
 */
bool ipt_only_loads_stack(const struct iptflow_code *code, uint64_t function);

#endif
