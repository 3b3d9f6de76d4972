// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The public call reader: a queue of calls over a reader of items, and the words for remarks. */
#include <inttypes.h>
#include <stdio.h>

#include "lib/base/array.h"
#include "lib/base/sized.h"
#include "lib/flow/input.h"
#include "lib/flow/reader.h"
#include "lib/flow/stack_loads.h"
#include "calls.h"
#include "details.h"
#include "tracker.h"

#define MOST_SLOWEST (1 << 20)

struct iptflow_calls {
	struct iptflow *flow;
	struct iptflow_reader *reader;
	struct ipt_flow_source source;
	struct ipt_call_queue queue;
	struct ipt_details *details;
	char text[1024];
};

static int read_batch(void *context, struct iptflow_batch *batch, uint64_t *complete_until)
{
	const struct iptflow_calls *calls = context;
	int result = iptflow_read(calls->reader, batch);

	if (result > 0)
		*complete_until = ipt_reader_complete_until(calls->reader, batch);
	return result;
}

static struct iptflow_place locate(void *context, const struct iptflow_code *code, uint64_t address)
{
	const struct iptflow_calls *calls = context;

	return iptflow_locate(calls->flow, code, address);
}

static uint32_t unwind_offset(void *context, const struct iptflow_code *code, uint64_t address)
{
	const struct iptflow_calls *calls = context;

	return ipt_names_unwind_offset(&calls->flow->names, code, address);
}

static size_t function_length(void *context, const struct iptflow_code *code, uint64_t address,
			      const char *symbol)
{
	const struct iptflow_calls *calls = context;

	return ipt_names_function_length(&calls->flow->names, code, address, symbol);
}

static int check_options(const struct iptflow_call_options *wanted,
			 const struct iptflow_selection *part)
{
	if (wanted->order > IPTFLOW_EVENTS_ONLY)
		return ipt_fail(-EINVAL, "%u is no order of calls", wanted->order);
	if (wanted->slowest > MOST_SLOWEST)
		return ipt_fail(-EINVAL, "at most %d calls can be ranked", MOST_SLOWEST);
	if (wanted->slowest && !(part->flags & IPTFLOW_TIMED))
		return ipt_fail(-EINVAL, "calls can be ranked only with IPTFLOW_TIMED");
	if (wanted->flags >= 2 * IPTFLOW_WITH_BRANCHES)
		return ipt_fail(-EINVAL, "the options have a flag that this library lacks");
	if ((wanted->flags & IPTFLOW_WITH_ITEMS) &&
	    (wanted->order != IPTFLOW_STARTS_AND_ENDS || wanted->depth_limit ||
	     (wanted->flags & IPTFLOW_WITH_OPEN_CALLS)))
		return ipt_fail(
			-EINVAL,
			"items need IPTFLOW_STARTS_AND_ENDS, and exclude a depth limit and open calls");
	return 0;
}

static bool lacks_cpus(const struct iptflow *flow, const struct iptflow_selection *part)
{
	return flow->capture.lacks_cpus ||
	       ((part->flags & IPTFLOW_ONE_CPU) && flow->capture.stream_count > 1);
}

/* Only the driver's switch counts show where a thread has run on a CPU that was not recorded. */
static int warn_of_absences(struct iptflow *flow)
{
	const struct ipt_capture *capture = &flow->capture;

	if (!capture->lacks_cpus || (capture->flags & IPT_TRACE_SWITCH_COUNTS))
		return 0;
	return ipt_flow_warn(
		flow,
		"%s has only some CPUs, so depths and durations are right only for threads that stayed on those",
		capture->path);
}

static int start(struct iptflow_calls *calls, struct iptflow_selection part,
		 const struct iptflow_call_options *wanted)
{
	bool needs_ranges = wanted->flags & (IPTFLOW_WITH_BRANCHES | IPTFLOW_WITH_INLINED);
	int error = ipt_call_queue_init(&calls->queue, &calls->source, wanted);

	if (error)
		return error;
	if (wanted->flags) {
		calls->details = ipt_details_new(&calls->queue, calls->flow, &part, wanted->flags);
		if (!calls->details)
			return ipt_fail_memory();
	}
	if ((wanted->flags & IPTFLOW_WITH_OPEN_CALLS) && part.from_tsc) {
		part.flags |= IPTFLOW_TIMED;
		part.from_tsc = 0;
	}
	error = iptflow_reader_open(&calls->reader, calls->flow, &part,
				    needs_ranges ? IPTFLOW_FUNCTION_BLOCKS :
						   IPTFLOW_FUNCTION_RANGES);
	calls->source.is_thread_whole =
		!error && !part.from_tsc && !part.last_bytes && (part.flags & IPTFLOW_ONE_THREAD) &&
		ipt_capture_has_whole_thread(&calls->flow->capture, part.tid);
	return error;
}

