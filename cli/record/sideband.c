// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Mappings from perf's dummy event, which reports them without stopping anyone. */
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "record.h"

#define PAGE 4096UL
#define DATA_SIZE (128 * PAGE)

struct source {
	int fd;
	struct perf_event_mmap_page *page;
};

/* Behind each record's own fields comes its time. */
union record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t address, length, offset;
		char path[];
	} mmap;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		char name[];
	} comm;
	struct {
		struct perf_event_header header;
		uint32_t pid, parent;
	} fork;
	char bytes[UINT16_MAX + 1];
};

static struct source *sources;
static size_t source_count;

static bool open_source(int cpu)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC_RAW,
		.mmap = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.watermark = 1,
		.wakeup_watermark = DATA_SIZE / 4,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	void *page;

	if (fd < 0)
		return false;
	page = mmap(NULL, PAGE + DATA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED) {
		close(fd);
		return false;
	}
	*APPEND(sources, source_count) = (struct source){ fd, page };
	return true;
}

void sideband_close(void)
{
	for (; source_count; source_count--) {
		munmap(sources[source_count - 1].page, PAGE + DATA_SIZE);
		close(sources[source_count - 1].fd);
	}
}

/* A process can map a file on one CPU and run it on another, so watch them all. */
bool sideband_open(void)
{
	for (size_t n = 0; n < recording.online_count; n++) {
		if (!open_source(recording.online[n])) {
			sideband_close();
			return false;
		}
	}
	return true;
}

size_t sideband_descriptors(struct pollfd *descriptors)
{
	for (size_t n = 0; n < source_count; n++)
		descriptors[n] = (struct pollfd){ .fd = sources[n].fd, .events = POLLIN };
	return source_count;
}

static void copy_out(const struct source *source, uint64_t position, void *to, size_t size)
{
	const char *data = (const char *)source->page + PAGE;
	size_t offset = position % DATA_SIZE;
	size_t first = size < DATA_SIZE - offset ? size : DATA_SIZE - offset;

	memcpy(to, data + offset, first);
	memcpy((char *)to + first, data, size - first);
}

/* The time of the source's next record; never, if it has none. */
static uint64_t peek(const struct source *source, struct perf_event_header *header)
{
	uint64_t tail = source->page->data_tail, time;

	if (tail == __atomic_load_n(&source->page->data_head, __ATOMIC_ACQUIRE))
		return UINT64_MAX;
	copy_out(source, tail, header, sizeof(*header));
	copy_out(source, tail + header->size - sizeof(time), &time, sizeof(time));
	return time;
}

static bool is_traced(uint32_t pid)
{
	return recording.whole_cpus || mappings_knows((pid_t)pid);
}

static void note(union record *record, uint64_t tsc)
{
	switch (record->header.type) {
	case PERF_RECORD_MMAP:
		if (is_traced(record->mmap.pid))
			mappings_add((pid_t)record->mmap.pid, tsc,
				     &(struct ipt_mapping){
					     .start = record->mmap.address,
					     .end = record->mmap.address + record->mmap.length,
					     .offset = record->mmap.offset,
					     .path = record->mmap.path,
				     });
		break;
	case PERF_RECORD_COMM:
		if ((record->header.misc & PERF_RECORD_MISC_COMM_EXEC) &&
		    is_traced(record->comm.pid))
			mappings_exec((pid_t)record->comm.pid, tsc, record->comm.name);
		break;
	case PERF_RECORD_FORK:
		if (record->fork.pid == record->fork.parent)
			break;
		if (is_traced(record->fork.parent))
			mappings_fork((pid_t)record->fork.pid, (pid_t)record->fork.parent, tsc);
		else
			mappings_forget((pid_t)record->fork.pid);
		break;
	case PERF_RECORD_LOST:
		warn("some mappings were reported too fast to be kept; their code may not decode");
		break;
	default:
		break;
	}
}

/* Takes the records up to now in order of time, so a fork precedes its child's. */
void sideband_drain(void)
{
	static union record record;
	struct ipt_time_pair now = ipt_time_pair_now(CLOCK_MONOTONIC_RAW);
	const struct ipt_timebase base = { .tsc_khz = recording.caps.tsc_khz,
					   .pairs = &now,
					   .pair_count = 1 };

	for (;;) {
		struct source *first = NULL;
		uint64_t earliest = now.ns;

		for (struct source *source = sources; source < sources + source_count; source++) {
			uint64_t time = peek(source, &record.header);

			if (time <= earliest) {
				earliest = time;
				first = source;
			}
		}
		if (!first)
			return;
		peek(first, &record.header);
		copy_out(first, first->page->data_tail, &record, record.header.size);
		__atomic_store_n(&first->page->data_tail,
				 first->page->data_tail + record.header.size, __ATOMIC_RELEASE);
		note(&record, ipt_timebase_tsc(&base, earliest));
	}
}
