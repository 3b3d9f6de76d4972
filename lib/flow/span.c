// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Makes an input of the trace that a live session has handed out, and of a process's mappings. */
#include <unistd.h>

#include "input.h"
#include "lib/base/array.h"

#define SPAN_NAME "the span"

static int add_mappings(struct ipt_capture *capture, pid_t pid)
{
	struct ipt_maps maps;
	int error = ipt_maps_read(&maps, pid ? pid : getpid());

	for (size_t n = 0; !error && n < maps.count; n++) {
		struct ipt_record record = { .type = RECORD_MAP,
					     .mapping = maps.list[n],
					     .build_id = strdup(""),
					     .copy = strdup("") };

		record.mapping.path = strdup(maps.list[n].path);
		error = ipt_capture_add_record(capture, record);
	}
	ipt_maps_free(&maps);
	return error;
}

static int add_settings(struct ipt_capture *capture, const struct ipt_caps *caps,
			const struct ipt_config *config)
{
	struct ipt_range_change *change =
		IPT_APPEND(capture->range_changes, capture->range_change_count);

	if (!change)
		return ipt_fail_memory();
	if (config->range_count > IPT_MAX_RANGES || config->mtc_period > 15)
		return ipt_fail(-EINVAL, "the configuration has too many ranges, or a bad period");
	change->count = config->range_count;
	memcpy(change->ranges, config->ranges, sizeof(change->ranges));
	capture->family = caps->family;
	capture->model = caps->model;
	capture->stepping = caps->stepping;
	capture->flags = config->flags;
	capture->clock = ipt_clock_settings_of(caps, config);
	capture->timebase.tsc_khz = caps->tsc_khz;
	return ipt_timebase_add(&capture->timebase, ipt_time_pair_now(CLOCK_MONOTONIC));
}

static int fill(struct iptflow *flow, const struct iptdev_span *span, pid_t pid,
		const struct ipt_caps *caps, const struct ipt_config *config)
{
	struct ipt_capture *capture = &flow->capture;
	struct ipt_stream *stream;
	int error;

	*capture =
		(struct ipt_capture){ .path = SPAN_NAME, .kind = INPUT_RAW, .is_complete = true };
	stream = ipt_capture_add_stream(capture, -1, SPAN_NAME);
	if (!stream)
		return ipt_fail_memory();
	stream->recorded_size = span->size;
	error = ipt_file_create(&stream->trace, SPAN_NAME);
	if (!error)
		error = ipt_file_append(&stream->trace, span->data, span->size);
	if (!error)
		error = add_mappings(capture, pid);
	if (!error)
		error = add_settings(capture, caps ? caps : &(struct ipt_caps){},
				     config ? config :
					      &(struct ipt_config){ .flags = IPT_TRACE_USER });
	return error ? error : ipt_flow_finish_opening(flow, NULL);
}

int iptflow_open_span(struct iptflow **flow, const struct iptdev_span *span, pid_t pid,
		      const struct ipt_caps *caps, const struct ipt_config *config)
{
	struct iptflow *made = calloc(1, sizeof(*made));
	int error = made ? fill(made, span, pid, caps, config) : ipt_fail_memory();

	if (error)
		iptflow_close(made);
	*flow = error ? NULL : made;
	return error;
}
