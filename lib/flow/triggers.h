/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Gives each trigger of a flight recorder its place: the first task event of its thread after it. */
#ifndef IPTFLOW_TRIGGERS_H
#define IPTFLOW_TRIGGERS_H

#include "lib/store/capture.h"

/**
 * struct ipt_triggers - The triggers of an input, as one reader passes them
 * @list: a copy of the input's, by thread and then by time
 * @count: their number
 * @taken: at the index of each thread's first trigger, how many of its triggers have a place
 */
struct ipt_triggers {
	struct ipt_trigger *list;
	size_t count;
	size_t *taken;
};

/**
 * struct ipt_trigger_run - Some triggers that have one place
 * @list: the first, which lasts until ipt_triggers_close()
 * @count: their number
 */
struct ipt_trigger_run {
	const struct ipt_trigger *list;
	size_t count;
};

/**
 * ipt_triggers_open() - Begin with no trigger placed
 * @triggers: is filled in, and must be closed even after a failure
 * @capture: the input
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_triggers_open(struct ipt_triggers *triggers, const struct ipt_capture *capture);

/**
 * ipt_triggers_take() - Take the triggers whose place is a task event
 * @triggers: the triggers
 * @tid: the event's thread; or 0 for the triggers that belong to no thread
 * @tsc: the event's time
 *
 * Return: Those of @tid up to @tsc that no earlier call has returned.
 */
struct ipt_trigger_run ipt_triggers_take(struct ipt_triggers *triggers, pid_t tid, uint64_t tsc);

/**
 * ipt_triggers_close() - Free the copy
 * @triggers: opened or zeroed
 */
void ipt_triggers_close(struct ipt_triggers *triggers);

#endif
