/* SPDX-License-Identifier: GPL-2.0 */
/* The memory of a session. It is zeroed and, from Linux 5.11 on, charged to the caller's cgroup. */
#ifndef IPT_BUFFER_H
#define IPT_BUFFER_H

#include <linux/mm_types.h>

#include "../../topa/ring.h"

/**
 * struct ipt_area - Pages that the kernel sees in a row, and that user space can map
 * @pages: each of them, with a reference
 * @count: how many there are
 * @address: the kernel's mapping
 */
struct ipt_area {
	struct page **pages;
	unsigned long count;
	void *address;
};

/**
 * struct ipt_buffer - All the memory of one session
 * @status: the page at IPT_MAP_STATUS
 * @reader: the page at IPT_MAP_READER
 * @events: the event ring, which is empty if the session keeps no events
 * @trace: the regions. Each is physically contiguous, and aligned to its size.
 * @tables: the ToPA tables that list the regions
 * @table_count: how many of those are allocated
 * @window: the table that a CPU with single-entry tables is given in their place
 * @chain: describes the tables to topa/
 */
struct ipt_buffer {
	struct ipt_area status;
	struct ipt_area reader;
	struct ipt_area events;
	struct ipt_area trace;
	struct topa_table *tables;
	u32 table_count;
	struct topa_table window;
	struct topa_chain chain;
};

/**
 * ipt_buffer_charge() - Work out what a configuration costs its user's quota
 * @config: with its ring_size set
 *
 * Context: Any.
 * Return: The bytes of its trace and event rings.
 */
u64 ipt_buffer_charge(const struct ipt_config *config);

/**
 * ipt_buffer_create() - Allocate the rings, the shared pages and the tables
 * @buffer: a zeroed buffer. On failure it is left so.
 * @config: gives the sizes. If it leaves the regions' size open and memory is fragmented, they
 *	come out smaller.
 * @node: the NUMA node. Others give memory only if this one cannot hold the whole ring.
 *
 * Context: Process. May sleep for long.
 * Return: 0 or -ENOMEM, which a fatal signal causes too.
 */
int ipt_buffer_create(struct ipt_buffer *buffer, const struct ipt_config *config, int node);

/**
 * ipt_buffer_add_window() - Fit a buffer for a CPU whose tables hold a single entry
 * @buffer: from ipt_buffer_create(). On failure it is destroyed.
 * @node: the NUMA node
 *
 * Context: Process. May sleep.
 * Return: 0 or -ENOMEM.
 */
int ipt_buffer_add_window(struct ipt_buffer *buffer, int node);

/**
 * ipt_buffer_destroy() - Free a buffer's memory, and zero the struct
 * @buffer: a buffer that no CPU can write to any more, or a zeroed one
 *
 * Context: Process. May sleep.
 */
void ipt_buffer_destroy(struct ipt_buffer *buffer);

#endif
