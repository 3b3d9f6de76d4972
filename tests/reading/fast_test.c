// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The fast paths beside the plain ones. */
#include <stdlib.h>

#include "lib/base/crc.h"
#include "lib/store/file.h"
#include "lib/pt/errata.h"
#include "lib/pt/tally.h"
#include "../check.h"

static void fill(uint8_t *data, size_t size)
{
	for (size_t n = 0; n < size; n++)
		data[n] = random_below(256);
}

/* The sums are those of RFC 3720, appendix B.4. */
TEST(crc32c_has_the_standard_values_by_either_path)
{
	uint32_t (*const paths[])(uint32_t, const void *, size_t) = { iptdev_crc32c,
								      ipt_crc32c_portable };
	uint8_t zeros[32] = {}, rising[32];

	for (int n = 0; n < 32; n++)
		rising[n] = n;
	for (size_t n = 0; n < ARRAY_SIZE(paths); n++) {
		CHECK_EQ(paths[n](0, zeros, 32), 0x8a9136aa);
		CHECK_EQ(paths[n](0, rising, 32), 0x46dd794e);
		CHECK_EQ(paths[n](paths[n](0, "1234", 4), "56789", 5), 0xe3069283);
	}
}

TEST(crc32c_by_instruction_equals_the_portable_one_at_every_length)
{
	for (size_t size = 0; size < 1300; size++) {
		uint32_t seed = random_below(1ULL << 32);
		uint8_t *data = malloc(size + 1);

		context("%zu bytes", size);
		fill(data, size + 1);
		CHECK_EQ(iptdev_crc32c(seed, data + 1, size),
			 ipt_crc32c_portable(seed, data + 1, size));
		free(data);
	}
}

/* Noise with runs of the PSB's pattern: too short, exact and too long, in either phase. */
static void fill_with_runs(uint8_t *data, size_t size)
{
	fill(data, size);
	for (unsigned int runs = random_below(5); runs && size; runs--)
		for (size_t at = random_below(size), n = random_below(2),
			    end = 6 + random_below(18);
		     n < end && at < size; n++)
			data[at++] = n % 2 ? 0x82 : 0x02;
}

TEST(psbs_are_found_alike_with_vectors_and_without)
{
	unsigned int found = 0;

	for (int round = 0; round < 20000; round++) {
		size_t size = 1 + random_below(420);
		uint8_t *data = malloc(size);

		context("round %d", round);
		fill_with_runs(data, size);
		CHECK_EQ(ipt_find_psb(data, size), ipt_find_psb_portable(data, size));
		found += ipt_find_psb_portable(data, size) < size;
		free(data);
	}
	CHECK(found > 5000);
}

TEST(psbs_are_found_across_the_edges_of_a_window)
{
	for (int round = 0; round < 300; round++) {
		uint8_t data[700], buffer[80];
		struct ipt_window window;
		struct ipt_file file;

		fill_with_runs(data, sizeof(data));
		CHECK_EQ(ipt_file_create(&file, "runs"), 0);
		CHECK_EQ(ipt_file_append(&file, data, sizeof(data)), 0);
		window = IPT_WINDOW(&file, buffer);
		for (size_t from = 0; from < 100; from++)
			CHECK_EQ(ipt_window_next_psb(&window, from, sizeof(data)),
				 from + ipt_find_psb_portable(data + from, sizeof(data) - from));
		ipt_file_close(&file);
	}
}

/* Keeps of random bytes what the reader takes for a packet, with a PSB now and then. */
static size_t make_packets(uint8_t *data, size_t room, struct ipt_tally *tally, bool allows_ovf)
{
	static const uint8_t psb[PSB_SIZE] = PSB_BYTES;
	struct ipt_packet_reader reader = { .data = data, .size = room };
	struct ipt_packet packet;
	bool after_cyc = false;

	while (reader.offset + 2 * PSB_SIZE < room) {
		struct ipt_packet_reader ahead = reader;
		uint8_t *at = data + reader.offset;

		fill(at, PSB_SIZE);
		if (!reader.offset || (!random_below(60) && at[-1] != 0x82))
			memcpy(at, psb, sizeof(psb));
		else if (!random_below(3))
			at[0] = 0x02;
		if (ipt_packet_next(&ahead, &packet) <= 0 ||
		    (packet.type == PACKET_OVF && !allows_ovf))
			continue;
		/* Nor may a CYC's second byte begin one, as it would by erratum SKD007. */
		if (after_cyc && at[-1] == 0x02 && at[0] == 0xf3)
			continue;
		after_cyc = packet.type == PACKET_CYC && packet.size == 2;
		reader = ahead;
		ipt_tally_packet(tally, &packet);
	}
	return reader.offset;
}

