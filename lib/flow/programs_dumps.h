/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Joins the memory in Arm's snapshot with the user's ELF files.
 *
 * A dump has the bytes that really ran, even where a kernel has patched its own code, but it has no
 * names. So where both cover an address, the bytes come from the dump and the names from the file.
 */
#ifndef IPT_FLOW_PROGRAMS_DUMPS_H
#define IPT_FLOW_PROGRAMS_DUMPS_H

#include "programs_generations.h"

/**
 * ipt_programs_show_dumps() - Let the bytes of a core's dumps show through the user's files
 * @programs: keeps the new regions, and a warning if a file differs from a dump
 * @image: has the dumps as its root, and the files as its overlay. The overlay is replaced.
 *
 * Return: false without memory.
 */
bool ipt_programs_show_dumps(struct ipt_programs *programs, struct ipt_image *image);

#endif
