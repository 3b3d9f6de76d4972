// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "events.h"
#include "recovery.h"
#include "topa/types.h"

/* How much trace a guess at deferred results has to fit. */
#define TRIAL_BYTES 256

/* Goes on at @target with only the last @count of the path's results. */
static void resume_with_results(struct ipt_walker *walker, uint64_t target, unsigned int count)
{
	uint64_t results = walker->path.results << (walker->path.result_count - count);

	ipt_events_resume(walker, target);
	walker->path.results = results;
	walker->path.result_count = count;
	if (count)
		ipt_events_use_results(walker);
}

/*
 * Whether the trace ahead fits the code, if resume_with_results() is called with these. Without
 * the memory to find that out, the walker stops.
 */
static bool passes_trial(struct ipt_walker *walker, uint64_t target, unsigned int count,
			 ipt_packet_loop run_packets)
{
	struct ipt_walker trial = *walker;

	trial.settings.is_timed = false;
	trial.settings.stops_at_error = true;
	trial.settings.stops_at_gap = true;
	trial.state.note_count = 0;
	trial.path.output = OUTPUT_COUNT;
	trial.path.open_range = 0;
	trial.path.sink = NULL;
	trial.is_trial = true;
	resume_with_results(&trial, target, count);
	run_packets(&trial, topa_min(trial.reader.offset + TRIAL_BYTES, trial.reader.size));
	if (trial.path.is_out_of_memory)
		return ipt_events_check_move(walker, MOVE_NO_MEMORY);
	return !trial.state.has_stopped || trial.stop.cause != IPTFLOW_ERROR_MISMATCH;
}

void ipt_recovery_find_way(struct ipt_walker *walker, uint64_t target, ipt_packet_loop run_packets)
{
	struct ipt_path *path = &walker->path;
	unsigned int fitting = 0, count = 0;
	enum ipt_packet_type next;
	size_t size;

	if (!ipt_image_bytes(&path->image, target, &size))
		return;
	for (unsigned int n = 0; path->result_count && n <= path->result_count && fitting < 2;
	     n++) {
		if (!passes_trial(walker, target, n, run_packets))
			continue;
		fitting++;
		count = n;
		/*
		 * A return's TIP is never deferred: it sends the TNT out early. A jump can lead to
		 * a return address too, but its deferred TIP would have let the TNT fill up.
		 */
		if (!n && walker->state.was_tnt_short && ipt_path_expects_return(path, target))
			break;
	}
	if (walker->state.has_stopped)
		return;
	if (fitting == 1 || !path->result_count) {
		resume_with_results(walker, target, count);
		return;
	}
	/* Up to the first branch that needs the trace, all the guesses agree. */
	next = ipt_next_flow_packet(&walker->reader);
	if (fitting && next >= PACKET_TNT_8 && next <= PACKET_TIP &&
	    ipt_events_check_move(walker, ipt_path_place(path, target))) {
		path->tsc = path->fact_tsc;
		ipt_path_run_out(path);
		ipt_events_lose_way(walker, (struct iptflow_item){ .kind = IPTFLOW_ERROR,
								   .cause = IPTFLOW_ERROR_UNSURE,
								   .address = target,
								   .tsc = path->tsc });
	}
}
