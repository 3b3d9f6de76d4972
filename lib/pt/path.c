// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <string.h>

#include "lib/base/compiler.h"
#include "path.h"
#include "topa/types.h"

/* Each interrupt and PSB makes a search for a silent loop, which gives up after so many nodes. */
#define LONGEST_SILENT_LOOP 256

struct ipt_filters ipt_filters_of(const struct ipt_range *ranges, size_t count)
{
	struct ipt_filters filters = {};

	for (size_t n = 0; n < topa_min(count, IPT_MAX_RANGES); n++)
		if (ranges[n].type == IPT_RANGE_FILTER)
			filters.ranges[filters.count++] = ranges[n];
	return filters;
}

static bool is_traced(const struct ipt_filters *filters, uint64_t address)
{
	for (unsigned int n = 0; n < filters->count; n++)
		if (address >= filters->ranges[n].first && address <= filters->ranges[n].last)
			return true;
	return !filters->count;
}

static uint64_t digest_of(const struct ipt_filters *filters)
{
	uint64_t digest = filters->count;

	for (unsigned int n = 0; n < filters->count; n++) {
		digest = __builtin_bswap64((digest + filters->ranges[n].first) * GOLDEN_RATIO);
		digest = __builtin_bswap64((digest + filters->ranges[n].last) * GOLDEN_RATIO);
	}
	return digest;
}

/* Changes to the graph that the cache has for @image; or if that is NULL, empties the graph. */
static enum ipt_move change_graph(struct ipt_path *path, const struct ipt_image *image)
{
	struct {
		uint32_t *number;
		uint64_t address;
		enum ipt_mode mode;
	} held[CALL_ROOM + 1];
	size_t count = 0;

	ipt_path_end_range(path);
	for (unsigned int n = path->top; path->calls[n]; n--)
		held[count++].number = &path->calls[n];
	if (path->node)
		held[count++].number = &path->node;
	for (size_t n = 0; n < count; n++) {
		held[n].address = path->slot->graph.layouts[*held[n].number].start;
		held[n].mode = path->slot->graph.nodes[*held[n].number].mode;
	}
	if (path->slot) {
		ipt_path_count_edges(path);
		ipt_edges_count(&path->slot->memo, &path->map);
	}
	if (image)
		path->slot = ipt_cache_choose(path->cache, image);
	else
		ipt_cache_clear_slot(path->slot);
	for (size_t n = 0; n < count; n++) {
		*held[n].number = ipt_graph_node(&path->slot->graph, held[n].address, held[n].mode);
		if (!*held[n].number) {
			path->node = 0;
			ipt_path_forget_calls(path);
			return MOVE_NO_MEMORY;
		}
	}
	return MOVE_DONE;
}

enum ipt_move ipt_path_set_code(struct ipt_path *path, const struct ipt_image *image,
				const struct ipt_filters *filters)
{
	enum ipt_move move = change_graph(path, image);
	uint64_t digest = digest_of(filters);

	path->image = *image;
	path->filters = *filters;
	/* Where a TIP.PGD without an address leaves the code depends on the filters. */
	if (path->slot->filters != digest)
		ipt_memo_clear(&path->slot->memo);
	path->slot->filters = digest;
	return move;
}

enum ipt_move ipt_path_renew_graph(struct ipt_path *path)
{
	return change_graph(path, NULL);
}

static inline struct iptflow_item *new_item(struct ipt_sink *sink)
{
	if (unlikely(sink->next == sink->end)) {
		sink->flush(sink);
		sink->flushes++;
	}
	return sink->next++;
}

/* Emits the open range and node @number as one range, which goes on at @next. */
static inline void emit_range(struct ipt_path *path, uint32_t number, unsigned int count,
			      uint64_t next)
{
	const struct ipt_graph *graph = &path->slot->graph;
	const struct ipt_node *node = &graph->nodes[number];

	*new_item(path->sink) = (struct iptflow_item){
		.address = graph->layouts[path->open_range ? path->open_range : number].start,
		.last = graph->layouts[number].start + node->last_offset,
		.next = next,
		.tsc = path->tsc,
		.count = path->open_count + count,
		.kind = IPTFLOW_RANGE,
		.branch = node->branch,
		.last_size = node->last_size,
		.isa = node->mode,
	};
	path->open_range = 0;
	path->open_count = 0;
}

