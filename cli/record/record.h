/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The state of ipt record, and what its parts call in each other. cli/record.c has the loop.
 *
 * All of it runs on one thread, but for the rounds of sieve.c. Until tracing starts, a failure ends the program. After that it
 * goes through succeeded(), so that the capture is still closed in order and says what happened.
 */
#ifndef IPT_RECORD_H
#define IPT_RECORD_H

#include <poll.h>
#include <signal.h>

#include "lib/image/binary.h"
#include "lib/store/capture.h"
#include "lib/store/capture_index.h"
#include "lib/store/capture_lines.h"
#include "cli/cli.h"

/* One more than the highest cause of a gap. */
#define GAP_CAUSES (CAPTURE_GAP_FROZEN + 1)
/* The cause under which the CPU's own overflows are counted. */
#define GAP_IN_CPU 0

/**
 * struct history - What snapshot.c keeps of one ring, from snapshot to snapshot
 * @span: the trace that is being saved
 * @copy: the memory that holds it, if the session is running; or NULL
 * @end: the position up to which the ring has been taken
 * @events: those that have been taken and not written, with positions in the ring
 * @event_count: their number
 * @task: the latest task event before them. Its type is 0 if that is not known.
 * @is_broken: whether @span does not continue the stream
 * @saved_tsc: the time up to which the stream has been written, or 0 before the first snapshot
 */
struct history {
	struct iptdev_span span;
	uint8_t *copy;
	uint64_t end;
	struct ipt_event *events;
	size_t event_count;
	struct ipt_event task;
	bool is_broken;
	uint64_t saved_tsc;
};

/**
 * struct channel - One CPU's session, and the stream that its trace goes to
 * @session: the session
 * @stream: the stream
 * @size: how many bytes of trace have been taken from it
 * @is_drained: whether the session has stopped and all of its trace has been written
 * @marked: the offsets of OVF packets still to come whose gap events have been written
 * @marked_count: their number
 * @unread: the trace that channels_drain() is about to write
 * @history: for snapshot mode
 */
struct channel {
	struct iptdev *session;
	struct ipt_stream_writer *stream;
	uint64_t size;
	bool is_drained;
	uint64_t *marked;
	size_t marked_count;
	struct iptdev_span unread;
	struct history history;
};

/**
 * struct recording - Everything about the one recording of this process
 * @folder: the capture to write
 * @config: the configuration of every session
 * @command: the words of the command to run, or NULL
 * @pid: the running process to trace, or 0
 * @cpus: the CPUs to trace on
 * @cpu_count: the number of @cpus, and of @channels
 * @whole_cpus: whether all that runs on them is traced (-C or -a)
 * @takes_over: --take-over
 * @rearms: --rearm
 * @saves_binaries: --binaries
 * @omits_kernel_text: --no-kernel-text
 * @replaces_capture: --force
 * @duration_ns: --duration, or 0
 * @slow_function: the function of --slower-than, or NULL
 * @slow_ns: its time
 * @caps: what the traced CPUs offer
 * @capture: the capture
 * @channels: one for each of @cpus
 * @has_started: whether tracing has ever started
 * @is_over: whether it has ended for good
 * @has_reached_stop: whether a session has stopped at a range
 * @sideband_losses: how often records of the sideband have been lost
 * @has_crash: whether a signal that dumps core has killed a traced process
 * @child: the command's process, or 0
 * @has_exited: whether that has ended
 * @exit_status: its wait status then
 * @failure: why the recording ends early, or NULL
 * @gaps: for each cause, how many gaps there are, and the CPU and offset of the first
 */
struct recording {
	const char *folder;
	struct ipt_config config;
	char **command;
	pid_t pid;
	int *cpus;
	size_t cpu_count;
	bool whole_cpus;
	bool takes_over;
	bool rearms;
	bool saves_binaries;
	bool omits_kernel_text;
	bool replaces_capture;
	uint64_t duration_ns;
	const char *slow_function;
	uint64_t slow_ns;

	struct ipt_caps caps;
	struct ipt_capture_writer capture;
	struct channel *channels;
	bool has_started;
	bool is_over;
	bool has_reached_stop;
	uint64_t sideband_losses;
	bool has_crash;
	pid_t child;
	bool has_exited;
	int exit_status;
	char *failure;
	struct {
		uint64_t count;
		int cpu;
		uint64_t offset;
	} gaps[GAP_CAUSES];
};

extern struct recording recording;

#define for_each_channel(channel)                             \
	for (struct channel * (channel) = recording.channels; \
	     (channel) < recording.channels + recording.cpu_count; (channel)++)

/* options.c: the command line */

/**
 * parse_options() - Fill in what was asked for, and the CPUs' capabilities, or die
 * @argc: the number of arguments
 * @argv: the arguments, from the word "record" on
 */
void parse_options(int argc, char **argv);

/* channel.c: the sessions */

/**
 * channels_open() - Choose the sizes of the rings and open a session for each CPU, or die
 */
void channels_open(void);

/**
 * channels_follow() - Limit all sessions to one process and its descendants, or die
 * @pid: the process
 * @flags: as for iptdev_follow()
 */
void channels_follow(pid_t pid, unsigned int flags);

/**
 * channels_start() - Start all sessions. One that cannot start counts as drained.
 */
void channels_start(void);

/**
 * channels_stop() - Stop all sessions
 */
void channels_stop(void);

/**
 * channels_drain() - Write all unread records, events and trace to the capture, without waiting
 */
void channels_drain(void);

/**
 * channel_write_bytes() - Append trace that no ring need hold to a channel's stream and its index
 * @channel: the channel
 * @data: whole packets, whose events have been written
 * @size: their bytes
 */
