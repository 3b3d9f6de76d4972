/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the CPU's internal buffer to memory. */
#ifndef PT_OUTPUT_H
#define PT_OUTPUT_H

#include "unit.h"

/**
 * pt_output_enable() - Take the output registers and read the ToPA tables, at an enable
 * @u: the unit
 *
 * Bad registers raise an operational error. An unaligned offset is a violation.
 */
void pt_output_enable(struct pt_unit *u);

/**
 * pt_output_write() - Add bytes to the CPU's internal buffer, and perhaps store older ones
 * @u: the unit
 * @bytes: the bytes, which are dropped once output has stopped
 * @size: their number, 8 at most
 */
void pt_output_write(struct pt_unit *u, const uint8_t *bytes, unsigned int size);

/**
 * pt_output_disable() - Drain the internal buffer, pad the output, and update the output registers
 * @u: the unit
 *
 * A table that has been edited since the enable is a violation.
 */
void pt_output_disable(struct pt_unit *u);

#endif
