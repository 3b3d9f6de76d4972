// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <limits.h>
#include <search.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "placer.h"

struct move {
	uint64_t tsc;
	struct ipt_places places;
};

/* A process whose places have differed from the first one's, with its moves in order of time. */
struct mover {
	pid_t pid;
	struct move *moves;
	size_t move_count;
};

static int compare_pids(const void *left, const void *right)
{
	const struct mover *a = left, *b = right;

	return (a->pid > b->pid) - (a->pid < b->pid);
}

static struct mover *find_mover(const struct ipt_placer *placer, pid_t pid)
{
	const struct mover wanted = { .pid = pid };
	struct mover **found = tfind(&wanted, &placer->movers, compare_pids);

	return found ? *found : NULL;
}

/* Trace is counted soon after it is written, so the search begins with the latest move. */
static struct ipt_places places_at(const struct ipt_placer *placer, pid_t pid, uint64_t tsc)
{
	const struct mover *mover = find_mover(placer, pid);

	for (size_t n = mover ? mover->move_count : 0; n--;)
		if (mover->moves[n].tsc <= tsc)
			return mover->moves[n].places;
	return placer->root_places;
}

struct ipt_places ipt_placer_find(const struct ipt_placer *placer, const struct ipt_event *event)
{
	return places_at(placer, event->task.pid, event->tsc);
}

/* Returns NULL without memory. */
static struct mover *add_mover(struct ipt_placer *placer, pid_t pid)
{
	struct mover *mover = calloc(1, sizeof(*mover));

	if (!mover)
		return NULL;
	mover->pid = pid;
	if (tsearch(mover, &placer->movers, compare_pids))
		return mover;
	free(mover);
	return NULL;
}

/* Gives the process of @record these places from that time on. */
static int add_move(struct ipt_placer *placer, const struct ipt_sideband_record *record,
		    struct ipt_places places)
{
	struct mover *mover = find_mover(placer, record->pid);
	struct move *move;

	if (record->pid == placer->root)
		placer->root_places = places;
	if (!mover && !memcmp(&places, &placer->root_places, sizeof(places)))
		return 0;
	mover = mover ?: add_mover(placer, record->pid);
	move = mover ? IPT_APPEND(mover->moves, mover->move_count) : NULL;
	if (!move)
		return ipt_fail_memory();
	*move = (struct move){ record->tsc, places };
	return 0;
}

static int take_range(struct ipt_placer *placer, const struct ipt_sideband_record *record)
{
	struct ipt_places places = places_at(placer, record->pid, UINT64_MAX);
	bool is_mapped = record->start != IPT_UNMAPPED;

	places.starts[record->code] = is_mapped ? record->start : 0;
	placer->was_mapped[record->code] |= is_mapped;
	return add_move(placer, record, places);
}

/* The bytes decide, since an overlay file system gives one file several device and inode numbers. */
static bool holds_area(int fd, const struct ipt_area *area)
{
	struct stat about;
	uint8_t *bytes;
	bool is_equal;

	if (fstat(fd, &about) || (uint64_t)about.st_size != area->file_size)
		return false;
	bytes = mmap(NULL, area->file_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return false;
	is_equal = !memcmp(bytes + area->offset, area->bytes, area->size);
	munmap(bytes, area->file_size);
	return is_equal;
}

static int answer_code(struct ipt_placer *placer, const struct ipt_sideband_record *record,
		       const char *path)
{
	struct ipt_sideband_answer answer = { .size = sizeof(answer), .flags = IPT_ANSWER_FINAL };
	int fd = record->flags & IPT_RECORD_HAS_FILE ? iptdev_sideband_file(placer->session) : -1;
	int error = 0;

	for (size_t n = 0; n < placer->area_count; n++) {
		const struct ipt_area *area = &placer->areas[n];

		if (fd >= 0 && holds_area(fd, area)) {
			answer.slots[n].offset = area->offset;
			answer.slots[n].length = area->size;
		} else if (!strcmp(path, area->path)) {
			error = ipt_fail(-ESTALE,
					 "%s has changed since fuzzing began, or cannot be read",
					 path);
		}
	}
	if (fd >= 0)
		close(fd);
	return error ?: iptdev_sideband_answer(placer->session, &answer);
}

/* Returns as ipt_placer_update() does. */
static int take_record(struct ipt_placer *placer, const struct ipt_sideband_record *record,
		       const char *text)
{
	switch (record->type) {
	case IPT_RECORD_CODE:
		return record->flags & IPT_RECORD_IS_NEW ? answer_code(placer, record, text) : 0;
	case IPT_RECORD_RANGE:
		return take_range(placer, record);
	case IPT_RECORD_EXIT:
		placer->descendants -= !!(record->flags & IPT_RECORD_IS_LAST);
		return 0;
	case IPT_RECORD_FORK:
		placer->descendants++;
		return add_move(placer, record, places_at(placer, record->parent, UINT64_MAX));
	case IPT_RECORD_EXEC:
		return add_move(placer, record, (struct ipt_places){});
	case IPT_RECORD_NO_SLOT:
		return ipt_fail(1, "%s is mapped twice, and only the lower copy is covered",
				placer->areas[record->code].path);
	case IPT_RECORD_LOST:
		return ipt_fail(1,
				"the target changed its processes or its code too fast to follow");
	default:
		return 0;
	}
}

int ipt_placer_update(struct ipt_placer *placer)
{
	struct ipt_sideband_record record = { .size = sizeof(record) };
	bool has_missed_code = false;
	char text[PATH_MAX];
	int result;

	while ((result = iptdev_sideband_next(placer->session, &record, text, sizeof(text))) > 0) {
		result = take_record(placer, &record, text);
		if (result < 0)
			break;
		has_missed_code |= result;
	}
	return result ?: has_missed_code;
}

int ipt_placer_open(struct ipt_placer *placer)
{
	struct ipt_sideband_config config = { .size = sizeof(config),
					      .wait_ms = IPT_WAIT_FOR_EVER };
	int result = iptdev_sideband_open(placer->session, &config);

	result = result ?: iptdev_sideband_scan(placer->session, placer->root);
	result = result ?: ipt_placer_update(placer);
	/* What the first process lacks, every run would. */
	return result > 0 ? -EIO : result;
}

static void free_mover(void *node)
{
	struct mover *mover = node;

	free(mover->moves);
	free(mover);
}

void ipt_placer_forget(struct ipt_placer *placer)
{
	tdestroy(placer->movers, free_mover);
	placer->movers = NULL;
}
