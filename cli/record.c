// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cli/record/changing.h"
#include "cli/record/filter.h"
#include "cli/record/record.h"
#include "topa/types.h"

/* Records that are not urgent are taken this often, so little is lost to a SIGKILL. */
#define SIDEBAND_PERIOD_MS 200
/* Beside the sessions, the loop waits for signals, the target's exit and the kernel's patches. */
#define OTHER_DESCRIPTORS 3

struct recording recording;

static int signal_fd, target_fd = -1;
static bool must_end, is_triggered;
/* The capture holds no recording yet, and goes if ipt gives up. */
static bool is_blank;

static void discard_blank_capture(void)
{
	if (is_blank)
		ipt_capture_discard(&recording.capture);
}

static void catch_signals(sigset_t *old)
{
	static const int caught[] = { SIGINT,  SIGTERM, SIGHUP,	 SIGQUIT,
				      SIGUSR2, SIGCHLD, SIGPIPE, SIGXFSZ };
	sigset_t set;

	sigemptyset(&set);
	for (size_t n = 0; n < ARRAY_SIZE(caught); n++)
		sigaddset(&set, caught[n]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &set, old);
	signal_fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	if (signal_fd < 0)
		die("signalfd: %s", strerror(errno));
}

static void take_signal(const struct signalfd_siginfo *info)
{
	int number = (int)info->ssi_signo;

	if (number == SIGCHLD) {
		child_reap();
	} else if (number == SIGUSR2) {
		is_triggered = true;
	} else if (number == SIGPIPE || number == SIGXFSZ) {
		/* The write that raised it has failed, and is reported. */
	} else if (!recording.child) {
		must_end = true;
	} else if (info->ssi_code != SI_KERNEL && !recording.has_exited) {
		/* One from the terminal has reached the command by itself. */
		kill(recording.child, number);
	}
}

static bool is_snapshot(void)
{
	return recording.config.mode == IPT_MODE_SNAPSHOT;
}

/* The reason for which a session that is not written out yet has stopped, or 0. */
static uint32_t stop_reason(void)
{
	uint32_t reason = 0;

	for (size_t n = 0; n < recording.cpu_count && reason != IPT_STOP_RANGE; n++) {
		const struct ipt_status *status = iptdev_status(recording.channels[n].session);

		if (!recording.channels[n].is_drained &&
		    __atomic_load_n(&status->state, __ATOMIC_ACQUIRE) == IPT_STATE_STOPPED)
			reason = status->stop_reason;
	}
	return reason;
}

static bool is_tracing(void)
{
	for (size_t n = 0; n < recording.cpu_count; n++)
		if (!recording.channels[n].is_drained)
			return true;
	return false;
}

static void finish_tracing(void)
{
	if (!recording.has_started || !is_tracing())
		return;
	if (is_snapshot()) {
		snapshot_save();
		return;
	}
	channels_stop();
	while (is_tracing())
		channels_drain();
}

