// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opens and closes an input, and answers questions about it that need no decoding. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "input.h"
#include "lib/base/array.h"
#include "times.h"

/* The TSC runs at about the nominal ratio times the frequency of the bus. */
#define BUS_KHZ 100000
#define KNOWN_SETTINGS (2 * IPTFLOW_SET_EVENT_TRACE - 1)

const char *iptflow_error(void)
{
	return iptdev_error();
}

int ipt_flow_warn(struct iptflow *flow, const char *format, ...)
{
	char **slot, *text;
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return ipt_fail_memory();
	for (size_t n = 0; n < flow->warning_count; n++) {
		if (!strcmp(flow->warnings[n], text)) {
			free(text);
			return 0;
		}
	}
	slot = IPT_APPEND(flow->warnings, flow->warning_count);
	if (!slot) {
		free(text);
		return ipt_fail_memory();
	}
	*slot = text;
	return 0;
}

const char *iptflow_next_warning(struct iptflow *flow)
{
	if (flow->has_given_items && !flow->has_warned_of_guests &&
	    ipt_guests_may_be_hidden(&flow->guests)) {
		flow->has_warned_of_guests = true;
		return "a traced CPU had a virtual machine loaded; if a traced thread ran it, the guest's user code passes for the host's, unless the kernel is traced too";
	}
	if (flow->names.lacks_memory && !flow->has_warned_of_memory) {
		flow->has_warned_of_memory = true;
		return "memory has run out, so some names, source lines or inlined functions are missing";
	}
	if (flow->has_silent_loop && !flow->has_warned_of_loop) {
		flow->has_warned_of_loop = true;
		return "an endless loop or recursion ran whose laps the trace does not count, so counts can be too low";
	}
	if (flow->warnings_taken < flow->warning_count)
		return flow->warnings[flow->warnings_taken++];
	return ipt_programs_next_warning(flow->programs);
}

static int check_settings(const struct iptflow_settings *settings)
{
	if ((settings->given & ~KNOWN_SETTINGS) || settings->reserved)
		return ipt_fail(-EINVAL, "the settings have a bit that this library lacks");
	if (settings->mtc_period > 15 || settings->time_shift > 32 ||
	    settings->range_count > IPT_MAX_RANGES || !(settings->cycle_ratio >= 0))
		return ipt_fail(
			-EINVAL,
			"the settings need an mtc_period up to 15, a time_shift up to 32, up to 4 ranges and a cycle_ratio from 0 up");
	return 0;
}

static int replace_ranges(struct ipt_capture *capture, const struct iptflow_settings *settings)
{
	struct ipt_range_change *change;

	capture->range_change_count = 0;
	change = IPT_APPEND(capture->range_changes, capture->range_change_count);
	if (!change)
		return ipt_fail_memory();
	change->count = settings->range_count;
	memcpy(change->ranges, settings->ranges, sizeof(change->ranges));
	return 0;
}

static int apply_settings(struct ipt_capture *capture, const struct iptflow_settings *settings)
{
	struct ipt_clock_settings *clock = &capture->clock;
	struct ipt_timebase *base = &capture->timebase;

	if (settings->given & IPTFLOW_SET_CPU) {
		capture->family = settings->family;
		capture->model = settings->model;
		capture->stepping = settings->stepping;
	}
	if (settings->given & IPTFLOW_SET_MTC_PERIOD) {
		clock->has_mtc_period = true;
		clock->mtc_period = settings->mtc_period;
	}
	if (settings->given & IPTFLOW_SET_NOMINAL_RATIO)
		clock->nominal_ratio = settings->nominal_ratio;
	if (settings->given & IPTFLOW_SET_TSC_NUMERATOR)
		clock->tsc_numerator = settings->tsc_numerator;
	if (settings->given & IPTFLOW_SET_TSC_DENOMINATOR)
		clock->tsc_denominator = settings->tsc_denominator;
	clock->cycle_ratio = settings->cycle_ratio;
	if (settings->given & IPTFLOW_SET_EVENT_TRACE)
		capture->flags |= IPT_TRACE_EVENT_TRACE;
	if (settings->given & IPTFLOW_SET_TSC_KHZ) {
		free(base->pairs);
		*base = (struct ipt_timebase){ .tsc_khz = settings->tsc_khz };
	}
	if (settings->given & IPTFLOW_SET_PERF_CLOCK)
		ipt_timebase_set_perf(base, settings->time_zero, settings->time_mult,
				      settings->time_shift);
	if (!base->tsc_khz)
		base->tsc_khz = clock->nominal_ratio * BUS_KHZ;
	return settings->range_count ? replace_ranges(capture, settings) : 0;
}

