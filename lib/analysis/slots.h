/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The records that details.c keeps of open calls, real and inlined, each in a numbered slot.
 *
 * A slot tells the queue of its call's start and end. It holds the start back while the call lies
 * before the window, and spaces the times out if they have to be distinct.
 */
#ifndef IPT_ANALYSIS_SLOTS_H
#define IPT_ANALYSIS_SLOTS_H

#include "lib/base/array.h"
#include "queue.h"

/**
 * struct ipt_slot - An open call. A real one's frame has the slot's number as its ticket.
 * @call: what the queue is told
 * @serial: grows with each call, and is 0 in a free slot
 * @innermost: for a real call, the slot of the innermost inlined call in it, or else its own
 * @inlined_count: how many inlined calls there are among this one and those around it
 * @position: for a real call, its latest instruction
 * @untraced: its stack's untraced time when it began
 * @told_tsc: the latest time that has been given to its start or to the end of a callee
 * @run_in_window: the longest of its runs that end in the window
 * @is_told: whether the queue has its start
 * @link: the next free slot; or while starts that were held back are told, the callee
 * @frame: for the rankings, which know only frames
 */
struct ipt_slot {
	struct iptflow_call call;
	uint64_t serial;
	uint32_t innermost;
	uint32_t inlined_count;
	uint64_t position;
	uint64_t untraced;
	uint64_t told_tsc;
	uint64_t run_in_window;
	bool is_told;
	uint32_t link;
	struct ipt_frame frame;
};

/**
 * struct ipt_slot_thread - What is kept of a thread beside its calls
 * @position: its latest instruction outside of thunks, or 0 after a loss
 * @told_tsc: the latest time that has been given to a start or an end in it
 * @early_doubt: the remark that its depth is unknown, if that came before the window. It is told
 *	before the first call that has that mark.
 * @runs_after_window: whether the trace after the window has instructions of it
 */
struct ipt_slot_thread {
	uint64_t position;
	uint64_t told_tsc;
	struct iptflow_call early_doubt;
	bool runs_after_window;
};

/**
 * struct ipt_slots - The open calls of all threads
 * @queue: gets the calls, and any error
 * @flow: the input
 * @selection: what the reader's caller has chosen
 * @from_tsc: nothing is told that is over before this time
 * @has_read_after_window: whether the threads know if they run after the window
 * @spacing: the least time between two starts or ends
 * @list: by number. Slot 0 stands for no call. It is also what any call gets without memory.
 * @count: its length
 * @first_free: a free slot, or 0
 * @serials: the latest slot's serial
 * @threads: by their ids
 * @thread_count: their number
 */
struct ipt_slots {
	struct ipt_call_queue *queue;
	struct iptflow *flow;
	struct iptflow_selection selection;
	uint64_t from_tsc;
	bool has_read_after_window;
	uint64_t spacing;
	struct ipt_slot *list;
	size_t count;
	uint32_t first_free;
	uint64_t serials;
	struct ipt_slot_thread *threads;
	size_t thread_count;
};

/**
 * ipt_slots_init() - Set up slots with no open call
 * @slots: needs ipt_slots_free() afterwards, even after a failure
 * @queue: gets the calls, and any error
 * @flow: the input
 * @selection: what the reader's caller has chosen
 * @flags: bits of enum iptflow_call_flag
 *
 * Return: false without memory.
 */
bool ipt_slots_init(struct ipt_slots *slots, struct ipt_call_queue *queue, struct iptflow *flow,
		    const struct iptflow_selection *selection, uint32_t flags);

/**
 * ipt_slots_thread() - Get the record of a thread, and add it if it is new
 * @slots: the slots. The records of other threads can move.
 * @who: the thread
 *
 * Return: The record. Without memory it is another thread's, and the queue has an error.
 */
static inline struct ipt_slot_thread *ipt_slots_thread(struct ipt_slots *slots,
						       const struct iptflow_thread *who)
{
	struct ipt_slot_thread *thread = IPT_ELEMENT(slots->threads, slots->thread_count, who->id);

	if (!thread)
		slots->queue->error = ipt_fail_memory();
	return thread ?: slots->threads;
}

/**
 * ipt_slots_open() - Begin a call
 * @slots: the slots, which can move
 * @stack: the call's stack
 * @call: has its caller's slot, and the depth that real calls give it
 * @function: what identifies its function in the rankings
 *
 * Return: The call's slot; or 0 without memory, and then the queue has an error.
 */
uint32_t ipt_slots_open(struct ipt_slots *slots, const struct ipt_stack *stack,
			const struct iptflow_call *call, uint64_t function);

/**
 * ipt_slots_close() - End a call, and free its slot
 * @slots: the slots
 * @stack: the call's stack
 * @number: its slot, or 0
 * @tsc: when it ends
 * @marks: the marks that its end adds
 */
void ipt_slots_close(struct ipt_slots *slots, const struct ipt_stack *stack, uint32_t number,
		     uint64_t tsc, unsigned int marks);

/**
 * ipt_slots_free() - Free the memory of slots
 * @slots: the slots. Their open calls get no end.
 */
void ipt_slots_free(struct ipt_slots *slots);

#endif
