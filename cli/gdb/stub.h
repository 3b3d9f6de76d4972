/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A stub of gdb's remote protocol that serves a recording: its threads, its code and each thread's
 * branch trace. See "Remote Protocol" in gdb's manual.
 *
 * The trace goes out in the format of the Branch Trace Store (BTS), as a list of blocks. So gdb
 * replays what our decoder has found, for any kind of input, and needs no libipt.
 */
#ifndef IPT_GDB_STUB_H
#define IPT_GDB_STUB_H

#include <stdio.h>

#include "lib/analysis/history.h"

/**
 * struct replay - What the stub serves
 * @histories: the threads. Those without spans are not shown.
 * @current: the one that gdb begins in
 */
struct replay {
	const struct ipt_histories *histories;
	const struct ipt_history *current;
};

/**
 * stub_serve() - Answer gdb until it goes
 * @replay: what to serve
 * @in: gdb's packets
 * @out: where the answers go
 */
void stub_serve(const struct replay *replay, FILE *in, FILE *out);

#endif
