// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "topa/types.h"
#include "cli/input/packets.h"
#include "progress.h"
#include "json.h"

static struct ipt_tally total;
static uint64_t findings[FOUND_ERROR + 1];
static uint64_t first_psb_offset = UINT64_MAX;

static void add_to_total(const struct ipt_stream *stream, const struct ipt_tally *tally)
{
	if (tally->packets[PACKET_TSC]) {
		if (!total.packets[PACKET_TSC] || tally->first_tsc < total.first_tsc)
			total.first_tsc = tally->first_tsc;
		total.last_tsc = topa_max(total.last_tsc, tally->last_tsc);
	}
	for (int type = 0; type < PACKET_TYPES; type++)
		total.packets[type] += tally->packets[type];
	total.tnt_bits += tally->tnt_bits;
	total.tsc_backward_steps += tally->tsc_backward_steps;
	if (tally->tsc_backward_steps)
		warn("%s: the TSC steps back %" PRIu64 " time%s; ipt time says where", stream->name,
		     tally->tsc_backward_steps, tally->tsc_backward_steps == 1 ? "" : "s");
}

static void check_stream(struct ipt_stream *stream)
{
	static struct ipt_scan scan;
	struct ipt_tally tally = {};
	enum ipt_scan_result result;
	uint64_t counted = 0;

	ipt_scan_begin(&scan, &input->capture, stream, 0);
	while ((result = ipt_scan_next(&scan))) {
		const char *text;
		enum finding finding = finding_of(&scan, result, &text);

		findings[finding]++;
		if (finding && !(finding == FOUND_SKIP && scan.is_lead_in))
			warn_at(stream->name, scan.offset, text);
		if (result != SCAN_PACKET)
			continue;
		if (first_psb_offset == UINT64_MAX && scan.packet.type == PACKET_PSB)
			first_psb_offset = scan.offset;
		ipt_tally_packet(&tally, &scan.packet);
		while (ipt_scan_tally(&scan, &tally))
			progress_reach(&counted, ipt_scan_position(&scan));
		if (scan.packet.type == PACKET_PSB)
			progress_reach(&counted, ipt_scan_position(&scan));
	}
	add_to_total(stream, &tally);
}

static void report_if(json_t *report, const char *key, bool is_known, uint64_t value)
{
	json_object_set_new(report, key, is_known ? json_integer((json_int_t)value) : json_null());
}

static json_t *make_report(const struct iptflow_verdict *verdict)
{
	json_t *report = json_object(), *blocks = json_object(), *packets = json_object();
	bool has_tsc = total.packets[PACKET_TSC];

	report_number(report, "bytes", input_size());
	report_number(report, "psb", total.packets[PACKET_PSB]);
	report_number(report, "tnt_bits", total.tnt_bits);
	report_number(report, "errors", findings[FOUND_ERROR] + verdict->errors);
	report_number(report, "gaps", findings[FOUND_GAP]);
	report_if(report, "first_psb_offset", total.packets[PACKET_PSB], first_psb_offset);
	report_if(report, "first_tsc", has_tsc, total.first_tsc);
	report_if(report, "last_tsc", has_tsc, total.last_tsc);
	report_if(report, "tsc_backward_steps", has_tsc, total.tsc_backward_steps);
	report_number(blocks, "indexed", verdict->blocks);
	report_number(blocks, "damaged", verdict->damaged);
	report_number(blocks, "missing", verdict->missing);
	report_number(blocks, "repeated", verdict->repeated);
	report_number(blocks, "reordered", verdict->reordered);
	json_object_set_new(report, "blocks", blocks);
	for (int type = 0; type < PACKET_TYPES; type++)
		if (total.packets[type])
			report_number(packets, ipt_packet_name(type), total.packets[type]);
	json_object_set_new(report, "packets", packets);
	return report;
}

static void print_numbers(json_t *table, int indent)
{
	const char *name;
	json_t *value;

	json_object_foreach(table, name, value)
		if (json_is_integer(value))
			printf("%*s%-*s%18lld\n", indent, "", 18 - indent, name,
			       json_integer_value(value));
}

static int run(int argc, char **argv)
{
	static const struct option options[] = { { "json", no_argument, NULL, 1 }, {} };
	struct iptflow_verdict verdict;
	bool wants_json = false;
	json_t *report;

	while (input_option(argc, argv, options, 0) != -1)
		wants_json = true;
	input_open(argc, argv);
	input_refuse_coresight(
		"ipt check reads the packets of Intel PT; ipt decode --count names any loss");
	verdict = input_verify();
	progress_begin("checking", input_size(), false);
	for_each_stream(stream) {
		check_stream(stream);
		if (stream->trace.error)
			die("%s", iptdev_error());
	}
	progress_hide();
	report = make_report(&verdict);
	if (wants_json) {
		print_json(report);
	} else {
		print_numbers(report, 0);
		puts("blocks");
		print_numbers(json_object_get(report, "blocks"), 2);
		puts("packets");
		print_numbers(json_object_get(report, "packets"), 2);
		json_decref(report);
	}
	return verdict.errors || findings[FOUND_ERROR] || findings[FOUND_GAP] ? EXIT_FAILURE :
										EXIT_SUCCESS;
}

const struct command check_command = {
	.name = "check",
	.summary = "verify checksums, count packets, and name every gap and error",
	.help = "Usage: ipt check [OPTION]... INPUT\n\n"
		"Verifies a capture's checksums, reads every packet, and prints the numbers\n"
		"summed over all streams. Names each damaged, missing, repeated or reordered\n"
		"block, each gap and each malformed packet on standard error, with its offset.\n"
		"This needs Intel PT.\n\n"
		"  --json             print the numbers as JSON\n" INPUT_HELP,
	.run = run,
};
