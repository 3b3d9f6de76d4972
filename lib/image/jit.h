/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What a JIT compiler says of its code: a jitdump, with names, bytes and times; or a perf map, with
 * only names. Linux describes both in tools/perf/Documentation. The traced program writes them, so
 * nothing in them is trusted.
 */
#ifndef IPT_IMAGE_JIT_H
#define IPT_IMAGE_JIT_H

#include <iptflow.h>

#include "image.h"

/**
 * struct ipt_jit_function - One compiled function
 * @region: where it lies. It is uncertain if it overlaps another, or has been moved.
 * @function: its name and size
 * @time: when it was dumped, or 0
 */
struct ipt_jit_function {
	struct ipt_region region;
	struct iptflow_function function;
	uint64_t time;
};

/**
 * struct ipt_jit - The functions of one file. Set @uncertain, and zero the rest.
 * @uncertain: the flag for uncertain regions
 * @functions: in the file's order, less exact repeats
 * @count: their number
 * @has_tsc_times: whether their times are the TSC's, and not CLOCK_MONOTONIC's
 * @image: each of them, laid over those before it
 * @pool: the memory of @image
 * @text: the names of a perf map
 */
struct ipt_jit {
	bool *uncertain;
	struct ipt_jit_function *functions;
	size_t count;
	bool has_tsc_times;
	struct ipt_image image;
	struct ipt_image_pool pool;
	char *text;
};

/**
 * ipt_jit_read_dump() - Read a jitdump
 * @jit: receives the functions. Free it after a failure too.
 * @bytes: the file, which must outlive @jit
 * @size: its length
 *
 * Return: 0; -ENOMEM; or -EBADMSG if the file is cut short or damaged. @jit then has the functions
 * before that place, all uncertain, since what is missing may have replaced them.
 */
int ipt_jit_read_dump(struct ipt_jit *jit, const uint8_t *bytes, size_t size);

/**
 * ipt_jit_read_map() - Read a perf map, whose lines are "START SIZE NAME" in hexadecimal
 * @jit: receives the functions, which have no bytes. Free it after a failure too.
 * @bytes: the file
 * @size: its length
 *
 * Return: 0; -ENOMEM; or -EBADMSG if a line is bad. @jit then has the others, all uncertain.
 */
int ipt_jit_read_map(struct ipt_jit *jit, const uint8_t *bytes, size_t size);

/**
 * ipt_jit_doubt_all() - Mark every function as uncertain
 * @jit: the functions
 */
void ipt_jit_doubt_all(struct ipt_jit *jit);

/**
 * ipt_jit_free() - Free the functions
 * @jit: is all zero afterwards
 */
void ipt_jit_free(struct ipt_jit *jit);

#endif
