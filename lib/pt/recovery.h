/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The part of the walker that finds the way again at a TIP, after an error or an OVF. */
#ifndef IPT_PT_RECOVERY_H
#define IPT_PT_RECOVERY_H

#include "walker.h"

/* The walker's loop, which uses the packets that begin before the offset @limit. */
typedef void (*ipt_packet_loop)(struct ipt_walker *walker, size_t limit);

/**
 * ipt_recovery_find_way() - Go on at the target of a TIP, if the trace ahead fits in only one way
 * @walker: is lost, and stays so otherwise. Its path has the unused results of the latest TNT.
 * @target: the TIP's address
 * @run_packets: is run on copies of @walker, to try each way
 *
 * The target has certainly run. But if the TIP was deferred, the last results of the TNT before
 * it belong after it, and nothing says how many. So each number is tried.
 */
void ipt_recovery_find_way(struct ipt_walker *walker, uint64_t target, ipt_packet_loop run_packets);

#endif
