// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage, in a guest: parser jansson|libyaml|expat COUNT >RUNS
 *
 * Has that library parse COUNT different documents, as under a fuzzer, and writes each run's
 * trace after its size as a uint64_t. It is static, so that the runs decode with this one file.
 */
#include <err.h>
#include <expat.h>
#include <iptdev.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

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

static void parse_json(const char *text, size_t size)
{
	json_decref(json_loadb(text, size, 0, NULL));
}

static void parse_yaml(const char *text, size_t size)
{
	yaml_document_t document;
	yaml_parser_t parser;

	if (!yaml_parser_initialize(&parser))
		errx(1, "no memory");
	yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
	if (yaml_parser_load(&parser, &document))
		yaml_document_delete(&document);
	yaml_parser_delete(&parser);
}

static void parse_xml(const char *text, size_t size)
{
	XML_Parser parser = XML_ParserCreate(NULL);

	if (!parser)
		errx(1, "no memory");
	XML_Parse(parser, text, (int)size, XML_TRUE);
	XML_ParserFree(parser);
}

/* A JSON document is also one in YAML. */
static const struct library {
	const char *name;
	void (*write)(FILE *out, int depth);
	void (*parse)(const char *text, size_t size);
} libraries[] = {
	{ "jansson", write_value, parse_json },
	{ "libyaml", write_value, parse_yaml },
	{ "expat", write_element, parse_xml },
};

static void trace_document(struct iptdev *session, const struct library *library)
{
	struct iptdev_span run;
	uint64_t run_size;
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		err(1, "no memory");
	library->write(out, 0);
	fclose(out);
	/* Every fourth document has a byte changed, and most of those do not parse. */
	if (random() % 4 == 0)
		text[random() % size] = (char)random();
	if (iptdev_run_begin(session))
		errx(1, "%s", iptdev_error());
	library->parse(text, size);
	if (iptdev_run_end(session, &run))
		errx(1, "%s", iptdev_error());
	run_size = run.size;
	fwrite(&run_size, sizeof(run_size), 1, stdout);
	fwrite(run.data, 1, run.size, stdout);
	free(text);
}

int main(int argc, char **argv)
{
	const struct library *library = NULL;
	struct iptdev *session;

	for (size_t n = 0; argc == 3 && n < sizeof(libraries) / sizeof(*libraries); n++)
		if (!strcmp(argv[1], libraries[n].name))
			library = &libraries[n];
	if (!library)
		errx(2, "usage: parser jansson|libyaml|expat COUNT");
	if (iptdev_open(&session, IPTDEV_THREAD, NULL))
		errx(1, "%s", iptdev_error());
	for (unsigned long left = strtoul(argv[2], NULL, 0); left; left--)
		trace_document(session, library);
	iptdev_close(session);
	return fclose(stdout) ? 1 : 0;
}
