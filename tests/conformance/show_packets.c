// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "lib/pt/errata.h"
#include "lib/pt/notes.h"
#include "lib/store/scan.h"
#include "show.h"

/* Where time starts in a case that has no TSC packet. Any value would do. */
#define MADE_UP_TSC 0x100000

struct dump {
	const struct request *request;
	struct ipt_clock clock;
	/* The time that was printed last, or the ratio, from which the next is given. */
	uint64_t tsc;
	double ratio;
	bool has_had_mtc;
};

static void print_ip(const struct dump *dump, const char *name, const struct ipt_packet *packet)
{
	/* By IPBytes, how many hexadecimal digits the packet itself decides. */
	static const int digits[] = { 0, 4, 8, 16, 12, 0, 16 };
	int known = digits[packet->count];
	char text[17];

	snprintf(text, sizeof(text), "%016" PRIx64, packet->payload);
	printf("%s %u: %.*s%s", name, packet->count, 16 - known, "????????????????",
	       text + 16 - known);
	if (has_option(dump->request, "--lastip"))
		printf(" ip %s", text);
}

static void print_mode(const struct dump *dump, uint64_t bits)
{
	const char *size = bits & 1 ? "cs.l" : bits & 2 ? "cs.d" : "";

	if (bits >> 5) {
		printf("mode.tsx%s%s", bits & 1 ? " intx" : "", bits & 2 ? " abrt" : "");
		return;
	}
	printf("mode.exec %s%s%s", size, *size && bits & 4 ? ", " : "", bits & 4 ? "if" : "");
	if (has_option(dump->request, "--exec-mode"))
		printf(" em %d-bit", bits & 1 ? 64 : bits & 2 ? 32 : 16);
}

static void print_cfe(uint64_t payload)
{
	unsigned int type = payload & CFE_TYPE_MASK, vector = payload >> 8;

	printf("cfe %u", type);
	if (type == CFE_INTERRUPT || type == CFE_VM_EXIT_INTERRUPT || type == CFE_USER_INTERRUPT)
		printf(": %u", vector);
	if (type == CFE_SIPI)
		printf(": %x", vector);
	printf("%s", payload & CFE_HAS_FUP ? ", ip" : "");
}

/* The reader leaves some flags in the header, so those are taken from the packet's @bytes. */
static void print_packet(const struct dump *dump, const struct ipt_packet *packet,
			 const uint8_t *bytes)
{
	uint64_t value = packet->payload;

	switch (packet->type) {
	case PACKET_PAD:
		printf(packet->size > 1 ? "<invalid>" : "pad");
		break;
	case PACKET_TNT_8:
	case PACKET_TNT_64:
		printf("tnt.%zu ", packet->size * (size_t)8);
		for (unsigned int n = packet->count; n--;)
			putchar(value >> n & 1 ? '!' : '.');
		break;
	case PACKET_TIP:
	case PACKET_TIP_PGE:
	case PACKET_TIP_PGD:
	case PACKET_FUP:
		print_ip(dump, ipt_packet_name(packet->type), packet);
		break;
	case PACKET_MODE:
		print_mode(dump, value);
		break;
	case PACKET_PIP:
		printf("pip %" PRIx64 "%s cr3 %016" PRIx64, value >> 1 << 5,
		       value & 1 ? ", nr" : "", value >> 1 << 5);
		break;
	case PACKET_VMCS:
		printf("vmcs %" PRIx64 " vmcs %016" PRIx64, value << 12, value << 12);
		break;
	case PACKET_TMA:
		printf("tma %" PRIx64 ", %" PRIx64, value & 0xffff, value >> 24);
		break;
	case PACKET_TSC:
	case PACKET_MTC:
	case PACKET_CYC:
	case PACKET_CBR:
	case PACKET_MNT:
		printf("%s %" PRIx64, ipt_packet_name(packet->type), value);
		break;
	case PACKET_PTW:
		printf("ptw %d: %" PRIx64 "%s", packet->size > 6, value,
		       bytes[1] & 0x80 ? ", ip" : "");
		break;
	case PACKET_EXSTOP:
		printf("exstop%s", bytes[1] & 0x80 ? " ip" : "");
		break;
	case PACKET_MWAIT:
		printf("mwait %08x, %08x", (uint32_t)value, (uint32_t)(value >> 32));
		break;
	case PACKET_PWRE:
		printf("pwre c%u.%u%s", c_state(value >> 12), c_state(value >> 8),
		       value & 0x08 ? ", hw" : "");
		break;
	case PACKET_PWRX:
		printf("pwrx %s: c%u, c%u", wake_reason(value), c_state(value >> 4),
		       c_state(value));
		break;
	case PACKET_CFE:
		print_cfe(value);
		break;
	case PACKET_EVD:
		printf("evd %d: %" PRIx64, bytes[2] & 0x3f, value);
		break;
	default:
		printf("%s", ipt_packet_name(packet->type));
	}
}

