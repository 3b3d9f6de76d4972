/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Ranges of executed instructions, and events. Include <iptflow.h>, not this. */
#ifndef IPTFLOW_RANGES_H
#define IPTFLOW_RANGES_H

#include <iptflow/input.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The code that a process had mapped at one place of the trace. It lasts as long as the input. */
struct iptflow_code;

/**
 * struct iptflow_thread - Who ran, and on which stream. It lasts as long as the input.
 * @id: counts threads from 0 up, and is the same on every stream. Where the input names no
 *	thread, each stream stands for one. A later thread with the same @tid has another id, if the
 *	input records that it was made.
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
	 * Something that does not change the flow, such as a power state, at address if that is
	 * not 0. iptflow_describe() interprets cause and value. See also IPTFLOW_NOTE_SILENT_LOOP.
	 */
	IPTFLOW_NOTE,
	/*
	 * The same for a new address space or instruction set. Only IPTFLOW_RANGES and
	 * IPTFLOW_FUNCTION_BLOCKS give this.
	 */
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
	/*
	 * The thread has run unseen before the items that follow: on a CPU that was not recorded or
	 * that IPTFLOW_ONE_CPU leaves out, or in trace that is overwritten or lost. With CoreSight it
	 * only may have, and this also comes where the order of streams is not known.
	 */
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
	/* With IPTFLOW_SWITCHES: the thread gets a CPU. */
	IPTFLOW_SWITCH_IN,
	/* It is about to lose the CPU. The time is that of the CPU's last timing packet for it. */
	IPTFLOW_SWITCH_OUT,
};

/* Why there is a gap, an error or a note. */
enum iptflow_cause {
	/* Gaps: the CPU could not write fast enough; perf or a console dropped trace. */
	IPTFLOW_GAP_OVERFLOW = 0x1000,
	IPTFLOW_GAP_RECORDER,
	/* ipt record --slower-than has left out trace of this thread on purpose, and of no other. */
	IPTFLOW_GAP_LEFT_OUT = 0x102,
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
	/* So many instructions ran from address on, as bytes says. A count has them, but no range. */
	IPTFLOW_ERROR_NO_PATH,
	/* The code at address was replaced at about this time, and either may have run. */
	IPTFLOW_ERROR_REPLACED_CODE,
	/*
	 * A note: the thread is at address in an endless loop which writes no trace, so any number
	 * of its laps may be missing. value is 1 if the loop is a recursion, and otherwise 0.
	 */
	IPTFLOW_NOTE_SILENT_LOOP = 0x3000,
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
 * @bytes: how many were passed over, with IPTFLOW_ERROR_NO_START and _NO_RESTART; or the number of
 *	instructions, with IPTFLOW_ERROR_NO_PATH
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
	/* A range goes on through conditional branches and direct jumps, but not out of its function. */
	IPTFLOW_FUNCTION_RANGES,
	/* As IPTFLOW_RANGES, but a range also ends where its code runs on into another function. */
	IPTFLOW_FUNCTION_BLOCKS,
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

/**
 * struct iptflow_instruction - An instruction
 * @target: where a conditional branch or a direct jump or call leads
 * @size: its bytes, or 0 if no instruction is known
 * @branch: an enum iptflow_branch
 * @text: in Intel's syntax; for Arm, the name of a branch, or else the encoding; or "(unknown)"
 */
struct iptflow_instruction {
	uint64_t target;
	uint8_t size;
	uint8_t branch;
	char text[118];
};

/**
 * iptflow_disassemble() - Describe an instruction
 * @code: the code of the range's batch
 * @address: the instruction
 * @isa: the range's
 *
 * Return: The description.
 */
struct iptflow_instruction iptflow_disassemble(const struct iptflow_code *code, uint64_t address,
					       unsigned int isa);

/**
 * iptflow_copy_code() - Copy the bytes that lay at an address
 * @code: what was mapped
 * @address: the first byte's
 * @bytes: receives them
 * @size: the most to copy
 *
 * Return: How many are known in a row, up to @size.
 */
size_t iptflow_copy_code(const struct iptflow_code *code, uint64_t address, void *bytes,
			 size_t size);

#ifdef __cplusplus
}
#endif

#endif
