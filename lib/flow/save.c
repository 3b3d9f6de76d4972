// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Saves the snapshot of a library user's own session as a capture. */
#include <fcntl.h>
#include <iptflow.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/image/binary.h"
#include "lib/store/capture.h"
#include "lib/store/capture_index.h"
#include "lib/store/capture_lines.h"

#define DELETED " (deleted)"

struct saving {
	struct ipt_capture_writer capture;
	struct iptdev *session;
	pid_t pid;
	pid_t tid;
	char name[64];
};

static int read_task(struct saving *saving)
{
	char path[32], line[256];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/status", saving->tid);
	file = fopen(path, "re");
	if (!file)
		return ipt_fail_errno(path);
	while (!saving->pid && fgets(line, sizeof(line), file))
		if (sscanf(line, "Name:\t%63[^\n]", saving->name) != 1)
			sscanf(line, "Tgid: %d", &saving->pid);
	fclose(file);
	return 0;
}

/* The process's own root leads to its files, even if it is in a container. */
static int save_mapping(struct saving *saving, const struct ipt_mapping *mapping, size_t number)
{
	const char *deleted = strstr(mapping->path, DELETED);
	struct ipt_binary *binary = NULL;
	struct ipt_mapped_file file = {};
	char path[PATH_MAX + 32], copy[64];
	int error = 0;

	if (deleted && !strcmp(deleted, DELETED)) {
		file.problem = "it had been deleted when the snapshot was saved";
	} else if (*mapping->path == '/') {
		snprintf(path, sizeof(path), "/proc/%d/root%s", saving->tid, mapping->path);
		binary = ipt_binary_open(path);
		if (!binary)
			return ipt_fail_memory();
		file.problem = binary->problem;
		file.build_id = binary->build_id;
	}
	/* Nothing else could tell a file without a build id from one that has replaced it. */
	if (binary && binary->bytes && !*binary->build_id) {
		snprintf(copy, sizeof(copy), CAPTURE_BINARIES "/%zu/code", number);
		file.copy = copy;
		error = ipt_capture_write_file(&saving->capture, copy, binary->bytes, binary->size);
	}
	ipt_capture_note_mapping(&saving->capture, saving->pid, 0, mapping, &file);
	ipt_binary_close(binary);
	return error;
}

static int save_code(struct saving *saving)
{
	struct ipt_maps maps;
	int error = ipt_maps_read(&maps, saving->tid);
	size_t size;
	const void *vdso = ipt_own_vdso(&size);

	ipt_capture_note_ranges(&saving->capture, 0, iptdev_config(saving->session));
	ipt_capture_note_program(&saving->capture, saving->pid, 0, saving->name);
	for (size_t n = 0; !error && n < maps.count; n++)
		error = save_mapping(saving, &maps.list[n], n + 1);
	ipt_maps_free(&maps);
	ipt_capture_note_clock(&saving->capture);
	if (!error && vdso)
		error = ipt_capture_write_file(&saving->capture, CAPTURE_VDSO, vdso, size);
	return error;
}

/* Writes who runs at the start of @history, and the session's events that lie in it. */
static int save_events(struct saving *saving, const struct iptdev_span *history)
{
	struct ipt_event first = { .type = IPT_EVENT_SWITCH,
				   .cpu = UINT32_MAX,
				   .task = { saving->pid, saving->tid } };
	struct ipt_stream_writer *stream = saving->capture.streams;
	struct ipt_event event;
	int found, error;

	while ((found = iptdev_next_event(saving->session, &event)) &&
	       event.position <= history->position)
		if (ipt_event_names_task(&event))
			first.task = event.task;
	error = ipt_capture_write_events(&saving->capture, stream, &first, 1);
	for (; found && !error; found = iptdev_next_event(saving->session, &event)) {
		event.position -= history->position;
		/* The first event has no switch count to go on from, and the thread is never unseen. */
		if (ipt_event_names_task(&event))
			event.cause = 0;
		error = ipt_capture_write_events(&saving->capture, stream, &event, 1);
	}
	return error;
}

int iptflow_save_snapshot(struct iptdev *session, pid_t tid, const char *folder)
{
	struct saving saving = { .session = session, .tid = tid ? tid : gettid() };
	struct ipt_caps caps = { .size = sizeof(caps) };
	struct iptdev_span history;
	int error = iptdev_snapshot(session, &history);
	const int no_cpu = -1;

	if (!error && ioctl(iptdev_fd(session), IPT_IOC_CAPS, &caps))
		error = ipt_fail_errno("reading the capabilities");
	if (!error)
		error = read_task(&saving);
	if (!error)
		error = ipt_capture_create(&saving.capture, folder, &caps, iptdev_config(session),
					   NULL, &no_cpu, 1);
	if (error)
		return error;
	saving.capture.streams->overwritten = history.position - iptdev_status(session)->run_start;
	if (history.position < iptdev_status(session)->run_start)
		saving.capture.streams->overwritten = 0;
	error = save_code(&saving);
	if (!error)
		error = save_events(&saving, &history);
	if (!error)
		error = ipt_capture_append_span(&saving.capture, saving.capture.streams, session,
						&history);
	if (!error)
		error = ipt_capture_finish(&saving.capture, NULL);
	if (error)
		ipt_capture_discard(&saving.capture);
	ipt_capture_free(&saving.capture);
	return error;
}
