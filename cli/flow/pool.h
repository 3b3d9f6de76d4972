/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Decodes pieces on all cores, and hands their steps back in order. */
#ifndef IPT_POOL_H
#define IPT_POOL_H

#include "step.h"

struct pool_client {
	enum detail detail;
	bool is_timed;
	/* Gives the next piece, or false. */
	bool (*produce)(struct piece *piece);
	/* Gets each piece's steps in one or more calls. The last ends in STEP_PIECE_END. */
	void (*consume)(const struct piece *piece, const struct step *steps, size_t count);
};

/* Both callbacks run on the calling thread. */
void pool_run(const struct pool_client *client);

#endif
