// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * --slower-than: holds the trace back from the capture, and hands it to rounds that sift it.
 * One round runs at a time, beside the recorder's loop. round.h says what it does.
 */
#include <inttypes.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/image/similar.h"
#include "record.h"
#include "round.h"

/* A round begins at this much trace, or after this time. */
#define ROUND_BYTES (16 << 20)
#define ROUND_MS 1000
/* With this much waiting, the rings are left to fill. The driver then holds the target or marks a gap. */
#define MOST_WAITING_BYTES (256 << 20)
/* Trace is complete up to this long before a flush, even if its clock lags by the longest MTC period. */
#define HORIZON_MS 2
/* A CPU that is offline or lent to perf stays in its gap, and the rounds do not wait for that. */
#define LONGEST_GAP_MS 30000
/* The decoder must not make the target's calls slow by taking their CPUs. */
#define NICENESS 19

static struct rounds rounds;
static struct arrival *arrivals;
/* The latest time at which no session was in a gap. */
static uint64_t gapless_tsc;
static uint64_t waiting_bytes, round_tsc, told_count;
static pthread_t worker;
static bool is_working, has_fallen_behind;

static struct arrival *arrival_of(const struct channel *channel)
{
	return &arrivals[channel - recording.channels];
}

static struct arrival *new_arrivals(void)
{
	struct arrival *made = must(calloc(recording.cpu_count, sizeof(*made)));

	for (size_t n = 0; n < recording.cpu_count; n++) {
		made[n].position = recording.channels[n].size;
		made[n].trace = must(open_memstream(&made[n].bytes, &made[n].size));
	}
	return made;
}

static void look_for_function(const char *program)
{
	struct ipt_binary *binary = open_binary(program);
	struct ipt_symbols *symbols = binary->problem ? NULL : ipt_binary_symbols(binary);
	size_t size;
	char *others;
	FILE *out;

	if (!symbols)
		return;
	for (size_t n = 0; n < symbols->count; n++)
		if (iptflow_is_named(ipt_symbol_function(symbols, &symbols->list[n]),
				     recording.slow_function))
			return;
	out = must(open_memstream(&others, &size));
	ipt_similar_list(out, symbols, recording.slow_function);
	fclose(out);
	warn("the program itself has no function '%s', so it must be a library's or a child's%s",
	     recording.slow_function, others);
	free(others);
}

void sieve_open(const char *program)
{
	if (program)
		look_for_function(program);
	/* A download would keep the decoder waiting. */
	unsetenv("DEBUGINFOD_URLS");
	rounds.capture = &recording.capture;
	rounds.judge.name = recording.slow_function;
	rounds.judge.limit =
		(uint64_t)((__uint128_t)recording.slow_ns * recording.caps.tsc_khz / NS_PER_MS);
	rounds.held = must(calloc(recording.cpu_count, sizeof(*rounds.held)));
	for (size_t n = 0; n < recording.cpu_count; n++)
		rounds.held[n] = (struct held_stream){ .is_unbroken = true, .latest_tid = -1 };
	arrivals = new_arrivals();
	round_tsc = ipt_tsc_now();
	gapless_tsc = round_tsc;
}

void sieve_add_events(const struct channel *channel, const struct ipt_event *events, size_t count)
{
	struct arrival *arrival = arrival_of(channel);

	for (size_t n = 0; n < count; n++)
		*APPEND(arrival->events, arrival->event_count) = events[n];
}

void sieve_add_trace(const struct channel *channel, const struct iptdev_span *span)
{
	if (fwrite(span->data, 1, span->size, arrival_of(channel)->trace) < span->size)
		succeeded(ipt_fail_memory());
	waiting_bytes += span->size;
}

static void *work(void *unused)
{
	if (rounds.horizon != UINT64_MAX)
		setpriority(PRIO_PROCESS, gettid(), NICENESS);
	if (round_run(&rounds))
		rounds.failure = must(strdup(iptdev_error()));
	return NULL;
}

static void tell_slow_calls(void)
{
	for (; told_count < rounds.judge.slow && told_count < IPT_LISTED_SLOW_CALLS; told_count++) {
		const struct ipt_interval *call = &rounds.judge.listed[told_count];

		warn("a call of %s took %.3f ms", recording.slow_function,
		     (double)(call->to_tsc - call->from_tsc) / recording.caps.tsc_khz);
	}
}

/* Returns false if the round is still running. */
static bool end_round(bool waits)
{
	if (!is_working)
		return true;
	if (waits ? pthread_join(worker, NULL) : pthread_tryjoin_np(worker, NULL))
		return false;
	is_working = false;
	for (size_t n = 0; n < recording.cpu_count; n++) {
		free(rounds.arrivals[n].bytes);
		free(rounds.arrivals[n].events);
	}
	free(rounds.arrivals);
	recording.failure = recording.failure ?: rounds.failure;
	tell_slow_calls();
	return true;
}

