/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the tests of the sideband share. */
#ifndef IPT_TEST_SIDEBAND_H
#define IPT_TEST_SIDEBAND_H

#include <limits.h>

#include "support.h"

/* A file of one page, which is filled with RET instructions. */
#define CODE_FILE "/dev/shm/ipt-test-code"

typedef void (*code_fn)(void);

struct record {
	struct ipt_sideband_record fields;
	char text[PATH_MAX];
};

/* Makes CODE_FILE afresh, as another file than the one before. */
void make_code_file(mode_t mode);
/* Maps a page of @fd as code, at @address or anywhere. */
code_fn map_code(int fd, uintptr_t address);
/* Opens a session on CPU that follows the child and has a sideband. It is not started. */
struct iptdev *watch(struct child child, struct ipt_config config, uint32_t wait_ms);
/* Waits for the next record of @type, and passes over all others. */
struct record await_record(struct iptdev *session, unsigned int type);
void answer(struct iptdev *session, uint32_t flags, int slot, uint64_t offset, uint64_t length);

#endif
