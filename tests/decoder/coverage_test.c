// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Coverage of runs that the simulator does not make. The code is only followed, never run. */
#include <errno.h>
#include <stdlib.h>

#include "support.h"

asm(".text; entry: nop; writes: ptwrite %edi; tests: jz jumps; skipped: nop; jumps: jmp *%rsi");
asm(".text; int3; target: syscall");
extern const char entry[], writes[], tests[], skipped[], jumps[], target[];

static struct iptdev_coverage *coverage;
static uint8_t map[MAP_SIZE];

static uint8_t *counter(const char *from, const char *to)
{
	return &map[iptdev_coverage_index(coverage, (uintptr_t)from, (uintptr_t)to, sizeof(map))];
}

static int add_run(struct encoder *encoder)
{
	const struct iptdev_span span = { encoder->data, encoder->size, 0 };
	int error;

	if (!coverage)
		DEV_OK(iptdev_coverage_open(&coverage, 0, NULL));
	error = iptdev_coverage_add(coverage, &span, map, sizeof(map));
	free(encoder->data);
	*encoder = (struct encoder){};
	return error;
}

static void encode_rest(struct encoder *encoder)
{
	encode_outcome(encoder, false);
	encode_indirect(encoder, (uintptr_t)target);
	encode_ip(encoder, TIP_PGD, 0);
}

/* Checks that the map has the two edges of encode_rest() and no other, and clears it. */
static void check_edges(int times)
{
	int sum = 0;

	for (size_t n = 0; n < sizeof(map); n++)
		sum += map[n];
	CHECK_EQ(sum, 2 * times);
	CHECK(*counter(tests, skipped) >= times && *counter(jumps, target) >= times);
	memset(map, 0, sizeof(map));
}

TEST(fup_that_another_packet_announces_is_no_interrupt_to_coverage)
{
	static const struct {
		const char *name;
		uint64_t bytes;
		size_t size;
	} packets[] = {
		{ "PTW", 0x7a7978779202, 6 },
		{ "EXSTOP", 0xe202, 2 },
		{ "BEP", 0xb302, 2 },
		{ "MODE.TSX", 0x2199, 2 },
		{ "MODE.Exec with a new interrupt flag", 0x0599, 2 },
	};

	for (size_t n = 0; n < ARRAY_SIZE(packets); n++) {
		struct encoder encoder = {};

		context("%s", packets[n].name);
		encode_start(&encoder, (uintptr_t)entry);
		encode_packet(&encoder, packets[n].bytes, packets[n].size);
		encode_ip(&encoder, FUP, (uintptr_t)writes);
		encode_rest(&encoder);
		DEV_OK(add_run(&encoder));
		check_edges(1);
	}
}

TEST(timing_packets_before_the_psb_of_a_run_lose_no_edge)
{
	struct encoder encoder = {};

	/* A CYC, an MTC and five PADs. */
	encode_packet(&encoder, 0x09592b, 8);
	encode_start(&encoder, (uintptr_t)entry);
	encode_rest(&encoder);
	DEV_OK(add_run(&encoder));
	check_edges(1);
}

static int add_run_with_overflow(void)
{
	struct encoder encoder = {};

	encode_start(&encoder, (uintptr_t)entry);
	encode_rest(&encoder);
	encode_overflow(&encoder);
	encode_ip(&encoder, FUP, (uintptr_t)entry);
	encode_rest(&encoder);
	return add_run(&encoder);
}

TEST(coverage_stops_at_an_overflow_unless_it_is_told_to_go_on)
{
	CHECK_EQ(add_run_with_overflow(), -EOVERFLOW);
	check_edges(1);
	CHECK_EQ(iptdev_coverage_set_flags(coverage, 1U << 31), -EINVAL);
	DEV_OK(iptdev_coverage_set_flags(coverage, IPTDEV_COVERAGE_PAST_GAPS));
	CHECK_EQ(add_run_with_overflow(), 1);
	check_edges(2);
}