static void begin_round(uint64_t horizon)
{
	int error;

	rounds.arrivals = arrivals;
	rounds.horizon = horizon;
	arrivals = new_arrivals();
	for_each_channel(channel) {
		struct arrival *taken = &rounds.arrivals[channel - recording.channels];
		size_t count = taken->event_count;

		fclose(taken->trace);
		/* An event comes before its trace, and has to wait for that. */
		while (count && taken->events[count - 1].position >= channel->size)
			count--;
		sieve_add_events(channel, taken->events + count, taken->event_count - count);
		taken->event_count = count;
	}
	waiting_bytes = 0;
	error = pthread_create(&worker, NULL, work, NULL);
	is_working = succeeded(
		error ? ipt_fail(-error, "cannot start the decoder: %s", strerror(error)) : 0);
}

/* The driver tells of a gap only when it ends, so the trace is complete only up to an open one. */
static void look_for_gaps(void)
{
	uint64_t now = ipt_tsc_now();

	for_each_channel(channel)
		if (__atomic_load_n(&iptdev_status(channel->session)->state, __ATOMIC_ACQUIRE) ==
			    IPT_STATE_PAUSED &&
		    recording.config.mode != IPT_MODE_LOSSLESS &&
		    now - gapless_tsc < (uint64_t)LONGEST_GAP_MS * recording.caps.tsc_khz)
			return;
	gapless_tsc = now;
}

static void flush_channels(void)
{
	for_each_channel(channel)
		if (!channel->is_drained)
			succeeded(iptdev_flush(channel->session));
}

void sieve_tick(void)
{
	bool is_full = waiting_bytes > MOST_WAITING_BYTES;
	uint64_t khz = recording.caps.tsc_khz;

	has_fallen_behind |= is_full && is_working;
	if (!end_round(is_full) || recording.failure || !recording.has_started ||
	    (waiting_bytes < ROUND_BYTES && ipt_tsc_now() - round_tsc < ROUND_MS * khz))
		return;
	round_tsc = ipt_tsc_now();
	/* The first flush ends a gap that only waits for room. The second takes all up to the horizon. */
	channels_drain();
	flush_channels();
	look_for_gaps();
	flush_channels();
	channels_drain();
	if (waiting_bytes && !recording.failure)
		begin_round(gapless_tsc - HORIZON_MS * khz);
}

static void sum_up(const struct ipt_slow_calls *judge, uint64_t losses)
{
	const char *name = recording.slow_function;
	uint64_t size = 0;

	for_each_channel(channel)
		size += channel->size;
	if (!judge->calls && !judge->unended && !judge->abandoned)
		warn("no call of %s was seen; if it is always inlined, name a function that calls it",
		     name);
	else
		warn("%" PRIu64 " of %" PRIu64 " calls of %s were slow, in %s of trace",
		     judge->slow, judge->calls, name, format_size(size));
	if (judge->unended)
		warn("%" PRIu64 " more had not ended in that time, and are kept too",
		     judge->unended);
	if (judge->abandoned)
		warn("%" PRIu64
		     " more were open for too much trace to follow, so only their starts are kept",
		     judge->abandoned);
	if (has_fallen_behind || recording.gaps[IPT_GAP_RING_FULL].count)
		warn("decoding fell behind the trace; a --filter gives it less to do. With --lossless the target waits for it, which makes calls slow");
	if (losses)
		warn("slow calls may have been missed in %" PRIu64
		     " gaps or errors, which cut off %" PRIu64 " calls",
		     losses, judge->untimed);
	else if (judge->untimed)
		warn("%" PRIu64
		     " of the calls may have been slow too: their ends are not certain, as can happen with -C, filters, fibres and goroutines",
		     judge->untimed);
}

bool sieve_finish(void)
{
	struct ipt_slow_calls *judge = &rounds.judge;
	uint64_t losses = 0;

	end_round(true);
	if (!rounds.failure) {
		begin_round(UINT64_MAX);
		end_round(true);
	}
	/* The decoder also counts errors, but can miss a gap that has lasted for many rounds. */
	for (unsigned int cause = 0; cause < GAP_CAUSES; cause++)
		losses += recording.gaps[cause].count;
	losses = losses > judge->losses ? losses : judge->losses;
	ipt_slow_calls_free(judge);
	sum_up(judge, losses);
	return !losses && !judge->untimed && !judge->abandoned && judge->calls + judge->unended;
}
