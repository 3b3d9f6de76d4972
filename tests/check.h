/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Tests in C. Each runs in a process of its own, and gives one line: "ok NAME",
 * "not ok NAME" or "skip NAME: WHY". Arguments select tests by a part of their name,
 * or leave them out if they begin with a '-'. A name that holds "only_by_name" has to
 * be selected. A test passes if it returns, and no check has failed in it or in a child of it.
 */
#ifndef IPT_CHECK_H
#define IPT_CHECK_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define __printf(a, b) __attribute__((format(printf, a, b)))
#define __noreturn __attribute__((noreturn))

struct test {
	const char *name;
	void (*run)(void);
	struct test *next;
};

void add_test(struct test *test);

#define TEST(name)                                                \
	static void name(void);                                   \
	static __attribute__((constructor)) void add_##name(void) \
	{                                                         \
		static struct test test = { #name, name, NULL };  \
		add_test(&test);                                  \
	}                                                         \
	static void name(void)

/* If a program sets these, they run around each test, in its process. */
extern void (*before_test)(void);
extern void (*after_test)(void);

__printf(3, 4) __noreturn void fail_at(const char *file, int line, const char *format, ...);
__noreturn void skip_test(const char *why);

/* Says which case a loop is at, for the message of a failure. */
__printf(1, 2) void context(const char *format, ...);

void check_equal(const char *file, int line, const char *what, int64_t got, int64_t expected);
void check_text(const char *file, int line, const char *what, const char *got,
		const char *expected);

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s", #condition))
#define CHECK_EQ(got, expected) \
	check_equal(__FILE__, __LINE__, #got, (int64_t)(got), (int64_t)(expected))
#define CHECK_STR(got, expected) check_text(__FILE__, __LINE__, #got, got, expected)

/* From the seed in IPT_SEED, which a failure prints. */
uint64_t random_below(uint64_t bound);
uint64_t first_seed(void);
/* Each thread has its own sequence, and a new one must be given a seed. */
void seed_random(uint64_t value);

/**
 * start_round() - Seed random_below(), and name the seed in any failure
 * @round: counts from 0. It is added to IPT_SEED, so that a failing round can be made the first.
 */
void start_round(uint64_t round);

/* By a clock that never goes back. */
double seconds_now(void);

/* @quick in make test, and @full in make soak. */
uint64_t scaled(uint64_t quick, uint64_t full);

#endif
