// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * As long as the next block of the index matches the next bytes, that is all. Where
 * it does not, the bytes up to the next PSB are looked up among all blocks.
 */
#include "topa/types.h"
#include "lib/base/array.h"
#include "audit.h"
#include <iptdev.h>
#include "lib/pt/packet.h"

#define NONE UINT64_MAX

struct key {
	uint32_t crc32c;
	uint32_t length;
	uint64_t number;
};

enum fate { UNSEEN, SEEN, BLAMED };

/* The blocks from first on; for FLAW_MISSING, those of them that never turn up. */
struct finding {
	enum ipt_flaw_kind kind;
	uint64_t offset;
	uint64_t first;
	uint64_t count;
	uint64_t size;
};

struct audit {
	const struct ipt_auditor *auditor;
	struct ipt_window trace;
	struct ipt_window index;
	uint64_t count;
	/* The next byte, the block that should be there, and the furthest block reached. */
	uint64_t offset;
	uint64_t expected;
	uint64_t reached;
	/* From the first mismatch on: all blocks by content, and what became of each. */
	struct key *keys;
	uint8_t *fates;
	struct finding *findings;
	size_t finding_count;
	uint8_t trace_buffer[1 << 17];
	uint8_t index_buffer[1 << 12];
};

static struct ipt_block block_at(struct audit *audit, uint64_t number)
{
	struct ipt_block block;

	ipt_window_copy(&audit->index, number * sizeof(block), &block, sizeof(block));
	return block;
}

static uint32_t checksum(struct audit *audit, uint64_t offset, uint64_t length)
{
	uint32_t crc = 0;

	for (size_t size; length; offset += size, length -= size) {
		const uint8_t *data = ipt_window_at(&audit->trace, offset, 1, &size);

		size = topa_min(size, length);
		crc = iptdev_crc32c(crc, data, size);
	}
	return crc;
}

/* The length of the expected block if it lies at @offset, or else 0. */
static uint64_t match(struct audit *audit, uint64_t offset)
{
	struct ipt_block block = block_at(audit, audit->expected);

	if (audit->expected == audit->count || block.length > audit->trace.file->size - offset)
		return 0;
	/* One huge block would otherwise be summed again from every PSB. */
	if (audit->keys && block.length > sizeof(audit->trace_buffer) &&
	    ipt_window_next_psb(&audit->trace, offset + 1, offset + block.length) <
		    offset + block.length)
		return 0;
	return checksum(audit, offset, block.length) == block.crc32c ? block.length : 0;
}

static int compare_keys(const void *left, const void *right)
{
	const struct key *a = left, *b = right;

	if (a->crc32c != b->crc32c)
		return a->crc32c < b->crc32c ? -1 : 1;
	if (a->length != b->length)
		return a->length < b->length ? -1 : 1;
	return (a->number > b->number) - (a->number < b->number);
}

static int sort_blocks(struct audit *audit)
{
	audit->keys = calloc(audit->count + 1, sizeof(*audit->keys));
	audit->fates = calloc(audit->count + 1, 1);
	if (!audit->keys || !audit->fates)
		return ipt_fail_memory();
	for (uint64_t n = 0; n < audit->count; n++) {
		struct ipt_block block = block_at(audit, n);

		audit->keys[n] = (struct key){ block.crc32c, block.length, n };
	}
	qsort(audit->keys, audit->count, sizeof(*audit->keys), compare_keys);
	memset(audit->fates, SEEN, audit->expected);
	return 0;
}

