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

/**
 * iptdev_error() - Explain the calling thread's last failure
 *
 * Return: One line that names the cause. The thread's next failure overwrites it.
 */
const char *iptdev_error(void);

/**
 * iptdev_gap_name() - Put the cause of a gap into words
 * @cause: an IPT_GAP_ value
 *
 * Return: A constant text such as "slow reader". It is never NULL.
 */
const char *iptdev_gap_name(unsigned int cause);

/**
 * iptdev_stop_name() - Put the reason for a stop into words
 * @reason: an IPT_STOP_ value
 *
 * Return: A constant text such as "target exit". It is never NULL.
 */
const char *iptdev_stop_name(unsigned int reason);

/* Sessions */

struct iptdev;

/* In place of a CPU number: follow one thread, wherever it runs. */
#define IPTDEV_THREAD (-1)

/**
 * iptdev_caps() - Ask what a CPU offers, without claiming its trace unit
 * @cpu: its number, or IPTDEV_THREAD for what all CPUs offer
 * @caps: receives the answer. The caller sets its size.
 *
 * Return: 0; -ENOENT without the module; -EACCES without access to the device; or another
 * negative errno.
 */
int iptdev_caps(int cpu, struct ipt_caps *caps);

/**
 * iptdev_open() - Open, configure and map a session
 * @session: receives the session, or NULL on failure
 * @cpu: the CPU to trace, or IPTDEV_THREAD
 * @config: with its size set; or NULL for user mode with a 4 MiB ring
 *
 * Return: 0, an error of iptdev_caps(), or one of iptdev_configure().
 */
int iptdev_open(struct iptdev **session, int cpu, const struct ipt_config *config);

/**
 * iptdev_close() - Unmap and close a session
 * @session: may be NULL. Its spans become invalid.
 *
 * The session ends once forked children have closed it too.
 */
void iptdev_close(struct iptdev *session);

/**
 * iptdev_configure() - Change a session's configuration
 * @session: the session. While it runs, only its ranges can change.
 * @config: with its size set. It is copied.
 *
 * Return: 0, or an error of IPT_IOC_CONFIGURE, after which the old configuration stays.
 */
int iptdev_configure(struct iptdev *session, const struct ipt_config *config);

/**
 * iptdev_config() - Get the configuration in force
 * @session: the session
 *
 * Return: The session's own copy, with the sizes that the driver chose.
 */
const struct ipt_config *iptdev_config(const struct iptdev *session);

/**
 * iptdev_status() - Get the driver's status page
 * @session: the session
 *
 * Return: Memory that the driver keeps up to date for as long as @session is open.
 */
const struct ipt_status *iptdev_status(const struct iptdev *session);

/**
 * iptdev_fd() - Get the descriptor of a session, for poll()
 * @session: the session
 *
 * Return: A descriptor that the caller must not close.
 */
int iptdev_fd(const struct iptdev *session);

/**
 * iptdev_follow() - Choose the task that a session traces
 * @session: one that is not running
 * @pid: a thread; or for a CPU's session, a process with its descendants. 0 is the caller.
 * @flags: 0 or IPT_FOLLOW_FROM_EXEC
 *
 * Without this call, a thread session follows the thread that first starts it, and a CPU's
 * session traces everything.
 *
 * Return: 0 or an error of IPT_IOC_FOLLOW.
 */
int iptdev_follow(struct iptdev *session, pid_t pid, unsigned int flags);

/**
 * iptdev_allow_takeover() - Let a whole CPU's session start although others follow tasks
 * @session: one for a whole CPU
 *
 * Every later start has IPT_START_TAKE_OVER. The others get an IPT_GAP_TAKEN_OVER for as long as
 * their tasks run on this CPU, and go on afterwards.
 */
void iptdev_allow_takeover(struct iptdev *session);

/**
 * iptdev_start() - Start tracing, and keep what is unread
 * @session: one that is not running. A frozen snapshot is armed again.
 *
 * Return: 0; -EALREADY if it is running; -ESRCH if its task has exited; -EBUSY if another
 * session is in the way; or another error of IPT_IOC_START.
 */
int iptdev_start(struct iptdev *session);

