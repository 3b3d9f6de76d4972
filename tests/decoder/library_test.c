// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The contracts of libiptflow's inputs and readers. */
#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "code_file.h"
#include "support.h"

#define CODE 0x10000000
#define TURNS_PER_PSB 4000

/* 1: nop; jnz 1b; syscall */
static const uint8_t loop[] = { 0x90, 0x75, 0xfd, 0x0f, 0x05 };

/* This is only followed, never run. It is the same loop, in a file that has names. */
asm(".text; .type named_loop, @function; named_loop: nop; jnz named_loop; syscall");
asm(".size named_loop, . - named_loop");
extern const char named_loop[];

/* Seven bytes without a name follow it. */
asm(".fill 7, 1, 0x90; .type after_gap, @function; after_gap: ret; .size after_gap, 1");

static uint64_t instructions_in(uint64_t turns)
{
	return 2 * turns + 1;
}

static struct encoder trace_loop(uint64_t address, uint64_t turns, unsigned int mtc_rate)
{
	struct encoder encoder = { .habits.mtc_rate = mtc_rate };

	encode_start(&encoder, address);
	for (uint64_t turn = 1; turn <= turns; turn++) {
		if (turn % TURNS_PER_PSB == 0) {
			encode_psb(&encoder);
			encode_mode(&encoder, 64);
			encode_ip(&encoder, FUP, address);
			encode_psbend(&encoder);
		}
		encode_outcome(&encoder, turn < turns);
	}
	encode_ip(&encoder, TIP_PGD, 0);
	return encoder;
}

static struct iptflow *open_loop(uint64_t turns)
{
	struct encoder encoder = trace_loop(CODE, turns, 0);
	struct iptflow *flow;

	write_trace(encoder.data, encoder.size);
	free(encoder.data);
	CHECK(write_code_file("code", CODE, loop, sizeof(loop)));
	FLOW_OK(iptflow_open(&flow, "trace", NULL));
	FLOW_OK(iptflow_add_elf(flow, "code", IPTFLOW_ANY_BASE));
	return flow;
}

