// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>

#include "cli.h"
#include "flow/input.h"

static json_int_t packets[PACKET_TYPES], findings[FOUND_ERROR + 1], tnt_bits;

static void count_packet(const struct ipt_packet *packet, size_t offset)
{
	packets[packet->type]++;
	if (packet->type == PACKET_TNT_8 || packet->type == PACKET_TNT_64)
		tnt_bits += packet->count;
}

static void count_finding(const struct ipt_stream *stream, size_t offset, enum finding kind,
			  const char *text)
{
	findings[kind]++;
	warn("%s, offset %zu: %s", stream->name, offset, text);
}

static void print_table(json_t *counts, const char *indent)
{
	const char *name;
	json_t *value;

	json_object_foreach(counts, name, value)
		if (json_is_integer(value))
			printf("%s%-10s%12lld\n", indent, name, json_integer_value(value));
}

static int run(int argc, char **argv)
{
	static const struct option options[] = { { "json", no_argument, NULL, 1 }, {} };
	static const struct scanner counter = { count_packet, count_finding };
	json_t *by_type = json_object(), *report;
	struct ipt_capture capture;
	bool wants_json = false;
	json_int_t bytes = 0;

	while (next_option(argc, argv, ":", options) != -1)
		wants_json = true;
	input_open(&capture, argc, argv);
	for (size_t n = 0; n < capture.stream_count; n++) {
		input_scan(&capture, &capture.streams[n], &counter);
		bytes += (json_int_t)capture.streams[n].size;
	}
	findings[FOUND_ERROR] += (json_int_t)input_check_whole(&capture);
	for (unsigned int type = 0; type < PACKET_TYPES; type++)
		if (packets[type])
			json_object_set_new(by_type, packet_name(type),
					    json_integer(packets[type]));
	report = must(json_pack("{s:I, s:I, s:I, s:I, s:I, s:o}", "bytes", bytes, "psb",
				packets[PACKET_PSB], "tnt_bits", tnt_bits, "errors",
				findings[FOUND_ERROR], "gaps", findings[FOUND_GAP], "packets",
				by_type));
	if (wants_json) {
		json_dumpf(report, stdout, JSON_INDENT(2));
		putchar('\n');
	} else {
		print_table(report, "");
		puts("packets");
		print_table(by_type, "  ");
	}
	json_decref(report);
	return findings[FOUND_ERROR] || findings[FOUND_GAP] ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command check_command = {
	.name = "check",
	.summary = "count packets, and name every gap and malformed packet",
	.help = "Usage: ipt check [--json] INPUT\n\n"
		"Reads every packet, and prints their numbers summed over all streams. Names\n"
		"each gap, error and skipped stretch on standard error, with its offset.\n\n"
		"  --json             print the numbers as JSON\n" INPUT_HELP,
	.run = run,
};
