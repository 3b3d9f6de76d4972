// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A flight recorder: flight [FOLDER]
 *
 * The thread traces itself into a small ring, and freezes it when an iteration
 * runs slow. The last line of output is the command that shows why it did.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <iptflow.h>

#define ITERATIONS 10000
#define UNLUCKY_ITERATION 7777
/*
 * Thread CPU time leaves out preemption, but not the time for which a virtual
 * machine's host stalls it. So the budget lies far above any such stall.
 */
#define BUDGET_MS 1000

static long cpu_time_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The time goes by in the kernel, which is not traced, so the ring keeps the call. */
static __attribute__((noinline)) void slow_path(void)
{
	static char key[1 << 20];
	long end = cpu_time_ms() + BUDGET_MS;

	while (cpu_time_ms() <= end)
		syscall(SYS_getrandom, key, sizeof(key), 0);
}

static __attribute__((noinline)) void handle_request(unsigned int number)
{
	static volatile unsigned int sum;

	for (unsigned int n = 0; n < 100; n++)
		sum += number;
	if (number == UNLUCKY_ITERATION)
		slow_path();
}

/* Prints a space and @word, quoted if a shell needs that. */
static void print_word(const char *word)
{
	if (!strpbrk(word, " \t\n!\"#$&'()*;<>?[\\]`{|}~")) {
		printf(" %s", word);
		return;
	}
	for (printf(" '"); *word; word++)
		printf(*word == '\'' ? "'\\''" : "%c", *word);
	putchar('\'');
}

static void save_history(struct iptdev *session, const char *folder)
{
	if (iptflow_save_snapshot(session, 0, folder))
		errx(EXIT_FAILURE, "%s", iptflow_error());
	printf("to see what it did:\nipt calls");
	print_word(folder);
	putchar('\n');
}

int main(int argc, char **argv)
{
	const struct ipt_config config = {
		.size = sizeof(config),
		.mode = IPT_MODE_SNAPSHOT,
		.flags = IPT_TRACE_USER | IPT_TRACE_TSC,
		.ring_size = 128 << 10,
	};
	struct iptdev *session;

	if (iptdev_open(&session, IPTDEV_THREAD, &config) || iptdev_start(session))
		errx(EXIT_FAILURE, "%s", iptdev_error());
	for (unsigned int n = 0; n < ITERATIONS; n++) {
		long start = cpu_time_ms();

		handle_request(n);
		if (cpu_time_ms() - start > BUDGET_MS) {
			/* Freeze first, or printing would push history out of the ring. */
			iptdev_stop(session);
			printf("iteration %u took more than %d ms\n", n, BUDGET_MS);
			save_history(session, argc > 1 ? argv[1] : "flight.capture");
			iptdev_close(session);
			return EXIT_SUCCESS;
		}
	}
	errx(EXIT_FAILURE, "no iteration ran slow");
}
