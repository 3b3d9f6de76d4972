/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Faults, random numbers and violations. */
#ifndef PT_CONTROL_H
#define PT_CONTROL_H

#include "unit.h"

/**
 * pt_control_init() - Take the faults and the seed from QEMU's environment, and begin the log
 * @u: the unit
 */
void pt_control_init(struct pt_unit *u);

/**
 * pt_control_read() - Serve an RDMSR of one of the emulator's own registers
 * @u: the unit
 * @msr: the register's number
 * @value: receives its value
 *
 * Return: How the access ended.
 */
enum pt_access pt_control_read(struct pt_unit *u, uint32_t msr, uint64_t *value);

/**
 * pt_control_write() - Serve a WRMSR of one of the emulator's own registers
 * @u: the unit
 * @msr: the register's number
 * @value: the new value
 *
 * Return: How the access ended.
 */
enum pt_access pt_control_write(struct pt_unit *u, uint32_t msr, uint64_t value);

/**
 * pt_random() - Draw from the unit's seeded random numbers
 * @u: the unit
 * @bound: above 0
 *
 * Return: A number below @bound.
 */
uint64_t pt_random(struct pt_unit *u, uint64_t bound);

/**
 * pt_inject() - Decide whether a fault strikes now, and count it if so
 * @u: the unit
 * @fault: the fault
 * @one_in: it strikes once in so many calls, if it is switched on
 *
 * Return: true if it strikes.
 */
bool pt_inject(struct pt_unit *u, enum pt_fault fault, uint64_t one_in);

/**
 * pt_violation() - Report that the guest has broken a rule, which fails the run
 * @u: the unit
 * @format: as for printf()
 * @...: its arguments
 */
void pt_violation(struct pt_unit *u, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
