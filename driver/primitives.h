/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that the writer and the event ring take from the kernel: integer types, barriers, warnings,
 * error numbers and the TSC. The exhaustive check compiles those files on the host, where
 * tests/host/kernel.h supplies the same names. So they must include no other kernel header.
 */
#ifndef IPT_PRIMITIVES_H
#define IPT_PRIMITIVES_H

#ifdef __KERNEL__
#include <linux/bug.h>
#include <linux/compiler.h>
#include <linux/errno.h>
#include <linux/limits.h>
#include <linux/percpu.h>
#include <linux/types.h>
#include <asm/barrier.h>
#include <asm/tsc.h>
#endif

#endif
