/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The input of the targets that follow a trace: a byte of options, some code, and the trace. */
#ifndef IPT_FUZZ_SAMPLE_H
#define IPT_FUZZ_SAMPLE_H

#include <iptdev.h>
#include <stdbool.h>

/* This is where ld puts a small static program, so a seed is easy to make. */
#define SAMPLE_ADDRESS 0x401000
#define SAMPLE_CODE_SIZE 128

/**
 * struct sample - A fuzzer's input, taken apart
 * @options: the top bit asks for an address filter. The target gives the others a meaning.
 * @code: SAMPLE_CODE_SIZE bytes, which lie at SAMPLE_ADDRESS
 * @trace: the rest
 */
struct sample {
	uint8_t options;
	const uint8_t *code;
	struct iptdev_span trace;
};

/**
 * split_sample() - Take an input apart
 * @sample: receives the parts
 * @data: the input
 * @size: its bytes
 *
 * Return: false if it is too short.
 */
static inline bool split_sample(struct sample *sample, const uint8_t *data, size_t size)
{
	const size_t head = 1 + SAMPLE_CODE_SIZE;

	if (size <= head)
		return false;
	*sample = (struct sample){ data[0], data + 1, { data + head, size - head, 0 } };
	return true;
}

/**
 * sample_filter() - Give the address filter that a sample asks for
 * @sample: the sample
 * @range: receives a filter for the first half of the code
 *
 * Return: The number of filters in force, 0 or 1.
 */
static inline unsigned int sample_filter(const struct sample *sample, struct ipt_range *range)
{
	*range = (struct ipt_range){ .first = SAMPLE_ADDRESS,
				     .last = SAMPLE_ADDRESS + SAMPLE_CODE_SIZE / 2 - 1,
				     .type = IPT_RANGE_FILTER };
	return sample->options >> 7;
}

#endif
