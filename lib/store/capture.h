/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Any input in one form, whether it is a capture, a perf.data file, a console log, raw trace or
 * one of Arm's snapshots.
 *
 * An input is a set of streams of trace, and the sideband that decoding needs: who ran where
 * in each stream, and what each process had mapped when. The trace stays in its files.
 */
#ifndef IPTDEV_CAPTURE_H
#define IPTDEV_CAPTURE_H

#include <iptflow.h>

#include "file.h"
#include "lib/dev/maps.h"
#include "lib/etm/unit.h"
#include "lib/image/excerpts.h"
#include "lib/pt/clock.h"
#include "lib/pt/timebase.h"

enum ipt_input_kind { INPUT_RAW, INPUT_CAPTURE, INPUT_PERF, INPUT_LOG, INPUT_ARM_SNAPSHOT };

/* The file by which one of Arm's snapshots is known. */
#define ARM_SNAPSHOT_INDEX "snapshot.ini"

/*
 * perf record --per-thread gives no times. Its execs then have this as their earliest, and only
 * their entry points place them. The time of such a RECORD_EXEC is its number in its stream, from 1.
 */
#define IPT_TIMELESS UINT64_MAX

/**
 * struct ipt_timed_event - A task event of perf's, which has a time but no position yet
 * @event: the event. ipt_capture_place_events() fills in its position.
 * @earliest: the task began to run at some time after this; 0 for the start of the stream; or
 *	IPT_TIMELESS
 * @first_code: for an exec, the number of the RECORD_MAP in whose file the program begins; or 0
 * @entry: the entry point in that mapping, once someone has looked at the file; or 0
 * @is_doubtful: whether the trace around this switch can go to the wrong thread. It is final only
 *	after ipt_capture_place_events().
 */
struct ipt_timed_event {
	struct ipt_event event;
	uint64_t earliest;
	size_t first_code;
	uint64_t entry;
	bool is_doubtful;
};

/**
 * struct ipt_stretch - CoreSight trace that one unit has written without a stop
 * @offset: where it begins in its stream. It ends where the next begins.
 * @since: it ran after this moment. With CoreSight, records have moments in place of times. A
 *	moment is a number that only says what came first.
 * @until: and before this one
 * @pid: the process that it was recorded for, or 0
 * @tid: the thread, or 0. Context ids in the trace come before these.
 * @has_many_threads: whether others have had the CPU too, so that only context ids can tell who ran
 */
struct ipt_stretch {
	uint64_t offset;
	uint64_t since;
	uint64_t until;
	int pid;
	int tid;
	bool has_many_threads;
};

/**
 * struct ipt_stream - The trace of one CPU or one thread
 * @name: for messages
 * @cpu: its CPU, or -1 if it is not one CPU's
 * @pid: the process that runs before the first task event, or 0 if that is not known
 * @tid: the thread that does, or 0
 * @trace: the bytes. An offset in the stream is an offset in this file.
 * @recorded_size: the size that the input gives for @trace, or its real size if it gives none
 * @is_overwritten: whether it is a snapshot whose ring had more trace before its first byte
 * @index: an array of struct ipt_block. Its name is NULL if the input has no checksums.
 * @events: an array of struct ipt_event, in order of position
 * @seams: rising offsets at which trace is missing although no OVF packet says so. None is 0,
 *	and the last can be the size of @trace.
 * @seam_count: their number
 * @entry: if not 0, the offset from which a crash log holds the code that ran
 * @entry_address: the instruction that runs at @entry
 * @timed: task events that are not in @events yet, in order of time
 * @timed_count: their number
 * @unit: with CoreSight, what has written the trace
 * @stretches: with CoreSight, all of the trace, in order
 * @stretch_count: their number
 */
struct ipt_stream {
	char *name;
	int cpu;
	int pid;
	int tid;
	struct ipt_file trace;
	uint64_t recorded_size;
	bool is_overwritten;
	struct ipt_file index;
	struct ipt_file events;
	uint64_t *seams;
	size_t seam_count;
	uint64_t entry;
	uint64_t entry_address;
	struct ipt_timed_event *timed;
	size_t timed_count;
	struct ipt_etm_unit unit;
	struct ipt_stretch *stretches;
	size_t stretch_count;

	/* private: the cache of ipt_stream_event(). */
	struct ipt_window event_window;
	uint8_t event_buffer[1 << 12];
};

