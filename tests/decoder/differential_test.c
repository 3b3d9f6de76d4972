// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Random programs and packets. The simulator says what ran, libipt confirms that the trace says
 * so too, and then our decoder has to give the same in each of its forms.
 */
#include "judge.h"
#include "rounds.h"
#include "support.h"

static struct run confirmed_run(const struct program *program, const struct run_shape *shape)
{
	struct run run = simulate(program, shape);

	if (!shape->compresses_after_stray_returns)
		judge_libipt(program, &run);
	return run;
}

static void judge_every_detail(const struct program *program, const struct run_shape *shape)
{
	struct run run = confirmed_run(program, shape);
	struct iptflow *flow = open_run(program, &run, NULL);

	for (enum iptflow_detail detail = IPTFLOW_RANGES; detail <= IPTFLOW_COUNTS; detail++) {
		FLOW_OK(judge_flow(flow, &run, detail, 0));
		if (shape->encoding.mtc_rate)
			FLOW_OK(judge_flow(flow, &run, detail, IPTFLOW_TIMED));
	}
	iptflow_close(flow);
	free_run(&run);
}

TEST(random_runs_decode_as_they_ran)
{
	for (uint64_t round = 0; round < scaled(300, 20000); round++) {
		struct program_shape program_shape;
		struct run_shape run_shape;
		struct program program;

		start_round(round);
		program_shape = any_program();
		make_program(&program, &program_shape);
		run_shape = any_run(&program, ANY_OF(100, 1000, 6000));
		judge_every_detail(&program, &run_shape);
		free_program(&program);
	}
}

/* These are cut into pieces for several threads, unless they have no PSB to cut at. */
TEST(long_random_runs_decode_as_they_ran)
{
	for (uint64_t round = 0; round < scaled(6, 400); round++) {
		struct program_shape program_shape;
		struct run_shape run_shape;
		struct program program;

		start_round(round);
		program_shape = any_program();
		program_shape.branch_gap = ANY_OF(1, 2);
		make_program(&program, &program_shape);
		run_shape = any_run(&program, 300 << 10);
		if (!run_shape.psb_rate && !one_in(4))
			run_shape.psb_rate = 3000;
		judge_every_detail(&program, &run_shape);
		free_program(&program);
	}
}

/* Each run comes twice, and after others, so that it meets what earlier ones left in the cache. */
TEST(random_runs_have_their_true_edges)
{
	for (uint64_t round = 0; round < scaled(100, 6000); round++) {
		struct program_shape program_shape;
		struct iptdev_coverage *coverage;
		struct program program;

		start_round(round);
		program_shape = any_program();
		program_shape.has_kernel = false;
		make_program(&program, &program_shape);
		coverage = open_coverage(&program);
		for (int n = 0; n < 4; n++) {
			struct run_shape run_shape = any_run(&program, ANY_OF(100, 1000, 6000));
			struct run run = confirmed_run(&program, &run_shape);

			DEV_OK(judge_coverage(coverage, &run));
			DEV_OK(judge_coverage(coverage, &run));
			free_run(&run);
		}
		iptdev_coverage_close(coverage);
		free_program(&program);
	}
}