/**
 * iptdev_stop() - Stop tracing, and make all of the trace readable
 * @session: the session, which may have stopped already
 *
 * Return: 0 or a negative errno.
 */
int iptdev_stop(struct iptdev *session);

/**
 * iptdev_flush() - Make all that the CPU has traced so far readable
 * @session: the session
 *
 * Return: 0 or a negative errno.
 */
int iptdev_flush(struct iptdev *session);

/* Reading */

/**
 * struct iptdev_span - Contiguous bytes of trace
 * @data: the bytes. Those that the library hands out lie in the session's mapping.
 * @size: their number
 * @position: the position of the first in the session's trace
 */
struct iptdev_span {
	const uint8_t *data;
	size_t size;
	uint64_t position;
};

/**
 * iptdev_read() - Wait for trace, and get all that is unread
 * @session: the session
 * @span: receives the trace, which stays unread until iptdev_consume()
 * @timeout_ms: how long to wait; 0 for not at all, or negative for ever
 *
 * Return: 1 if there is trace, or with an empty span if events have to be taken first; 0 once a
 * stopped trace has been read to its end; -EAGAIN if the time ran out; -EINTR after a signal; or
 * another negative errno.
 */
int iptdev_read(struct iptdev *session, struct iptdev_span *span, int timeout_ms);

/**
 * iptdev_consume() - Give bytes that have been read back to the driver
 * @session: the session
 * @size: how many of the unread bytes, from the first on
 *
 * Return: 0; -EINVAL if fewer are unread; or another negative errno.
 */
int iptdev_consume(struct iptdev *session, size_t size);

/**
 * iptdev_next_event() - Take the next event, without waiting
 * @session: the session
 * @event: receives the event
 *
 * After iptdev_read(), the events for all of its span are there.
 *
 * Return: 1, or 0 if there is none.
 */
int iptdev_next_event(struct iptdev *session, struct ipt_event *event);

/* The sideband: the code, the names and the ends of the traced tasks. See docs/sideband.md. */

/**
 * iptdev_sideband_open() - Ask for the records of all that a session traces
 * @session: a CPU's session, which by now follows its process if it is to follow one. One of a
 *	process's sessions serves for them all.
 * @config: the request, with its size set. Its refusal is overwritten.
 *
 * poll() on iptdev_fd() gives POLLRDBAND once a record is urgent, or many are unread.
 *
 * Return: 0; -ENOTTY if the module is too old; or an error of IPT_IOC_SIDEBAND.
 */
int iptdev_sideband_open(struct iptdev *session, struct ipt_sideband_config *config);

/**
 * iptdev_sideband_scan() - Ask for records of the code and the threads that a process has now
 * @session: has the sideband
 * @pid: the process
 *
 * Return: 0; -ESRCH if no such process is traced; -ENOSPC if records must be read first; or
 * another error of IPT_IOC_SCAN.
 */
int iptdev_sideband_scan(struct iptdev *session, pid_t pid);

/**
 * iptdev_sideband_next() - Take the next record, without waiting. The one before counts as answered.
 * @session: has the sideband
 * @record: receives the record. Its size must be set.
 * @text: receives its name or path, or "" if that does not fit
 * @text_size: the room there. PATH_MAX is enough.
 *
 * Return: 1, 0 if there is none, or a negative errno.
 */
int iptdev_sideband_next(struct iptdev *session, struct ipt_sideband_record *record, char *text,
			 size_t text_size);

/**
 * iptdev_sideband_file() - Open the very file that the latest record says was mapped
 * @session: has the sideband
 *
 * Return: A read-only descriptor for the caller to close, or an error of IPT_IOC_RECORD_FILE.
 */
int iptdev_sideband_file(struct iptdev *session);

/**
 * iptdev_sideband_answer() - Answer the latest record, and let its thread go on
 * @session: has the sideband
 * @answer: the answer, with its size set
 *
 * Return: 0 or an error of IPT_IOC_ANSWER.
 */
int iptdev_sideband_answer(struct iptdev *session, const struct ipt_sideband_answer *answer);

/* Runs */

/**
 * iptdev_run_begin() - Drop what is unread and start a run, which decodes alone
 * @session: one that is not running
 *
 * Return: As iptdev_start().
 */
