// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <zstd.h>
#include <zstd_errors.h>

#include "lib/base/array.h"
#include "perf_unpack.h"

struct perf_unpacker {
	ZSTD_DStream *stream;
	ZSTD_inBuffer in;
	uint8_t payload[UINT16_MAX];
	uint8_t unpacked[1 << 16];
};

int ipt_perf_unpack_begin(struct perf_unpacker **unpacker, const union perf_record *record)
{
	size_t start = sizeof(record->header);
	uint64_t size = record->header.size - start;
	struct perf_unpacker *state;

	/* The second form is padded, so it says how long the payload is. */
	if (record->header.type == PERF_USER_COMPRESSED2) {
		memcpy(&size, record->bytes + start, sizeof(size));
		start += sizeof(size);
		if (record->header.size < start || size > record->header.size - start)
			return -EILSEQ;
	}
	if (!*unpacker)
		*unpacker = calloc(1, sizeof(**unpacker));
	state = *unpacker;
	if (state && !state->stream)
		state->stream = ZSTD_createDStream();
	if (!state || !state->stream)
		return ipt_fail_memory();
	memcpy(state->payload, record->bytes + start, size);
	state->in = (ZSTD_inBuffer){ state->payload, size, 0 };
	return 0;
}

int ipt_perf_unpack_next(struct perf_unpacker *unpacker, struct ipt_file *file)
{
	ZSTD_outBuffer out = { unpacker->unpacked, sizeof(unpacker->unpacked), 0 };
	size_t result = ZSTD_decompressStream(unpacker->stream, &out, &unpacker->in);
	int error;

	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return ipt_fail_memory();
	if (ZSTD_isError(result))
		return -EILSEQ;
	error = ipt_file_append(file, out.dst, out.pos);
	return error ? error : unpacker->in.pos < unpacker->in.size || out.pos == out.size;
}

void ipt_perf_unpack_free(struct perf_unpacker *unpacker)
{
	if (unpacker)
		ZSTD_freeDStream(unpacker->stream);
	free(unpacker);
}
