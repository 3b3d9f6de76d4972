/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The capture folder, which docs/capture.md describes. */
#ifndef IPTDEV_CAPTURE_FORMAT_H
#define IPTDEV_CAPTURE_FORMAT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define CAPTURE_FORMAT "ipt-capture"
#define CAPTURE_VERSION 1
#define CAPTURE_DESCRIPTION "capture.json"
#define CAPTURE_MAPPINGS "mappings.jsonl"
#define CAPTURE_VDSO "vdso.so"
#define CAPTURE_KERNEL "kernel.elf"
#define CAPTURE_BINARIES "binaries"

/* The causes of a gap that only captures have. Both lie between two snapshots of --rearm. */
#define CAPTURE_GAP_OVERWRITTEN 0x100 /* the ring wrapped, or its events did */
#define CAPTURE_GAP_FROZEN 0x101 /* tracing was off while a snapshot was saved */

/* JSON has neither 64-bit unsigned numbers nor text that is not UTF-8. */
json_t *ipt_json_hex(uint64_t value);
json_t *ipt_json_bytes(const char *text);
uint64_t ipt_json_get_hex(const json_t *object, const char *key);
char *ipt_json_get_bytes(const json_t *object, const char *key);

/* The IPT_TRACE_ flags that shape the trace, as the booleans of "settings". */
void ipt_json_set_flags(json_t *settings, uint32_t flags);
uint32_t ipt_json_get_flags(const json_t *settings);

#endif
