// SPDX-License-Identifier: GPL-2.0 OR MIT
/* How a capture's JSON holds addresses, names and flags. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <iptdev.h>

#include "capture_format.h"

static const struct {
	const char *key;
	uint32_t flag;
	/* The key's value when the flag is set. */
	bool value;
} flag_keys[] = {
	{ "user", IPT_TRACE_USER, true },
	{ "kernel", IPT_TRACE_KERNEL, true },
	{ "tsc", IPT_TRACE_TSC, true },
	{ "mtc", IPT_TRACE_MTC, true },
	{ "cyc", IPT_TRACE_CYC, true },
	{ "ret_compression", IPT_TRACE_NO_RET_COMPRESSION, false },
	{ "ptwrite", IPT_TRACE_PTWRITE, true },
	{ "ptwrite_fup", IPT_TRACE_PTWRITE_FUP, true },
	{ "power_events", IPT_TRACE_POWER_EVENTS, true },
	{ "event_trace", IPT_TRACE_EVENT_TRACE, true },
	{ "tnt", IPT_TRACE_NO_TNT, false },
	{ "branches", IPT_TRACE_NO_BRANCHES, false },
	{ "switch_counts", IPT_TRACE_SWITCH_COUNTS, true },
};

void ipt_json_set_flags(json_t *settings, uint32_t flags)
{
	for (size_t n = 0; n < sizeof(flag_keys) / sizeof(*flag_keys); n++)
		json_object_set_new(settings, flag_keys[n].key,
				    json_boolean(!!(flags & flag_keys[n].flag) ==
						 flag_keys[n].value));
}

uint32_t ipt_json_get_flags(const json_t *settings)
{
	uint32_t flags = 0;

	for (size_t n = 0; n < sizeof(flag_keys) / sizeof(*flag_keys); n++) {
		const json_t *value = json_object_get(settings, flag_keys[n].key);

		if (json_is_boolean(value) && json_is_true(value) == flag_keys[n].value)
			flags |= flag_keys[n].flag;
	}
	return flags;
}

json_t *ipt_json_hex(uint64_t value)
{
	return json_sprintf("0x%" PRIx64, value);
}

uint64_t ipt_json_get_hex(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? strtoull(text, NULL, 16) : 0;
}

/* Returns NULL if the result is not UTF-8, which cannot happen with @high_bytes. */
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