void ipt_path_end_range(struct ipt_path *path)
{
	if (path->open_range)
		emit_range(path, path->open_last, 0, ipt_path_address(path));
}

void ipt_path_emit(struct ipt_path *path, struct iptflow_item item)
{
	ipt_path_end_range(path);
	*new_item(path->sink) = item;
}

void ipt_path_drop_old_calls(struct ipt_path *path)
{
	memmove(path->calls + NO_CALLS + 1, path->calls + 1 + path->top - COMPRESSED_CALLS,
		COMPRESSED_CALLS * sizeof(*path->calls));
	path->top = NO_CALLS + COMPRESSED_CALLS;
	path->lowest_top = 0;
}

static inline void open_call(struct ipt_path *path, uint32_t returns_to)
{
	if (unlikely(path->top >= CALL_ROOM - 1))
		ipt_path_drop_old_calls(path);
	path->calls[++path->top] = returns_to;
}

/* Runs the path's node. Execution goes on at node @next, or if that is 0, at address @target. */
static __always_inline void run_node(struct ipt_path *path, enum ipt_output output, uint32_t next,
				     uint64_t target)
{
	const struct ipt_graph *graph = &path->slot->graph;
	uint32_t number = path->node;
	const struct ipt_node *node = &graph->nodes[number];

	path->count += node->count;
	path->node = next;
	if (output == OUTPUT_TRANSFERS && node->joins && next && path->open_count < LONGEST_RANGE) {
		path->open_range = path->open_range ? path->open_range : number;
		path->open_count += node->count;
		path->open_last = number;
	} else if (output >= OUTPUT_TRANSFERS) {
		emit_range(path, number, node->count, next ? graph->layouts[next].start : target);
	}
}

static enum ipt_move disassemble(struct ipt_path *path, uint32_t number)
{
	switch (ipt_graph_disassemble(&path->slot->graph, &path->image, number)) {
	case 0:
		return MOVE_DONE;
	case -ENODATA:
		return MOVE_NO_CODE;
	case -EILSEQ:
		return MOVE_BAD_INSN;
	default:
		path->is_out_of_memory = true;
		return MOVE_NO_MEMORY;
	}
}

static inline bool is_direct(const struct ipt_node *node)
{
	return node->branch == IPTFLOW_NO_BRANCH || node->branch == IPTFLOW_JUMP ||
	       node->branch == IPTFLOW_CALL;
}

/* A row of nodes that the trace is silent on: their number so far, and one of them. */
struct stretch {
	uint32_t steps;
	uint32_t marked;
};

/* Gives node @number disassembled, as the next of a stretch. */
static inline enum ipt_move visit(struct ipt_path *path, uint32_t number, struct stretch *stretch,
				  const struct ipt_node **node)
{
	struct ipt_graph *graph = &path->slot->graph;
	enum ipt_move move = MOVE_DONE;

	/* A node that comes again is in a loop that only an interrupt could leave (Brent's method). */
	if (unlikely(number == stretch->marked))
		return MOVE_MISMATCH;
	if (!(stretch->steps & (stretch->steps + 1)))
		stretch->marked = number;
	stretch->steps++;
	if (unlikely(graph->nodes[number].branch == NODE_STUB))
		move = disassemble(path, number);
	*node = &graph->nodes[number];
	return move;
}

/* As visit(), for the path's own node. The stretch begins with @path->endless_node marked. */
static inline enum ipt_move visit_next(struct ipt_path *path, struct stretch *stretch,
				       const struct ipt_node **node)
{
	enum ipt_move move = visit(path, path->node, stretch, node);

	if (unlikely(move == MOVE_MISMATCH))
		path->endless_node = path->node;
	return move;
}

static __always_inline void run_direct(struct ipt_path *path, enum ipt_output output,
				       const struct ipt_node *node)
{
	if (node->branch == IPTFLOW_CALL)
		open_call(path, node->next[0]);
	run_node(path, output, node->next[1], 0);
}

