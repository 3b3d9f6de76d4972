/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libiptdev: Intel Processor Trace through /dev/ipt*. See docs/library.md.
 *
 * Functions that return int give a negative errno on failure, and
 * iptdev_error() then says what went wrong.
 *
 * Any thread may start, stop or flush a session at any time. Only one at a time
 * may read it or change its configuration.
 */
#ifndef IPTDEV_H
#define IPTDEV_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <ipt.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The calling thread's last failure, as one line that names the cause. */
const char *iptdev_error(void);

/* The names of an IPT_GAP_ cause and an IPT_STOP_ reason. Never NULL. */
const char *iptdev_gap_name(unsigned int cause);
const char *iptdev_stop_name(unsigned int reason);

/* Sessions */

struct iptdev;

/* In place of a CPU number: follow one thread, wherever it runs. */
#define IPTDEV_THREAD (-1)

/* What @cpu offers, without taking anything. The caller sets caps->size. */
int iptdev_caps(int cpu, struct ipt_caps *caps);

/*
 * Opens, configures and maps a session. @config may be NULL, for user mode with
 * a 4 MiB ring; its size field must be set. Errors: -ENOENT without the module,
 * -EACCES without access to the device, and those of IPT_IOC_CONFIGURE.
 */
int iptdev_open(struct iptdev **session, int cpu, const struct ipt_config *config);

/* The session ends once forked children have closed it too. NULL is fine. */
void iptdev_close(struct iptdev *session);

/* Changes the configuration. On failure the old one stays. */
int iptdev_configure(struct iptdev *session, const struct ipt_config *config);

/* The configuration in force, with the sizes that the driver chose. */
const struct ipt_config *iptdev_config(const struct iptdev *session);

/* The driver's live status page. */
const struct ipt_status *iptdev_status(const struct iptdev *session);

/* For poll(). It stays the session's. */
int iptdev_fd(const struct iptdev *session);

/*
 * Points a stopped session at thread @pid, or, if it is a CPU's, at process @pid
 * and its descendants. 0 is the caller. Without this call, a thread session
 * follows the thread that first starts it and a CPU's traces everything.
 */
int iptdev_follow(struct iptdev *session, pid_t pid, unsigned int flags);

/* Starting a frozen snapshot arms it again. Stopping twice is fine. */
int iptdev_start(struct iptdev *session);
int iptdev_stop(struct iptdev *session);

/* Makes all that the CPU has traced so far readable. */
int iptdev_flush(struct iptdev *session);

/* Reading */

/* Contiguous trace, inside the session's mapping. */
struct iptdev_span {
	const uint8_t *data;
	size_t size;
	/* The position of data[0]. */
	uint64_t position;
};

/*
 * Waits up to @timeout_ms, or for ever if that is negative, and gives all unread
 * trace. Returns 1 if there is some, or with an empty span if events have to be
 * taken first; 0 once a stopped trace has been read to its end; -EAGAIN if the time
 * ran out; and -EINTR after a signal.
 */
int iptdev_read(struct iptdev *session, struct iptdev_span *span, int timeout_ms);

/* Gives the first @size unread bytes back to the driver. */
int iptdev_consume(struct iptdev *session, size_t size);

/*
 * Takes the next event, and returns 1, or 0 if there is none. After
 * iptdev_read(), the events for all of its span are there.
 */
int iptdev_next_event(struct iptdev *session, struct ipt_event *event);

/* Runs */

/* Drops what is unread and starts a run, which begins with a PSB. */
int iptdev_run_begin(struct iptdev *session);

/*
 * Ends the run and gives its bytes, valid until the session next starts. If it
 * outgrew the ring or lost trace otherwise, returns -EOVERFLOW, and @span is
 * what there is.
 */
int iptdev_run_end(struct iptdev *session, struct iptdev_span *span);

/* Snapshots */

/*
 * Freezes a session in snapshot mode, and gives its history from the oldest PSB
 * on, valid until the session next starts. All below span->position is gone.
 */
int iptdev_snapshot(struct iptdev *session, struct iptdev_span *span);

/* Checksums */

/* The CRC32C of @data, going on from @crc, which is 0 at first. */
uint32_t iptdev_crc32c(uint32_t crc, const void *data, size_t size);

/*
 * Has the driver cut the trace from position @start up to @end at each PSB, and
 * sum each piece in the ring. Returns how many of the @room entries it filled. A
 * first piece that begins with no PSB goes on from @seed. Errors: -ESTALE if the
 * trace has been consumed or overwritten, -ERANGE if it is not there yet.
 */
int iptdev_blocks(struct iptdev *session, uint64_t start, uint64_t end, uint32_t seed,
		  struct ipt_block *blocks, size_t room);

/*
 * Holds the caller's @copy against blocks that were summed with seed 0. At the first
 * that differs or is not all there, sets @bad, which may be NULL, and returns -EBADMSG.
 */
int iptdev_verify_blocks(const struct ipt_block *blocks, size_t count,
			 const struct iptdev_span *copy, struct ipt_block *bad);

/* Does both for all of @copy. Call it before those bytes are consumed. */
int iptdev_verify(struct iptdev *session, const struct iptdev_span *copy, struct ipt_block *bad);

/* Time */

struct iptdev_clock;

struct iptdev_time {
	uint64_t tsc;
	uint64_t monotonic_ns;
	/* Totals: packets that could not be used, and TSC packets that ran backwards. */
	uint64_t lost_mtc;
	uint64_t lost_cyc;
	uint64_t backward_steps;
	uint64_t reserved[3];
};

/*
 * A clock for one stream that this machine traces with @config. @cycle_ratio is 0,
 * or the TSC ticks per cycle to assume where the trace does not give them.
 */
int iptdev_clock_open(struct iptdev_clock **clock, const struct ipt_caps *caps,
		      const struct ipt_config *config, double cycle_ratio);
void iptdev_clock_close(struct iptdev_clock *clock);

/*
 * Moves @span past the next packet that changes the time, gives that time and
 * returns 1; or to its end, and returns 0. At a malformed packet it moves to the next
 * PSB and returns -EILSEQ. Time falls only where backward_steps rises.
 */
int iptdev_clock_next(struct iptdev_clock *clock, struct iptdev_span *span,
		      struct iptdev_time *time);

/* Coverage */

struct iptdev_coverage;

/*
 * Copies the executable mappings of process @pid (0 for the caller), whose
 * forked children have the same ones. Ranges in @config, which may be NULL, must
 * be those of the sessions whose runs it is given.
 */
int iptdev_coverage_open(struct iptdev_coverage **coverage, pid_t pid,
			 const struct ipt_config *config);
void iptdev_coverage_close(struct iptdev_coverage *coverage);

/*
 * Counts the edges of a user-mode run in @map, whose @map_size is a power of two.
 * An edge is the outcome of a conditional branch, or the target of an indirect
 * jump or call. Counters stay at 255. Errors: -EOVERFLOW at a loss of trace,
 * -EFAULT at code outside the mappings, -EILSEQ if trace and code disagree.
 */
int iptdev_coverage_add(struct iptdev_coverage *coverage, const struct iptdev_span *run,
			uint8_t *map, size_t map_size);

/* The counter of the edge from the branch at @from to @to, whatever ASLR did. */
size_t iptdev_coverage_index(const struct iptdev_coverage *coverage, uint64_t from, uint64_t to,
			     size_t map_size);

#ifdef __cplusplus
}
#endif

#endif
