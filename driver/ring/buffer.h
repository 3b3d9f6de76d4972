/* SPDX-License-Identifier: GPL-2.0 */
/* The memory of a session: zeroed, and charged to the caller's cgroup. */
#ifndef IPT_BUFFER_H
#define IPT_BUFFER_H

#include <linux/mm_types.h>

#include "../../topa/ring.h"

/* Pages that the kernel sees in one piece, and that userspace can map. */
struct ipt_area {
	struct page **pages;
	unsigned long count;
	void *address;
};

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

/* What @config costs its user's quota. Its ring_size must be set. */
u64 ipt_buffer_charge(const struct ipt_config *config);

/*
 * Where @config leaves the region size open, takes smaller regions if memory is
 * fragmented. Other nodes give memory only if @node cannot hold the whole ring.
 * On failure @buffer is left empty.
 */
int ipt_buffer_create(struct ipt_buffer *buffer, const struct ipt_config *config, int node);

/* Fits @buffer for a CPU with single-entry tables. On failure it is left empty. */
int ipt_buffer_add_window(struct ipt_buffer *buffer, int node);

/* The CPU must no longer write to it. An empty buffer is fine. */
void ipt_buffer_destroy(struct ipt_buffer *buffer);

#endif
