/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The names and encodings of a capture folder, for its reader and writer. See docs/capture.md. */
#ifndef IPTDEV_CAPTURE_FORMAT_H
#define IPTDEV_CAPTURE_FORMAT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define CAPTURE_FORMAT "ipt-capture"
#define CAPTURE_VERSION 2
#define CAPTURE_DESCRIPTION "capture.json"
#define CAPTURE_MAPPINGS "mappings.jsonl"
#define CAPTURE_VDSO "vdso.so"
#define CAPTURE_KERNEL "kernel.elf"
#define CAPTURE_BINARIES "binaries"
#define CAPTURE_MEMORY CAPTURE_BINARIES "/memory"

/* The causes of a gap that only captures have. Both lie between two snapshots. */
#define CAPTURE_GAP_OVERWRITTEN 0x100 /* the ring wrapped, or its events did */
#define CAPTURE_GAP_FROZEN 0x101 /* a stop range had turned tracing off */

/**
 * ipt_json_hex() - Encode an address or a time, since JSON has no unsigned 64-bit numbers
 * @value: the number
 *
 * Return: A new string such as "0x7f00", or NULL without memory.
 */
json_t *ipt_json_hex(uint64_t value);

/**
 * ipt_json_bytes() - Encode a path or a name, since JSON has only text that is UTF-8
 * @text: any bytes up to a NUL
 *
 * Return: A new percent-encoded string, or NULL without memory.
 */
json_t *ipt_json_bytes(const char *text);

/**
 * ipt_json_get_hex() - Decode what ipt_json_hex() has made
 * @object: may be NULL
 * @key: the member of @object to decode
 *
 * Return: The number, or 0 if the member is absent or no string.
 */
uint64_t ipt_json_get_hex(const json_t *object, const char *key);

/**
 * ipt_json_get_bytes() - Decode what ipt_json_bytes() has made
 * @object: may be NULL
 * @key: the member of @object to decode
 *
 * Return: A text for the caller to free, which is "" if the member is absent; or NULL without
 * memory.
 */
char *ipt_json_get_bytes(const json_t *object, const char *key);

/**
 * ipt_json_set_flags() - Store the flags that shape a trace, as booleans
 * @settings: the "settings" object of a description
 * @flags: IPT_TRACE_ flags
 */
void ipt_json_set_flags(json_t *settings, uint32_t flags);

/**
 * ipt_json_get_flags() - Read what ipt_json_set_flags() has stored
 * @settings: may be NULL
 *
 * Return: IPT_TRACE_ flags. A flag whose key is absent is clear.
 */
uint32_t ipt_json_get_flags(const json_t *settings);

#endif