TEST(counting_by_table_equals_reading_each_packet_and_gives_up_at_an_ovf)
{
	static const struct ipt_tally untouched;

	for (int round = 0; round < 150; round++) {
		size_t room = 64 + random_below(8000), size;
		struct ipt_tally plain = {}, fast = {};
		uint8_t *data = malloc(room);

		context("round %d", round);
		size = make_packets(data, room, &plain, round % 3 == 0);
		CHECK(size);
		data = realloc(data, size);
		CHECK_EQ(ipt_tally_blocks(&fast, data, size), !plain.packets[PACKET_OVF]);
		CHECK(!memcmp(&fast, plain.packets[PACKET_OVF] ? &untouched : &plain,
			      sizeof(fast)));
		free(data);
	}
}

static void check_tally_of(const uint8_t *data, size_t size)
{
	struct ipt_packet_reader reader = { .data = data, .size = size, .errata = ERRATUM_SKD007 };
	struct ipt_tally plain = {}, fast = {};
	struct ipt_packet packet;
	bool is_clean;
	int result;

	while ((result = ipt_packet_next(&reader, &packet)) > 0)
		ipt_tally_packet(&plain, &packet);
	is_clean = !result && !plain.packets[PACKET_OVF];
	CHECK_EQ(ipt_tally_blocks(&fast, data, size), is_clean);
	CHECK(!is_clean || !memcmp(&fast, &plain, sizeof(fast)));
}

/* The table is made with one filling after the two bytes, so try it with others. */
TEST(counting_by_table_is_right_for_any_two_bytes)
{
	uint8_t data[256] = PSB_BYTES;

	for (unsigned int start = 0; start < 1 << 16; start++) {
		context("bytes %04x", start);
		data[PSB_SIZE] = start;
		data[PSB_SIZE + 1] = start >> 8;
		data[PSB_SIZE + 2] = random_below(2) ? 0 : random_below(256);
		check_tally_of(data, sizeof(data));
	}
}

TEST(counting_by_table_loses_no_result_of_full_tnts)
{
	static const uint8_t psb[PSB_SIZE] = PSB_BYTES;
	uint8_t data[1 << 16];

	memset(data, 0xfe, sizeof(data));
	for (size_t offset = 0; offset < sizeof(data); offset += 1024)
		memcpy(data + offset, psb, sizeof(psb));
	check_tally_of(data, sizeof(data));
}

TEST(search_for_an_ovf_finds_each_packet_and_no_payload)
{
	static const struct {
		const char *bytes;
		size_t size;
	} pieces[] = {
		{ "\x02\xf3", 2 },
		{ "\x2d\x02\xf3", 3 },
		{ "\x19\x02\xf3\x02\xf3\0\x02\xf3", 8 },
		{ "\x2d\x02\x82", 3 },
		{ "\x2d\xf3\x02", 3 },
		{ "\xf3", 1 },
		{ PSB_BYTES, PSB_SIZE },
		{ "\x04", 1 },
	};
	uint8_t bytes[64 * PSB_SIZE];
	size_t ends[64];

	for (int round = 0; round < 2000; round++) {
		struct ipt_packet_reader reader = { .data = bytes };
		size_t count = 0, last = 0;

		for (size_t n = random_below(64); n > 0; n--) {
			size_t kind = random_below(ARRAY_SIZE(pieces));

			/* A PSB+ has more packets, so no PSB follows another at once. */
			if (pieces[kind].size == PSB_SIZE && pieces[last].size == PSB_SIZE)
				continue;
			memcpy(bytes + reader.size, pieces[kind].bytes, pieces[kind].size);
			reader.size += pieces[kind].size;
			if (!kind)
				ends[count++] = reader.size;
			last = kind;
		}
		for (size_t n = 0; n < count; n++) {
			CHECK(ipt_packet_skip_to_ovf(&reader));
			CHECK_EQ(reader.offset, ends[n]);
		}
		CHECK(!ipt_packet_skip_to_ovf(&reader));
	}
}
