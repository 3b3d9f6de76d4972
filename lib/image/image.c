// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Each layer of an image is an AVL tree of disjoint stretches of addresses. A change copies the
 * nodes on its way down and leaves the old ones to earlier generations. All balancing is done
 * by join(), which makes one tree of two trees and a node that lies between them.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "image.h"

/* No AVL tree that fits into memory is higher. */
#define MAX_HEIGHT 92
/* One change makes fewer nodes than this for each level of the tree. */
#define NODES_PER_LEVEL 16
/* It holds the largest change several times, so that little of it stays unused. */
#define SLAB_NODES (8 * NODES_PER_LEVEL * (MAX_HEIGHT + 2))

enum side { BELOW, ABOVE };

struct ipt_image_node {
	struct ipt_visible visible;
	const struct ipt_image_node *child[2];
	/* The pool's generation when the node was made. Only the latest's nodes may be changed. */
	uint64_t generation : 56;
	uint64_t height : 8;
};

struct ipt_image_slab {
	struct ipt_image_slab *previous;
	size_t used;
	struct ipt_image_node nodes[];
};

static unsigned int height_of(const struct ipt_image_node *tree)
{
	return tree ? tree->height : 0;
}

/* Makes room for a whole change beforehand, so that none can fail halfway. */
static int reserve(struct ipt_image_pool *pool, const struct ipt_image_node *tree)
{
	size_t needed = (size_t)NODES_PER_LEVEL * (height_of(tree) + 2);
	struct ipt_image_slab *slab = pool->slabs;

	if (slab && slab->used + needed <= SLAB_NODES)
		return 0;
	slab = malloc(sizeof(*slab) + SLAB_NODES * sizeof(*slab->nodes));
	if (!slab)
		return -ENOMEM;
	slab->previous = pool->slabs;
	slab->used = 0;
	pool->slabs = slab;
	return 0;
}

static struct ipt_image_node *new_node(struct ipt_image_pool *pool, struct ipt_visible visible)
{
	struct ipt_image_node *node = &pool->slabs->nodes[pool->slabs->used++];

	*node = (struct ipt_image_node){ .visible = visible, .generation = pool->generation };
	return node;
}

/* Returns @node if no earlier generation shares it, and otherwise a copy without children. */
static struct ipt_image_node *writable(struct ipt_image_pool *pool,
				       const struct ipt_image_node *node)
{
	if (node->generation == pool->generation)
		return (struct ipt_image_node *)node;
	return new_node(pool, node->visible);
}

/* Gives @node, or a copy of it, the child @near on @side and the child @far on the other. */
static const struct ipt_image_node *attach(struct ipt_image_pool *pool,
					   const struct ipt_image_node *node, enum side side,
					   const struct ipt_image_node *near,
					   const struct ipt_image_node *far)
{
	struct ipt_image_node *parent = writable(pool, node);

	parent->child[side] = near;
	parent->child[!side] = far;
	parent->height = 1 + (height_of(near) > height_of(far) ? height_of(near) : height_of(far));
	return parent;
}

/* As attach(), but rotates if @near is higher than @far by two. */
static const struct ipt_image_node *balance(struct ipt_image_pool *pool,
					    const struct ipt_image_node *node, enum side side,
					    const struct ipt_image_node *near,
					    const struct ipt_image_node *far)
{
	const struct ipt_image_node *outer, *inner;

	if (!near || near->height <= height_of(far) + 1)
		return attach(pool, node, side, near, far);
	outer = near->child[side];
	inner = near->child[!side];
	if (!inner || height_of(outer) >= inner->height)
		return attach(pool, near, side, outer, attach(pool, node, side, inner, far));
	near = attach(pool, near, side, outer, inner->child[side]);
	node = attach(pool, node, side, inner->child[!side], far);
	return attach(pool, inner, side, near, node);
}

/* As attach(), for trees of any heights. It takes time in proportion to their difference. */
static const struct ipt_image_node *join(struct ipt_image_pool *pool,
					 const struct ipt_image_node *node, enum side side,
					 const struct ipt_image_node *near,
					 const struct ipt_image_node *far)
{
	if (height_of(far) > height_of(near) + 1)
		return join(pool, node, !side, far, near);
	if (!near || near->height <= height_of(far) + 1)
		return attach(pool, node, side, near, far);
	return balance(pool, near, !side, join(pool, node, side, near->child[!side], far),
		       near->child[side]);
}

/* Returns the part of @tree that lies on @side of the address @edge. */
static const struct ipt_image_node *keep(struct ipt_image_pool *pool,
					 const struct ipt_image_node *tree, enum side side,
					 uint64_t edge)
{
	const struct ipt_image_node *near, *far = NULL;
	struct ipt_visible part;

	while (tree && (side == BELOW ? tree->visible.start >= edge : tree->visible.end <= edge))
		tree = tree->child[side];
	if (!tree)
		return NULL;
	near = tree->child[side];
	part = tree->visible;
	if (side == BELOW && part.end > edge) {
		part.end = edge;
		tree = new_node(pool, part);
	} else if (side == ABOVE && part.start < edge) {
		part.start = edge;
		tree = new_node(pool, part);
	} else {
		far = keep(pool, tree->child[!side], side, edge);
	}
	return join(pool, tree, side, near, far);
}

