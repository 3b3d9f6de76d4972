// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The requests for a session's sideband, with their failures put into words. */
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#include "lib/base/error.h"
#include "session.h"

int iptdev_sideband_open(struct iptdev *session, struct ipt_sideband_config *config)
{
	config->refusal.field[0] = '\0';
	if (!ioctl(session->fd, IPT_IOC_SIDEBAND, config))
		return 0;
	if (errno == ENOTTY)
		return ipt_fail(-ENOTTY,
				"the ipt module that is loaded is too old to report mappings");
	return ipt_fail_refused(&config->refusal, "asking for the sideband");
}

int iptdev_sideband_scan(struct iptdev *session, pid_t pid)
{
	if (ioctl(session->fd, IPT_IOC_SCAN, (unsigned long)pid))
		return ipt_fail(-errno, "listing the code of process %d: %s", pid, strerror(errno));
	return 0;
}

int iptdev_sideband_next(struct iptdev *session, struct ipt_sideband_record *record, char *text,
			 size_t text_size)
{
	record->text = (uintptr_t)text;
	record->text_size = text_size < UINT32_MAX ? text_size : UINT32_MAX;
	if (!ioctl(session->fd, IPT_IOC_RECORD, record))
		return 1;
	return errno == EAGAIN ? 0 : ipt_fail_errno("reading the sideband");
}

int iptdev_sideband_file(struct iptdev *session)
{
	int fd = ioctl(session->fd, IPT_IOC_RECORD_FILE, 0);

	if (fd >= 0)
		return fd;
	if (errno == ESTALE)
		return ipt_fail(-ESTALE, "it was overwritten before the recorder could read it");
	return ipt_fail(-errno, "the recorder could not open it: %s", strerror(errno));
}

int iptdev_sideband_answer(struct iptdev *session, const struct ipt_sideband_answer *answer)
{
	return ioctl(session->fd, IPT_IOC_ANSWER, answer) ? ipt_fail_errno("answering a record") :
							    0;
}
