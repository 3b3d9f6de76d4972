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

#define VARIABLE "IPT_FUZZ_LIBRARIES"
#define SEPARATORS ",: \t\r\n"

struct place {
	const uint8_t *address;
	uintptr_t begins_function;
};

int run_harness(const uint8_t *data, size_t size) __asm__("__real_LLVMFuzzerTestOneInput");
int run_traced(const uint8_t *data, size_t size) __asm__("__wrap_LLVMFuzzerTestOneInput");
/* This is how instrumented code gives libFuzzer its counters, and the place in the code of each. */
void add_counters(uint8_t *start, uint8_t *end) __asm__("__sanitizer_cov_8bit_counters_init");
void add_places(struct place *start, struct place *end) __asm__("__sanitizer_cov_pcs_init");

static struct ipt_area areas[IPT_MAX_RANGES];
/* The lock protects the rest. Between two runs, libFuzzer alone may use the counters. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ipt_feedback feedback;
static uint8_t *counters;
static bool is_in_run;

/* Takes the result of ipt_fail(). libFuzzer would take an exit() for a finding. */
static __attribute__((noreturn)) void fail(int error)
{
	warnx("ipt: %s", iptdev_error());
	_exit(EXIT_FAILURE);
}

static int check(int result)
{
	if (result < 0)
		fail(result);
	return result;
}

static int find_loaded(const char *name, struct ipt_range *range)
{
	struct ipt_maps maps;
	int error = ipt_maps_read(&maps, getpid()) ?:
						     ipt_maps_range_of(&maps, getpid(), name, range);

	ipt_maps_free(&maps);
	return error;
}

/* Returns the path of the library, which is then loaded for good. */
static const char *pin_library(const char *name)
{
	struct link_map *loaded;
	struct ipt_range range;
	Dl_info about;
	void *handle;
	int error = find_loaded(name, &range);

	if (error != -ENOENT)
		check(error);
	if (!error && dladdr((void *)(uintptr_t)range.first, &about))
		name = about.dli_fname;
	handle = dlopen(name, RTLD_NOW);
	if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &loaded))
		fail(ipt_fail(-ENOENT, VARIABLE ": %s", dlerror()));
	return loaded->l_name;
}

/* The harness may load the library only later, or close it and load it again. */
static struct ipt_area find_library(const char *name)
{
	struct ipt_range range = {};

	check(find_loaded(pin_library(name), &range));
	return (struct ipt_area){ .bytes = (const uint8_t *)(uintptr_t)range.first,
				  .size = range.last - range.first + 1 };
}

/* Without a place for every counter, libFuzzer would report no coverage even of instrumented code. */
static void register_counters(void)
{
	struct place *places = calloc(feedback.map_size, sizeof(*places));

	counters = calloc(feedback.map_size, 1);
	if (!counters || !places)
		fail(ipt_fail_memory());
	for (size_t n = 0; n < feedback.map_size; n++)
		places[n] = (struct place){ areas->bytes, !n };
	add_counters(counters, counters + feedback.map_size);
	add_places(places, places + feedback.map_size);
}

/* Keeps a long run from filling the rings. */
static void *drain(void *unused)
{
	struct pollfd wait = { .fd = feedback.fd, .events = POLLIN };

	for (;;) {
		poll(&wait, 1, -1);
		pthread_mutex_lock(&lock);
		check(ipt_feedback_drain(&feedback, is_in_run ? counters : NULL));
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
		fail(ipt_fail(-error, "cannot start a thread: %s", strerror(error)));
}

static void begin(void)
{
	char *names = strdup(getenv(VARIABLE) ?: ""), *rest;
	size_t count = 0;

	if (!names)
		fail(ipt_fail_memory());
	for (char *name = strtok_r(names, SEPARATORS, &rest); name;
	     name = strtok_r(NULL, SEPARATORS, &rest)) {
		if (count == IPT_MAX_RANGES)
			fail(ipt_fail(-EINVAL, VARIABLE " has more than %d names", IPT_MAX_RANGES));
		areas[count++] = find_library(name);
	}
	free(names);
	if (!count)
		fail(ipt_fail(-EINVAL,
			      "name the libraries to cover, as in " VARIABLE "=libz.so.1"));
	check(ipt_feedback_open(&feedback, 0, areas, count));
	register_counters();
	start_draining();
}

int run_traced(const uint8_t *data, size_t size)
{
	int result;

	if (!counters)
		begin();
	/* A custom mutator may have called the libraries too. */
	pthread_mutex_lock(&lock);
	check(ipt_feedback_drain(&feedback, NULL));
	is_in_run = true;
	pthread_mutex_unlock(&lock);
	result = run_harness(data, size);
	pthread_mutex_lock(&lock);
	is_in_run = false;
	if (check(ipt_feedback_end_run(&feedback, counters)) &&
	    ipt_feedback_is_worth_warning(&feedback))
		warnx("ipt: %s", iptdev_error());
	pthread_mutex_unlock(&lock);
	return result;
}