/* Runs up to the next branch that needs the trace, and gives the node that ends in it. */
static __always_inline enum ipt_move run_ahead(struct ipt_path *path, enum ipt_output output,
					       const struct ipt_node **node)
{
	for (struct stretch stretch = { .marked = path->endless_node };;) {
		enum ipt_move move = visit_next(path, &stretch, node);

		if (move || !is_direct(*node))
			return move;
		run_direct(path, output, *node);
	}
}

static inline bool take_result(struct ipt_path *path)
{
	bool taken = path->results >> 63;

	path->results <<= 1;
	path->result_count--;
	path->tsc = path->fact_tsc;
	return taken;
}

static inline void fold_joined(struct ipt_graph *graph, uint32_t number)
{
	if (graph->nodes[number].joins && !graph->leaps[number].is_joined)
		ipt_graph_fold_joined(graph, number);
}

static inline void fetch_node(const struct ipt_graph *graph, uint32_t number)
{
	__builtin_prefetch(&graph->nodes[number]);
	__builtin_prefetch(&graph->layouts[number]);
}

/* Adds a leap to the open range for each result, until none is left or a leap cannot be taken. */
static inline void take_joined_leaps(struct ipt_path *path)
{
	const struct ipt_graph *graph = &path->slot->graph;
	const struct ipt_leap *leaps = graph->leaps, *leap = &leaps[path->node];
	uint32_t number, last, count = 0;
	unsigned int left = path->result_count;
	uint64_t results = path->results;

	/* Where the leaps end, the node and its layout are needed, and they lie elsewhere. */
	fetch_node(graph, path->node);
	if (!leap->is_joined)
		return;
	do {
		count += leap->count;
		last = leap->call;
		number = leap->next[results >> 63];
		results <<= 1;
		leap = &leaps[number];
		fetch_node(graph, number);
	} while (--left && leap->is_joined);

	path->open_range = path->open_range ? path->open_range : path->node;
	path->open_count += count;
	path->open_last = last;
	path->tsc = path->fact_tsc;
	path->count += count;
	path->node = number;
	path->results = results;
	path->result_count = left;
}

_Static_assert(!offsetof(struct ipt_leap, next), "take_leaps() reads the leaps as one array");

/*
 * Takes a leap for each result, until none is left or a leap cannot be taken. This is the
 * decoder's innermost loop. It keeps the state in registers, and has no branch that depends on
 * the trace, which the CPU could not guess.
 */
static __always_inline void take_leaps(struct ipt_path *path, bool has_edges)
{
	const struct ipt_leap *leaps = path->slot->graph.leaps;
	uint32_t *edge = path->new_edges + path->new_edge_count;
	size_t number = path->node, left = path->result_count, count = 0;
	ptrdiff_t top = path->top, lowest_top = path->lowest_top;
	uint64_t results = path->results;

	do {
		/* This is &leaps[0].next[result], which the CPU can work out before it has @number. */
		const uint32_t *nexts = (const uint32_t *)leaps + (results >> 63);
		uint32_t next = nexts[number * sizeof(*leaps) / sizeof(*nexts)];
		const struct ipt_leap *leap = &leaps[number];
		uint32_t caller = path->calls[top];

		next = unpredictable(next == LEAP_RETURNS) ? caller : next;
		if (unlikely(!next))
			break;
		if (has_edges) {
			*edge = ipt_graph_edge(number, results >> 63);
			edge += leap->is_conditional;
		}
		count += leap->count;
		path->calls[top + 1] = leap->call;
		top += leap->call_change;
		lowest_top = top < lowest_top ? top : lowest_top;
		number = next;
		results <<= 1;
	} while (--left);

	if (has_edges)
		path->new_edge_count = edge - path->new_edges;
	path->top = top;
	path->lowest_top = lowest_top;
	path->node = number;
	path->results = results;
	path->result_count = left;
	path->count += count;
}

