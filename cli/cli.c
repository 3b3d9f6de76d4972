// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Messages, allocation and the parsing of options, for all subcommands. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <wchar.h>
#include <wctype.h>

#include <iptdev.h>

#include "cli.h"
#include "progress.h"

const struct command *current_command;

void print_text(FILE *to, const char *text)
{
	while (*text) {
		mbstate_t state = {};
		size_t length = 0;
		wchar_t wide;

		while (text[length] >= ' ' && text[length] <= '~')
			length++;
		if (!length) {
			length = mbrtowc(&wide, text, strnlen(text, MB_LEN_MAX), &state);
			if (length > MB_LEN_MAX || !iswprint(wide)) {
				fprintf(to, "\\x%02x", (unsigned char)*text++);
				continue;
			}
		}
		fwrite_unlocked(text, 1, length, to);
		text += length;
	}
}

/* Standard output is flushed first, so that the two keep their order on one terminal. */
static __printf(1, 0) void print_message(const char *format, va_list args)
{
	char *text;

	progress_hide();
	fflush(stdout);
	fputs("ipt: ", stderr);
	if (vasprintf(&text, format, args) >= 0) {
		print_text(stderr, text);
		free(text);
	}
	fputc('\n', stderr);
}

void warn(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_message(format, args);
	va_end(args);
}

void die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_message(format, args);
	va_end(args);
	exit(EXIT_FAILURE);
}

void die_usage(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_message(format, args);
	va_end(args);
	warn("see 'ipt %s%s--help'", current_command ? current_command->name : "",
	     current_command ? " " : "");
	exit(EXIT_USAGE);
}

int check(int result)
{
	if (result < 0)
		die("%s", iptdev_error());
	return result;
}

void check_output(void)
{
	if (ferror(stdout))
		die("writing the output: %s", strerror(errno));
}

int next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	int option = getopt_long(argc, argv, letters, options, NULL);
	const char *word = argv[optind - 1];

	if (option == ':')
		die_usage("%s needs a value", word);
	if (option != '?')
		return option;
	if (optopt == 'h' || !strcmp(word, "--help")) {
		fputs(current_command->help, stdout);
		exit(EXIT_SUCCESS);
	}
	if (optopt > 0 && optopt < CHAR_MAX && strncmp(word, "--", 2) != 0)
		die_usage("unknown option '-%c'", optopt);
	die_usage("unknown or misused option '%s'", word);
}

void *must(void *allocated)
{
	if (!allocated)
		die("out of memory");
	return allocated;
}

void *copy_of(const void *bytes, size_t size)
{
	void *copy = must(malloc(size ?: 1));

	return size ? memcpy(copy, bytes, size) : copy;
}

char *text_of(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		die("out of memory");
	va_end(args);
	return text;
}

void allow_many_files(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

#define PAGE 4096

static bool read_leading_number(const char *text, uint64_t *value, char **end)
{
	bool hex = text[0] == '0' && tolower((unsigned char)text[1]) == 'x';

	errno = 0;
	*value = strtoull(text, end, hex ? 16 : 10);
	return isdigit((unsigned char)*text) && !errno;
}

bool read_number(const char *text, uint64_t *value)
{
	char *end;

	return read_leading_number(text, value, &end) && !*end;
}

uint64_t parse_number(const char *option, const char *text, uint64_t most)
{
	uint64_t value;

	if (!read_number(text, &value) || value > most)
		die_usage("%s takes a whole number up to %" PRIu64 ", not '%s'", option, most,
			  text);
	return value;
}

/* This uses whole numbers, since a double does not hold the nanoseconds of a long uptime. */
bool read_time(const char *text, uint64_t *ns, bool *has_unit)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = { { "", NS_PER_S },
		      { "s", NS_PER_S },
		      { "ms", 1000000 },
		      { "us", 1000 },
		      { "\xc2\xb5s", 1000 },
		      { "\xce\xbcs", 1000 },
		      { "ns", 1 },
		      { "m", 60 * NS_PER_S },
		      { "min", 60 * NS_PER_S },
		      { "h", 3600 * NS_PER_S } };
	size_t whole = strspn(text, "0123456789");
	const char *fraction = text + whole + (text[whole] == '.');
	size_t digits = strspn(fraction, "0123456789");
	const char *unit = fraction + digits + (fraction[digits] == ' ');

	for (size_t n = 0; n < ARRAY_SIZE(units) && whole + digits && whole < 20; n++) {
		uint64_t weight = units[n].ns;

		if (strcasecmp(unit, units[n].name) != 0)
			continue;
		if (__builtin_mul_overflow(strtoull(text, NULL, 10), weight, ns) || *ns > INT64_MAX)
			return false;
		for (size_t digit = 0; digit < digits; digit++) {
			weight /= 10;
			*ns += (fraction[digit] - '0') * weight;
		}
		*has_unit = n;
		return true;
	}
	return false;
}

uint64_t parse_duration(const char *option, const char *text)
{
	bool has_unit;
	uint64_t ns;

	if (!read_time(text, &ns, &has_unit) || (ns && !has_unit))
		die_usage("%s takes a time with its unit, such as 500us or 2.5ms, not '%s'", option,
			  text);
	return ns;
}

size_t parse_choice(const char *option, const char *text, const char *const *words)
{
	char list[256] = "";
	size_t length = 0;

	for (size_t n = 0; words[n]; n++) {
		if (!strcasecmp(text, words[n]))
			return n;
		length += snprintf(list + length, sizeof(list) - length, "%s%s",
				   !n		? "" :
				   words[n + 1] ? ", " :
						  " or ",
				   words[n]);
	}
	die_usage("%s takes %s, not '%s'", option, list, text);
}

char *trim(char *text)
{
	size_t length;

	text += strspn(text, " \t\r\n");
	for (length = strlen(text); length && strchr(" \t\r\n", text[length - 1]);)
		text[--length] = '\0';
	return text;
}

uint64_t parse_size(const char *option, const char *text)
{
	static const char units[] = "kmg";
	unsigned int shift = 0;
	const char *unit;
	double fraction = 0;
	uint64_t value, pages;
	char *end;
	bool is_number = read_leading_number(text, &value, &end);

	if (*end == '.' && isdigit((unsigned char)end[1]))
		fraction = strtod(end, &end);
	end += *end == ' ';
	unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
	if (unit) {
		shift = 10 * (unit - units + 1);
		end += tolower((unsigned char)end[1]) == 'i' ? 2 : 1;
	}
	end += tolower((unsigned char)*end) == 'b';
	pages = (uint64_t)(fraction * (double)(1ULL << shift) / PAGE + 0.5);
	if (!is_number || *end || !(value || pages) || value >= UINT64_MAX >> shift ||
	    fraction >= 1 || (fraction && !shift))
		die_usage("%s takes a size such as 65536, 256K or 1.5M, not '%s'", option, text);
	return (value << shift) + pages * PAGE;
}

const char *format_size(uint64_t bytes)
{
	static char buffer[24];
	static const char *const units[] = { "bytes", "KiB", "MiB", "GiB", "TiB" };
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 1024 && unit < ARRAY_SIZE(units) - 1; unit++)
		value /= 1024;
	snprintf(buffer, sizeof(buffer), "%.*f %s", value != (double)(uint64_t)value, value,
		 units[unit]);
	return buffer;
}

const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