/* Among blocks with these bytes: the first from the expected one on, or else the last. */
static uint64_t look_up(struct audit *audit, uint64_t length)
{
	struct key key = { checksum(audit, audit->offset, length), length, audit->expected };
	uint64_t low = 0, high = audit->count;

	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if (compare_keys(&audit->keys[middle], &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (uint64_t n = low + 1; n-- && n + 1 >= low;)
		if (n < audit->count && audit->keys[n].crc32c == key.crc32c &&
		    audit->keys[n].length == length)
			return audit->keys[n].number;
	return NONE;
}

static int note(struct audit *audit, struct finding finding)
{
	struct finding *last = audit->finding_count ? &audit->findings[audit->finding_count - 1] :
						      NULL;

	finding.offset = audit->offset;
	if (last && last->kind == finding.kind && finding.kind != FLAW_DAMAGED &&
	    last->offset + last->size == finding.offset &&
	    last->first + last->count == finding.first) {
		last->count += finding.count;
		last->size += finding.size;
		return 0;
	}
	last = IPT_APPEND(audit->findings, audit->finding_count);
	if (!last)
		return ipt_fail_memory();
	*last = finding;
	return 0;
}

static int skip_to(struct audit *audit, uint64_t number)
{
	uint64_t first = audit->reached;

	if (number <= first)
		return 0;
	audit->reached = number;
	return note(audit, (struct finding){ FLAW_MISSING, 0, first, number - first, 0 });
}

/* Block @number stands at the offset, whole. */
static int take_block(struct audit *audit, uint64_t number, uint64_t length)
{
	int error = skip_to(audit, number);

	if (!error && number < audit->reached) {
		bool again = audit->fates[number] == SEEN;

		error = note(audit, (struct finding){ again ? FLAW_REPEATED : FLAW_REORDERED, 0,
						      number, 1, length });
	}
	if (audit->fates)
		audit->fates[number] = SEEN;
	audit->expected = number + 1;
	audit->reached = topa_max(audit->reached, audit->expected);
	return error;
}

static int take_unknown(struct audit *audit, uint64_t length)
{
	uint64_t number = audit->expected;

	if (number == audit->count)
		return note(audit, (struct finding){ FLAW_UNLISTED, 0, number, 0, length });
	if (match(audit, audit->offset + length))
		return note(audit, (struct finding){ FLAW_FOREIGN, 0, number, 0, length });
	if (audit->fates[number] == UNSEEN)
		audit->fates[number] = BLAMED;
	audit->expected++;
	audit->reached = topa_max(audit->reached, audit->expected);
	return note(audit, (struct finding){ FLAW_DAMAGED, 0, number, 1, length });
}

static int take_next(struct audit *audit)
{
	uint64_t length = match(audit, audit->offset), number = audit->expected;
	int error = length || audit->keys ? 0 : sort_blocks(audit);

	if (error)
		return error;
	if (!length) {
		length = ipt_window_next_psb(&audit->trace, audit->offset + 1,
					     audit->trace.file->size) -
			 audit->offset;
		number = look_up(audit, length);
	}
	error = number == NONE ? take_unknown(audit, length) : take_block(audit, number, length);
	audit->offset += length;
	if (audit->auditor->progress)
		audit->auditor->progress(length);
	return error;
}

static void report(struct audit *audit, struct finding finding)
{
	struct ipt_flaw flaw = { finding.kind, finding.offset,
				 block_at(audit, finding.first).position, finding.count,
				 finding.size };

	if (finding.kind == FLAW_MISSING) {
		struct ipt_block last = block_at(audit, finding.first + finding.count - 1);

		flaw.size = last.position + last.length - flaw.position;
	}
	audit->auditor->flaw(&flaw, audit->auditor->context);
}

static void report_missing(struct audit *audit, struct finding finding)
{
	for (uint64_t n = finding.first, end = n + finding.count; n < end; n++) {
		for (finding.first = n; n < end && (!audit->fates || audit->fates[n] == UNSEEN);)
			n++;
		finding.count = n - finding.first;
		if (finding.count)
			report(audit, finding);
	}
}

/* Each block has to begin where the one before it ends. */
static bool index_adds_up(struct audit *audit)
{
	uint64_t position = 0;

	for (uint64_t n = 0; n < audit->count; n++) {
		struct ipt_block block = block_at(audit, n);

		if (block.position != position || !block.length) {
			report(audit, (struct finding){ FLAW_BAD_INDEX, position, n, 1, 0 });
			return false;
		}
		position += block.length;
	}
	return true;
}

static int compare(struct audit *audit)
{
	int error = 0;

	while (!error && audit->offset < audit->trace.file->size)
		error = take_next(audit);
	if (!error)
		error = skip_to(audit, audit->count);
	for (size_t n = 0; n < audit->finding_count && !error; n++) {
		if (audit->findings[n].kind == FLAW_MISSING)
			report_missing(audit, audit->findings[n]);
		else
			report(audit, audit->findings[n]);
	}
	return error;
}

int ipt_audit(struct ipt_file *trace, struct ipt_file *index, const struct ipt_auditor *auditor)
{
	struct audit *audit = calloc(1, sizeof(*audit));
	int error;

	if (!audit)
		return ipt_fail_memory();
	audit->auditor = auditor;
	audit->trace = IPT_WINDOW(trace, audit->trace_buffer);
	audit->index = IPT_WINDOW(index, audit->index_buffer);
	audit->count = index->size / sizeof(struct ipt_block);
	error = index_adds_up(audit) ? compare(audit) : 0;
	free(audit->findings);
	free(audit->fates);
	free(audit->keys);
	free(audit);
	return error;
}
