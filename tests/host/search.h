/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A breadth-first search through states, which are compared byte for byte. The
 * includer defines struct state, without padding.
 */
#ifndef IPT_SEARCH_H
#define IPT_SEARCH_H

#include <stdio.h>
#include <stdlib.h>

#include "../check.h"

struct node {
	struct state state;
	/* How the search first came here. */
	const char *move;
	uint32_t parent;
};

static struct {
	struct node *nodes;
	/* Numbers of nodes, counted from 1, in a table of twice their room. */
	uint32_t *slots;
	uint32_t room;
	uint32_t count;
	/* The node whose moves are being tried. */
	uint32_t at;
} search;

static inline uint32_t *search_slot(const struct state *state)
{
	uint64_t words[sizeof(*state) / 8], hash = 0;

	memcpy(words, state, sizeof(words));
	for (size_t n = 0; n < ARRAY_SIZE(words); n++)
		hash = (hash ^ hash >> 29 ^ words[n]) * 0x9e3779b97f4a7c15;
	for (hash >>= 32;; hash++) {
		uint32_t *slot = &search.slots[hash & (2 * search.room - 1)];

		if (!*slot || !memcmp(&search.nodes[*slot - 1].state, state, sizeof(*state)))
			return slot;
	}
}

static inline void search_grow(void)
{
	search.room = search.room ? 4 * search.room : 1024;
	search.nodes = reallocarray(search.nodes, search.room, sizeof(*search.nodes));
	free(search.slots);
	search.slots = calloc(2UL * search.room, sizeof(*search.slots));
	CHECK(search.nodes && search.slots);
	for (uint32_t n = 0; n < search.count; n++)
		*search_slot(&search.nodes[n].state) = n + 1;
}

static inline void search_add(const struct state *state, const char *move)
{
	uint32_t *slot;

	if (search.count == search.room)
		search_grow();
	slot = search_slot(state);
	if (*slot)
		return;
	search.nodes[search.count++] = (struct node){ *state, move, search.at };
	*slot = search.count;
}

/* Prints a shortest way to the current node, from its end. */
static inline void search_print_path(void)
{
	unsigned int repeats = 1;

	for (const struct node *node = &search.nodes[search.at]; node != search.nodes;
	     node = &search.nodes[node->parent]) {
		if (node->move == search.nodes[node->parent].move) {
			repeats++;
			continue;
		}
		printf("#   after %u x %s\n", repeats, node->move);
		repeats = 1;
	}
}

/* @expand calls search_add() for each successor. Returns the number of states. */
static inline uint32_t search_all(const struct state *first, void (*expand)(struct state from))
{
	uint32_t count;

	search_add(first, "the beginning");
	for (; search.at < search.count; search.at++)
		expand(search.nodes[search.at].state);
	count = search.count;
	free(search.nodes);
	free(search.slots);
	memset(&search, 0, sizeof(search));
	return count;
}

#endif
