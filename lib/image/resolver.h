/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Runs the resolver of an IFUNC in a helper process, if its file can be trusted. */
#ifndef IPT_IMAGE_RESOLVER_H
#define IPT_IMAGE_RESOLVER_H

#include "binary.h"

/**
 * ipt_resolver_run() - Load a file in a child process and call a resolver in it
 * @binary: a library or a dynamic program for x86-64. Its path must lead to its bytes.
 * @resolver: the resolver's address, as linked
 * @chosen: receives what the resolver returns, as linked
 *
 * The constructors of libraries run too. So @binary and each library that it needs must belong to
 * root or the caller, and nobody else may be able to write them. The child has /dev/null for its
 * standard streams and none of the caller's descriptors. It is killed after five seconds, and is
 * reaped before this returns.
 *
 * Return: 0 or a negative errno.
 */
int ipt_resolver_run(const struct ipt_binary *binary, uint64_t resolver, uint64_t *chosen);

#endif
