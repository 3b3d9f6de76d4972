/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One call stack: a thread's, a fibre's or a goroutine's.
 *
 * A frame's level is its index. Level 0 is the root, which stands for whatever ran when the
 * stack was first seen. A frame that a tail call made shares its return address with the frame
 * under it. A real frame and the tail frames on it are one activation: one frame of the machine.
 */
#ifndef IPT_ANALYSIS_STACK_H
#define IPT_ANALYSIS_STACK_H

#include "sites.h"

/* How a frame came about. */
enum ipt_frame_kind {
	IPT_FRAME_ROOT,
	IPT_FRAME_CALL,
	IPT_FRAME_TAIL,
	/* A system call or an interrupt, with the handler traced. */
	IPT_FRAME_FAR,
	/* Tracing went off, and came on elsewhere than where the thread was to go on. */
	IPT_FRAME_SUSPENDED,
	/* A function that was entered from untraced code, so that it may return anywhere. */
	IPT_FRAME_ENTRY,
	/* Any number of calls whose starts the trace does not show. */
	IPT_FRAME_UNSEEN,
};

/* The bits of ipt_frame.flags. */
#define IPT_FRAME_HIDDEN (1U << 0) /* it is not reported, and adds nothing to the depth */
#define IPT_FRAME_DOUBT (1U << 1) /* the depth of its callees is unknown */
#define IPT_FRAME_LOCAL (1U << 2) /* it is a call within a function, as in a retpoline */
#define IPT_FRAME_HAS_CALLED (1U << 3) /* it has made a call */
#define IPT_FRAME_HAS_JUMPED (1U << 4) /* it has made an indirect jump that may be a tail call */

/**
 * struct ipt_frame - A call that has not ended
 * @return_to: its return address, or 0 if that is not known
 * @low: the start of the symbol in which it runs now
 * @size: that symbol's size, or 0 without one
 * @inner_depth: the depth of its callees
 * @shown: the level of the nearest frame at or under this one that is not hidden, or 0
 * @kind: an enum ipt_frame_kind
 * @role: an enum ipt_role
 * @flags: IPT_FRAME_HIDDEN and its neighbours
 * @marks: IPTFLOW_MARK_ bits
 * @function: as in struct ipt_site; or without a symbol, the address at which it was entered
 * @serial: differs from that of every other frame that the stack has had
 * @thread: who began it
 * @code: what was mapped then
 * @address: where it entered its function
 * @start: when it began
 * @untraced: the stack's @untraced then
 * @longest_run: its most traced time between two calls or returns
 * @longest_wait: its most untraced time between two calls or returns
 * @ticket: the sink's own, and 0 at first
 * @inner_stall: likewise
 * @stack: the number of the stack on which it began
 * @unsure_ends: so many frames, from this one outwards, end with IPTFLOW_MARK_UNSURE_END
 */
struct ipt_frame {
	uint64_t return_to;
	uint64_t low;
	uint32_t size;
	uint32_t inner_depth;
	uint32_t shown;
	uint8_t kind;
	uint8_t role;
	uint8_t flags;
	uint8_t marks;
	uint64_t function;
	uint64_t serial;
	const struct iptflow_thread *thread;
	const struct iptflow_code *code;
	uint64_t address;
	uint64_t start;
	uint64_t untraced;
	uint64_t longest_run;
	uint64_t longest_wait;
	uint64_t ticket;
	uint64_t inner_stall;
	uint32_t stack;
	uint32_t unsure_ends;
};

/**
 * struct ipt_save - A place that setjmp() or the like has saved
 * @address: where that returned to
 * @serial: the frame that called it
 * @level: that frame's level
 */
struct ipt_save {
	uint64_t address;
	uint64_t serial;
	uint32_t level;
};

/**
 * struct ipt_wait - A way in which a suspended stack can go on. It belongs to suspended.c.
 * @stack: the stack
 * @level: the frame that would run
 * @group: the waits that look the same, or NULL if this one is not in use
 * @older: the one before it in @group
 * @newer: the one after it
 */
struct ipt_wait {
	struct ipt_stack *stack;
	uint32_t level;
	struct ipt_wait_group *group;
	struct ipt_wait *older;
	struct ipt_wait *newer;
};