enum ipt_record_type {
	RECORD_EXEC,
	RECORD_FORK,
	RECORD_NAME,
	RECORD_MAP,
	RECORD_RANGE,
	/* Only captures have the rest. docs/changing-code.md describes their lines. */
	RECORD_PAGES,
	RECORD_JITDUMP,
	RECORD_PERF_MAP,
	/* From here on, records are about the kernel and not about a process. */
	RECORD_KERNEL_PATCH,
	RECORD_KERNEL_CODE,
	RECORD_KERNEL_REMOVAL,
	RECORD_KERNEL_MODULE,
	RECORD_KERNEL_SECTION,
	RECORD_KERNEL_LOST,
};

/**
 * struct ipt_record - A change to a process. Its texts are never NULL, and the capture owns them.
 * @type: an exec, a fork, a new name, a new executable mapping, a filter's new addresses, or
 *	news of code that is in no file
 * @pid: the process
 * @tid: for a new name, the thread that has it; 0 for the process's first
 * @slot: for a filter, its place in &ipt_range_change.ranges, where its type is one in a file
 * @parent: for a fork, the process whose mappings it inherits. For a name, not 0 if the thread is new.
 * @tsc: when it happened, or 0 if that is not known
 * @mapping: the new mapping. For an exec or a new name, only its path is set, and is the name. For
 *	a filter, its start and end are the filter's. For copied bytes, its offset is in @copy.
 * @build_id: that of the mapped file in hexadecimal, or ""
 * @copy: the path of the input's own copy of the mapped file, or ""
 * @problem: why the recorder could not tell what code was mapped; or, unlike the others, NULL
 * @is_uncertain: whether the memory may have held other bytes than the file or the copy
 */
struct ipt_record {
	enum ipt_record_type type;
	int pid;
	int tid;
	unsigned int slot;
	int parent;
	bool is_uncertain;
	uint64_t tsc;
	struct ipt_mapping mapping;
	char *build_id;
	char *copy;
	char *problem;
};

/**
 * struct ipt_member - A file of a capture, as it was when the recording ended
 * @name: its path inside the capture
 * @size: its bytes
 * @crc32c: their checksum
 */
struct ipt_member {
	char *name;
	uint64_t size;
	uint32_t crc32c;
};

/**
 * struct ipt_range_change - The address filters that were in force from some time on
 * @tsc: that time
 * @ranges: the filters
 * @count: how many of @ranges are in use
 */
struct ipt_range_change {
	uint64_t tsc;
	struct ipt_range ranges[IPT_MAX_RANGES];
	size_t count;
};

/**
 * struct ipt_trigger - A moment at which a flight recorder saved its history
 * @tsc: when
 * @tid: the thread that reached the trigger, or 0 if the recorder got a signal
 */
struct ipt_trigger {
	uint64_t tsc;
	pid_t tid;
};

/**
 * struct ipt_capture - An open input. Numbers are 0 where the input does not give them.
 * @path: its name, for messages
 * @kind: what it was read from
 * @is_coresight: whether its trace is that of Arm's CoreSight, and not Intel PT
 * @has_shared_buffers: if so, whether the moments of stretches fail to say which came first
 * @lacks_cpus: whether it is known to have been recorded on only some of the online CPUs
 * @is_complete: whether the recording ended in order
 * @failure: why it did not; "" or NULL if the input does not say
 * @family: the traced CPU's family
 * @model: its model
 * @stepping: its stepping
 * @flags: the IPT_TRACE_ flags of the recording
 * @clock: how to turn timing packets into TSC values
 * @timebase: how to turn TSC values into nanoseconds
 * @streams: the trace
 * @stream_count: the number of @streams
 * @records: the changes to processes. The types up to RECORD_RANGE are in order of time.
 * @record_count: their number
 * @has_exact_records: whether a task event follows each change of code before the new code runs
 * @triggers: those of a flight recorder, in any order
 * @trigger_count: their number
 * @crashes: as for iptflow_crashes()
 * @crash_count: their number
 * @range_changes: the address filters, in order of time
 * @range_change_count: their number
 * @excerpts: the kernel code and symbols of a crash log
 * @excerpt_count: their number
 * @members: the files of a capture that its indexes do not vouch for
 * @member_count: their number
 * @complaints: a line for each thing that is wrong with the input but did not keep it from opening
 * @complaint_count: their number
 * @harmless_count: how many of the complaints are no error
 * @whole: unless the input is a capture, the one file of which the streams are parts
 * @unpacked: what a perf.data file has in compressed form. Streams can be parts of this too.
 * @split: with CoreSight, the temporary file of which the streams are parts
 */
