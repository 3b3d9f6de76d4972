/* SPDX-License-Identifier: GPL-2.0 */
/* The system calls on a descriptor. */
#ifndef IPT_FILE_H
#define IPT_FILE_H

#include <linux/fs.h>
#include <linux/poll.h>

#include "session.h"

extern const struct file_operations ipt_file_operations;

/* read.c */
ssize_t ipt_read(struct kiocb *request, struct iov_iter *to);
__poll_t ipt_poll(struct file *file, poll_table *table);

/* map.c */
int ipt_mmap(struct file *file, struct vm_area_struct *vma);

#endif
