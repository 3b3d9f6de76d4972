/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Calls, by the rules of docs/stacks.md. Include <iptflow.h>, not this. */
#ifndef IPTFLOW_CALLS_H
#define IPTFLOW_CALLS_H

#include <iptflow/names.h>

#ifdef __cplusplus
extern "C" {
#endif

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
	/* With IPTFLOW_WITH_ITEMS: the next range or event, before what it does to the stack. */
	IPTFLOW_REMARK_ITEM,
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
#define IPTFLOW_MARK_STILL_OPEN (1U << 7) /* it is unfinished because reading has ended */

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
 * @event: for IPTFLOW_REMARK_EVENT and _ITEM, in place of the five fields before. If the former
 *	has no time of its own, it has the thread's latest.
 * @from: with any flags, the caller's instruction that led to the call, or 0 if none is known.
 *	An item in code that has no call of its own, such as a thunk or a signal's trampoline, has
 *	the @from and the @marks that such a call would begin with. Other items have 0 in both.
 * @inlined: for the call of an inlined function, which one it is; for an item, that of its call
 * @slot: with any flags, a small number from 1 up that no other open call has, to index an array.
 *	An item has that of the innermost call, or 0 if none is known.
 * @caller: with any flags, the slot of the call around this one, or 0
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
	uint64_t from;
	const struct iptflow_inlined *inlined;
	uint32_t slot;
	uint32_t caller;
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

/* The bits of iptflow_call_options.flags. Any of them makes reading slower. */
enum iptflow_call_flag {
	/* Give IPTFLOW_REMARK_ITEM too. It needs IPTFLOW_STARTS_AND_ENDS, at every depth. */
	IPTFLOW_WITH_ITEMS = 1 << 0,
	/*
	 * Each time that the code of an inlined function runs without a break, that is a call.
	 * Compilers mix such code with its caller's, so these calls outnumber those of the source.
	 */
	IPTFLOW_WITH_INLINED = 1 << 1,
	/*
	 * Also give the calls that began before the selection's from_tsc and are open then. For
	 * that, decoding begins at the start of the trace. Such a call is ranked only by its runs
	 * and waits that end in the selection. It excludes IPTFLOW_WITH_ITEMS.
	 */
	IPTFLOW_WITH_OPEN_CALLS = 1 << 2,
	/* Put off starts and ends so that those of one thread are at least a nanosecond apart. */
	IPTFLOW_WITH_DISTINCT_TIMES = 1 << 3,
	/* Items are as for IPTFLOW_FUNCTION_BLOCKS, as with inlined functions, and so end at each branch. */
	IPTFLOW_WITH_BRANCHES = 1 << 4,
};

/**
 * struct iptflow_call_options - What a call reader is to tell
 * @size: sizeof(struct iptflow_call_options)
 * @order: an enum iptflow_call_order
 * @depth_limit: if not 0, calls this deep or deeper are left out
 * @slowest: how many calls iptflow_calls_slowest() is to rank. It needs IPTFLOW_TIMED.
 * @flags: bits of enum iptflow_call_flag
 */
struct iptflow_call_options {
	uint32_t size;
	uint32_t order;
	uint32_t depth_limit;
	uint32_t slowest;
	uint32_t flags;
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
	/*
	 * Its wait is the longest that it was not traced, without a call or a return. A wait in the
	 * traced kernel counts for the innermost call of user code, if there is one.
	 */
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
 * Calls whose starts the trace lacks are not ranked. If there can be any, iptflow_next_warning()
 * says so after the last read.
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
