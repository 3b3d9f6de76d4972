/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Hints to the compiler, under the kernel's names, and the constant for hashing. */
#ifndef IPT_BASE_COMPILER_H
#define IPT_BASE_COMPILER_H

/* glibc has __always_inline here. */
#include <sys/cdefs.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* 2^64 divided by the golden ratio. A product with it has well-mixed high bits. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

#endif
