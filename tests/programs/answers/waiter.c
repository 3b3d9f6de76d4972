// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: waiter [MILLISECONDS]
 *
 * Spends known times in its own code, in the kernel and asleep, and prints them in nanoseconds
 * by the kernel's clocks. Its ninth call of request() sleeps, for 20 ms or as long as it is told.
 *
 * From glibc 2.41 on, open(), read(), write() and a sleep all enter the kernel from one function.
 * To keep the sleep's time apart in the report, the other three are raw system calls.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char buffer[1 << 22];
static long sleep_ms = 20;

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static __attribute__((noinline)) int compare_once(int n)
{
	return buffer[n % 64];
}

static inline __attribute__((always_inline)) int search(int count)
{
	int found = 0;

	for (int n = 0; n < count; n++)
		found += compare_once(n);
	return found;
}

static __attribute__((noinline)) void lookup(int count)
{
	buffer[100] = (char)search(count);
}

static inline __attribute__((always_inline)) void back_off(void)
{
	usleep(sleep_ms * 1000);
}

static __attribute__((noinline)) void request(int number)
{
	if (number == 8)
		back_off();
	lookup(number == 5 ? 5000 : 3);
}

static __attribute__((noipa)) long fill_buffer(long fd)
{
	long result = SYS_read;

	asm volatile("syscall"
		     : "+a"(result)
		     : "D"(fd), "S"(buffer), "d"(1 << 18)
		     : "rcx", "r11", "memory");
	return result;
}

int main(int argc, char **argv)
{
	long fd = syscall(SYS_open, "/dev/urandom", O_RDONLY), wall, cpu;
	char text[64];

	if (argc > 1)
		sleep_ms = strtol(argv[1], NULL, 10);
	wall = now(CLOCK_MONOTONIC);
	for (int n = 0; n < 21; n++)
		request(n);
	wall = now(CLOCK_MONOTONIC) - wall;
	cpu = now(CLOCK_THREAD_CPUTIME_ID);
	if (fill_buffer(fd) < 0)
		return 1;
	cpu = now(CLOCK_THREAD_CPUTIME_ID) - cpu;
	return syscall(SYS_write, 1, text, sprintf(text, "%ld %ld\n", wall, cpu)) < 0;
}