TEST(coverage_names_why_a_run_cannot_be_followed_and_takes_the_next)
{
	struct encoder encoder = {};

	encode_start(&encoder, (uintptr_t)jumps);
	encode_indirect(&encoder, 0x1000);
	encode_rest(&encoder);
	CHECK_EQ(add_run(&encoder), -EFAULT);
	CHECK(strstr(iptdev_error(), "0x1000"));

	encode_start(&encoder, (uintptr_t)tests);
	encode_ip(&encoder, TIP, (uintptr_t)target);
	CHECK_EQ(add_run(&encoder), -EILSEQ);

	encode_start(&encoder, (uintptr_t)entry);
	encode_packet(&encoder, 0xff02, 2);
	CHECK_EQ(add_run(&encoder), -EILSEQ);

	memset(map, 0, sizeof(map));
	encode_start(&encoder, (uintptr_t)entry);
	encode_rest(&encoder);
	DEV_OK(add_run(&encoder));
	check_edges(1);
}

/* The NR bit is the lowest of a PIP's payload. */
static void encode_pip(struct encoder *encoder, bool is_non_root)
{
	encode_packet(encoder, 0x10004302 | (uint64_t)is_non_root << 16, 8);
}

static void encode_psb_with_pip(struct encoder *encoder, bool is_non_root)
{
	encode_psb(encoder);
	encode_pip(encoder, is_non_root);
	encode_psbend(encoder);
	encode_mode(encoder, 64);
}

static void encode_whole(struct encoder *encoder)
{
	encode_ip(encoder, TIP_PGE, (uintptr_t)entry);
	encode_rest(encoder);
}

/* The host and then its guest pass through the same address filter, and the host does again. */
static int add_run_with_guest(bool begins_in_guest)
{
	struct encoder encoder = {};

	encode_psb_with_pip(&encoder, begins_in_guest);
	if (!begins_in_guest) {
		encode_whole(&encoder);
		encode_pip(&encoder, true);
	}
	encode_whole(&encoder);
	encode_psb_with_pip(&encoder, true);
	encode_whole(&encoder);
	encode_pip(&encoder, false);
	encode_whole(&encoder);
	return add_run(&encoder);
}

TEST(coverage_stops_at_a_guest_unless_it_is_told_to_pass_over_it)
{
	CHECK_EQ(add_run_with_guest(false), -EREMOTE);
	check_edges(1);
	DEV_OK(iptdev_coverage_set_flags(coverage, IPTDEV_COVERAGE_PAST_GUESTS));
	DEV_OK(add_run_with_guest(false));
	check_edges(2);
}

TEST(coverage_of_a_run_that_begins_in_a_guest_has_only_the_hosts_edges)
{
	CHECK_EQ(add_run_with_guest(true), -EREMOTE);
	check_edges(0);
	DEV_OK(iptdev_coverage_set_flags(coverage, IPTDEV_COVERAGE_PAST_GUESTS));
	DEV_OK(add_run_with_guest(true));
	check_edges(1);
}

TEST(coverage_does_not_guess_who_runs_after_an_overflow)
{
	struct encoder encoder = {};

	DEV_OK(iptdev_coverage_open(&coverage, 0, NULL));
	DEV_OK(iptdev_coverage_set_flags(coverage,
					 IPTDEV_COVERAGE_PAST_GAPS | IPTDEV_COVERAGE_PAST_GUESTS));
	encode_psb_with_pip(&encoder, false);
	encode_overflow(&encoder);
	encode_whole(&encoder);
	encode_psb_with_pip(&encoder, true);
	encode_pip(&encoder, false);
	encode_whole(&encoder);
	CHECK_EQ(add_run(&encoder), 1);
	check_edges(1);
}

TEST(coverage_follows_runs_inside_a_virtual_machine_until_a_host_shows)
{
	struct encoder encoder = {};

	for (int run = 0; run < 2; run++) {
		encode_psb_with_pip(&encoder, true);
		encode_whole(&encoder);
		DEV_OK(add_run(&encoder));
		check_edges(1);
	}
	DEV_OK(iptdev_coverage_set_flags(coverage, IPTDEV_COVERAGE_PAST_GUESTS));
	CHECK_EQ(add_run_with_guest(true), -EREMOTE);
	memset(map, 0, sizeof(map));
	DEV_OK(add_run_with_guest(true));
	check_edges(1);
}
