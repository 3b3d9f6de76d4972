/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Where execution stands in the graph, and the moves that take it further. Each move uses one
 * fact from the trace, such as the target of the next indirect branch. This file knows the
 * rules by which the CPU leaves branches out of a trace, and nothing of packets.
 *
 * A move goes only as far as its fact proves. After a conditional branch, for example, the
 * next node has not run yet, since an interrupt may come inside it.
 */
#ifndef IPT_PT_PATH_H
#define IPT_PT_PATH_H

#include "cache.h"
#include "edge_lists.h"

/* The CPU compresses the returns from its latest 64 calls. The rest of the room saves moving. */
#define COMPRESSED_CALLS 64
#define CALL_ROOM 512
/* The index below the oldest open call. Zeros lie there, as far down as a memo entry looks. */
#define NO_CALLS MEMO_LINKS
/* A long TNT has this many results. A TIP after them can add one more edge. */
#define MOST_RESULTS 47
#define MOST_NEW_EDGES (MOST_RESULTS + 2)
/* An open range is ended at this many instructions, so that its count cannot overflow. */
#define LONGEST_RANGE (1U << 30)

/* What a path produces besides its count of instructions. */
enum ipt_output { OUTPUT_COUNT, OUTPUT_EDGES, OUTPUT_TRANSFERS, OUTPUT_RANGES };

/* How a move ended. After a failure, the path stands at the node that it could not pass. */
enum ipt_move {
	MOVE_DONE,
	/* A return is compressed, and its call is not known. */
	MOVE_NO_CALLER,
	MOVE_NO_CODE,
	MOVE_BAD_INSN,
	MOVE_MISMATCH,
	MOVE_NO_MEMORY,
};

/**
 * struct ipt_sink - Room for items
 * @next: where the next one goes
 * @end: the end of the room
 * @flush: is called when the room is used up, and must make more
 * @flushes: how often a move has called that
 */
struct ipt_sink {
	struct iptflow_item *next;
	struct iptflow_item *end;
	void (*flush)(struct ipt_sink *sink);
	uint64_t flushes;
};

/**
 * struct ipt_filters - The address ranges outside of which nothing was traced
 * @ranges: only those of type IPT_RANGE_FILTER
 * @count: their number; 0 if all was traced, or the filters are not known
 */
struct ipt_filters {
	struct ipt_range ranges[IPT_MAX_RANGES];
	unsigned int count;
};

/**
 * struct ipt_path - The state of execution. Set the first four fields and zero the rest, and
 *	then call ipt_path_set_code().
 * @output: what to produce
 * @sink: takes the items
 * @cache: has the graphs. It needs a hasher for OUTPUT_EDGES.
 * @map: takes the edges, with OUTPUT_EDGES
 * @image: the code
 * @filters: the address filters
 * @slot: the graph and the memo for @image
 * @node: the instructions that run next; 0 while that is not known, or tracing is off
 * @endless_node: @node if a move has found it in a loop with no way out, so that a second try of
 *	that move runs no further; otherwise 0
 * @is_out_of_memory: whether an allocation has failed. Moves that only look ahead do not report
 *	that, so nothing that they have found since can be trusted.
 * @mode: the mode of the code that the next address from the trace leads to
 * @results: outcomes of branches that are still to be used, the oldest in the top bit
 * @result_count: their number. Between moves, some are left only while an indirect branch waits
 *	for a deferred TIP.
 * @count: the instructions that have run. With OUTPUT_TRANSFERS, only the ranges have them all.
 * @tsc: the time of the latest fact that has been used
 * @fact_tsc: the time of the fact that is being used
 * @open_range: for OUTPUT_TRANSFERS, the first node that has run and is in no item yet, or 0
 * @open_count: the instructions from there on
 * @open_last: the latest node among them
 * @lowest_top: compressed returns lower this to @top. Dropping old calls sets it to 0.
 * @has_returned_by_tip: is set by an uncompressed return
 * @top_at_return: @top just before that
 * @new_edge_count: the number of @new_edges
 * @new_edges: the numbers of the edges that moves have taken since ipt_path_count_edges(). At most
 *	one is INDIRECT_EDGE.
 * @top: the index of the latest open call, or NO_CALLS
 * @calls: the nodes to which the open calls return
 */
