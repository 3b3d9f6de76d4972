/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The state of the stack tracker, and what its parts do to a thread. See tracker.h. */
#ifndef IPT_ANALYSIS_THREAD_H
#define IPT_ANALYSIS_THREAD_H

#include "addresses.h"
#include "suspended.h"

/* Functions that jump to each other in a loop would otherwise nest for ever. */
#define IPT_MOST_TAIL_CALLS 8

/* How a thread is about to reach its next instruction, where that needs a closer look. */
enum ipt_arrival {
	IPT_IN_SEQUENCE,
	/* Nothing is known of what it did before. */
	IPT_FROM_NOWHERE,
	IPT_BY_CALL,
	IPT_BY_FAR_CALL,
	IPT_BY_JUMP,
	IPT_BY_RETURN,
	IPT_BY_FAR_RETURN,
	IPT_BY_ENABLE,
	IPT_BY_VM_EXIT,
	/* It has run code that the decoder does not have. */
	IPT_FROM_UNKNOWN_CODE,
};

/*
 * A stack can be suspended on one CPU and be taken up on another, and the streams are merged only
 * roughly. So a thread that looks for a suspended stack lets the other threads catch up first.
 * It then gets up to three turns, each of which leaves it less choice than the one before. They
 * begin again when another thread has switched, or when more trace has had to be read.
 */
enum ipt_waiting {
	IPT_RUNS,
	IPT_WAITS,
	/* It waits again if another thread may leave a stack first that fits too. */
	IPT_MAY_YIELD,
	/* It waits again only if no stack fits, and another thread may yet leave one. */
	IPT_MAY_TRY,
	/* No other thread can go on, so it must do with what there is. */
	IPT_MUST_GO,
};

/* What the remarks have last said of a thread's depth. */
enum ipt_told {
	IPT_TOLD_KNOWN = 0,
	IPT_TOLD_UNKNOWN = IPT_FRAME_DOUBT,
	/* That it is unknown, and there has been a new reason since. */
	IPT_TOLD_STALE,
};

/**
 * struct ipt_transaction - The innermost frames as they were when a memory transaction began
 * @stack: their stack, or NULL if no transaction is open
 * @level: the level of the first
 * @count: their number
 * @frames: the copies
 */
struct ipt_transaction {
	const struct ipt_stack *stack;
	uint32_t level;
	uint32_t count;
	struct ipt_frame frames[16];
};

/**
 * struct ipt_thread - A thread that the tracker follows
 * @tracker: the tracker
 * @who: the thread, on its latest stream
 * @code: what it has mapped
 * @stack: the stack that it runs on
 * @tsc: its latest time
 * @next_tsc: the next value of its stream's clock; UINT64_MAX if none was in sight, or 0 if it has
 *	not been looked for on this stream
 * @sought_at: @tsc when that was looked for
 * @moved_to: the latest time to which a stack that it took has moved @tsc forward, or 0
 * @moved_from: the time on its own stream then
 * @arrival: an enum ipt_arrival
 * @told: an enum ipt_told
 * @turn: an enum ipt_waiting
 * @next_turn: while it waits, the enum ipt_waiting that it has asked for
 * @latest_branch: the enum iptflow_branch of its latest range
 * @isa: the instruction set of the branch at @from
 * @is_aborting: whether its next interrupt only leads to a transaction's fallback
 * @has_left_by_jump: whether a jump turned tracing off
 * @has_ended_jumper: whether ipt_thread_end_jumper() has ended a call before the pending arrival
 * @has_lost: whether it has ever lost its stack
 * @has_restored: whether it has ever finished a longjmp() or the like
 * @left_for: where the branch that turned tracing off went, or 0
 * @from: the branch of the pending arrival
 * @after: the address after that branch
 * @target: where it leads, or 0 if that is not known yet
 * @resumes_at: while tracing is off, where the thread should go on; or 0
 * @doubt_address: where the latest doubt about its depth arose, or 0
 * @gaps_seen: ipt_tracker.gap_count when it was last checked against the gaps
 * @asked_at: ipt_tracker.switches when it asked for @next_turn
 * @listed_in: the number of the latest list of rivals that it is in
 * @transaction: NULL before its first
 */
