// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "etm_code.h"
#include "etm_stream.h"
#include "lib/base/array.h"

/* Items without a time wait for the next timestamp, but no more than so many. */
#define MOST_UNTIMED_ITEMS (1 << 16)

/* A thread with its code. */
struct task {
	bool is_known;
	int tid;
	int pid;
	struct ipt_etm_code code;
	/* For the program that was chosen when it was looked up. */
	const struct iptflow_thread *thread;
	const struct ipt_program *program;
};

/* A batch, while its items can still move. */
struct run {
	const struct iptflow_thread *thread;
	const struct iptflow_code *code;
	size_t first;
};

struct ipt_etm_stream {
	struct ipt_etm_client client;
	struct iptflow *flow;
	const struct ipt_stream *input;
	const struct ipt_etm_summary *summary;
	struct ipt_etm_decoder *decoder;
	size_t stretch;
	uint64_t offset;
	/* Items come late, so the decoder can be reading one thread's code while it gives another's. */
	struct task reading, giving;
	int error;

	struct iptflow_item *items;
	size_t item_count;
	/* The items from here on wait for a time. */
	size_t untimed;
	struct run *runs;
	size_t run_count;
	size_t next_run;
	uint64_t moment;
};

/* Returns false, with the stream's error set, if @task cannot be made that of @who. */
static bool switch_task(struct ipt_etm_stream *stream, struct task *task,
			const struct ipt_etm_context *who)
{
	const struct ipt_stretch *stretch = &stream->input->stretches[stream->stretch];
	struct iptflow *flow = stream->flow;
	bool is_snapshot = flow->capture.kind == INPUT_ARM_SNAPSHOT;
	int tid = stretch->has_many_threads ? 0 : stretch->tid;
	const struct ipt_etm_task *surveyed;

	if (stream->summary->has_thread_ids)
		tid = ipt_etm_thread_id(&flow->capture, stream->input, who);
	if (stream->error || (task->is_known && task->tid == tid))
		return !stream->error;
	surveyed = ipt_etm_find_task(&flow->survey, tid);
	task->is_known = true;
	task->thread = NULL;
	task->tid = tid;
	task->pid = is_snapshot ? 0 : (surveyed ? surveyed->pid : 0) ?: tid;
	stream->error = ipt_etm_code_begin(
		&task->code, flow->programs,
		is_snapshot ? ipt_arm_snapshot_pid(stream->input->cpu) : task->pid, stretch);
	return !stream->error;
}

static size_t read_code(struct ipt_etm_client *client, const struct ipt_etm_context *who,
			uint64_t address, uint8_t *bytes, size_t size)
{
	struct ipt_etm_stream *stream = (struct ipt_etm_stream *)client;
	struct ipt_etm_code *code = &stream->reading.code;

	if (!switch_task(stream, &stream->reading, who))
		return 0;
	stream->error = ipt_etm_code_choose(code, address);
	if (stream->error || code->is_ambiguous)
		return 0;
	/* The next page may be another version's. */
	if (!code->has_one_version && size > ETM_CODE_PAGE - address % ETM_CODE_PAGE)
		size = ETM_CODE_PAGE - address % ETM_CODE_PAGE;
	return ipt_image_copy(&code->chosen.code->image, address, bytes, size);
}

/* Returns NULL without memory. A snapshot has a program for each core, but they share their memory. */
static const struct iptflow_thread *find_thread(struct ipt_etm_stream *stream, struct task *task)
{
	const struct ipt_program *program = task->code.chosen.program;
	struct iptflow *flow = stream->flow;

	if (task->thread && task->program == program)
		return task->thread;
	task->program = program;
	task->thread = ipt_threads_get(
		&flow->threads,
		&(struct iptflow_thread){
			.program = flow->capture.kind == INPUT_ARM_SNAPSHOT ? 0 : program->number,
			.pid = task->pid,
			.tid = task->tid,
			.name = program->name,
			.thread_name = ipt_program_thread_name(program, task->tid),
			.stream = stream->input - flow->capture.streams,
			.cpu = stream->input->cpu,
			.stream_name = stream->input->name,
		},
		0);
	return task->thread;
}

static void give_times(struct ipt_etm_stream *stream, uint64_t tsc)
{
	while (stream->untimed < stream->item_count)
		stream->items[stream->untimed++].tsc = tsc;
}

