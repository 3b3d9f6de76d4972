/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The INPUT of the commands that read trace, and its packets. */
#ifndef IPT_INPUT_H
#define IPT_INPUT_H

#include "../../lib/capture.h"
#include "../../lib/packet.h"

#define INPUT_HELP                                                                        \
	"\nINPUT is a capture, a raw trace, a perf.data file, or - for standard input.\n" \
	"The exit status is 1 if the trace has a gap or an error.\n"

/* Opens the one argument behind the options. Dies if it holds no trace. */
void input_open(struct ipt_capture *capture, int argc, char **argv);

/* Warns of each way in which a capture is less than was recorded, and counts them. */
size_t input_check_whole(const struct ipt_capture *capture);

/* A gap's length and cause, in a buffer that the next call reuses. */
const char *input_describe_gap(const struct ipt_capture *capture, const struct ipt_event *gap);

enum finding { FOUND_SKIP, FOUND_GAP, FOUND_ERROR };

struct scanner {
	void (*packet)(const struct ipt_packet *packet, size_t offset);
	void (*finding)(const struct ipt_stream *stream, size_t offset, enum finding kind,
			const char *text);
};

/* Reads from the first PSB on, and behind an error from the next. */
void input_scan(const struct ipt_capture *capture, const struct ipt_stream *stream,
		const struct scanner *scanner);

const char *packet_name(enum ipt_packet_type type);

#endif
