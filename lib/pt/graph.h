/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The basic blocks that a trace has reached, so that each instruction is disassembled once.
 *
 * A node is the instructions from some address up to the first branch, or to the first
 * instruction with a role, or to the last that begins within NODE_SPAN bytes. Nodes can
 * overlap. They refer to each other by number, and number 0 is no node.
 *
 * A node starts as a stub that has only its address and mode, and is disassembled when
 * execution first passes through it. A stub whose code is missing stays a stub. So the graph
 * depends only on the bytes that it has read, and serves every image that has those.
 *
 * What is known of a node lies in several arrays, so that a walk fetches only what it needs.
 */
#ifndef IPT_PT_GRAPH_H
#define IPT_PT_GRAPH_H

#include "insn.h"

#define NODE_SPAN 64
/* The most that a node takes, with the room that growing leaves free. */
#define GRAPH_BYTES_PER_NODE 144
/* In place of an enum iptflow_branch: the node has not been disassembled. */
#define NODE_STUB 0xff

/**
 * struct ipt_node - A basic block
 * @next: [1] is where a taken or direct branch leads, or the next instruction if the node ends
 *	in no branch. [0] is the instruction after a conditional branch or a near call.
 * @branch: the enum iptflow_branch of the last instruction, or NODE_STUB
 * @count: the number of instructions
 * @last_offset: how far the last instruction lies from the first
 * @last_size: its length
 * @role: its enum ipt_insn_role
 * @mode: the enum ipt_mode in which the node runs
 * @joins: whether a range of transfers goes on after it, into either of its successors
 */
struct ipt_node {
	uint32_t next[2];
	uint8_t branch;
	uint8_t count;
	uint8_t last_offset;
	uint8_t last_size;
	uint8_t role;
	uint8_t mode;
	bool joins;
} __attribute__((aligned(16)));

/* In place of a node: the one to which the latest open call returns. */
#define LEAP_RETURNS UINT32_MAX

/**
 * struct ipt_leap - All that happens from the start of a node until one result of a TNT is used
 * @next: the node after that, by the result; LEAP_RETURNS; or 0 if the leap cannot be taken
 * @call: the node to which a call on the way returns
 * @count: the number of instructions
 * @call_change: what it adds to the number of open calls: 1, 0 or -1
 * @is_conditional: whether it ends in a conditional branch, whose edges its node then has too
 * @is_joined: whether ipt_graph_fold_joined() has made it. It then serves for counting too.
 *
 * It folds direct jumps and calls into the branch after them, so that the walker can take one
 * step of the same kind for each result. All zero is a leap that has not been worked out, or
 * that does not fit.
 */
struct ipt_leap {
	uint32_t next[2];
	uint32_t call;
	uint16_t count;
	int8_t call_change;
	uint8_t is_conditional : 1;
	uint8_t is_joined : 1;
};

/**
 * struct ipt_node_layout - Where a node's instructions lie
 * @start: the first one's address
 * @offsets: bit N is set if one begins N bytes after that
 */
struct ipt_node_layout {
	uint64_t start;
	uint64_t offsets;
};

/**
 * struct ipt_edge_hasher - How a user of coverage hashes an edge
 * @hash: gives the hash of the edge from the branch at @from to @to
 * @context: passed to @hash
 */
struct ipt_edge_hasher {
	uint64_t (*hash)(void *context, uint64_t from, uint64_t to);
	void *context;
};

/**
 * struct ipt_range_joiner - How a user keeps each range inside its function
 * @may_join: tells whether a range may go on from the conditional branch, direct jump or other
 *	instruction at @from to that at @to
 * @reach: gives the number of bytes from @address to the end of its function, or 0 if that is not
 *	known. Assembly can run on past that end without a branch, but a node does not.
 * @context: passed to both
 */
struct ipt_range_joiner {
	bool (*may_join)(void *context, uint64_t from, uint64_t to);
	uint64_t (*reach)(void *context, uint64_t address);
	void *context;
};

