/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* An Arm trace unit, ETMv4 or ETE, as its registers describe it. The decoder needs these. */
#ifndef IPT_ETM_UNIT_H
#define IPT_ETM_UNIT_H

#include <stdbool.h>
#include <stdint.h>

/* Bits of TRCCONFIGR. */
#define ETM_TRACES_VMID (1U << 7)
#define ETM_VMID_IS_CONTEXTIDR_EL2 (1U << 15)

/* A packet of one byte that says nothing. A TRBE pads its buffers with it. */
#define ETM_IGNORE_PACKET 0x70

#define ETM_ID_REGISTERS 14
/* Trace ids have seven bits. Those from here on, and 0, are no unit's. */
#define ETM_FIRST_RESERVED_ID 0x70

/**
 * struct ipt_etm_unit - The unit of one CPU
 * @is_ete: whether it is an ETE, and not an ETMv4
 * @trace_id: what marks its bytes in a formatted buffer
 * @sink: tells apart the buffers in which trace ids are unique
 * @configr: TRCCONFIGR
 * @devarch: TRCDEVARCH, for an ETE
 * @idr: TRCIDR0 and the following; 0 for one that the input lacks
 */
struct ipt_etm_unit {
	bool is_ete;
	uint8_t trace_id;
	uint32_t sink;
	uint32_t configr;
	uint32_t devarch;
	uint32_t idr[ETM_ID_REGISTERS];
};

#endif