static int require_psb(struct iptflow *flow)
{
	struct ipt_capture *capture = &flow->capture;
	uint8_t buffer[1 << 14];

	for (size_t n = 0; n < capture->stream_count; n++) {
		struct ipt_window window = IPT_WINDOW(&capture->streams[n].trace, buffer);

		if (ipt_window_next_psb(&window, 0, window.file->size) < window.file->size)
			return 0;
	}
	if (!iptflow_size(flow, NULL))
		return ipt_fail(-ENODATA, "%s %s", capture->path,
				capture->kind == INPUT_RAW ? "is empty" : "holds no trace");
	if (ipt_is_beside_arm_snapshot(capture->path))
		return ipt_fail(-ENODATA, "%s is one file of Arm's trace snapshot; give its folder",
				capture->path);
	return ipt_fail(-ENODATA,
			"%s holds no PSB packet: it is too short to decode, or not Intel PT",
			capture->path);
}

static bool has_fine_time(const struct ipt_capture *capture)
{
	return ipt_clock_mtc_ticks(&capture->clock) || (capture->flags & IPT_TRACE_CYC) ||
	       capture->clock.cycle_ratio > 0 ||
	       (capture->kind == INPUT_RAW && !(capture->flags & ~IPT_TRACE_EVENT_TRACE) &&
		capture->clock.nominal_ratio);
}

static int complain_of_steps_back(struct iptflow *flow)
{
	struct ipt_capture *capture = &flow->capture;
	int error = 0;

	for (size_t n = 0; n < capture->stream_count && !error; n++) {
		uint64_t offset = flow->survey.streams[n].times.step_back;

		if (offset)
			error = ipt_capture_complain(
				capture,
				"%s, offset %" PRIu64
				": a timestamp runs backwards, so times can be wrong, and calls get no durations",
				capture->streams[n].name, offset);
	}
	return error;
}

static int survey_coresight(struct iptflow *flow)
{
	struct ipt_capture *capture = &flow->capture;
	int error;

	/* The latest complaint then has the cause, such as an empty file. */
	if (!iptflow_size(flow, NULL) && capture->complaint_count)
		return ipt_fail(-ENODATA, "%s; no trace is left",
				capture->complaints[capture->complaint_count - 1]);
	if (!iptflow_size(flow, NULL))
		return ipt_fail(-ENODATA, "%s holds no trace that has a CPU's trace id",
				capture->path);
	error = ipt_etm_survey(&flow->survey, capture);
	if (!error && !flow->survey.has_sync)
		return ipt_fail(
			-ENODATA,
			"%s holds no A-Sync packet: it is too short to decode, damaged, or not the trace of ETMv4 or ETE",
			capture->path);
	flow->info.first_tsc = flow->survey.first_tsc;
	error = error ?: complain_of_steps_back(flow);
	if (error || !flow->survey.has_mixed_threads)
		return error;
	return ipt_capture_complain(
		capture,
		"%s has no context ids, so threads that shared a buffer are unknown; record on a kernel with CONFIG_PID_IN_CONTEXTIDR, or with --per-thread",
		capture->path);
}

int ipt_flow_finish_opening(struct iptflow *flow, const struct iptflow_settings *settings)
{
	static const enum iptflow_input_kind kinds[] = {
		[INPUT_RAW] = IPTFLOW_INPUT_RAW,
		[INPUT_CAPTURE] = IPTFLOW_INPUT_CAPTURE,
		[INPUT_PERF] = IPTFLOW_INPUT_PERF,
		[INPUT_LOG] = IPTFLOW_INPUT_LOG,
		[INPUT_ARM_SNAPSHOT] = IPTFLOW_INPUT_ARM_SNAPSHOT,
	};
	struct ipt_capture *capture = &flow->capture;
	int error = capture->kind == INPUT_CAPTURE || capture->is_coresight ? 0 : require_psb(flow);

	ipt_guests_init(&flow->guests, capture);
	if (!error && settings)
		error = apply_settings(capture, settings);
	if (!error)
		error = capture->is_coresight ? survey_coresight(flow) :
						ipt_first_tsc(capture, &flow->info.first_tsc);
	if (error)
		return error;
	if (!capture->clock.reference)
		capture->clock.reference = flow->info.first_tsc;
	flow->is_cpu_given = settings && (settings->given & IPTFLOW_SET_CPU);
	flow->info.name = capture->path;
	flow->info.kind = kinds[capture->kind];
	flow->info.stream_count = capture->stream_count;
	flow->info.tsc_khz = capture->timebase.tsc_khz;
	flow->info.has_fine_time = capture->is_coresight ?
					   flow->survey.has_fine_time :
					   flow->info.first_tsc && has_fine_time(capture);
	flow->info.is_coresight = capture->is_coresight;
	flow->info.has_return_addresses = capture->flags & IPT_TRACE_NO_RET_COMPRESSION;
	flow->info.has_crashes = capture->kind == INPUT_LOG || capture->has_exact_records;
	flow->info.time_step = ipt_clock_mtc_ticks(&capture->clock);
	return ipt_programs_open(&flow->programs, capture);
}

