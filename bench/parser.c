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

#include "documents.h"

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
	enum format format;
	void (*parse)(const char *text, size_t size);
} libraries[] = {
	{ "jansson", JSON, parse_json },
	{ "libyaml", JSON, parse_yaml },
	{ "expat", XML, parse_xml },
};

static void trace_document(struct iptdev *session, const struct library *library)
{
	struct iptdev_span run;
	uint64_t run_size;
	size_t size;
	char *text = make_document(library->format, &size);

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
