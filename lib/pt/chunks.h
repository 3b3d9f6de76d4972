/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The walker's fast lane. Nearly all of a trace is short TNTs, PADs, TIPs and timing packets.
 * Where only counts or edges are wanted, this cuts those into chunks and takes their effects
 * from the memo. A chunk that the memo lacks goes through the same moves as any packet.
 */
#ifndef IPT_PT_CHUNKS_H
#define IPT_PT_CHUNKS_H

#include "packet.h"
#include "path.h"

/**
 * ipt_chunks_run() - Take chunks for as long as they are ordinary
 * @path: has OUTPUT_COUNT or OUTPUT_EDGES, and no results left. It has a node if tracing is on.
 * @reader: outside a PSB+ and a block of BIPs, with no FUP waiting for its TIP or announced
 * @limit: no packet that begins here or later is taken
 *
 * It stops at any other packet, and where the trace does not fit the code. The path and the reader
 * are then as if the packets before had been taken one by one, but results can be left in the
 * path that have not been tried.
 */
void ipt_chunks_run(struct ipt_path *path, struct ipt_packet_reader *reader, size_t limit);

#endif
