// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

#define EXIT_SKIPPED 77

void (*before_test)(void);
void (*after_test)(void);

/*
 * What a test and its children have done, in memory that they share with the runner. An exit
 * status cannot tell that: the code under test may call exit() itself, and a test may never
 * look at the status of a child.
 */
struct outcome {
	bool has_returned;
	bool has_skipped;
	bool has_failed;
};

static struct outcome *outcome;
static struct test *tests, **last_link = &tests;
static const struct test *running;
static char current_case[256];
static uint64_t seed;
static _Thread_local unsigned short random_state[3];

void add_test(struct test *test)
{
	*last_link = test;
	last_link = &test->next;
}

void context(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(current_case, sizeof(current_case), format, args);
	va_end(args);
}

void fail_at(const char *file, int line, const char *format, ...)
{
	int error = errno;
	va_list args;

	printf("# %s:%d: ", file, line);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	printf("\n# case: %s; errno %d; IPT_SEED=%" PRIu64 "\n", current_case, error, seed);
	if (outcome)
		outcome->has_failed = true;
	_exit(EXIT_FAILURE);
}

void skip_test(const char *why)
{
	printf("skip %s: %s\n", running->name, why);
	outcome->has_skipped = true;
	_exit(EXIT_SKIPPED);
}

void check_equal(const char *file, int line, const char *what, int64_t got, int64_t expected)
{
	if (got != expected)
		fail_at(file, line,
			"%s is %" PRId64 " (%#" PRIx64 "), not %" PRId64 " (%#" PRIx64 ")", what,
			got, got, expected, expected);
}

void check_text(const char *file, int line, const char *what, const char *got, const char *expected)
{
	if (strcmp(got, expected) != 0)
		fail_at(file, line, "%s is '%s', not '%s'", what, got, expected);
}

void seed_random(uint64_t value)
{
	memcpy(random_state, &value, sizeof(random_state));
}

uint64_t first_seed(void)
{
	return seed;
}

void start_round(uint64_t round)
{
	context("the round of seed %" PRIu64, seed + round);
	seed_random((seed + round) * 0x9e3779b97f4a7c15 >> 16);
}

uint64_t random_below(uint64_t bound)
{
	uint64_t high = (uint32_t)jrand48(random_state);

	return (high << 32 | (uint32_t)jrand48(random_state)) % bound;
}

uint64_t scaled(uint64_t quick, uint64_t full)
{
	return getenv("IPT_SOAK") ? full : quick;
}

static __noreturn void run_here(const struct test *test)
{
	running = test;
	setpgid(0, 0);
	/* The terminal's signals no longer reach it. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	alarm(scaled(150, 3600));
	if (before_test)
		before_test();
	test->run();
	if (after_test)
		after_test();
	outcome->has_returned = true;
	exit(EXIT_SUCCESS);
}

double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Returns the wait status of the test's process, or -1. */
static int run_apart(const struct test *test, struct outcome *result)
{
	int status = -1;
	pid_t pid;

	outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	if (outcome == MAP_FAILED)
		return -1;
	pid = fork();
	if (!pid)
		run_here(test);
	if (pid > 0)
		waitpid(pid, &status, 0);
	*result = *outcome;
	if (pid > 0)
		kill(-pid, SIGKILL);
	munmap(outcome, sizeof(*outcome));
	return status;
}

static bool passes(const struct test *test)
{
	double start = seconds_now();
	struct outcome result = {};
	int status = run_apart(test, &result);
	bool has_passed = !status && result.has_returned && !result.has_failed;

	if (result.has_skipped && !result.has_failed && WIFEXITED(status) &&
	    WEXITSTATUS(status) == EXIT_SKIPPED)
		return true;
	/* The test may have left half a line. */
	if (WIFSIGNALED(status))
		printf("\n# %s; IPT_SEED=%" PRIu64 "\n", strsignal(WTERMSIG(status)), seed);
	else if (!has_passed && !result.has_failed)
		printf("\n# It exited with %d; IPT_SEED=%" PRIu64 "\n", WEXITSTATUS(status), seed);
	printf("%sok %s (%.1f s)\n", has_passed ? "" : "not ", test->name, seconds_now() - start);
	return has_passed;
}

static bool is_chosen(const char *name, char **parts)
{
	bool by_default = !strstr(name, "only_by_name"), by_name = false;

	for (; *parts; parts++) {
		if (**parts == '-' && strstr(name, *parts + 1))
			return false;
		by_default &= **parts == '-';
		by_name |= **parts != '-' && strstr(name, *parts);
	}
	return by_default || by_name;
}

static bool names_a_test(const char *word)
{
	for (const struct test *test = tests; test; test = test->next) {
		if (strstr(test->name, word))
			return true;
	}
	printf("not ok some_test_is_named_%s\n", word);
	return false;
}

int main(int argc, char **argv)
{
	const char *given = getenv("IPT_SEED");
	bool all_pass = true;

	setvbuf(stdout, NULL, _IOLBF, 0);
	seed = given ? strtoull(given, NULL, 10) : (uint64_t)time(NULL);
	seed_random(seed);
	for (int n = 1; n < argc; n++)
		all_pass &= names_a_test(argv[n] + (*argv[n] == '-'));
	for (const struct test *test = tests; test; test = test->next) {
		if (is_chosen(test->name, argv + 1))
			all_pass &= passes(test);
	}
	return all_pass ? EXIT_SUCCESS : EXIT_FAILURE;
}
