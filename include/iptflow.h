/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libiptflow: what ran, according to a processor trace. See docs/flow.md.
 *
 * Open an input, then read from it either ranges of executed instructions or calls, and ask
 * for the names and source lines of the addresses in them.
 *
 * Functions that return int give a negative errno on failure, and iptflow_error() then says
 * what went wrong. Loss or damage inside a trace is no failure: it is an item at its place.
 *
 * The library never prints or exits. One thread at a time may use an input and its readers;
 * different inputs are independent. A reader runs threads of its own, so it does not survive
 * fork(). Structs that the caller fills in begin with their size, and only grow.
 *
 * Times are ticks of the traced machine's time-stamp counter (TSC), or 0 where not known.
 */
#ifndef IPTFLOW_H
#define IPTFLOW_H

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
 * iptflow_open() - Open a capture, a perf.data file, a console log or a raw trace
 * @flow: receives the input, or NULL on failure
 * @path: the folder or file, or "-" for standard input
 * @settings: may be NULL
 *
 * Return: 0, -ENODATA if it holds no trace that can be decoded, or another negative errno.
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
 * @time_step: the ticks from one MTC packet to the next, by which a time can lag; or 0
 */
struct iptflow_info {
	const char *name;
	uint32_t kind;
	uint32_t stream_count;
	uint64_t first_tsc;
	uint32_t tsc_khz;
	bool has_fine_time;
	bool has_return_addresses;
	uint64_t time_step;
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

/* Choosing a part */

/* The bits of iptflow_selection.flags. */
#define IPTFLOW_TIMED (1U << 0) /* give times, which makes decoding slower */
#define IPTFLOW_ONE_CPU (1U << 1)
#define IPTFLOW_ONE_THREAD (1U << 2)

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

/* Ranges and events */

/* The code that a process had mapped at one place of the trace. It lasts as long as the input. */
struct iptflow_code;

/**
 * struct iptflow_thread - Who ran, and on which stream. It lasts as long as the input.
 * @id: counts threads from 0 up, and is the same on every stream. Where the input names no
 *	thread, each stream stands for one.
 * @program: differs between processes, and between the programs that one process executes
 * @pid: the process, or 0 if the input does not say
 * @tid: the thread, or 0 if the input does not say
 * @name: the program's name, or ""
 * @stream: the stream's number, below iptflow_info.stream_count
 * @cpu: the stream's CPU, or -1 if it is not one CPU's
 * @stream_name: the stream's name, for messages
 * @thread_name: the last name that the thread had in this program, or else @name
 */
struct iptflow_thread {
	uint32_t id;
	uint32_t program;
	int32_t pid;
	int32_t tid;
	const char *name;
	uint32_t stream;
	int32_t cpu;
	const char *stream_name;
	const char *thread_name;
};

/* What an item tells, and in which of its fields. Skip kinds that you do not know. */
enum iptflow_kind {
	/* count instructions ran, from address to last. Execution went on at next, if not 0. */
	IPTFLOW_RANGE,
	/* value more instructions ran, some perhaps before earlier items. See IPTFLOW_COUNTS. */
	IPTFLOW_COUNT,
	/* Tracing came on at address. */
	IPTFLOW_ENABLE,
	/* The branch that ends the range before turned tracing off. It went to next, if not 0. */
	IPTFLOW_DISABLE,
	/*
	 * An interrupt or a fault came before the instruction at address. Its handler is at next,
	 * or if that is 0, tracing went off.
	 */
	IPTFLOW_INTERRUPT,
	/* A stop range was reached. */
	IPTFLOW_STOP,
	/* The program wrote value into the trace. */
	IPTFLOW_VALUE,
	/* A memory transaction began or was committed, at address if that is not 0. */
	IPTFLOW_TRANSACTION_BEGIN,
	IPTFLOW_TRANSACTION_COMMIT,
	/* One was rolled back. If tracing is on, an IPTFLOW_INTERRUPT leads to its fallback. */
	IPTFLOW_TRANSACTION_ABORT,
	/*
	 * The hardware tells of something that does not change the flow, such as a power state,
	 * at address if that is not 0. iptflow_describe() interprets cause and value.
	 */
	IPTFLOW_NOTE,
	/* The same for a new address space or instruction set. Only IPTFLOW_RANGES gives this. */
	IPTFLOW_STATE,
	/* The thread begins a new program. */
	IPTFLOW_EXEC,
	/* A stream begins with bytes from which decoding cannot start. Nothing is lost by that. */
	IPTFLOW_SKIP,
	/*
	 * Trace is missing at offset, from tsc up to end_tsc, which may be 0. Any thread may have
	 * run in it. The cause is an IPT_GAP_ value or an enum iptflow_cause.
	 */
	IPTFLOW_GAP,
	/* Decoding lost its way at offset, near address. Instructions are missing after this. */
	IPTFLOW_ERROR,
	/* With IPTFLOW_ONE_CPU: the thread has run on another CPU before the items that follow. */
	IPTFLOW_MIGRATION,
	/*
	 * A virtual machine's guest runs, whose code is not decoded. value is the physical address
	 * of its VMCS, or 0 if the trace has not said. This also comes where reading begins inside
	 * such a span. The span ends at an IPTFLOW_GUEST_EXIT, a gap or an error.
	 */
	IPTFLOW_GUEST_ENTRY,
	/* The host runs again: at next, or if that is 0, with tracing off. */
	IPTFLOW_GUEST_EXIT,
	/* A flight recorder was triggered, by the function that runs next or by a signal. */
	IPTFLOW_TRIGGER,
};

/* Why there is a gap or an error. */
enum iptflow_cause {
	/* Gaps: the CPU could not write fast enough; perf or a console dropped trace. */
	IPTFLOW_GAP_OVERFLOW = 0x1000,
	IPTFLOW_GAP_RECORDER,
	/* Errors: no code is known at address; the bytes there are no known instruction. */
	IPTFLOW_ERROR_NO_CODE = 0x2000,
	IPTFLOW_ERROR_BAD_INSTRUCTION,
	/* The trace does not fit the code. */
	IPTFLOW_ERROR_MISMATCH,
	/* The trace is malformed. */
	IPTFLOW_ERROR_BAD_TRACE,
	/*
	 * Some bytes were passed over: up to a place where decoding can start, or up to their end
	 * for want of one. An IPTFLOW_SKIP has one of these causes too.
	 */
	IPTFLOW_ERROR_NO_START,
	IPTFLOW_ERROR_NO_RESTART,
	/* Where execution went depends on what happened before an earlier error. */
	IPTFLOW_ERROR_UNSURE,
	/* Lost trace can hide a VM entry or exit, so this code may be a guest's or the host's. */
	IPTFLOW_ERROR_MAYBE_GUEST,
};

/* The instruction that ends a range. */
enum iptflow_branch {
	IPTFLOW_NO_BRANCH,
	IPTFLOW_CONDITIONAL,
	IPTFLOW_JUMP,
	IPTFLOW_JUMP_INDIRECT,
	IPTFLOW_CALL,
	IPTFLOW_CALL_INDIRECT,
	IPTFLOW_RETURN,
	/* These can change the privilege level: a system call, and the return from one. */
	IPTFLOW_FAR_CALL,
	IPTFLOW_FAR_RETURN,
	IPTFLOW_FAR_JUMP,
};

/**
 * struct iptflow_item - A range of executed instructions, or an event. Unused fields are 0.
 * @address: a range's first instruction, or where an event happened
 * @last: the address of a range's last instruction
 * @value: see enum iptflow_kind
 * @offset: where in its stream a gap, an error or a skip lies
 * @next: where execution went on
 * @end_tsc: when a gap ended
 * @bytes: how many were passed over, with IPTFLOW_ERROR_NO_START and _NO_RESTART
 * @tsc: the time of the event or of the range's end, with IPTFLOW_TIMED. Gaps always have it.
 * @count: the number of instructions in a range
 * @cause: see enum iptflow_kind
 * @kind: an enum iptflow_kind
 * @branch: a range's enum iptflow_branch
 * @last_size: the size of a range's last instruction. A call returns to @last + @last_size.
 * @isa: a range's instruction set, for iptflow_instruction_size()
 */
struct iptflow_item {
	uint64_t address;
	union {
		uint64_t last;
		uint64_t value;
		uint64_t offset;
	};
	union {
		uint64_t next;
		uint64_t end_tsc;
		uint64_t bytes;
	};
	uint64_t tsc;
	union {
		uint32_t count;
		uint32_t cause;
	};
	uint8_t kind;
	uint8_t branch;
	uint8_t last_size;
	uint8_t isa;
};

/**
 * struct iptflow_batch - Items in a row that one thread ran with the same code mapped
 * @thread: who ran
 * @code: what was mapped
 * @items: valid up to the next iptflow_read()
 * @count: their number, which is never 0
 */
struct iptflow_batch {
	const struct iptflow_thread *thread;
	const struct iptflow_code *code;
	const struct iptflow_item *items;
	size_t count;
};

/* How much a reader tells. The less, the faster it is. All give the same instruction count. */
enum iptflow_detail {
	/* Every branch ends a range, so a range's instructions lie in a row. */
	IPTFLOW_RANGES,
	/* A range goes on through conditional branches, so its last can lie anywhere. */
	IPTFLOW_TRANSFERS,
	/* Only IPTFLOW_COUNT, and the kinds from IPTFLOW_EXEC on. */
	IPTFLOW_COUNTS,
};

struct iptflow_reader;

/**
 * iptflow_reader_open() - Begin to decode, on every core that the caller may run on
 * @reader: receives the reader, or NULL on failure
 * @flow: the input
 * @selection: may be NULL
 * @detail: what the reader is to tell
 *
 * Return: 0; -ENOTSUP if the trace was recorded without the outcomes of branches; or an error
 * of iptflow_check_selection().
 */
int iptflow_reader_open(struct iptflow_reader **reader, struct iptflow *flow,
			const struct iptflow_selection *selection, enum iptflow_detail detail);

/**
 * iptflow_read() - Take the next batch
 * @reader: the reader
 * @batch: receives the batch
 *
 * Each thread's items come in the order in which they happened. Streams are merged by time, a
 * few tens of KiB of trace at a time. Memory use does not grow with the trace.
 *
 * Return: 1, 0 at the end, or a negative errno after which the reader can only be closed.
 */
int iptflow_read(struct iptflow_reader *reader, struct iptflow_batch *batch);

/**
 * iptflow_reader_close() - End a reader, whether or not it has reached the end
 * @reader: may be NULL
 */
void iptflow_reader_close(struct iptflow_reader *reader);

/**
 * iptflow_describe() - Put an event into words
 * @flow: the input
 * @code: the code of the event's batch
 * @item: the event
 *
 * Return: One line such as "gap at 1.000100000 of up to 2.410 ms: slow reader", valid up to the
 * next call for @flow. It can hold a file's name, with any bytes.
 */
const char *iptflow_describe(struct iptflow *flow, const struct iptflow_code *code,
			     const struct iptflow_item *item);

/**
 * iptflow_instruction_size() - Measure an instruction, to step through a range
 * @code: the code of the range's batch
 * @address: the instruction
 * @isa: the range's
 *
 * Return: Its size in bytes, or 0 if no instruction is known there.
 */
unsigned int iptflow_instruction_size(const struct iptflow_code *code, uint64_t address,
				      unsigned int isa);

/* Names and lines */

/**
 * struct iptflow_function - A function of one file. It lasts as long as the input.
 * @name: as the programmer wrote it, with C++ and Rust demangled. It can hold any bytes.
 * @symbol: as the linker has it
 * @size: its bytes of code
 */
struct iptflow_function {
	const char *name;
	const char *symbol;
	uint64_t size;
};

/**
 * struct iptflow_place - What lies at an address. Its pointers last as long as the input.
 * @function: NULL if no symbol covers the address. One function always has the same pointer.
 * @function_offset: how far the address lies inside @function
 * @file: the path of the mapped file, a name in brackets, or "" for anonymous memory; NULL if no
 *	mapping is known
 * @file_offset: how far the address lies inside @file
 * @is_uncertain: whether other code or another function may have lain there when it ran, as with
 *	a JIT's code that was replaced. See docs/changing-code.md.
 */
struct iptflow_place {
	const struct iptflow_function *function;
	uint64_t function_offset;
	const char *file;
	uint64_t file_offset;
	bool is_uncertain;
};

/**
 * iptflow_locate() - Find the function and the file at an address
 * @flow: the input
 * @code: the code that was mapped when the address ran
 * @address: the address
 *
 * Recent answers are cached, so it is cheap to ask again.
 *
 * Return: What is known of the place.
 */
struct iptflow_place iptflow_locate(struct iptflow *flow, const struct iptflow_code *code,
				    uint64_t address);

/**
 * iptflow_source() - Find the source line of an address
 * @flow: the input
 * @code: the code that was mapped when the address ran
 * @address: the address
 * @line: receives the line's number
 *
 * Return: The source file's path, which lasts as long as @flow; or NULL if it is not known.
 */
const char *iptflow_source(struct iptflow *flow, const struct iptflow_code *code, uint64_t address,
			   int *line);

/**
 * iptflow_find_range() - Find the addresses of a function in a running process
 * @pid: the process, or 0 for the caller
 * @function: its name as a filter of ipt record takes it, such as "parse#2" or "shop::Till::ring"
 * @file: the mapped file that has it, as a path or as a name up to a dot; NULL for the program
 * @range: receives an IPT_RANGE_FILTER, and is unchanged after a failure
 *
 * An IFUNC means the implementation that the loader chooses. To learn it, this forks a child that
 * loads the file, and reaps it; the caller may see a SIGCHLD.
 *
 * Return: 0; -ENOENT if there is no such process, file or function; -ENOTUNIQ if there are
 * several; -ENOTSUP for an IFUNC whose implementation cannot be learned safely; -ESTALE if the
 * mapped file cannot be opened; or another negative errno.
 */
int iptflow_find_range(pid_t pid, const char *function, const char *file, struct ipt_range *range);

/* Calls. docs/stacks.md has the rules by which they are told from the flow. */

/* What a struct iptflow_call tells. Skip kinds that you do not know. */
enum iptflow_call_kind {
	/* A call begins, and its end is not known yet. */
	IPTFLOW_CALL_BEGINS,
	/* A call ends that an IPTFLOW_CALL_BEGINS has announced. */
	IPTFLOW_CALL_ENDS,
	/* A call with its start and its end. */
	IPTFLOW_CALL_WHOLE,
	/*
	 * The rest are remarks. This one has an event: a gap, error, skip, value, exec, abort,
	 * migration, trigger, or a guest's entry or exit.
	 */
	IPTFLOW_REMARK_EVENT,
	/* A longjmp, an exception or the like has left calls, and goes on at address. */
	IPTFLOW_REMARK_UNWIND,
	/* A return went to address, where the innermost call was not expected to return. */
	IPTFLOW_REMARK_STRAY_RETURN,
	/* The thread has moved to address on another stack, such as a fibre's. */
	IPTFLOW_REMARK_SWITCH,
	/* The thread's next calls have an unknown depth, for a reason that arose at address. */
	IPTFLOW_REMARK_DEPTH_UNKNOWN,
	/* Its next calls have a known depth again. */
	IPTFLOW_REMARK_DEPTH_KNOWN,
};

/* Why a depth is unknown. */
enum iptflow_doubt {
	/* A gap or an error hides calls and returns. */
	IPTFLOW_DOUBT_LOSS,
	/* Execution is in a function whose call the trace does not show. */
	IPTFLOW_DOUBT_UNSEEN_CALLER,
	/* It could have gone on in several calls or stacks, and what follows fits more than one. */
	IPTFLOW_DOUBT_AMBIGUOUS,
	/* Calls had to be forgotten, to bound the use of memory. */
	IPTFLOW_DOUBT_LIMIT,
};

/* The bits of iptflow_call.marks. The first four are known when a call begins. */
#define IPTFLOW_MARK_UNKNOWN_DEPTH (1U << 0) /* its depth may not compare with earlier ones */
#define IPTFLOW_MARK_TAIL (1U << 1) /* its caller jumped to it */
#define IPTFLOW_MARK_ENTRY (1U << 2) /* an interrupt, a signal or untraced code entered it */
#define IPTFLOW_MARK_RESTORED (1U << 3) /* it had returned, and a transaction's abort undid that */
#define IPTFLOW_MARK_UNFINISHED (1U << 4) /* its end is not in the trace, but after end_tsc */
#define IPTFLOW_MARK_UNWOUND (1U << 5) /* it ended without returning */
#define IPTFLOW_MARK_UNSURE_END (1U << 6) /* its end may be too late, or another call's */

/**
 * struct iptflow_call - A call, its start or its end; or a remark between calls
 * @thread: who began the call, or whom the remark is about
 * @code: what was mapped then
 * @address: where the call entered its function, or where the remark applies
 * @start_tsc: when the call began, or the time of the remark
 * @end_tsc: when the call ended; 0 while it has not
 * @untraced: the ticks of an ended call in which its stack was suspended or tracing was off
 * @detail: for a call, a number that grows with each start and pairs it with its end; for
 *	IPTFLOW_REMARK_UNWIND, how many calls were left; for IPTFLOW_REMARK_DEPTH_UNKNOWN, an
 *	enum iptflow_doubt
 * @event: for IPTFLOW_REMARK_EVENT, in place of the five fields before. If it has no time of
 *	its own, it has the thread's latest.
 * @depth: the number of calls around this one on its stack. It counts from where the trace of
 *	the thread, or the stack, begins.
 * @stack: 0 for the thread's own stack. Those of fibres and goroutines count from 1 up, and
 *	keep their number when they move to another thread.
 * @marks: IPTFLOW_MARK_ bits
 * @kind: an enum iptflow_call_kind
 */
struct iptflow_call {
	const struct iptflow_thread *thread;
	const struct iptflow_code *code;

