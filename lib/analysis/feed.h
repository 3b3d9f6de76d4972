/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Hands batches of items to the stack tracker, and lets it look at later ones first.
 *
 * As a rule there is one chunk, which points into the source's own batch. Only when the tracker
 * looks ahead are batches copied, into a window of bounded size.
 */
#ifndef IPT_ANALYSIS_FEED_H
#define IPT_ANALYSIS_FEED_H

#include <iptflow.h>

/**
 * struct ipt_flow_source - All that the stack tracker knows of an input
 * @read: as iptflow_read(), with any detail but IPTFLOW_COUNTS. With each batch, it gives a time
 *	before which no later batch has a range.
 * @locate: as iptflow_locate()
 * @unwind_offset: as ipt_names_unwind_offset()
 * @function_length: as ipt_names_function_length()
 * @context: passed to each of those
 * @follows_stack_load: as ipt_follows_stack_load()
 * @only_loads_stack: as ipt_only_loads_stack()
 * @stream_count: as in struct iptflow_info
 * @has_fine_time: whether the items' times tell the order of events on different streams
 * @may_hide_returns: whether a return out of unknown code can pass unseen
 * @time_step: as in struct iptflow_info
 * @lacks_threads: whether other threads or CPUs are left out
 * @lacks_cpus: whether CPUs are, by the selection or by the recording. No program is whole then.
 * @is_thread_whole: whether it has one thread, from its beginning. That counts as a whole program.
 */
struct ipt_flow_source {
	int (*read)(void *context, struct iptflow_batch *batch, uint64_t *complete_until);
	struct iptflow_place (*locate)(void *context, const struct iptflow_code *code,
				       uint64_t address);
	uint32_t (*unwind_offset)(void *context, const struct iptflow_code *code, uint64_t address);
	size_t (*function_length)(void *context, const struct iptflow_code *code, uint64_t address,
				  const char *symbol);
	void *context;
	bool (*follows_stack_load)(const struct iptflow_code *code, uint64_t branch,
				   unsigned int isa);
	bool (*only_loads_stack)(const struct iptflow_code *code, uint64_t function);
	uint32_t stream_count;
	bool has_fine_time;
	bool may_hide_returns;
	uint64_t time_step;
	bool lacks_threads;
	bool lacks_cpus;
	bool is_thread_whole;
};

#define IPT_BOOKMARKS 8

/**
 * struct ipt_bookmark - How far a chunk has been searched in vain for a call
 * @address: the return address of that call, or 0 if the bookmark is free
 * @unsearched: how many items at the chunk's end have not been searched
 */
struct ipt_bookmark {
	uint64_t address;
	size_t unsearched;
};

/**
 * struct ipt_chunk - What is left of a batch
 * @next: the chunk that was read after it
 * @thread: who ran
 * @code: what was mapped
 * @at: the first item that has not been taken
 * @end: the end of the items
 * @number: counts chunks from 1 up
 * @complete_until: a time before which no later chunk has a range
 * @is_searched: whether @loss_from_end has been worked out
 * @loss_from_end: the number of items from its last loss of trace to its end, or 0 without one
 * @copy: the items, once they are the chunk's own
 * @copied: how many those are
 * @bookmarks: keep ipt_look_for_other_wait() from searching the same items at each switch
 */
struct ipt_chunk {
	struct ipt_chunk *next;
	const struct iptflow_thread *thread;
	const struct iptflow_code *code;
	const struct iptflow_item *at;
	const struct iptflow_item *end;
	uint64_t number;
	uint64_t complete_until;
	bool is_searched;
	size_t loss_from_end;
	struct iptflow_item *copy;
	size_t copied;
	struct ipt_bookmark bookmarks[IPT_BOOKMARKS];
};

/**
 * struct ipt_feed - The chunks that have been read. Start with all zero but @source.
 * @source: where they come from
 * @first: the oldest chunk
 * @last: the newest
 * @chunks_read: how many there have been
 * @load: the size of the window, in items
 * @has_ended: whether the source has no more
 * @error: the negative errno with which it ended, or 0
 */
struct ipt_feed {
	const struct ipt_flow_source *source;
	struct ipt_chunk *first;
	struct ipt_chunk *last;
	uint64_t chunks_read;
	size_t load;
	bool has_ended;
	int error;
};

/**
 * ipt_feed_extend() - Read one more chunk
 * @feed: the feed
 *
 * This can move the items of the newest chunk, so keep no pointer to them but the chunk's own.
 *
 * Return: false if the window is full or the source has ended.
 */
bool ipt_feed_extend(struct ipt_feed *feed);

/**
 * ipt_feed_last_before_loss() - Find how far the chunks may be taken in any order of their threads
 * @feed: a feed with a chunk
 *
 * A gap, a decoding error or a move to a CPU that is left out is a loss of trace. It ends calls of
 * other threads too, so it must keep its place among the chunks of all.
 *
 * Return: The chunk before the first with a loss that has not been taken, or that one itself if it
 * is the oldest. Without a loss, the newest.
 */
const struct ipt_chunk *ipt_feed_last_before_loss(struct ipt_feed *feed);

/**
 * ipt_feed_drop() - Free a chunk
 * @feed: the feed
 * @chunk: one of its chunks
 */
void ipt_feed_drop(struct ipt_feed *feed, struct ipt_chunk *chunk);

#endif
