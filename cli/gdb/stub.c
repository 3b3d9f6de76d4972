// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "cli/cli.h"
#include "stub.h"

#define PACKET_SIZE 0x20000
/* gdb's x86-64 has 16 registers of 8 bytes before its rip, and its i386 8 of 4 before its eip. */
#define REGISTERS_BEFORE_PC(word_size) (2 * (word_size))
/* An item's isa for 64-bit code. */
#define ISA_64 2

struct stub {
	const struct replay *replay;
	FILE *out;
	/* The thread that gdb has chosen. */
	const struct ipt_history *thread;
	bool acknowledges;
	/* The object that gdb is reading in parts. */
	char *object;
	size_t object_size;
	/* By a thread's index, whether gdb has its trace. */
	bool *has_sent;
};

/* Threads are numbered by their ids, or from 1 up if the input names none. */
static unsigned int number_of(const struct ipt_history *history)
{
	return history->thread->tid ?: (int)history->thread->id + 1;
}

#define for_each_thread(stub, history)                                                          \
	for (const struct ipt_history *(history) = (stub)->replay->histories->threads;          \
	     (history) < (stub)->replay->histories->threads + (stub)->replay->histories->count; \
	     (history)++)

static void send_bytes(struct stub *stub, const char *prefix, const char *bytes, size_t size)
{
	unsigned int sum = 0;

	fputc('$', stub->out);
	for (; *prefix; prefix++)
		sum += fputc_unlocked(*prefix, stub->out);
	for (size_t n = 0; n < size; n++) {
		bool is_special = bytes[n] == '$' || bytes[n] == '#' || bytes[n] == '}' ||
				  bytes[n] == '*';

		if (is_special)
			sum += fputc_unlocked('}', stub->out);
		sum += fputc_unlocked(is_special ? bytes[n] ^ 0x20 : bytes[n], stub->out);
	}
	fprintf(stub->out, "#%02x", sum & 0xff);
	fflush(stub->out);
}

static void reply(struct stub *stub, const char *text)
{
	send_bytes(stub, text, "", 0);
}

static void reply_in_hex(struct stub *stub, const char *prefix, const uint8_t *bytes, size_t size)
{
	char *hex = must(malloc(2 * size + 1));

	for (size_t n = 0; n < size; n++)
		snprintf(hex + 2 * n, 3, "%02x", bytes[n]);
	send_bytes(stub, prefix, hex, 2 * size);
	free(hex);
}

static void write_xml_text(FILE *out, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (*at < ' ' || *at > '~')
			fprintf(out, "\\x%02x", *at);
		else
			fprintf(out, "&#%d;", *at);
}

static void write_threads(const struct stub *stub, FILE *out)
{
	fputs("<threads>", out);
	for_each_thread(stub, history) {
		if (!history->span_count)
			continue;
		fprintf(out, "<thread id=\"%x\" name=\"", number_of(history));
		write_xml_text(out, history->thread->thread_name);
		fputs("\"/>", out);
	}
	fputs("</threads>", out);
}

/* The newest block comes first. It ends with the instruction that has not run yet. */
static void write_trace(const struct stub *stub, FILE *out)
{
	const struct ipt_history *history = stub->thread;
	uint64_t first = history->next, last = history->next;

	for (size_t n = history->span_count; n--;) {
		const struct ipt_span *span = &history->spans[n];

		if (span->last + span->last_size != first) {
			fprintf(out, "<block begin=\"%#" PRIx64 "\" end=\"%#" PRIx64 "\"/>", first,
				last);
			last = span->last;
		}
		first = span->first;
	}
	fprintf(out, "<block begin=\"%#" PRIx64 "\" end=\"%#" PRIx64 "\"/>", first, last);
}

static bool begins_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* Returns false if there is no such object. gdb asks for "new" trace once "delta" has failed. */
static bool write_object(struct stub *stub, const char *request, FILE *out)
{
	bool *has_sent = &stub->has_sent[stub->thread - stub->replay->histories->threads];

	if (begins_with(request, "threads:read:")) {
		write_threads(stub, out);
	} else if (begins_with(request, "features:read:target.xml:")) {
		fprintf(out, "<target><architecture>%s</architecture><osabi>none</osabi></target>",
			stub->replay->current->isa == ISA_64 ? "i386:x86-64" : "i386");
	} else if (begins_with(request, "btrace-conf:read:")) {
		fputs("<btrace-conf version=\"1.0\"><bts/></btrace-conf>", out);
	} else if (begins_with(request, "btrace:read:new:") ||
		   begins_with(request, "btrace:read:all:")) {
		fputs("<btrace version=\"1.0\">", out);
		if (!*has_sent || strstr(request, ":all:"))
			write_trace(stub, out);
		fputs("</btrace>", out);
		*has_sent = true;
	} else {
		return false;
	}
	return true;
}

/* Reads the OFFSET,LENGTH at @text. */
static uint64_t parse_extent(const char *text, size_t *length)
{
	char *comma;
	uint64_t offset = strtoull(text, &comma, 16);

	*length = *comma ? strtoull(comma + 1, NULL, 16) : 0;
	*length = *length < PACKET_SIZE / 4 ? *length : PACKET_SIZE / 4;
	return offset;
}