struct ipt_thread {
	struct ipt_tracker *tracker;
	const struct iptflow_thread *who;
	const struct iptflow_code *code;
	struct ipt_stack *stack;
	uint64_t tsc;
	uint64_t next_tsc;
	uint64_t sought_at;
	uint64_t moved_to;
	uint64_t moved_from;
	uint8_t arrival;
	uint8_t told;
	uint8_t turn;
	uint8_t next_turn;
	uint8_t latest_branch;
	uint8_t isa;
	bool is_aborting;
	bool has_left_by_jump;
	bool has_ended_jumper;
	bool has_lost;
	bool has_restored;
	uint64_t left_for;
	uint64_t from;
	uint64_t after;
	uint64_t target;
	uint64_t resumes_at;
	uint64_t doubt_address;
	uint64_t gaps_seen;
	uint64_t asked_at;
	uint64_t listed_in;
	struct ipt_transaction *transaction;
};

/**
 * struct ipt_program_view - How much of a program the trace shows
 * @key: the program
 * @gap_count: how many gaps came before its start
 * @has_begun: whether any of its code has been seen to run
 * @is_partial: whether it was first seen midway, or trace of one of its threads is missing
 */
struct ipt_program_view {
	struct ipt_key key;
	uint64_t gap_count;
	bool has_begun;
	bool is_partial;
};

#define IPT_GAPS_KEPT 16

/**
 * struct ipt_tracker - The stack tracker
 * @sink: hears of the calls
 * @feed: the items
 * @chunk: the one that is being taken
 * @sites: what is known about addresses
 * @threads: by iptflow_thread.id, or NULL
 * @thread_room: the length of that array
 * @latest: for each stream, the thread that last ran on it
 * @horizon: the last chunk that is taken before a thread that waits gets its turn
 * @horizon_time: a time before which no later chunk has a range
 * @has_rival: whether another thread of its program waited when the current one got its turn
 * @switches: counts from 1 the turns that have been used
 * @rival_lists: counts the lists of rivals that have been made
 * @stacks_made: the latest stack's number
 * @credit: how many steps looking ahead may still take. Each item that is taken adds to it.
 * @views: a struct ipt_program_view for each program
 * @gap_count: the number of gaps so far
 * @gaps: the latest of them, each at its number modulo the size
 * @unfinished: the marks of a call whose end is not seen. They change once the items have ended.
 * @error: a negative errno once something has failed. The stacks stay consistent even so.
 * @suspended: the stacks that no thread runs on
 */
struct ipt_tracker {
	struct ipt_call_sink *sink;
	struct ipt_feed feed;
	struct ipt_chunk *chunk;
	struct ipt_sites sites;
	struct ipt_thread **threads;
	size_t thread_room;
	struct ipt_thread **latest;
	uint64_t horizon;
	uint64_t horizon_time;
	bool has_rival;
	uint64_t switches;
	uint64_t rival_lists;
	uint32_t stacks_made;
	int64_t credit;
	struct ipt_table views;
	uint64_t gap_count;
	struct iptflow_item gaps[IPT_GAPS_KEPT];
	unsigned int unfinished;
	int error;
	struct ipt_suspended suspended;
};

/**
 * ipt_is_resumed() - Tell whether a thread goes on where the kernel took over from it
 * @resumes_at: the address after its system call, or of the instruction that was interrupted
 * @address: where it goes on. To restart a system call, the kernel steps back by two bytes.
 *
 * Return: false if it does not, or if @resumes_at is 0.
 */
static inline bool ipt_is_resumed(uint64_t resumes_at, uint64_t address)
{
	return resumes_at && (address == resumes_at || address == resumes_at - 2);
}

/**
 * ipt_clock_slack() - Tell by how much the fine clocks of two streams can differ
 * @tracker: the tracker
 *
 * Return: The ticks of two MTC periods, and 4,096 more.
 */
static inline uint64_t ipt_clock_slack(const struct ipt_tracker *tracker)
{
	return 2 * tracker->feed.source->time_step + 4096;
}

