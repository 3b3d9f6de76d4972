/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A binary's debugging information, and the separate file that can hold it. */
#ifndef IPT_IMAGE_DEBUG_H
#define IPT_IMAGE_DEBUG_H

#include "binary.h"

struct Dwarf;

/**
 * ipt_binary_debug_file() - Find the file on this machine that was split off a binary
 * @binary: the binary
 *
 * It is looked for as FILE.debug beside the binary, as in a capture; under the build id in
 * /usr/lib/debug/.build-id; and under the name in .gnu_debuglink beside the binary, in .debug
 * there, and under /usr/lib/debug. A file counts only if its build id is the binary's or, where
 * one of the two has none, its CRC is that in .gnu_debuglink.
 *
 * Return: The file, which lasts as long as @binary; or NULL.
 */
const struct ipt_binary *ipt_binary_debug_file(struct ipt_binary *binary);

/**
 * ipt_binary_section() - Find a section of code by its name
 * @binary: the binary. If it is relocatable, its sections are laid out first.
 * @name: such as ".text"
 * @size: receives the section's size
 *
 * Return: The address that ipt_binary_source() takes for its first byte, or 0 if there is none.
 */
uint64_t ipt_binary_section(struct ipt_binary *binary, const char *name, uint64_t *size);

/**
 * ipt_binary_module() - Get libdwfl's view of a binary and its debug file
 * @binary: the binary
 * @bias: receives what libdwfl adds to an address as linked
 *
 * Return: The module, which lasts as long as @binary; or NULL if libdwfl cannot read it.
 */
struct Dwfl_Module *ipt_binary_module(struct ipt_binary *binary, uint64_t *bias);

/**
 * ipt_binary_join_shared() - Give a binary's DWARF the part that dwz has moved to a shared file
 * @binary: the binary. Call this once for it.
 * @dwarf: from the result of ipt_binary_module()
 *
 * A relative path in .gnu_debugaltlink counts from the real folder of the file that has the link.
 * The shared file must have the build id that the link gives.
 *
 * Return: false if @dwarf must not be read, because libdw would take a wrong file for the shared
 * one, or memory has run out. A shared file that is merely missing leaves some names unknown.
 */
bool ipt_binary_join_shared(struct ipt_binary *binary, struct Dwarf *dwarf);

/**
 * ipt_debug_free() - Free what these functions have kept for a binary
 * @debug: may be NULL
 */
void ipt_debug_free(struct ipt_debug *debug);

#endif
