// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opens, configures, maps, starts and stops a session. reader.c takes the trace out of it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "session.h"

static int open_device(int cpu)
{
	char path[32] = "/dev/ipt";
	int fd;

	if (cpu < IPTDEV_THREAD)
		return ipt_fail(-EINVAL, "%d is not a CPU number", cpu);
	if (cpu != IPTDEV_THREAD)
		snprintf(path, sizeof(path), "/dev/ipt%d", cpu);
	fd = open(path, O_RDWR | O_CLOEXEC);
	return fd < 0 ? ipt_fail_open(path, cpu) : fd;
}

int iptdev_caps(int cpu, struct ipt_caps *caps)
{
	int fd = open_device(cpu), error = 0;

	if (fd < 0)
		return fd;
	if (ioctl(fd, IPT_IOC_CAPS, caps))
		error = ipt_fail_errno("reading the capabilities");
	close(fd);
	return error;
}

int ipt_fail_refused(const struct ipt_refusal *refusal, const char *what)
{
	if (!refusal->field[0])
		return ipt_fail_errno(what);
	return ipt_fail(-errno, "%s: %s", refusal->field, refusal->reason);
}

int iptdev_configure(struct iptdev *session, const struct ipt_config *config)
{
	const uint8_t *bytes = (const uint8_t *)config;
	struct ipt_config copy;

	/* The caller may have been built against a newer, longer struct. */
	if (config->size < sizeof(copy))
		return ipt_fail(-EINVAL, "size: must be sizeof(struct ipt_config)");
	for (size_t n = sizeof(copy); n < config->size; n++)
		if (bytes[n])
			return ipt_fail(-E2BIG,
					"size: covers fields that this library does not know");
	copy = *config;
	copy.size = sizeof(copy);
	copy.refusal.field[0] = '\0';
	if (ioctl(session->fd, IPT_IOC_CONFIGURE, &copy))
		return ipt_fail_refused(&copy.refusal, "configuring");
	session->config = copy;
	return 0;
}

static void *map(const struct iptdev *session, off_t offset, size_t size)
{
	int protection = PROT_READ | (offset == IPT_MAP_READER ? PROT_WRITE : 0);
	void *address = mmap(NULL, size, protection, MAP_SHARED, session->fd, offset);

	return address == MAP_FAILED ? NULL : address;
}

static size_t events_size(const struct iptdev *session)
{
	return session->config.event_count * sizeof(*session->events);
}

static int map_all(struct iptdev *session)
{
	session->status = map(session, IPT_MAP_STATUS, sizeof(*session->status));
	if (session->status)
		session->reader = map(session, IPT_MAP_READER, sizeof(*session->reader));
	if (session->reader)
		session->trace = map(session, IPT_MAP_TRACE, 2 * session->config.ring_size);
	if (session->trace && events_size(session))
		session->events = map(session, IPT_MAP_EVENTS, events_size(session));
	if (!session->trace || (events_size(session) && !session->events))
		return ipt_fail_errno("mapping the ring");
	return 0;
}

int iptdev_open(struct iptdev **session, int cpu, const struct ipt_config *config)
{
	static const struct ipt_config user_mode = {
		.size = sizeof(user_mode),
		.flags = IPT_TRACE_USER,
	};
	struct iptdev *opened = calloc(1, sizeof(*opened));
	int error;

	*session = NULL;
	if (!opened)
		return ipt_fail_errno("opening a session");
	opened->fd = open_device(cpu);
	error = opened->fd < 0 ? opened->fd :
				 iptdev_configure(opened, config ? config : &user_mode);
	if (!error)
		error = map_all(opened);
	if (error)
		iptdev_close(opened);
	else
		*session = opened;
	return error;
}

static void unmap(const void *address, size_t size)
{
	if (address)
		munmap((void *)address, size);
}

void iptdev_close(struct iptdev *session)
{
	if (!session)
		return;
	unmap(session->events, events_size(session));
	unmap(session->trace, 2 * session->config.ring_size);
	unmap(session->reader, sizeof(*session->reader));
	unmap(session->status, sizeof(*session->status));
	if (session->fd >= 0)
		close(session->fd);
	free(session);
}

const struct ipt_config *iptdev_config(const struct iptdev *session)
{
	return &session->config;
}

const struct ipt_status *iptdev_status(const struct iptdev *session)
{
	return session->status;
}

int iptdev_fd(const struct iptdev *session)
{
	return session->fd;
}

int iptdev_follow(struct iptdev *session, pid_t pid, unsigned int flags)
{
	struct ipt_follow follow = { .size = sizeof(follow), .flags = flags, .pid = pid };

	if (ioctl(session->fd, IPT_IOC_FOLLOW, &follow))
		return ipt_fail_refused(&follow.refusal, "following");
	return 0;
}

static const char *explain_start_error(int error)
{
	switch (error) {
	case EALREADY:
		return "the session is running already";
	case EBUSY:
		return "another session is in the way; one that traces a whole CPU shares it with none, and excludes all that follow tasks, unless it takes over (ipt record --take-over). The panic recorder is such a session";
	case EPERM:
		return "tracing a whole CPU needs CAP_PERFMON, and lossless mode the right to signal every task that it follows";
	case ESRCH:
		return "the task to follow has exited";
	case EINVAL:
		return "lossless mode needs a task to hold, and cannot trace a whole CPU; only a whole CPU can be taken over, and only with a module that knows how";
	case EDEADLK:
		return "lossless mode cannot trace the thread that controls and reads it";
	case ENOSPC:
		return "the event ring is full; read its events first";
	default:
		return strerror(error);
	}
}

int ipt_session_start(struct iptdev *session, unsigned long flags)
{
	if (ioctl(session->fd, IPT_IOC_START, flags | session->start_flags))
		return ipt_fail(-errno, "cannot start: %s", explain_start_error(errno));
	return 0;
}

static const char *explain_next_run_error(int error)
{
	switch (error) {
	case EOVERFLOW:
		return "this one is not whole: it outgrew the ring, or lost trace";
	case ESHUTDOWN:
		return "the session has stopped";
	case EINVAL:
		return "a snapshot has no runs";
	case ENOTTY:
		return "the loaded module is too old for that";
	default:
		return strerror(error);
	}
}

int ipt_session_next_run(struct iptdev *session)
{
	if (ioctl(session->fd, IPT_IOC_NEXT_RUN, 0))
		return ipt_fail(-errno, "cannot begin the next run: %s",
				explain_next_run_error(errno));
	return 0;
}

void iptdev_allow_takeover(struct iptdev *session)
{
	session->start_flags |= IPT_START_TAKE_OVER;
}

int iptdev_start(struct iptdev *session)
{
	return ipt_session_start(session, 0);
}

int iptdev_stop(struct iptdev *session)
{
	return ioctl(session->fd, IPT_IOC_STOP, 0) ? ipt_fail_errno("stopping") : 0;
}

int iptdev_flush(struct iptdev *session)
{
	return ioctl(session->fd, IPT_IOC_FLUSH, 0) ? ipt_fail_errno("flushing") : 0;
}
