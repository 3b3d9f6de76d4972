/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The input's streams, for the commands that read packets or copy bytes and decode no flow.
 * libiptflow does not publish these.
 */
#ifndef IPT_PACKETS_H
#define IPT_PACKETS_H

#include "lib/flow/input.h"
#include "lib/store/scan.h"
#include "window.h"

/**
 * next_stream() - Step through the streams that -C has left
 * @stream: the one before, or NULL for the first
 *
 * Return: The next, or NULL after the last.
 */
struct ipt_stream *next_stream(struct ipt_stream *stream);

#define for_each_stream(stream)                                          \
	for (struct ipt_stream * (stream) = next_stream(NULL); (stream); \
	     (stream) = next_stream(stream))

/**
 * is_selected_gap() - Tell whether a scan has just met a loss that can hide selected trace
 * @scan: the scan
 * @result: what ipt_scan_next() has returned
 *
 * Return: true if the loss touches the window, whichever thread ran before it.
 */
bool is_selected_gap(struct ipt_scan *scan, enum ipt_scan_result result);

enum finding { FOUND_NOTHING, FOUND_SKIP, FOUND_GAP, FOUND_ERROR };

/**
 * finding_of() - Tell whether a scan has just met something that is missing or wrong
 * @scan: the scan
 * @result: what ipt_scan_next() has returned
 * @text: receives a description, valid up to the next call, unless nothing was found
 *
 * Return: What was found.
 */
enum finding finding_of(struct ipt_scan *scan, enum ipt_scan_result result, const char **text);

#endif
