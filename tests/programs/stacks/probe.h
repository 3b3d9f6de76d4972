/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Lets a program tell how deep it is. Each call of probe() prints a line "GROUP DEPTH" at exit.
 * Within a group, such as one fibre, the true depths differ from these by a constant.
 */
#ifndef IPT_PROBE_H
#define IPT_PROBE_H

#include <stdio.h>

#if __has_attribute(noipa)
#define CALLED __attribute__((noipa))
#else
#define CALLED __attribute__((noinline))
#endif
/* After a call, keeps the compiler from turning it into a jump or a loop. */
#define STAY() ({ __asm__ volatile("" ::: "memory"); })

static struct {
	int group, depth;
} probes[4096];
static int probe_count;

#ifdef __cplusplus
extern "C" void probe(int group, int depth);
#else
void probe(int group, int depth);
#endif

CALLED void probe(int group, int depth)
{
	probes[probe_count].group = group;
	probes[probe_count++].depth = depth;
}

static __attribute__((destructor)) void print_probes(void)
{
	for (int n = 0; n < probe_count; n++)
		printf("%d %d\n", probes[n].group, probes[n].depth);
}

#endif
