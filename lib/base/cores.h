/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Lets the library work on many cores, with threads of its own. */
#ifndef IPT_BASE_CORES_H
#define IPT_BASE_CORES_H

#include <pthread.h>
#include <stddef.h>

#define MOST_CORES 256

/**
 * ipt_count_cores() - Count the cores that the calling thread may run on
 *
 * Return: From 1 to MOST_CORES.
 */
size_t ipt_count_cores(void);

/**
 * ipt_start_thread() - Start a thread that leaves the program's signals to the program's threads
 * @thread: receives the thread, which the caller must join
 * @function: what it runs
 * @argument: passed to @function
 *
 * Return: 0 or a negative errno.
 */
int ipt_start_thread(pthread_t *thread, void *(*function)(void *), void *argument);

#endif