static __always_inline enum ipt_move use_results(struct ipt_path *path, enum ipt_output output)
{
	if (output == OUTPUT_TRANSFERS && path->open_count >= LONGEST_RANGE)
		ipt_path_end_range(path);
	while (path->result_count) {
		const struct ipt_node *node;
		enum ipt_move move;
		uint32_t first;

		if (output <= OUTPUT_EDGES) {
			if (unlikely(path->top >= CALL_ROOM - MOST_RESULTS))
				ipt_path_drop_old_calls(path);
			take_leaps(path, output == OUTPUT_EDGES);
			if (likely(!path->result_count))
				break;
		} else if (output == OUTPUT_TRANSFERS) {
			take_joined_leaps(path);
			if (!path->result_count)
				break;
		}
		first = path->node;
		move = run_ahead(path, output, &node);
		if (move)
			return move;
		if (output <= OUTPUT_EDGES)
			ipt_graph_fold(&path->slot->graph, first);
		if (node->branch == IPTFLOW_CONDITIONAL && output == OUTPUT_TRANSFERS &&
		    node->joins) {
			fold_joined(&path->slot->graph, first);
			fold_joined(&path->slot->graph, path->node);
		} else if (node->branch == IPTFLOW_CONDITIONAL) {
			bool taken = take_result(path);

			if (output == OUTPUT_EDGES)
				path->new_edges[path->new_edge_count++] =
					ipt_graph_edge(path->node, taken);
			run_node(path, output, node->next[taken], 0);
		} else if (node->branch == IPTFLOW_RETURN) {
			/* A compressed return always counts as taken. */
			if (!(path->results >> 63))
				return MOVE_MISMATCH;
			if (!path->calls[path->top])
				return MOVE_NO_CALLER;
			take_result(path);
			run_node(path, output, path->calls[path->top--], 0);
			path->lowest_top = topa_min(path->lowest_top, path->top);
		} else {
			break;
		}
	}
	return MOVE_DONE;
}

enum ipt_move ipt_path_use_results(struct ipt_path *path)
{
	/* Each output gets a loop of its own, without the tests for the others. */
	switch (path->output) {
	case OUTPUT_COUNT:
		return use_results(path, OUTPUT_COUNT);
	case OUTPUT_EDGES:
		return use_results(path, OUTPUT_EDGES);
	case OUTPUT_TRANSFERS:
		return use_results(path, OUTPUT_TRANSFERS);
	default:
		return use_results(path, OUTPUT_RANGES);
	}
}

/* Notes the edge from the indirect jump or call that ends the path's node, if one does. */
static void add_indirect_edge(struct ipt_path *path, const struct ipt_node *node, uint64_t target)
{
	const struct ipt_graph *graph = &path->slot->graph;

	if (path->output != OUTPUT_EDGES ||
	    (node->branch != IPTFLOW_JUMP_INDIRECT && node->branch != IPTFLOW_CALL_INDIRECT))
		return;
	ipt_graph_edge_hashes(graph)[INDIRECT_EDGE] = graph->hasher->hash(
		graph->hasher->context, ipt_path_address(path) + node->last_offset, target);
	path->new_edges[path->new_edge_count++] = INDIRECT_EDGE;
}

enum ipt_move ipt_path_use_target(struct ipt_path *path, uint64_t target)
{
	uint32_t next = ipt_graph_node(&path->slot->graph, target, path->mode);
	const struct ipt_node *node;
	enum ipt_move move = next ? run_ahead(path, path->output, &node) : MOVE_NO_MEMORY;

	if (move)
		return move;
	if (node->branch == IPTFLOW_CONDITIONAL)
		return MOVE_MISMATCH;
	add_indirect_edge(path, node, target);
	if (node->branch == IPTFLOW_CALL_INDIRECT)
		open_call(path, node->next[0]);
	/* Every near return ends a call, wherever it goes (SDM, "Indirect Transfer Compression"). */
	if (node->branch == IPTFLOW_RETURN) {
		path->has_returned_by_tip = true;
		path->top_at_return = path->top;
		path->top -= path->top > NO_CALLS;
	}
	path->tsc = path->fact_tsc;
	run_node(path, path->output, next, 0);
	return MOVE_DONE;
}

