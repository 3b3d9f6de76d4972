/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds out whether an input has guests, once and when first asked. lib/pt/census.h says why. */
#ifndef IPT_FLOW_GUESTS_H
#define IPT_FLOW_GUESTS_H

#include <pthread.h>
#include <stdatomic.h>

#include "lib/store/capture.h"

/**
 * struct ipt_guests - The census of an input. Any number of threads may ask it at once.
 * @census: what clocks and walkers ask
 * @capture: the input
 * @lock: is held by the thread that searches the input
 * @is_done: whether one has. Setting it publishes the rest.
 * @seen: the kinds of PIP that the input has, as a set of enum ipt_vmx
 * @has_failed: whether some trace could not be read for the search
 */
struct ipt_guests {
	struct ipt_census census;
	const struct ipt_capture *capture;
	pthread_mutex_t lock;
	atomic_bool is_done;
	unsigned int seen;
	bool has_failed;
};

/**
 * ipt_guests_init() - Give an input its census
 * @guests: must not move afterwards. It needs no freeing.
 * @capture: has all its streams. Its clock settings get the census.
 */
void ipt_guests_init(struct ipt_guests *guests, struct ipt_capture *capture);

/**
 * ipt_guests_are_unknown() - Tell whether the census has been asked, and has failed
 * @guests: the input's
 *
 * Return: true if so. Trace may then have been labelled as a guest's that is not.
 */
bool ipt_guests_are_unknown(struct ipt_guests *guests);

/**
 * ipt_guests_may_be_hidden() - Tell whether guests can be in an input without a sign
 * @guests: the input's
 *
 * A CPU writes no PIP unless it traces the kernel, but it traces a guest's user code all the same.
 *
 * Return: true if a VMCS packet has been met so far, in an input that has no PIP.
 */
bool ipt_guests_may_be_hidden(struct ipt_guests *guests);

#endif
