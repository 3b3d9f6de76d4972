/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Helpers for the subcommands that print their results as JSON. */
#ifndef IPT_JSON_H
#define IPT_JSON_H

#include <jansson.h>
#include <stdint.h>

/**
 * report_number() - Set a member of a JSON object to a number
 * @report: the object
 * @key: the member's name
 * @value: below 2^63
 */
void report_number(json_t *report, const char *key, uint64_t value);

/**
 * json_text() - Make a JSON string of untrusted text, or die
 * @text: any bytes up to a NUL. Control characters and invalid UTF-8 become \xNN.
 *
 * Return: A new reference.
 */
json_t *json_text(const char *text);

/**
 * json_set_text() - Set a member of a JSON object to untrusted text, or die
 * @object: the object
 * @key: the member's name
 * @text: as for json_text(). It is freed. With NULL, no member is set.
 */
void json_set_text(json_t *object, const char *key, char *text);

/**
 * print_json() - Print JSON on standard output, indented and with a final newline
 * @report: this call drops the caller's reference to it
 */
void print_json(json_t *report);

#endif