void channel_write_bytes(struct channel *channel, const uint8_t *data, size_t size);

/**
 * channel_write_events() - Append events to a channel's stream, and count the gaps among them
 * @channel: the channel
 * @events: with offsets in the stream as their positions
 * @count: their number
 */
void channel_write_events(struct channel *channel, const struct ipt_event *events, size_t count);

/**
 * succeeded() - Check a library call, and keep the message of the recording's first failure
 * @result: what the call returned
 *
 * Return: false if @result is negative. The recording then ends.
 */
bool succeeded(int result);

/* sideband.c: the driver's records of the traced processes */

/**
 * sideband_open() - Ask for the records, and list the processes that run already; or die
 */
void sideband_open(void);

/**
 * sideband_drain() - Write and answer the records up to now
 *
 * That can start tracing at a start filter, and save a snapshot at a trigger or a crash.
 */
void sideband_drain(void);

/**
 * sideband_drain_trace() - Empty the rings during the long work for a record, and take no other
 */
void sideband_drain_trace(void);

/**
 * sideband_is_waiting() - Tell whether the thread of the current record has certainly not gone on
 * @record: the record
 *
 * Return: true if it waits, and its time is not up.
 */
bool sideband_is_waiting(const struct ipt_sideband_record *record);

/* code.c: the files that hold the code */

/**
 * code_prepare() - Keep a mapped file that someone cuts short from killing the recorder
 */
void code_prepare(void);

/**
 * code_take() - Write a mapping, and see to it that its code can be found
 * @session: whose sideband has just given the record
 * @record: an IPT_RECORD_CODE
 * @path: its text
 * @answer: receives the answer
 */
void code_take(struct iptdev *session, const struct ipt_sideband_record *record, char *path,
	       struct ipt_sideband_answer *answer);

/**
 * code_finish() - Copy the files that have left their paths since they were mapped, and the
 *	last of the code that is in no file
 */
void code_finish(void);

/* copies.c: the code that goes into the capture */

/**
 * open_binary() - Get the file that is at a path now. Each is read only once.
 * @path: the file
 *
 * Return: The binary, which can have a problem but is never NULL. It lasts until the exit.
 */
struct ipt_binary *open_binary(const char *path);

/**
 * copies_save_vdso() - Copy the vDSO, which has no file of its own, into the capture
 */
void copies_save_vdso(void);

/**
 * copies_want_kernel() - Tell whether the capture is to hold the kernel's code
 *
 * Return: true if the kernel is traced, unless the user has said no.
 */
bool copies_want_kernel(void);

/**
 * copies_save_kernel() - Copy the kernel's code into the capture and watch it from then on, or warn
 */
void copies_save_kernel(void);

/**
 * copies_save_module() - Copy a module that is loading, if the kernel's code has been copied
 * @record: an IPT_RECORD_MODULE
 * @name: its text
 */
void copies_save_module(const struct ipt_sideband_record *record, const char *name);

/**
 * copies_save_binary() - Copy a file into the capture, and with --binaries its debug file too
 * @binary: the file
 * @name: the copy's path inside the capture
 */
void copies_save_binary(struct ipt_binary *binary, const char *name);

/* snapshot.c: snapshot mode */

/**
 * snapshot_copy() - Copy the history in all rings, while tracing goes on
 */
void snapshot_copy(void);

/**
 * snapshot_write() - Append what snapshot_copy() has just copied to the capture
 */
void snapshot_write(void);

/**
 * snapshot_on_signal() - Note a trigger, and save the history while tracing goes on
 */
void snapshot_on_signal(void);

/**
 * snapshot_save() - Stop all channels for good, and append their history to the capture
 */
void snapshot_save(void);

/**
 * snapshot_save_and_rearm() - After a stop range, save the history, start again and mark the gap
 */
void snapshot_save_and_rearm(void);

/* sieve.c: --slower-than */

/**
 * sieve_open() - Prepare to decode, once the command has its environment and the capture exists
 * @program: the target's file, to look for the function in; or NULL
 */
void sieve_open(const char *program);

/**
 * sieve_add_events() - Hold events back from the capture, for the next round
 * @channel: whose they are
 * @events: with positions that count all of the channel's trace
 * @count: their number
 */
void sieve_add_events(const struct channel *channel, const struct ipt_event *events, size_t count);

/**
 * sieve_add_trace() - The same for trace
 * @channel: whose it is
 * @span: the trace
 */
void sieve_add_trace(const struct channel *channel, const struct iptdev_span *span);

/**
 * sieve_tick() - Begin a round if one is due. With too much held back, wait for the one before.
 */
void sieve_tick(void);

/**
 * sieve_finish() - Sift all that is left, after the last trace and record, and sum up
 *
 * Return: false if a slow call may have been missed.
 */
bool sieve_finish(void);

/* child.c: the command that is run */

/**
 * child_prepare() - Fork a process that runs the command once it is released, or die
 * @command: its words, up to a NULL
 * @mask: the signal mask that the command is to have
 *
 * Return: The process's id.
 */
pid_t child_prepare(char **command, const sigset_t *mask);

/**
 * child_release() - Let the process of child_prepare() run the command, or die
 */
void child_release(void);

/**
 * child_reap() - Set recording.has_exited and its status, if the command has ended
 */
void child_reap(void);

/**
 * child_check_exec() - Wait for the command's exec, and exit as a shell would if that failed
 */
void child_check_exec(void);

/**
 * child_show_crash() - Print the first lines of ipt crash on standard error, from a child process
 */
void child_show_crash(void);

/**
 * find_program() - Search the PATH for a command, or exit as a shell would
 * @name: the command's first word
 *
 * Return: The file's path, for the caller to free.
 */
char *find_program(const char *name);

#endif
