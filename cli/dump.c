// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <stdlib.h>

#include "cli.h"
#include "flow/input.h"

static int status;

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

static void print_packet(const struct ipt_packet *packet, size_t offset)
{
	printf("%zu %s", offset, packet_name(packet->type));
	print_payload(packet);
	putchar('\n');
}

static void print_finding(const struct ipt_stream *stream, size_t offset, enum finding kind,
			  const char *text)
{
	printf("[offset %zu: %s]\n", offset, text);
	if (kind != FOUND_SKIP)
		status = EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
	static const struct scanner printer = { print_packet, print_finding };
	struct ipt_capture capture;

	next_option(argc, argv, ":", (const struct option[]){ {} });
	input_open(&capture, argc, argv);
	for (size_t n = 0; n < capture.stream_count; n++) {
		putchar('[');
		print_text(stdout, capture.streams[n].name);
		puts("]");
		input_scan(&capture, &capture.streams[n], &printer);
	}
	return input_check_whole(&capture) ? EXIT_FAILURE : status;
}

const struct command dump_command = {
	.name = "dump",
	.summary = "print every packet",
	.help = "Usage: ipt dump INPUT\n\n"
		"Prints each packet's offset, name and payload, stream by stream. Addresses are\n"
		"whole, and a TNT's results come oldest first.\n" INPUT_HELP,
	.run = run,
};
