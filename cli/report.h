/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A command's figures, for people or as JSON. */
#ifndef IPT_REPORT_H
#define IPT_REPORT_H

#include <jansson.h>
#include <stdint.h>

void report_number(json_t *report, const char *key, uint64_t value);

/* Text as a JSON string. Control characters and broken UTF-8 come as \xNN. */
json_t *json_text(const char *text);

/* Takes over @report. */
void print_json(json_t *report);

#endif
