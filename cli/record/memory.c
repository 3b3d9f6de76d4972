// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Copies executable pages out of the traced processes.
 *
 * Only a debugger's write changes private anonymous memory that is not writable without a record.
 * So one copy that is made while the thread waits is exact. All else is watched: each pass copies
 * the pages that have changed. Such a copy is uncertain, and counts from the pass before, because a
 * JIT adds to a page far more often than it overwrites what has run.
 */
#include <fcntl.h>
#include <search.h>
#include <sys/queue.h>
#include <unistd.h>

#include "changing.h"
#include "lib/image/image.h"
#include "topa/types.h"

/* The bits of an entry of /proc/PID/pagemap. */
#define PAGE_IS_TOUCHED (TOPA_BIT(63) | TOPA_BIT(62))
#define PAGE_IS_FILES TOPA_BIT(61)
#define ENTRIES_PER_READ 512

#define TICK_MS 100
/* Passes may take this long in a row, and one part in TIME_SHARE of the time in the long run. */
#define MOST_CREDIT_MS 1000
#define TIME_SHARE 4
/* A file's pages hold code before they are touched, so a mapping up to this size is copied whole. */
#define SMALL_FILE (1 << 20)

/* One mapping. Of its region, only the addresses are used. */
struct area {
	struct ipt_region region;
	uint64_t tsc;
	bool is_watched;
	bool may_be_stack;
	bool takes_untouched;
	bool skips_file_pages;
	struct area *older;
};

struct seen_page {
	uint64_t address;
	const struct area *area;
	uint32_t crc;
};

/* The address space of a process that has had code to copy, or an executable stack. */
struct space {
	pid_t pid;
	/* Both are -1 until they are needed. They stay with the program that they were opened for. */
	int memory_fd;
	int pagemap_fd;
	/* Its areas. Those that are not watched are there only to cover one that is. */
	struct ipt_image image;
	struct ipt_image_pool pool;
	struct area *latest_area;
	/* The latest copy of each watched page, as a tree of struct seen_page. */
	void *pages;
	/* When the last whole pass began, and when the current one did and where it goes on. */
	uint64_t last_pass_tsc;
	uint64_t begun_tsc;
	uint64_t cursor;
	bool has_executable_stack;

	TAILQ_ENTRY(space) link;
};

/* Pages in a row, in memory and in the capture's file. */
struct run {
	uint64_t start;
	uint64_t end;
	int64_t offset;
};

/* All spaces as a tree, and in the order in which they get their next pass. */
static void *spaces;
static TAILQ_HEAD(, space) turns = TAILQ_HEAD_INITIALIZER(turns);
static size_t space_count;
/* The pages that have been copied, and have no line yet. */
static struct run *runs;
static size_t run_count;

static uint64_t ticks_of(uint64_t ms)
{
	return ms * recording.caps.tsc_khz;
}

static int compare_pids(const void *left, const void *right)
{
	const struct space *a = left, *b = right;

	return (a->pid > b->pid) - (a->pid < b->pid);
}

static struct space *find_space(pid_t pid)
{
	struct space **found = tfind(&(struct space){ .pid = pid }, &spaces, compare_pids);

	return found ? *found : NULL;
}

static struct space *add_space(pid_t pid)
{
	struct space *space = must(malloc(sizeof(*space)));

	*space = (struct space){ .pid = pid, .memory_fd = -1, .pagemap_fd = -1 };
	must(tsearch(space, &spaces, compare_pids));
	TAILQ_INSERT_TAIL(&turns, space, link);
	space_count++;
	return space;
}

void memory_forget(pid_t pid)
{
	struct space *space = find_space(pid);

	if (!space)
		return;
	tdelete(space, &spaces, compare_pids);
	TAILQ_REMOVE(&turns, space, link);
	space_count--;
	while (space->latest_area) {
		struct area *area = space->latest_area;

		space->latest_area = area->older;
		free(area);
	}
	if (space->memory_fd >= 0) {
		close(space->memory_fd);
		close(space->pagemap_fd);
	}
	tdestroy(space->pages, free);
	ipt_image_pool_free(&space->pool);
	free(space);
}

