/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What code was where, in which process and when. */
#ifndef IPT_SPACE_H
#define IPT_SPACE_H

#include <intel-pt.h>

#include "../../lib/capture.h"
#include "../binary.h"

/* One process from an exec or its fork up to its next exec. */
struct space;

struct place {
	/* NULL if nothing is known to be mapped there. */
	const char *file;
	uint64_t offset;
	/* NULL outside the known functions. */
	const struct symbol *symbol;
};

void spaces_load(const struct ipt_capture *capture);

/* Puts FILE[:BASE] into every space, over what the capture has there. */
void spaces_add_elf(const char *argument);

/* The space that @pid had at time @tsc. Never NULL. */
struct space *space_at(int pid, uint64_t tsc);

/* The process's name, or "". */
const char *space_name(const struct space *space);

/* Settles what the space held up to time @tsc, and gives it as libipt needs it. */
struct pt_image *space_image(struct space *space, uint64_t tsc);

/* These two go by the latest space_image(). */
struct place space_find(const struct space *space, uint64_t address);

/* Why there is no code at @address, in a buffer that the next call reuses. */
const char *space_explain(const struct space *space, uint64_t address);

/* The address ranges that were in force at time @tsc. */
struct pt_conf_addr_filter spaces_filter(uint64_t tsc);

#endif
