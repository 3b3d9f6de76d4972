/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Which bytes lay at an address. This is the decoder's only view of code, whether that comes
 * from ELF files, from pages copied out of a process or from a crash log. It needs only libc.
 *
 * An image is a small value that never changes. Mapping a region gives a new image, the next
 * generation, which shares all that the region does not cover with the one before. So a
 * replacement costs time and memory logarithmic in the number of mappings, and any thread may
 * read any generation without a lock.
 */
#ifndef IPT_IMAGE_IMAGE_H
#define IPT_IMAGE_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ipt_binary;
struct ipt_image_node;
struct iptflow_function;

/**
 * struct ipt_region - One mapping of code. It must outlive the images that hold it.
 * @start: its first address
 * @end: the address after its last
 * @offset: where @start lies in its file
 * @path: the file as the process named it, a name in brackets, or "" for anonymous memory
 * @build_id: the file's build id as recorded, in hexadecimal, or ""
 * @bytes: the code at @start, or NULL if it is not at hand. Equal pointers mean equal code.
 * @size: how many @bytes there are. A file can be shorter than its mapping.
 * @binary: the ELF file that has its names, or NULL
 * @problem: why there are no @bytes, or NULL
 * @function: the one function that a JIT has put there, or NULL. @offset then counts from its start.
 * @uncertain: NULL if @bytes are those that ran. Otherwise a flag that regions share, which a
 *	decoder sets atomically when it reads from one of them.
 * @yields: whether the image's JIT code shows through it
 */
struct ipt_region {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	const char *path;
	const char *build_id;
	const uint8_t *bytes;
	uint64_t size;
	struct ipt_binary *binary;
	const char *problem;
	const struct iptflow_function *function;
	bool *uncertain;
	bool yields;
};

/**
 * struct ipt_visible - A part of a region that no other region covers
 * @start: its first address
 * @end: the address after its last
 * @region: the whole region
 */
struct ipt_visible {
	uint64_t start;
	uint64_t end;
	const struct ipt_region *region;
};

/**
 * struct ipt_image - One generation of an address space. All zero is an empty one.
 * @root: its own regions
 * @overlay: regions that lie over those, such as the kernel's; or NULL
 * @underlay: regions that show only where those two have none; or NULL
 * @jit: regions that show only in place of one that yields; or NULL
 *
 * Two images with the same @root, @overlay and @jit are the same, until their pool is freed.
 */
struct ipt_image {
	const struct ipt_image_node *root;
	const struct ipt_image_node *overlay;
	const struct ipt_image_node *underlay;
	const struct ipt_image_node *jit;
};

/**
 * struct ipt_image_pool - The memory that related images share. Start with all zero.
 * @slabs: private to image.c
 * @generation: private to image.c
 */
struct ipt_image_pool {
	struct ipt_image_slab *slabs;
	uint64_t generation;
};

/**
 * ipt_image_map() - Lay a region over what an image has
 * @pool: holds @image, and all that it shares memory with
 * @image: becomes the next generation. Copies that were made of it stay as they are.
 * @region: must not be empty
 *
 * Return: 0, or -ENOMEM with @image as it was.
 */
int ipt_image_map(struct ipt_image_pool *pool, struct ipt_image *image,
		  const struct ipt_region *region);

/**
 * ipt_image_amend() - Lay a region over an image, and reuse the memory of what that replaces
 * @pool: holds @image, and all that it shares memory with
 * @image: the image. Copies of it that were made since the pool was last sealed become invalid.
 * @region: must not be empty
 *
 * Return: 0, or -ENOMEM with @image as it was.
 */
int ipt_image_amend(struct ipt_image_pool *pool, struct ipt_image *image,
		    const struct ipt_region *region);

/**
 * ipt_image_underlay() - Let another image show wherever an image has nothing
 * @pool: holds both images
 * @image: must have regions of its own. It gets a new root, which tells it from its copies.
 * @below: its own regions become the underlay. It must not be amended afterwards.
 *
 * Return: 0, or -ENOMEM with @image as it was.
 */
int ipt_image_underlay(struct ipt_image_pool *pool, struct ipt_image *image,
		       const struct ipt_image *below);

/**
 * ipt_image_pool_seal() - Protect the images that exist from ipt_image_amend()
 * @pool: their pool. ipt_image_map() seals it too, before it makes its change.
 */
void ipt_image_pool_seal(struct ipt_image_pool *pool);

/**
 * ipt_image_pool_free() - Free all images of a pool, but not their regions
 * @pool: is empty afterwards
 */
void ipt_image_pool_free(struct ipt_image_pool *pool);

/**
 * ipt_image_find() - Find what is mapped at an address
 * @image: the generation to look in
 * @address: the address
 * @visible: receives the widest stretch around @address in which one region shows
 *
 * Return: false if nothing is known to be mapped there.
 */
bool ipt_image_find(const struct ipt_image *image, uint64_t address, struct ipt_visible *visible);

/**
 * ipt_image_next() - Step through an image in order of address
 * @image: the generation to look in
 * @address: where to look from
 * @visible: receives the first stretch that ends after @address
 *
 * Return: false if there is none.
 */
bool ipt_image_next(const struct ipt_image *image, uint64_t address, struct ipt_visible *visible);

/**
 * ipt_image_bytes() - Get the code at an address
 * @image: the generation to look in
 * @address: the address
 * @size: receives how many bytes follow in a row in the same region, or 0
 *
 * Return: The bytes, or NULL if they are not known.
 */
const uint8_t *ipt_image_bytes(const struct ipt_image *image, uint64_t address, size_t *size);

/**
 * ipt_image_copy() - Copy the code at an address, also if it spans several regions
 * @image: the generation to look in
 * @address: the address
 * @to: receives the bytes
 * @size: the most to copy
 *
 * Return: How many are known in a row, up to @size.
 */
size_t ipt_image_copy(const struct ipt_image *image, uint64_t address, void *to, size_t size);

#endif