static int open_in_proc(pid_t tid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

static bool open_space(struct space *space, pid_t tid)
{
	static bool has_warned;

	if (space->memory_fd >= 0)
		return true;
	space->pagemap_fd = open_in_proc(tid, "pagemap");
	if (space->pagemap_fd >= 0)
		space->memory_fd = open_in_proc(tid, "mem");
	if (space->memory_fd >= 0)
		return true;
	if (errno != ENOENT && errno != ESRCH && !has_warned) {
		warn("code in no file cannot be copied out of process %d: %s", space->pid,
		     strerror(errno));
		has_warned = true;
	}
	if (space->pagemap_fd >= 0)
		close(space->pagemap_fd);
	return false;
}

static void add_area(struct space *space, struct area area)
{
	area.older = space->latest_area;
	space->latest_area = copy_of(&area, sizeof(area));
	if (ipt_image_amend(&space->pool, &space->image, &space->latest_area->region))
		must(NULL);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct seen_page *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

/* Returns whether the page differs from the one that was last seen there, and remembers it. */
static bool is_new_page(struct space *space, struct seen_page page)
{
	struct seen_page **slot = must(tsearch(&page, &space->pages, compare_addresses));

	if (*slot == &page)
		*slot = copy_of(&page, sizeof(page));
	else if ((*slot)->area != page.area || (*slot)->crc != page.crc)
		**slot = page;
	else
		return false;
	return true;
}

static void copy_page(struct space *space, const struct area *area, uint64_t address)
{
	struct run *last = run_count ? &runs[run_count - 1] : NULL;
	uint8_t page[CODE_PAGE];
	int64_t offset;
	uint32_t crc;

	if (pread(space->memory_fd, page, CODE_PAGE, (off_t)address) != CODE_PAGE)
		return;
	crc = iptdev_crc32c(0, page, CODE_PAGE);
	if (area->is_watched && !is_new_page(space, (struct seen_page){ address, area, crc }))
		return;
	offset = bytes_add_page(page, crc);
	if (offset < 0)
		return;
	if (last && last->end == address &&
	    (uint64_t)(offset - last->offset) == address - last->start)
		last->end += CODE_PAGE;
	else
		*APPEND(runs, run_count) = (struct run){ address, address + CODE_PAGE, offset };
}

/* Copies pages of @area into runs. Returns the address that it has reached by @deadline. */
static uint64_t copy_pages(struct space *space, const struct area *area, uint64_t start,
			   uint64_t end, uint64_t deadline)
{
	uint64_t entries[ENTRIES_PER_READ];

	while (start < end && ipt_tsc_now() < deadline) {
		size_t count = topa_min((end - start) / CODE_PAGE, ENTRIES_PER_READ);
		ssize_t got = pread(space->pagemap_fd, entries, count * sizeof(*entries),
				    (off_t)(start / CODE_PAGE * sizeof(*entries)));

		/* The program has ended. */
		if (got < (ssize_t)sizeof(*entries))
			return end;
		for (size_t n = 0; n < got / sizeof(*entries); n++, start += CODE_PAGE)
			if (((entries[n] & PAGE_IS_TOUCHED) || area->takes_untouched) &&
			    !((entries[n] & PAGE_IS_FILES) && area->skips_file_pages))
				copy_page(space, area, start);
	}
	return start;
}

static void write_runs(const struct space *space, uint64_t tsc, bool is_uncertain)
{
	for (const struct run *run = runs; run < runs + run_count; run++) {
		ipt_line_begin(&recording.capture, "pages", tsc);
		ipt_line_number(&recording.capture, "pid", space->pid);
		bytes_write_place(run->start, run->end, run->offset);
		ipt_line_flag(&recording.capture, "uncertain", is_uncertain);
		ipt_line_end(&recording.capture);
	}
	bytes_count_lines(run_count);
	run_count = 0;
}

static void warn_of_time(void)
{
	static bool has_warned;

	if (!has_warned)
		warn("copying executable memory takes too long; some copies are late or missing");
	has_warned = true;
}

/* Returns false if the time was up before the area's end. */
static bool copy_once(struct space *space, const struct area *area,
		      const struct ipt_sideband_record *record)
{
	uint64_t deadline = ipt_tsc_now() + ticks_of(MOST_CREDIT_MS), reached;

	if (bytes_are_full() || !open_space(space, record->tid))
		return true;
	reached = copy_pages(space, area, record->start, record->end, deadline);
	write_runs(space, record->tsc, recording.has_started && !sideband_is_waiting(record));
	if (reached < record->end)
		warn_of_time();
	return reached == record->end;
}

void memory_take(const struct ipt_sideband_record *record, enum code_place place)
{
	bool has_file = record->flags & IPT_RECORD_HAS_FILE;
	bool is_writable = record->flags & IPT_RECORD_WRITABLE;
	struct area area = {
		.region = { .start = record->start, .end = record->end },
		.tsc = record->tsc,
		.may_be_stack = is_writable && !has_file,
		.takes_untouched = place == CODE_IN_MEMORY && has_file &&
				   record->end - record->start <= SMALL_FILE,
		.skips_file_pages = place == CODE_OVER_FILE && !(record->flags & IPT_RECORD_SHARED),
	};
	struct space *space = find_space(record->pid);
	struct ipt_visible old;

	if (!space && place == CODE_IN_FILE)
		return;
	if (!space)
		space = add_space(record->pid);
	if (record->flags & IPT_RECORD_STACK)
		space->has_executable_stack = true;
	else if (place != CODE_IN_FILE)
		area.is_watched = has_file || is_writable || !copy_once(space, &area, record);
	if (area.is_watched ||
	    (ipt_image_next(&space->image, record->start, &old) && old.start < record->end))
		add_area(space, area);
}

void memory_fork(const struct ipt_sideband_record *record)
{
	const struct space *parent = find_space(record->parent);
	struct space *child;

	if (!parent)
		return;
	child = add_space(record->pid);
	child->has_executable_stack = parent->has_executable_stack;
	for (struct ipt_visible part = {}; ipt_image_next(&parent->image, part.end, &part);) {
		struct area area = *(const struct area *)part.region;

		area.region.start = part.start;
		area.region.end = part.end;
		area.tsc = record->tsc;
		if (area.is_watched)
			add_area(child, area);
	}
}

/* Copies the watched part of @mapping from the cursor on. Returns false if the time is up. */
static bool copy_mapping(struct space *space, const struct ipt_mapping *mapping, uint64_t deadline)
{
	struct ipt_visible part = { .end = topa_max(mapping->start, space->cursor) };

	for (uint64_t from = part.end;
	     from < mapping->end && ipt_image_next(&space->image, from, &part) &&
	     part.start < mapping->end;
	     from = part.end) {
		const struct area *area = (const struct area *)part.region;
		uint64_t end = topa_min(part.end, mapping->end);

		/* Where the first thread's stack is executable, those of the others are too. */
		if (!area->is_watched || (area->may_be_stack && space->has_executable_stack))
			continue;
		space->cursor = copy_pages(space, area, topa_max(part.start, from), end, deadline);
		write_runs(space, topa_max(space->last_pass_tsc, area->tsc), true);
		if (space->cursor < end)
			return false;
	}
	return true;
}

/* The driver does not report unmapping, so this takes only what is executable now. */
static bool continue_pass(struct space *space, uint64_t deadline)
{
	struct ipt_maps maps;
	bool is_whole = true;

	if (!space->cursor)
		space->begun_tsc = ipt_tsc_now();
	ipt_maps_read(&maps, space->pid);
	for (size_t n = 0; n < maps.count && is_whole; n++)
		is_whole = copy_mapping(space, &maps.list[n], deadline);
	ipt_maps_free(&maps);
	if (is_whole) {
		space->last_pass_tsc = space->begun_tsc;
		space->cursor = 0;
	}
	return is_whole;
}

/* Returns false if there has been no time for it. */
static bool make_pass(struct space *space)
{
	/* This is a token bucket of time: it was empty at this moment, and fills as time passes. */
	static uint64_t spent_tsc;
	uint64_t now = ipt_tsc_now(), most = TIME_SHARE * ticks_of(MOST_CREDIT_MS);
	bool is_whole;

	if (!space->image.root || bytes_are_full() || recording.failure ||
	    !open_space(space, space->pid))
		return true;
	spent_tsc = topa_max(spent_tsc, now - topa_min(now, most));
	is_whole = spent_tsc < now && continue_pass(space, now + (now - spent_tsc) / TIME_SHARE);
	spent_tsc += TIME_SHARE * (ipt_tsc_now() - now);
	if (!is_whole)
		warn_of_time();
	return is_whole;
}

void memory_copy_changes(pid_t pid)
{
	struct space *space = find_space(pid);

	if (space)
		make_pass(space);
}

void memory_tick(bool is_last)
{
	static uint64_t due_tsc;
	bool has_time = true;

	if (!space_count || (!is_last && ipt_tsc_now() < due_tsc))
		return;
	for (size_t left = space_count; left && has_time; left--) {
		struct space *space = TAILQ_FIRST(&turns);

		TAILQ_REMOVE(&turns, space, link);
		TAILQ_INSERT_TAIL(&turns, space, link);
		has_time = make_pass(space);
	}
	due_tsc = ipt_tsc_now() + ticks_of(TICK_MS);
}