	__extension__ union {
		__extension__ struct {
			uint64_t address;
			uint64_t start_tsc;
			uint64_t end_tsc;
			uint64_t untraced;
			uint64_t detail;
		};
		struct iptflow_item event;
	};
	uint32_t depth;
	uint32_t stack;
	uint16_t marks;
	uint8_t kind;
};

/* How a call reader tells of calls. Remarks come between them in every case. */
enum iptflow_call_order {
	/* Each call as IPTFLOW_CALL_BEGINS, and no ends. This is the fastest. */
	IPTFLOW_STARTS_ONLY,
	/*
	 * Each call as IPTFLOW_CALL_WHOLE, in the order of their starts. One that lasts for over
	 * 524,288 others comes as IPTFLOW_CALL_BEGINS, and as IPTFLOW_CALL_ENDS in its time.
	 */
	IPTFLOW_WHOLE_CALLS,
	/*
	 * Each start and each end as it happens. Calls on one stack nest, except that its outermost
	 * calls end first, as unfinished, when they have to be forgotten.
	 */
	IPTFLOW_STARTS_AND_ENDS,
	/* No calls, and of remarks only IPTFLOW_REMARK_EVENT: for iptflow_calls_slowest(). */
	IPTFLOW_EVENTS_ONLY,
};

/**
 * struct iptflow_call_options - What a call reader is to tell
 * @size: sizeof(struct iptflow_call_options)
 * @order: an enum iptflow_call_order
 * @depth_limit: if not 0, calls this deep or deeper are left out
 * @slowest: how many calls iptflow_calls_slowest() is to rank. It needs IPTFLOW_TIMED.
 */
struct iptflow_call_options {
	uint32_t size;
	uint32_t order;
	uint32_t depth_limit;
	uint32_t slowest;
};

struct iptflow_calls;

/**
 * iptflow_calls_open() - Begin to follow the call stacks of an input
 * @calls: receives the call reader, or NULL on failure
 * @flow: the input
 * @selection: may be NULL. Without IPTFLOW_TIMED, do not rely on the times of calls.
 * @options: NULL for IPTFLOW_WHOLE_CALLS at every depth
 *
 * Return: 0, -EINVAL if the options make no sense, or an error of iptflow_reader_open().
 */
int iptflow_calls_open(struct iptflow_calls **calls, struct iptflow *flow,
		       const struct iptflow_selection *selection,
		       const struct iptflow_call_options *options);

/**
 * iptflow_calls_read() - Take the next calls and remarks
 * @calls: the call reader
 * @list: receives an array that is valid up to the next read
 *
 * Time grows in proportion to the trace at any depth, and memory does not grow with it.
 *
 * Return: The array's length, 0 at the end, or a negative errno after which the reader can
 * only be closed.
 */
int iptflow_calls_read(struct iptflow_calls *calls, const struct iptflow_call **list);

/**
 * iptflow_calls_describe() - Put a remark into words
 * @calls: the call reader
 * @remark: one of its remarks
 *
 * Return: One line such as "3 calls are unwound to main+0x2c", valid up to the next call of this
 * or of iptflow_describe(). It can hold a name, with any bytes.
 */
const char *iptflow_calls_describe(struct iptflow_calls *calls, const struct iptflow_call *remark);

enum iptflow_ranking {
	/*
	 * A call's stall is the longest that it ran without a call or a return; or if that is
	 * more, how much longer it took than is usual for its function.
	 */
	IPTFLOW_STALLS,
	/* Its wait is the longest that it was not traced, without a call or a return. */
	IPTFLOW_WAITS,
};

/**
 * struct iptflow_slow_call - A call in a ranking
 * @ticks: its stall or its wait
 * @call: the call, as IPTFLOW_CALL_WHOLE
 * @caller_code: the code of the call around it, or NULL if none is known
 * @caller_address: the address of that call
 */
struct iptflow_slow_call {
	uint64_t ticks;
	struct iptflow_call call;
	const struct iptflow_code *caller_code;
	uint64_t caller_address;
};

/**
 * iptflow_calls_slowest() - Rank the calls that have ended so far
 * @calls: a call reader with iptflow_call_options.slowest
 * @ranking: what to rank them by
 * @list: receives an array with the slowest first, valid up to the next read
 *
 * Return: The array's length.
 */
size_t iptflow_calls_slowest(struct iptflow_calls *calls, enum iptflow_ranking ranking,
			     const struct iptflow_slow_call **list);

/**
 * iptflow_calls_close() - End a call reader, whether or not it has reached the end
 * @calls: may be NULL
 */
void iptflow_calls_close(struct iptflow_calls *calls);

#ifdef __cplusplus
}
#endif

#endif