/**
 * struct ipt_stack - A call stack
 * @frames: by level
 * @top: the innermost of them
 * @room: how many fit
 * @number: as iptflow_call.stack
 * @serials: the latest frame's serial
 * @untraced: the ticks for which it has been suspended or not traced
 * @off_since: since when that has been so, or 0
 * @on_since: when its latest such time ended, or 0
 * @run_start: the time of its latest call or return
 * @untraced_before_run: @untraced at that time
 * @doubt: an enum iptflow_doubt, for the frames with IPT_FRAME_DOUBT
 * @is_cut: whether its outermost frames were forgotten to save memory
 * @is_guess: whether a thread has gone to it by a guess, so that its frames may be another's
 * @saves: the places that its frames have saved, outermost first. The last can be stale.
 * @save_count: their number
 * @unwinder: the level of the latest frame with IPT_ROLE_UNWINDER. It can be stale.
 * @steps: how many steps that unwinder has made in its latest walk. See unwinder.h.
 * @walker: the serial of the frame that makes that walk
 * @has_cursor: whether the walk began by setting up a cursor
 * @index: finds frames by their return address and by their function
 * @waits: while it is suspended: by a return from its innermost call, and by its latest save
 * @program: while it is suspended, whose it is
 * @older: the stack that was suspended before it
 * @newer: the one after it
 */
struct ipt_stack {
	struct ipt_frame *frames;
	struct ipt_frame *top;
	uint32_t room;
	uint32_t number;
	uint64_t serials;
	uint64_t untraced;
	uint64_t off_since;
	uint64_t on_since;
	uint64_t run_start;
	uint64_t untraced_before_run;
	uint8_t doubt;
	bool is_cut;
	bool is_guess;
	struct ipt_save *saves;
	size_t save_count;
	uint32_t unwinder;
	uint32_t steps;
	uint64_t walker;
	bool has_cursor;
	struct ipt_stack_index *index;
	struct ipt_wait waits[2];
	uint32_t program;
	struct ipt_stack *older;
	struct ipt_stack *newer;
};

struct ipt_thread;

/**
 * struct ipt_call_sink - Who hears of the frames that are not hidden
 * @begin: a call has begun
 * @end: one ends at @tsc, with its final marks. @caller is NULL if it is the outermost.
 * @remark: gets a remark
 * @item: NULL, or gets each item before it changes the time or the stack of its thread
 * @skim: NULL, or may take items from @item up to @end in the tracker's place, and returns the
 *	first that it leaves. The thread has no pending arrival, and must end up as the tracker would
 *	leave it, but for the serials of its frames, and any times that the sink does not use.
 * @next: if it stands in for another sink, that one
 */
struct ipt_call_sink {
	void (*begin)(struct ipt_call_sink *sink, const struct ipt_stack *stack,
		      struct ipt_frame *frame);
	void (*end)(struct ipt_call_sink *sink, const struct ipt_stack *stack,
		    const struct ipt_frame *frame, struct ipt_frame *caller, uint64_t tsc);
	void (*remark)(struct ipt_call_sink *sink, const struct iptflow_call *remark);
	void (*item)(struct ipt_call_sink *sink, const struct ipt_thread *thread,
		     const struct iptflow_item *item);
	const struct iptflow_item *(*skim)(struct ipt_call_sink *sink, struct ipt_thread *thread,
					   const struct iptflow_item *item,
					   const struct iptflow_item *end);
	struct ipt_call_sink *next;
};

/* In place of a level: there is no such frame. */
#define IPT_NO_LEVEL UINT32_MAX

/**
 * ipt_stack_level() - Give the level of the innermost frame
 * @stack: the stack
 *
 * Return: 0 if it has only its root.
 */
static inline uint32_t ipt_stack_level(const struct ipt_stack *stack)
{
	return stack->top - stack->frames;
}

/**
 * ipt_frame_add_unsure_ends() - Note that some calls may end elsewhere than they seem to
 * @frame: the innermost of them. It hands the note on to its caller when it ends.
 * @count: their number
 */
