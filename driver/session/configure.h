/* SPDX-License-Identifier: GPL-2.0 */
/* Checks a configuration, and gives a session its rings and its claim. docs/abi.md has the rules. */
#ifndef IPT_CONFIGURE_H
#define IPT_CONFIGURE_H

#include "session.h"

/**
 * ipt_configure_caps() - Say what a session can be configured to do
 * @session: the session
 * @caps: receives the capabilities of its CPU, of the driver and of its opener
 *
 * Context: Process. Takes claim_lock.
 */
void ipt_configure_caps(const struct ipt_session *session, struct ipt_caps *caps);

/**
 * ipt_configure() - Apply a configuration, or change nothing
 * @session: the session
 * @config: the request. It receives the sizes that were chosen, or else a refusal.
 *
 * Context: Process, with control_lock held.
 * Return: 0, or an error that docs/abi.md lists for IPT_IOC_CONFIGURE.
 */
int ipt_configure(struct ipt_session *session, struct ipt_config *config);

#endif
