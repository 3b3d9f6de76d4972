/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The inside of a session, for libiptdev's own files. */
#ifndef IPTDEV_SESSION_H
#define IPTDEV_SESSION_H

#include <iptdev.h>

/**
 * struct iptdev - An open trace device and its mappings
 * @fd: the device
 * @config: the configuration in force, with the sizes that the driver chose
 * @start_flags: IPT_START_ flags for every start
 * @status: the page that the driver writes
 * @reader: the page in which the reader says what it has consumed
 * @events: the event ring, or NULL if the session has none
 * @trace: the trace ring, mapped twice in a row so that every span of it is contiguous
 */
struct iptdev {
	int fd;
	struct ipt_config config;
	unsigned long start_flags;
	const struct ipt_status *status;
	struct ipt_reader *reader;
	const struct ipt_event *events;
	const uint8_t *trace;
};

/* For fields that are shared with the driver. uapi/ipt.h gives the order of the accesses. */
#define load_acquire(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)

/**
 * ipt_session_start() - Start a session, and put a refusal into words
 * @session: the session
 * @flags: 0 or IPT_START_FRESH
 *
 * Return: 0, or an error of IPT_IOC_START.
 */
int ipt_session_start(struct iptdev *session, unsigned long flags);

/**
 * ipt_session_next_run() - Make the request IPT_IOC_NEXT_RUN, and put a refusal into words
 * @session: the session
 *
 * Return: 0, or an error of that request.
 */
int ipt_session_next_run(struct iptdev *session);

/**
 * ipt_session_span() - Find trace in a session's mapping
 * @session: the session
 * @from: the position of its first byte
 * @to: the position after its last, at most a ring later
 *
 * Return: The span. The caller must know that the ring still holds it.
 */
static inline struct iptdev_span ipt_session_span(const struct iptdev *session, uint64_t from,
						  uint64_t to)
{
	return (struct iptdev_span){ session->trace + from % session->config.ring_size, to - from,
				     from };
}

/**
 * ipt_fail_refused() - Report a failed ioctl in the driver's own words, if it gave any
 * @refusal: those words. errno must still be that of the ioctl.
 * @what: what to call the request otherwise
 *
 * Return: -errno.
 */
int ipt_fail_refused(const struct ipt_refusal *refusal, const char *what);

/**
 * ipt_fail_open() - Report why a trace device did not open, and what the user can do
 * @path: the device. errno must still be that of the failed open().
 * @cpu: its CPU, or IPTDEV_THREAD
 *
 * Return: -errno.
 */
int ipt_fail_open(const char *path, int cpu);

#endif
