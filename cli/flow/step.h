/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the decoding threads hand to the one that prints. */
#ifndef IPT_STEP_H
#define IPT_STEP_H

#include "plan.h"

enum step_kind {
	/* count instructions in a row ran, the first at address and the last at other. */
	STEP_RUN,
	/* Tracing came on at address; or went off, by a branch to address if that is not 0. */
	STEP_ENABLE,
	STEP_DISABLE,
	/* An interrupt or fault struck at address. Its handler is at other, or not traced. */
	STEP_INTERRUPT,
	STEP_STOP,
	/* A PTWRITE of other. */
	STEP_PTWRITE,

	/* The rest are for walk.c. The code is now that of view. */
	STEP_VIEW,
	/* other more instructions ran. */
	STEP_COUNT,
	/* At offset other, the CPU lost the trace from time address up to tsc. */
	STEP_OVERFLOW,
	/* At offset other, near address, libipt failed with error count. */
	STEP_ERROR,
	STEP_PIECE_END,
};

struct step {
	uint64_t address;
	union {
		uint64_t other;
		const struct view *view;
	};
	/* For a run, the time of its last instruction. 0 if that is not known or not wanted. */
	uint64_t tsc;
	uint16_t count;
	uint8_t kind;
	/* Of a run: 16, 32 or 64, and whether it is known to end in a conditional branch. */
	uint8_t bits;
	bool is_conditional;
	/* Whether it goes on through direct calls and jumps. walk.c cuts it at those. */
	bool is_folded;
};

enum detail {
	/* STEP_COUNT in place of all that is not for walk.c. */
	ONLY_COUNTS,
	/* No run that both follows and ends in a conditional branch. */
	ONLY_TRANSFERS,
	EVERY_RUN,
};

/* Room for steps. When it is used up, flush makes more. */
struct sink {
	struct step *next;
	struct step *end;
	void (*flush)(struct sink *sink);
};

/* piece.c: one for each thread. */
struct decoder;
struct decoder *decoder_make(enum detail detail, bool is_timed);
void decoder_free(struct decoder *decoder);
void decoder_run(struct decoder *decoder, const struct piece *piece, struct sink *sink);

/* Sets the errata. Call it once, before the first of those. */
void decoders_prepare(void);

#endif
