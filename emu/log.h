/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The log of what the unit has really written. */
#ifndef PT_LOG_H
#define PT_LOG_H

#include "unit.h"

/**
 * pt_log_restart() - End the log, and perhaps begin an empty one
 * @u: the unit
 * @on: whether to begin one
 *
 * Return: false if QEMU_PT_LOG names no folder.
 */
bool pt_log_restart(struct pt_unit *u, bool on);

/**
 * pt_log_bytes() - Log bytes that have reached memory, and the times of the packets among them
 * @u: the unit
 * @bytes: the bytes
 * @size: their number
 */
void pt_log_bytes(struct pt_unit *u, const uint8_t *bytes, size_t size);

/**
 * pt_log_time() - Note the true time of the packet that is written next
 * @u: the unit
 * @packet: its name in the log
 */
void pt_log_time(struct pt_unit *u, const char *packet);

/**
 * pt_log_flush() - Write out the log once output has ended
 * @u: the unit
 */
void pt_log_flush(struct pt_unit *u);

#endif