/**
 * ipt_is_surely_before() - Compare two times that may come from different streams
 * @tracker: the tracker
 * @first: a time
 * @second: another
 *
 * Return: false if @first is not the earlier one, or if the clocks are too coarse to tell.
 */
static inline bool ipt_is_surely_before(const struct ipt_tracker *tracker, uint64_t first,
					uint64_t second)
{
	return tracker->feed.source->has_fine_time && second > first &&
	       second - first > ipt_clock_slack(tracker);
}

/**
 * ipt_thread_own_time() - Get a time of a thread that no other stream's clock has had a part in
 * @thread: the thread
 *
 * Return: Its latest time. If a stack has moved the clock to that, an earlier one.
 */
static inline uint64_t ipt_thread_own_time(const struct ipt_thread *thread)
{
	return thread->tsc == thread->moved_to ? thread->moved_from : thread->tsc;
}

/**
 * ipt_tracker_thread_of() - Get the thread whose items a chunk has
 * @tracker: the tracker
 * @chunk: the chunk
 *
 * Return: The thread, or NULL if none of its items has been taken yet.
 */
static inline struct ipt_thread *ipt_tracker_thread_of(const struct ipt_tracker *tracker,
						       const struct ipt_chunk *chunk)
{
	return chunk->thread->id < tracker->thread_room ? tracker->threads[chunk->thread->id] :
							  NULL;
}

/**
 * ipt_chunk_is_of_sibling() - Tell whether a chunk has the items of another thread of one program
 * @chunk: the chunk
 * @thread: a thread of that program
 *
 * Return: true if it has.
 */
static inline bool ipt_chunk_is_of_sibling(const struct ipt_chunk *chunk,
					   const struct ipt_thread *thread)
{
	return chunk->thread->id != thread->who->id &&
	       chunk->thread->program == thread->who->program;
}

/**
 * ipt_thread_site() - Look up an address in a thread's program
 * @thread: the thread
 * @address: the address
 *
 * Return: As ipt_sites_find().
 */
static inline struct ipt_site *ipt_thread_site(const struct ipt_thread *thread, uint64_t address)
{
	return ipt_sites_find(&thread->tracker->sites, thread->who->program, thread->code, address);
}

/**
 * ipt_thread_loads_stack_at() - Tell whether a thread loads its stack pointer just before a branch
 * @thread: the thread
 * @branch: the branch's address
 * @isa: its instruction set
 *
 * Return: As ipt_follows_stack_load().
 */
static inline bool ipt_thread_loads_stack_at(const struct ipt_thread *thread, uint64_t branch,
					     unsigned int isa)
{
	return ipt_sites_loads_stack_at(&thread->tracker->sites, thread->who->program, thread->code,
					branch, isa);
}

/**
 * ipt_thread_jumps_off_frame() - Tell whether the pending arrival is a jump with a new stack pointer
 * @thread: the thread
 *
 * Return: true if it is, as from longjmp() or a switch of fibres, whatever their names.
 */
static inline bool ipt_thread_jumps_off_frame(const struct ipt_thread *thread)
{
	return thread->arrival == IPT_BY_JUMP &&
	       ipt_thread_loads_stack_at(thread, thread->from, thread->isa);
}

/**
 * ipt_frame_is_restoring() - Tell whether a frame runs longjmp(), setcontext() or a helper of theirs
 * @frame: the frame
 *
 * Return: true if it does.
 */
static inline bool ipt_frame_is_restoring(const struct ipt_frame *frame)
{
	return frame->role == IPT_ROLE_RESTORE || frame->role == IPT_ROLE_RESTORE_HELPER;
}

/**
 * ipt_frame_move() - Note that a frame runs at another place, without a call
 * @frame: the innermost frame of its stack
 * @site: the place
 */
static inline void ipt_frame_move(struct ipt_frame *frame, const struct ipt_site *site)
{
	frame->low = site->address - site->offset;
	frame->size = site->size;
	if (site->function)
		frame->function = site->function;
}

/**
 * ipt_thread_prepare_push() - The rare half of ipt_thread_push(), for frames with a role
 * @thread: its innermost frame is new, and nobody has heard of it yet
 */
void ipt_thread_prepare_push(struct ipt_thread *thread);

