// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: resolve ELF [PID]
 *
 * Reads arguments of --filter, one on each line, and prints a line for each: what is wrong with
 * it, or "ACTION FIRST-LAST[ one][ @FILE]" for each filter. Names are looked up in ELF, whatever
 * the filter's FILE. If ELF is "-", it is descriptor 3, under the path "libpick.so".
 */
#include "cli/cli.h"
#include "cli/record/filter.h"

static void show(struct filter *filter, struct ipt_binary *binary)
{
	static const char *const actions[] = { "filter", "start", "stop" };
	char *problem = NULL;

	if (!resolve_addresses(filter, &problem))
		problem = resolve_in_binary(filter, binary);
	if (problem)
		printf("refused: %s", problem);
	else
		printf("%s %llx-%llx%s%s%s", actions[filter->action],
		       (unsigned long long)filter->first, (unsigned long long)filter->last,
		       filter->is_one_function ? " one" : "", filter->file ? " @" : "",
		       filter->file ? filter->file : "");
	if (filter->is_one_function && !resolve_function(binary, filter->from))
		printf(", which resolve_function() lacks");
	free(problem);
}

int main(int argc, char **argv)
{
	bool by_fd = !strcmp(argv[1], "-");
	struct ipt_binary *binary = must(by_fd ? ipt_binary_open_fd(3) : ipt_binary_open(argv[1]));
	struct filter *filters = NULL;
	char line[8192];

	if (by_fd)
		binary->path = "libpick.so";
	while (fgets(line, sizeof(line), stdin)) {
		size_t count = 0;
		bool is_good = spec_parse(line, &filters, &count);

		for (size_t n = 0; is_good && n < count; n++) {
			filters[n].pid = argc > 2 ? (pid_t)parse_number("PID", argv[2], 1 << 30) :
						    0;
			fputs(n ? "; " : "", stdout);
			show(&filters[n], binary);
		}
		puts(is_good ? "" : "malformed");
	}
	free(filters);
	return 0;
}