static void transfer(struct stub *stub, const char *request)
{
	const char *colon = strrchr(request, ':');
	size_t length;
	uint64_t offset = parse_extent(colon ? colon + 1 : "", &length);
	bool exists = true;

	if (!offset) {
		FILE *out;

		free(stub->object);
		out = must(open_memstream(&stub->object, &stub->object_size));
		exists = write_object(stub, request, out);
		fclose(out);
	}
	if (!exists || offset > stub->object_size)
		reply(stub, "E01");
	else if (length < stub->object_size - offset)
		send_bytes(stub, "m", stub->object + offset, length);
	else
		send_bytes(stub, "l", stub->object + offset, stub->object_size - offset);
}

static void read_memory(struct stub *stub, const char *request)
{
	static uint8_t bytes[PACKET_SIZE / 4];
	size_t length;
	uint64_t address = parse_extent(request, &length);

	length = iptflow_copy_code(stub->replay->current->code, address, bytes, length);
	if (length)
		reply_in_hex(stub, "", bytes, length);
	else
		reply(stub, "E01");
}

/* An x stands for a digit that is not known. */
static void read_registers(struct stub *stub)
{
	size_t word_size = stub->replay->current->isa == ISA_64 ? 8 : 4;
	size_t digits = 2 * word_size * REGISTERS_BEFORE_PC(word_size);
	char unknown[2 * 8 * REGISTERS_BEFORE_PC(8) + 1] = "";

	memset(unknown, 'x', digits);
	reply_in_hex(stub, unknown, (const uint8_t *)&stub->thread->next, word_size);
}

static const struct ipt_history *find_thread(const struct stub *stub, const char *text)
{
	unsigned long number = strtoul(text, NULL, 16);

	for_each_thread(stub, history)
		if (history->span_count && number_of(history) == number)
			return history;
	return NULL;
}

static void reply_stopped(struct stub *stub, const char *why)
{
	char text[64];

	snprintf(text, sizeof(text), "T05%sthread:%x;", why, number_of(stub->thread));
	reply(stub, text);
}

static void answer_query(struct stub *stub, const char *packet)
{
	char text[32];

	if (begins_with(packet, "qSupported")) {
		reply(stub,
		      "PacketSize=20000;QStartNoAckMode+;qXfer:features:read+;qXfer:threads:read+;"
		      "Qbtrace:bts+;Qbtrace:off+;qXfer:btrace:read+;qXfer:btrace-conf:read+");
	} else if (begins_with(packet, "qXfer:")) {
		transfer(stub, packet + strlen("qXfer:"));
	} else if (!strcmp(packet, "qC")) {
		snprintf(text, sizeof(text), "QC%x", number_of(stub->thread));
		reply(stub, text);
	} else if (!strcmp(packet, "QStartNoAckMode")) {
		stub->acknowledges = false;
		reply(stub, "OK");
	} else if (begins_with(packet, "Qbtrace:")) {
		stub->has_sent[stub->thread - stub->replay->histories->threads] = false;
		reply(stub, "OK");
	} else {
		reply(stub, begins_with(packet, "qAttached") ? "0" : "");
	}
}

static void answer(struct stub *stub, const char *packet)
{
	switch (*packet) {
	case 'q':
	case 'Q':
		answer_query(stub, packet);
		break;
	case '?':
		reply_stopped(stub, "");
		break;
	case 'c':
	case 'C':
	case 's':
	case 'S':
		/* gdb replays by itself, and asks for this only at the end of the trace. */
		reply_stopped(stub, "replaylog:end;");
		break;
	case 'H':
		stub->thread = (packet[1] ? find_thread(stub, packet + 2) : NULL) ?: stub->thread;
		reply(stub, "OK");
		break;
	case 'T':
		reply(stub, find_thread(stub, packet + 1) ? "OK" : "E01");
		break;
	case 'g':
		read_registers(stub);
		break;
	case 'm':
		read_memory(stub, packet + 1);
		break;
	case 'Z':
	case 'z':
		/* Breakpoints need nothing from here. Watchpoints cannot work without data. */
		reply(stub, packet[1] == '0' || packet[1] == '1' ? "OK" : "E01");
		break;
	case 'D':
		reply(stub, "OK");
		break;
	case 'G':
	case 'M':
		reply(stub, "E01");
		break;
	default:
		reply(stub, "");
	}
}

void stub_serve(const struct replay *replay, FILE *in, FILE *out)
{
	struct stub stub = { .replay = replay,
			     .out = out,
			     .thread = replay->current,
			     .acknowledges = true,
			     .has_sent = must(calloc(replay->histories->count, sizeof(bool))) };
	char *text = NULL;
	size_t room = 0;

	/* A packet is $TEXT# and a checksum, which a pipe has no need of. */
	for (ssize_t length; (length = getdelim(&text, &room, '#', in)) > 0;) {
		const char *start = memchr(text, '$', length);

		text[length - 1] = '\0';
		if (!start || fgetc(in) == EOF || fgetc(in) == EOF)
			continue;
		if (stub.acknowledges)
			fputc('+', out);
		if (start[1] == 'k')
			break;
		answer(&stub, start + 1);
	}
	fflush(out);
	free(text);
	free(stub.object);
	free(stub.has_sent);
}
