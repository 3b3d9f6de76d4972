/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What has to be known of a CoreSight input before it is decoded: its times and its threads.
 *
 * Only the trace has those, so the survey reads all of it once, without any code.
 */
#ifndef IPT_FLOW_ETM_SURVEY_H
#define IPT_FLOW_ETM_SURVEY_H

#include "lib/etm/decoder.h"
#include "lib/store/capture.h"

/**
 * struct ipt_etm_summary - One stream
 * @times: its timestamps
 * @has_thread_ids: whether its context ids name threads
 */
struct ipt_etm_summary {
	struct ipt_etm_times times;
	bool has_thread_ids;
};

/**
 * struct ipt_etm_task - A thread that has run
 * @tid: its id
 * @pid: its process, or 0 if no record says
 * @stream: the number of the first stream that has it, or SIZE_MAX if none has
 * @has_migrated: whether another stream has it too
 */
struct ipt_etm_task {
	int tid;
	int pid;
	size_t stream;
	bool has_migrated;
};

/**
 * struct ipt_etm_survey - All streams. Start with all zero.
 * @streams: a summary of each
 * @tasks: a tree of struct ipt_etm_task, for tsearch()
 * @first_tsc: the earliest timestamp, or 0
 * @has_sync: whether any stream has an A-Sync packet, at which decoding can start
 * @is_timed: whether each stretch in which something ran has a timestamp, and none runs backwards
 * @has_fine_time: whether those are close enough together to give a call a duration
 * @has_mixed_threads: whether a stretch has several threads, and no context ids to tell them apart
 */
struct ipt_etm_survey {
	struct ipt_etm_summary *streams;
	void *tasks;
	uint64_t first_tsc;
	bool has_sync;
	bool is_timed;
	bool has_fine_time;
	bool has_mixed_threads;
};

/**
 * ipt_etm_survey() - Survey an input
 * @survey: is filled in. Free it after a failure too.
 * @capture: has CoreSight trace
 *
 * Return: 0 or a negative errno, such as that of ipt_etm_open().
 */
int ipt_etm_survey(struct ipt_etm_survey *survey, const struct ipt_capture *capture);

/**
 * ipt_etm_find_task() - Look up a thread
 * @survey: the survey
 * @tid: the thread
 *
 * Return: What is known of it, or NULL.
 */
const struct ipt_etm_task *ipt_etm_find_task(const struct ipt_etm_survey *survey, int tid);

/**
 * ipt_etm_thread_id() - Get the thread that the trace names
 * @capture: the input
 * @stream: one of its streams
 * @who: the context there
 *
 * Linux keeps the thread's id in CONTEXTIDR_EL1, or in CONTEXTIDR_EL2 if it runs at that level.
 *
 * Return: The id, or 0.
 */
int ipt_etm_thread_id(const struct ipt_capture *capture, const struct ipt_stream *stream,
		      const struct ipt_etm_context *who);

/**
 * ipt_etm_feed_part() - Have a decoder read the next few kilobytes of a stretch
 * @decoder: the decoder, which is told of the stretch's end too
 * @stream: the stream
 * @stretch: the number of the stretch
 * @offset: where to go on. It is moved past the part.
 *
 * Return: 1 if the stretch has more, 0 if not, or a negative errno.
 */
int ipt_etm_feed_part(struct ipt_etm_decoder *decoder, const struct ipt_stream *stream,
		      size_t stretch, uint64_t *offset);

/**
 * ipt_etm_survey_free() - Free a survey
 * @survey: may be all zero
 */
void ipt_etm_survey_free(struct ipt_etm_survey *survey);

#endif
