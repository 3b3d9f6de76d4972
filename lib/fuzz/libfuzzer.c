// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * libiptfuzz: guides libFuzzer by the edges of shared libraries that were never instrumented.
 *
 * The linker's --wrap puts this between libFuzzer and the harness. Unlike the other libraries it is
 * part of a program, so it prints and exits: libFuzzer has no way to be told of a failure.
 */
#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/dev/maps.h"
#include "feedback.h"

#define MOST_WARNINGS 10
#define VARIABLE "IPT_FUZZ_LIBRARIES"
#define SEPARATORS ",: \t\r\n"

int run_harness(const uint8_t *data, size_t size) __asm__("__real_LLVMFuzzerTestOneInput");
int run_traced(const uint8_t *data, size_t size) __asm__("__wrap_LLVMFuzzerTestOneInput");
/* This is how instrumented code gives libFuzzer its counters, which that clears before each input. */
void add_counters(uint8_t *start, uint8_t *end) __asm__("__sanitizer_cov_8bit_counters_init");

static struct ipt_area areas[IPT_MAX_RANGES];
/* The lock protects both of these. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ipt_feedback feedback;
static uint8_t *counters;

/* libFuzzer would take an exit() for a finding. */
static int check(int result)
{
	if (result >= 0)
		return result;
	warnx("ipt: %s", iptdev_error());
	_exit(EXIT_FAILURE);
}

static int find_loaded(const char *name, struct ipt_range *range)
{
	struct ipt_maps maps;
	int error = ipt_maps_read(&maps, getpid()) ?:
						     ipt_maps_range_of(&maps, getpid(), name, range);

	ipt_maps_free(&maps);
	return error;
}

/*
 * The library is opened, so that it is there even if the harness loads it only later, and keeps its
 * place if the harness closes it. The loader knows it by a link, which the mappings do not show.
 */
static struct ipt_area find_library(const char *name)
{
	struct link_map *loaded;
	struct ipt_range range;
	void *handle;

	if (find_loaded(name, &range) == -ENOENT) {
		handle = dlopen(name, RTLD_NOW);
		if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &loaded))
			check(ipt_fail(-ENOENT, VARIABLE ": %s", dlerror()));
		name = loaded->l_name;
	}
	check(find_loaded(name, &range));
	return (struct ipt_area){ .bytes = (const uint8_t *)(uintptr_t)range.first,
				  .size = range.last - range.first + 1 };
}

/* Keeps a long run from filling the rings. */
static void *drain(void *unused)
{
	struct pollfd wait = { .fd = feedback.fd, .events = POLLIN };

	for (;;) {
		poll(&wait, 1, -1);
		pthread_mutex_lock(&lock);
		check(ipt_feedback_drain(&feedback, counters));
		pthread_mutex_unlock(&lock);
	}
	return NULL;
}

/* libFuzzer's handlers expect to run in its own thread. */
static void start_draining(void)
{
	sigset_t all, before;
	pthread_t thread;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&thread, NULL, drain, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error)
		check(ipt_fail(-error, "cannot start a thread: %s", strerror(error)));
}

static void begin(void)
{
	char *names = strdup(getenv(VARIABLE) ?: ""), *rest;
	size_t count = 0;

	if (!names)
		check(ipt_fail_memory());
	for (char *name = strtok_r(names, SEPARATORS, &rest); name;
	     name = strtok_r(NULL, SEPARATORS, &rest)) {
		if (count == IPT_MAX_RANGES)
			check(ipt_fail(-EINVAL, VARIABLE " has more than %d names",
				       IPT_MAX_RANGES));
		areas[count++] = find_library(name);
	}
	free(names);
	if (!count)
		check(ipt_fail(-EINVAL,
			       "name the libraries to cover, as in " VARIABLE "=libz.so.1"));
	check(ipt_feedback_open(&feedback, 0, areas, count));
	counters = calloc(feedback.map_size, 1);
	if (!counters)
		check(ipt_fail_memory());
	add_counters(counters, counters + feedback.map_size);
	start_draining();
}

int run_traced(const uint8_t *data, size_t size)
{
	static unsigned int warnings;
	int result;

	if (!counters)
		begin();
	result = run_harness(data, size);
	pthread_mutex_lock(&lock);
	if (check(ipt_feedback_end_run(&feedback, counters)) && warnings++ < MOST_WARNINGS)
		warnx("ipt: the coverage of an input is not whole: %s", iptdev_error());
	pthread_mutex_unlock(&lock);
	return result;
}
