// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "graph.h"
#include "lib/base/array.h"
#include "lib/base/compiler.h"
#include "topa/types.h"

#define FIRST_ROOM 1024
#define LONGEST_LEAP 16
/* An entry of the index has a node's number, and above that the low bits of its address. */
#define NUMBER_BITS 24
#define MOST_NODES (1U << NUMBER_BITS)
#define NUMBER_MASK (MOST_NODES - 1)
/* Nodes this close together get entries in the same cache line. */
#define NEIGHBOUR_BITS 6

/* The code from start up to end was read at bytes. Sources do not overlap. */
struct ipt_graph_source {
	uint64_t start;
	uint64_t end;
	const uint8_t *bytes;
	bool is_uncertain;
};

/* The entry of the index that holds this node, or the empty one where it belongs. */
static uint32_t *find_slot(const struct ipt_graph *graph, uint64_t address, enum ipt_mode mode)
{
	uint32_t mask = 2 * graph->room - 1, tag = address << NUMBER_BITS;
	uint32_t group = (address >> NEIGHBOUR_BITS) * GOLDEN_RATIO >> 32;

	for (uint32_t at = group + (address >> 3 & 7);; at++) {
		uint32_t *slot = &graph->index[at & mask], number = *slot ^ tag;

		if (!*slot || (number < MOST_NODES && graph->layouts[number].start == address &&
			       graph->nodes[number].mode == mode))
			return slot;
	}
}

static bool resize(void *pointer, size_t count, size_t size)
{
	void **array = pointer, *resized = reallocarray(*array, count, size);

	if (resized)
		*array = resized;
	return resized;
}

static bool grow(struct ipt_graph *graph)
{
	uint32_t room = graph->room ? 2 * graph->room : FIRST_ROOM, *index;

	if (room > MOST_NODES || !resize(&graph->nodes, room, sizeof(*graph->nodes)) ||
	    !resize(&graph->leaps, room, sizeof(*graph->leaps)) ||
	    !resize(&graph->layouts, room, sizeof(*graph->layouts)) ||
	    (graph->hasher && !resize(&graph->edges, room, sizeof(*graph->edges))))
		return false;
	index = calloc(2 * (size_t)room, sizeof(*index));
	if (!index)
		return false;
	free(graph->index);
	graph->index = index;
	graph->room = room;
	graph->count = topa_max(graph->count, 1);
	for (uint32_t n = 1; n < graph->count; n++)
		*find_slot(graph, graph->layouts[n].start, graph->nodes[n].mode) =
			n | (uint32_t)graph->layouts[n].start << NUMBER_BITS;
	return true;
}

uint32_t ipt_graph_node(struct ipt_graph *graph, uint64_t address, enum ipt_mode mode)
{
	uint32_t *slot;

	if (graph->count == graph->room && !grow(graph))
		return 0;
	slot = find_slot(graph, address, mode);
	if (!*slot) {
		*slot = graph->count | (uint32_t)address << NUMBER_BITS;
		graph->nodes[graph->count] = (struct ipt_node){ .branch = NODE_STUB, .mode = mode };
		graph->leaps[graph->count] = (struct ipt_leap){};
		graph->layouts[graph->count++] = (struct ipt_node_layout){ .start = address };
	}
	return *slot & NUMBER_MASK;
}

/* Gives the source that holds @address, and first adds it if it is new. */
static int find_source(struct ipt_graph *graph, const struct ipt_image *image, uint64_t address,
		       struct ipt_graph_source *source)
{
	size_t low = 0, high = graph->source_count, size;
	struct ipt_visible visible;
	const uint8_t *bytes;

