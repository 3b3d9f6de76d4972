// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>

#include "tests/check.h"
#include "encoder.h"

#define SHORT_TNT_BITS 6
#define LONG_TNT_BITS 47
#define FIRST_CRYSTAL 0x10000

bool one_in(unsigned int rate)
{
	return rate && !random_below(rate);
}

/* Appends the low @size bytes of @value. */
static void put(struct encoder *encoder, uint64_t value, size_t size)
{
	if (encoder->size + size > encoder->room) {
		encoder->room = 2 * encoder->room + 4096;
		encoder->data = realloc(encoder->data, encoder->room);
		CHECK(encoder->data);
	}
	memcpy(encoder->data + encoder->size, &value, size);
	encoder->size += size;
}

static void put_tsc(struct encoder *encoder)
{
	put(encoder, 0x19 | (FIRST_CRYSTAL + encoder->crystal) * TICKS_PER_MTC << 8, 8);
	put(encoder, 0x7302 | (encoder->crystal & 0xffff) << 16, 7); /* TMA */
	/* A CBR is an event to libipt, which allows none between a TNT and its deferred TIPs. */
	if (!encoder->deferred_count)
		put(encoder, 0x200302, 4);
}

static void put_cyc(struct encoder *encoder)
{
	uint64_t cycles = random_below(one_in(8) ? 1 << 13 : 64), rest = cycles >> 5;

	put(encoder, cycles << 3 | (rest ? 4 : 0) | 3, 1);
	for (; rest; rest >>= 7)
		put(encoder, rest << 1 | (rest > 0x7f), 1);
}

/* Writes what can come before any packet and has no bearing on the flow. */
static void put_noise(struct encoder *encoder)
{
	if (one_in(encoder->habits.pad_rate))
		put(encoder, 0, 1 + random_below(8));
	if (encoder->size && one_in(encoder->habits.mtc_rate)) {
		put(encoder, 0x59 | ++encoder->crystal << 8, 2);
		if (!encoder->in_psb && one_in(16))
			put_tsc(encoder);
	}
	if (encoder->size && one_in(encoder->habits.cyc_rate))
		put_cyc(encoder);
}

static void put_packet(struct encoder *encoder, uint64_t bytes, size_t size)
{
	put_noise(encoder);
	put(encoder, bytes, size);
}

static void put_ip(struct encoder *encoder, enum ip_packet type, uint64_t address)
{
	uint64_t changed = encoder->needs_whole_ip ? UINT64_MAX : address ^ encoder->last_ip;
	/* The values of IPBytes, from the shortest. The address is canonical, so 3 always fits. */
	const struct {
		uint8_t code;
		uint8_t size;
		bool fits;
	} forms[] = {
		{ 1, 2, !(changed >> 16) },
		{ 2, 4, !(changed >> 32) },
		{ 3, 6, true },
		{ 4, 6, !(changed >> 48) },
		{ 6, 8, true },
	};
	size_t n = one_in(encoder->habits.wide_ip_rate) ? random_below(ARRAY_SIZE(forms)) : 0;

	if (!address) {
		put_packet(encoder, type, 1);
		return;
	}
	while (!forms[n].fits)
		n++;
	put_packet(encoder, type | forms[n].code << 5, 1);
	put(encoder, address, forms[n].size);
	encoder->last_ip = address;
	encoder->needs_whole_ip = false;
}

static void flush_outcomes(struct encoder *encoder)
{
	uint64_t bits = encoder->outcomes | 1ULL << encoder->outcome_count;

	if (!encoder->outcome_count)
		return;
	if (encoder->outcome_count > SHORT_TNT_BITS || (encoder->habits.has_long_tnts && one_in(4)))
		put_packet(encoder, 0xa302 | bits << 16, 8);
	else
		put_packet(encoder, bits << 1, 1);
	for (unsigned int n = 0; n < encoder->deferred_count; n++)
		put_ip(encoder, TIP, encoder->deferred[n]);
	encoder->outcomes = 0;
	encoder->outcome_count = 0;
	encoder->deferred_count = 0;
}

void encode_outcome(struct encoder *encoder, bool is_taken)
{
	unsigned int most = encoder->habits.has_long_tnts ? LONG_TNT_BITS : SHORT_TNT_BITS;

	encoder->outcomes = encoder->outcomes << 1 | is_taken;
	if (++encoder->outcome_count == most || one_in(encoder->habits.early_tnt_rate))
		flush_outcomes(encoder);
}

void encode_indirect(struct encoder *encoder, uint64_t target)
{
	if (encoder->habits.defers_tips && encoder->outcome_count &&
	    encoder->deferred_count < MOST_DEFERRED_TIPS)
		encoder->deferred[encoder->deferred_count++] = target;
	else
		encode_ip(encoder, TIP, target);
}

void encode_ip(struct encoder *encoder, enum ip_packet type, uint64_t address)
{
	flush_outcomes(encoder);
	put_ip(encoder, type, address);
}

void encode_packet(struct encoder *encoder, uint64_t bytes, size_t size)
{
	flush_outcomes(encoder);
	put_packet(encoder, bytes, size);
}

void encode_mode(struct encoder *encoder, unsigned int bits)
{
	encode_packet(encoder, 0x99 | (bits == 64) << 8 | (bits == 32) << 9, 2);
}

void encode_transaction(struct encoder *encoder, enum transaction_state state)
{
	encode_packet(encoder, 0x2099 | state << 8, 2);
}

void encode_ptwrite(struct encoder *encoder, uint64_t value, uint64_t address)
{
	bool is_wide = value >> 32;

	encode_packet(encoder, 0x1202 | is_wide << 13 | !!address << 15, 2);
	put(encoder, value, is_wide ? 8 : 4);
	if (address)
		put_ip(encoder, FUP, address);
}

void encode_paging(struct encoder *encoder, uint64_t cr3)
{
	encode_packet(encoder, 0x4302 | cr3 >> 5 << 17, 8);
}

void encode_overflow(struct encoder *encoder)
{
	encode_packet(encoder, 0xf302, 2);
	encoder->needs_whole_ip = true;
}

void encode_psb(struct encoder *encoder)
{
	encode_packet(encoder, 0x8202820282028202, 8);
	put(encoder, 0x8202820282028202, 8);
	encoder->last_ip = 0;
	encoder->in_psb = true;
	if (encoder->habits.mtc_rate)
		put_tsc(encoder);
}

void encode_psbend(struct encoder *encoder)
{
	encode_packet(encoder, 0x2302, 2);
	encoder->in_psb = false;
}