int iptflow_open(struct iptflow **flow, const char *path, const struct iptflow_settings *settings)
{
	struct iptflow_settings ours;
	struct iptflow *made;
	int error = ipt_copy_sized(&ours, sizeof(ours), settings, "iptflow_settings");

	*flow = NULL;
	if (!error)
		error = check_settings(&ours);
	if (error)
		return error;
	made = calloc(1, sizeof(*made));
	if (!made)
		return ipt_fail_memory();
	made->path = strdup(path);
	error = made->path ? ipt_capture_open(&made->capture, made->path) : ipt_fail_memory();
	if (!error)
		error = ipt_flow_finish_opening(made, &ours);
	if (error)
		iptflow_close(made);
	else
		*flow = made;
	return error;
}

void iptflow_close(struct iptflow *flow)
{
	if (!flow)
		return;
	for (size_t n = 0; n < flow->warning_count; n++)
		free(flow->warnings[n]);
	free(flow->warnings);
	ipt_etm_survey_free(&flow->survey);
	ipt_threads_free(&flow->threads);
	ipt_names_free(&flow->names);
	ipt_programs_close(flow->programs);
	ipt_capture_close(&flow->capture);
	free(flow->path);
	free(flow);
}

int iptflow_add_elf(struct iptflow *flow, const char *path, uint64_t base)
{
	if (flow->has_read)
		return ipt_fail(-EBUSY, "%s comes too late: the input has been read", path);
	return ipt_programs_add_elf(flow->programs, path, base);
}

int ipt_flow_load_code(struct iptflow *flow)
{
	char *warning = NULL;
	int error = ipt_programs_load(flow->programs, &warning);

	if (!error && !flow->threads.id_count)
		error = ipt_threads_load(&flow->threads, &flow->capture);
	flow->has_read = true;
	if (!error && warning)
		error = ipt_flow_warn(flow, "%s", warning);
	free(warning);
	return error;
}

const struct iptflow_info *iptflow_info(const struct iptflow *flow)
{
	return &flow->info;
}

uint64_t iptflow_size(const struct iptflow *flow, const struct iptflow_selection *selection)
{
	uint64_t size = 0;

	for (size_t n = 0; n < flow->capture.stream_count; n++)
		if (ipt_selects_stream(selection, &flow->capture.streams[n]))
			size += flow->capture.streams[n].trace.size;
	return size;
}

static bool has_thread(const struct iptflow *flow, struct ipt_stream *stream, int tid)
{
	const struct ipt_etm_task *task = ipt_etm_find_task(&flow->survey, tid);

	if (task)
		return task->has_migrated ||
		       task->stream == (size_t)(stream - flow->capture.streams);
	if (stream->tid && stream->tid == tid)
		return true;
	for (size_t n = 0; n < ipt_stream_event_count(stream); n++) {
		struct ipt_event event = ipt_stream_event(stream, n);

		if (ipt_event_names_task(&event) && event.task.tid == tid)
			return true;
	}
	return false;
}

int iptflow_check_selection(struct iptflow *flow, const struct iptflow_selection *selection)
{
	struct ipt_capture *capture = &flow->capture;
	bool has_cpu = false, has_tid = false;
	struct iptflow_selection ours;
	int error = ipt_copy_sized(&ours, sizeof(ours), selection, "iptflow_selection");

	if (error)
		return error;
	if (ours.flags & ~(IPTFLOW_TIMED | IPTFLOW_ONE_CPU | IPTFLOW_ONE_THREAD | IPTFLOW_SWITCHES))
		return ipt_fail(-EINVAL, "the selection has a flag that this library lacks");
	if (ours.flags & IPTFLOW_ONE_THREAD) {
		if (capture->kind == INPUT_RAW || capture->kind == INPUT_LOG)
			return ipt_fail(-EINVAL,
					"only a capture or a perf.data file names threads");
		error = ipt_capture_place_events(capture);
	}
	for (size_t n = 0; n < capture->stream_count && !error; n++) {
		if (!ipt_selects_stream(&ours, &capture->streams[n]))
			continue;
		has_cpu = true;
		if ((ours.flags & IPTFLOW_ONE_THREAD) && !has_tid)
			has_tid = has_thread(flow, &capture->streams[n], ours.tid);
	}
	if (!error && (ours.flags & IPTFLOW_ONE_CPU) && !has_cpu)
		return ipt_fail(-ENOENT, "%s has no stream of CPU %d", capture->path, ours.cpu);
	if (!error && (ours.flags & IPTFLOW_ONE_THREAD) && !has_tid)
		return ipt_fail(-ENOENT, "%s has no thread %d", capture->path, ours.tid);
	return error;
}

size_t iptflow_crashes(const struct iptflow *flow, const struct iptflow_crash **list)
{
	*list = flow->capture.crashes;
	return flow->capture.crash_count;
}
