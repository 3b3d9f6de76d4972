// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <search.h>

#include "absences.h"
#include "lib/base/array.h"

struct ipt_absence_cursor {
	bool is_selected;
	/* The next event that names a task, or all zero; and the number of the one after it. */
	struct ipt_event event;
	size_t next;
};

struct thread {
	int tid;
	/* That of its latest piece, or NULL. A later thread can have the same tid. */
	const struct iptflow_thread *who;
	bool has_new_program;
	bool has_run_unseen;
	/* Whether an event has named it, and the switch count in the latest such. */
	bool is_named;
	uint16_t switch_count;
};

static int compare_threads(const void *a, const void *b)
{
	const struct thread *left = a, *right = b;

	return (left->tid > right->tid) - (left->tid < right->tid);
}

/* Returns NULL without memory. */
static struct thread *get_thread(struct ipt_absences *absences, int tid)
{
	struct thread **found =
		tfind(&(struct thread){ .tid = tid }, &absences->threads, compare_threads);
	struct thread *thread;

	if (found)
		return *found;
	thread = malloc(sizeof(*thread));
	if (!thread)
		return NULL;
	*thread = (struct thread){ .tid = tid };
	if (tsearch(thread, &absences->threads, compare_threads))
		return thread;
	free(thread);
	return NULL;
}

static void advance(struct ipt_absences *absences, struct ipt_absence_cursor *cursor)
{
	struct ipt_stream *stream = &absences->capture->streams[cursor - absences->streams];

	while (cursor->next < ipt_stream_event_count(stream)) {
		cursor->event = ipt_stream_event(stream, cursor->next++);
		if (ipt_event_names_task(&cursor->event) && cursor->event.task.tid)
			return;
	}
	cursor->event = (struct ipt_event){};
}

/*
 * In a CPU's stream of a perf.data file, an exec lies before the next branch of any thread. Its own
 * thread may have been switched out by then, and can go on in another stream.
 */
static bool has_loose_execs(const struct ipt_capture *capture, const struct ipt_stream *stream)
{
	return capture->kind == INPUT_PERF && stream->cpu >= 0;
}

/*
 * A thread can run unseen on a CPU that was not recorded, or in the overwritten part of a stream.
 * Other captures lose trace only in gaps, which are reported without the help of switch counts.
 */
static bool needs_switch_counts(const struct ipt_capture *capture)
{
	return (capture->flags & IPT_TRACE_SWITCH_COUNTS) &&
	       (capture->lacks_cpus || ipt_capture_is_overwritten(capture));
}

int ipt_absences_open(struct ipt_absences *absences, struct ipt_capture *capture,
		      const struct iptflow_selection *selection)
{
	*absences = (struct ipt_absences){ .capture = capture,
					   .streams = calloc(capture->stream_count + 1,
							     sizeof(*absences->streams)) };
	if (!absences->streams)
		return ipt_fail_memory();
	absences->uses_counts = needs_switch_counts(capture);
	for (size_t n = 0; n < capture->stream_count; n++) {
		struct ipt_absence_cursor *cursor = &absences->streams[n];

		cursor->is_selected = ipt_selects_stream(selection, &capture->streams[n]);
		/* The events of any other stream say nothing that its pieces do not. */
		if (!cursor->is_selected || absences->uses_counts ||
		    has_loose_execs(capture, &capture->streams[n]))
			advance(absences, cursor);
	}
	return 0;
}

/* Returns the stream with the earliest event, if that is no later than @tsc. */
static struct ipt_absence_cursor *first_until(const struct ipt_absences *absences, uint64_t tsc)
{
	struct ipt_absence_cursor *first = NULL;

	for (size_t n = 0; n < absences->capture->stream_count; n++) {
		struct ipt_absence_cursor *cursor = &absences->streams[n];

		if (cursor->event.type && cursor->event.tsc <= tsc &&
		    (!first || cursor->event.tsc < first->event.tsc))
			first = cursor;
	}
	return first;
}

/*
 * A thread's count is one higher in each run than in the run before, and several events can name it
 * in one run. Only switches are compared: a thread that calls exec takes over the tid of its
 * process's main thread, so the count in an exec event can be that of another thread.
 */
static bool has_skipped_a_run(const struct thread *thread, const struct ipt_event *event)
{
	return thread->is_named && event->type == IPT_EVENT_SWITCH &&
	       (uint16_t)(event->cause - thread->switch_count) > 1;
}

static int pass_events(struct ipt_absences *absences, uint64_t tsc)
{
	for (struct ipt_absence_cursor *cursor; (cursor = first_until(absences, tsc));
	     advance(absences, cursor)) {
		struct thread *thread = get_thread(absences, cursor->event.task.tid);

		if (!thread)
			return ipt_fail_memory();
		if (!cursor->is_selected ||
		    (absences->uses_counts && has_skipped_a_run(thread, &cursor->event)))
			thread->has_run_unseen = true;
		if (cursor->event.type == IPT_EVENT_EXEC && cursor->is_selected)
			thread->has_new_program = true;
		thread->is_named = true;
		thread->switch_count = cursor->event.cause;
	}
	return 0;
}

int ipt_absences_check(struct ipt_absences *absences, struct ipt_piece *piece)
{
	int error = pass_events(absences, piece->tsc);
	struct thread *thread;

	if (error || !piece->thread->tid)
		return error;
	thread = get_thread(absences, piece->thread->tid);
	if (!thread)
		return ipt_fail_memory();
	/*
	 * A snapshot's streams reach back unequally far. The thread with which an overwritten one begins
	 * has run there unseen, so it does not go on from where another stream has last shown it.
	 */
	piece->has_migrated = thread->has_run_unseen ||
			      (thread->who && piece->stream->is_overwritten && !piece->start);
	piece->has_migrated &= !thread->who || thread->who->id == piece->thread->id;
	if (has_loose_execs(absences->capture, piece->stream))
		piece->is_exec = thread->has_new_program;
	thread->who = piece->thread;
	thread->has_new_program = false;
	thread->has_run_unseen = false;
	return 0;
}

void ipt_absences_close(struct ipt_absences *absences)
{
	tdestroy(absences->threads, free);
	free(absences->streams);
}
