/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Tells a host's trace that has guests in it from a trace that was recorded inside a guest.
 *
 * A PIP's NR bit says that the CPU is in VMX non-root operation (SDM, "VMX-Specific Packets and
 * VMCS Controls"). That alone does not make the code a stranger's: a trace of only one virtual
 * machine can have the bit throughout. So code counts as a guest's only in an input that has PIPs
 * of both kinds. Finding that out can take a pass over the whole input, so it is put off until a
 * packet makes it matter.
 */
#ifndef IPT_PT_CENSUS_H
#define IPT_PT_CENSUS_H

#include "packet.h"

/* Who runs, according to a PIP. The values are bits, for sets of them. */
enum ipt_vmx { VMX_UNKNOWN, VMX_ROOT, VMX_NON_ROOT };
#define VMX_BOTH (VMX_ROOT | VMX_NON_ROOT)

/**
 * struct ipt_census - Answers for one input. Its owner embeds it.
 * @has_guests: tells whether the input has PIPs of both kinds
 */
struct ipt_census {
	bool (*has_guests)(struct ipt_census *census);
};

/**
 * ipt_vmx_of() - Read a PIP's NR bit
 * @payload: the PIP's
 *
 * Return: VMX_ROOT or VMX_NON_ROOT.
 */
static inline enum ipt_vmx ipt_vmx_of(uint64_t payload)
{
	return payload & 1 ? VMX_NON_ROOT : VMX_ROOT;
}

/**
 * ipt_census_has_guests() - Ask whether non-root code is a guest's, which must not be decoded
 * @census: the input's, or NULL if all its code counts as its own
 *
 * Return: The answer.
 */
static inline bool ipt_census_has_guests(struct ipt_census *census)
{
	return census && census->has_guests(census);
}

/**
 * ipt_census_scan() - Find which kinds of PIP some trace has
 * @reader: at a packet. It is not moved.
 * @seen: the kinds that are known already, and are not looked for
 *
 * Packets are read only in PSB blocks that have the first bytes of such a PIP somewhere.
 *
 * Return: @seen, with the kinds that have been found.
 */
unsigned int ipt_census_scan(const struct ipt_packet_reader *reader, unsigned int seen);

#endif