struct ipt_capture {
	const char *path;
	enum ipt_input_kind kind;
	bool is_coresight;
	bool has_shared_buffers;
	bool lacks_cpus;
	bool is_complete;
	char *failure;

	uint32_t family;
	uint32_t model;
	uint32_t stepping;
	uint32_t flags;
	struct ipt_clock_settings clock;
	struct ipt_timebase timebase;

	struct ipt_stream *streams;
	size_t stream_count;
	struct ipt_record *records;
	size_t record_count;
	bool has_exact_records;
	struct ipt_trigger *triggers;
	size_t trigger_count;
	struct iptflow_crash *crashes;
	size_t crash_count;
	struct ipt_range_change *range_changes;
	size_t range_change_count;
	struct ipt_excerpt *excerpts;
	size_t excerpt_count;
	struct ipt_member *members;
	size_t member_count;
	char **complaints;
	size_t complaint_count;
	size_t harmless_count;

	struct ipt_file whole;
	struct ipt_file unpacked;
	struct ipt_file split;
};

/**
 * ipt_capture_open() - Open an input of any kind, and read all of it but the trace
 * @capture: receives the input. Close it after a failure too.
 * @path: a folder, a file, or "-" for standard input. It must outlive @capture.
 *
 * Return: 0 or a negative errno.
 */
int ipt_capture_open(struct ipt_capture *capture, const char *path);

/**
 * ipt_capture_close() - Close an input's files and free all that it owns
 * @capture: is left all zero
 */
void ipt_capture_close(struct ipt_capture *capture);

/**
 * ipt_capture_place_events() - Give positions to the task events that have only a time
 * @capture: the input
 *
 * This reads all trace of each stream that has timed events, and fills in the stream's events.
 * An OVF during which tasks change becomes an IPT_EVENT_GAP. A second call does nothing.
 *
 * Return: 0 or a negative errno.
 */
int ipt_capture_place_events(struct ipt_capture *capture);

/**
 * ipt_stream_event_count() - Count a stream's events
 * @stream: the stream
 *
 * Return: The number of whole events in its file.
 */
static inline size_t ipt_stream_event_count(const struct ipt_stream *stream)
{
	return stream->events.size / sizeof(struct ipt_event);
}

/**
 * ipt_stream_event() - Read one of a stream's events
 * @stream: the stream
 * @number: below ipt_stream_event_count()
 *
 * Context: One thread at a time for each stream, since reads go through the stream's cache.
 * Return: The event. If it cannot be read it is all zero, and @stream->events.error is set.
 */
struct ipt_event ipt_stream_event(struct ipt_stream *stream, size_t number);

/**
 * ipt_capture_is_overwritten() - Tell whether newer trace has replaced the start of any stream
 * @capture: the input
 *
 * Return: true if so, as in a snapshot of a buffer that has wrapped.
 */
bool ipt_capture_is_overwritten(const struct ipt_capture *capture);

/**
 * ipt_capture_has_whole_thread() - Tell whether a capture shows a thread from its creation on
 * @capture: the input
 * @tid: the thread
 *
 * Context: As ipt_stream_event().
 * Return: true if the thread first runs after a recorded exec of its process, and no stream has been
 * overwritten. It is false for a process's first thread, and for any other kind of input.
 */
bool ipt_capture_has_whole_thread(struct ipt_capture *capture, int tid);

/**
 * ipt_stream_find_event() - Find the first event at or after an offset
 * @stream: the stream
 * @offset: an offset in its trace
 *
 * Context: As ipt_stream_event().
 * Return: The event's number, or ipt_stream_event_count() if there is none.
 */
size_t ipt_stream_find_event(struct ipt_stream *stream, uint64_t offset);

/**
 * ipt_stream_next_seam() - Find where the unbroken trace around an offset ends
 * @stream: the stream
 * @offset: an offset in its trace
 *
 * Return: The first seam after @offset, or the size of the trace.
 */
uint64_t ipt_stream_next_seam(const struct ipt_stream *stream, uint64_t offset);

/**
 * ipt_stream_is_timeless() - Tell whether a stream's task events are execs without times
 * @stream: the stream
 *
 * Return: true if they are. ipt_capture_place_events() then places all of them or none.
 */
static inline bool ipt_stream_is_timeless(const struct ipt_stream *stream)
{
	return stream->timed_count && stream->timed->earliest == IPT_TIMELESS;
}

/**
 * ipt_stream_ends_in_seam() - Tell whether trace is missing after a stream's last byte
 * @stream: the stream
 *
 * Return: true if its last seam lies there.
 */
