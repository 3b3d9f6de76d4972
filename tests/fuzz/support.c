// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <iptflow.h>

#include "lib/store/audit.h"
#include "lib/store/scan.h"
#include "support.h"

#define SEPARATOR "\n=next=\n"

void put_file(const char *name, const void *data, size_t size)
{
	int fd = open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	EXPECT(fd >= 0 && ipt_write_all(fd, data, size) == size && !ftruncate(fd, (off_t)size));
	close(fd);
}

void put_folder(const char *folder, const char *const *names, const uint8_t *data, size_t size)
{
	const uint8_t *end = data + size;

	mkdir(folder, 0700);
	for (; *names; names++) {
		const uint8_t *next = memmem(data, end - data, SEPARATOR, strlen(SEPARATOR));
		char path[64];

		snprintf(path, sizeof(path), "%s/%s", folder, *names);
		put_file(path, data, (next ? next : end) - data);
		data = next ? next + strlen(SEPARATOR) : end;
	}
}

static void take_flaw(const struct ipt_flaw *flaw, void *context)
{
	const struct ipt_stream *stream = context;

	EXPECT(flaw->kind == FLAW_BAD_INDEX || flaw->offset <= stream->trace.size);
}

/*
 * Every byte has to be in one packet or skipped stretch. Only the first bytes of a PSB can come twice,
 * and only if its other bytes have just been taken for a malformed packet.
 */
static void read_stream(const struct ipt_capture *capture, struct ipt_stream *stream)
{
	const struct ipt_auditor auditor = { take_flaw, NULL, stream };
	static struct ipt_scan scan;
	enum ipt_scan_result result;
	bool was_malformed = false;
	uint64_t bytes = 0;

	ipt_scan_begin(&scan, capture, stream, 0);
	while ((result = ipt_scan_next(&scan))) {
		if (was_malformed && result == SCAN_PACKET && scan.packet.type == PACKET_PSB &&
		    scan.offset < bytes && bytes < scan.offset + PSB_SIZE)
			bytes = scan.offset;
		was_malformed = result == SCAN_UNKNOWN_PACKET || result == SCAN_CUT_PACKET;
		EXPECT(scan.offset == bytes);
		EXPECT(scan.clock.tsc >= scan.earlier_tsc || scan.news == CLOCK_WENT_BACK);
		bytes += result == SCAN_PACKET ? scan.packet.size :
			 result == SCAN_SKIP   ? scan.skipped :
						 0;
	}
	EXPECT(bytes == stream->trace.size);
	ipt_timebase_tsc(&capture->timebase, ipt_timebase_ns(&capture->timebase, scan.clock.tsc));
	if (stream->index.name)
		EXPECT(!ipt_audit(&stream->trace, &stream->index, &auditor));
}

/* There is no reader of CoreSight packets, so that trace is decoded. */
static void read_calls(const char *path)
{
	const struct iptflow_selection all = { .size = sizeof(all), .flags = IPTFLOW_TIMED };
	const struct iptflow_call *list;
	struct iptflow_calls *calls;
	struct iptflow *flow;

	if (iptflow_open(&flow, path, NULL))
		return;
	if (!iptflow_calls_open(&calls, flow, &all, NULL)) {
		while (iptflow_calls_read(calls, &list) > 0)
			EXPECT(list->thread);
		iptflow_calls_close(calls);
	}
	iptflow_close(flow);
}

void read_input(const char *path)
{
	struct ipt_capture capture;

	if (ipt_capture_open(&capture, path)) {
		EXPECT(*iptdev_error());
	} else if (capture.is_coresight) {
		read_calls(path);
	} else {
		EXPECT(!ipt_capture_place_events(&capture));
		for (size_t n = 0; n < capture.stream_count; n++)
			read_stream(&capture, &capture.streams[n]);
	}
	ipt_capture_close(&capture);
}
