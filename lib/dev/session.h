/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef IPTDEV_SESSION_H
#define IPTDEV_SESSION_H

#include <iptdev.h>

struct iptdev {
	int fd;
	struct ipt_config config;
	const struct ipt_status *status;
	struct ipt_reader *reader;
	const struct ipt_event *events;
	const uint8_t *trace;
};

#define load_acquire(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)

int ipt_session_start(struct iptdev *session, unsigned long flags);

/* Explains why the device at @path did not open, and what to do. */
int ipt_fail_open(const char *path, int cpu);

#endif
