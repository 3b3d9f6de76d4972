// SPDX-License-Identifier: GPL-2.0
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "../../topa/config.h"
#include "../compat.h"
#include "buffer.h"

/* A ring that does not fit is an error for its caller, not a job for the OOM killer. */
#define BUFFER_GFP (IPT_GFP_MAPPABLE | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL)

static void destroy_area(struct ipt_area *area)
{
	vunmap(area->address);
	for (unsigned long n = 0; n < area->count; n++) {
		put_page(area->pages[n]);
		cond_resched();
	}
	kvfree(area->pages);
	*area = (struct ipt_area){};
}

/* The page allocator aligns each block to its size, as ToPA needs. */
static int create_area(struct ipt_area *area, u64 size, u64 block_size, int node, gfp_t where)
{
	unsigned long count = DIV_ROUND_UP(size, PAGE_SIZE);
	unsigned int order = get_order(block_size);

	area->pages = kvmalloc_node(array_size(count, sizeof(*area->pages)), BUFFER_GFP, node);
	if (!area->pages)
		return -ENOMEM;
	while (area->count < count && !fatal_signal_pending(current)) {
		struct page *block = alloc_pages_node(node, BUFFER_GFP | where, order);

		if (!block)
			break;
		/* A mapping counts references page by page. */
		split_page(block, order);
		for (unsigned int n = 0; n < 1U << order; n++)
			area->pages[area->count++] = block + n;
		cond_resched();
	}
	if (area->count == count)
		area->address = vmap(area->pages, count, VM_MAP, PAGE_KERNEL);
	if (area->address)
		return 0;
	destroy_area(area);
	return -ENOMEM;
}

static int create_trace(struct ipt_buffer *buffer, const struct ipt_config *config, int node,
			gfp_t where)
{
	u64 region = config->region_size;

	if (!region)
		region = topa_region_size_for(config->ring_size);
	while (create_area(&buffer->trace, config->ring_size, region, node, where)) {
		if (config->region_size || region == IPT_MIN_REGION_SIZE)
			return -ENOMEM;
		region /= 2;
	}
	buffer->chain.regions = config->ring_size / region;
	buffer->chain.region_shift = ilog2(region);
	return 0;
}

/* Left alone, the allocator would fetch large regions from afar before we try smaller ones. */
static int place_trace(struct ipt_buffer *buffer, const struct ipt_config *config, int node)
{
	if (nr_online_nodes > 1 && !create_trace(buffer, config, node, __GFP_THISNODE))
		return 0;
	return create_trace(buffer, config, node, 0);
}

static int create_table(struct topa_table *table, int node)
{
	struct page *page = alloc_pages_node(node, BUFFER_GFP, 0);

	if (!page)
		return -ENOMEM;
	*table = (struct topa_table){ page_address(page), page_to_phys(page) };
	return 0;
}

static int create_tables(struct ipt_buffer *buffer, int node)
{
	struct topa_chain *chain = &buffer->chain;
	unsigned int order = chain->region_shift - PAGE_SHIFT;
	u32 count = topa_table_count(chain->regions);

	buffer->tables = kvcalloc(count, sizeof(*buffer->tables), BUFFER_GFP);
	if (!buffer->tables)
		return -ENOMEM;
	for (; buffer->table_count < count; buffer->table_count++)
		if (create_table(&buffer->tables[buffer->table_count], node))
			return -ENOMEM;
	chain->tables = buffer->tables;
	for (u32 n = 0; n < chain->regions; n++) {
		struct page *first = buffer->trace.pages[(u64)n << order];

		topa_chain_set_region(chain, n, page_to_phys(first));
	}
	topa_chain_link(chain);
	return 0;
}

static u64 events_size(const struct ipt_config *config)
{
	return (u64)config->event_count * sizeof(struct ipt_event);
}

u64 ipt_buffer_charge(const struct ipt_config *config)
{
	return config->ring_size + PAGE_ALIGN(events_size(config));
}

int ipt_buffer_create(struct ipt_buffer *buffer, const struct ipt_config *config, int node)
{
	int error = create_area(&buffer->status, PAGE_SIZE, PAGE_SIZE, node, 0);

	if (!error)
		error = create_area(&buffer->reader, PAGE_SIZE, PAGE_SIZE, node, 0);
	if (!error && config->event_count)
		error = create_area(&buffer->events, events_size(config), PAGE_SIZE, node, 0);
	if (!error)
		error = place_trace(buffer, config, node);
	if (!error)
		error = create_tables(buffer, node);
	if (error)
		ipt_buffer_destroy(buffer);
	return error;
}

int ipt_buffer_add_window(struct ipt_buffer *buffer, int node)
{
	int error = create_table(&buffer->window, node);

	buffer->chain.window = &buffer->window;
	if (error)
		ipt_buffer_destroy(buffer);
	return error;
}

void ipt_buffer_destroy(struct ipt_buffer *buffer)
{
	free_page((unsigned long)buffer->window.entries);
	for (u32 n = 0; n < buffer->table_count; n++)
		free_page((unsigned long)buffer->tables[n].entries);
	kvfree(buffer->tables);
	destroy_area(&buffer->trace);
	destroy_area(&buffer->events);
	destroy_area(&buffer->reader);
	destroy_area(&buffer->status);
	*buffer = (struct ipt_buffer){};
}
