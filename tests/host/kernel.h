/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What driver/primitives.h takes from the kernel, for running driver/ring/ in a host program with
 * one thread. That program defines the two functions that are declared here.
 */
#ifndef IPT_HOST_KERNEL_H
#define IPT_HOST_KERNEL_H

#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;

#define U32_MAX UINT32_MAX

#define noinline __attribute__((__noinline__))
#define __must_check __attribute__((__warn_unused_result__))
#define DECLARE_PER_CPU(type, name) _Static_assert(sizeof(type), #name)

#define READ_ONCE(variable) (variable)
#define WRITE_ONCE(variable, value) ((variable) = (value))
/* With one thread, this is a plain load. */
#define smp_load_acquire(pointer) (*(pointer))
/* And this is a plain store. */
#define smp_store_release(pointer, value) (*(pointer) = (value))
#define smp_mb() ((void)0) /* There is nothing to order. */
#define smp_rmb() ((void)0) /* Likewise. */
#define smp_wmb() ((void)0) /* Likewise. */

#define WARN_ON_ONCE(condition) warn_if(condition)

bool warn_if(bool condition);
u64 rdtsc(void);

#endif
