// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: crasher null|pointer|zero|smash|garbage|astray|abort THREAD
 *
 * Four threads are busy in the same functions, and the one with that number crashes in that way.
 * It first prints its thread id.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define THREADS 4

static const char *way;
static long guilty;
static volatile unsigned long steps[THREADS];
static int *volatile nowhere;
static void (*volatile callback)(void);

static inline __attribute__((always_inline)) void store_total(int *place)
{
	*place = 7; /* The null pointer. */
}

static __attribute__((noinline)) void bystander(void)
{
	store_total(nowhere);
}

static __attribute__((noinline)) void overflow(unsigned long value)
{
	volatile unsigned long *frame = __builtin_frame_address(0);

	for (int n = 0; n < 32; n++)
		frame[n] = value;
} /* The smashed return. */

static __attribute__((noinline)) void misbehave(void)
{
	if (!strcmp(way, "null"))
		store_total(nowhere); /* The inlined call. */
	if (!strcmp(way, "smash"))
		overflow(0x414141414141);
	if (!strcmp(way, "garbage"))
		overflow(0x4141414141414141);
	if (!strcmp(way, "astray"))
		overflow((unsigned long)bystander);
	if (!strcmp(way, "abort"))
		abort();
	callback = strcmp(way, "zero") ? (void (*)(void))0xdead0000 : NULL;
	callback(); /* The corrupted pointer. */
	steps[0]++;
}

static __attribute__((noinline)) void step(long number)
{
	if (++steps[number] > 200 && number == guilty && steps[0] && steps[1] && steps[2] &&
	    steps[3])
		misbehave();
	for (volatile int n = 0; n < 20; n++)
		continue;
}

static void *work(void *number)
{
	if ((long)number == guilty) {
		printf("%d\n", gettid());
		fflush(stdout);
	}
	for (;;)
		step((long)number);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 3)
		return 2;
	way = argv[1];
	guilty = strtol(argv[2], NULL, 10);
	for (long n = 0; n < THREADS; n++)
		pthread_create(&thread, NULL, work, (void *)n);
	pthread_join(thread, NULL);
}