/**
 * struct ipt_graph - The nodes. Set the first three fields, and zero the rest.
 * @hasher: hashes the edges, or is NULL
 * @joiner: or NULL, for ranges that go on through all conditional branches and no jump
 * @insns: speeds up disassembly, and can serve several graphs
 * @nodes: by number. Adding a node can move this array and the next three.
 * @leaps: by number
 * @layouts: by number
 * @edges: by number, the hashes of the two edges of the conditional branch that ends a node or its
 *	leap. Only with a @hasher.
 * @count: the numbers in use, with 0
 * @room: the length of the arrays
 * @index: a hash table from address and mode to number, with twice @room entries
 * @sources: the stretches of code that have been read, in order of address
 * @source_count: their number
 */
struct ipt_graph {
	const struct ipt_edge_hasher *hasher;
	const struct ipt_range_joiner *joiner;
	struct ipt_insn_cache *insns;
	struct ipt_node *nodes;
	struct ipt_leap *leaps;
	struct ipt_node_layout *layouts;
	uint64_t (*edges)[2];
	uint32_t count;
	uint32_t room;
	uint32_t *index;
	struct ipt_graph_source *sources;
	size_t source_count;
};

/**
 * ipt_graph_edge() - Give the number of an edge, which is its index in ipt_graph_edge_hashes()
 * @node: a node that ends in a conditional branch, or whose leap does
 * @taken: the result of that branch
 *
 * Return: The number. An edge has one for each such node.
 */
static inline uint32_t ipt_graph_edge(uint32_t node, bool taken)
{
	return 2 * node + taken;
}

/**
 * ipt_graph_edge_hashes() - Get the hashes of a graph's edges
 * @graph: has a hasher and a node
 *
 * Return: An array by the edges' numbers. The first two are free, since no node has number 0.
 */
static inline uint64_t *ipt_graph_edge_hashes(const struct ipt_graph *graph)
{
	return (uint64_t *)graph->edges;
}

/**
 * ipt_graph_node() - Find the node that begins at an address, or add a stub for it
 * @graph: the graph
 * @address: the first instruction
 * @mode: how it runs
 *
 * Return: The node's number, or 0 without memory.
 */
uint32_t ipt_graph_node(struct ipt_graph *graph, uint64_t address, enum ipt_mode mode);

/**
 * ipt_graph_disassemble() - Turn a stub into a node, and add stubs for its successors
 * @graph: the graph
 * @image: one that the graph fits
 * @number: the stub
 *
 * Return: 0; -ENODATA if @image has no code there; -EILSEQ if its first instruction is not
 * known; or -ENOMEM. After an error it is still a stub.
 */
int ipt_graph_disassemble(struct ipt_graph *graph, const struct ipt_image *image, uint32_t number);

/**
 * ipt_graph_fold() - Work out a node's leap, if the nodes on its way have been disassembled
 * @graph: the graph
 * @number: the node
 */
void ipt_graph_fold(struct ipt_graph *graph, uint32_t number);

/**
 * ipt_graph_fold_joined() - Work out a node's leap for transfers, through nodes that all join
 * @graph: a graph without a hasher
 * @number: the node
 *
 * Such a leap ends in a conditional branch, and has that one's node in place of a call.
 */
void ipt_graph_fold_joined(struct ipt_graph *graph, uint32_t number);

/**
 * ipt_graph_fits() - Check that an image has all the code that a graph was built from
 * @graph: the graph
 * @image: the image
 *
 * Return: true if the graph is right for @image.
 */
bool ipt_graph_fits(const struct ipt_graph *graph, const struct ipt_image *image);

/**
 * ipt_graph_bytes() - Measure a graph
 * @graph: the graph
 *
 * Return: The memory that it holds.
 */
size_t ipt_graph_bytes(const struct ipt_graph *graph);

/**
 * ipt_graph_clear() - Drop all nodes and free their memory
 * @graph: keeps its first three fields, and can be used again
 */
void ipt_graph_clear(struct ipt_graph *graph);

#endif
