/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Inputs, their parts and their times. Include <iptflow.h>, not this. */
#ifndef IPTFLOW_INPUT_H
#define IPTFLOW_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <iptdev.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * iptflow_error() - Explain the calling thread's last failure
 *
 * Return: One line that names the cause. The thread's next failure overwrites it.
 */
const char *iptflow_error(void);

/* Inputs */

struct iptflow;

/* The bits of iptflow_settings.given. */
#define IPTFLOW_SET_CPU (1U << 0) /* family, model and stepping */
#define IPTFLOW_SET_MTC_PERIOD (1U << 1)
#define IPTFLOW_SET_NOMINAL_RATIO (1U << 2)
#define IPTFLOW_SET_TSC_NUMERATOR (1U << 3)
#define IPTFLOW_SET_TSC_DENOMINATOR (1U << 4)
#define IPTFLOW_SET_TSC_KHZ (1U << 5)
#define IPTFLOW_SET_PERF_CLOCK (1U << 6) /* time_zero, time_mult and time_shift */
#define IPTFLOW_SET_EVENT_TRACE (1U << 7) /* no field: Event Trace was on */

/**
 * struct iptflow_settings - What a raw trace does not say, or what another input says wrongly
 * @size: sizeof(struct iptflow_settings)
 * @given: IPTFLOW_SET_ bits for the fields that replace the input's own values
 * @family: the traced CPU's family, which with @model selects the errata to allow for
 * @model: its model
 * @stepping: its stepping
 * @mtc_period: as in struct ipt_config
 * @nominal_ratio: as in struct ipt_caps
 * @tsc_numerator: as in struct ipt_caps
 * @tsc_denominator: as in struct ipt_caps
 * @tsc_khz: as in struct ipt_caps
 * @time_mult: as in struct perf_event_mmap_page
 * @time_shift: as in struct perf_event_mmap_page
 * @time_zero: as in struct perf_event_mmap_page
 * @cycle_ratio: TSC ticks per cycle to assume where the trace does not give them, or 0
 * @range_count: if not 0, the number of @ranges that replace the input's own
 * @reserved: zero
 * @ranges: the address filters that were in force
 */
struct iptflow_settings {
	uint32_t size;
	uint32_t given;
	uint32_t family;
	uint32_t model;
	uint32_t stepping;
	uint32_t mtc_period;
	uint32_t nominal_ratio;
	uint32_t tsc_numerator;
	uint32_t tsc_denominator;
	uint32_t tsc_khz;
	uint32_t time_mult;
	uint32_t time_shift;
	uint64_t time_zero;
	double cycle_ratio;
	uint32_t range_count;
	uint32_t reserved;
	struct ipt_range ranges[IPT_MAX_RANGES];
};

/**
 * iptflow_open() - Open a capture, a perf.data file, a console log, a raw trace or Arm's snapshot
 * @flow: receives the input, or NULL on failure
 * @path: the folder or file, or "-" for standard input
 * @settings: may be NULL
 *
 * Return: 0; -ENODATA if it holds no trace that can be decoded; -ENOPKG if its trace is CoreSight's and
 * OpenCSD is missing; or another negative errno.
 */
int iptflow_open(struct iptflow **flow, const char *path, const struct iptflow_settings *settings);

/**
 * iptflow_open_span() - Open trace that a live session has just handed out
 * @flow: receives the input, or NULL on failure
 * @span: the trace, as from iptdev_run_end() or iptdev_snapshot(). It is copied.
 * @pid: the traced process, or 0 for the caller. Its code is read from the files that it has
 *	mapped now. Code in anonymous memory gives IPTFLOW_ERROR_NO_CODE.
 * @caps: the session's CPU, for errata and times. May be NULL.
 * @config: the session's configuration, for filters and times. May be NULL.
 *
 * Return: As iptflow_open().
 */
int iptflow_open_span(struct iptflow **flow, const struct iptdev_span *span, pid_t pid,
		      const struct ipt_caps *caps, const struct ipt_config *config);

/**
 * iptflow_save_snapshot() - Stop a session in snapshot mode, and save its history as a capture
 * @session: the session. Its events are consumed, and it can be started again.
 * @tid: the traced thread, or 0 for the caller. The capture names the files that it has mapped
 *	now, so it must not have replaced any code that the history ran.
 * @folder: is created, unless it exists and is empty. Nothing is left there after a failure.
 *
 * Return: 0; -EINVAL if the session has another mode; -EEXIST if the folder holds anything; or
 * another negative errno.
 */
int iptflow_save_snapshot(struct iptdev *session, pid_t tid, const char *folder);

/**
 * iptflow_close() - Free an input, and all threads, code and names that came from it
 * @flow: may be NULL. Its readers must have been closed.
 */
void iptflow_close(struct iptflow *flow);

/* In place of a base: wherever the input maps a file with this build id, or as linked. */
#define IPTFLOW_ANY_BASE UINT64_MAX

