// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Turns a run into an edge map. Each packet moves along a graph of blocks that
 * is kept from run to run, so an instruction is disassembled once.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "code.h"
#include "lib/base/error.h"
#include <iptdev.h>
#include "lib/pt/packet.h"

#define RETURN_STACK 64
/* More direct branches in a row than this are a loop that makes no packets. */
#define LONGEST_DIRECT_PATH (1U << 20)

struct iptdev_coverage {
	struct ipt_code code;
	struct ipt_range filters[IPT_MAX_RANGES];
	unsigned int filter_count;
};

struct walk {
	struct iptdev_coverage *coverage;
	uint8_t *map;
	size_t mask;
	/* Where execution is; NULL while nothing is traced. */
	struct ipt_code_block *block;
	/* Results not used yet, because the TIP of an earlier branch is still to come. */
	uint64_t results;
	unsigned int result_count;
	bool in_psb;
	/* A FUP has said that the next TIP is an interrupt's and not a branch's. */
	bool interrupted;
	/* The FUP after a MODE.TSX that is no abort only says where that was. */
	bool skips_fup;
	struct ipt_code_block *calls[RETURN_STACK];
	unsigned int call_count;
};

static int mismatch(const struct walk *walk)
{
	if (walk->block && walk->block->kind == BRANCH_DEAD_END)
		return ipt_fail(-EFAULT, "the run reaches %#" PRIx64 ", where no code is known",
				walk->block->address);
	return ipt_fail(-EILSEQ, "the trace does not fit the code at %#" PRIx64,
			walk->block ? walk->block->address : 0);
}

static void count_edge(struct walk *walk, uint64_t edge)
{
	uint8_t *counter = &walk->map[edge & walk->mask];

	*counter += *counter != UINT8_MAX;
}

static int go_to(struct walk *walk, uint64_t address)
{
	walk->block = ipt_code_block(&walk->coverage->code, address);
	if (walk->block)
		return 0;
	ipt_fail_errno("following the run");
	return -ENOMEM;
}

static int follow(struct walk *walk, struct ipt_code_block *from, bool taken)
{
	int error = 0;

	walk->block = from->successor[taken];
	if (!walk->block)
		error = go_to(walk, from->to[taken]);
	from->successor[taken] = walk->block;
	return error;
}

static bool is_traced(const struct iptdev_coverage *coverage, uint64_t address)
{
	for (unsigned int n = 0; n < coverage->filter_count; n++)
		if (address >= coverage->filters[n].first && address <= coverage->filters[n].last)
			return true;
	return !coverage->filter_count;
}

/*
 * Follows direct branches up to one that needs a packet, or that leaves the
 * filters, or to the block that holds @until.
 */
static int run_ahead(struct walk *walk, uint64_t until)
{
	for (unsigned int steps = 0; steps < LONGEST_DIRECT_PATH; steps++) {
		struct ipt_code_block *block = walk->block;
		int error;

		if ((block->kind != BRANCH_JUMP && block->kind != BRANCH_CALL) ||
		    (until >= block->start && until <= block->address) ||
		    !is_traced(walk->coverage, block->to[1]))
			return 0;
		if (block->kind == BRANCH_CALL && block->to[1] != block->to[0])
			walk->calls[walk->call_count++ % RETURN_STACK] = block;
		error = follow(walk, block, true);
		if (error)
			return error;
	}
	return mismatch(walk);
}

static int use_results(struct walk *walk)
{
	while (walk->result_count) {
		bool taken = walk->results >> (walk->result_count - 1) & 1;
		int error;

		if (!walk->block)
			return mismatch(walk);
		error = run_ahead(walk, 0);
		if (error)
			return error;
		switch (walk->block->kind) {
		case BRANCH_CONDITIONAL:
			count_edge(walk, walk->block->edge[taken]);
			error = follow(walk, walk->block, taken);
			break;
		case BRANCH_RETURN:
			if (!taken || !walk->call_count)
				return mismatch(walk);
			error = follow(walk, walk->calls[--walk->call_count % RETURN_STACK], false);
			break;
		case BRANCH_JUMP_INDIRECT:
		case BRANCH_CALL_INDIRECT:
		case BRANCH_FAR:
			return 0;
		default:
			return mismatch(walk);
		}
		if (error)
			return error;
		walk->result_count--;
	}
	return 0;
}

