// SPDX-License-Identifier: GPL-2.0 OR MIT
/* How a capture's JSON holds addresses and names. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "capture_format.h"

json_t *ipt_json_hex(uint64_t value)
{
	return json_sprintf("0x%" PRIx64, value);
}

uint64_t ipt_json_get_hex(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? strtoull(text, NULL, 16) : 0;
}

static json_t *percent_encode(const char *text, bool high_bytes)
{
	char *encoded = malloc(3 * strlen(text) + 1), *to = encoded;
	json_t *string;

	if (!encoded)
		return NULL;
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at == '%' || (high_bytes && *at >= 0x80))
			to += snprintf(to, 4, "%%%02X", *at);
		else
			*to++ = (char)*at;
	}
	string = json_stringn(encoded, to - encoded);
	free(encoded);
	return string;
}

json_t *ipt_json_bytes(const char *text)
{
	json_t *string = percent_encode(text, false);

	return string ? string : percent_encode(text, true);
}

char *ipt_json_get_bytes(const json_t *object, const char *key)
{
	const char *from = json_string_value(json_object_get(object, key));
	char *text = strdup(from ? from : ""), *to = text;

	if (!text || !from)
		return text;
	for (; *from; from++) {
		if (*from == '%' && isxdigit((unsigned char)from[1]) &&
		    isxdigit((unsigned char)from[2])) {
			*to++ = (char)strtoul((char[]){ from[1], from[2], '\0' }, NULL, 16);
			from += 2;
		} else {
			*to++ = *from;
		}
	}
	*to = '\0';
	return text;
}
