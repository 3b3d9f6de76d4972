// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: door [FILE] [MANNER]
 *
 * Tries the first bytes of FILE, or of standard input if that is "-", as the key of lock.c. MANNER
 * says how: in a "thread", in a "child", in a child that runs door "anew", "late" after much other
 * work, or in the "plugin" liblock.so. With "twice", it first maps its own code again. With "busy",
 * another thread keeps trying a nearly right key. With "wild", an input that begins with H hangs,
 * one with F forks for ever, and one with K is killed.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lock.h"

/* This gives several times as much trace as a ring of ipt afl holds. */
#define LONG_ROUNDS 300000

static uint8_t input[16];
static ssize_t size;

static pthread_t first_thread;

static void *try_input(void *unused)
{
	/* This fails if libc has a wrong id for that thread. */
	if (pthread_kill(first_thread, 0))
		abort();
	try_key(input, size);
	return NULL;
}

#ifndef STATIC
/* The plugin gets an address that depends on the input. */
static int try_in_plugin(void)
{
	void *gap = mmap(NULL, (size_t)(input[0] + input[3]) << 20, PROT_NONE,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *plugin = dlopen("liblock.so", RTLD_NOW);
	typeof(&try_key) its_try_key = plugin ? dlsym(plugin, "try_key") : NULL;

	if (gap == MAP_FAILED || !its_try_key)
		return 1;
	its_try_key(input, size);
	return 0;
}
#endif

static void *keep_trying(void *unused)
{
	for (;;) {
		try_key((const uint8_t *)"unlocke.", 8);
		usleep(1000);
	}
	return NULL;
}

static void map_program_again(void)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	if (mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) ==
	    MAP_FAILED)
		abort();
}

/* For --persistent: an input that begins with F leaves a child behind, which keeps trying. */
static void try_and_fork(const uint8_t *data, size_t length)
{
	if (length && data[0] == 'F' && !fork())
		keep_trying(NULL);
	usleep(20000);
	try_key(data, length);
}

static void read_input(const char *path)
{
	size = read(strcmp(path, "-") != 0 ? open(path, O_RDONLY) : 0, input, sizeof(input));
}

static void misbehave(void)
{
	if (input[0] == 'K')
		raise(SIGKILL);
	/* Each child leaves the process group, and its parent ends only with the run. */
	while (input[0] == 'F') {
		if (!fork())
			setsid();
		usleep(100000);
	}
	while (input[0] == 'H')
		pause();
}

int main(int argc, char **argv)
{
	const char *manner = argc > 2 ? argv[2] : "";
	pthread_t thread;

	first_thread = pthread_self();
	if (!strcmp(manner, "busy") && pthread_create(&thread, NULL, keep_trying, NULL))
		return 1;
	read_input(argc > 1 ? argv[1] : "-");
	if (size < 0)
		return 1;
	if (!strcmp(manner, "thread"))
		return pthread_create(&thread, NULL, try_input, NULL) || pthread_join(thread, NULL);
	if ((!strcmp(manner, "child") || !strcmp(manner, "anew")) && fork())
		return wait(NULL) < 0;
	if (!strcmp(manner, "anew"))
		return execlp(argv[0], argv[0], argv[1], NULL);
#ifndef STATIC
	if (!strcmp(manner, "plugin"))
		return try_in_plugin();
#endif
	if (!strcmp(manner, "late"))
		dawdle(LONG_ROUNDS);
	if (!strcmp(manner, "twice"))
		map_program_again();
	if (!strcmp(manner, "forking"))
		try_and_fork(input, 0);
	if (!strcmp(manner, "wild"))
		misbehave();
	try_input(NULL);
	return 0;
}
