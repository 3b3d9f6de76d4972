/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Hints to the compiler, under the kernel's names, and the constant for hashing. */
#ifndef IPT_BASE_COMPILER_H
#define IPT_BASE_COMPILER_H

/* glibc has __always_inline here. */
#include <sys/cdefs.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
/* For a choice between two values that is to be made without a branch. */
#define unpredictable(condition) __builtin_expect_with_probability(!!(condition), 1, 0.5)

/*
 * For a hot loop, which needs far fewer instructions with BMI2 and AVX2. It is compiled both ways,
 * and the loader picks one. It is never inlined, so it has all registers to itself.
 */
#if !defined(__x86_64__) || defined(__clang__) || defined(__SANITIZE_THREAD__)
#define __hot_loop __attribute__((noinline))
#elif __GNUC__ >= 12
#define __hot_loop __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define __hot_loop __attribute__((target_clones("bmi2", "default")))
#endif

/*
 * Hides a constant from the compiler. A loop then keeps a wide one at hand instead of building it each
 * time.
 */
#define hidden(constant)                                 \
	({                                               \
		unsigned long long hidden_ = (constant); \
		__asm__("" : "+r"(hidden_));             \
		hidden_;                                 \
	})

/* 2^64 divided by the golden ratio. A product with it has well-mixed high bits. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

#endif