static inline bool ipt_stream_ends_in_seam(const struct ipt_stream *stream)
{
	return stream->seam_count && stream->seams[stream->seam_count - 1] == stream->trace.size;
}

/**
 * ipt_event_names_task() - Tell whether an event says which thread runs from its position on
 * @event: the event
 *
 * Return: true for a switch or an exec.
 */
static inline bool ipt_event_names_task(const struct ipt_event *event)
{
	return event->type == IPT_EVENT_SWITCH || event->type == IPT_EVENT_EXEC;
}

/**
 * ipt_capture_gap_name() - Put the cause of a stream's gap event into words
 * @cause: an IPT_GAP_ value, or one of the CAPTURE_GAP_ values that only captures have
 *
 * Return: A constant text such as "slow reader". It is never NULL.
 */
const char *ipt_capture_gap_name(unsigned int cause);

/**
 * ipt_capture_check_member() - Compare one of a capture's files with its size and checksum
 * @capture: the input
 * @member: one of its members
 *
 * Return: 0, or a negative errno with a message that says how the file differs.
 */
int ipt_capture_check_member(const struct ipt_capture *capture, const struct ipt_member *member);

/* The rest is for the readers of each kind of input, in this folder. */

/**
 * ipt_capture_read_folder() - Fill in an input from the capture folder at its path
 * @capture: as ipt_capture_open() has prepared it
 *
 * Return: 0 or a negative errno.
 */
int ipt_capture_read_folder(struct ipt_capture *capture);

/**
 * ipt_capture_read_perf() - Fill in an input from a perf.data file
 * @capture: as ipt_capture_open() has prepared it, with the file in @capture->whole
 *
 * Return: 0; -ENOTSUP if the file has neither Intel PT nor CoreSight trace; or another negative errno.
 */
int ipt_capture_read_perf(struct ipt_capture *capture);

/**
 * ipt_capture_read_log() - Fill in an input from the last crash log in a console's output
 * @capture: as ipt_capture_open() has prepared it, with the text in @capture->whole. That is
 *	replaced by a temporary file of the decoded bytes.
 *
 * Return: 0 or a negative errno.
 */
int ipt_capture_read_log(struct ipt_capture *capture);

/**
 * ipt_capture_read_arm_snapshot() - Fill in an input from Arm's snapshot
 * @capture: as ipt_capture_open() has prepared it
 * @is_index: whether its path is that of the snapshot's index, and not of the folder
 *
 * Return: 0; -ENOTSUP if it has another kind of trace than ETMv4 and ETE; or another negative errno.
 */
int ipt_capture_read_arm_snapshot(struct ipt_capture *capture, bool is_index);

/**
 * ipt_is_beside_arm_snapshot() - Tell whether a file lies in the folder of Arm's snapshot
 * @path: the file
 *
 * Return: Whether that folder has an ARM_SNAPSHOT_INDEX.
 */
bool ipt_is_beside_arm_snapshot(const char *path);

/**
 * ipt_arm_snapshot_pid() - Get the process whose mappings are a core's memory in Arm's snapshot
 * @core: the core's number, which is the CPU of its streams
 *
 * Return: The process.
 */
static inline int ipt_arm_snapshot_pid(int core)
{
	return core + 1;
}

/**
 * ipt_stream_add_seam() - Note that trace is missing at an offset of a stream
 * @stream: the stream. Its seams are in order only if they are added in order.
 * @offset: the offset. For 0 nothing is done, since nothing comes before it.
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_stream_add_seam(struct ipt_stream *stream, uint64_t offset);

/**
 * ipt_capture_add_stream() - Append an empty stream to an input that is being read
 * @capture: the input. Its earlier streams may move.
 * @cpu: the stream's CPU, or -1
 * @format: its name, as for printf()
 * @...: the arguments of @format
 *
 * Return: The stream, or NULL without memory.
 */
struct ipt_stream *ipt_capture_add_stream(struct ipt_capture *capture, int cpu, const char *format,
					  ...) __attribute__((format(printf, 3, 4)));

/**
 * ipt_capture_add_record() - Append a change to a process to an input that is being read
 * @capture: the input, which takes over the record's texts even on failure
 * @record: a NULL among its texts counts as an allocation that failed
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_capture_add_record(struct ipt_capture *capture, struct ipt_record record);

/**
 * ipt_capture_complain() - Note a fault of an input that does not keep it from opening
 * @capture: the input
 * @format: one line, as for printf()
 * @...: the arguments of @format
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_capture_complain(struct ipt_capture *capture, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
