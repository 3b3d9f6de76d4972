// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "topa/types.h"
#include "cli/input/packets.h"
#include "progress.h"

enum { OPTION_TIME = 1 };

static struct ipt_scan scan;
static bool wants_time;
static uint64_t problems;

static void print_mode(uint64_t payload)
{
	if (payload >> 5)
		printf(" tsx%s%s", payload & 1 ? " in" : "", payload & 2 ? " abort" : "");
	else
		printf(" %d-bit", payload & 1 ? 64 : payload & 2 ? 32 : 16);
}

static void print_payload(const struct ipt_packet *packet)
{
	switch (packet->type) {
	case PACKET_PAD:
	case PACKET_PSB:
	case PACKET_PSBEND:
	case PACKET_OVF:
	case PACKET_STOP:
	case PACKET_EXSTOP:
	case PACKET_BEP:
		break;
	case PACKET_TNT_8:
	case PACKET_TNT_64:
		putchar(' ');
		for (unsigned int n = packet->count; n--;)
			putchar(packet->payload >> n & 1 ? 'T' : 'N');
		break;
	case PACKET_TIP:
	case PACKET_TIP_PGE:
	case PACKET_TIP_PGD:
	case PACKET_FUP:
		if (packet->count)
			printf(" 0x%" PRIx64, packet->payload);
		break;
	case PACKET_MODE:
		print_mode(packet->payload);
		break;
	case PACKET_PIP:
		printf(" 0x%" PRIx64 "%s", packet->payload >> 1 << 5,
		       packet->payload & 1 ? " non-root" : "");
		break;
	case PACKET_TMA:
		printf(" 0x%" PRIx64 " 0x%" PRIx64, packet->payload & 0xffff,
		       packet->payload >> 24 & 0x1ff);
		break;
	case PACKET_CBR:
		printf(" 0x%" PRIx64, packet->payload & 0xff);
		break;
	default:
		printf(" 0x%" PRIx64, packet->payload);
	}
}

static void print_packet(void)
{
	if (wants_time)
		printf("%s ", format_time(scan.clock.tsc).text);
	printf("%" PRIu64 " %s", scan.offset, ipt_packet_name(scan.packet.type));
	print_payload(&scan.packet);
	putchar('\n');
}

/* Takes the events up to the scan's offset, from number *@next on. Gives the thread then. */
static int follow_events(size_t *next, int tid)
{
	for (; *next < ipt_stream_event_count(scan.stream); ++*next) {
		struct ipt_event event = ipt_stream_event(scan.stream, *next);

		if (event.position > scan.offset)
			break;
		if (ipt_event_names_task(&event))
			tid = event.task.tid;
	}
	return tid;
}

/* Prints what lies in the window from @offset on, but for @hidden packets. Counts them all. */
static uint64_t dump_from(struct ipt_stream *stream, uint64_t offset, uint64_t hidden)
{
	enum ipt_scan_result result;
	int tid = stream->tid, shown_tid = 0;
	uint64_t count = 0;
	size_t next_event = 0;

	ipt_scan_begin(&scan, &input->capture, stream, offset);
	while ((result = ipt_scan_next(&scan))) {
		enum finding finding;
		const char *text;

		if (result == SCAN_PACKET && scan.packet.type == PACKET_PSB) {
			check_output();
			progress_reach(&offset, scan.offset);
		}
		tid = follow_events(&next_event, tid);
		if ((!ipt_selects_time(&selection, scan.clock.tsc, scan.clock.tsc) ||
		     !ipt_selects_thread(&selection, tid)) &&
		    !is_selected_gap(&scan, result))
			continue;
		if (count < hidden) {
			count += result == SCAN_PACKET;
			continue;
		}
		if (tid != shown_tid)
			printf("[thread %d]\n", tid);
		shown_tid = tid;
		if (result == SCAN_PACKET) {
			count++;
			print_packet();
		}
		finding = finding_of(&scan, result, &text);
		if (finding)
			printf("[offset %" PRIu64 ": %s]\n", scan.offset, text);
		problems += finding > FOUND_SKIP;
	}
	return count;
}

static void dump_last(struct ipt_stream *stream)
{
	uint64_t size = stream->trace.size, start, count;

	for (uint64_t reach = 1 << 16;; reach *= 8) {
		ipt_scan_begin(&scan, &input->capture, stream, 0);
		start = reach < size ? ipt_window_next_psb(&scan.window, size - reach, size) : 0;
		count = dump_from(stream, start, UINT64_MAX);
		if (count >= last_lines || !start)
			break;
	}
	dump_from(stream, start, count - topa_min(count, last_lines));
}

static int run(int argc, char **argv)
{
	static const struct option options[] = { { "time", no_argument, NULL, OPTION_TIME }, {} };

	while (input_option(argc, argv, options, TAKES_WINDOW) != -1)
		wants_time = true;
	input_open(argc, argv);
	input_refuse_coresight(
		"ipt dump prints the packets of Intel PT; use trc_pkt_lister or perf report -D");
	check(ipt_capture_place_events(&input->capture));
	progress_begin("reading", input_size(), true);
	for_each_stream(stream) {
		putchar('[');
		print_text(stdout, stream->name);
		puts("]");
		if (last_lines)
			dump_last(stream);
		else
			dump_from(stream, 0, 0);
	}
	return input_finish(problems);
}

const struct command dump_command = {
	.name = "dump",
	.summary = "print every packet",
	.help = "Usage: ipt dump [OPTION]... INPUT\n\n"
		"Prints each packet's offset, name and payload, stream by stream. Addresses are\n"
		"whole, and a TNT's results come oldest first. This needs Intel PT.\n\n"
		"  --time             begin each line with its time\n" WINDOW_HELP INPUT_HELP,
	.run = run,
};
