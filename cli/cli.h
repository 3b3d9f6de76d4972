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
#define NS_PER_S 1000000000LL
#define NS_PER_MS 1000000
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define __printf(a, b) __attribute__((format(printf, a, b)))
#define __noreturn __attribute__((noreturn))

/**
 * struct command - A subcommand of ipt. main.c lists them.
 * @name: the word that selects it
 * @summary: its line in ipt --help
 * @help: all of its own --help
 * @run: gets the arguments from its name on, and returns the exit status
 */
struct command {
	const char *name;
	const char *summary;
	const char *help;
	int (*run)(int argc, char **argv);
};

extern const struct command info_command, record_command, check_command, dump_command, time_command,
	decode_command, calls_command, report_command, crash_command, diff_command, gdb_command,
	export_command, afl_command;

/* The subcommand that is running, for messages and --help. NULL before one is chosen. */
extern const struct command *current_command;

/**
 * warn() - Print one line on standard error, after "ipt: "
 * @format: as for printf(), without a newline
 * @...: its arguments
 *
 * The line goes through print_text(), so it is safe for a terminal whatever the names in it hold.
 */
__printf(1, 2) void warn(const char *format, ...);

/**
 * die() - Print a line as warn() does, and exit with 1
 * @format: as for printf(), without a newline
 * @...: its arguments
 */
__printf(1, 2) __noreturn void die(const char *format, ...);

/**
 * die_usage() - Print a line as warn() does, point to --help, and exit with EXIT_USAGE
 * @format: as for printf(), without a newline
 * @...: its arguments
 */
__printf(1, 2) __noreturn void die_usage(const char *format, ...);

/**
 * check() - Die with the library's message if one of its calls has failed
 * @result: what the call returned
 *
 * Return: @result, which is not negative.
 */
int check(int result);

/**
 * check_output() - Die if a write to standard output has failed, while errno still says why
 */
void check_output(void);

/**
 * print_text() - Print untrusted text, with control characters and invalid bytes as \xNN
 * @to: the stream
 * @text: any bytes up to a NUL. The locale decides which are valid.
 */
void print_text(FILE *to, const char *text);

/**
 * next_option() - Get the next option, and deal with --help and bad options by exiting
 * @argc: as for getopt_long()
 * @argv: as for getopt_long()
 * @letters: as for getopt_long(), with the ':' that makes it report a missing value
 * @options: as for getopt_long()
 *
 * Return: The option's code, or -1 after the last.
 */
int next_option(int argc, char **argv, const char *letters, const struct option *options);

/**
 * must() - Die if an allocation has failed
 * @allocated: its result
 *
 * Return: @allocated, which is not NULL.
 */
void *must(void *allocated);

/**
 * copy_of() - Copy bytes into new memory, or die
 * @bytes: may be NULL if @size is 0
 * @size: their number
 *
 * Return: The copy, for the caller to free.
 */
void *copy_of(const void *bytes, size_t size);

/**
 * APPEND() - Add a zeroed element at the end of an array, or die
 * @array: as for IPT_APPEND()
 * @count: as for IPT_APPEND()
 *
 * Return: The new element.
 */
#define APPEND(array, count) ((typeof(array))must(IPT_APPEND(array, count)))

/**
 * text_of() - Format a text in new memory, or die
 * @format: as for printf()
 * @...: its arguments
 *
 * Return: The text, for the caller to free.
 */
__printf(1, 2) char *text_of(const char *format, ...);

/**
 * plural() - Give the ending of an English noun
 * @count: how many there are
 *
 * Return: "s", or "" for one.
 */
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/**
 * allow_many_files() - Raise the limit on open files to its maximum, as each CPU takes several
 */
void allow_many_files(void);

/**
 * read_number() - Convert a decimal number, or a hexadecimal one after 0x
 * @text: the number, with no sign or space
 * @value: receives it
 *
 * Return: false unless all of @text is a number that fits.
 */
bool read_number(const char *text, uint64_t *value);

/**
 * parse_number() - Convert an option's value as read_number() does, or die of bad usage
 * @option: the option's name, for the message
 * @text: its value
 * @most: the largest number allowed
 *
 * Return: The number.
 */
uint64_t parse_number(const char *option, const char *text, uint64_t most);

/**
 * read_time() - Read a time such as 2.5ms, 3 min or 10
 * @text: a decimal number, and perhaps a unit from ns to h. Without one it is in seconds.
 * @ns: receives the time
 * @has_unit: receives whether it had a unit
 *
 * Return: false if @text is no time, or is over INT64_MAX nanoseconds.
 */
bool read_time(const char *text, uint64_t *ns, bool *has_unit);

/**
 * parse_duration() - Convert an option's value such as 2.5ms, or die of bad usage
 * @option: the option's name, for the message
 * @text: its value, which needs a unit. In seconds, a bare number would seldom be what was meant.
 *
 * Return: The nanoseconds.
 */
uint64_t parse_duration(const char *option, const char *text);

/**
 * parse_choice() - Find an option's value among some words in any letter case, or die of bad usage
 * @option: the option's name, for the message
 * @text: its value
 * @words: the choices, up to a NULL
 *
 * Return: The word's index.
 */
size_t parse_choice(const char *option, const char *text, const char *const *words);

/**
 * trim() - Take the white space off both ends of a text
 * @text: is changed
 *
 * Return: The rest, inside @text.
 */
char *trim(char *text);

/**
 * parse_size() - Convert an option's value such as 65536, 256K or 4MiB, or die of bad usage
 * @option: the option's name, for the message
 * @text: its value. K, M and G are powers of 1024.
 *
 * Return: The number of bytes, which is not 0.
 */
uint64_t parse_size(const char *option, const char *text);

/**
 * format_size() - Write out a size for people
 * @bytes: the size
 *
 * Return: A text such as "4 MiB", in a buffer that the next call reuses.
 */
const char *format_size(uint64_t bytes);

/**
 * base_name() - Find the last part of a path
 * @path: the path
 *
 * Return: What follows the last slash in @path, or all of it.
 */
const char *base_name(const char *path);

#endif
