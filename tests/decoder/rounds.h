/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The choices that each round of a random test begins with. */
#ifndef IPT_TESTS_ROUNDS_H
#define IPT_TESTS_ROUNDS_H

#include "tests/check.h"
#include "simulator.h"

#define ANY_OF(...)                                            \
	({                                                     \
		const unsigned int values[] = { __VA_ARGS__ }; \
		values[random_below(ARRAY_SIZE(values))];      \
	})

/**
 * any_program() - Choose a kind of program
 *
 * Return: The choice.
 */
struct program_shape any_program(void);

/**
 * any_run() - Choose a kind of run
 * @program: what will run
 * @trace_size: the bytes of trace. A program with few branches gets less.
 *
 * Return: The choice.
 */
struct run_shape any_run(const struct program *program, size_t trace_size);

#endif
