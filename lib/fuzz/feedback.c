// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/sysinfo.h>

#include "lib/base/array.h"
#include "lib/dev/session.h"
#include "feedback.h"

/* A target that waits for its reader needs little room. */
#define HELD_RING_SIZE (256 << 10)
#define OWN_RING_SIZE (8 << 20)
#define SMALLEST_RING_SIZE (64 << 10)
#define BYTES_FOR_EACH_EVENT 512

/**
 * struct ipt_feedback_cpu - The trace of one CPU
 * @session: its session
 * @places: those of the process whose trace lies at the tail
 * @is_server: whether that is the fork server
 * @task_position: where the latest task event that has been taken lies
 * @is_cut: whether the present drain has ended the session's run
 * @has_stopped: whether that has stopped the session, because the run had a gap
 * @event_end: after a cut, the events up to this number are for that drain
 */
struct ipt_feedback_cpu {
	struct iptdev *session;
	struct ipt_places places;
	bool is_server;
	uint64_t task_position;
	bool is_cut;
	bool has_stopped;
	uint64_t event_end;
};

static int configure(struct ipt_config *config, size_t cpu_count, const struct ipt_placer *placer)
{
	struct ipt_caps caps = { .size = sizeof(caps) };
	int error = iptdev_caps(IPTDEV_THREAD, &caps);

	if (error)
		return error;
	if (!(caps.driver_features & IPT_DRIVER_NEXT_RUN))
		return ipt_fail(-ENOTTY, "the loaded module is too old for fuzzing");
	if (placer->area_count > caps.range_count)
		return ipt_fail(-EOPNOTSUPP, "this CPU has %u address ranges, and this needs %zu",
				caps.range_count, placer->area_count);
	*config = (struct ipt_config){ .size = sizeof(*config),
				       .flags = IPT_TRACE_USER | IPT_TRACE_SWITCHES,
				       .ring_size = placer->root ? HELD_RING_SIZE : OWN_RING_SIZE,
				       .range_count = placer->area_count };
	if (placer->root && (caps.driver_features & IPT_DRIVER_LOSSLESS))
		config->mode = IPT_MODE_LOSSLESS;
	/* The user's limit is to last for a fuzzer on each CPU, and each has a ring on all of them. */
	while (caps.memory_limit && config->ring_size > SMALLEST_RING_SIZE &&
	       config->ring_size * cpu_count * cpu_count > caps.memory_limit / 2)
		config->ring_size /= 2;
	config->event_count = config->ring_size / BYTES_FOR_EACH_EVENT;
	for (size_t n = 0; n < placer->area_count; n++) {
		uint64_t start = placer->root_places.starts[n];

		config->ranges[n].type = IPT_RANGE_FILTER_IN_FILE;
		if (start)
			config->ranges[n] = (struct ipt_range){ start,
								start + placer->areas[n].size - 1,
								IPT_RANGE_FILTER, 0 };
	}
	return 0;
}

static bool may_run_on(pid_t pid, int cpu)
{
	cpu_set_t cpus;

	return !sched_getaffinity(pid, sizeof(cpus), &cpus) && CPU_ISSET(cpu, &cpus);
}

static int add_cpu(struct ipt_feedback *feedback, int number, const struct ipt_config *config)
{
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLPRI | EPOLLRDBAND };
	struct ipt_feedback_cpu *cpu;
	struct iptdev *session;
	int error = iptdev_open(&session, number, config);

	/* A CPU that is offline or absent has no device. So may one that a container cannot use. */
	if ((error == -ENODEV || error == -ENOENT) && !may_run_on(feedback->placer.root, number))
		return 0;
	if (error)
		return error;
	cpu = IPT_APPEND(feedback->cpus, feedback->cpu_count);
	if (!cpu)
		return ipt_fail_memory();
	*cpu = (struct ipt_feedback_cpu){ .session = session, .task_position = UINT64_MAX };
	if (epoll_ctl(feedback->fd, EPOLL_CTL_ADD, iptdev_fd(session), &wanted))
		return ipt_fail_errno("epoll_ctl");
	return iptdev_follow(session, feedback->placer.root, 0);
}

static int open_sessions(struct ipt_feedback *feedback)
{
	int count = get_nprocs_conf();
	struct ipt_config config;
	int error = configure(&config, count, &feedback->placer);

	for (int number = 0; number < count && !error; number++)
		error = add_cpu(feedback, number, &config);
	if (!error && !feedback->cpu_count)
		return -ENODEV;
	if (!error && feedback->placer.root) {
		feedback->placer.session = feedback->cpus->session;
		error = ipt_placer_open(&feedback->placer);
	}
	for (size_t n = 0; n < feedback->cpu_count && !error; n++)
		error = iptdev_start(feedback->cpus[n].session);
	return error;
}