	while (low < high) {
		size_t middle = (low + high) / 2;

		*source = graph->sources[middle];
		if (address < source->start)
			high = middle;
		else if (address >= source->end)
			low = middle + 1;
		else
			return 0;
	}
	bytes = ipt_image_bytes(image, address, &size);
	if (!bytes || !ipt_image_find(image, address, &visible))
		return -ENODATA;
	source->start = low ? topa_max(visible.start, graph->sources[low - 1].end) : visible.start;
	source->end = address + size;
	if (low < graph->source_count)
		source->end = topa_min(source->end, graph->sources[low].start);
	source->bytes = bytes - (address - source->start);
	source->is_uncertain = visible.region->uncertain;
	if (source->is_uncertain)
		__atomic_store_n(visible.region->uncertain, true, __ATOMIC_RELAXED);
	if (!IPT_APPEND(graph->sources, graph->source_count))
		return -ENOMEM;
	memmove(graph->sources + low + 1, graph->sources + low,
		(graph->source_count - 1 - low) * sizeof(*source));
	graph->sources[low] = *source;
	return 0;
}

/* Reads one instruction. @source is the one that the last was read from, and is kept current. */
static int read_insn(struct ipt_graph *graph, const struct ipt_image *image, uint64_t address,
		     enum ipt_mode mode, struct ipt_graph_source *source, struct ipt_insn *insn)
{
	int error = 0;

	if (address < source->start || address >= source->end)
		error = find_source(graph, image, address, source);
	if (error)
		return error;
	error = ipt_insn_decode_cached(graph->insns, insn,
				       source->bytes + (address - source->start),
				       source->end - address, address, mode);
	if (error != -ENODATA)
		return error;
	/* The instruction goes on in further sources, on which the graph then depends too. */
	error = ipt_insn_at(insn, image, address, mode);
	while (!error && source->end - address < insn->size)
		error = find_source(graph, image, source->end, source);
	return error;
}

static bool link_successors(struct ipt_graph *graph, struct ipt_node *node, uint64_t after,
			    uint64_t target)
{
	bool goes_on = node->branch == IPTFLOW_CONDITIONAL || node->branch == IPTFLOW_CALL ||
		       node->branch == IPTFLOW_CALL_INDIRECT;
	bool is_direct = node->branch == IPTFLOW_CONDITIONAL || node->branch == IPTFLOW_CALL ||
			 node->branch == IPTFLOW_JUMP || node->branch == IPTFLOW_NO_BRANCH;

	if (goes_on)
		node->next[0] = ipt_graph_node(graph, after, node->mode);
	if (is_direct)
		node->next[1] = ipt_graph_node(
			graph, node->branch == IPTFLOW_NO_BRANCH ? after : target, node->mode);
	return (node->next[0] || !goes_on) && (node->next[1] || !is_direct);
}

static bool joins(const struct ipt_graph *graph, const struct ipt_node *node, uint64_t last)
{
	const struct ipt_range_joiner *joiner = graph->joiner;

	if (!joiner || node->branch > IPTFLOW_JUMP)
		return node->branch <= IPTFLOW_CONDITIONAL;
	for (int n = 0; n < 2; n++)
		if (node->next[n] &&
		    !joiner->may_join(joiner->context, last, graph->layouts[node->next[n]].start))
			return false;
	return true;
}

/* The instructions of a node at @start begin within this many bytes. */
static unsigned int span_at(const struct ipt_graph *graph, uint64_t start)
{
	uint64_t reach = graph->joiner ? graph->joiner->reach(graph->joiner->context, start) : 0;

	return reach ? topa_min(reach, NODE_SPAN) : NODE_SPAN;
}

int ipt_graph_disassemble(struct ipt_graph *graph, const struct ipt_image *image, uint32_t number)
{
	struct ipt_node node = { .mode = graph->nodes[number].mode };
	uint64_t start = graph->layouts[number].start, offsets = 0, target = 0;
	struct ipt_graph_source source = {};
	unsigned int offset = 0, span = span_at(graph, start);

	while (offset < span && node.branch == IPTFLOW_NO_BRANCH && !node.role) {
		struct ipt_insn insn;
		int error = read_insn(graph, image, start + offset, node.mode, &source, &insn);

		/* What precedes unknown code makes a node, and the stub after it gets the error. */
		if (error && node.count && error != -ENOMEM)
			break;
		if (error)
			return error;
		offsets |= TOPA_BIT(offset);
		node.count++;
		node.last_offset = offset;
		node.last_size = insn.size;
		node.branch = insn.branch;
		node.role = insn.role;
		target = insn.target;
		offset += insn.size;
	}
	if (!link_successors(graph, &node, start + offset, target))
		return -ENOMEM;
	node.joins = joins(graph, &node, start + node.last_offset);
	graph->nodes[number] = node;
	graph->layouts[number].offsets = offsets;
	for (int taken = 0; taken < 2 && graph->hasher && node.branch == IPTFLOW_CONDITIONAL;
	     taken++)
		graph->edges[number][taken] = graph->hasher->hash(graph->hasher->context,
								  start + node.last_offset,
								  taken ? target : start + offset);
	return 0;
}