struct ipt_path {
	enum ipt_output output;
	struct ipt_sink *sink;
	struct ipt_cache *cache;
	struct ipt_edge_map map;

	struct ipt_image image;
	struct ipt_filters filters;
	struct ipt_cache_slot *slot;

	uint32_t node;
	uint32_t endless_node;
	bool is_out_of_memory;
	enum ipt_mode mode;
	uint64_t results;
	unsigned int result_count;
	uint64_t count;
	uint64_t tsc;
	uint64_t fact_tsc;

	uint32_t open_range;
	uint32_t open_count;
	uint32_t open_last;

	unsigned int lowest_top;
	bool has_returned_by_tip;
	unsigned int top_at_return;
	unsigned int new_edge_count;
	uint32_t new_edges[MOST_NEW_EDGES];
	unsigned int top;
	uint32_t calls[CALL_ROOM + MEMO_LINKS + 1];
};

/**
 * ipt_filters_of() - Pick the filters from a session's address ranges
 * @ranges: the ranges
 * @count: their number. Those beyond IPT_MAX_RANGES are left out.
 *
 * Return: The filters.
 */
struct ipt_filters ipt_filters_of(const struct ipt_range *ranges, size_t count);

/**
 * ipt_path_set_code() - Go on from the same addresses in other code
 * @path: the path
 * @image: the code
 * @filters: the address filters
 *
 * Return: MOVE_DONE or MOVE_NO_MEMORY.
 */
enum ipt_move ipt_path_set_code(struct ipt_path *path, const struct ipt_image *image,
				const struct ipt_filters *filters);

/**
 * ipt_path_renew_graph() - Go on from the same addresses in an empty graph
 * @path: the path
 *
 * Return: MOVE_DONE or MOVE_NO_MEMORY.
 */
enum ipt_move ipt_path_renew_graph(struct ipt_path *path);

/**
 * ipt_path_is_graph_full() - Tell when ipt_path_renew_graph() is due
 * @path: the path
 *
 * Return: Whether the graph has outgrown its bound.
 */
static inline bool ipt_path_is_graph_full(const struct ipt_path *path)
{
	return (size_t)path->slot->graph.count * GRAPH_BYTES_PER_NODE > path->cache->graph_bytes;
}

/**
 * ipt_path_address() - Get the address of the instruction that runs next
 * @path: the path
 *
 * Return: The address, or 0 if the path has no node.
 */
static inline uint64_t ipt_path_address(const struct ipt_path *path)
{
	return path->node ? path->slot->graph.layouts[path->node].start : 0;
}

/**
 * ipt_path_place() - Put a path at an address, with nothing run on the way
 * @path: the path
 * @address: the instruction that runs next, in @path->mode
 *
 * Return: MOVE_DONE or MOVE_NO_MEMORY.
 */
enum ipt_move ipt_path_place(struct ipt_path *path, uint64_t address);

/**
 * ipt_path_use_results() - Follow conditional branches and compressed returns
 * @path: has a node
 *
 * It goes on until @path->results is used up, or an indirect branch needs its deferred TIP.
 *
 * Return: How it ended.
 */
enum ipt_move ipt_path_use_results(struct ipt_path *path);

/**
 * ipt_path_use_target() - Follow the next branch whose target the code does not give
 * @path: has a node
 * @target: from a TIP
 *
 * Results that waited for this are not used yet.
 *
 * Return: How it ended.
 */
enum ipt_move ipt_path_use_target(struct ipt_path *path, uint64_t target);

/**
 * ipt_path_leave() - Run up to and through the instruction that turned tracing off
 * @path: has a node, and has none after success
 * @target: from the TIP.PGD, or 0 if that has no address
 *
 * Return: How it ended.
 */
enum ipt_move ipt_path_leave(struct ipt_path *path, uint64_t target);

