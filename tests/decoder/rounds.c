// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "rounds.h"

struct program_shape any_program(void)
{
	struct program_shape shape = {};
	unsigned int bits = ANY_OF(0, 0, 16, 32, 64, 64);

	shape.count = ANY_OF(8, 40, 300, 2000);
	shape.branch_gap = shape.count < 2000 ? ANY_OF(1, 2, 5) : ANY_OF(3, 8, 300);
	shape.has_effects = one_in(2);
	shape.has_far_branches = one_in(2);
	shape.has_filters = one_in(2);
	shape.has_kernel = one_in(2);
	for (unsigned int n = 0; n < SEGMENTS; n++)
		shape.bits[n] = bits ? bits : ANY_OF(16, 32, 64);
	return shape;
}

/* A decoder's fast paths need long stretches without events, so half the runs have few. */
struct run_shape any_run(const struct program *program, size_t trace_size)
{
	struct run_shape shape = { .trace_size =
					   trace_size / (1 + program->shape.branch_gap / 16) };
	bool is_eventful = one_in(2);

	shape.lap = ANY_OF(0, 60, 1000);
	shape.compresses_returns = !one_in(3);
	shape.compresses_after_stray_returns = shape.compresses_returns && one_in(4);
	shape.stray_return_rate = ANY_OF(0, 4, 50);
	shape.psb_rate = is_eventful ? ANY_OF(0, 5, 100, 3000) : ANY_OF(0, 3000);
	shape.interrupt_rate = is_eventful ? ANY_OF(0, 6, 200) : ANY_OF(0, 3000);
	shape.overflow_rate = is_eventful ? ANY_OF(0, 0, 8, 300) : 0;
	shape.encoding.has_long_tnts = one_in(3);
	shape.encoding.defers_tips = one_in(3);
	shape.encoding.early_tnt_rate = is_eventful ? ANY_OF(0, 3, 40) : 0;
	shape.encoding.wide_ip_rate = is_eventful ? ANY_OF(0, 1, 10) : 0;
	shape.encoding.pad_rate = is_eventful ? ANY_OF(0, 2, 20) : ANY_OF(0, 50);
	shape.encoding.mtc_rate = is_eventful ? ANY_OF(0, 2, 20) : ANY_OF(0, 50);
	shape.encoding.cyc_rate = is_eventful ? ANY_OF(0, 1, 5) : 0;
	return shape;
}
