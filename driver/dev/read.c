// SPDX-License-Identifier: GPL-2.0
#include <linux/uio.h>

#include "../session/control.h"
#include "../session/cpu.h"
#include "../sideband/request.h"
#include "../task/hold.h"
#include "read.h"

static int prepare_to_read(struct ipt_session *session)
{
	int error = ipt_control_start_on_read(session);

	if (error)
		return error;
	/* This reader would be held until it has read. */
	if (ipt_session_is_running(session) && ipt_hold_would_stop_caller(&session->follower))
		return -EDEADLK;
	return 0;
}

static void resume_if_paused(struct ipt_session *session)
{
	/* Pairs with pause_output(): it sees the new tail, or we see the pause. */
	smp_mb();
	if (ipt_reader_state(&session->writer) == IPT_STATE_PAUSED)
		ipt_cpu_call(session, NULL, NULL);
}

static bool is_due(const struct ipt_session *session)
{
	return ipt_reader_state(&session->writer) == IPT_STATE_STOPPED ||
	       ipt_reader_has_trace_due(&session->writer);
}

/* Return 0 at the end of a stopped trace, and -EAGAIN if more may come. */
static ssize_t copy_trace(struct ipt_session *session, struct iov_iter *to)
{
	const struct topa_ring *ring = &session->writer.ring;
	bool stopped = ipt_reader_state(&session->writer) == IPT_STATE_STOPPED;
	u64 head = ipt_reader_head(&session->writer);
	u64 start = ipt_reader_tail(&session->writer, head), tail = start;

	lockdep_assert_held(&session->read_lock);
	if (session->writer.mode == IPT_MODE_SNAPSHOT && !stopped)
		return -EAGAIN;
	if (tail >= head)
		return stopped ? 0 : -EAGAIN;
	while (tail < head && iov_iter_count(to)) {
		u64 offset = topa_ring_offset(ring, tail);
		size_t size = min3(head - tail, topa_ring_size(&ring->chain) - offset,
				   (u64)iov_iter_count(to));
		size_t copied = copy_to_iter(ring->data + offset, size, to);

		tail += copied;
		if (copied < size)
			break;
	}
	if (tail == start)
		return -EFAULT;
	/* Pairs with ipt_checked_tail(): the copy is done before the room is seen. */
	smp_store_release(&session->writer.reader->tail, tail);
	return tail - start;
}

ssize_t ipt_read(struct kiocb *request, struct iov_iter *to)
{
	struct ipt_session *session = request->ki_filp->private_data;
	bool may_block = !(request->ki_filp->f_flags & O_NONBLOCK) &&
			 !(request->ki_flags & IOCB_NOWAIT);
	ssize_t result;

	if (!iov_iter_count(to))
		return 0;
	result = prepare_to_read(session);
	if (result)
		return result;
	do {
		resume_if_paused(session);
		if (may_block && wait_event_interruptible(session->readers, is_due(session)))
			return -ERESTARTSYS;
		if (mutex_lock_interruptible(&session->read_lock))
			return -ERESTARTSYS;
		result = copy_trace(session, to);
		mutex_unlock(&session->read_lock);
	} while (result == -EAGAIN && may_block);
	resume_if_paused(session);
	return result;
}

__poll_t ipt_poll(struct file *file, poll_table *table)
{
	struct ipt_session *session = file->private_data;
	__poll_t events = 0;

	poll_wait(file, &session->readers, table);
	/* Pairs with ipt_session_wake(); older kernels' poll_wait() has none. */
	smp_mb();
	if (prepare_to_read(session))
		return EPOLLERR;
	resume_if_paused(session);
	if (ipt_reader_state(&session->writer) == IPT_STATE_STOPPED)
		events |= EPOLLHUP;
	if (ipt_reader_has_trace_due(&session->writer))
		events |= EPOLLIN | EPOLLRDNORM;
	if (ipt_reader_has_events_due(&session->writer))
		events |= EPOLLPRI;
	if (ipt_sideband_is_urgent(session))
		events |= EPOLLRDBAND;
	return events;
}
