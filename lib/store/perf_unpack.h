/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Unpacks the records of perf record -z. Their payloads are one zstd stream that is never ended,
 * and a record inside it can begin in one payload and end in the next.
 */
#ifndef IPTDEV_PERF_UNPACK_H
#define IPTDEV_PERF_UNPACK_H

#include "perf_reader.h"

struct perf_unpacker;

/**
 * ipt_perf_unpack_begin() - Take the payload of a compressed record
 * @unpacker: points to NULL before the first record, and then receives the state
 * @record: a PERF_USER_COMPRESSED or PERF_USER_COMPRESSED2. Its bytes are copied.
 *
 * Return: 0; -EILSEQ, without a message, if the record is damaged; or -ENOMEM.
 */
int ipt_perf_unpack_begin(struct perf_unpacker **unpacker, const union perf_record *record);

/**
 * ipt_perf_unpack_next() - Unpack some more of the payload
 * @unpacker: the state
 * @file: a temporary file, to which the bytes are added
 *
 * Return: 1 if there may be more; 0 if that was all; -EILSEQ, without a message, if the payload is
 * damaged; or another negative errno.
 */
int ipt_perf_unpack_next(struct perf_unpacker *unpacker, struct ipt_file *file);

/**
 * ipt_perf_unpack_free() - Free the state
 * @unpacker: may be NULL
 */
void ipt_perf_unpack_free(struct perf_unpacker *unpacker);

#endif