static inline void ipt_frame_add_unsure_ends(struct ipt_frame *frame, uint32_t count)
{
	if (count > frame->unsure_ends)
		frame->unsure_ends = count;
}

/**
 * ipt_stack_mix_up() - Note that the open calls of a stack may be another stack's
 * @stack: the stack
 */
static inline void ipt_stack_mix_up(struct ipt_stack *stack)
{
	ipt_frame_add_unsure_ends(stack->top, ipt_stack_level(stack));
}

/**
 * ipt_stack_real() - Give the level of the real frame of an activation
 * @stack: the stack
 * @level: any frame of the activation
 *
 * Return: The nearest level at or under @level that is no tail frame.
 */
static inline uint32_t ipt_stack_real(const struct ipt_stack *stack, uint32_t level)
{
	while (stack->frames[level].kind == IPT_FRAME_TAIL)
		level--;
	return level;
}

/**
 * ipt_stack_find_role() - Look for a function in a frame and the few under it
 * @stack: the stack
 * @level: the frame's
 * @role: the function's enum ipt_role
 *
 * Return: The level of the innermost of them that has @role, or 0.
 */
uint32_t ipt_stack_find_role(const struct ipt_stack *stack, uint32_t level, uint8_t role);

/**
 * ipt_stack_end_wait() - Add the time for which a stack has been suspended or not traced, if it has
 * @stack: the stack
 * @tsc: the time now, at which it is traced again
 */
static inline void ipt_stack_end_wait(struct ipt_stack *stack, uint64_t tsc)
{
	if (!stack->off_since)
		return;
	stack->untraced += tsc - stack->off_since;
	stack->off_since = 0;
	stack->on_since = tsc;
}

/**
 * ipt_stack_end_run() - Charge the time since the latest call or return to the innermost call
 * @stack: the stack
 * @tsc: the time now
 */
static inline void ipt_stack_end_run(struct ipt_stack *stack, uint64_t tsc)
{
	uint64_t wait = stack->untraced - stack->untraced_before_run;
	uint64_t run = tsc - stack->run_start;
	struct ipt_frame *frame;

	if (!run)
		return;
	frame = &stack->frames[stack->top->shown];
	if (stack->run_start && run > wait && run - wait > frame->longest_run)
		frame->longest_run = run - wait;
	if (stack->run_start && wait > frame->longest_wait)
		frame->longest_wait = wait;
	stack->run_start = tsc;
	stack->untraced_before_run = stack->untraced;
}

/**
 * ipt_stack_pop() - End the innermost frame, which must not be the root
 * @stack: the stack
 * @sink: hears of it
 * @tsc: the time now
 * @marks: IPTFLOW_MARK_ bits to add
 */
static inline void ipt_stack_pop(struct ipt_stack *stack, struct ipt_call_sink *sink, uint64_t tsc,
				 unsigned int marks)
{
	struct ipt_frame *frame = stack->top;

	if (frame->unsure_ends) {
		marks |= IPTFLOW_MARK_UNSURE_END;
		ipt_frame_add_unsure_ends(frame - 1, frame->unsure_ends - 1);
	}
	if (sink->end && !(frame->flags & IPT_FRAME_HIDDEN)) {
		uint32_t caller = frame[-1].shown;

		ipt_stack_end_run(stack, tsc);
		frame->marks |= marks;
		sink->end(sink, stack, frame, caller ? &stack->frames[caller] : NULL, tsc);
	}
	stack->top--;
}

/**
 * ipt_stack_pop_to() - End every frame above a level
 * @stack: the stack
 * @sink: hears of them
 * @tsc: the time now
 * @level: the frame that is to be the innermost
 * @marks: IPTFLOW_MARK_ bits to add
 *
 * Those under an IPT_FRAME_UNSEEN get an unsure end, since the thread may have left them before.
 *
 * Return: How many of them were not hidden.
 */
uint32_t ipt_stack_pop_to(struct ipt_stack *stack, struct ipt_call_sink *sink, uint64_t tsc,
			  uint32_t level, unsigned int marks);

/**
 * ipt_stack_new() - Make a stack that has only its root
 * @number: as iptflow_call.stack
 *
 * Return: The stack, or NULL without memory.
 */
