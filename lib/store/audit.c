// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Walks the trace and its index side by side. While the next block of the index matches the next
 * bytes, that needs no memory. Where it does not, the bytes up to the next PSB are looked up by
 * their checksum among all blocks, which tells a moved block from a damaged one.
 */
#include <iptdev.h>

#include "audit.h"
#include "intact.h"
#include "lib/base/array.h"
#include "lib/base/search.h"
#include "lib/pt/packet.h"
#include "topa/types.h"

#define NONE UINT64_MAX

/* A block's content, and its number in the index. */
struct key {
	uint32_t crc32c;
	uint32_t length;
	uint64_t number;
};

/* A block has not been found yet; has been found whole; or has been reported as damaged. */
enum block_state { UNSEEN, SEEN, DAMAGED };

/*
 * A flaw of @count blocks from number @first on. Flaws are reported only at the end, since a
 * block that was noted as missing can still turn up later.
 */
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
	/* The next byte, the block that should be there, and the block after the furthest found. */
	uint64_t offset;
	uint64_t expected;
	uint64_t reached;
	/* NULL until the first mismatch: all blocks sorted by content, and the state of each. */
	struct key *keys;
	uint8_t *states;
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

/* Returns the length of the expected block if it lies at @offset, or else 0. */
static uint64_t match_expected(struct audit *audit, uint64_t offset)
{
	struct ipt_block block = block_at(audit, audit->expected);

	if (audit->expected == audit->count || block.length > audit->trace.file->size - offset)
		return 0;
	/* No block has a PSB inside. Without this, a huge one would be summed from every PSB. */
	if (audit->keys && block.length > sizeof(audit->trace_buffer) &&
	    ipt_window_next_psb(&audit->trace, offset + 1, offset + block.length) <
		    offset + block.length)
		return 0;
	return ipt_window_crc32c(&audit->trace, offset, block.length) == block.crc32c ?
		       block.length :
		       0;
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
	audit->states = calloc(audit->count + 1, 1);
	if (!audit->keys || !audit->states)
		return ipt_fail_memory();
	for (uint64_t n = 0; n < audit->count; n++) {
		struct ipt_block block = block_at(audit, n);

		audit->keys[n] = (struct key){ block.crc32c, block.length, n };
	}
	qsort(audit->keys, audit->count, sizeof(*audit->keys), compare_keys);
	memset(audit->states, SEEN, audit->expected);
	return 0;
}

/*
 * Returns the number of the block that has the next @length bytes as its content, or NONE.
 * Among several it is the first from the expected one on, or else the last.
 */
static uint64_t find_by_content(struct audit *audit, uint64_t length)
{
	struct key key = { ipt_window_crc32c(&audit->trace, audit->offset, length), length,
			   audit->expected };
	uint64_t before =
		IPT_COUNT_BEFORE(audit->count, n, compare_keys(&audit->keys[n], &key) < 0);
	for (uint64_t n = before + 1; n-- && n + 1 >= before;)
		if (n < audit->count && audit->keys[n].crc32c == key.crc32c &&
		    audit->keys[n].length == length)
			return audit->keys[n].number;
	return NONE;
}

/* Adds @finding at the current offset, or extends the last one if this continues it. */
static int add_finding(struct audit *audit, struct finding finding)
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

/* Notes the blocks between the furthest one found and block @number as missing. */
static int note_skipped_blocks(struct audit *audit, uint64_t number)
{
	uint64_t first = audit->reached;

	if (number <= first)
		return 0;
	audit->reached = number;
	return add_finding(audit, (struct finding){ FLAW_MISSING, 0, first, number - first, 0 });
}

/* The next @length bytes are block @number. */
static int take_block(struct audit *audit, uint64_t number, uint64_t length)
{
	int error = note_skipped_blocks(audit, number);

	if (!error && number < audit->reached) {
		bool again = audit->states[number] == SEEN;

		error = add_finding(audit, (struct finding){ again ? FLAW_REPEATED : FLAW_REORDERED,
							     0, number, 1, length });
	}
	if (audit->states)
		audit->states[number] = SEEN;
	audit->expected = number + 1;
	audit->reached = topa_max(audit->reached, audit->expected);
	return error;
}

/* The next @length bytes are no block of the index. */
static int take_unknown(struct audit *audit, uint64_t length)
{
	uint64_t number = audit->expected;

	if (number == audit->count)
		return add_finding(audit, (struct finding){ FLAW_UNLISTED, 0, number, 0, length });
	if (match_expected(audit, audit->offset + length))
		return add_finding(audit, (struct finding){ FLAW_FOREIGN, 0, number, 0, length });
	if (audit->states[number] == UNSEEN)
		audit->states[number] = DAMAGED;
	audit->expected++;
	audit->reached = topa_max(audit->reached, audit->expected);
	return add_finding(audit, (struct finding){ FLAW_DAMAGED, 0, number, 1, length });
}

static int take_next(struct audit *audit)
{
	uint64_t length = match_expected(audit, audit->offset), number = audit->expected;
	int error = length || audit->keys ? 0 : sort_blocks(audit);

	if (error)
		return error;
	if (!length) {
		length = ipt_window_next_psb(&audit->trace, audit->offset + 1,
					     audit->trace.file->size) -
			 audit->offset;
		number = find_by_content(audit, length);
	}
	error = number == NONE ? take_unknown(audit, length) : take_block(audit, number, length);
	audit->offset += length;
	if (audit->auditor->progress)
		audit->auditor->progress(length, audit->auditor->context);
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

/* Reports those of the finding's blocks that have not turned up anywhere. */
static void report_missing(struct audit *audit, struct finding finding)
{
	for (uint64_t n = finding.first, end = n + finding.count; n < end; n++) {
		for (finding.first = n; n < end && (!audit->states || audit->states[n] == UNSEEN);)
			n++;
		finding.count = n - finding.first;
		if (finding.count)
			report(audit, finding);
	}
}

/* Each block has to begin where the one before it ends. */
static bool index_is_contiguous(struct audit *audit)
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

static void skip_intact_blocks(struct audit *audit)
{
	audit->expected = ipt_count_intact_blocks(audit->trace.file, audit->index.file,
						  audit->auditor->progress,
						  audit->auditor->context);
	audit->reached = audit->expected;
	if (audit->expected) {
		struct ipt_block last = block_at(audit, audit->expected - 1);

		audit->offset = last.position + last.length;
	}
}

static int compare_all(struct audit *audit)
{
	int error = 0;

	skip_intact_blocks(audit);
	while (!error && audit->offset < audit->trace.file->size)
		error = take_next(audit);
	if (!error)
		error = note_skipped_blocks(audit, audit->count);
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
	error = index_is_contiguous(audit) ? compare_all(audit) : 0;
	free(audit->findings);
	free(audit->states);
	free(audit->keys);
	free(audit);
	return error;
}
