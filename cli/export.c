// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/export/export.h"
#include "cli/input/label.h"
#include "lib/store/file.h"
#include "progress.h"

enum { OPTION_FORMAT = 1, OPTION_FORCE, OPTION_LINES };

static const struct format {
	const char *name;
	int (*write)(FILE *out);
} formats[] = { { "perf", export_perf }, { "perfetto", export_perfetto }, { "raw", export_raw } };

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

static ssize_t write_or_die(void *unused, const char *data, size_t size)
{
	if (ipt_write_all(fd, data, size) < size)
		die("%s: %s", path, strerror(errno));
	return (ssize_t)size;
}

static int seek(void *unused, off64_t *offset, int whence)
{
	*offset = lseek(fd, *offset, whence);
	return *offset < 0 ? -1 : 0;
}

static FILE *open_output(bool may_replace)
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
	return must(fopencookie(NULL, "w",
				(cookie_io_functions_t){ .write = write_or_die, .seek = seek }));
}

static const struct format *parse_format(const char *name)
{
	for (size_t n = 0; n < ARRAY_SIZE(formats); n++)
		if (!strcmp(name, formats[n].name))
			return &formats[n];
	die_usage("--format takes perf, perfetto or raw, not '%s'", name);
}

/* Only the timeline is decoded; the others are cut where trace decodes alone. */
static void check_choice(const struct format *format)
{
	if (format->write == export_perfetto)
		return;
	if (last_lines)
		die_usage(
			"--last N counts calls, so it needs --format perfetto; it takes a time too");
	if (iptflow_info(input)->kind == IPTFLOW_INPUT_PERF &&
	    (window_is_limited() || (selection.flags & IPTFLOW_ONE_THREAD) ||
	     (format->write == export_perf && (selection.flags & IPTFLOW_ONE_CPU))))
		die_usage(
			"a perf.data file can be cut down only to a timeline, or to one CPU's raw trace");
	if (format->write == export_perf && lseek(fd, 0, SEEK_CUR))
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
		{},
	};
	const struct format *format = NULL;
	bool may_replace = false;
	int status;
	FILE *out;

	for (int option; (option = input_option(argc, argv, options, LISTING_OPTIONS)) != -1;) {
		if (option == OPTION_FORMAT)
			format = parse_format(optarg);
		else if (option == 'o')
			path = optarg;
		may_replace |= option == OPTION_FORCE;
		labels_have_lines |= option == OPTION_LINES;
	}
	if (!format || !path || !*path)
		die_usage("say what to write: --format perf|perfetto|raw -o FILE");
	input_open(argc, argv);
	out = open_output(may_replace);
	check_choice(format);
	progress_begin("writing", input_size(), !draft);
	status = format->write(out);
	if (fclose(out) || close(fd))
		die("%s: %s", path, strerror(errno));
	if (draft && format->write == export_perf && export_perf_needs_folder())
		export_perf_folder(draft, path);
	else if (draft && rename(draft, path))
		die("%s: %s", path, strerror(errno));
	draft = NULL;
	return status;
}

const struct command export_command = {
	.name = "export",
	.summary = "write a file for perf, Perfetto or another decoder",
	.help = "Usage: ipt export --format perf|perfetto|raw -o FILE [OPTION]... INPUT\n\n"
		"  perf      a perf.data file, for perf script and perf report; with the\n"
		"            kernel's code, a folder as from perf record --kcore\n"
		"  perfetto  a timeline of the calls, as JSON trace events\n"
		"  raw       the trace's bytes, one task's time on a CPU after the other\n\n"
		"  -o FILE            the file to write, or - for standard output\n"
		"  --force            replace FILE if it exists\n"
		"  --lines            perfetto: add source files and lines\n" LISTING_HELP,
	.run = run,
};