int iptdev_run_begin(struct iptdev *session);

/**
 * iptdev_run_end() - Stop a run and get its trace
 * @session: the session
 * @span: receives the trace, which is valid until the session next starts
 *
 * Return: 0; -EOVERFLOW if the run outgrew the ring or lost trace otherwise, and then @span is
 * what there is; or another negative errno.
 */
int iptdev_run_end(struct iptdev *session, struct iptdev_span *span);

/**
 * iptdev_run_next() - End a run, get its trace and begin the next, all in one system call
 * @session: one in stream or lossless mode, on which a run has begun
 * @span: receives the trace, which is valid until the next run ends or the session next starts
 *
 * Tracing goes on while the caller works on @span. So a thread that traces itself needs a filter
 * that leaves that work out. The two runs share the ring, unless @span is given back earlier with
 * iptdev_consume(). No events are dropped, so a session that has them needs iptdev_next_event().
 *
 * Return: 0; -EOVERFLOW as for iptdev_run_end(); -ESHUTDOWN if the run is whole, but the session
 * had stopped already; or another negative errno. After those two, @span is set, the session is
 * stopped, and the next run needs iptdev_run_begin().
 */
int iptdev_run_next(struct iptdev *session, struct iptdev_span *span);

/* Snapshots */

/**
 * iptdev_snapshot() - Freeze a session and get its history
 * @session: one in snapshot mode
 * @span: receives the trace from the oldest PSB on, which is valid until the session next starts.
 *	All before its position is gone.
 *
 * Return: 0; -EINVAL in another mode; or another negative errno.
 */
int iptdev_snapshot(struct iptdev *session, struct iptdev_span *span);

/* Checksums */

/**
 * iptdev_crc32c() - Compute the checksum that struct ipt_block holds
 * @crc: the CRC of the bytes before @data, or 0
 * @data: the bytes
 * @size: their number
 *
 * Return: The CRC32C of the earlier bytes and @data together.
 */
uint32_t iptdev_crc32c(uint32_t crc, const void *data, size_t size);

/**
 * iptdev_blocks() - Have the driver cut trace at each PSB, and checksum each block in the ring
 * @session: the session
 * @start: the position of the first byte
 * @end: the position after the last
 * @seed: the CRC to go on from if no PSB is at @start
 * @blocks: receives the blocks
 * @room: the number of entries in @blocks
 *
 * Return: The number of entries filled in; -ESTALE if the trace has been consumed or
 * overwritten; -ERANGE if it is not there yet; or another negative errno.
 */
int iptdev_blocks(struct iptdev *session, uint64_t start, uint64_t end, uint32_t seed,
		  struct ipt_block *blocks, size_t room);

/**
 * iptdev_verify_blocks() - Compare a copy of trace with the driver's checksums
 * @blocks: from iptdev_blocks() with a seed of 0
 * @count: their number
 * @copy: the caller's bytes, with the position that they had in the trace
 * @bad: receives the first block that differs or is not all in @copy. May be NULL.
 *
 * Return: 0, or -EBADMSG if there is such a block.
 */
int iptdev_verify_blocks(const struct ipt_block *blocks, size_t count,
			 const struct iptdev_span *copy, struct ipt_block *bad);

/**
 * iptdev_verify() - Compare a copy of trace with the ring
 * @session: one that has not consumed those bytes yet
 * @copy: as for iptdev_verify_blocks()
 * @bad: as for iptdev_verify_blocks()
 *
 * Return: 0, an error of iptdev_blocks(), or -EBADMSG if the copy differs.
 */
int iptdev_verify(struct iptdev *session, const struct iptdev_span *copy, struct ipt_block *bad);

/* Time */

struct iptdev_clock;

/**
 * struct iptdev_time - The time at one place of a stream
 * @tsc: in ticks of the time-stamp counter
 * @monotonic_ns: by CLOCK_MONOTONIC
 * @lost_mtc: how many MTC packets so far could not be used
 * @lost_cyc: how many CYC packets so far could not be used
 * @backward_steps: how many TSC packets so far gave an earlier time than the one before
 * @reserved: zero
 */
