// SPDX-License-Identifier: GPL-2.0
#include "../compat.h"
#include "../session/session.h"
#include "map.h"

static struct ipt_area *area_at(struct ipt_buffer *buffer, unsigned long page)
{
	switch (page) {
	case IPT_MAP_STATUS >> PAGE_SHIFT:
		return &buffer->status;
	case IPT_MAP_READER >> PAGE_SHIFT:
		return &buffer->reader;
	case IPT_MAP_EVENTS >> PAGE_SHIFT:
		return &buffer->events;
	case IPT_MAP_TRACE >> PAGE_SHIFT:
		return &buffer->trace;
	default:
		return NULL;
	}
}

/* Only a child comes here, or a reader that has dropped its pages with madvise(). */
static vm_fault_t on_fault(struct vm_fault *fault)
{
	const struct ipt_area *area = fault->vma->vm_private_data;
	unsigned long first = fault->pgoff >= IPT_MAP_TRACE >> PAGE_SHIFT ? IPT_MAP_TRACE :
									    IPT_MAP_EVENTS;

	fault->page = area->pages[(fault->pgoff - (first >> PAGE_SHIFT)) % area->count];
	get_page(fault->page);
	return 0;
}

static const struct vm_operations_struct ring_operations = { .fault = on_fault };

/*
 * vm_insert_pages() marks a mapping VM_MIXEDMAP, and fork() copies the page tables of such
 * mappings: 4 MiB of them for each GiB of ring. These are ordinary pages, which need no such mark.
 * Without it, a child faults in the pages that it uses.
 */
static void spare_forks(struct vm_area_struct *vma, struct ipt_area *area)
{
	vma->vm_private_data = area;
	vma->vm_ops = &ring_operations;
	vm_flags_clear(vma, VM_MIXEDMAP);
}

int ipt_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct ipt_session *session = file->private_data;
	struct ipt_buffer *buffer = &session->buffer;
	struct ipt_area *area = area_at(buffer, vma->vm_pgoff);
	unsigned long done = 0;

	if (!ipt_session_is_configured(session))
		return -ENXIO;
	if (!area || !(vma->vm_flags & VM_MAYSHARE) ||
	    vma_pages(vma) > area->count * (area == &buffer->trace ? 2 : 1))
		return -EINVAL;
	if ((vma->vm_flags & VM_EXEC) || ((vma->vm_flags & VM_WRITE) && area != &buffer->reader))
		return -EPERM;
	vm_flags_clear(vma, VM_MAYEXEC | (area == &buffer->reader ? 0 : VM_MAYWRITE));
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	while (done < vma_pages(vma)) {
		unsigned long count = min(area->count, vma_pages(vma) - done), left = count;
		int error =
			vm_insert_pages(vma, vma->vm_start + done * PAGE_SIZE, area->pages, &left);

		if (error)
			return error;
		done += count;
	}
	if (area == &buffer->trace || area == &buffer->events)
		spare_forks(vma, area);
	return 0;
}
