/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The IA32_RTIT registers. */
#ifndef PT_REGISTERS_H
#define PT_REGISTERS_H

#include "unit.h"

/**
 * pt_registers_read() - Serve an RDMSR of an IA32_RTIT register or of IA32_VMX_MISC
 * @u: the unit
 * @msr: the register's number
 * @value: receives its value
 *
 * Return: How the access ended.
 */
enum pt_access pt_registers_read(struct pt_unit *u, uint32_t msr, uint64_t *value);

/**
 * pt_registers_write() - Serve a WRMSR of an IA32_RTIT register
 * @u: the unit
 * @msr: the register's number
 * @value: the new value
 *
 * Return: How the access ended. After a #GP nothing has changed.
 */
enum pt_access pt_registers_write(struct pt_unit *u, uint32_t msr, uint64_t value);

/**
 * pt_registers_reset() - Do to the registers what a reset of the CPU does
 * @u: the unit
 *
 * A reset with TraceEn set is a violation.
 */
void pt_registers_reset(struct pt_unit *u);

/**
 * pt_registers_set_vmx() - Do to the unit what VMXON or VMXOFF does
 * @u: the unit
 * @on: true for VMXON
 *
 * On Broadwell that ends tracing, with no packet to say so (SDM, "Tracing post-VMXON").
 *
 * Return: false if the CPU has no VMX.
 */
bool pt_registers_set_vmx(struct pt_unit *u, bool on);

#endif