int iptflow_calls_open(struct iptflow_calls **result, struct iptflow *flow,
		       const struct iptflow_selection *selection,
		       const struct iptflow_call_options *options)
{
	const struct iptflow_info *info = iptflow_info(flow);
	struct iptflow_call_options wanted;
	struct iptflow_selection part;
	struct iptflow_calls *calls;
	int error;

	*result = NULL;
	error = ipt_copy_sized(&wanted, sizeof(wanted), options, "iptflow_call_options") ?:
			ipt_copy_sized(&part, sizeof(part), selection, "iptflow_selection");
	if (error)
		return error;
	part.size = sizeof(part);
	if (!options)
		wanted.order = IPTFLOW_WHOLE_CALLS;
	error = check_options(&wanted, &part) ?: warn_of_absences(flow);
	if (error)
		return error;
	/* Times tell in which order threads took up stacks, and which threads a gap can hide. */
	if (info->has_fine_time && info->stream_count > 1)
		part.flags |= IPTFLOW_TIMED;
	calls = calloc(1, sizeof(*calls));
	if (!calls)
		return ipt_fail_memory();
	calls->flow = flow;
	calls->source = (struct ipt_flow_source){
		.read = read_batch,
		.locate = locate,
		.unwind_offset = unwind_offset,
		.function_length = function_length,
		.context = calls,
		.follows_stack_load = ipt_follows_stack_load,
		.only_loads_stack = ipt_only_loads_stack,
		.stream_count = info->stream_count,
		.has_fine_time = info->has_fine_time,
		.may_hide_returns = !info->has_return_addresses,
		.time_step = info->time_step,
		.lacks_threads = (part.flags & IPTFLOW_ONE_THREAD) || lacks_cpus(flow, &part),
		.lacks_cpus = lacks_cpus(flow, &part),
	};
	error = start(calls, part, &wanted);
	if (error)
		iptflow_calls_close(calls);
	else
		*result = calls;
	return error;
}

void ipt_calls_divert(struct iptflow_calls *calls, struct ipt_call_sink *sink)
{
	ipt_call_queue_divert(&calls->queue, sink);
}

int iptflow_calls_read(struct iptflow_calls *calls, const struct iptflow_call **list)
{
	int count = ipt_call_queue_read(&calls->queue, list);

	if (count || !calls->queue.stalls || !ipt_tracker_lacks_starts(calls->queue.tracker))
		return count;
	return ipt_flow_warn(
		calls->flow,
		"calls whose starts the trace lacks are not ranked; ipt report has their time");
}

size_t iptflow_calls_slowest(struct iptflow_calls *calls, enum iptflow_ranking ranking,
			     const struct iptflow_slow_call **list)
{
	*list = NULL;
	if (!calls->queue.stalls || (unsigned int)ranking > IPTFLOW_WAITS)
		return 0;
	return ipt_stalls_list(calls->queue.stalls, ranking, list);
}

void iptflow_calls_close(struct iptflow_calls *calls)
{
	if (!calls)
		return;
	ipt_call_queue_free(&calls->queue);
	ipt_details_free(calls->details);
	iptflow_reader_close(calls->reader);
	free(calls);
}

static void name_place(char *text, size_t size, struct iptflow *flow,
		       const struct iptflow_call *remark)
{
	struct iptflow_place place = iptflow_locate(flow, remark->code, remark->address);
	const char *slash = place.file ? strrchr(place.file, '/') : NULL;
	const char *mark = place.is_uncertain ? " [uncertain]" : "";

	if (place.function && !place.function_offset)
		snprintf(text, size, "%.700s%s", place.function->name, mark);
	else if (place.function)
		snprintf(text, size, "%.700s+%#" PRIx64 "%s", place.function->name,
			 place.function_offset, mark);
	else if (place.file && *place.file && (int64_t)remark->address >= 0)
		snprintf(text, size, "%.700s+%#" PRIx64 "%s", slash ? slash + 1 : place.file,
			 place.file_offset, mark);
	else
		snprintf(text, size, "%#" PRIx64 "%s", remark->address, mark);
}

static const char *explain_doubt(enum iptflow_doubt doubt)
{
	switch (doubt) {
	case IPTFLOW_DOUBT_LOSS:
		return "calls and returns are missing";
	case IPTFLOW_DOUBT_UNSEEN_CALLER:
		return "the trace does not show what led here";
	case IPTFLOW_DOUBT_AMBIGUOUS:
		return "several calls or stacks fit";
	default:
		return "the stack was too deep to keep";
	}
}

const char *iptflow_calls_describe(struct iptflow_calls *calls, const struct iptflow_call *remark)
{
	const size_t size = sizeof(calls->text);
	char place[768] = "", *text = calls->text;

	if (remark->kind == IPTFLOW_REMARK_EVENT || remark->kind == IPTFLOW_REMARK_ITEM)
		return iptflow_describe(calls->flow, remark->code, &remark->event);
	if (remark->address)
		name_place(place, sizeof(place), calls->flow, remark);
	switch (remark->kind) {
	case IPTFLOW_REMARK_UNWIND:
		snprintf(text, size, "%" PRIu64 " %s unwound to %s", remark->detail,
			 remark->detail == 1 ? "call is" : "calls are", place);
		return text;
	case IPTFLOW_REMARK_STRAY_RETURN:
		snprintf(text, size, "unexpected return to %s", place);
		return text;
	case IPTFLOW_REMARK_SWITCH:
		snprintf(text, size, "switch to stack %u at %s", remark->stack, place);
		return text;
	case IPTFLOW_REMARK_DEPTH_UNKNOWN:
		snprintf(text, size, "depth unknown%s%s: %s", *place ? " from " : "", place,
			 explain_doubt(remark->detail));
		return text;
	case IPTFLOW_REMARK_DEPTH_KNOWN:
		return "depth known again";
	default:
		return "";
	}
}
