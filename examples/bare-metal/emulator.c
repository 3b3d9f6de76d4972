// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The emulated unit fails a run that writes trace to a free page. It looks that up in an array
 * laid out as Linux's, which it finds in the upper half of the address space. In this one every
 * page but the ring's is free.
 */
#include "emulator.h"
#include "machine.h"

#define HUGE_PAGE_SIZE (2 << 20)
#define PRESENT 0x01
#define HUGE 0x80

/* This describes 128 MiB, which is the most that the machine may have. */
static struct {
	__u8 before[52];
	__u32 references;
	__u8 behind[8];
} pages[HUGE_PAGE_SIZE / 64] __aligned(HUGE_PAGE_SIZE);

static __u64 upper_table[512] __aligned(PAGE_SIZE), lower_table[512] __aligned(PAGE_SIZE);

void emulator_allow(const void *start, __u64 size)
{
	for (__u64 at = (__u64)start; at < (__u64)start + size; at += PAGE_SIZE)
		pages[at / PAGE_SIZE].references = 1;
	lower_table[0] = (__u64)pages | PRESENT | HUGE;
	upper_table[0] = (__u64)lower_table | PRESENT;
	top_page_table[256] = (__u64)upper_table | PRESENT;
}