/* Whether a node that needs nothing from the trace is the one at which tracing went off. */
static bool is_exit(const struct ipt_path *path, const struct ipt_node *node, uint64_t target)
{
	uint64_t next = path->slot->graph.layouts[node->next[1]].start;

	if (node->branch == IPTFLOW_NO_BRANCH)
		return !target && node->role == ROLE_MOV_CR3;
	/* By erratum SKL014, a direct branch can leave the filters without saying where to. */
	return target ? next == target : !is_traced(&path->filters, next);
}

enum ipt_move ipt_path_leave(struct ipt_path *path, uint64_t target)
{
	const struct ipt_graph *graph = &path->slot->graph;
	struct stretch stretch = { .marked = path->endless_node };
	const struct ipt_node *node;

	if (path->result_count)
		return MOVE_MISMATCH;
	for (;; run_direct(path, path->output, node)) {
		enum ipt_move move = visit_next(path, &stretch, &node);

		if (move)
			return move;
		if (!is_direct(node) || is_exit(path, node, target))
			break;
	}
	add_indirect_edge(path, node, target);
	/* The CPU checks the filters at taken branches, so without an address it was taken. */
	if (node->branch == IPTFLOW_CONDITIONAL && path->output == OUTPUT_EDGES)
		path->new_edges[path->new_edge_count++] =
			ipt_graph_edge(path->node, target != graph->layouts[node->next[0]].start);
	if (!target && is_direct(node))
		target = graph->layouts[node->next[1]].start;
	/* The TIP.PGD comes as the branch retires, and the time belongs to the event after it. */
	run_node(path, path->output, 0, target);
	return MOVE_DONE;
}

enum ipt_move ipt_path_place(struct ipt_path *path, uint64_t address)
{
	ipt_path_end_range(path);
	path->endless_node = 0;
	path->node = ipt_graph_node(&path->slot->graph, address, path->mode);
	return path->node ? MOVE_DONE : MOVE_NO_MEMORY;
}

/* Whether an instruction of node @number begins at @address. */
static bool holds(const struct ipt_graph *graph, uint32_t number, uint64_t address)
{
	uint64_t offset = address - graph->layouts[number].start;

	return !offset || (offset < NODE_SPAN && graph->layouts[number].offsets & TOPA_BIT(offset));
}

/* Runs the instructions of the path's node that lie before @address, of which there are some. */
static enum ipt_move run_part(struct ipt_path *path, uint64_t address)
{
	struct ipt_graph *graph = &path->slot->graph;
	struct ipt_node_layout layout = graph->layouts[path->node];
	uint64_t offsets = layout.offsets & (TOPA_BIT(address - layout.start) - 1);
	uint64_t last = layout.start + 63 - __builtin_clzll(offsets);
	uint32_t next = ipt_graph_node(graph, address, graph->nodes[path->node].mode);

	if (!next)
		return MOVE_NO_MEMORY;
	path->count += __builtin_popcountll(offsets);
	if (path->output >= OUTPUT_TRANSFERS) {
		struct iptflow_item *range;

		emit_range(path, path->node, __builtin_popcountll(offsets), address);
		range = path->sink->next - 1;
		range->last = last;
		range->last_size = address - last;
		range->branch = IPTFLOW_NO_BRANCH;
	}
	path->node = next;
	return MOVE_DONE;
}

enum ipt_move ipt_path_reach(struct ipt_path *path, uint64_t address)
{
	const struct ipt_node *node;

	if (path->result_count)
		return MOVE_MISMATCH;
	for (struct stretch stretch = {}; ipt_path_address(path) != address;
	     run_direct(path, path->output, node)) {
		enum ipt_move move = visit(path, path->node, &stretch, &node);

		if (move)
			return move;
		if (holds(&path->slot->graph, path->node, address))
			return run_part(path, address);
		if (!is_direct(node))
			return MOVE_MISMATCH;
	}
	return MOVE_DONE;
}

bool ipt_path_can_reach(struct ipt_path *path, uint64_t address)
{
	const struct ipt_node *node;
	struct stretch stretch = {};

	for (uint32_t number = path->node; !path->result_count; number = node->next[1]) {
		enum ipt_move move = visit(path, number, &stretch, &node);

		if (holds(&path->slot->graph, number, address))
			return true;
		if (move || !is_direct(node))
			break;
	}
	return false;
}

