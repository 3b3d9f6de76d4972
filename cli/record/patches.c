// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Learns from perf's dummy event how the kernel changes its code. A text_poke record has the old
 * and the new bytes of a patch. A ksymbol record has only the place and the name of new code, such
 * as a BPF program, which is then copied out of the kernel's memory.
 */
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "changing.h"
#include "topa/types.h"

#define DATA_SIZE (128 * CODE_PAGE)
#define LARGEST_CODE (16 << 20)
/* A BPF trampoline is announced before it is written, and gets this long for that. */
#define MOST_UNWRITTEN_MS 5000
#define INT3 0xcc

struct source {
	int fd;
	struct perf_event_mmap_page *page;
	/* The time of its latest record, or that of its opening. */
	uint64_t latest_tsc;
};

/* After each record's own fields comes its time. */
union record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint64_t address;
		uint16_t old_size, new_size;
		uint8_t bytes[];
	} poke;
	struct {
		struct perf_event_header header;
		uint64_t address;
		uint32_t size;
		uint16_t type, flags;
		char name[];
	} symbol;
};

struct change {
	uint64_t tsc;
	union record *record;
};

static const struct ipt_kcore *memory;
static struct source *sources;
static size_t source_count;
static int epoll_fd = -1;
/* The records that have been taken out of the rings and not written yet. */
static struct change *changes;
static size_t change_count;
/* The two latest readings of perf's clock. */
static struct ipt_time_pair readings[2];
static bool has_lost;

void patches_write_loss(uint64_t tsc, const char *problem)
{
	ipt_line_begin(&recording.capture, "kernel_lost", tsc);
	ipt_line_text(&recording.capture, "problem", problem);
	ipt_line_end(&recording.capture);
}

static void lose(uint64_t tsc)
{
	if (!has_lost)
		warn("the kernel changed its code too fast or too much; it is uncertain from there on");
	has_lost = true;
	patches_write_loss(tsc, NULL);
}

/* Returns false, with errno set, unless the CPU is watched or offline. */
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
		.text_poke = 1,
		.ksymbol = 1,
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	void *page;

	if (fd < 0)
		return errno == ENODEV;
	page = mmap(NULL, CODE_PAGE + DATA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED) {
		close(fd);
		return false;
	}
	*APPEND(sources, source_count) = (struct source){ fd, page, ipt_tsc_now() };
	return !epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

void patches_close(void)
{
	for (; source_count; source_count--) {
		munmap(sources[source_count - 1].page, CODE_PAGE + DATA_SIZE);
		close(sources[source_count - 1].fd);
	}
	if (epoll_fd >= 0)
		close(epoll_fd);
	epoll_fd = -1;
}

/* Any CPU can patch the code that a traced one runs, so all are watched. */
void patches_open(const struct ipt_kcore *kcore)
{
	int count = get_nprocs_conf();
	bool is_good;
	char *problem;

	memory = kcore;
	readings[1] = ipt_time_pair_now(CLOCK_MONOTONIC_RAW);
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	is_good = epoll_fd >= 0;
	for (int cpu = 0; cpu < count && is_good; cpu++)
		is_good = open_source(cpu);
	if (is_good)
		return;
	problem =
		text_of("its changes could not be watched (perf_event_open: %s)", strerror(errno));
	warn("the kernel's code will be uncertain: %s", problem);
	patches_write_loss(ipt_tsc_now(), problem);
	free(problem);
	patches_close();
}

int patches_fd(void)
{
	return epoll_fd;
}

static void copy_out(const struct source *source, uint64_t position, void *to, size_t size)
{
	const char *data = (const char *)source->page + CODE_PAGE;
	size_t offset = position % DATA_SIZE, first = topa_min(size, DATA_SIZE - offset);

	memcpy(to, data + offset, first);
	memcpy((char *)to + first, data, size - first);
}

static uint64_t tsc_of(uint64_t ns)
{
	const struct ipt_timebase base = { .tsc_khz = recording.caps.tsc_khz,
					   .pairs = readings,
					   .pair_count = ARRAY_SIZE(readings) };

	if (ns >= readings[1].ns) {
		readings[0] = readings[1];
		readings[1] = ipt_time_pair_now(CLOCK_MONOTONIC_RAW);
	}
	return ipt_timebase_tsc(&base, ns);
}

