// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>

#include "guests.h"
#include "lib/pt/errata.h"
#include "topa/types.h"

/* The bytes that are read at once, and those of them in which a PSB is sought for the next read. */
#define READ_SIZE (256 << 10)
#define TAIL_SIZE (68 << 10)

/* Gives the offset of the last PSB in the tail of a full buffer, or else one near its end. */
static size_t find_restart(const uint8_t *buffer)
{
	size_t last = READ_SIZE - PSB_SIZE;

	for (size_t at = READ_SIZE - TAIL_SIZE; at < READ_SIZE; at += PSB_SIZE) {
		at += ipt_find_psb(buffer + at, READ_SIZE - at);
		if (at < READ_SIZE)
			last = at;
	}
	return last;
}

/* Trace that cannot be read may have anything, so nothing is decoded as the host's by mistake. */
static void search_stream(struct ipt_guests *guests, const struct ipt_stream *stream,
			  uint8_t *buffer)
{
	struct ipt_packet_reader reader = { .data = buffer };
	uint64_t offset = 0;

	ipt_errata_of(guests->capture->family, guests->capture->model, &reader.errata);
	while (offset < stream->trace.size && guests->seen != VMX_BOTH) {
		uint64_t seam = ipt_stream_next_seam(stream, offset);

		reader.size = topa_min(seam - offset, READ_SIZE);
		if (!buffer || ipt_file_read(&stream->trace, offset, buffer, reader.size)) {
			guests->seen = VMX_BOTH;
			guests->has_failed = true;
			return;
		}
		reader.offset = ipt_find_psb(buffer, reader.size);
		guests->seen = ipt_census_scan(&reader, guests->seen);
		offset += offset + reader.size < seam ? find_restart(buffer) : reader.size;
	}
}

static void search(struct ipt_guests *guests)
{
	uint8_t *buffer = malloc(READ_SIZE);

	for (size_t n = 0; n < guests->capture->stream_count; n++)
		search_stream(guests, &guests->capture->streams[n], buffer);
	free(buffer);
}

static bool has_guests(struct ipt_census *census)
{
	struct ipt_guests *guests = (void *)((char *)census - offsetof(struct ipt_guests, census));

	if (!atomic_load(&guests->is_done)) {
		pthread_mutex_lock(&guests->lock);
		if (!atomic_load(&guests->is_done))
			search(guests);
		atomic_store(&guests->is_done, true);
		pthread_mutex_unlock(&guests->lock);
	}
	return guests->seen == VMX_BOTH;
}

void ipt_guests_init(struct ipt_guests *guests, struct ipt_capture *capture)
{
	*guests = (struct ipt_guests){ .census.has_guests = has_guests,
				       .capture = capture,
				       .lock = PTHREAD_MUTEX_INITIALIZER };
	capture->clock.census = &guests->census;
}

bool ipt_guests_are_unknown(struct ipt_guests *guests)
{
	return atomic_load(&guests->is_done) && guests->has_failed;
}

bool ipt_guests_may_be_hidden(struct ipt_guests *guests)
{
	/* Without a PIP, only a VMCS packet makes anyone ask. */
	return atomic_load(&guests->is_done) && !guests->seen;
}
