/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libiptflow: what ran, according to a processor trace. See docs/flow.md.
 *
 * Open an input, then read from it either ranges of executed instructions or calls, and ask
 * for the names and source lines of the addresses in them.
 *
 * Functions that return int give a negative errno on failure, and iptflow_error() then says
 * what went wrong. Loss or damage inside a trace is no failure: it is an item at its place.
 *
 * The library never prints or exits. One thread at a time may use an input and its readers;
 * different inputs are independent. A reader runs threads of its own, so it does not survive
 * fork(). Structs that the caller fills in begin with their size, and only grow.
 *
 * Times are ticks of the traced machine's time-stamp counter (TSC), or 0 where not known.
 */
#ifndef IPTFLOW_H
#define IPTFLOW_H

#include <iptflow/input.h>
#include <iptflow/ranges.h>
#include <iptflow/names.h>
#include <iptflow/calls.h>

#endif
