/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A recording in progress, and what its parts call in each other. */
#ifndef IPT_RECORD_H
#define IPT_RECORD_H

#include <poll.h>
#include <signal.h>

#include "lib/image/binary.h"
#include "lib/store/capture.h"
#include "lib/store/capture_format.h"
#include "lib/store/capture_write.h"
#include "cli/cli.h"

#define GAP_CAUSES (CAPTURE_GAP_FROZEN + 1)
/* In place of a cause: an OVF that is the CPU's own. */
#define GAP_IN_CPU 0

/* One CPU's session, and where its bytes go. */
struct channel {
	struct iptdev *session;
	struct ipt_stream_writer *stream;
	bool is_drained;
	/* Where the file is about to get OVFs that events have explained. */
	uint64_t *marked;
	size_t marked_count;
	/* In a snapshot: when tracing went on after the latest one, or 0. */
	uint64_t rearmed_tsc;
	/* The file's last block, which the index does not have yet. */
	struct ipt_block block;
};

struct recording {
	/* What was asked for. */
	const char *folder;
	struct ipt_config config;
	char **command;
	pid_t pid;
	int *cpus;
	size_t cpu_count;
	bool whole_cpus;
	bool rearms;
	bool saves_binaries;
	bool omits_kernel_text;

	int *online;
	size_t online_count;
	struct ipt_caps caps;
	struct ipt_capture_writer capture;
	struct channel *channels;
	/* Neither perf nor ptrace reports mappings. */
	bool polls_mappings;
	bool has_started;
	/* The command's process, whether it has ended, and its wait status. */
	pid_t child;
	bool has_exited;
	int exit_status;
	/* Why recording ended early, or NULL. */
	char *failure;
	struct {
		uint64_t count;
		int cpu;
		uint64_t offset;
	} gaps[GAP_CAUSES];
};

extern struct recording recording;

/* options.c */
void parse_options(int argc, char **argv);

/* channel.c */
void channels_open(void);
void channels_follow(pid_t pid, unsigned int flags);
void channels_start(void);
void channels_stop(void);
void channels_apply_ranges(void);
/* Writes what is unread to the capture. */
void channels_drain(void);
/* Writes trace from the channel's ring, which must still hold it. */
void channel_write(struct channel *channel, const struct iptdev_span *span);
/* Writes an OVF, for a gap whose event has been written. */
void channel_write_ovf(struct channel *channel);
/* Their positions are file offsets. Counts the gaps among them. */
void channel_write_events(struct channel *channel, const struct ipt_event *events, size_t count);
/* Keeps the first failure's message, if @result is negative. */
bool succeeded(int result);

/* index.c: call the first two once the bytes are in the stream's file. */
void index_add(struct channel *channel, const struct iptdev_span *span);
/* For bytes that were never in the ring. */
void index_add_own(struct channel *channel, const void *data, size_t size);
void index_finish(struct channel *channel);

/* copies.c */

/**
 * open_binary() - Get the file that is at a path now. Each is read only once.
 * @path: the file
 *
 * Return: The binary, which can have a problem but is never NULL. It lasts until the exit.
 */
struct ipt_binary *open_binary(const char *path);

/**
 * copies_save_vdso() - Copy the vDSO into the capture. All 64-bit processes have the same.
 */
void copies_save_vdso(void);

/**
 * copies_save_kernel() - Copy the running kernel's code and names into the capture, or warn
 */
void copies_save_kernel(void);

/**
 * copies_save_binary() - Copy a binary and its debug file into the capture, unless it has them
 * @binary: from open_binary(), without a problem
 *
 * Return: The copy's path inside the capture.
 */
const char *copies_save_binary(struct ipt_binary *binary);

/* snapshot.c: freezes all channels, and writes their history. */
void snapshot_save(void);
void snapshot_save_and_rearm(void);

/* mappings.c */
/* Notes the TSC beside CLOCK_MONOTONIC, if it is @due or the last note is old. */
void mappings_note_time(bool due);
void mappings_exec(pid_t pid, uint64_t tsc, const char *name);
void mappings_fork(pid_t pid, pid_t parent, uint64_t tsc);
void mappings_add(pid_t pid, uint64_t tsc, const struct ipt_mapping *mapping);
void mappings_ranges(void);
bool mappings_knows(pid_t pid);
/* What the latest mappings_scan() of @pid found. */
const struct ipt_maps *mappings_of(pid_t pid);
/* @pid has been given to a process that is not traced. */
void mappings_forget(pid_t pid);
/* Without perf or ptrace, a task event is the only word of a process. */
void mappings_notice(const struct ipt_event *event);
/* Notes what /proc shows through thread @tid. @afresh begins a new address space. */
void mappings_scan(pid_t pid, pid_t tid, bool afresh);

/* sideband.c: mappings as perf reports them. False if that is not allowed. */
bool sideband_open(void);
size_t sideband_descriptors(struct pollfd *descriptors);
void sideband_drain(void);
void sideband_close(void);

/* tracer.c: mappings by stopping the target at exec, exit and in its loader. */
void tracer_seize_child(pid_t pid);
void tracer_seize_process(pid_t pid);
/* Deals with a stop or an exit that waitpid() reported. */
void tracer_handle(pid_t tid, int status);
void tracer_release(void);

/* child.c */
/* Forks a child that waits for child_release() before it runs the command. */
pid_t child_prepare(char **command, const sigset_t *mask);
void child_release(void);
/* Takes one report from waitpid(), with its @flags. False if there was none. */
bool reap(int flags);
/* Waits for the child's exec, and dies as a shell would if that failed. */
void child_check_exec(void);
/* The file that the command will run. Dies as a shell would if there is none. */
char *find_program(const char *name);

#endif
