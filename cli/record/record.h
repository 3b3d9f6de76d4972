/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The state of ipt record, and what its parts call in each other. cli/record.c has the loop.
 *
 * All of it runs on one thread. Until tracing starts, a failure ends the program. After that it
 * goes through succeeded(), so that the capture is still closed in order and says what happened.
 */
#ifndef IPT_RECORD_H
#define IPT_RECORD_H

#include <poll.h>
#include <signal.h>

#include "lib/image/binary.h"
#include "lib/store/capture.h"
#include "lib/store/capture_format.h"
#include "lib/store/capture_write.h"
#include "cli/cli.h"

/* One more than the highest cause of a gap. */
#define GAP_CAUSES (CAPTURE_GAP_FROZEN + 1)
/* The cause under which the CPU's own overflows are counted. */
#define GAP_IN_CPU 0

/**
 * struct channel - One CPU's session, and the stream that its trace goes to
 * @session: the session
 * @stream: the stream
 * @is_drained: whether the session has stopped and all of its trace has been written
 * @marked: the offsets of OVF packets still to come whose gap events have been written
 * @marked_count: their number
 * @rearmed_tsc: when tracing went on after the latest snapshot, or 0
 * @block: the stream's last block, which is still growing and not in the index yet
 */
struct channel {
	struct iptdev *session;
	struct ipt_stream_writer *stream;
	bool is_drained;
	uint64_t *marked;
	size_t marked_count;
	uint64_t rearmed_tsc;
	struct ipt_block block;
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
 * @online: all CPUs that are online
 * @online_count: their number
 * @caps: what the traced CPUs offer
 * @capture: the capture
 * @channels: one for each of @cpus
 * @polls_mappings: whether /proc must be read at task events, as neither perf nor ptrace is in use
 * @has_started: whether tracing has ever started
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