/**
 * ipt_thread_tell_doubt() - Remark on whether the depth of the innermost frame is known
 * @thread: its innermost frame is new, and nobody has heard of it yet
 */
void ipt_thread_tell_doubt(struct ipt_thread *thread);

/**
 * ipt_tracker_check() - Keep an error for the end of the step
 * @tracker: the tracker
 * @error: 0 or a negative errno
 *
 * Return: true if @error is 0.
 */
static inline bool ipt_tracker_check(struct ipt_tracker *tracker, int error)
{
	if (error)
		tracker->error = error;
	return !error;
}

/**
 * ipt_thread_push() - Begin a frame
 * @thread: the thread
 * @site: where the frame begins
 * @kind: how it comes about
 * @return_to: its return address, or 0
 * @flags: IPT_FRAME_HIDDEN and its neighbours
 * @marks: IPTFLOW_MARK_ bits
 */
static __always_inline void ipt_thread_push(struct ipt_thread *thread, const struct ipt_site *site,
					    enum ipt_frame_kind kind, uint64_t return_to,
					    unsigned int flags, unsigned int marks)
{
	struct ipt_call_sink *sink = thread->tracker->sink;
	struct ipt_stack *stack = thread->stack;
	struct ipt_frame *frame, *caller;
	unsigned int doubt;
	bool is_shown;

	if (ipt_stack_level(stack) + 1 == stack->room)
		ipt_tracker_check(thread->tracker, ipt_stack_make_room(stack, sink, thread->tsc));
	if (site->role == IPT_ROLE_THUNK)
		flags |= IPT_FRAME_HIDDEN;
	is_shown = !(flags & IPT_FRAME_HIDDEN);
	if (is_shown)
		ipt_stack_end_run(stack, thread->tsc);
	caller = stack->top++;
	frame = stack->top;
	doubt = caller->flags & IPT_FRAME_DOUBT;
	frame->return_to = return_to;
	frame->low = site->address - site->offset;
	frame->size = site->size;
	frame->inner_depth = caller->inner_depth + is_shown;
	frame->shown = is_shown ? ipt_stack_level(stack) : caller->shown;
	frame->kind = kind;
	frame->role = site->role;
	frame->flags = flags | doubt;
	frame->marks = marks | (doubt ? IPTFLOW_MARK_UNKNOWN_DEPTH : 0);
	frame->function = site->function ?: site->address;
	frame->serial = ++stack->serials;
	frame->thread = thread->who;
	frame->code = thread->code;
	frame->address = site->address;
	frame->start = thread->tsc;
	frame->untraced = stack->untraced;
	frame->longest_run = 0;
	frame->longest_wait = 0;
	frame->ticket = 0;
	frame->inner_stall = 0;
	frame->stack = stack->number;
	frame->unsure_ends = 0;
	if (frame->role | caller->role)
		ipt_thread_prepare_push(thread);
	if (!is_shown)
		return;
	if (doubt != thread->told)
		ipt_thread_tell_doubt(thread);
	sink->begin(sink, stack, frame);
}

/**
 * ipt_thread_return() - End the innermost activation, as by a return. The root stays.
 * @thread: the thread
 */
static inline void ipt_thread_return(struct ipt_thread *thread)
{
	struct ipt_stack *stack = thread->stack;

	for (uint8_t kind = IPT_FRAME_TAIL; kind == IPT_FRAME_TAIL;) {
		kind = stack->top->kind;
		if (kind != IPT_FRAME_ROOT)
			ipt_stack_pop(stack, thread->tracker->sink, thread->tsc, 0);
	}
}

/**
 * ipt_thread_pop_to() - End every frame above a level, now
 * @thread: the thread
 * @level: the frame that is to be the innermost
 * @marks: IPTFLOW_MARK_ bits to add
 *
 * Return: How many of them were not hidden.
 */
uint32_t ipt_thread_pop_to(struct ipt_thread *thread, uint32_t level, unsigned int marks);

/**
 * ipt_thread_find_role() - Look for a function among a thread's few innermost frames
 * @thread: the thread
 * @role: the function's
 *
 * Return: The frame's level, or 0.
 */