/* Counts the edge of the branch that a TIP or TIP.PGD belongs to. */
static int leave_block(struct walk *walk, const struct ipt_packet *packet)
{
	int error = run_ahead(walk, 0);
	struct ipt_code_block *block = walk->block;

	if (error)
		return error;
	switch (block->kind) {
	case BRANCH_CALL_INDIRECT:
		if (packet->type == PACKET_TIP)
			walk->calls[walk->call_count++ % RETURN_STACK] = block;
		/* fall through */
	case BRANCH_JUMP_INDIRECT:
		count_edge(walk,
			   ipt_code_edge(&walk->coverage->code, block->address, packet->payload));
		return 0;
	case BRANCH_RETURN:
		walk->call_count -= walk->call_count && packet->type == PACKET_TIP;
		return 0;
	case BRANCH_FAR:
		return 0;
	case BRANCH_CONDITIONAL:
		/* Only a taken branch leaves a range. */
		count_edge(walk, block->edge[1]);
		/* fall through */
	case BRANCH_JUMP:
	case BRANCH_CALL:
		return packet->type == PACKET_TIP_PGD ? 0 : mismatch(walk);
	default:
		return mismatch(walk);
	}
}

static int take_target(struct walk *walk, const struct ipt_packet *packet)
{
	int error = 0;

	if (walk->block && !walk->interrupted)
		error = leave_block(walk, packet);
	walk->interrupted = false;
	walk->block = NULL;
	if (!error && packet->type == PACKET_TIP)
		error = go_to(walk, packet->payload);
	return error ? error : use_results(walk);
}

static int take_fup(struct walk *walk, uint64_t address)
{
	int error;

	if (walk->in_psb)
		return go_to(walk, address);
	if (!walk->block)
		return 0;
	error = run_ahead(walk, address);
	walk->interrupted = !walk->skips_fup;
	walk->skips_fup = false;
	return error;
}

static int step(struct walk *walk, const struct ipt_packet *packet)
{
	switch (packet->type) {
	case PACKET_TNT_8:
	case PACKET_TNT_64:
		if (walk->result_count)
			return mismatch(walk);
		walk->results = packet->payload;
		walk->result_count = packet->count;
		return use_results(walk);
	case PACKET_TIP:
	case PACKET_TIP_PGD:
		return take_target(walk, packet);
	case PACKET_TIP_PGE:
		return go_to(walk, packet->payload);
	case PACKET_FUP:
		return take_fup(walk, packet->payload);
	case PACKET_MODE:
		walk->skips_fup = !walk->in_psb && (packet->payload & 0xe2) == 0x20;
		return 0;
	case PACKET_PSB:
		walk->call_count = 0;
		walk->block = NULL;
		/* fall through */
	case PACKET_PSBEND:
		walk->in_psb = packet->type == PACKET_PSB;
		return 0;
	case PACKET_OVF:
		return ipt_fail(-EOVERFLOW, "the run has lost trace");
	default:
		return 0;
	}
}

int iptdev_coverage_add(struct iptdev_coverage *coverage, const struct iptdev_span *run,
			uint8_t *map, size_t map_size)
{
	struct ipt_packet_reader reader = { .data = run->data, .size = run->size };
	struct walk walk = { .coverage = coverage, .map = map, .mask = map_size - 1 };
	struct ipt_packet packet;
	int result;

	if (!map_size || (map_size & (map_size - 1)))
		return ipt_fail(-EINVAL, "the map's size, %zu, is not a power of two", map_size);
	while ((result = ipt_packet_next(&reader, &packet)) > 0) {
		result = step(&walk, &packet);
		if (result)
			return result;
	}
	return result ? ipt_fail(-EILSEQ, "there is no packet at offset %zu of the run",
				 reader.offset) :
			0;
}

size_t iptdev_coverage_index(const struct iptdev_coverage *coverage, uint64_t from, uint64_t to,
			     size_t map_size)
{
	return ipt_code_edge(&coverage->code, from, to) & (map_size - 1);
}

int iptdev_coverage_open(struct iptdev_coverage **coverage, pid_t pid,
			 const struct ipt_config *config)
{
	struct iptdev_coverage *made = calloc(1, sizeof(*made));
	int error;

	*coverage = NULL;
	if (!made)
		return ipt_fail_errno("opening coverage");
	for (unsigned int n = 0; config && n < config->range_count && n < IPT_MAX_RANGES; n++)
		if (config->ranges[n].type == IPT_RANGE_FILTER)
			made->filters[made->filter_count++] = config->ranges[n];
	error = ipt_code_open(&made->code, pid ? pid : getpid());
	if (error)
		iptdev_coverage_close(made);
	else
		*coverage = made;
	return error;
}

void iptdev_coverage_close(struct iptdev_coverage *coverage)
{
	if (coverage)
		ipt_code_close(&coverage->code);
	free(coverage);
}
