/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The frames in which a CoreSight sink mixes the bytes of several trace units. See "Trace Formatter"
 * in Arm's CoreSight Architecture Specification. OpenCSD's C API cannot hand out those bytes.
 */
#ifndef IPT_ETM_FRAME_H
#define IPT_ETM_FRAME_H

#include <stddef.h>
#include <stdint.h>

#define ETM_FRAME_SIZE 16
#define ETM_TRACE_IDS 128
/* These four bytes can lie between frames. Linux writes a whole frame of them where it lost trace. */
#define ETM_FRAME_SYNC "\xff\xff\xff\x7f"

/**
 * struct ipt_etm_byte - A byte of trace
 * @trace_id: whose it is
 * @value: the byte
 */
struct ipt_etm_byte {
	uint8_t trace_id;
	uint8_t value;
};

/**
 * ipt_etm_unpack_frame() - Take the bytes out of a frame
 * @frame: ETM_FRAME_SIZE bytes
 * @trace_id: the id that is in force before the frame, and then after it. It is 0 at first.
 * @bytes: receives fewer than ETM_FRAME_SIZE of them
 *
 * Return: Their number.
 */
size_t ipt_etm_unpack_frame(const uint8_t *frame, uint8_t *trace_id, struct ipt_etm_byte *bytes);

#endif
