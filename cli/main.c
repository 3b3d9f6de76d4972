// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <jansson.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "version.h"

static const struct command *const commands[] = {
	&info_command,	 &record_command, &check_command,  &dump_command,  &time_command,
	&decode_command, &calls_command,  &report_command, &crash_command, &diff_command,
	&gdb_command,	 &export_command, &afl_command,
};

static void print_help(FILE *to)
{
	fputs("Usage: ipt COMMAND [OPTION]...\n\nRecords and decodes Intel Processor Trace.\n\n",
	      to);
	for (size_t n = 0; n < ARRAY_SIZE(commands); n++)
		fprintf(to, "  %-8s%s\n", commands[n]->name, commands[n]->summary);
	fputs("\n'ipt COMMAND --help' lists a command's options, and 'ipt --version' the version.\n",
	      to);
}

/* Jansson leaves out a member for which it has no memory, and the rest would pass for the whole. */
static void *allocate_or_die(size_t size)
{
	return must(malloc(size));
}

int main(int argc, char **argv)
{
	int status;

	setlocale(LC_CTYPE, "");
	setvbuf(stderr, NULL, _IOLBF, 0);
	json_set_alloc_funcs(allocate_or_die, free);
	opterr = 0;
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_help(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("ipt " IPT_VERSION);
		return EXIT_SUCCESS;
	}
	for (size_t n = 0; n < ARRAY_SIZE(commands); n++)
		if (!strcmp(argv[1], commands[n]->name))
			current_command = commands[n];
	if (!current_command)
		die_usage("unknown command '%s'", argv[1]);
	status = current_command->run(argc - 1, argv + 1);
	fflush(stdout);
	check_output();
	return status;
}