struct iptdev_time {
	uint64_t tsc;
	uint64_t monotonic_ns;
	uint64_t lost_mtc;
	uint64_t lost_cyc;
	uint64_t backward_steps;
	uint64_t reserved[3];
};

/**
 * iptdev_clock_open() - Make a clock for one stream that this machine traces
 * @clock: receives the clock
 * @caps: the traced CPU
 * @config: the session's configuration
 * @cycle_ratio: TSC ticks per cycle to assume where the trace does not give them, or 0
 *
 * Return: 0 or a negative errno.
 */
int iptdev_clock_open(struct iptdev_clock **clock, const struct ipt_caps *caps,
		      const struct ipt_config *config, double cycle_ratio);

/**
 * iptdev_clock_close() - Free a clock
 * @clock: may be NULL
 */
void iptdev_clock_close(struct iptdev_clock *clock);

/**
 * iptdev_clock_next() - Read up to the next packet that changes the time
 * @clock: the clock of the stream
 * @span: the stream's next bytes. It is advanced past those that were read.
 * @time: receives the new time. That falls only where its backward_steps rises.
 *
 * Return: 1; 0 if @span has ended first; or -EILSEQ at a malformed packet, and then @span has
 * been advanced to the next PSB.
 */
int iptdev_clock_next(struct iptdev_clock *clock, struct iptdev_span *span,
		      struct iptdev_time *time);

/* Coverage */

struct iptdev_coverage;

/**
 * iptdev_coverage_open() - Prepare to turn a process's runs into edge maps
 * @coverage: receives the result, or NULL on failure
 * @pid: the process, or 0 for the caller. Its executable mappings are copied, and serve for its
 *	forked children too.
 * @config: may be NULL. Its ranges must be those of the sessions that make the runs.
 *
 * Return: 0 or a negative errno.
 */
int iptdev_coverage_open(struct iptdev_coverage **coverage, pid_t pid,
			 const struct ipt_config *config);

/**
 * iptdev_coverage_close() - Free the copy of the code, and all that was learnt about it
 * @coverage: may be NULL
 */
void iptdev_coverage_close(struct iptdev_coverage *coverage);

/* Go on after an OVF packet, from the next address that the trace gives. */
#define IPTDEV_COVERAGE_PAST_GAPS (1U << 0)
/* Leave out what a virtual machine's guest has run, and go on in the host. */
#define IPTDEV_COVERAGE_PAST_GUESTS (1U << 1)

/**
 * iptdev_coverage_set_flags() - Choose how later runs are read
 * @coverage: the coverage
 * @flags: IPTDEV_COVERAGE_PAST_GAPS and IPTDEV_COVERAGE_PAST_GUESTS, or 0 as at first
 *
 * Return: 0, or -EINVAL for an unknown flag.
 */
int iptdev_coverage_set_flags(struct iptdev_coverage *coverage, unsigned int flags);

/**
 * iptdev_coverage_add() - Count the edges of a run
 * @coverage: the coverage. One thread at a time may use it.
 * @run: user-mode trace of 16-bit, 32-bit or 64-bit code
 * @map: a counter for each edge, which stays at 255. After an error it has the edges before it.
 * @map_size: a power of two
 *
 * An edge is the outcome of a conditional branch, or the target of an indirect jump or call.
 *
 * Return: 0, or with IPTDEV_COVERAGE_PAST_GAPS the number of gaps that it went past; otherwise
 * -EOVERFLOW at a gap; -EFAULT at code outside the mappings, or at an unknown instruction;
 * -EILSEQ if trace and code disagree; -EREMOTE where the guest of a virtual machine runs.
 */
int iptdev_coverage_add(struct iptdev_coverage *coverage, const struct iptdev_span *run,
			uint8_t *map, size_t map_size);

/**
 * iptdev_coverage_index() - Find the counter of an edge, which does not depend on ASLR
 * @coverage: the coverage
 * @from: the address of the branch
 * @to: where it went
 * @map_size: a power of two
 *
 * Return: The counter's index in the map.
 */
size_t iptdev_coverage_index(const struct iptdev_coverage *coverage, uint64_t from, uint64_t to,
			     size_t map_size);

#ifdef __cplusplus
}
#endif

#endif
