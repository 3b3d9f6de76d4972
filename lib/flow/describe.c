// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Puts events into words. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "input.h"
#include "lib/pt/notes.h"

static __attribute__((format(printf, 2, 3))) const char *say(struct iptflow *flow,
							     const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(flow->description, sizeof(flow->description), format, args);
	va_end(args);
	return flow->description;
}

static const char *name_gap(const struct iptflow *flow, uint32_t cause)
{
	/* Outside a capture, no event tells the CPU's own OVF from one that the driver wrote. */
	if (cause == IPTFLOW_GAP_OVERFLOW && flow->capture.is_coresight)
		return "the trace unit overflowed";
	if (cause == IPTFLOW_GAP_OVERFLOW)
		return flow->capture.kind == INPUT_CAPTURE ? "the CPU overflowed" : "an OVF packet";
	if (cause == IPTFLOW_GAP_RECORDER)
		return "the recorder lost trace here";
	return ipt_capture_gap_name(cause);
}

static const char *describe_gap(struct iptflow *flow, const struct iptflow_item *gap)
{
	const char *cause = name_gap(flow, gap->cause);

	if (!gap->tsc)
		return say(flow, "gap: %s", cause);
	if (!gap->end_tsc)
		return say(flow, "gap at %s of unknown length: %s",
			   iptflow_format_time(flow, gap->tsc).text, cause);
	return say(flow, "gap at %s of up to %s: %s", iptflow_format_time(flow, gap->tsc).text,
		   iptflow_format_duration(flow, gap->tsc, gap->end_tsc).text, cause);
}

static const char *describe_missing_code(struct iptflow *flow, const struct iptflow_code *code,
					 uint64_t address)
{
	struct ipt_visible visible;
	const struct ipt_region *region;

	if (!code || !ipt_image_find(&code->image, address, &visible))
		return say(flow, "no code at %#" PRIx64 ": %s", address,
			   (int64_t)address < 0 ? "it is the kernel's, and not in the input" :
						  "no file is known to be mapped there");
	region = visible.region;
	return say(flow, "no code at %#" PRIx64 ": %s: %s", address,
		   *region->path ? region->path : "anonymous memory",
		   region->problem ? region->problem : "it is shorter than its mapping");
}

static const char *describe_skip(struct iptflow *flow, const struct iptflow_item *skip)
{
	const char *next = flow->capture.is_coresight ? "next A-Sync packet" : "next PSB";

	return say(flow, "skipped %" PRIu64 " bytes, up to the %s", skip->bytes,
		   skip->cause == IPTFLOW_ERROR_NO_RESTART ? "end" : next);
}

static const char *describe_error(struct iptflow *flow, const struct iptflow_code *code,
				  const struct iptflow_item *error)
{
	switch (error->cause) {
	case IPTFLOW_ERROR_NO_CODE:
		return describe_missing_code(flow, code, error->address);
	case IPTFLOW_ERROR_BAD_INSTRUCTION:
		return say(flow, "unknown instruction at %#" PRIx64, error->address);
	case IPTFLOW_ERROR_MISMATCH:
		if (!error->address)
			return "the trace does not match the code";
		return say(flow, "the trace does not match the code, near %#" PRIx64,
			   error->address);
	case IPTFLOW_ERROR_NO_START:
	case IPTFLOW_ERROR_NO_RESTART:
		return describe_skip(flow, error);
	case IPTFLOW_ERROR_UNSURE:
		return say(flow, "where %#" PRIx64 " leads depends on code that was not decoded",
			   error->address);
	case IPTFLOW_ERROR_NO_PATH:
		return say(flow,
			   "%" PRIu64 " instructions ran from %#" PRIx64
			   " on, and the trace does not say which",
			   error->bytes, error->address);
	case IPTFLOW_ERROR_REPLACED_CODE:
		return say(flow,
			   "the code at %#" PRIx64
			   " was replaced, and the trace does not say whether before or after this",
			   error->address);
	case IPTFLOW_ERROR_MAYBE_GUEST:
		return "the trace does not say whether the host or a guest runs here";
	default:
		return say(flow, "a packet is malformed, cut short or out of place");
	}
}

const char *iptflow_describe(struct iptflow *flow, const struct iptflow_code *code,
			     const struct iptflow_item *item)
{
	switch (item->kind) {
	case IPTFLOW_RANGE:
		return say(flow, "%" PRIu32 " instructions from %#" PRIx64, item->count,
			   item->address);
	case IPTFLOW_COUNT:
		return say(flow, "%" PRIu64 " instructions", item->value);
	case IPTFLOW_ENABLE:
		return "tracing comes on";
	case IPTFLOW_DISABLE:
		return "tracing goes off";
	case IPTFLOW_INTERRUPT:
		return say(flow, "interrupt or fault at %#" PRIx64, item->address);
	case IPTFLOW_STOP:
		return "stop range";
	case IPTFLOW_VALUE:
		return say(flow, "ptwrite %#" PRIx64, item->value);
	case IPTFLOW_TRANSACTION_BEGIN:
		return "transaction begins";
	case IPTFLOW_TRANSACTION_COMMIT:
		return "transaction commits";
	case IPTFLOW_TRANSACTION_ABORT:
		return "transaction aborts";
	case IPTFLOW_NOTE:
	case IPTFLOW_STATE:
		ipt_note_describe(item, flow->description, sizeof(flow->description));
		return flow->description;
	case IPTFLOW_EXEC:
		return "a new program begins";
	case IPTFLOW_MIGRATION:
		return flow->capture.is_coresight ?
			       "the thread may have run on another CPU meanwhile" :
			       "the thread ran on another CPU meanwhile";
	case IPTFLOW_GUEST_ENTRY:
		if (!item->value)
			return "a guest runs (VMX non-root): not decoded";
		return say(flow, "a guest runs (VMX non-root, VMCS %#" PRIx64 "): not decoded",
			   item->value);
	case IPTFLOW_GUEST_EXIT:
		return "the host runs again";
	case IPTFLOW_TRIGGER:
		return "trigger";
	case IPTFLOW_SWITCH_IN:
		return "switched in";
	case IPTFLOW_SWITCH_OUT:
		return "switched out";
	case IPTFLOW_SKIP:
		return describe_skip(flow, item);
	case IPTFLOW_GAP:
		return describe_gap(flow, item);
	case IPTFLOW_ERROR:
		return describe_error(flow, code, item);
	default:
		return "unknown event";
	}
}
