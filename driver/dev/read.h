/* SPDX-License-Identifier: GPL-2.0 */
/* Waiting for trace, and copying it out. docs/abi.md has a table of the results in each state. */
#ifndef IPT_READ_H
#define IPT_READ_H

#include <linux/fs.h>
#include <linux/poll.h>

/**
 * ipt_read() - Copy unread trace and move the tail, for read() and splice()
 * @request: names the file, and says whether the call may block
 * @to: where to copy
 *
 * Context: Process. Takes read_lock, and may first start the session.
 * Return: The number of bytes, 0 at the end of a stopped trace, or a negative errno.
 */
ssize_t ipt_read(struct kiocb *request, struct iov_iter *to);

/**
 * ipt_poll() - Say whether trace or events are due, and resume a paused session if it has room
 * @file: the file
 * @table: for poll_wait()
 *
 * Context: Process. May start the session, and wait for an IPI.
 * Return: EPOLL bits.
 */
__poll_t ipt_poll(struct file *file, poll_table *table);

#endif
