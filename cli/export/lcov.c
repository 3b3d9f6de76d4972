// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An lcov tracefile, as geninfo(1) describes it: a record for each source file. */
#include <inttypes.h>

#include "counts.h"
#include "lib/analysis/line_counts.h"

/* The format has no quoting. A line ends at a newline, and a function's name at a comma. */
static void write_text(FILE *out, const char *text, const char *special)
{
	for (; *text; text++) {
		if (strchr(special, *text))
			fprintf(out, "\\x%02x", *text);
		else
			fputc(*text, out);
	}
	fputc('\n', out);
}

static void write_functions(FILE *out, const struct ipt_line_count *list, size_t count)
{
	size_t hit = 0;

	for (size_t n = 0; n < count; n++) {
		fprintf(out, "FN:%d,", list[n].line);
		write_text(out, list[n].symbol, "\r\n,");
	}
	for (size_t n = 0; n < count; n++) {
		fprintf(out, "FNDA:%" PRIu64 ",", list[n].times);
		write_text(out, list[n].symbol, "\r\n,");
		hit += list[n].times > 0;
	}
	fprintf(out, "FNF:%zu\nFNH:%zu\n", count, hit);
}

/* As with gcov, the way that falls through comes first, and "-" means that the branch never ran. */
static void write_branches(FILE *out, const struct ipt_line_count *list, size_t count)
{
	size_t hit = 0, number = 0;

	for (size_t n = 0; n < count; n++) {
		const uint64_t ways[] = { list[n].passed, list[n].taken };

		if (n && list[n].line != list[n - 1].line)
			number = 0;
		for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
			fprintf(out, "BRDA:%d,0,%zu,", list[n].line, number++);
			if (list[n].times)
				fprintf(out, "%" PRIu64 "\n", ways[way]);
			else
				fputs("-\n", out);
			hit += ways[way] > 0;
		}
	}
	fprintf(out, "BRF:%zu\nBRH:%zu\n", 2 * count, hit);
}

static void write_lines(FILE *out, const struct ipt_line_count *list, size_t count)
{
	size_t hit = 0;

	for (size_t n = 0; n < count; n++) {
		fprintf(out, "DA:%d,%" PRIu64 "\n", list[n].line, list[n].times);
		hit += list[n].times > 0;
	}
	fprintf(out, "LF:%zu\nLH:%zu\n", count, hit);
}

/* Writes the record of the file that @first is in, and returns the first count of the next. */
static const struct ipt_line_count *write_record(FILE *out, const struct ipt_line_count *first,
						 const struct ipt_line_count *end)
{
	static void (*const writers[])(FILE *, const struct ipt_line_count *, size_t) = {
		[IPT_FUNCTION_COUNT] = write_functions,
		[IPT_BRANCH_COUNT] = write_branches,
		[IPT_LINE_COUNT] = write_lines,
	};
	const char *file = first->file;

	fputs("TN:\nSF:", out);
	write_text(out, file, "\r\n");
	for (size_t kind = 0; kind < ARRAY_SIZE(writers); kind++) {
		size_t count = 0;

		while (first + count < end && first[count].kind == kind &&
		       !strcmp(first[count].file, file))
			count++;
		writers[kind](out, first, count);
		first += count;
	}
	fputs("end_of_record\n", out);
	return first;
}

int export_lcov(FILE *out)
{
	struct ipt_line_counts counts = {};
	struct ipt_block_counts blocks;
	struct ipt_counted_file **files = export_count_blocks(&blocks);

	for (struct ipt_counted_file **file = files; *file; file++)
		check(ipt_line_counts_add(&counts, input, *file));
	if (!counts.count) {
		listing_finish();
		die("no code that ran has source lines: build it with -g, and if their paths are relative, run this where they lead");
	}
	ipt_line_counts_sort(&counts);
	for (const struct ipt_line_count *at = counts.list; at < counts.list + counts.count;)
		at = write_record(out, at, counts.list + counts.count);
	free(counts.list);
	free(files);
	ipt_block_counts_free(&blocks);
	return listing_finish();
}
