/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The formats of ipt export. Each writes the open input, and returns the exit status. */
#ifndef IPT_EXPORT_H
#define IPT_EXPORT_H

#include <stdio.h>

#include "cli/flow/walk.h"

/* Above every real id: the threads that stand for streams that name none. */
#define FIRST_STREAM_ID 0x40000000

int export_perf(FILE *out);
int export_perfetto(FILE *out);
int export_raw(FILE *out);

/* perf_filter.c: the input's address ranges as perf record takes them. The caller frees it. */
char *export_perf_filters(void);

/* perf_kernel.c: makes a folder at @path, of the perf.data file @data and the kernel's code. */
void export_perf_folder(const char *data, const char *path);

/* raw.c */
void copy_bytes(FILE *out, const struct ipt_file *file, uint64_t from, uint64_t to);

/*
 * Gives the next piece that was asked for. Its bytes end at *@end, which takes in
 * the OVF of its gap; the gap is reported, and counted in *@gaps.
 */
bool next_exported_piece(struct piece *piece, uint64_t *end, uint64_t *gaps);

#endif
