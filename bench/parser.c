// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage, in a guest: parser COUNT >RUNS
 *
 * Has Jansson parse COUNT different JSON documents, as under a fuzzer, and writes each run's
 * trace after its size as a uint64_t. It is static, so that the runs decode with this one file.
 */
#include <err.h>
#include <iptdev.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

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

static void trace_document(struct iptdev *session)
{
	struct iptdev_span run;
	uint64_t run_size;
	json_t *parsed;
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		err(1, "no memory");
	write_value(out, 0);
	fclose(out);
	/* Every fourth document has a byte changed, and most of those do not parse. */
	if (random() % 4 == 0)
		text[random() % size] = (char)random();
	if (iptdev_run_begin(session))
		errx(1, "%s", iptdev_error());
	parsed = json_loadb(text, size, 0, NULL);
	json_decref(parsed);
	if (iptdev_run_end(session, &run))
		errx(1, "%s", iptdev_error());
	run_size = run.size;
	fwrite(&run_size, sizeof(run_size), 1, stdout);
	fwrite(run.data, 1, run.size, stdout);
	free(text);
}

int main(int argc, char **argv)
{
	struct iptdev *session;

	if (argc != 2)
		errx(2, "usage: parser COUNT");
	if (iptdev_open(&session, IPTDEV_THREAD, NULL))
		errx(1, "%s", iptdev_error());
	for (unsigned long left = strtoul(argv[1], NULL, 0); left; left--)
		trace_document(session);
	iptdev_close(session);
	return fclose(stdout) ? 1 : 0;
}
