/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The versions under which a library exports a function, such as GLIBC_2.14 for memcpy. */
#ifndef IPT_IMAGE_VERSIONS_H
#define IPT_IMAGE_VERSIONS_H

#include "binary.h"

/**
 * ipt_version_of() - Name a version of a function
 * @binary: the file, or NULL for the kernel, which has no versions
 * @symbol: one of its functions
 *
 * Return: One of the versions that @symbol has, which lasts as long as @binary; or NULL.
 */
const char *ipt_version_of(const struct ipt_binary *binary, const struct ipt_symbol *symbol);

/**
 * ipt_version_is() - Tell whether a function has a given version
 * @binary: as for ipt_version_of()
 * @symbol: one of its functions
 * @version: the version's name
 *
 * Return: true if @symbol is exported under @version, perhaps among others.
 */
bool ipt_version_is(const struct ipt_binary *binary, const struct ipt_symbol *symbol,
		    const char *version);

/**
 * ipt_version_is_old() - Tell whether a function is kept only for programs that were linked earlier
 * @binary: as for ipt_version_of()
 * @symbol: one of its functions
 *
 * Return: true if the default version of its name is another function.
 */
bool ipt_version_is_old(const struct ipt_binary *binary, const struct ipt_symbol *symbol);

#endif
