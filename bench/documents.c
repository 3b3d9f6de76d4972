// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "documents.h"

#define DEEPEST 4
#define MOST_MEMBERS 6

static void write_string(FILE *out)
{
	static const char *const rare[] = { "\\n", "\\\"", "\\u00e9", "\xc3\xa9", " ", "7" };

	fputc('"', out);
	for (long left = 1 + random() % 12; left; left--) {
		if (random() % 16)
			fputc((int)('a' + random() % 26), out);
		else
			fputs(rare[random() % (sizeof(rare) / sizeof(*rare))], out);
	}
	fputc('"', out);
}

static void write_value(FILE *out, int depth)
{
	static const char *const words[] = { "true", "false", "null" };
	long kind = depth ? random() % (depth < DEEPEST ? 7 : 5) : 5;

	if (kind < 2) {
		write_string(out);
	} else if (kind == 2) {
		fprintf(out, "%ld", random() >> random() % 31);
	} else if (kind == 3) {
		fprintf(out, "%.3f", (double)(random() % 1000000) / 1000);
	} else if (kind == 4) {
		fputs(words[random() % 3], out);
	} else {
		fputc(kind == 5 ? '{' : '[', out);
		for (long left = (depth ? 1 : 4) + random() % MOST_MEMBERS; left; left--) {
			if (kind == 5) {
				write_string(out);
				fputs(": ", out);
			}
			write_value(out, depth + 1);
			fputs(left > 1 ? ", " : "", out);
		}
		fputc(kind == 5 ? '}' : ']', out);
	}
}

static void write_element(FILE *out, int depth)
{
	static const char *const names[] = { "item", "name", "p", "link", "description" };
	const char *name = names[random() % (sizeof(names) / sizeof(*names))];

	fprintf(out, "<%s", name);
	if (random() % 2) {
		fputs(" id=", out);
		write_string(out);
	}
	fputc('>', out);
	if (depth && (depth == DEEPEST || random() % 7 < 5))
		write_string(out);
	else
		for (long left = (depth ? 1 : 4) + random() % MOST_MEMBERS; left; left--)
			write_element(out, depth + 1);
	fprintf(out, "</%s>", name);
}

char *make_document(enum format format, size_t *size)
{
	char *text;
	FILE *out = open_memstream(&text, size);

	if (!out)
		err(1, "no memory");
	if (format == XML)
		write_element(out, 0);
	else
		write_value(out, 0);
	fclose(out);
	if (random() % 4 == 0)
		text[random() % *size] = (char)random();
	return text;
}
