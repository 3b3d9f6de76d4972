/* SPDX-License-Identifier: GPL-2.0 */
/* What a session's owner can ask for. docs/abi.md lists the errors. */
#ifndef IPT_CONTROL_H
#define IPT_CONTROL_H

#include "session.h"

void ipt_control_caps(const struct ipt_session *session, struct ipt_caps *caps);

/* On failure these fill in the refusal, and change nothing. */
int ipt_control_configure(struct ipt_session *session, struct ipt_config *config);
int ipt_control_follow(struct ipt_session *session, struct ipt_follow *follow);

/* Gives an unconfigured session the default configuration first. */
int ipt_control_start(struct ipt_session *session, unsigned long flags);

/* For read() and poll(): starts a session that its owner has not set up. */
int ipt_control_start_default(struct ipt_session *session);

void ipt_control_stop(struct ipt_session *session);

/* Gives up what a running session keeps from others. For any context. */
void ipt_control_vacate(struct ipt_session *session);

#endif
