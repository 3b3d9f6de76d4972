/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* An IFUNC symbol names a resolver, which the loader calls to choose among implementations. */
#ifndef IPT_IMAGE_IFUNC_H
#define IPT_IMAGE_IFUNC_H

#include <sys/types.h>

#include "binary.h"

/**
 * ipt_ifunc_choose() - Find the implementation that the loader chooses for an IFUNC
 * @binary: the file
 * @symbol: one of its symbols, at the address of the resolver
 * @pid: the process that runs @binary, or 0 for the caller and a command with its environment
 * @chosen: receives the implementation's address, offset and size
 *
 * This runs code of @binary through ipt_resolver_run(), unless the answer could be wrong for @pid.
 *
 * Return: 0, or -ENOTSUP with a message that gives the cause and says what to do.
 */
int ipt_ifunc_choose(struct ipt_binary *binary, struct ipt_symbol *symbol, pid_t pid,
		     struct ipt_symbol *chosen);

/**
 * ipt_ifunc_check_process() - Check that a process's loader chooses as the caller's would
 * @pid: the process, or 0 for the caller
 *
 * Return: 0, or a negative errno if its GLIBC_TUNABLES differ or cannot be read.
 */
int ipt_ifunc_check_process(pid_t pid);

#endif