static inline uint32_t ipt_thread_find_role(const struct ipt_thread *thread, enum ipt_role role)
{
	return ipt_stack_find_role(thread->stack, ipt_stack_level(thread->stack), role);
}

/**
 * ipt_thread_call() - Follow a call instruction
 * @thread: the thread
 * @target: where it leads
 * @return_to: the address after it
 */
void ipt_thread_call(struct ipt_thread *thread, uint64_t target, uint64_t return_to);

/**
 * ipt_thread_jump() - Follow a jump that stays in its activation: a tail call, or a plain one
 * @thread: the thread
 * @site: where it leads
 */
void ipt_thread_jump(struct ipt_thread *thread, const struct ipt_site *site);

/**
 * ipt_thread_remark() - Make a remark about a thread, now
 * @thread: the thread
 * @kind: the remark's
 * @address: where it applies
 * @detail: as in struct iptflow_call
 */
void ipt_thread_remark(struct ipt_thread *thread, enum iptflow_call_kind kind, uint64_t address,
		       uint64_t detail);

/**
 * ipt_thread_doubt() - Note that the depth is unknown, until the thread has left some frames
 * @thread: the thread. The remark waits for its next call.
 * @level: the outermost of those frames
 * @doubt: the reason
 * @address: where it arose, or 0
 */
void ipt_thread_doubt(struct ipt_thread *thread, uint32_t level, enum iptflow_doubt doubt,
		      uint64_t address);

/**
 * ipt_thread_note_beginning() - Note where a thread's trace begins, if it is its program's first
 * @thread: the thread
 * @is_at_start: whether it begins by entering a function, as a program does
 */
void ipt_thread_note_beginning(const struct ipt_thread *thread, bool is_at_start);

/**
 * ipt_thread_note_partial() - Note that a thread's program is not seen whole
 * @thread: the thread
 */
void ipt_thread_note_partial(const struct ipt_thread *thread);

/**
 * ipt_thread_is_seen_whole() - Tell whether the tracker has seen all calls of a thread's program
 * @thread: the thread
 *
 * Return: false after a loss, and if the program's trace has turned out to begin midway.
 */
bool ipt_thread_is_seen_whole(const struct ipt_thread *thread);

/**
 * ipt_thread_clear() - End all of a thread's frames, and leave it a root of depth 0
 * @thread: the thread
 * @marks: IPTFLOW_MARK_ bits to add
 */
void ipt_thread_clear(struct ipt_thread *thread, unsigned int marks);

/**
 * ipt_thread_switch() - Move a thread to another stack
 * @thread: the thread. Its stack is suspended, or ended if that cannot go on.
 * @stack: a stack that is not suspended, which the thread takes over; or NULL, as from a failed
 *	ipt_stack_new(), to only clear the thread's own
 */
void ipt_thread_switch(struct ipt_thread *thread, struct ipt_stack *stack);

/**
 * ipt_thread_suspend() - Suspend a stack of a thread's program
 * @thread: the thread
 * @stack: a stack that no thread runs on any more. It may be freed.
 */
void ipt_thread_suspend(struct ipt_thread *thread, struct ipt_stack *stack);

/**
 * ipt_tracker_end_stack() - End the calls of a stack at the time when it was left, and free it
 * @tracker: the tracker
 * @stack: a stack that no thread runs on, and that is not among the suspended ones
 * @marks: IPTFLOW_MARK_ bits to add
 */
void ipt_tracker_end_stack(struct ipt_tracker *tracker, struct ipt_stack *stack,
			   unsigned int marks);

/**
 * ipt_tracker_take() - Take a stack out of the suspended ones, and note that where it waited
 * @tracker: the tracker
 * @stack: the stack
 * @resumed_tsc: the time at which a thread goes on with it, or 0
 * @is_unsure: whether it may really go on waiting
 */
void ipt_tracker_take(struct ipt_tracker *tracker, struct ipt_stack *stack, uint64_t resumed_tsc,
		      bool is_unsure);

/**
 * ipt_tracker_forget() - End the calls of a suspended stack as unfinished, and free it
 * @tracker: the tracker
 * @stack: the stack
 */
void ipt_tracker_forget(struct ipt_tracker *tracker, struct ipt_stack *stack);

#endif
