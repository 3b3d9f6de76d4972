/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PMI, and the registers by which Linux routes it. */
#ifndef PT_PERFMON_H
#define PT_PERFMON_H

#include "unit.h"

/**
 * pt_perfmon_read() - Serve an RDMSR of a performance counter's register or of MSR_PLATFORM_INFO
 * @u: the unit
 * @msr: the register's number
 * @value: receives its value
 *
 * Return: How the access ended.
 */
enum pt_access pt_perfmon_read(struct pt_unit *u, uint32_t msr, uint64_t *value);

/**
 * pt_perfmon_write() - Serve a WRMSR of a performance counter's register
 * @u: the unit
 * @msr: the register's number
 * @value: the new value
 *
 * Return: How the access ended.
 */
enum pt_access pt_perfmon_write(struct pt_unit *u, uint32_t msr, uint64_t value);

/**
 * pt_perfmon_counter() - Serve an RDPMC
 * @u: the unit
 * @index: the counter, as in ECX
 * @value: receives its value
 *
 * Return: false if there is no such counter.
 */
bool pt_perfmon_counter(struct pt_unit *u, uint32_t index, uint64_t *value);

/**
 * pt_pmi_raise() - Send a PMI on its way. It arrives some branches later (SDM, "ToPA PMI")
 * @u: the unit
 * @region_size: of the region that has filled. The late-pmi fault delays by up to three.
 */
void pt_pmi_raise(struct pt_unit *u, uint64_t region_size);

/**
 * pt_pmi_at_access() - Deliver a PMI at an access to a register, if a fault asks for that
 * @u: the unit
 */
void pt_pmi_at_access(struct pt_unit *u);

/**
 * pt_pmi_advance() - Bring a PMI that is on its way one branch nearer, and deliver it if it is due
 * @u: the unit
 */
void pt_pmi_advance(struct pt_unit *u);

/**
 * pt_pmi_limit_delay() - Shorten the delay of a PMI that is on its way
 * @u: the unit
 * @transfers: the most branches that it may still take; 0 delivers it now
 */
void pt_pmi_limit_delay(struct pt_unit *u, uint64_t transfers);

#endif
