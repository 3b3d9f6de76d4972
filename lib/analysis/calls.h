/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the analyses of this folder can do with a call reader, beyond its public functions. */
#ifndef IPT_ANALYSIS_CALLS_H
#define IPT_ANALYSIS_CALLS_H

#include "stack.h"

/**
 * ipt_calls_divert() - Have a reader's tracker talk to a sink directly, which saves copying
 * @calls: has no flags, and has not been read yet. Reading it gives only what @sink passes on.
 * @sink: must last as long as @calls is read
 */
void ipt_calls_divert(struct iptflow_calls *calls, struct ipt_call_sink *sink);

#endif