static void collect_from(struct source *source)
{
	uint64_t head = __atomic_load_n(&source->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t first = source->page->data_tail, ns;
	struct perf_event_header header;

	for (uint64_t tail = first; tail < head; tail += header.size) {
		union record *record;

		copy_out(source, tail, &header, sizeof(header));
		if (header.type == PERF_RECORD_LOST)
			lose(source->latest_tsc);
		if (header.type != PERF_RECORD_TEXT_POKE && header.type != PERF_RECORD_KSYMBOL)
			continue;
		record = must(malloc(topa_max(header.size, sizeof(*record))));
		copy_out(source, tail, record, header.size);
		copy_out(source, tail + header.size - sizeof(ns), &ns, sizeof(ns));
		source->latest_tsc = tsc_of(ns);
		*APPEND(changes, change_count) = (struct change){ source->latest_tsc, record };
	}
	/* perf tells of a loss only with the next record that fits, and that may never come. */
	if (__atomic_load_n(&source->page->data_head, __ATOMIC_ACQUIRE) - first >
	    DATA_SIZE - CODE_PAGE)
		lose(source->latest_tsc);
	__atomic_store_n(&source->page->data_tail, head, __ATOMIC_RELEASE);
}

static int compare_times(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return (a->tsc > b->tsc) - (a->tsc < b->tsc);
}

/* Appends the new records to the changes, and sorts those from number @first on. */
static void collect(size_t first)
{
	size_t count = change_count;

	for (size_t n = 0; n < source_count; n++)
		collect_from(&sources[n]);
	if (change_count > count)
		qsort(changes + first, change_count - first, sizeof(*changes), compare_times);
}

static void write_patch(const struct change *change)
{
	const union record *record = change->record;
	int64_t offset;

	if (!record->poke.new_size)
		return;
	offset = bytes_add(record->poke.bytes + record->poke.old_size, record->poke.new_size);
	if (offset < 0) {
		lose(change->tsc);
		return;
	}
	ipt_line_begin(&recording.capture, "kernel_patch", change->tsc);
	bytes_write_place(record->poke.address, record->poke.address + record->poke.new_size,
			  offset);
	ipt_line_end(&recording.capture);
}

static bool is_removal(const union record *record)
{
	return record->header.type == PERF_RECORD_KSYMBOL &&
	       (record->symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
}

static void write_removal(const struct change *change)
{
	const union record *record = change->record;

	ipt_line_begin(&recording.capture, "kernel_removal", change->tsc);
	ipt_line_hex(&recording.capture, "start", record->symbol.address);
	ipt_line_hex(&recording.capture, "end", record->symbol.address + record->symbol.size);
	ipt_line_end(&recording.capture);
}

/*
 * Takes @bytes, which have just been read, back to the time of change @number. Returns false if the
 * code had been removed by then, so that they may be another's.
 */
static bool rewind_code(size_t number, uint8_t *bytes)
{
	uint64_t start = changes[number].record->symbol.address, read_tsc = ipt_tsc_now();
	uint32_t size = changes[number].record->symbol.size;

	collect(number + 1);
	for (size_t n = change_count; --n > number;) {
		const union record *later = changes[n].record;
		uint64_t inside = later->poke.address - start;

		if (is_removal(later) && later->symbol.address == start &&
		    changes[n].tsc <= read_tsc)
			return false;
		if (later->header.type == PERF_RECORD_TEXT_POKE && inside < size)
			memcpy(bytes + inside, later->poke.bytes,
			       topa_min(later->poke.old_size, size - inside));
	}
	return true;
}

/* Writes the code that change @number announces. Returns false if that has to be tried again. */
static bool write_code(size_t number)
{
	const union record *record = changes[number].record;
	uint64_t start = record->symbol.address, tsc = changes[number].tsc;
	size_t size = record->symbol.size;
	uint8_t *bytes = must(malloc(topa_min(size, LARGEST_CODE)));
	const char *problem = NULL;
	bool is_unwritten = false;
	int64_t offset = 0;

	if (size > LARGEST_CODE || ipt_kcore_read(memory, start, bytes, size) < size)
		problem = "the recorder could not read this code";
	else if (!rewind_code(number, bytes))
		problem = "this code was removed before the recorder could copy it";
	else if (record->symbol.type == PERF_RECORD_KSYMBOL_TYPE_BPF && (*bytes == INT3 || !*bytes))
		is_unwritten = true;
	else
		offset = bytes_add(bytes, size);
	free(bytes);
	if (is_unwritten && !recording.is_over &&
	    ipt_tsc_now() - tsc < (uint64_t)MOST_UNWRITTEN_MS * recording.caps.tsc_khz)
		return false;
	if (is_unwritten)
		problem = "this code had not been written when the recorder looked";
	if (offset < 0)
		problem = "the capture had no more room for copies of code";
	ipt_line_begin(&recording.capture, "kernel_code", tsc);
	bytes_write_place(start, start + size, problem ? 0 : offset);
	ipt_line_text(&recording.capture, "name", record->symbol.name);
	ipt_line_text(&recording.capture, "problem", problem);
	ipt_line_end(&recording.capture);
	return true;
}

void patches_drain(void)
{
	size_t kept = 0;

	collect(0);
	for (size_t n = 0; n < change_count; n++) {
		const union record *record = changes[n].record;

		if (record->header.type == PERF_RECORD_TEXT_POKE) {
			write_patch(&changes[n]);
		} else if (is_removal(record)) {
			write_removal(&changes[n]);
		} else if (record->symbol.size && !write_code(n)) {
			changes[kept++] = changes[n];
			continue;
		}
		free(changes[n].record);
	}
	change_count = kept;
}
