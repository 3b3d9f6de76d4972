/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the decoder's tests share. Each test also starts in an empty folder of its own. */
#ifndef IPT_TESTS_DECODER_SUPPORT_H
#define IPT_TESTS_DECODER_SUPPORT_H

#include <iptflow.h>

#include "tests/check.h"
#include "encoder.h"

#define MAP_SIZE (1 << 16)

/* These fail the test, with the library's own words, unless the call gives 0. */
#define FLOW_OK(call) ((call) ? FAIL("%s: %s", #call, iptflow_error()) : (void)0)
#define DEV_OK(call) ((call) ? FAIL("%s: %s", #call, iptdev_error()) : (void)0)

/**
 * write_trace() - Write the file "trace"
 * @data: its bytes
 * @size: their number
 */
void write_trace(const uint8_t *data, size_t size);

/**
 * encode_start() - Write a PSB+, and turn tracing on in 64-bit code
 * @encoder: the trace
 * @address: the first instruction
 */
void encode_start(struct encoder *encoder, uint64_t address);

/**
 * expect_edge() - Count an edge in the map that a test expects
 * @coverage: gives the edge's index
 * @expected: a map of MAP_SIZE counters
 * @from: the branch
 * @to: where it has led
 */
void expect_edge(const struct iptdev_coverage *coverage, uint8_t *expected, uint64_t from,
		 uint64_t to);

/**
 * count_instructions() - Read all of an input, which must have no gap and no error
 * @flow: the input
 * @detail: what to read
 *
 * Return: The number of instructions.
 */
uint64_t count_instructions(struct iptflow *flow, enum iptflow_detail detail);

/**
 * check_count() - Check the number of instructions that transfers and counts find in a trace
 * @encoder: the trace, of the code in the file "code". It is written to the file "trace".
 * @count: the right number
 */
void check_count(const struct encoder *encoder, uint64_t count);

#endif