/**
 * ipt_path_reach() - Follow direct branches up to an instruction, which does not run
 * @path: has a node
 * @address: from a FUP
 *
 * Return: How it ended.
 */
enum ipt_move ipt_path_reach(struct ipt_path *path, uint64_t address);

/* A loop of only direct jumps and calls writes no trace, however many laps it makes. */
enum ipt_silent_loop { NO_SILENT_LOOP, SILENT_LOOP, SILENT_RECURSION };

/**
 * ipt_path_find_silent_loop() - Tell whether the next instruction lies in a loop without trace
 * @path: has a node, and does not move
 *
 * Return: The kind of that loop. A loop does not count if it has over 256 nodes, an instruction with
 * a role, or one for which ipt_insn_is_stop() is true.
 */
enum ipt_silent_loop ipt_path_find_silent_loop(struct ipt_path *path);

/**
 * ipt_path_can_reach() - Try ipt_path_reach() without moving
 * @path: has a node
 * @address: the instruction
 *
 * Return: Whether it would succeed.
 */
bool ipt_path_can_reach(struct ipt_path *path, uint64_t address);

/**
 * ipt_path_run_through() - Follow direct branches up to and through an instruction with a role
 * @path: has a node
 * @role: the role of an instruction that does not branch
 * @insn: receives its address, if it has run
 *
 * Nothing runs if a branch needs the trace first. If unknown code comes first, all up to that runs.
 *
 * Return: Why it has stopped at unknown code, or else MOVE_DONE.
 */
enum ipt_move ipt_path_run_through(struct ipt_path *path, enum ipt_insn_role role, uint64_t *insn);

/**
 * ipt_path_next_role() - Get the role of the instruction that runs next
 * @path: has a node
 *
 * Return: The role, or ROLE_NONE if the instruction is not known.
 */
enum ipt_insn_role ipt_path_next_role(struct ipt_path *path);

/**
 * ipt_path_run_out() - Run through the next branch that needs the trace, to an unknown target
 * @path: has a node, and has none afterwards
 */
void ipt_path_run_out(struct ipt_path *path);

/**
 * ipt_path_enter_guest() - Follow direct branches up to and through a VMLAUNCH or a VMRESUME
 * @path: has a node, and has none after success
 *
 * Return: How it ended.
 */
enum ipt_move ipt_path_enter_guest(struct ipt_path *path);

/**
 * ipt_path_expects_return() - Check an address against the open calls
 * @path: the path
 * @address: the address
 *
 * Return: Whether one of them returns there.
 */
bool ipt_path_expects_return(const struct ipt_path *path, uint64_t address);

/**
 * ipt_path_forget_calls() - Forget the open calls, as the CPU does at a PSB or an OVF
 * @path: the path
 */
static inline void ipt_path_forget_calls(struct ipt_path *path)
{
	path->top = NO_CALLS;
}

/**
 * ipt_path_drop_old_calls() - Make room for more calls, by keeping only COMPRESSED_CALLS
 * @path: has more than that many
 */
void ipt_path_drop_old_calls(struct ipt_path *path);

/**
 * ipt_path_end_range() - Put what has run and is in no item yet into one
 * @path: the path
 */
void ipt_path_end_range(struct ipt_path *path);

/**
 * ipt_path_emit() - Add an event after all that has run
 * @path: the path
 * @item: the event
 */
void ipt_path_emit(struct ipt_path *path, struct iptflow_item item);

/**
 * ipt_path_count_edges() - Add the new edges to the map
 * @path: the path. Call this after the moves for each packet or chunk.
 */
static inline void ipt_path_count_edges(struct ipt_path *path)
{
	const uint64_t *hashes = ipt_graph_edge_hashes(&path->slot->graph);
	struct ipt_edge_map map = path->map;

	for (unsigned int n = 0, count = path->new_edge_count; n < count; n++) {
		uint8_t *counter = &map.counters[hashes[path->new_edges[n]] & map.mask];

		*counter += *counter != UINT8_MAX;
	}
	path->new_edge_count = 0;
}

#endif
