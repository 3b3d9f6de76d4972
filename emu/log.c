// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the log that tests judge by: every byte that reaches memory, and the true times. */
#include "qemu/osdep.h"
#include "qemu/error-report.h"
#include "log.h"

struct packet_time {
	uint64_t offset;
	uint64_t tsc;
	const char *packet;
};

static void reopen(struct pt_unit *u, FILE **file, const char *suffix, bool on)
{
	char *path = g_strdup_printf("%s/cpu%d.%s", getenv("QEMU_PT_LOG"), pt_cpu_index(u), suffix);

	if (*file)
		fclose(*file);
	*file = on ? fopen(path, "we") : NULL;
	if (on && !*file) {
		error_report("pt: %s: %s", path, strerror(errno));
		exit(1);
	}
	g_free(path);
}

bool pt_log_restart(struct pt_unit *u, bool on)
{
	struct pt_log *log = &u->log;

	if (!getenv("QEMU_PT_LOG"))
		return false;
	reopen(u, &log->bytes, "pt", on);
	reopen(u, &log->times, "time", on);
	if (!log->held_times)
		log->held_times = g_array_new(false, false, sizeof(struct packet_time));
	g_array_set_size(log->held_times, 0);
	log->size = 0;
	return true;
}

void pt_log_bytes(struct pt_unit *u, const uint8_t *bytes, size_t size)
{
	struct pt_log *log = &u->log;
	unsigned int n;

	if (!log->bytes)
		return;
	fwrite(bytes, 1, size, log->bytes);
	log->size += size;
	for (n = 0; n < log->held_times->len; n++) {
		struct packet_time *time = &g_array_index(log->held_times, struct packet_time, n);

		if (time->offset >= log->size)
			break;
		fprintf(log->times, "%" PRIu64 " %" PRIu64 " %s\n", time->offset, time->tsc,
			time->packet);
	}
	g_array_remove_range(log->held_times, 0, n);
}

void pt_log_time(struct pt_unit *u, const char *packet)
{
	struct packet_time time = {
		.offset = u->log.size + u->output.held_count,
		.tsc = u->timing.now + u->env->tsc_offset,
		.packet = packet,
	};

	if (u->log.times && !u->output.closed)
		g_array_append_val(u->log.held_times, time);
}

void pt_log_flush(struct pt_unit *u)
{
	struct pt_log *log = &u->log;

	if (!log->bytes)
		return;
	g_array_set_size(log->held_times, 0);
	if (fflush(log->bytes) || fflush(log->times)) {
		error_report("pt: cannot write the log: %s", strerror(errno));
		exit(1);
	}
}
