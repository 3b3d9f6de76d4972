/* SPDX-License-Identifier: GPL-2.0 */
/* Checksums of published trace, by which a reader can prove its own copy. */
#ifndef IPT_BLOCKS_H
#define IPT_BLOCKS_H

#include "../session/session.h"

/**
 * ipt_blocks_sum() - Carry out IPT_IOC_BLOCKS
 * @session: the session
 * @request: names the span and the user's array. On success its count is updated.
 *
 * Like any reader of a snapshot, this takes no lock, and checks afterwards that what it read had
 * not been overwritten.
 *
 * Context: Process. May sleep.
 * Return: 0, or an error that docs/abi.md lists for that ioctl.
 */
int ipt_blocks_sum(struct ipt_session *session, struct ipt_blocks *request);

#endif
