// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The random tester. In each round two processes, one of them an ordinary user's,
 * make random moves until they are killed. Meanwhile this process traces itself,
 * and must get its exact trace each time that it can start. IPT_STRESS_SECONDS
 * makes the run longer.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "stress.h"

#define SHORT_RUN_MOVES 1500
#define MOST_ROUND_MOVES 800
/* A lossless session can hold all of a process's threads, and a read can block them. */
#define MOST_IDLE_LOOKS 20

static struct tally *tally;
static uint64_t witnessed;

static uint64_t moves(void)
{
	return __atomic_load_n(&tally->moves, __ATOMIC_RELAXED);
}

static pid_t start_mover(bool as_user)
{
	uint64_t seed = random_below(UINT64_MAX);
	pid_t pid = fork();

	CHECK(pid >= 0);
	setpgid(pid, pid);
	if (!pid) {
		close_range(3, ~0U, 0);
		make_moves(tally, seed, as_user);
	}
	return pid;
}

static void witness(struct iptdev *session)
{
	unsigned long calls = 1 + witnessed % 200;
	int error = iptdev_run_begin(session);
	struct iptdev_span run;
	struct ipt_event event;

	/* A mover is tracing a whole CPU. */
	if (error == -EBUSY)
		return;
	OK(error);
	produce(calls);
	error = iptdev_run_end(session, &run);
	/* A mover has taken over the CPU. */
	if (error == -EOVERFLOW && iptdev_next_event(session, &event) &&
	    event.type == IPT_EVENT_GAP && event.cause == IPT_GAP_TAKEN_OVER)
		return;
	OK(error);
	CHECK_EQ(count_visits(&(struct trace){ .bytes = (uint8_t *)run.data, .size = run.size },
			      mark),
		 calls);
	witnessed++;
}

/* What the movers have forked comes to us, and may be forking still. */
static void kill_mover(pid_t mover)
{
	int status, movers_status = 0;
	pid_t pid;

	do {
		kill(-mover, SIGKILL);
		pid = waitpid(-mover, &status, 0);
		if (pid == mover)
			movers_status = status;
	} while (pid > 0);
	CHECK_EQ(movers_status, SIGKILL);
}

static void play_round(uint64_t round)
{
	uint64_t end = moves() + random_below(MOST_ROUND_MOVES);
	pid_t movers[] = { start_mover(false), start_mover(true) };
	struct iptdev *session = NULL;

	context("round %" PRIu64, round);
	/* Without a witness, the unit is reserved and released over and over. */
	if (round % 4 != 3)
		session = open_session(IPTDEV_THREAD, filtered(16 * PAGE));
	for (unsigned int idle = 0; moves() < end && idle < MOST_IDLE_LOOKS;) {
		uint64_t before = moves();

		if (session)
			witness(session);
		sleep_ms(100);
		kill(-movers[0], SIGURG);
		kill(-movers[1], SIGURG);
		idle = moves() == before ? idle + 1 : 0;
	}
	kill_mover(movers[round % 2]);
	kill_mover(movers[!(round % 2)]);
	if (session) {
		witness(session);
		iptdev_close(session);
	}
}

TEST(only_by_name_random_calls_keep_their_contracts_and_leave_nothing)
{
	const char *length = getenv("IPT_STRESS_SECONDS");
	double end = seconds_now() + (length ? strtod(length, NULL) : 0);
	bool fails_allocations = allow_failing_allocations();
	uint64_t round = 0;

	printf("# seed %" PRIu64 "\n", first_seed());
	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	CHECK(tally != MAP_FAILED && !prctl(PR_SET_CHILD_SUBREAPER, 1));
	while (moves() < SHORT_RUN_MOVES || seconds_now() < end || untried_move(tally) ||
	       round < 4) {
		if (moves() > 30 * SHORT_RUN_MOVES && untried_move(tally))
			FAIL("%s never succeeds", untried_move(tally));
		/* A round that does not end has met a task that cannot be killed. */
		alarm(300);
		play_round(round++);
	}
	printf("# %" PRIu64 " rounds, %" PRIu64 " moves, %" PRIu64 " failed allocations, %" PRIu64
	       " bytes read, %" PRIu64 " exact runs beside them\n",
	       round, moves(), tally->failed_allocations, tally->bytes_read, witnessed);
	CHECK(witnessed && (tally->failed_allocations || !fails_allocations));
	check_nothing_is_left();
}
