/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Prints what our decoder makes of one of libipt's cases, in the words of libipt's tools, so that
 * diff can compare it with the case's own expectation. It never reads that expectation.
 */
#ifndef IPT_CONFORMANCE_SHOW_H
#define IPT_CONFORMANCE_SHOW_H

#include <iptflow.h>

/**
 * struct request - A case, and the options that it gives to ptdump or ptxed
 * @trace: the file of packets
 * @settings: the CPU, its clock and its address filters
 * @words: all arguments, up to a NULL
 */
struct request {
	const char *trace;
	struct iptflow_settings settings;
	char **words;
};

/**
 * has_option() - Look for an option
 * @request: the case
 * @name: the option, with its dashes
 *
 * Return: Whether the case gives it.
 */
bool has_option(const struct request *request, const char *name);

/**
 * show_packets() - Print packets and times as ptdump does
 * @request: the case
 */
void show_packets(const struct request *request);

/**
 * show_flow() - Print instructions and events as ptxed does
 * @request: the case. Each option --raw FILE[:OFFSET]:ADDRESS adds code.
 */
void show_flow(const struct request *request);

/**
 * c_state() - Convert a packet's field to the number of a C-state or of a sub-state
 * @field: counts as MWAIT does, in its low four bits
 *
 * Return: The number that libipt's tools print.
 */
static inline unsigned int c_state(uint64_t field)
{
	return (field + 1) & 15;
}

/**
 * wake_reason() - Name what ended a sleep
 * @payload: a PWRX packet's
 *
 * Return: The word that libipt's tools print.
 */
static inline const char *wake_reason(uint64_t payload)
{
	return payload & 0x100 ? "int" : payload & 0x400 ? "st" : payload & 0x800 ? "hw" : "?";
}

#endif
