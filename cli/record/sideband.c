// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Takes the driver's records of the traced processes, writes them to the capture and answers them. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "changing.h"
#include "filter.h"

/* Unless a filter needs the answer, a recorder that is stopped or stuck delays its target so long. */
#define USUAL_WAIT_MS 1000
/* To copy a module takes a pass over all the kernel's symbols. */
#define KERNEL_WAIT_MS 30000

/* The processes that are alive, as a tree whose keys are their ids. */
static void *processes;
/* The processes that have yet to be scanned. A child can be missing from the list in /proc. */
static pid_t *unscanned;
static size_t unscanned_count;
static bool is_scanning, has_lost_records;
static uint64_t loss_tsc;
static uint32_t wait_ms = USUAL_WAIT_MS;
/* Whether the rings are being emptied in the middle of a record, whose thread must go on waiting. */
static bool is_inside_record;

static struct iptdev *session(void)
{
	return recording.channels[0].session;
}

static int compare_pids(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void add_process(pid_t pid)
{
	must(tsearch((void *)(uintptr_t)pid, &processes, compare_pids));
}

static void begin_line(const char *type, const struct ipt_sideband_record *record)
{
	ipt_line_begin(&recording.capture, type, record->tsc);
	ipt_line_number(&recording.capture, "pid", record->pid);
}

static void end_program(pid_t pid)
{
	memory_forget(pid);
	jit_finish(pid);
}

static void write_fork(const struct ipt_sideband_record *record)
{
	end_program(record->pid);
	memory_fork(record);
	jit_fork(record);
	begin_line("fork", record);
	ipt_line_number(&recording.capture, "parent", record->parent);
	ipt_line_end(&recording.capture);
	add_process(record->pid);
	if (is_scanning)
		*APPEND(unscanned, unscanned_count) = record->pid;
}

static void write_name(const struct ipt_sideband_record *record, const char *name)
{
	begin_line("name", record);
	ipt_line_number(&recording.capture, "tid", record->tid);
	ipt_line_text(&recording.capture, "name", name);
	if (record->parent)
		ipt_line_number(&recording.capture, "parent", record->parent);
	ipt_line_end(&recording.capture);
}

static void write_range(const struct ipt_sideband_record *record)
{
	begin_line("range", record);
	ipt_line_number(&recording.capture, "slot", record->code);
	ipt_line_hex(&recording.capture, "start", record->start);
	ipt_line_hex(&recording.capture, "end", record->end);
	ipt_line_end(&recording.capture);
}

static void write_signal(const struct ipt_sideband_record *record)
{
	begin_line("signal", record);
	ipt_line_number(&recording.capture, "tid", record->tid);
	ipt_line_number(&recording.capture, "signal", record->code);
	ipt_line_number(&recording.capture, "code", record->detail);
	ipt_line_hex(&recording.capture, "address", record->start);
	ipt_line_end(&recording.capture);
}

static void write_exit(const struct ipt_sideband_record *record)
{
	if (!(record->flags & IPT_RECORD_IS_LAST) ||
	    !tdelete((void *)(uintptr_t)record->pid, &processes, compare_pids))
		return;
	end_program(record->pid);
	begin_line("exit", record);
	ipt_line_number(&recording.capture, "status", record->code);
	ipt_line_end(&recording.capture);
}

/* Any of a process's code may have been replaced, so none of it is known until the next scan. */
static void forget_code(const void *node, VISIT visit, int depth)
{
	const struct ipt_mapping everything = { .end = INT64_MAX, .path = "[unknown]" };
	const struct ipt_mapped_file file = { .problem = "records of mappings were lost" };

	if (visit == postorder || visit == leaf)
		ipt_capture_note_mapping(&recording.capture, (pid_t) * (const uintptr_t *)node,
					 loss_tsc, &everything, &file);
}

static void write_loss(const struct ipt_sideband_record *record)
{
	has_lost_records = true;
	if (copies_want_kernel())
		patches_write_loss(record->tsc, "a module's load may have been missed");
	/* The next scan makes up for a loss before tracing began, unless that had a start in it. */
	if (!recording.has_started && !filters_have_start())
		return;
	ipt_line_begin(&recording.capture, "lost", record->tsc);
	ipt_line_end(&recording.capture);
	loss_tsc = record->tsc;
	twalk(processes, forget_code);
	recording.sideband_losses++;
}

static void answer(const struct ipt_sideband_answer *reply)
{
	succeeded(iptdev_sideband_answer(session(), reply));
}

/* The thread goes on as soon as the rings have been copied, and before the copies are written. */
static void save_history(struct ipt_sideband_answer *reply)
{
	snapshot_copy();
	answer(reply);
	snapshot_write();
}

static void take_trigger(const struct ipt_sideband_record *record,
			 struct ipt_sideband_answer *reply)
{
	if (filters_fire(record) == FILTER_STOP) {
		begin_line("trigger", record);
		ipt_line_number(&recording.capture, "tid", record->tid);
		ipt_line_end(&recording.capture);
		save_history(reply);
		return;
	}
	if (!recording.has_started && !recording.is_over)
		channels_start();
	reply->flags = IPT_ANSWER_FINAL;
	answer(reply);
}

bool sideband_is_waiting(const struct ipt_sideband_record *record)
{
	/* The driver counts in jiffies, so its time can be up a little early. */
	uint64_t ticks = (uint64_t)wait_ms * recording.caps.tsc_khz / 10 * 9;

	return (record->flags & IPT_RECORD_WAITS) &&
	       (wait_ms == IPT_WAIT_FOR_EVER || ipt_tsc_now() - record->tsc < ticks);
}

/* The process cannot take its code away meanwhile, be that in its memory or a BPF program. */
static void look_if_waiting(const struct ipt_sideband_record *record)
{
	if (!(record->flags & IPT_RECORD_WAITS))
		return;
	memory_copy_changes(record->pid);
	patches_drain();
}

static void take_record(const struct ipt_sideband_record *record, char *text)
{
	struct ipt_sideband_answer reply = { .size = sizeof(reply) };

	switch (record->type) {
	case IPT_RECORD_LOST:
		write_loss(record);
		break;
	case IPT_RECORD_PROCESS:
	case IPT_RECORD_EXEC:
		end_program(record->pid);
		ipt_capture_note_program(&recording.capture, record->pid, record->tsc, text);
		add_process(record->pid);
		break;
	case IPT_RECORD_FORK:
		write_fork(record);
		break;
	case IPT_RECORD_NAME:
		write_name(record, text);
		break;
	case IPT_RECORD_CODE:
		code_take(session(), record, text, &reply);
		filters_check(record, &reply, recording.has_started && !is_scanning);
		look_if_waiting(record);
		if (record->flags & IPT_RECORD_IS_NEW)
			answer(&reply);
		break;
	case IPT_RECORD_RANGE:
		write_range(record);
		break;
	case IPT_RECORD_TRIGGER:
		look_if_waiting(record);
		take_trigger(record, &reply);
		break;
	case IPT_RECORD_NO_SLOT:
		filters_miss(record);
		break;
	case IPT_RECORD_SIGNAL:
		write_signal(record);
		recording.has_crash |= record->flags & IPT_RECORD_DUMPS_CORE;
		look_if_waiting(record);
		if ((record->flags & IPT_RECORD_DUMPS_CORE) && !recording.whole_cpus &&
		    recording.config.mode == IPT_MODE_SNAPSHOT)
			save_history(&reply);
		break;
	case IPT_RECORD_EXIT:
		write_exit(record);
		break;
	case IPT_RECORD_MODULE:
		copies_save_module(record, text);
		break;
	default:
		break;
	}
}

/* Takes the records that there are now. Those of a busy target could otherwise never end. */
static void take_records(void)
{
	struct ipt_sideband_record record = { .size = sizeof(record) };
	uint64_t now = ipt_tsc_now();
	char text[PATH_MAX];
	int found;

	while (!recording.failure &&
	       (found = iptdev_sideband_next(session(), &record, text, sizeof(text))) &&
	       succeeded(found)) {
		take_record(&record, text);
		/* Only the next request would let a thread go on that has had no answer. */
		if (record.tsc > now && !(record.flags & IPT_RECORD_WAITS))
			break;
	}
}

static void scan(pid_t pid)
{
	int error;

	while ((error = iptdev_sideband_scan(session(), pid)) == -ENOSPC && !recording.failure)
		take_records();
	/* The driver has no answer for a process that has exited, or that is not traced. */
	if (error != -ESRCH && error != -EPERM)
		succeeded(error);
	if (!error)
		take_records();
}

static void scan_all(void)
{
	DIR *folder = opendir("/proc");
	uint64_t number;

	if (!folder)
		die("/proc: %s", strerror(errno));
	is_scanning = true;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (read_number(entry->d_name, &number))
			scan((pid_t)number);
	closedir(folder);
	take_records();
	/* A fork from here on copies an address space that is known, or is scanned itself. */
	is_scanning = false;
	for (size_t n = 0; n < unscanned_count; n++)
		scan(unscanned[n]);
	unscanned_count = 0;
}

void sideband_open(void)
{
	struct ipt_sideband_config config = { .size = sizeof(config) };

	if (copies_want_kernel()) {
		config.flags |= IPT_SIDEBAND_MODULES;
		wait_ms = KERNEL_WAIT_MS;
	}
	if (filters_need_answers() || recording.config.mode == IPT_MODE_LOSSLESS)
		wait_ms = IPT_WAIT_FOR_EVER;
	config.wait_ms = wait_ms;
	if (recording.config.mode == IPT_MODE_SNAPSHOT)
		config.flags |= IPT_SIDEBAND_HOLD_CRASHES;
	filters_fixed_triggers(config.triggers);
	check(iptdev_sideband_open(session(), &config));
	if (recording.whole_cpus || recording.pid)
		scan_all();
}

void sideband_drain_trace(void)
{
	if (!recording.has_started || recording.config.mode == IPT_MODE_SNAPSHOT)
		return;
	is_inside_record = true;
	channels_drain();
	is_inside_record = false;
	/* The call of channels_drain() that has led here must not write the same trace again. */
	for_each_channel(channel)
		channel->unread.size = 0;
}

void sideband_drain(void)
{
	if (is_inside_record)
		return;
	patches_drain();
	take_records();
	if (has_lost_records) {
		has_lost_records = false;
		scan_all();
	}
	modules_tick();
	memory_tick(recording.is_over);
	succeeded(ipt_capture_flush_lines(&recording.capture));
}
