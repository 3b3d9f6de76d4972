/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What server.c and the code of stub.S agree on. */
#ifndef IPT_AFL_STUB_H
#define IPT_AFL_STUB_H

/* The target's ends of the sockets in struct server. AFL's own two descriptors follow these. */
#define STUB_SERVER_FD 196
#define STUB_CHILD_FD 197

/* So many bytes below the stack pointer may be in use. */
#define RED_ZONE 128

#ifndef __ASSEMBLER__

#include <stdint.h>

/**
 * struct stub_settings - What the stub is told. It lies just before its code.
 * @resume: the instruction at which the target was stopped
 * @calls: not 0 if a child is to call that as a function, again and again
 * @thread_id: where libc keeps the id of the thread, which each child must have afresh; or 0
 * @input: the address of the test case's length of 32 bits, which its bytes follow; or 0
 */
struct stub_settings {
	uint64_t resume;
	uint64_t calls;
	uint64_t thread_id;
	uint64_t input;
};

extern const uint8_t stub_code[], stub_code_end[];

#endif

#endif