	int *online;
	size_t online_count;
	struct ipt_caps caps;
	struct ipt_capture_writer capture;
	struct channel *channels;
	bool polls_mappings;
	bool has_started;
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
 * channels_apply_ranges() - Give all sessions the ranges in recording.config, and note them
 */
void channels_apply_ranges(void);

/**
 * channels_drain() - Write all unread events and trace to the capture, without waiting
 */
void channels_drain(void);

/**
 * channel_write() - Append trace to a channel's stream and to its index
 * @channel: the channel
 * @span: trace that its ring still holds
 */
void channel_write(struct channel *channel, const struct iptdev_span *span);

/**
 * channel_write_ovf() - Append the OVF packet of a gap that the recorder itself has found
 * @channel: a channel to which the gap's event has just been written
 */
void channel_write_ovf(struct channel *channel);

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

/* index.c: the streams' block indexes */

/**
 * index_add() - Get the driver's checksums of trace that has been written
 * @channel: the channel
 * @span: the bytes just appended to its stream, which its ring still holds
 */
void index_add(struct channel *channel, const struct iptdev_span *span);

/**
 * index_add_own() - Checksum written bytes that were never in the ring
 * @channel: the channel
 * @data: the bytes just appended to its stream. They become part of the last block.
 * @size: their number
 */
void index_add_own(struct channel *channel, const void *data, size_t size);

/**
 * index_finish() - Write the checksum of a stream's last block
 * @channel: a channel that gets no more trace
 */
void index_finish(struct channel *channel);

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
 * copies_save_kernel() - Copy the running kernel's code into the capture, or warn
 */
void copies_save_kernel(void);

/**
 * copies_save_binary() - Copy a mapped file and its debugging information into the capture, once
 * @binary: the file
 *
 * Return: The copy's path inside the capture, which lasts as long as the program.
 */
const char *copies_save_binary(struct ipt_binary *binary);

/* snapshot.c: snapshot mode */

/**
 * snapshot_save() - Stop all channels for good, and append their history to the capture
 */
void snapshot_save(void);

/**
 * snapshot_save_and_rearm() - Save a snapshot, start again, and mark the time between as a gap
 */
void snapshot_save_and_rearm(void);

/* mappings.c: the lines of mappings.jsonl */

/**
 * mappings_note_time() - Write a reading of the TSC beside one of CLOCK_MONOTONIC
 * @due: whether to do so even if the last is less than a second old
 */
void mappings_note_time(bool due);

/**
 * mappings_exec() - Write that a process has a new, empty address space
 * @pid: the process
 * @tsc: from when on
 * @name: its program's name, or ""
 */
void mappings_exec(pid_t pid, uint64_t tsc, const char *name);

/**
 * mappings_fork() - Write that a new process has a copy of its parent's mappings
 * @pid: the process
 * @parent: its parent
 * @tsc: from when on
 */
void mappings_fork(pid_t pid, pid_t parent, uint64_t tsc);

/**
 * mappings_add() - Write a new executable mapping, with its file's build id and perhaps a copy
 * @pid: the process
 * @tsc: from when on
 * @mapping: the mapping
 */
void mappings_add(pid_t pid, uint64_t tsc, const struct ipt_mapping *mapping);

/**
 * mappings_ranges() - Write that the ranges in recording.config are in force from now on
 */
void mappings_ranges(void);

/**
 * mappings_knows() - Tell whether anything has been written about a process
 * @pid: the process
 *
 * Return: true from its first exec, fork or scan up to mappings_forget().
 */
bool mappings_knows(pid_t pid);

/**
 * mappings_of() - Get what the latest scan of a process found
 * @pid: the process
 *
 * Return: A list that is valid up to its next scan, exec or fork.
 */
const struct ipt_maps *mappings_of(pid_t pid);

/**
 * mappings_forget() - Forget a process whose id now belongs to one that is not traced
 * @pid: the id
 */
void mappings_forget(pid_t pid);

/**
 * mappings_notice() - Scan the process of a task event, if recording.polls_mappings and it is due
 * @event: a switch or an exec
 */
void mappings_notice(const struct ipt_event *event);

/**
 * mappings_scan() - Write the mappings in /proc that are new, and place filters in them
 * @pid: the process
 * @tid: one of its threads that has not exited
 * @afresh: whether the process has a new address space
 */
void mappings_scan(pid_t pid, pid_t tid, bool afresh);

/* sideband.c: mappings as perf reports them, which stops no task */

/**
 * sideband_open() - Ask perf for the mappings, forks and execs of the target
 *
 * Return: false if perf does not allow that.
 */
bool sideband_open(void);

/**
 * sideband_descriptors() - List what to poll for perf's records
 * @descriptors: receives the entries. It has room for one for each CPU that is online.
 *
 * Return: Their number.
 */
size_t sideband_descriptors(struct pollfd *descriptors);

/**
 * sideband_drain() - Write perf's records up to now to the capture, in order of time
 */
void sideband_drain(void);

/**
 * sideband_close() - Close what sideband_open() has opened, if anything
 */
void sideband_close(void);

/* tracer.c: mappings by ptrace, which stops the target at exec, at exit and in its loader */

/**
 * tracer_seize_child() - Begin to watch the command before its exec, or die
 * @pid: its process
 */
void tracer_seize_child(pid_t pid);

/**
 * tracer_seize_process() - Begin to watch all threads of a running process and its descendants
 * @pid: the process
 */
void tracer_seize_process(pid_t pid);

/**
 * tracer_handle() - Deal with a task's stop or exit, and let a stopped one go on
 * @tid: the task
 * @status: as from waitpid()
 */
void tracer_handle(pid_t tid, int status);

/**
 * tracer_release() - Detach from every task that is being watched
 */
void tracer_release(void);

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
 * reap() - Take one report from waitpid(), about the command or a watched task
 * @flags: 0 or WNOHANG
 *
 * Return: false if there was none.
 */
bool reap(int flags);

/**
 * child_check_exec() - Wait for the command's exec, and exit as a shell would if that failed
 */
void child_check_exec(void);

/**
 * find_program() - Search the PATH for a command, or exit as a shell would
 * @name: the command's first word
 *
 * Return: The file's path, for the caller to free.
 */
char *find_program(const char *name);

#endif
