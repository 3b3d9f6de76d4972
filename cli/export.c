// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "cli/export/export.h"
#include "cli/input/label.h"
#include "lib/store/file.h"
#include "progress.h"

enum {
	OPTION_FORMAT = 1,
	OPTION_FORCE,
	OPTION_LINES,
	OPTION_INLINE,
	OPTION_MIN_DURATION,
	OPTION_WEIGHT,
	OPTION_BINARY,
};

/* In the order of their names. */
enum format { PERF, PERFETTO, RAW, FOLDED, LCOV, BOLT, NO_FORMAT };

static const char *const format_names[] = { "perf", "perfetto", "raw", "folded",
					    "lcov", "bolt",	NULL };

static int (*const writers[])(FILE *out) = {
	[PERF] = export_perf,	  [PERFETTO] = export_perfetto, [RAW] = export_raw,
	[FOLDED] = export_folded, [LCOV] = export_lcov,		[BOLT] = export_bolt,
};

struct export_choices export_choices;

/* A file is written under this name, and gets its own only once it is whole. */
static char *draft;
static const char *path;
static int fd;

static void remove_draft(void)
{
	if (draft)
		unlink(draft);
}

static void remove_draft_and_end(int number)
{
	remove_draft();
	signal(number, SIG_DFL);
	raise(number);
}

/* exit() flushes the stream, which fails again. */
static ssize_t fail_once(void)
{
	static bool has_failed;

	if (has_failed)
		return 0;
	has_failed = true;
	die("%s: %s", path, strerror(errno));
}

static ssize_t write_or_die(void *unused, const char *data, size_t size)
{
	return ipt_write_all(fd, data, size) < size ? fail_once() : (ssize_t)size;
}

static int seek(void *unused, off64_t *offset, int whence)
{
	*offset = lseek(fd, *offset, whence);
	return *offset < 0 ? -1 : 0;
}

static ssize_t compress_or_die(void *gzip, const char *data, size_t size)
{
	return gzfwrite(data, 1, size, gzip) < size ? fail_once() : (ssize_t)size;
}

static int end_compression(void *gzip)
{
	return gzclose(gzip) == Z_OK ? 0 : EOF;
}

static bool is_compressed(enum format format)
{
	const char *suffix = strrchr(path, '.');

	return format != PERF && format != RAW && suffix && !strcasecmp(suffix, ".gz");
}

static FILE *open_output(enum format format, bool may_replace)
{
	struct stat about;
	bool exists = !stat(path, &about);

	if (!strcmp(path, "-")) {
		fd = dup(STDOUT_FILENO);
	} else if (exists && !S_ISREG(about.st_mode)) {
		fd = open(path, O_WRONLY | O_CLOEXEC);
	} else if (exists && about.st_size && !may_replace) {
		die("%s exists; remove it, or give --force", path);
	} else {
		draft = text_of("%s.XXXXXX", path);
		fd = mkostemp(draft, O_CLOEXEC);
		atexit(remove_draft);
		signal(SIGINT, remove_draft_and_end);
		signal(SIGTERM, remove_draft_and_end);
		signal(SIGXFSZ, SIG_IGN);
	}
	if (fd < 0)
		die("%s: %s", path, strerror(errno));
	/* The fastest level makes a timeline a tenth of its size, and the others gain little. */
	if (is_compressed(format))
		return must(fopencookie(must(gzdopen(dup(fd), "wb1")), "w",
					(cookie_io_functions_t){ .write = compress_or_die,
								 .close = end_compression }));
	return must(fopencookie(NULL, "w",
				(cookie_io_functions_t){ .write = write_or_die, .seek = seek }));
}

static void check_options(enum format format, bool has_weight)
{
	if (export_choices.has_inlined && format != PERFETTO && format != FOLDED)
		die_usage("--inline needs --format perfetto or folded");
	if (export_choices.least_ns && format != PERFETTO)
		die_usage("--min-duration needs --format perfetto");
	if (has_weight && format != FOLDED)
		die_usage("--weight needs --format folded");
	if (export_choices.binary && format != BOLT)
		die_usage("--binary needs --format bolt");
}

