/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef WALKER_H
#define WALKER_H

/* Where build.mk links it. No other program has code there. */
#define WALKER_BASE 0x10000000

/* After each burst it writes a byte to the first, and waits for one on the second. */
#define WALKER_DONE_FD 40
#define WALKER_GO_FD 41

#endif
