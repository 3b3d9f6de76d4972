// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tree.h"

/* Nodes wait here for the end of the oldest among them. That takes 32 MiB. */
#define QUEUE_SIZE (1 << 19)

static const struct tree_reader *reader;
static struct node *queue;
/* Node number N, from 1 up, lies at N % QUEUE_SIZE. A call's note is its node's number. */
static uint64_t oldest = 1, next = 1;

static void release_oldest(void)
{
	struct node *node = &queue[oldest++ % QUEUE_SIZE];

	reader->take(node);
	if (node->kind == NODE_REMARK)
		free(node->remark);
}

static void release_finished(void)
{
	while (oldest < next &&
	       (queue[oldest % QUEUE_SIZE].kind != NODE_RUNNING || !reader->is_timed))
		release_oldest();
}

static uint64_t add(struct node node)
{
	uint64_t number = next;

	if (next - oldest == QUEUE_SIZE)
		release_oldest();
	queue[next++ % QUEUE_SIZE] = node;
	release_finished();
	return number;
}

static struct node node_of(const struct runner *runner, const struct call *call,
			   enum node_kind kind)
{
	return (struct node){ .runner = *runner,
			      .view = call->view,
			      .address = call->address,
			      .start = call->start,
			      .end = call->end,
			      .depth = call->depth,
			      .kind = kind,
			      .has_returned = call->has_returned };
}

static void enter(const struct runner *runner, struct call *call)
{
	if (call->depth < reader->depth_limit && walk_shows_line())
		call->note = add(node_of(runner, call, NODE_RUNNING));
}

static void leave(const struct runner *runner, const struct call *call, struct call *caller)
{
	struct node *node = &queue[call->note % QUEUE_SIZE];

	if (!call->note || !reader->is_timed)
		return;
	if (call->note < oldest) {
		add(node_of(runner, call, NODE_LATE_END));
		return;
	}
	node->kind = call->has_returned ? NODE_RETURNED : NODE_UNFINISHED;
	node->end = call->end;
	release_finished();
}

static void remark(const struct runner *runner, uint64_t tsc, const char *text)
{
	if (walk_shows_remarks())
		add((struct node){ .runner = *runner,
				   .remark = must(strdup(text)),
				   .start = tsc,
				   .kind = NODE_REMARK });
}

int tree_walk(const struct tree_reader *chosen)
{
	static const struct stack_listener listener = { enter, leave, remark, NULL };

	reader = chosen;
	queue = must(calloc(QUEUE_SIZE, sizeof(*queue)));
	return stack_walk(&listener, reader->is_timed, reader->prints);
}
