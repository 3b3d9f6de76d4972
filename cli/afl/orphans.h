/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Makes sure that no process of the target outlives its run, or ipt.
 *
 * AFL++ can end its fork server with SIGKILL, which leaves no time to clean up. So ipt is two
 * processes: the one that AFL++ knows only waits, and its child does the work. Whichever outlives
 * the other ends the target. Both are subreapers, so no process of the target can get away.
 */
#ifndef IPT_AFL_ORPHANS_H
#define IPT_AFL_ORPHANS_H

#include <sys/types.h>

#include "cli/cli.h"

/**
 * orphans_guard() - Split into those two processes, or die. This returns only in the working one.
 *
 * The other ends in the same way as that does.
 */
void orphans_guard(void);

/**
 * orphans_end() - Kill and reap the caller's children, and in turn theirs. A signal handler may call this.
 * @spared: a child to leave alone, or 0
 */
void orphans_end(pid_t spared);

/**
 * end_like() - End the caller as another process has ended, but without a core dump
 * @status: that one's, from wait()
 */
__noreturn void end_like(int status);

#endif