static void feed(struct dump *dump, enum ipt_packet_type type, uint64_t payload)
{
	ipt_clock_step(&dump->clock, &(struct ipt_packet){ .type = type, .payload = payload });
}

/*
 * The cases leave out packets that a CPU would write and that our clock waits for: a TSC and a
 * TMA to count from, and the CYC that shows how many cycles had passed at the first MTC.
 */
static void feed_omitted_packets(struct dump *dump, const struct ipt_packet *packet)
{
	bool is_mtc = packet->type == PACKET_MTC;

	if (!dump->clock.tsc && (is_mtc || packet->type == PACKET_CYC)) {
		feed(dump, PACKET_TSC, MADE_UP_TSC);
		if (is_mtc)
			feed(dump, PACKET_TMA, packet->payload << dump->clock.settings.mtc_period);
		dump->tsc = MADE_UP_TSC;
	}
	if (is_mtc && !dump->has_had_mtc)
		feed(dump, PACKET_CYC, 0);
	dump->has_had_mtc |= is_mtc;
}

/* libipt's time can fall, and ours waits instead. So this is ours before that rule is applied. */
static void print_time(struct dump *dump, const struct ipt_packet *packet)
{
	uint64_t tsc = packet->type == PACKET_CYC ? dump->clock.cyc_tsc :
		       packet->type == PACKET_TMA ? dump->tsc :
						    dump->clock.known_tsc;

	/* A CYC that cannot be converted leaves the time as it was. */
	if (packet->type == PACKET_CYC && tsc < dump->clock.known_tsc)
		tsc = dump->clock.known_tsc;
	if (!has_option(dump->request, "--time-delta"))
		printf(" tsc %016" PRIx64, tsc);
	else if (tsc >= dump->tsc)
		printf(" tsc +%" PRIx64, tsc - dump->tsc);
	else
		printf(" tsc -%" PRIx64, dump->tsc - tsc);
	dump->tsc = tsc;
}

static void print_calibration(struct dump *dump)
{
	if (dump->clock.measured_ratio > 0)
		printf(" fcr %+.3f", dump->clock.measured_ratio - dump->ratio);
	else
		printf(" fcr <unavailable>");
	dump->ratio = dump->clock.measured_ratio;
}

static void show_packet(struct dump *dump, const struct ipt_packet *packet, uint64_t offset,
			const uint8_t *bytes)
{
	const struct request *request = dump->request;

	if (packet->type == PACKET_CYC && has_option(request, "--no-cyc"))
		return;
	if (!has_option(request, "--no-offset"))
		printf("%016" PRIx64 " ", offset);
	for (unsigned int n = 0; has_option(request, "--raw") && n < packet->size; n++)
		printf("%02x%s", bytes[n], n + 1 == packet->size ? " " : "");
	print_packet(dump, packet, bytes);
	feed_omitted_packets(dump, packet);
	ipt_clock_step(&dump->clock, packet);
	if (has_option(request, "--time") && packet->type >= PACKET_TSC &&
	    packet->type <= PACKET_CYC)
		print_time(dump, packet);
	if (has_option(request, "--tcal") && packet->type == PACKET_MTC)
		print_calibration(dump);
	putchar('\n');
}

void show_packets(const struct request *request)
{
	const struct iptflow_settings *settings = &request->settings;
	struct dump dump = {
		.request = request,
		.clock.settings = { settings->tsc_numerator, settings->tsc_denominator,
				    settings->given & IPTFLOW_SET_MTC_PERIOD, settings->mtc_period,
				    settings->nominal_ratio },
	};
	static struct ipt_scan scan;
	struct ipt_capture capture;
	enum ipt_scan_result result;
	unsigned int errata, cut_cyc = 0;

	if (!ipt_errata_of(settings->family, settings->model, &errata) &&
	    settings->given & IPTFLOW_SET_CPU)
		puts("[unknown cpu]");
	if (ipt_capture_open(&capture, request->trace))
		errx(1, "%s", iptdev_error());
	ipt_scan_begin(&scan, &capture, &capture.streams[0], 0);
	scan.reader.errata = errata;
	scan.in_sync |= has_option(request, "--no-sync");
	while ((result = ipt_scan_next(&scan))) {
		const uint8_t *bytes = scan.reader.data + (scan.offset - scan.base);

		if (result != SCAN_PACKET) {
			if (result != SCAN_SKIP)
				printf("[%" PRIx64 ": bad packet]\n", scan.offset);
		} else if (scan.packet.type == PACKET_PAD && scan.packet.size == 1 && *bytes) {
			/* ptdump counts what erratum SKD007 leaves of a CYC as part of the OVF. */
			cut_cyc = 1;
		} else {
			show_packet(&dump, &scan.packet, scan.offset - cut_cyc, bytes);
			cut_cyc = 0;
		}
	}
	ipt_capture_close(&capture);
}