struct ipt_stack *ipt_stack_new(uint32_t number);

/**
 * ipt_stack_free() - Free a stack, without ending its frames
 * @stack: may be NULL
 */
void ipt_stack_free(struct ipt_stack *stack);

/**
 * ipt_stack_make_room() - Make room for another frame in a full stack
 * @stack: the stack
 * @sink: hears of the frames that are forgotten, if the stack cannot grow
 * @tsc: the time now
 *
 * This moves the frames, and can change their levels.
 *
 * Return: 0; or -ENOMEM if frames have been forgotten for that reason. There is room in both cases.
 */
int ipt_stack_make_room(struct ipt_stack *stack, struct ipt_call_sink *sink, uint64_t tsc);

/**
 * ipt_stack_shrink() - Give back the memory that a stack does not need now
 * @stack: a stack that is not suspended. Its frames move.
 */
void ipt_stack_shrink(struct ipt_stack *stack);

/**
 * ipt_stack_cut() - Forget the outermost frames. The others keep their depths.
 * @stack: the stack
 * @sink: hears of them as unfinished
 * @tsc: the time now
 * @level: the innermost frame to forget, which becomes the root
 */
void ipt_stack_cut(struct ipt_stack *stack, struct ipt_call_sink *sink, uint64_t tsc,
		   uint32_t level);

/**
 * ipt_stack_split() - Move the innermost frames to a stack of their own
 * @stack: the stack
 * @level: the innermost frame that stays. It jumped to the first function of the other stack.
 * @number: as iptflow_call.stack
 *
 * Return: The other stack, or NULL without memory.
 */
struct ipt_stack *ipt_stack_split(struct ipt_stack *stack, uint32_t level, uint32_t number);

/**
 * ipt_stack_doubt() - Note that it is unknown which of some frames the thread is in
 * @stack: the stack
 * @level: the outermost of them. The innermost is the stack's.
 * @doubt: the reason. With IPTFLOW_DOUBT_AMBIGUOUS, the ends of those frames are unsure too.
 */
void ipt_stack_doubt(struct ipt_stack *stack, uint32_t level, enum iptflow_doubt doubt);

/**
 * ipt_stack_save() - Note that the innermost activation saves its caller's place
 * @stack: the stack
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_stack_save(struct ipt_stack *stack);

/**
 * ipt_stack_prune_saves() - Drop the saves of frames that have ended
 * @stack: the stack
 */
void ipt_stack_prune_saves(struct ipt_stack *stack);

/* What frames can be looked up by. Only real frames are found by their return address. */
enum ipt_stack_key { IPT_KEY_RETURN, IPT_KEY_FUNCTION };

/**
 * ipt_stack_index() - Bring the index up to date, for the functions after this one
 * @stack: the stack
 *
 * Calls and returns leave the index alone, and this catches up with them. So it takes constant
 * time for each of them, and none in code that never needs it.
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_stack_index(struct ipt_stack *stack);

/**
 * ipt_stack_find() - Find the next frame outwards that has a value
 * @stack: a stack whose index is up to date
 * @key: which value
 * @value: the value
 * @after: the level that the last search for the same gave, or IPT_NO_LEVEL to begin
 *
 * Return: The frame's level, or IPT_NO_LEVEL.
 */
uint32_t ipt_stack_find(const struct ipt_stack *stack, enum ipt_stack_key key, uint64_t value,
			uint32_t after);

/**
 * ipt_stack_recursion_start() - Find the outermost frame of the recursion that a frame is in
 * @stack: a stack whose index is up to date
 * @level: the frame
 *
 * A frame is in a recursion with its caller if a frame further in has the same return address, or
 * had at an earlier search. A return from either of those two looks the same.
 *
 * Return: The level, which is @level itself outside a recursion.
 */
uint32_t ipt_stack_recursion_start(struct ipt_stack *stack, uint32_t level);

/**
 * ipt_stack_shape() - Hash the depths and return addresses of a frame and all under it
 * @stack: a stack whose index is up to date
 * @level: the frame
 *
 * Return: A value that is the same for stacks that no later return could tell apart.
 */
uint64_t ipt_stack_shape(const struct ipt_stack *stack, uint32_t level);

#endif
