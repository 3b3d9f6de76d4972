// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "lib/base/array.h"
#include "perf_units.h"
#include "topa/types.h"

#define NEWEST_VERSION 2
#define MAGIC_ETMV3 0x3030303030303030
#define MAGIC_ETMV4 0x4040404040404040
#define MAGIC_ETE 0x5050505050505050
#define MOST_UNITS 4096
/* With this source, a timestamp is the counter that perf's clock is made from. */
#define VIRTUAL_TIME 1

/* The words of the settings, and of each CPU's registers in them. Version 0 lacks the count. */
enum { VERSION, PMU_AND_CPUS, IS_SNAPSHOT, HEADER_WORDS };
enum { MAGIC, CPU, REGISTER_COUNT };
enum {
	CONFIGR,
	TRACEIDR,
	IDR0,
	IDR1,
	IDR2,
	IDR8,
	AUTHSTATUS,
	ETMV4_TIME_SOURCE,
	ETE_TIME_SOURCE,
	REGISTERS
};
enum { DEVARCH = ETMV4_TIME_SOURCE, VERSION_0_REGISTERS = AUTHSTATUS + 1 };

static int fail_settings(const struct perf_reader *reader)
{
	return ipt_fail(-EINVAL, "%s is damaged: its CoreSight settings make no sense",
			reader->capture->path);
}

/* Returns 1 if the unit's timestamps are on perf's clock, 0 if not, or a negative errno. */
static int add_unit(struct perf_reader *reader, const uint64_t *head, const uint64_t *registers)
{
	bool is_ete = head[MAGIC] == MAGIC_ETE;
	struct ipt_stream *stream;

	if (head[MAGIC] == MAGIC_ETMV3)
		return ipt_fail(-ENOTSUP,
				"%s has ETMv3 or PTM trace, and only ETMv4 and ETE can be read",
				reader->capture->path);
	if ((!is_ete && head[MAGIC] != MAGIC_ETMV4) || head[CPU] > INT32_MAX)
		return fail_settings(reader);
	stream = ipt_capture_add_stream(reader->capture, (int)head[CPU], "CPU %" PRIu64, head[CPU]);
	if (!stream)
		return ipt_fail_memory();
	stream->unit = (struct ipt_etm_unit){
		.is_ete = is_ete,
		.trace_id = registers[TRACEIDR] & 0x7f,
		.configr = registers[CONFIGR],
		.devarch = is_ete ? registers[DEVARCH] : 0,
		.idr = { registers[IDR0], registers[IDR1], registers[IDR2], [8] = registers[IDR8] },
	};
	return registers[is_ete ? ETE_TIME_SOURCE : ETMV4_TIME_SOURCE] == VIRTUAL_TIME;
}

static int compare_cpus(const void *left, const void *right)
{
	const struct ipt_stream *a = left, *b = right;

	return (a->cpu > b->cpu) - (a->cpu < b->cpu);
}

static int read_settings(struct perf_reader *reader)
{
	const uint64_t *words = reader->coresight_words,
		       *end = words + reader->coresight_word_count;
	const struct perf_time_conv *clock = &reader->time_conv;
	struct ipt_capture *capture = reader->capture;
	const uint64_t *at = words + HEADER_WORDS;
	bool is_on_perfs_clock = true;

	if (end < at || !(uint32_t)words[PMU_AND_CPUS] ||
	    (uint32_t)words[PMU_AND_CPUS] > MOST_UNITS)
		return fail_settings(reader);
	if (words[VERSION] > NEWEST_VERSION)
		return ipt_fail(-ENOTSUP,
				"%s has CoreSight settings of version %" PRIu64
				", which is too new",
				capture->path, words[VERSION]);
	reader->info.pmu_type = words[PMU_AND_CPUS] >> 32;
	for (uint32_t left = words[PMU_AND_CPUS]; left; left--) {
		uint64_t registers[REGISTERS] = {}, head = REGISTER_COUNT + !!words[VERSION], count;
		int result;

		if ((uint64_t)(end - at) < head)
			return fail_settings(reader);
		count = words[VERSION] ? at[REGISTER_COUNT] :
					 (uint64_t)VERSION_0_REGISTERS + (at[MAGIC] == MAGIC_ETE);
		if (at[MAGIC] != MAGIC_ETMV3 && count > end - at - head)
			return fail_settings(reader);
		memcpy(registers, at + head,
		       topa_min(topa_min(count, REGISTERS), end - at - head) * sizeof(*at));
		result = add_unit(reader, at, registers);
		if (result < 0)
			return result;
		is_on_perfs_clock &= result;
		at += head + count;
	}
	qsort(capture->streams, capture->stream_count, sizeof(*capture->streams), compare_cpus);
	if (is_on_perfs_clock)
		ipt_timebase_set_perf(&capture->timebase, clock->zero, clock->mult,
				      topa_min(clock->shift, 64));
	return 0;
}

struct ipt_stream *ipt_perf_find_unit(const struct ipt_capture *capture, int cpu)
{
	struct ipt_stream wanted;

	wanted.cpu = cpu;
	return bsearch(&wanted, capture->streams, capture->stream_count, sizeof(wanted),
		       compare_cpus);
}

/* From Linux 6.3 on, the kernel chooses trace ids as it goes, and later ones also name the sink. */
static int read_trace_ids(struct perf_reader *reader)
{
	bool is_first = true;

	for (size_t n = 0; n < reader->note_count; n++) {
		const struct perf_note *note = &reader->notes[n];
		struct ipt_stream *stream = ipt_perf_find_unit(reader->capture, note->origin.cpu);
		uint64_t id;
		int error;

		if (note->header.type != PERF_AUX_OUTPUT_HW_ID || !stream)
			continue;
		error = ipt_perf_load_note(reader, note);
		if (error)
			return error;
		id = reader->record.aux.offset;
		if (id >> 60)
			return ipt_fail(-ENOTSUP,
					"%s gives its trace ids in a form that is too new",
					reader->capture->path);
		/* The ids in the settings are then only guesses, which may be another CPU's. */
		for (size_t other = 0; is_first && other < reader->capture->stream_count; other++)
			reader->capture->streams[other].unit.trace_id = 0;
		is_first = false;
		stream->unit.trace_id = id & 0x7f;
		stream->unit.sink = id >> 8;
	}
	return 0;
}

int ipt_perf_read_units(struct perf_reader *reader)
{
	return read_settings(reader) ?: read_trace_ids(reader);
}