/* Adds an item of stream->giving. */
static int add_item(struct ipt_etm_stream *stream, struct iptflow_item item)
{
	const struct ipt_etm_code *code = &stream->giving.code;
	struct run run = { find_thread(stream, &stream->giving), code->chosen.code,
			   stream->item_count };
	const struct run *latest = stream->run_count ? &stream->runs[stream->run_count - 1] : NULL;
	bool goes_on = latest && latest->thread == run.thread && latest->code == run.code &&
		       item.kind != IPTFLOW_ENABLE;

	if (!run.thread || (!goes_on && !IPT_APPEND(stream->runs, stream->run_count)) ||
	    !IPT_APPEND(stream->items, stream->item_count))
		return ipt_fail_memory();
	if (!goes_on)
		stream->runs[stream->run_count - 1] = run;
	stream->items[stream->item_count - 1] = item;
	if (item.tsc || !stream->summary->times.first)
		give_times(stream, item.tsc);
	return 0;
}

static bool follows_seam(const struct ipt_stream *input, uint64_t offset)
{
	return !offset || (ipt_stream_next_seam(input, offset - 1) == offset &&
			   (offset < input->trace.size || ipt_stream_ends_in_seam(input)));
}

static void take_item(struct ipt_etm_client *client, const struct ipt_etm_context *who,
		      const struct iptflow_item *given)
{
	struct ipt_etm_stream *stream = (struct ipt_etm_stream *)client;
	struct ipt_etm_code *code = &stream->giving.code;
	struct iptflow_item item = *given;

	if (item.kind == IPTFLOW_STATE || !switch_task(stream, &stream->giving, who))
		return;
	if (item.address)
		stream->error = ipt_etm_code_choose(code, item.address);
	if (item.kind == IPTFLOW_ERROR && item.cause == IPTFLOW_ERROR_NO_CODE && code->is_ambiguous)
		item.cause = IPTFLOW_ERROR_REPLACED_CODE;
	/* Only after a loss is a stretch expected to begin in the middle. */
	if (item.kind == IPTFLOW_SKIP &&
	    !follows_seam(stream->input, stream->input->stretches[stream->stretch].offset))
		item.kind = IPTFLOW_ERROR;
	stream->error = stream->error ?: add_item(stream, item);
}

static void end_stretch(struct ipt_etm_stream *stream)
{
	const struct ipt_etm_context nobody = {};

	if (follows_seam(stream->input, stream->offset) &&
	    (stream->giving.is_known || switch_task(stream, &stream->giving, &nobody)))
		stream->error = stream->error ?:
						add_item(stream, (struct iptflow_item){
									 .kind = IPTFLOW_GAP,
									 .cause = IPTFLOW_GAP_RECORDER,
									 .offset = stream->offset });
	stream->reading.is_known = false;
	stream->giving.is_known = false;
	stream->stretch++;
}

/* Decodes until there are items, which all have their times; or to the end of a stretch. */
static void decode_more(struct ipt_etm_stream *stream)
{
	int has_more;

	stream->item_count = 0;
	stream->untimed = 0;
	stream->run_count = 0;
	stream->next_run = 0;
	stream->moment = stream->input->stretches[stream->stretch].until;
	do
		has_more = ipt_etm_feed_part(stream->decoder, stream->input, stream->stretch,
					     &stream->offset);
	while (has_more > 0 && !stream->error && stream->untimed < stream->item_count &&
	       stream->item_count < MOST_UNTIMED_ITEMS);
	if (has_more < 0)
		stream->error = has_more;
	else if (!has_more)
		end_stretch(stream);
	give_times(stream, ipt_etm_times(stream->decoder).latest);
}

int ipt_etm_stream_read(struct ipt_etm_stream *stream, struct ipt_etm_batch *batch)
{
	const struct run *run;
	size_t end;

	while (!stream->error && stream->next_run == stream->run_count) {
		if (stream->stretch == stream->input->stretch_count)
			return 0;
		decode_more(stream);
	}
	if (stream->error)
		return stream->error;
	run = &stream->runs[stream->next_run++];
	end = stream->next_run < stream->run_count ? run[1].first : stream->item_count;
	*batch = (struct ipt_etm_batch){ { run->thread, run->code, stream->items + run->first,
					   end - run->first },
					 stream->moment,
					 stream->offset };
	return 1;
}

int ipt_etm_stream_open(struct ipt_etm_stream **stream, struct iptflow *flow, size_t number)
{
	struct ipt_etm_stream *made = calloc(1, sizeof(*made));

	*stream = made;
	if (!made)
		return ipt_fail_memory();
	made->client = (struct ipt_etm_client){ read_code, take_item };
	made->flow = flow;
	made->input = &flow->capture.streams[number];
	made->summary = &flow->survey.streams[number];
	return ipt_etm_open(&made->decoder, &made->input->unit, &made->client);
}

void ipt_etm_stream_close(struct ipt_etm_stream *stream)
{
	if (!stream)
		return;
	ipt_etm_close(stream->decoder);
	free(stream->items);
	free(stream->runs);
	free(stream);
}
