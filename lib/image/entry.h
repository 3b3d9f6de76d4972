/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Calls one function of a program, which dlopen() cannot load, without running the program. */
#ifndef IPT_IMAGE_ENTRY_H
#define IPT_IMAGE_ENTRY_H

#include <stdint.h>
#include <sys/types.h>

/**
 * ipt_loaded_entry() - Find where the kernel has put a program's entry point. It is for x86-64 only.
 * @pid: the process
 *
 * Return: The address, or 0 if it cannot be read.
 */
uint64_t ipt_loaded_entry(pid_t pid);

/**
 * ipt_call_at_entry() - Start a program, and at its entry point call a function in its place
 * @path: a dynamically linked program for x86-64, which the caller trusts
 * @entry: its entry point, as linked
 * @function: a function without parameters, as linked
 * @result: receives the address that it returns, as linked
 *
 * The program runs as a child under ptrace, with the caller's descriptors, and is then killed. Its
 * libraries' constructors run, but neither its own nor main(). There is no time limit.
 *
 * Return: 0 or a negative errno.
 */
int ipt_call_at_entry(const char *path, uint64_t entry, uint64_t function, uint64_t *result);

#endif
