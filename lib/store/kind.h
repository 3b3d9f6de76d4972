/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Tells what kind of input a file is, from its bytes. */
#ifndef IPTDEV_KIND_H
#define IPTDEV_KIND_H

#include "capture.h"

/**
 * ipt_detect_kind() - Find out which reader a file is for
 * @file: the file
 * @kind: receives INPUT_PERF, INPUT_LOG or, for all else, INPUT_RAW
 *
 * Return: 0, or -ENOTSUP if the file has to be unpacked or converted first.
 */
int ipt_detect_kind(struct ipt_file *file, enum ipt_input_kind *kind);

#endif