static int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	CHECK(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

/* A result that a failed call has to overwrite with NULL. */
#define STALE ((void *)1)

TEST(input_that_cannot_be_opened_is_named)
{
	struct iptflow *flow = STALE;

	CHECK_EQ(iptflow_open(&flow, "missing", NULL), -ENOENT);
	CHECK(!flow && strstr(iptflow_error(), "missing"));
	write_trace((const uint8_t *)"This has no PSB.", 16);
	flow = STALE;
	CHECK_EQ(iptflow_open(&flow, "trace", NULL), -ENODATA);
	CHECK(!flow && strstr(iptflow_error(), "trace"));
	iptflow_close(NULL);
	iptflow_reader_close(NULL);
}

TEST(impossible_settings_are_refused)
{
	const struct iptflow_settings wrong[] = {
		{ .size = 0 },
		{ .size = sizeof(*wrong), .given = 1U << 31 },
		{ .size = sizeof(*wrong), .given = IPTFLOW_SET_MTC_PERIOD, .mtc_period = 16 },
		{ .size = sizeof(*wrong), .range_count = IPT_MAX_RANGES + 1 },
		{ .size = sizeof(*wrong), .cycle_ratio = -1 },
		{ .size = sizeof(*wrong), .reserved = 1 },
	};

	iptflow_close(open_loop(3));
	for (size_t n = 0; n < ARRAY_SIZE(wrong); n++) {
		struct iptflow *flow = STALE;

		context("settings %zu", n);
		CHECK_EQ(iptflow_open(&flow, "trace", &wrong[n]), -EINVAL);
		CHECK(!flow && *iptflow_error());
	}
}

TEST(code_that_cannot_be_added_is_refused)
{
	struct iptflow *flow = open_loop(3);

	CHECK(iptflow_add_elf(flow, "missing", IPTFLOW_ANY_BASE) < 0);
	CHECK(strstr(iptflow_error(), "missing"));
	CHECK(iptflow_add_elf(flow, "trace", IPTFLOW_ANY_BASE) < 0);
	CHECK_EQ(iptflow_add_elf(flow, "code", 0x20000001), -EINVAL);
	CHECK_EQ(count_instructions(flow, IPTFLOW_COUNTS), instructions_in(3));
	CHECK_EQ(iptflow_add_elf(flow, "code", 0x20000000), -EBUSY);
	iptflow_close(flow);
}

TEST(impossible_selections_are_refused)
{
	const uint32_t size = sizeof(struct iptflow_selection);
	const struct {
		struct iptflow_selection selection;
		int error;
	} wrong[] = {
		{ { .size = 0 }, -EINVAL },
		{ { .size = 8, .flags = IPTFLOW_TIMED }, -EINVAL },
		{ { .size = size, .flags = 1U << 31 }, -EINVAL },
		{ { .size = size, .flags = IPTFLOW_ONE_CPU, .cpu = 5 }, -ENOENT },
		{ { .size = size, .flags = IPTFLOW_ONE_THREAD, .tid = 5 }, -EINVAL },
	};
	struct iptflow *flow = open_loop(3);
	struct iptflow_reader *reader = STALE;
	struct iptflow_calls *calls;

	CHECK_EQ(iptflow_reader_open(&reader, flow, NULL, IPTFLOW_FUNCTION_BLOCKS + 1), -EINVAL);
	CHECK(!reader);
	for (size_t n = 0; n < ARRAY_SIZE(wrong); n++) {
		context("selection %zu", n);
		reader = STALE;
		CHECK_EQ(iptflow_check_selection(flow, &wrong[n].selection), wrong[n].error);
		CHECK_EQ(iptflow_reader_open(&reader, flow, &wrong[n].selection, IPTFLOW_RANGES),
			 wrong[n].error);
		CHECK(!reader);
		CHECK_EQ(iptflow_calls_open(&calls, flow, &wrong[n].selection, NULL),
			 wrong[n].error);
	}
	CHECK_EQ(count_instructions(flow, IPTFLOW_RANGES), instructions_in(3));
	iptflow_close(flow);
}

/* The leak sanitizer judges the memory. */
TEST(reader_that_is_closed_early_leaves_nothing_running_or_open)
{
	const int turns = 3000000, files = count_entries("/proc/self/fd");
	struct iptflow *flow = open_loop(turns);
	struct iptflow_reader *reader;
	struct iptflow_batch batch;

	for (int batches = 0; batches < 6; batches++) {
		FLOW_OK(iptflow_reader_open(&reader, flow, NULL, IPTFLOW_RANGES));
		for (int n = 0; n < batches; n++)
			CHECK_EQ(iptflow_read(reader, &batch), 1);
		iptflow_reader_close(reader);
	}
	CHECK_EQ(count_instructions(flow, IPTFLOW_COUNTS), instructions_in(turns));
	iptflow_close(flow);
	CHECK_EQ(count_entries("/proc/self/fd"), files);
	/* A thread that has been joined can stay in /proc for a moment. Two entries are dots. */
	while (count_entries("/proc/self/task") != 3)
		sched_yield();
}

TEST(two_readers_of_one_input_do_not_disturb_each_other)
{
	const int turns = 600000;
	struct iptflow *flow = open_loop(turns);
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	uint64_t count = 0;

	FLOW_OK(iptflow_reader_open(&reader, flow, NULL, IPTFLOW_RANGES));
	for (int batches = 0; iptflow_read(reader, &batch) > 0; batches++) {
		if (batches == 1)
			CHECK_EQ(count_instructions(flow, IPTFLOW_TRANSFERS),
				 instructions_in(turns));
		for (size_t n = 0; n < batch.count; n++)
			count += batch.items[n].kind == IPTFLOW_RANGE ? batch.items[n].count : 0;
	}
	CHECK_EQ(count, instructions_in(turns));
	CHECK_EQ(iptflow_read(reader, &batch), 0);
	iptflow_reader_close(reader);
	iptflow_close(flow);
}

static void add_progress(uint64_t bytes, void *sum)
{
	*(uint64_t *)sum += bytes;
}

TEST(progress_adds_up_to_the_size)
{
	struct iptflow *flow = open_loop(2000000);
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	uint64_t sum = 0;
	const struct iptflow_selection selection = { .size = sizeof(selection),
						     .progress = add_progress,
						     .context = &sum };

	FLOW_OK(iptflow_reader_open(&reader, flow, &selection, IPTFLOW_COUNTS));
	while (iptflow_read(reader, &batch) > 0)
		continue;
	CHECK(sum > 2000000 / 6);
	CHECK_EQ(sum, iptflow_size(flow, NULL));
	iptflow_reader_close(reader);
	iptflow_close(flow);
}

/* Frees the trace, which the input must have copied. */
static struct iptflow *open_span(struct encoder encoder, pid_t pid, const struct ipt_caps *caps,
				 const struct ipt_config *config)
{
	const struct iptdev_span span = { encoder.data, encoder.size, 0x123456 };
	struct iptflow *flow;

	FLOW_OK(iptflow_open_span(&flow, &span, pid, caps, config));
	free(encoder.data);
	return flow;
}

TEST(span_has_the_callers_code_and_names)
{
	struct iptflow *flow = open_span(trace_loop((uintptr_t)named_loop, 9, 0), 0, NULL, NULL);
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	struct iptflow_place place;

	CHECK_EQ(count_instructions(flow, IPTFLOW_RANGES), instructions_in(9));
	FLOW_OK(iptflow_reader_open(&reader, flow, NULL, IPTFLOW_RANGES));
	CHECK_EQ(iptflow_read(reader, &batch), 1);
	place = iptflow_locate(flow, batch.code, (uintptr_t)named_loop + 1);
	CHECK(place.function);
	CHECK_STR(place.function->name, "named_loop");
	CHECK_EQ(place.function_offset, 1);
	iptflow_reader_close(reader);
	iptflow_close(flow);
}

static struct iptflow_place place_in(struct iptflow *flow, uint64_t address)
{
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	struct iptflow_place place;

	FLOW_OK(iptflow_reader_open(&reader, flow, NULL, IPTFLOW_RANGES));
	CHECK_EQ(iptflow_read(reader, &batch), 1);
	place = iptflow_locate(flow, batch.code, address);
	iptflow_reader_close(reader);
	return place;
}

TEST(code_without_a_name_reaches_to_the_next_symbol_or_the_end_of_its_segment)
{
	struct iptflow *flow = open_span(trace_loop((uintptr_t)named_loop, 9, 0), 0, NULL, NULL);
	uint64_t gap = (uintptr_t)named_loop + sizeof(loop);

	CHECK_EQ(place_in(flow, gap - 1).nameless_size, 0);
	for (int n = 0; n <= 7; n++)
		CHECK_EQ(place_in(flow, gap + n).nameless_size, 7 - n);
	CHECK_STR(place_in(flow, gap + 7).function->name, "after_gap");
	iptflow_close(flow);
	flow = open_loop(9);
	for (size_t n = 0; n <= sizeof(loop); n++)
		CHECK_EQ(place_in(flow, CODE + n).nameless_size, sizeof(loop) - n);
	iptflow_close(flow);
}

TEST(span_has_the_code_that_another_process_had_when_it_was_opened)
{
	struct iptflow *flow;
	void *mapping;
	pid_t child;

	CHECK(write_code_file("code", CODE, loop, sizeof(loop)));
	mapping = map_code_file("code", CODE, sizeof(loop));
	child = fork();
	if (!child)
		_exit(pause());
	CHECK(mapping && child > 0 && !munmap(mapping, sizeof(loop)));
	flow = open_span(trace_loop(CODE, 9, 0), child, NULL, NULL);
	CHECK(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
	CHECK_EQ(count_instructions(flow, IPTFLOW_RANGES), instructions_in(9));
	iptflow_close(flow);
}

TEST(span_reports_code_that_is_in_no_file)
{
	uint8_t *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	struct iptflow *flow;

	CHECK(page != MAP_FAILED);
	memcpy(page, loop, sizeof(loop));
	flow = open_span(trace_loop((uintptr_t)page, 9, 0), 0, NULL, NULL);
	FLOW_OK(iptflow_reader_open(&reader, flow, NULL, IPTFLOW_COUNTS));
	CHECK_EQ(iptflow_read(reader, &batch), 1);
	CHECK_EQ(batch.items[0].cause, IPTFLOW_ERROR_NO_CODE);
	CHECK_EQ(batch.items[0].address, page);
	iptflow_reader_close(reader);
	iptflow_close(flow);
}

/* Each packet has an MTC before it, so the disable at the end comes at the last crystal tick. */
TEST(span_takes_its_clock_from_the_session)
{
	const struct ipt_caps caps = { .size = sizeof(caps),
				       .tsc_numerator = TICKS_PER_MTC,
				       .tsc_denominator = 1,
				       .tsc_khz = 1000000 };
	const struct ipt_config config = {
		.size = sizeof(config), .flags = IPT_TRACE_USER | IPT_TRACE_TSC | IPT_TRACE_MTC
	};
	const struct iptflow_selection timed = { .size = sizeof(timed), .flags = IPTFLOW_TIMED };
	struct encoder encoder = trace_loop((uintptr_t)named_loop, 60, 1);
	struct iptflow *flow = open_span(encoder, 0, &caps, &config);
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	uint64_t last_tsc = 0;

	FLOW_OK(iptflow_reader_open(&reader, flow, &timed, IPTFLOW_RANGES));
	while (iptflow_read(reader, &batch) > 0)
		last_tsc = batch.items[batch.count - 1].tsc;
	CHECK_EQ(last_tsc - iptflow_info(flow)->first_tsc, encoder.crystal * TICKS_PER_MTC);
	CHECK_EQ(iptflow_info(flow)->tsc_khz, caps.tsc_khz);
	iptflow_reader_close(reader);
	iptflow_close(flow);
}

TEST(span_that_cannot_be_decoded_is_refused)
{
	const struct ipt_config no_tnt = { .size = sizeof(no_tnt),
					   .flags = IPT_TRACE_USER | IPT_TRACE_NO_TNT };
	struct encoder encoder = trace_loop((uintptr_t)named_loop, 9, 0);
	struct iptdev_span span = { encoder.data, encoder.size, 0 };
	struct iptflow_reader *reader;
	struct iptflow *flow = STALE;

	/* No kernel gives out a number this high. */
	CHECK(iptflow_open_span(&flow, &span, 1 << 30, NULL, NULL) < 0 && !flow);
	span.size = 0;
	CHECK_EQ(iptflow_open_span(&flow, &span, 0, NULL, NULL), -ENODATA);
	flow = open_span(encoder, 0, NULL, &no_tnt);
	CHECK_EQ(iptflow_reader_open(&reader, flow, NULL, IPTFLOW_RANGES), -ENOTSUP);
	iptflow_close(flow);
}

TEST(duration_from_or_to_an_unknown_time_is_unknown)
{
	struct iptflow *flow = open_loop(1);

	CHECK_STR(iptflow_format_duration(flow, 100, 350).text, "250 ticks");
	CHECK_STR(iptflow_format_duration(flow, 0, 350).text, "?");
	CHECK_STR(iptflow_format_duration(flow, 100, 0).text, "?");
	iptflow_close(flow);
}
