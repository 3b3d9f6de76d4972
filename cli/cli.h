/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the subcommands share: messages, memory, and reading numbers. */
#ifndef IPT_CLI_H
#define IPT_CLI_H

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "lib/base/array.h"

#define EXIT_USAGE 2
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define __printf(a, b) __attribute__((format(printf, a, b)))
#define __noreturn __attribute__((noreturn))

struct command {
	const char *name;
	const char *summary;
	const char *help;
	int (*run)(int argc, char **argv);
};

extern const struct command info_command, record_command, check_command, dump_command, time_command,
	decode_command, calls_command, export_command;

/* The one that is running, for messages and --help. */
extern const struct command *current_command;

/* One line on standard error, safe for a terminal whatever the names in it hold. */
__printf(1, 2) void warn(const char *format, ...);
__printf(1, 2) __noreturn void die(const char *format, ...);
__printf(1, 2) __noreturn void die_usage(const char *format, ...);

/* Dies with the library's message if @result is negative. */
int check(int result);

/* Dies if a write to standard output has just failed. */
void check_output(void);

/* Prints @text with control characters and broken UTF-8 as \xNN. */
void print_text(FILE *to, const char *text);

/* getopt_long() that deals with --help and with bad options. */
int next_option(int argc, char **argv, const char *letters, const struct option *options);

/* Dies without memory. */
void *must(void *allocated);

/* The caller frees it. */
void *copy_of(const void *bytes, size_t size);

/* Adds a zeroed element to an array that has a count, and gives its address. */
#define APPEND(array, count) ((typeof(array))must(IPT_APPEND(array, count)))

/* The caller frees it. */
__printf(1, 2) char *text_of(const char *format, ...);

/* Each CPU takes several descriptors. */
void allow_many_files(void);

/* Decimal, or hexadecimal behind 0x. False unless all of @text is a number. */
bool read_number(const char *text, uint64_t *value);

/* These name @option and die if @text is no good. */
uint64_t parse_number(const char *option, const char *text, uint64_t most);
uint64_t parse_size(const char *option, const char *text);

/* A size such as "4 MiB", in a buffer that the next call reuses. */
const char *format_size(uint64_t bytes);

const char *base_name(const char *path);

#endif