/* Returns @tree with @region laid over it. */
static const struct ipt_image_node *cover(struct ipt_image_pool *pool,
					  const struct ipt_image_node *tree,
					  const struct ipt_region *region)
{
	struct ipt_visible whole = { region->start, region->end, region }, old;
	const struct ipt_image_node *below, *above;
	struct ipt_image_node *node;

	if (!tree)
		return attach(pool, new_node(pool, whole), BELOW, NULL, NULL);
	old = tree->visible;
	below = tree->child[BELOW];
	above = tree->child[ABOVE];
	if (whole.end <= old.start)
		return join(pool, tree, BELOW, cover(pool, below, region), above);
	if (whole.start >= old.end)
		return join(pool, tree, BELOW, below, cover(pool, above, region));

	if (old.start < whole.start)
		below = join(pool,
			     new_node(pool,
				      (struct ipt_visible){ old.start, whole.start, old.region }),
			     BELOW, below, NULL);
	else if (old.start > whole.start)
		below = keep(pool, below, BELOW, whole.start);
	if (old.end > whole.end)
		above = join(pool,
			     new_node(pool, (struct ipt_visible){ whole.end, old.end, old.region }),
			     ABOVE, above, NULL);
	else if (old.end < whole.end)
		above = keep(pool, above, ABOVE, whole.end);
	node = writable(pool, tree);
	node->visible = whole;
	return join(pool, node, BELOW, below, above);
}

int ipt_image_amend(struct ipt_image_pool *pool, struct ipt_image *image,
		    const struct ipt_region *region)
{
	int error = reserve(pool, image->root);

	if (!error)
		image->root = cover(pool, image->root, region);
	return error;
}

void ipt_image_pool_seal(struct ipt_image_pool *pool)
{
	pool->generation++;
}

int ipt_image_map(struct ipt_image_pool *pool, struct ipt_image *image,
		  const struct ipt_region *region)
{
	ipt_image_pool_seal(pool);
	return ipt_image_amend(pool, image, region);
}

int ipt_image_underlay(struct ipt_image_pool *pool, struct ipt_image *image,
		       const struct ipt_image *below)
{
	const struct ipt_image_node *root = image->root;
	int error = reserve(pool, root);

	if (error)
		return error;
	image->root = attach(pool, new_node(pool, root->visible), BELOW, root->child[BELOW],
			     root->child[ABOVE]);
	image->underlay = below->root;
	return 0;
}

void ipt_image_pool_free(struct ipt_image_pool *pool)
{
	while (pool->slabs) {
		struct ipt_image_slab *slab = pool->slabs;

		pool->slabs = slab->previous;
		free(slab);
	}
}

/*
 * Narrows @visible to the stretch of @tree that holds @address, or to the hole there if it has
 * none. Returns whether it has one.
 */
static bool search(const struct ipt_image_node *tree, uint64_t address, struct ipt_visible *visible)
{
	while (tree) {
		const struct ipt_visible *at = &tree->visible;

		if (address < at->start) {
			if (at->start < visible->end)
				visible->end = at->start;
			tree = tree->child[BELOW];
		} else if (address >= at->end) {
			if (at->end > visible->start)
				visible->start = at->end;
			tree = tree->child[ABOVE];
		} else {
			if (at->start > visible->start)
				visible->start = at->start;
			if (at->end < visible->end)
				visible->end = at->end;
			visible->region = at->region;
			return true;
		}
	}
	return false;
}

bool ipt_image_find(const struct ipt_image *image, uint64_t address, struct ipt_visible *visible)
{
	*visible = (struct ipt_visible){ .end = UINT64_MAX };
	if (!search(image->overlay, address, visible) && !search(image->root, address, visible) &&
	    !search(image->underlay, address, visible))
		return false;
	if (image->jit && visible->region->yields)
		search(image->jit, address, visible);
	return true;
}

bool ipt_image_next(const struct ipt_image *image, uint64_t address, struct ipt_visible *visible)
{
	/* A failed search leaves the hole in @visible. */
	return ipt_image_find(image, address, visible) ||
	       ipt_image_find(image, visible->end, visible);
}

const uint8_t *ipt_image_bytes(const struct ipt_image *image, uint64_t address, size_t *size)
{
	const struct ipt_region *region;
	struct ipt_visible visible;
	uint64_t offset, end;

	*size = 0;
	if (!ipt_image_find(image, address, &visible))
		return NULL;
	region = visible.region;
	offset = address - region->start;
	if (!region->bytes || offset >= region->size)
		return NULL;
	end = visible.end - region->start;
	*size = (end < region->size ? end : region->size) - offset;
	return region->bytes + offset;
}

size_t ipt_image_copy(const struct ipt_image *image, uint64_t address, void *to, size_t size)
{
	size_t copied = 0, more;

	while (copied < size) {
		const uint8_t *bytes = ipt_image_bytes(image, address + copied, &more);

		if (!bytes)
			break;
		more = more < size - copied ? more : size - copied;
		memcpy((uint8_t *)to + copied, bytes, more);
		copied += more;
	}
	return copied;
}
