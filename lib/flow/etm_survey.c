// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <search.h>

#include "etm_survey.h"
#include "lib/base/array.h"
#include "topa/types.h"

/* A byte can stand for two dozen ranges, so this bounds the items that one part gives. */
#define PART_SIZE 2048
/* Timestamps that come only at each exception and synchronisation are further apart than this. */
#define MOST_BYTES_FOR_EACH_TIMESTAMP 64

struct surveyor {
	struct ipt_etm_client client;
	struct ipt_etm_survey *survey;
	const struct ipt_capture *capture;
	size_t stream;
	/* Whether the present stretch has given an item of any execution. */
	bool has_item;
	bool lacks_memory;
};

int ipt_etm_feed_part(struct ipt_etm_decoder *decoder, const struct ipt_stream *stream,
		      size_t stretch, uint64_t *offset)
{
	bool is_last = stretch + 1 == stream->stretch_count;
	uint64_t end = is_last ? stream->trace.size : stream->stretches[stretch + 1].offset;
	uint32_t size = topa_min(end - *offset, PART_SIZE);
	uint8_t bytes[PART_SIZE];
	int error = ipt_file_read(&stream->trace, *offset, bytes, size);

	if (error)
		return error;
	ipt_etm_feed(decoder, *offset, bytes, size);
	*offset += size;
	if (*offset < end)
		return 1;
	ipt_etm_end(decoder);
	return 0;
}

int ipt_etm_thread_id(const struct ipt_capture *capture, const struct ipt_stream *stream,
		      const struct ipt_etm_context *who)
{
	bool is_in_vmid = capture->kind == INPUT_PERF &&
			  (stream->unit.configr & (ETM_TRACES_VMID | ETM_VMID_IS_CONTEXTIDR_EL2));

	return (int)((is_in_vmid ? who->vmid : who->id) & INT32_MAX);
}

static int compare_tids(const void *left, const void *right)
{
	const struct ipt_etm_task *a = left, *b = right;

	return (a->tid > b->tid) - (a->tid < b->tid);
}

const struct ipt_etm_task *ipt_etm_find_task(const struct ipt_etm_survey *survey, int tid)
{
	const struct ipt_etm_task wanted = { .tid = tid };
	struct ipt_etm_task **found = tfind(&wanted, &survey->tasks, compare_tids);

	return found ? *found : NULL;
}

/* Returns NULL without memory. */
static struct ipt_etm_task *get_task(struct surveyor *surveyor, int tid)
{
	struct ipt_etm_task *task = (struct ipt_etm_task *)ipt_etm_find_task(surveyor->survey, tid);

	if (task)
		return task;
	task = malloc(sizeof(*task));
	if (task)
		*task = (struct ipt_etm_task){ .tid = tid, .stream = SIZE_MAX };
	if (task && tsearch(task, &surveyor->survey->tasks, compare_tids))
		return task;
	free(task);
	surveyor->lacks_memory = true;
	return NULL;
}

static void note_run(struct surveyor *surveyor, int tid)
{
	struct ipt_etm_task *task = tid ? get_task(surveyor, tid) : NULL;

	if (task && task->stream == SIZE_MAX)
		task->stream = surveyor->stream;
	else if (task)
		task->has_migrated |= task->stream != surveyor->stream;
}

static void note_process(struct surveyor *surveyor, int tid, int pid)
{
	struct ipt_etm_task *task = tid ? get_task(surveyor, tid) : NULL;

	if (task)
		task->pid = pid;
}

static size_t read_nothing(struct ipt_etm_client *client, const struct ipt_etm_context *who,
			   uint64_t address, uint8_t *bytes, size_t size)
{
	return 0;
}

static void take_item(struct ipt_etm_client *client, const struct ipt_etm_context *who,
		      const struct iptflow_item *item)
{
	struct surveyor *surveyor = (struct surveyor *)client;
	int tid = ipt_etm_thread_id(surveyor->capture,
				    &surveyor->capture->streams[surveyor->stream], who);

	surveyor->survey->streams[surveyor->stream].has_thread_ids |= !!tid;
	surveyor->has_item |= item->kind == IPTFLOW_ENABLE;
	note_run(surveyor, tid);
}

static int survey_stretch(struct surveyor *surveyor, struct ipt_etm_decoder *decoder,
			  size_t stretch)
{
	const struct ipt_stream *stream = &surveyor->capture->streams[surveyor->stream];
	uint64_t offset = stream->stretches[stretch].offset, before = ipt_etm_times(decoder).count;
	int result;

	surveyor->has_item = false;
	do
		result = ipt_etm_feed_part(decoder, stream, stretch, &offset);
	while (result > 0);
	surveyor->survey->is_timed &= !surveyor->has_item || ipt_etm_times(decoder).count > before;
	return result;
}

static int survey_stream(struct surveyor *surveyor)
{
	const struct ipt_stream *stream = &surveyor->capture->streams[surveyor->stream];
	struct ipt_etm_summary *summary = &surveyor->survey->streams[surveyor->stream];
	struct ipt_etm_decoder *decoder;
	int result = ipt_etm_open(&decoder, &stream->unit, &surveyor->client);

	for (size_t n = 0; n < stream->stretch_count && !result; n++)
		result = survey_stretch(surveyor, decoder, n);
	if (decoder) {
		summary->times = ipt_etm_times(decoder);
		surveyor->survey->has_sync |= ipt_etm_has_synchronised(decoder);
		surveyor->survey->is_timed &= !summary->times.step_back;
	}
	ipt_etm_close(decoder);
	for (size_t n = 0; n < stream->stretch_count; n++) {
		const struct ipt_stretch *stretch = &stream->stretches[n];

		note_process(surveyor, stretch->tid, stretch->pid);
		if (summary->has_thread_ids)
			continue;
		note_run(surveyor, stretch->tid);
		surveyor->survey->has_mixed_threads |= stretch->has_many_threads;
	}
	return result;
}

int ipt_etm_survey(struct ipt_etm_survey *survey, const struct ipt_capture *capture)
{
	struct surveyor surveyor = { { read_nothing, take_item },
				     .survey = survey,
				     .capture = capture };
	uint64_t bytes = 0, timestamps = 0;

	survey->streams = calloc(capture->stream_count, sizeof(*survey->streams));
	if (!survey->streams)
		return ipt_fail_memory();
	for (size_t n = 0; n < capture->record_count; n++)
		note_process(&surveyor, capture->records[n].tid, capture->records[n].pid);
	survey->is_timed = true;
	for (; surveyor.stream < capture->stream_count; surveyor.stream++) {
		const struct ipt_etm_times *times = &survey->streams[surveyor.stream].times;
		uint64_t size = capture->streams[surveyor.stream].trace.size;
		int error = size ? survey_stream(&surveyor) : 0;

		if (error)
			return error;
		if (times->first && (!survey->first_tsc || times->first < survey->first_tsc))
			survey->first_tsc = times->first;
		bytes += size;
		timestamps += times->count;
	}
	survey->is_timed &= !!survey->first_tsc;
	survey->has_fine_time = survey->is_timed && timestamps > 1 &&
				bytes <= timestamps * MOST_BYTES_FOR_EACH_TIMESTAMP;
	return surveyor.lacks_memory ? ipt_fail_memory() : 0;
}

void ipt_etm_survey_free(struct ipt_etm_survey *survey)
{
	tdestroy(survey->tasks, free);
	free(survey->streams);
}