void ipt_graph_fold(struct ipt_graph *graph, uint32_t number)
{
	const struct ipt_node *node = &graph->nodes[number];
	struct ipt_leap leap = { .count = node->count };

	for (int steps = 1; node->branch != IPTFLOW_CONDITIONAL && node->branch != IPTFLOW_RETURN;
	     steps++) {
		/* A stub and an indirect branch lead nowhere, and a leap has room for one call. */
		if (steps == LONGEST_LEAP || !node->next[1] ||
		    (node->branch == IPTFLOW_CALL && leap.call))
			return;
		if (node->branch == IPTFLOW_CALL) {
			leap.call = node->next[0];
			leap.call_change = 1;
		}
		node = &graph->nodes[node->next[1]];
		leap.count += node->count;
	}
	if (node->branch == IPTFLOW_RETURN) {
		/* A compressed return always counts as taken. */
		leap.next[1] = leap.call ? leap.call : LEAP_RETURNS;
		leap.call_change--;
	} else {
		memcpy(leap.next, node->next, sizeof(leap.next));
		leap.is_conditional = true;
		if (graph->hasher)
			memmove(graph->edges[number], graph->edges[node - graph->nodes],
				sizeof(*graph->edges));
	}
	graph->leaps[number] = leap;
}

void ipt_graph_fold_joined(struct ipt_graph *graph, uint32_t number)
{
	struct ipt_leap leap = { .call = number, .is_conditional = true, .is_joined = true };

	for (int steps = 0; steps < LONGEST_LEAP && graph->nodes[leap.call].joins; steps++) {
		const struct ipt_node *node = &graph->nodes[leap.call];

		leap.count += node->count;
		if (node->branch == IPTFLOW_CONDITIONAL) {
			memcpy(leap.next, node->next, sizeof(leap.next));
			graph->leaps[number] = leap;
			return;
		}
		leap.call = node->next[1];
	}
}

/* Whether @visible has the bytes of @source wherever the two overlap, and is as certain. */
static bool has_source(const struct ipt_visible *visible, const struct ipt_graph_source *source)
{
	const struct ipt_region *region = visible->region;

	return region->bytes && !region->uncertain == !source->is_uncertain &&
	       (uintptr_t)region->bytes - region->start ==
		       (uintptr_t)source->bytes - source->start &&
	       topa_min(visible->end, source->end) - region->start <= region->size;
}

bool ipt_graph_fits(const struct ipt_graph *graph, const struct ipt_image *image)
{
	for (size_t n = 0; n < graph->source_count; n++) {
		const struct ipt_graph_source *source = &graph->sources[n];
		struct ipt_visible visible;

		for (uint64_t at = source->start; at < source->end; at = visible.end)
			if (!ipt_image_find(image, at, &visible) || !has_source(&visible, source))
				return false;
	}
	return true;
}

size_t ipt_graph_bytes(const struct ipt_graph *graph)
{
	size_t each = sizeof(*graph->nodes) + sizeof(*graph->leaps) + sizeof(*graph->layouts) +
		      2 * sizeof(*graph->index) + (graph->hasher ? sizeof(*graph->edges) : 0);

	return graph->room * each + graph->source_count * sizeof(*graph->sources);
}

void ipt_graph_clear(struct ipt_graph *graph)
{
	free(graph->nodes);
	free(graph->leaps);
	free(graph->layouts);
	free(graph->edges);
	free(graph->index);
	free(graph->sources);
	*graph = (struct ipt_graph){ .hasher = graph->hasher,
				     .joiner = graph->joiner,
				     .insns = graph->insns };
}
