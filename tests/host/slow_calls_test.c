// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The judge of --slower-than, on a list of calls that stands in for libiptflow. */
#include "lib/analysis/slow_calls.h"
#include "tests/check.h"

#define LIMIT 1000

static const struct iptflow_thread threads[] = { { .id = 0, .tid = 10 }, { .id = 1, .tid = 11 } };
static struct iptflow_call entries[4];
static int unread;

const struct iptflow_info *iptflow_info(const struct iptflow *flow)
{
	static const struct iptflow_info info = { .time_step = 1 };

	return &info;
}

int iptflow_last_tsc(struct iptflow *flow, const struct iptflow_selection *selection, uint64_t *tsc)
{
	*tsc = 100 * LIMIT;
	return 0;
}

size_t iptflow_crashes(const struct iptflow *flow, const struct iptflow_crash **list)
{
	static const struct iptflow_crash none;

	*list = &none;
	return 0;
}

/* Every call is one of the function that is judged. */
struct iptflow_place iptflow_locate(struct iptflow *flow, const struct iptflow_code *code,
				    uint64_t address)
{
	static const struct iptflow_function function = { .symbol = "handle" };

	return (struct iptflow_place){ .function = &function };
}

int iptflow_is_named(const struct iptflow_function *function, const char *name)
{
	return 1;
}

int iptflow_calls_open(struct iptflow_calls **calls, struct iptflow *flow,
		       const struct iptflow_selection *selection,
		       const struct iptflow_call_options *options)
{
	return 0;
}

int iptflow_calls_read(struct iptflow_calls *calls, const struct iptflow_call **list)
{
	int count = unread;

	*list = entries;
	unread = 0;
	return count;
}

void iptflow_calls_close(struct iptflow_calls *calls)
{
}

static void end_call(int thread, unsigned int marks)
{
	entries[unread++] = (struct iptflow_call){ .kind = IPTFLOW_CALL_ENDS,
						   .thread = &threads[thread],
						   .address = 0x1000,
						   .start_tsc = 100,
						   .end_tsc = 200,
						   .marks = marks };
}

static void exec_in(int thread)
{
	entries[unread++] = (struct iptflow_call){ .kind = IPTFLOW_REMARK_EVENT,
						   .thread = &threads[thread],
						   .event = { .kind = IPTFLOW_EXEC, .tsc = 200 } };
}

static uint64_t count_untimed(void)
{
	struct ipt_slow_calls judge = { .name = "handle", .limit = LIMIT };

	CHECK_EQ(ipt_slow_calls_judge(&judge, NULL, UINT64_MAX, false), 0);
	ipt_slow_calls_free(&judge);
	return judge.untimed;
}

TEST(call_that_its_own_exec_ends_counts_as_timed)
{
	end_call(0, IPTFLOW_MARK_UNFINISHED);
	exec_in(0);
	CHECK_EQ(count_untimed(), 0);
}

TEST(call_with_an_unsure_end_stays_untimed_when_another_thread_execs_next)
{
	end_call(0, IPTFLOW_MARK_UNSURE_END);
	exec_in(1);
	CHECK_EQ(count_untimed(), 1);
}

TEST(exec_excuses_only_its_own_threads_calls_in_a_row_of_ends)
{
	end_call(0, IPTFLOW_MARK_UNSURE_END);
	end_call(1, IPTFLOW_MARK_UNFINISHED);
	exec_in(1);
	CHECK_EQ(count_untimed(), 1);
}
