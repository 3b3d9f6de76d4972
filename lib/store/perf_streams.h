/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Joins the pieces of trace in a perf.data file into a stream for each CPU or thread. */
#ifndef IPTDEV_PERF_STREAMS_H
#define IPTDEV_PERF_STREAMS_H

#include "perf_reader.h"

/**
 * struct perf_source - One of perf's AUX rings, and the stream that has been made of it
 * @cpu: its CPU, or -1 if it is a thread's
 * @tid: that thread, or else -1
 * @stream: one of the input's streams
 * @pieces: its pieces, in order. Their offsets have become those in @stream.
 * @piece_count: their number
 * @has_positions: whether the pieces' positions keep rising, and so match those of AUX records
 */
struct perf_source {
	int32_t cpu, tid;
	struct ipt_stream *stream;
	struct perf_piece *pieces;
	size_t piece_count;
	bool has_positions;
};

/**
 * struct perf_sources - All AUX rings of a file with Intel PT. Start with all zero, and free @list in the end.
 * @list: in order of CPU and thread
 * @count: their number
 */
struct perf_sources {
	struct perf_source *list;
	size_t count;
};

/**
 * ipt_perf_join_pieces() - Make the input's streams, with a seam wherever two pieces do not join
 * @reader: has all pieces, and its input has its settings
 * @sources: receives an entry for each stream
 *
 * Trace that snapshots or samples have in common is taken once.
 *
 * Return: 0 or a negative errno.
 */
int ipt_perf_join_pieces(struct perf_reader *reader, struct perf_sources *sources);

/**
 * ipt_perf_find_source() - Find the ring that was in use where a record was made
 * @sources: the rings
 * @origin: the record's CPU and thread
 *
 * Return: The ring of that CPU, or else of that thread; or NULL if the file has no trace of either.
 */
struct perf_source *ipt_perf_find_source(const struct perf_sources *sources,
					 const struct perf_origin *origin);

#endif