static void save_trace(void)
{
	uint32_t reason;
	bool at_range;

	if (is_snapshot())
		sideband_drain();
	reason = stop_reason();
	at_range = reason == IPT_STOP_RANGE || reason == IPT_STOP_PEER;
	if (reason == IPT_STOP_PRIVILEGE)
		warn("tracing ends here: the program has gained privileges, or cannot be read");
	/* One CPU's stop is the whole recording's. */
	if (at_range && recording.rearms)
		snapshot_save_and_rearm();
	else if (reason || recording.failure ||
		 (is_triggered && is_snapshot() && !recording.rearms))
		finish_tracing();
	else if (is_triggered && is_snapshot() && recording.has_started)
		snapshot_on_signal();
	else if (!is_snapshot())
		channels_drain();
	is_triggered = false;
	if (recording.slow_function)
		sieve_tick();
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void wait_for_work(struct pollfd *descriptors, int timeout_ms)
{
	size_t count = 0;
	struct signalfd_siginfo info;

	descriptors[count++] = (struct pollfd){ .fd = signal_fd, .events = POLLIN };
	descriptors[count++] = (struct pollfd){ .fd = target_fd, .events = POLLIN };
	descriptors[count++] = (struct pollfd){ .fd = patches_fd(), .events = POLLIN };
	for_each_channel(channel)
		if (!channel->is_drained)
			descriptors[count++] = (struct pollfd){ iptdev_fd(channel->session),
								POLLIN | POLLPRI | POLLRDBAND, 0 };
	if (poll(descriptors, count, timeout_ms) < 0 && errno != EINTR)
		die("poll: %s", strerror(errno));
	must_end |= descriptors[1].revents;
	while (descriptors[0].revents && read(signal_fd, &info, sizeof(info)) == sizeof(info))
		take_signal(&info);
}

static void record_until_end(void)
{
	struct pollfd *descriptors =
		must(calloc(OTHER_DESCRIPTORS + recording.cpu_count, sizeof(*descriptors)));
	uint64_t clock_ns = now_ns(), end_ns = UINT64_MAX, ns;

	if (recording.duration_ns)
		end_ns = clock_ns + recording.duration_ns;
	while (!must_end && !recording.has_exited && is_tracing() && !recording.failure &&
	       (ns = now_ns()) < end_ns) {
		/* The kernel steers CLOCK_MONOTONIC, so one reading would drift. */
		if (ns - clock_ns >= NS_PER_S) {
			ipt_capture_note_clock(&recording.capture);
			clock_ns = ns;
		}
		wait_for_work(descriptors,
			      (int)topa_min((end_ns - ns) / NS_PER_MS + 1, SIDEBAND_PERIOD_MS));
		save_trace();
	}
	finish_tracing();
	ipt_capture_note_clock(&recording.capture);
	for_each_channel(channel)
		channel->is_drained = true;
	/* No start filter may start the sessions again. */
	recording.is_over = true;
	sideband_drain();
	for_each_channel(channel)
		iptdev_close(channel->session);
	code_finish();
	free(descriptors);
}

static char *target_program(void)
{
	char *path = recording.command ? find_program(recording.command[0]) : NULL;
	char link[32];

	if (!recording.pid)
		return path;
	snprintf(link, sizeof(link), "/proc/%d/exe", recording.pid);
	target_fd = (int)syscall(SYS_pidfd_open, recording.pid, 0);
	if (target_fd < 0)
		die("cannot trace process %d: %s", recording.pid,
		    errno == ESRCH ? "there is none" : "it is a thread; give its process's id");
	return must(strdup(link));
}

static void set_up(void)
{
	char *program = target_program();
	sigset_t mask;

	filters_prepare(recording.whole_cpus ? NULL : program);
	catch_signals(&mask);
	if (recording.command)
		recording.child = child_prepare(recording.command, &mask);
	/* The command keeps the limit that it was given. */
	allow_many_files();
	channels_open();
	if (recording.pid)
		channels_follow(recording.pid, 0);
	else if (!recording.whole_cpus)
		channels_follow(recording.child, IPT_FOLLOW_FROM_EXEC);
	if (recording.replaces_capture)
		check(ipt_capture_remove(recording.folder));
	check(ipt_capture_create(&recording.capture, recording.folder, &recording.caps,
				 iptdev_config(recording.channels[0].session), recording.command,
				 recording.cpus, recording.cpu_count));
	is_blank = true;
	atexit(discard_blank_capture);
	for (size_t n = 0; n < recording.cpu_count; n++)
		recording.channels[n].stream = &recording.capture.streams[n];
	if (recording.slow_function)
		sieve_open(recording.whole_cpus ? NULL : program);
	free(program);
	code_prepare();
	copies_save_vdso();
	ipt_capture_note_ranges(&recording.capture, ipt_tsc_now(), &recording.config);
	sideband_open();
	/* By now the driver has patched the kernel for its tracepoints. */
	if (copies_want_kernel())
		copies_save_kernel();
	ipt_capture_note_clock(&recording.capture);
	sideband_drain();
	if (!filters_have_start() && !recording.failure)
		channels_start();
	if (recording.failure)
		die("%s", recording.failure);
}

static uint64_t report_gaps(void)
{
	uint64_t total = 0;

	for (unsigned int cause = 0; cause < GAP_CAUSES; cause++) {
		uint64_t count = recording.gaps[cause].count;
		const char *name = cause == GAP_IN_CPU ? "overflow inside the CPU" :
							 ipt_capture_gap_name(cause);

		/* --slower-than leaves trace out, which moves the offsets. */
		if (count && recording.slow_function)
			warn("%" PRIu64 " gap%s (%s)", count, plural(count), name);
		else if (count)
			warn("%" PRIu64 " gap%s (%s), the first in cpu%d.pt at offset %" PRIu64,
			     count, plural(count), name, recording.gaps[cause].cpu,
			     recording.gaps[cause].offset);
		total += count;
	}
	return total;
}

/* Returns whether the recording is what was asked for. */
static bool report(void)
{
	uint64_t bytes = 0, gaps = report_gaps() + recording.sideband_losses;
	bool good = !gaps || recording.config.mode != IPT_MODE_LOSSLESS;

	if (recording.gaps[IPT_GAP_RING_FULL].count || recording.gaps[IPT_GAP_EVENTS_FULL].count)
		warn("a larger --ring, a --filter or --lossless would avoid those of a slow reader");
	if (recording.gaps[IPT_GAP_VMX].count)
		warn("this CPU cannot trace beside a hypervisor; stop the guests and unload kvm_intel");
	if (recording.sideband_losses)
		warn("%" PRIu64
		     " gap%s in the records of mappings; code that ran there will not decode, and a trigger or crash there was missed",
		     recording.sideband_losses, recording.sideband_losses == 1 ? "" : "s");
	if (!recording.failure)
		good &= filters_report();
	if (recording.slow_function)
		good &= sieve_finish();
	succeeded(ipt_capture_finish(&recording.capture, recording.failure));
	if (recording.failure)
		warn("%s", recording.failure);
	else if (!recording.has_started)
		warn("the start of tracing was never reached");
	for (size_t n = 0; n < recording.cpu_count; n++)
		bytes += recording.capture.streams[n].size;
	warn("wrote %s of trace to %s", format_size(bytes), recording.folder);
	return good && !recording.failure && !recording.gaps[IPT_GAP_ERROR].count;
}

static int run(int argc, char **argv)
{
	struct pollfd descriptors[OTHER_DESCRIPTORS];
	int status = 0;
	bool good;

	parse_options(argc, argv);
	set_up();
	if (recording.command)
		child_release();
	else
		warn("recording; %sCtrl-C ends it",
		     is_snapshot() ? "SIGUSR2 takes the snapshot, and " : "");
	is_blank = false;
	record_until_end();
	if (recording.command) {
		is_blank = true;
		child_check_exec();
		is_blank = false;
	}
	good = report();
	if (recording.has_crash && !recording.failure)
		child_show_crash();
	while (recording.command && !recording.has_exited)
		wait_for_work(descriptors, -1);
	if (recording.command)
		status = WIFEXITED(recording.exit_status) ? WEXITSTATUS(recording.exit_status) :
							    128 + WTERMSIG(recording.exit_status);
	return status || good ? status : EXIT_FAILURE;
}

const struct command record_command = {
	.name = "record",
	.summary = "trace a command, a process or CPUs into a capture",
	.help = "Usage: ipt record [OPTION]... (-- COMMAND [ARG]... | -p PID | -C CPUS | -a)\n\n"
		"Traces a command or a running process, with all threads and descendants, or\n"
		"whole CPUs. With -C or -a, a command only says how long to record.\n\n"
		"  -o FOLDER             the capture to write (default ipt.capture, or .2, .3 ...)\n"
		"  --force               replace a capture that is there already\n"
		"  --duration TIME       end the recording after this long, such as 10 or 500ms\n"
		"  -p PID                trace this process until it exits, or until Ctrl-C\n"
		"  -C CPUS               trace these CPUs, such as 0,2-3\n"
		"  -a                    trace all CPUs\n"
		"  --take-over           with -C or -a, start although others trace tasks; they get\n"
		"                        a gap, and go on afterwards\n"
		"  --ring SIZE           each CPU's ring, such as 256K or 1.5M (default 4M)\n"
		"  --region SIZE         the size of the ring's regions\n"
		"  --lossless            make the target wait when the ring is full\n"
		"  --snapshot            keep only the newest trace, and write it at the end, on\n"
		"                        SIGUSR2, at a stop filter, or when a process crashes\n"
		"  --rearm               go on tracing at SIGUSR2 or a stop function, and append\n"
		"                        the history each time\n"
		"  --slower-than F=TIME  decode as the trace arrives, and keep only the calls of F\n"
		"                        that take longer, with a few others to compare them with\n"
		"  --filter SPEC         [filter|start|stop] WHAT [/ SIZE or END] [@FILE], where\n"
		"                        WHAT is a function, a file, FIRST-LAST or [MODULE]\n"
		"  --kernel, --no-user   trace the kernel too, or only the kernel\n"
		"  --no-kernel-text      do not copy the kernel's code into the capture\n"
		"  --binaries            copy programs and libraries into it, to decode elsewhere\n"
		"  --mtc N|off           a timestamp every 2^N crystal ticks (default 6)\n"
		"  --cyc N               cycle counts, at least 2^(N-1) cycles apart\n"
		"  --psb N               a place to start decoding every 2^(N+11) bytes\n"
		"  --no-ret-compression  give every return its address\n"
		"  --ptwrite             keep the values of PTWRITE; --ptwrite-fup: and its address\n"
		"  --power-events, --event-trace, --no-tnt, --no-branches, --preservation\n"
		"                        the CPU's features of those names, if ipt info lists them\n"
		"  --no-timer            never interrupt a CPU to flush its trace\n\n"
		"The exit status is the command's; if that is 0, it is 1 when recording failed,\n"
		"--lossless left a gap, or --slower-than may have missed a call.\n",
	.run = run,
};
