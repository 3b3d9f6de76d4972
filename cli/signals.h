/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the signals of x86 Linux mean. arm64 numbers them alike, so this reads them there too. */
#ifndef IPT_SIGNALS_H
#define IPT_SIGNALS_H

#include <iptflow.h>

/**
 * dumps_core() - Tell whether a signal is one of a crash
 * @signal: its number
 *
 * Return: true if by default it dumps core.
 */
bool dumps_core(int signal);

/**
 * is_raised_by_fault() - Tell whether an instruction has raised a signal, and no process sent it
 * @crash: the signal
 *
 * Return: true for a fault or a trap.
 */
bool is_raised_by_fault(const struct iptflow_crash *crash);

/**
 * describe_signal() - Put a signal into words
 * @crash: the signal
 *
 * Return: A text such as "SIGSEGV (nothing is mapped at 0x8)", for the caller to free.
 */
char *describe_signal(const struct iptflow_crash *crash);

#endif
