/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The walker's fast lane. Nearly all of a trace is short TNTs, PADs, TIPs and timing packets.
 * Where counts, edges or transfers are wanted, this cuts those into chunks and takes their effects
 * from the memo. A chunk that the memo lacks goes through the same moves as any packet.
 */
#ifndef IPT_PT_CHUNKS_H
#define IPT_PT_CHUNKS_H

#include "packet.h"
#include "path.h"

/**
 * ipt_chunks_run() - Take chunks for as long as they are ordinary
 * @path: has any output but OUTPUT_RANGES, and no results left. It has a node if tracing is on.
 * @reader: outside a PSB+ and a block of BIPs, with no FUP waiting for its TIP or announced
 * @limit: no packet that begins here or later is taken
 * @is_timed: for transfers, whether to stop at timing packets. All ranges get the path's time.
 *
 * For transfers, it stops at enables and disables, which give events.
 *
 * It stops at any other packet, and where the trace does not fit the code. The path and the reader
 * are then as if the packets before had been taken one by one, but results can be left in the
 * path that have not been tried.
 *
 * Return: If results are left, the offset of the packet that would have let them be tried.
 */
size_t ipt_chunks_run(struct ipt_path *path, struct ipt_packet_reader *reader, size_t limit,
		      bool is_timed);

#endif
