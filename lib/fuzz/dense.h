/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The dense map, in which each outcome of a conditional branch has a counter of its own.
 *
 * The branches are found by disassembling each area of covered code from its start. So their order
 * depends only on the code, and every process comes to the same counters, wherever it has the
 * areas. Other edges are hashed into the counters after those. That includes a conditional branch
 * which data among the instructions has hidden from the disassembly.
 */
#ifndef IPT_FUZZ_DENSE_H
#define IPT_FUZZ_DENSE_H

#include "lib/analysis/edges.h"

/* The first counters are no edge's. They say that a run took place, and that it lacks edges. */
enum { IPT_COUNTER_ALIVE, IPT_COUNTER_INCOMPLETE, IPT_FIRST_EDGE_COUNTER };

/**
 * struct ipt_area - A stretch of 64-bit code to cover. Each takes one of the CPU's address ranges.
 * @bytes: the code, which begins with an instruction. It must outlive the map.
 * @size: the number of those bytes
 * @path: the file that it is from, or NULL if it is covered only where it lies in this process
 * @offset: where it lies in that file
 * @file_size: the size of that file
 */
struct ipt_area {
	const uint8_t *bytes;
	size_t size;
	const char *path;
	uint64_t offset;
	uint64_t file_size;
};

/**
 * struct ipt_places - Where a process has the areas
 * @starts: the address of each, or 0 if it is not mapped
 */
struct ipt_places {
	uint64_t starts[IPT_MAX_RANGES];
};

struct ipt_dense_map;

/**
 * ipt_dense_map_open() - Lay out the counters for some code
 * @map: receives the layout with its decoder, or NULL after a failure
 * @areas: the code
 * @count: their number, from 1 to IPT_MAX_RANGES
 *
 * Return: The number of counters, which is a multiple of 64; -E2BIG; or -ENOMEM.
 */
int ipt_dense_map_open(struct ipt_dense_map **map, const struct ipt_area *areas, size_t count);

/**
 * ipt_dense_map_add() - Count the edges of some trace of one process
 * @map: the layout
 * @places: where that process had the areas, to which its trace was limited
 * @trace: has a PSB before its first branch
 * @counters: as many as the layout has. Each stays at 255.
 *
 * Return: As iptdev_coverage_add().
 */
int ipt_dense_map_add(struct ipt_dense_map *map, const struct ipt_places *places,
		      const struct iptdev_span *trace, uint8_t *counters);

/**
 * ipt_dense_map_close() - Free a layout
 * @map: may be NULL
 */
void ipt_dense_map_close(struct ipt_dense_map *map);

#endif
