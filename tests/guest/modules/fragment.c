// SPDX-License-Identifier: GPL-2.0
/* Holds one page in 16 of each node that is written to its parameter, until it is unloaded. */
#include <linux/gfp.h>
#include <linux/mm.h>
#include <linux/module.h>

#define ORDER 4

static LIST_HEAD(held);

static int fragment(const char *text, const struct kernel_param *unused)
{
	const gfp_t flags = GFP_KERNEL | __GFP_THISNODE | __GFP_NOWARN | __GFP_RETRY_MAYFAIL;
	struct page *piece;
	unsigned int node;

	if (kstrtouint(text, 10, &node) || node >= nr_node_ids)
		return -EINVAL;
	while ((piece = alloc_pages_node(node, flags, ORDER))) {
		split_page(piece, ORDER);
		list_add(&piece->lru, &held);
		for (unsigned int n = 1; n < 1U << ORDER; n++)
			__free_page(piece + n);
		cond_resched();
	}
	return 0;
}

static const struct kernel_param_ops operations = { .set = fragment };
module_param_cb(node, &operations, NULL, 0200);

static void __exit fragment_exit(void)
{
	struct page *page, *next;

	list_for_each_entry_safe(page, next, &held, lru) {
		list_del(&page->lru);
		__free_page(page);
	}
}

module_exit(fragment_exit);

MODULE_DESCRIPTION("Fragments memory for the tests of ipt");
MODULE_LICENSE("GPL");
