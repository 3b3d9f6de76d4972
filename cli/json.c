// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Builds and prints JSON reports. */
#include <locale.h>

#include "cli.h"
#include "json.h"

void report_number(json_t *report, const char *key, uint64_t value)
{
	json_object_set_new(report, key, json_integer((json_int_t)value));
}

json_t *json_text(const char *text)
{
	/* JSON is UTF-8 whatever the user's locale is. Without C.UTF-8, the text is kept ASCII. */
	static locale_t utf8;
	locale_t before;
	json_t *string;
	size_t size;
	char *safe;
	FILE *out = must(open_memstream(&safe, &size));

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	if (!utf8)
		utf8 = must(newlocale(LC_CTYPE_MASK, "C", NULL));
	before = uselocale(utf8);
	print_text(out, text);
	uselocale(before);
	fclose(out);
	string = must(json_string(safe));
	free(safe);
	return string;
}

void json_set_text(json_t *object, const char *key, char *text)
{
	if (text)
		json_object_set_new(object, key, json_text(text));
	free(text);
}

void print_json(json_t *report)
{
	json_dumpf(report, stdout, JSON_INDENT(2));
	putchar('\n');
	json_decref(report);
}