static bool has_stop(const struct ipt_path *path, uint32_t number)
{
	const struct ipt_graph *graph = &path->slot->graph;
	const struct ipt_node_layout *layout = &graph->layouts[number];

	for (uint64_t offsets = layout->offsets | 1; offsets; offsets &= offsets - 1)
		if (ipt_insn_is_stop(&path->image, layout->start + __builtin_ctzll(offsets),
				     graph->nodes[number].mode))
			return true;
	return false;
}

/* Counts the nodes on the direct way from the path's address back to it, with both ends; or 0. */
static unsigned int measure_loop(struct ipt_path *path)
{
	const struct ipt_graph *graph = &path->slot->graph;
	uint64_t address = ipt_path_address(path);
	uint32_t number = path->node;
	struct stretch stretch = {};
	const struct ipt_node *node;

	for (unsigned int steps = 0; steps <= LONGEST_SILENT_LOOP;
	     steps++, number = node->next[1]) {
		enum ipt_move move = visit(path, number, &stretch, &node);

		if (steps && holds(graph, number, address))
			return steps + 1;
		/* An instruction with a role, such as PTWRITE, can write a packet in each lap. */
		if (move || !is_direct(node) || node->role != ROLE_NONE ||
		    !is_traced(&path->filters, graph->layouts[number].start))
			break;
	}
	return 0;
}

enum ipt_silent_loop ipt_path_find_silent_loop(struct ipt_path *path)
{
	unsigned int count = measure_loop(path);
	enum ipt_silent_loop found = count ? SILENT_LOOP : NO_SILENT_LOOP;

	for (uint32_t number = path->node; count--;) {
		const struct ipt_node *node = &path->slot->graph.nodes[number];

		if (has_stop(path, number))
			return NO_SILENT_LOOP;
		if (node->branch == IPTFLOW_CALL)
			found = SILENT_RECURSION;
		number = node->next[1];
	}
	return found;
}

enum ipt_move ipt_path_run_through(struct ipt_path *path, enum ipt_insn_role role, uint64_t *insn)
{
	const struct ipt_graph *graph = &path->slot->graph;
	uint32_t number = path->node;
	struct stretch stretch = {};
	const struct ipt_node *node;

	if (path->result_count)
		return MOVE_DONE;
	for (;; number = node->next[1]) {
		enum ipt_move move = visit(path, number, &stretch, &node);

		if (move == MOVE_NO_CODE || move == MOVE_BAD_INSN)
			return run_ahead(path, path->output, &node);
		if (move || !is_direct(node))
			return MOVE_DONE;
		if (node->role == role)
			break;
	}
	while (stretch.steps--)
		run_direct(path, path->output, &graph->nodes[path->node]);
	*insn = graph->layouts[number].start + node->last_offset;
	return MOVE_DONE;
}

enum ipt_insn_role ipt_path_next_role(struct ipt_path *path)
{
	const struct ipt_node *node;
	struct stretch stretch = {};

	return visit(path, path->node, &stretch, &node) || node->count > 1 ? ROLE_NONE : node->role;
}

void ipt_path_run_out(struct ipt_path *path)
{
	const struct ipt_node *node;

	if (!run_ahead(path, path->output, &node))
		run_node(path, path->output, 0, 0);
	ipt_path_end_range(path);
	path->node = 0;
}

enum ipt_move ipt_path_enter_guest(struct ipt_path *path)
{
	const struct ipt_node *node;
	enum ipt_move move = path->result_count ? MOVE_MISMATCH :
						  run_ahead(path, path->output, &node);

	if (move)
		return move;
	if (node->role != ROLE_VM_ENTRY)
		return MOVE_MISMATCH;
	path->tsc = path->fact_tsc;
	run_node(path, path->output, 0, 0);
	return MOVE_DONE;
}

bool ipt_path_expects_return(const struct ipt_path *path, uint64_t address)
{
	for (unsigned int n = path->top; path->calls[n]; n--)
		if (path->slot->graph.layouts[path->calls[n]].start == address)
			return true;
	return false;
}