int ipt_feedback_open(struct ipt_feedback *feedback, pid_t pid, const struct ipt_area *areas,
		      size_t count)
{
	int result;

	feedback->placer = (struct ipt_placer){ .root = pid, .areas = areas, .area_count = count };
	for (size_t n = 0; n < count && !pid; n++)
		feedback->placer.root_places.starts[n] = (uintptr_t)areas[n].bytes;
	feedback->fd = epoll_create1(EPOLL_CLOEXEC);
	if (feedback->fd < 0)
		return ipt_fail_errno("epoll_create1");
	result = open_sessions(feedback) ?: ipt_dense_map_open(&feedback->map, areas, count);
	if (result < 0)
		return result;
	feedback->map_size = result;
	return 0;
}

static void note_problem(struct ipt_feedback *feedback, const char *problem)
{
	if (!*feedback->problem)
		snprintf(feedback->problem, sizeof(feedback->problem), "%s", problem);
}

/*
 * The head lags while a task runs, but that task's event is there from the start. If the latest event
 * has been taken and none of the trace after it, its task may be running still.
 */
static bool may_have_trace(const struct ipt_feedback_cpu *cpu)
{
	const struct ipt_status *status = cpu->session->status;
	const struct ipt_reader *reader = cpu->session->reader;

	return cpu->task_position == reader->tail ||
	       load_acquire(&status->event_head) != reader->event_tail ||
	       load_acquire(&status->state) != IPT_STATE_RUNNING;
}

/* Publishes all that the CPU has traced, and has what follows begin with a PSB. */
static int cut(struct ipt_feedback_cpu *cpu)
{
	int error;

	cpu->is_cut = may_have_trace(cpu);
	if (!cpu->is_cut)
		return 0;
	error = ipt_session_next_run(cpu->session);
	cpu->event_end = load_acquire(&cpu->session->status->event_head);
	if (error == -ESHUTDOWN)
		return ipt_fail(error, "the traced process has gone");
	cpu->has_stopped = error == -EOVERFLOW;
	return cpu->has_stopped ? 0 : error;
}

/* Counts the trace from the tail up to @end, which is all of one task, and gives it back. */
static int count_up_to(struct ipt_feedback *feedback, struct ipt_feedback_cpu *cpu, uint64_t end,
		       uint8_t *counters)
{
	struct iptdev_span trace;
	int gaps = 0;

	if (end <= cpu->session->reader->tail)
		return 0;
	trace = ipt_session_span(cpu->session, cpu->session->reader->tail, end);
	if (counters && !cpu->is_server)
		gaps = ipt_dense_map_add(feedback->map, &cpu->places, &trace, counters);
	if (gaps)
		note_problem(feedback, gaps < 0 ? iptdev_error() : "the run has lost trace");
	return iptdev_consume(cpu->session, trace.size);
}

static int count_cpu(struct ipt_feedback *feedback, struct ipt_feedback_cpu *cpu, uint8_t *counters)
{
	const struct ipt_status *status = cpu->session->status;
	struct ipt_event event;
	int error = 0;

	while (!error && cpu->session->reader->event_tail < cpu->event_end &&
	       iptdev_next_event(cpu->session, &event)) {
		error = count_up_to(feedback, cpu, event.position, counters);
		if (event.type == IPT_EVENT_SWITCH || event.type == IPT_EVENT_EXEC) {
			cpu->places = ipt_placer_find(&feedback->placer, &event);
			cpu->is_server = feedback->placer.root &&
					 event.task.pid == feedback->placer.root;
			cpu->task_position = event.position;
		}
	}
	error = error ?: count_up_to(feedback, cpu, status->run_start, counters);
	if (error || !cpu->has_stopped)
		return error;
	/* The event of the stop has led to the end of the session's trace. */
	note_problem(feedback, "the run has lost trace");
	return iptdev_run_begin(cpu->session);
}

/* The records are read after the events are known, so that all are there that the events need. */
int ipt_feedback_drain(struct ipt_feedback *feedback, uint8_t *counters)
{
	int result = 0;

	for (size_t n = 0; n < feedback->cpu_count && !result; n++)
		result = cut(&feedback->cpus[n]);
	if (!result && feedback->placer.session)
		result = ipt_placer_update(&feedback->placer);
	if (result > 0)
		note_problem(feedback, iptdev_error());
	for (size_t n = 0; n < feedback->cpu_count && result >= 0; n++)
		if (feedback->cpus[n].is_cut)
			result = count_cpu(feedback, &feedback->cpus[n], counters);
	if (!counters)
		*feedback->problem = '\0';
	return result < 0 ? result : 0;
}

int ipt_feedback_end_run(struct ipt_feedback *feedback, uint8_t *counters)
{
	int result = ipt_feedback_drain(feedback, counters);

	counters[IPT_COUNTER_ALIVE] = 1;
	if (result || !*feedback->problem)
		return result;
	counters[IPT_COUNTER_INCOMPLETE] = 1;
	result = ipt_fail(1, "the coverage of a run is not whole: %s (%" PRIu64 " so far)",
			  feedback->problem, ++feedback->incomplete_runs);
	*feedback->problem = '\0';
	return result;
}
