// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "cache.h"

void ipt_cache_clear_slot(struct ipt_cache_slot *slot)
{
	ipt_graph_clear(&slot->graph);
	ipt_memo_clear(&slot->memo);
}

static struct ipt_cache_slot *find_fitting(struct ipt_cache *cache, const struct ipt_image *image)
{
	struct ipt_cache_slot *slots = cache->slots;

	for (size_t n = 0; n < CACHE_SLOTS; n++)
		if (slots[n].used && slots[n].image.root == image->root &&
		    slots[n].image.overlay == image->overlay && slots[n].image.jit == image->jit)
			return &slots[n];
	for (size_t n = 0; n < CACHE_SLOTS; n++)
		if (slots[n].used && ipt_graph_fits(&slots[n].graph, image))
			return &slots[n];
	return NULL;
}

/* A memo is learnt again sooner than a graph, so all memos go before any graph does. */
static bool goes_before(const struct ipt_cache_slot *slot, const struct ipt_cache_slot *other)
{
	if (!slot->memo.entries != !other->memo.entries)
		return slot->memo.entries;
	return slot->used < other->used;
}

/* Frees the oldest memos and graphs but those of @kept, until the others are within their bound. */
static void trim(struct ipt_cache *cache, const struct ipt_cache_slot *kept)
{
	for (;;) {
		struct ipt_cache_slot *oldest = NULL;
		size_t bytes = 0;

		for (size_t n = 0; n < CACHE_SLOTS; n++) {
			struct ipt_cache_slot *slot = &cache->slots[n];

			if (slot == kept || !slot->used)
				continue;
			bytes += ipt_graph_bytes(&slot->graph) + ipt_memo_bytes(&slot->memo);
			if (!oldest || goes_before(slot, oldest))
				oldest = slot;
		}
		if (!oldest || bytes <= cache->graph_bytes)
			return;
		if (oldest->memo.entries) {
			ipt_memo_clear(&oldest->memo);
			continue;
		}
		ipt_cache_clear_slot(oldest);
		oldest->used = 0;
	}
}

struct ipt_cache_slot *ipt_cache_choose(struct ipt_cache *cache, const struct ipt_image *image)
{
	struct ipt_cache_slot *slot = find_fitting(cache, image);

	if (!slot) {
		slot = cache->slots;
		for (size_t n = 1; n < CACHE_SLOTS; n++)
			if (cache->slots[n].used < slot->used)
				slot = &cache->slots[n];
		ipt_cache_clear_slot(slot);
		slot->graph.hasher = cache->hasher;
		slot->graph.joiner = cache->joiner;
		slot->graph.insns = &cache->insns;
	}
	slot->image = *image;
	slot->used = ++cache->choices;
	trim(cache, slot);
	return slot;
}

void ipt_cache_free(struct ipt_cache *cache)
{
	for (size_t n = 0; n < CACHE_SLOTS; n++) {
		ipt_cache_clear_slot(&cache->slots[n]);
		cache->slots[n].used = 0;
	}
}
