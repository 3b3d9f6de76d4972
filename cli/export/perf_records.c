// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An index of the input's records by process, so that the export need not search them all. */
#include "lib/base/search.h"
#include "cli/input/packets.h"
#include "export.h"

static int compare_records(const void *left, const void *right)
{
	const struct ipt_record *a = *(const struct ipt_record *const *)left;
	const struct ipt_record *b = *(const struct ipt_record *const *)right;

	if (a->pid != b->pid)
		return a->pid < b->pid ? -1 : 1;
	if (a->tsc != b->tsc)
		return a->tsc < b->tsc ? -1 : 1;
	return (a > b) - (a < b);
}

const struct ipt_record *const *export_perf_records(int pid, uint64_t tsc)
{
	static const struct ipt_record **sorted;
	size_t count = input->capture.record_count;

	if (!sorted) {
		sorted = must(calloc(count + 1, sizeof(const struct ipt_record *)));
		for (size_t n = 0; n < count; n++)
			sorted[n] = &input->capture.records[n];
		qsort(sorted, count, sizeof(const struct ipt_record *), compare_records);
	}
	return &sorted[IPT_COUNT_BEFORE(
		count, n, sorted[n]->pid != pid ? sorted[n]->pid < pid : sorted[n]->tsc < tsc)];
}
