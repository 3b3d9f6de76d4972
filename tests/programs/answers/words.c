// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: words TEXT [ticking]
 *
 * A program with loops, recursion, a callback, inlined functions and code that never runs, for
 * gcov, callgrind and gdb to count too. With a second argument, a timer's signals interrupt it.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

static volatile int ticks;

static inline unsigned int mix(unsigned int hash, char letter)
{
	return (hash ^ (unsigned char)letter) * 16777619;
}

static inline unsigned int hash_text(const char *text)
{
	unsigned int hash = 2166136261;

	for (; *text; text++)
		hash = mix(hash, *text);
	return hash;
}

static __attribute__((noinline)) int fibonacci(int n)
{
	if (n < 2)
		return n;
	return fibonacci(n - 1) + fibonacci(n - 2);
}

static int compare(const void *left, const void *right)
{
	return *(const char *)left - *(const char *)right;
}

static __attribute__((noinline)) int shout(int count)
{
	ticks = 0;
	return count + 100;
}

static __attribute__((noinline)) int weigh(char letter)
{
	int weight = 1;

	if (letter == '!') /* The runs part here. */
		weight = shout(weight);
	else if (letter == 'a' || letter == 'e')
		weight = fibonacci(12);
	return weight;
}

static void tick(int number)
{
	if (number == SIGALRM)
		ticks++;
}

int main(int argc, char **argv)
{
	const struct itimerval timer = { { 0, 2000 }, { 0, 2000 } };
	unsigned int sum = 0;

	if (argc < 2)
		return 2;
	if (argc > 2) {
		signal(SIGALRM, tick);
		setitimer(ITIMER_REAL, &timer, NULL);
	}
	for (int round = 0; round < 20; round++) {
		for (const char *at = argv[1]; *at; at++)
			sum += weigh(*at);
		sum += hash_text(argv[1] + round % 2);
	}
	qsort(argv[1], strlen(argv[1]), 1, compare);
	printf("%u %s\n", sum, argv[1]);
	return 0;
}
