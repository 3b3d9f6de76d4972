/* SPDX-License-Identifier: GPL-2.0 */
/* What a reader can ask of a session's sideband. uapi/ipt.h and docs/sideband.md give the rules. */
#ifndef IPT_SIDEBAND_REQUEST_H
#define IPT_SIDEBAND_REQUEST_H

#include "../session/session.h"

/**
 * ipt_sideband_open() - Give a session a sideband, for IPT_IOC_SIDEBAND
 * @session: the session
 * @config: the request. On failure its refusal is filled in.
 *
 * Context: Process. Takes control_lock.
 * Return: 0 or a negative errno.
 */
int ipt_sideband_open(struct ipt_session *session, struct ipt_sideband_config *config);

/**
 * ipt_sideband_close() - End a session's sideband, if it has one, and let all its tasks go on
 * @session: a session that is being closed, and still has its target
 *
 * Context: Process. May sleep.
 */
void ipt_sideband_close(struct ipt_session *session);

/**
 * ipt_sideband_is_urgent() - Tell whether poll() should ask for the records to be read
 * @session: the session
 *
 * Context: Any.
 * Return: true if so.
 */
bool ipt_sideband_is_urgent(const struct ipt_session *session);

/**
 * ipt_sideband_scan() - Do the work of IPT_IOC_SCAN
 * @session: the session
 * @pid: its argument
 *
 * Context: Process. Takes read_lock.
 * Return: -ENXIO without a sideband, or as ipt_mappings_scan().
 */
int ipt_sideband_scan(struct ipt_session *session, unsigned long pid);

/**
 * ipt_sideband_next() - Do the work of IPT_IOC_RECORD
 * @session: the session
 * @request: the caller's struct, which says where the text goes
 * @reply: receives the record, whose size it leaves alone
 *
 * The record before counts as answered. After a failure, the next one stays in the queue.
 *
 * Context: Process. Takes read_lock.
 * Return: 0; -EAGAIN if there is no record; -ENXIO without a sideband; or another negative errno.
 */
int ipt_sideband_next(struct ipt_session *session, const struct ipt_sideband_record *request,
		      struct ipt_sideband_record __user *reply);

/**
 * ipt_sideband_file() - Do the work of IPT_IOC_RECORD_FILE
 * @session: the session
 *
 * Context: Process. Takes read_lock.
 * Return: A new descriptor; -ENOENT if no record with a file awaits its answer; -ENXIO without a
 * sideband; or an error of ipt_files_open().
 */
int ipt_sideband_file(struct ipt_session *session);

/**
 * ipt_sideband_answer() - Do the work of IPT_IOC_ANSWER
 * @session: the session
 * @answer: the answer. After a failure, the record still awaits one.
 *
 * Context: Process. Takes read_lock.
 * Return: 0; -ENOENT if no record awaits an answer; -ENXIO without a sideband; -EINVAL if the
 * answer does not fit the record; or another negative errno.
 */
int ipt_sideband_answer(struct ipt_session *session, const struct ipt_sideband_answer *answer);

#endif