/* Trace that is copied and not decoded can be cut only where it decodes alone. */
static void check_choice(enum format format)
{
	if (format == PERFETTO)
		return;
	if (last_lines)
		die_usage(
			"--last N counts calls, so it needs --format perfetto; it takes a time too");
	if (format != PERF && format != RAW)
		return;
	input_refuse_coresight("the formats perf and raw hold Intel PT");
	if (iptflow_info(input)->kind == IPTFLOW_INPUT_PERF &&
	    (window_is_limited() || (selection.flags & IPTFLOW_ONE_THREAD) ||
	     (format == PERF && (selection.flags & IPTFLOW_ONE_CPU))))
		die_usage(
			"a perf.data file can be cut down only to a timeline, or to one CPU's raw trace");
	if (format == PERF && lseek(fd, 0, SEEK_CUR))
		die_usage("--format perf needs a new file to write, not a pipe or a terminal");
	if (isatty(fd))
		die_usage("raw trace is not for a terminal; give -o a file");
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "format", required_argument, NULL, OPTION_FORMAT },
		{ "output", required_argument, NULL, 'o' },
		{ "force", no_argument, NULL, OPTION_FORCE },
		{ "lines", no_argument, NULL, OPTION_LINES },
		{ "inline", no_argument, NULL, OPTION_INLINE },
		{ "min-duration", required_argument, NULL, OPTION_MIN_DURATION },
		{ "weight", required_argument, NULL, OPTION_WEIGHT },
		{ "binary", required_argument, NULL, OPTION_BINARY },
		{},
	};
	static const char *const weights[] = { "instructions", "time", NULL };
	bool may_replace = false, has_weight = false;
	enum format format = NO_FORMAT;
	int status;
	FILE *out;

	for (int option; (option = input_option(argc, argv, options, LISTING_OPTIONS)) != -1;) {
		if (option == OPTION_FORMAT)
			format = parse_choice("--format", optarg, format_names);
		else if (option == 'o')
			path = optarg;
		else if (option == OPTION_MIN_DURATION)
			export_choices.least_ns = parse_duration("--min-duration", optarg);
		else if (option == OPTION_WEIGHT)
			export_choices.weighs_time = parse_choice("--weight", optarg, weights);
		else if (option == OPTION_BINARY)
			export_choices.binary = optarg;
		has_weight |= option == OPTION_WEIGHT;
		export_choices.has_inlined |= option == OPTION_INLINE;
		may_replace |= option == OPTION_FORCE;
		labels_have_lines |= option == OPTION_LINES;
	}
	if (format == NO_FORMAT || !path || !*path)
		die_usage("say what to write: --format perf|perfetto|raw|folded|lcov|bolt -o FILE");
	check_options(format, has_weight);
	input_open(argc, argv);
	out = open_output(format, may_replace);
	check_choice(format);
	progress_begin("writing", input_size(), !draft);
	status = writers[format](out);
	if (fclose(out) || close(fd))
		die("%s: %s", path, strerror(errno));
	if (draft && format == PERF && export_perf_needs_folder())
		export_perf_folder(draft, path);
	else if (draft && rename(draft, path))
		die("%s: %s", path, strerror(errno));
	draft = NULL;
	return status;
}

const struct command export_command = {
	.name = "export",
	.summary = "write a timeline, a flame graph, coverage, or a file for perf or BOLT",
	.help = "Usage: ipt export --format FORMAT -o FILE [OPTION]... INPUT\n\n"
		"  perf      a perf.data file, for perf script and perf report; with the\n"
		"            kernel's code, a folder as from perf record --kcore\n"
		"  perfetto  a timeline of the calls, as JSON trace events\n"
		"  folded    each stack with its weight, for flamegraph.pl\n"
		"  lcov      the coverage of lines, branches and functions, for genhtml\n"
		"  bolt      one program's branch counts, for perf2bolt --pa\n"
		"  raw       the trace's bytes, one task's time on a CPU after the other\n\n"
		"  -o FILE            the file to write, or - for standard output. Text is\n"
		"                     compressed if the name ends in .gz\n"
		"  --force            replace FILE if it exists\n"
		"  --inline           perfetto, folded: show inlined functions too\n"
		"  --min-duration T   perfetto: leave out calls that are shorter, such as 10us\n"
		"  --weight WHAT      folded: instructions (the default), or time in nanoseconds\n"
		"  --binary FILE      bolt: the program or library, by its path or its name\n"
		"  --lines            perfetto: add source files and lines\n" LISTING_HELP,
	.run = run,
};
