/* SPDX-License-Identifier: GPL-2.0 */
/* The system calls on a descriptor. */
#ifndef IPT_FILE_H
#define IPT_FILE_H

#include <linux/fs.h>
#include <linux/poll.h>

#include "../session/session.h"

extern const struct file_operations ipt_file_operations;

/* read.c */
ssize_t ipt_read(struct kiocb *request, struct iov_iter *to);
__poll_t ipt_poll(struct file *file, poll_table *table);

/* blocks.c: fills the array that @request names, and updates its count. */
int ipt_blocks_sum(struct ipt_session *session, struct ipt_blocks *request);

/* map.c */
int ipt_mmap(struct file *file, struct vm_area_struct *vma);

#endif
