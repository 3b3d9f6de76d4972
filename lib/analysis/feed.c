// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "feed.h"

/* The window holds 10 MiB of items, which is a few turns of the merge of the streams. */
#define WINDOW_ITEMS (1 << 18)
/* Each chunk counts as this many items more, which bounds the length of the list too. */
#define CHUNK_LOAD 128

static bool end_feed(struct ipt_feed *feed, int error)
{
	feed->has_ended = true;
	feed->error = error;
	return false;
}

/* The source reuses its batch at the next read. */
static bool copy_items(struct ipt_feed *feed, struct ipt_chunk *chunk)
{
	size_t count = chunk->end - chunk->at;

	chunk->copy = reallocarray(NULL, count + 1, sizeof(*chunk->copy));
	if (!chunk->copy)
		return false;
	chunk->at = memcpy(chunk->copy, chunk->at, count * sizeof(*chunk->copy));
	chunk->end = chunk->at + count;
	chunk->copied = count;
	feed->load += count;
	return true;
}

bool ipt_feed_extend(struct ipt_feed *feed)
{
	struct iptflow_batch batch;
	struct ipt_chunk *chunk;
	uint64_t complete_until;
	int result;

	if (feed->has_ended || feed->load >= WINDOW_ITEMS)
		return false;
	if (feed->last && !feed->last->copy && !copy_items(feed, feed->last))
		return end_feed(feed, ipt_fail_memory());
	result = feed->source->read(feed->source->context, &batch, &complete_until);
	if (result <= 0)
		return end_feed(feed, result);
	chunk = malloc(sizeof(*chunk));
	if (!chunk)
		return end_feed(feed, ipt_fail_memory());
	*chunk = (struct ipt_chunk){ .thread = batch.thread,
				     .code = batch.code,
				     .at = batch.items,
				     .end = batch.items + batch.count,
				     .number = ++feed->chunks_read,
				     .complete_until = complete_until };
	*(feed->last ? &feed->last->next : &feed->first) = chunk;
	feed->last = chunk;
	feed->load += CHUNK_LOAD;
	return true;
}

/* Whether the tracker forgets suspended stacks at @item, as trace is missing there. */
static bool is_loss(const struct iptflow_item *item)
{
	return item->kind == IPTFLOW_GAP || item->kind == IPTFLOW_MIGRATION ||
	       (item->kind == IPTFLOW_ERROR && item->cause != IPTFLOW_ERROR_NO_CODE);
}

static bool has_loss(struct ipt_chunk *chunk)
{
	for (const struct iptflow_item *item = chunk->at; !chunk->is_searched && item < chunk->end;
	     item++)
		if (is_loss(item))
			chunk->loss_from_end = chunk->end - item;
	chunk->is_searched = true;
	return chunk->loss_from_end && chunk->loss_from_end <= (size_t)(chunk->end - chunk->at);
}

const struct ipt_chunk *ipt_feed_last_before_loss(struct ipt_feed *feed)
{
	struct ipt_chunk *chunk = feed->first;

	if (has_loss(chunk))
		return chunk;
	while (chunk->next && !has_loss(chunk->next))
		chunk = chunk->next;
	return chunk;
}

void ipt_feed_drop(struct ipt_feed *feed, struct ipt_chunk *chunk)
{
	struct ipt_chunk **link = &feed->first, *before = NULL;

	for (; *link != chunk; link = &before->next)
		before = *link;
	*link = chunk->next;
	if (feed->last == chunk)
		feed->last = before;
	feed->load -= chunk->copied + CHUNK_LOAD;
	free(chunk->copy);
	free(chunk);
}