/**
 * iptflow_add_elf() - Name an ELF file that holds traced code
 * @flow: an input that has not had a reader yet
 * @path: the file
 * @base: the address of its first page in every process, or IPTFLOW_ANY_BASE
 *
 * For a capture that holds the kernel's code, a vmlinux or a module (.ko) with IPTFLOW_ANY_BASE
 * gives only source lines, since the kernel has patched its bytes.
 *
 * Return: 0; -EINVAL if it needs a base, or the base is no page's address; -ESTALE for a vmlinux
 * or a module that was not the traced kernel's; -EBUSY after the first reader; or another negative
 * errno if the file holds no code.
 */
int iptflow_add_elf(struct iptflow *flow, const char *path, uint64_t base);

enum iptflow_input_kind {
	IPTFLOW_INPUT_RAW,
	IPTFLOW_INPUT_CAPTURE,
	IPTFLOW_INPUT_PERF,
	IPTFLOW_INPUT_LOG,
	IPTFLOW_INPUT_ARM_SNAPSHOT,
};

/**
 * struct iptflow_info - What is known about an input without decoding it
 * @name: its path, for messages
 * @kind: an enum iptflow_input_kind
 * @stream_count: the number of its streams. Most inputs have one for each CPU.
 * @first_tsc: its earliest time, or 0 if it has no times
 * @tsc_khz: the TSC's frequency, or 0 if ticks cannot be given in seconds
 * @has_fine_time: whether time moves often enough to give a call a duration
 * @has_return_addresses: whether each return is known to have its address in the trace, as with
 *	ipt record --no-ret-compression
 * @has_crashes: whether it is of a kind that records crashes, so that iptflow_crashes() lists all
 * @time_step: the ticks from one MTC packet to the next, by which a time can lag; or 0
 * @is_coresight: whether its trace is that of Arm's CoreSight. Its ticks are then the timestamps'.
 */
struct iptflow_info {
	const char *name;
	uint32_t kind;
	uint32_t stream_count;
	uint64_t first_tsc;
	uint32_t tsc_khz;
	bool has_fine_time;
	bool has_return_addresses;
	bool has_crashes;
	uint64_t time_step;
	bool is_coresight;
};

/**
 * iptflow_info() - Describe an input
 * @flow: the input
 *
 * Return: A description that lasts as long as @flow.
 */
const struct iptflow_info *iptflow_info(const struct iptflow *flow);

/**
 * iptflow_next_warning() - Take the next doubt that has come up in opening an input or its code
 * @flow: the input
 *
 * Examples are a CPU whose errata are not known, and uncertain code that has run. Ask again after
 * reading.
 *
 * Return: One line that lasts as long as @flow, or NULL if there are no more.
 */
const char *iptflow_next_warning(struct iptflow *flow);

/**
 * struct iptflow_crash - A signal that has killed a thread, or a crash of the kernel
 * @tsc: its time, or 0
 * @address: the address that a fault could not reach, or 0
 * @pid: the process; 0 for the kernel
 * @tid: the thread; 0 for the kernel
 * @signal: the signal's number on x86 Linux; 0 for the kernel
 * @code: the signal's si_code
 * @cpu: for the kernel, the CPU that crashed
 * @is_panic: for the kernel, whether it began as a panic and not as an oops
 */
struct iptflow_crash {
	uint64_t tsc;
	uint64_t address;
	int32_t pid;
	int32_t tid;
	int32_t signal;
	int32_t code;
	int32_t cpu;
	bool is_panic;
};

/**
 * iptflow_crashes() - List the fatal signals other than SIGKILL, or the crash of a console log
 * @flow: the input
 * @list: receives an array in the order of their recording, which lasts as long as @flow
 *
 * Return: The array's length.
 */
size_t iptflow_crashes(const struct iptflow *flow, const struct iptflow_crash **list);

/* Choosing a part */

/* The bits of iptflow_selection.flags. */
#define IPTFLOW_TIMED (1U << 0) /* give times, which makes decoding slower */
#define IPTFLOW_ONE_CPU (1U << 1)
#define IPTFLOW_ONE_THREAD (1U << 2)
#define IPTFLOW_SWITCHES (1U << 3) /* with IPTFLOW_TIMED, give IPTFLOW_SWITCH_IN and _OUT */

/**
 * struct iptflow_selection - The part of an input to read. All zero but @size selects all of it.
 * @size: sizeof(struct iptflow_selection)
 * @flags: IPTFLOW_TIMED and its neighbours
 * @cpu: with IPTFLOW_ONE_CPU, the CPU whose stream to read
 * @tid: with IPTFLOW_ONE_THREAD, the thread. Gaps that can hide its trace come whoever ran
 *	before them.
 * @from_tsc: the earliest time to read
 * @to_tsc: the latest time to read, or 0 for no limit
 * @last_bytes: if not 0, read only about this much of the trace, at its end
 * @progress: if not NULL, is told on the calling thread of each further part that is done. The
 *	parts add up to iptflow_size().
 * @context: passed to @progress
 */
