// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>

#include "lib/base/array.h"
#include "lib/base/search.h"
#include "triggers.h"

static int compare_triggers(const void *left, const void *right)
{
	const struct ipt_trigger *a = left, *b = right;

	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return (a->tsc > b->tsc) - (a->tsc < b->tsc);
}

int ipt_triggers_open(struct ipt_triggers *triggers, const struct ipt_capture *capture)
{
	*triggers = (struct ipt_triggers){ .count = capture->trigger_count };
	if (!triggers->count)
		return 0;
	triggers->list = calloc(triggers->count, sizeof(*triggers->list));
	triggers->taken = calloc(triggers->count, sizeof(*triggers->taken));
	if (!triggers->list || !triggers->taken)
		return ipt_fail_memory();
	memcpy(triggers->list, capture->triggers, triggers->count * sizeof(*triggers->list));
	qsort(triggers->list, triggers->count, sizeof(*triggers->list), compare_triggers);
	return 0;
}

/* Returns the index of the first trigger whose thread is not below @tid. */
static size_t find_thread(const struct ipt_triggers *triggers, pid_t tid)
{
	return IPT_COUNT_BEFORE(triggers->count, n, triggers->list[n].tid < tid);
}

struct ipt_trigger_run ipt_triggers_take(struct ipt_triggers *triggers, pid_t tid, uint64_t tsc)
{
	size_t first = find_thread(triggers, tid), from, to;

	if (first == triggers->count || triggers->list[first].tid != tid)
		return (struct ipt_trigger_run){};
	from = to = first + triggers->taken[first];
	while (to < triggers->count && triggers->list[to].tid == tid &&
	       triggers->list[to].tsc <= tsc)
		to++;
	triggers->taken[first] = to - first;
	return (struct ipt_trigger_run){ triggers->list + from, to - from };
}

void ipt_triggers_close(struct ipt_triggers *triggers)
{
	free(triggers->list);
	free(triggers->taken);
}