struct iptflow_selection {
	uint32_t size;
	uint32_t flags;
	int32_t cpu;
	int32_t tid;
	uint64_t from_tsc;
	uint64_t to_tsc;
	uint64_t last_bytes;
	void (*progress)(uint64_t bytes, void *context);
	void *context;
};

/**
 * iptflow_check_selection() - Check that an input has the selected CPU and thread
 * @flow: the input
 * @selection: may be NULL
 *
 * Opening a reader makes the same check.
 *
 * Return: 0; -ENOENT if it lacks one of them; -EINVAL if a thread is selected and this kind of
 * input names none; or another negative errno.
 */
int iptflow_check_selection(struct iptflow *flow, const struct iptflow_selection *selection);

/**
 * iptflow_size() - Count the bytes of trace
 * @flow: the input
 * @selection: only its choice of CPU counts. May be NULL.
 *
 * Return: The size of the selected streams together.
 */
uint64_t iptflow_size(const struct iptflow *flow, const struct iptflow_selection *selection);

/**
 * struct iptflow_verdict - The outcome of iptflow_verify()
 * @blocks: how many blocks of trace have a recorded checksum
 * @damaged: how many of those differ from it
 * @missing: how many are not there
 * @repeated: how many are there more than once
 * @reordered: how many are in the wrong place
 * @errors: how many reports were of an error. The input is as recorded if this is 0.
 */
struct iptflow_verdict {
	uint64_t blocks;
	uint64_t damaged;
	uint64_t missing;
	uint64_t repeated;
	uint64_t reordered;
	uint64_t errors;
};

/**
 * iptflow_verify() - Compare an input with its checksums and its description
 * @flow: the input
 * @selection: its choice of CPU and its progress function count. May be NULL.
 * @report: gets one line for each way in which the input is not as recorded. May be NULL.
 * @context: passed to @report
 * @verdict: receives the totals
 *
 * Readers do not do this, and damaged trace can decode without an error. So call it before you
 * trust what they gave.
 *
 * Return: 0 whatever the verdict, or a negative errno if the input could not be read.
 */
int iptflow_verify(struct iptflow *flow, const struct iptflow_selection *selection,
		   void (*report)(const char *text, void *context), void *context,
		   struct iptflow_verdict *verdict);

/* Time */

/**
 * iptflow_last_tsc() - Find the time at which the trace ends
 * @flow: the input
 * @selection: only its choice of CPU counts. May be NULL.
 * @tsc: receives the time, or 0 if the input has no times
 *
 * Return: 0 or a negative errno.
 */
int iptflow_last_tsc(struct iptflow *flow, const struct iptflow_selection *selection,
		     uint64_t *tsc);

/**
 * iptflow_time_by_instructions() - Have each instruction count as a microsecond, in place of real times
 * @flow: has CoreSight trace, and has not had a reader yet
 *
 * The count runs through all selected streams. This is for drawing a trace that has no times.
 *
 * Return: 0; -ENOTSUP for other trace; or -EBUSY after the first reader.
 */
int iptflow_time_by_instructions(struct iptflow *flow);

/**
 * iptflow_ns() - Convert a time to nanoseconds
 * @flow: an input with a tsc_khz
 * @tsc: the time
 *
 * Return: CLOCK_MONOTONIC for a capture or a span, perf's clock for a perf.data file, and
 * otherwise the time since the TSC was 0.
 */
uint64_t iptflow_ns(const struct iptflow *flow, uint64_t tsc);

/**
 * iptflow_tsc() - Convert nanoseconds to a time
 * @flow: an input with a tsc_khz
 * @ns: as from iptflow_ns()
 *
 * Return: The first tick for which iptflow_ns() gives @ns or more.
 */
uint64_t iptflow_tsc(const struct iptflow *flow, uint64_t ns);

/**
 * struct iptflow_time_text - A time or a duration, written out
 * @text: ends in a NUL
 */
struct iptflow_time_text {
	char text[32];
};

/**
 * iptflow_format_time() - Write out a time
 * @flow: the input
 * @tsc: the time
 *
 * Return: Seconds such as "12.345678901"; ticks if the input has no tsc_khz; "?" for 0.
 */
struct iptflow_time_text iptflow_format_time(const struct iptflow *flow, uint64_t tsc);

/**
 * iptflow_format_duration() - Write out the time that passed between two others
 * @flow: the input
 * @from_tsc: the earlier time
 * @to_tsc: the later time
 *
 * Return: Text such as "3.250 us", or such as "8450 ticks" if the input has no tsc_khz; "?" if
 * either time is 0.
 */
struct iptflow_time_text iptflow_format_duration(const struct iptflow *flow, uint64_t from_tsc,
						 uint64_t to_tsc);

#ifdef __cplusplus
}
#endif

#endif
