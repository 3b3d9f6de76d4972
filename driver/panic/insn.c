// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "insn.h"

/*
 * What follows each opcode:
 *
 *   .  nothing           m  ModRM              g  ModRM, and for TEST an immediate
 *   b  1 byte            B  ModRM, 1 byte      f  ModRM, which may make it a branch
 *   z  2 or 4 bytes      Z  ModRM, 2 or 4      v  2, 4 or 8 bytes
 *   e  3 bytes           a  an address         x  invalid
 *   c  conditional, 1    C  conditional, 4     r  indirect, nothing
 *   j  direct, 1         J  direct, 4          i  indirect, 1      R  indirect, 2
 *   p  it is a prefix    V  VEX or EVEX        E  a further opcode
 */
static const char first_map[16][17] = {
	"mmmmbzxxmmmmbzxE", "mmmmbzxxmmmmbzxx", "mmmmbzpxmmmmbzpx", "mmmmbzpxmmmmbzpx",
	"pppppppppppppppp", "................", "xxVmppppzZbB....", "cccccccccccccccc",
	"BZxBmmmmmmmmmmmm", "..........x.....", "aaaa....bz......", "bbbbbbbbvvvvvvvv",
	"BBRrVVBZe.Rrrixr", "mmmmxxx.mmmmmmmm", "ccccbbbbJJxj....", "prpp..gg......mf",
};

/* After 0F. Moves of control registers ignore their ModRM's mode, so it counts as a byte. */
static const char second_map[16][17] = {
	"mfmmxr.r..xrxmxx", "mmmmmmmmmmmmmmmm", "bbbbxxxxmmmmmmmm", "....rrx.ExExxxxx",
	"mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "BBBBmmm.mmxxmmmm",
	"CCCCCCCCCCCCCCCC", "mmmmmmmmmmmmmmmm", "...mBmxx..rmBmmm", "mmmmmmmmmmBmmmmm",
	"mmBmBBBm........", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm",
};

/**
 * struct reader - An instruction that is being decoded
 * @bytes: its code
 * @size: how many bytes may be read
 * @at: how many have been consumed. This passes @size if they run out.
 * @opcode: the latest prefix or opcode byte
 * @short_operand: it has the prefix 66
 * @short_address: it has the prefix 67
 * @wide: it has REX.W
 * @repeats: it has the prefix F2 or F3
 */
struct reader {
	const __u8 *bytes;
	unsigned int size;
	unsigned int at;
	__u8 opcode;
	bool short_operand;
	bool short_address;
	bool wide;
	bool repeats;
};

static __u8 next(struct reader *r)
{
	return r->at++ < r->size ? r->bytes[r->at - 1] : 0;
}

static char read_opcode(struct reader *r, const char map[16][17])
{
	r->opcode = next(r);
	return map[r->opcode >> 4][r->opcode & 0xf];
}

static char read_vector_opcode(struct reader *r)
{
	__u8 prefix = r->opcode, first = next(r);
	unsigned int map = prefix == 0xc5 ? 1 : first & (prefix == 0xc4 ? 0x1f : 0x7);
	char form;

	r->at += prefix == 0xc5 ? 0 : prefix == 0xc4 ? 1 : 2;
	form = read_opcode(r, second_map);
	if (map == 1 && (form == 'B' || r->opcode == 0x77))
		return form;
	return map == 3 ? 'B' : 'm';
}

static char read_form(struct reader *r)
{
	char form;

	while ((form = read_opcode(r, first_map)) == 'p') {
		r->short_operand |= r->opcode == 0x66;
		r->short_address |= r->opcode == 0x67;
		r->repeats |= r->opcode == 0xf2 || r->opcode == 0xf3;
		/* A REX counts only as the last prefix. */
		r->wide = (r->opcode & 0xf8) == 0x48;
	}
	if (form == 'V')
		return read_vector_opcode(r);
	if (form == 'E')
		form = read_opcode(r, second_map);
	if (form == 'E') {
		form = r->opcode == 0x38 ? 'm' : 'B';
		r->at++;
	}
	return form;
}

static __u8 read_modrm(struct reader *r)
{
	__u8 modrm = next(r), mode = modrm >> 6, base = modrm & 7;

	if (mode != 3 && base == 4)
		base = next(r) & 7;
	if (mode == 1)
		r->at += 1;
	else if (mode == 2 || (!mode && base == 5))
		r->at += 4;
	return modrm;
}

static bool is_indirect(const struct reader *r, __u8 modrm)
{
	unsigned int operation = modrm >> 3 & 7;

	if (r->opcode == 0xff)
		return operation >= 2 && operation <= 5;
	/* VMCALL, VMLAUNCH and VMRESUME; ERETS, ERETU and UIRET. */
	return (modrm >= 0xc1 && modrm <= 0xc3) || (r->repeats && (modrm == 0xca || modrm == 0xec));
}

static __s32 read_distance(struct reader *r, bool is_long)
{
	__u32 value = 0;

	if (!is_long)
		return (__s8)next(r);
	for (unsigned int shift = 0; shift < 32; shift += 8)
		value |= (__u32)next(r) << shift;
	return (__s32)value;
}

/* The bytes that end an instruction of @form, and that do not matter to its flow. */
static unsigned int immediate_size(const struct reader *r, char form, __u8 modrm)
{
	unsigned int operand = r->short_operand && !r->wide ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
	case 'i':
		return 1;
	case 'R':
		return 2;
	case 'e':
		return 3;
	case 'z':
	case 'Z':
		return operand;
	case 'v':
		return r->wide ? 8 : operand;
	case 'a':
		return r->short_address ? 4 : 8;
	case 'g':
		return modrm & 0x30 ? 0 : r->opcode & 1 ? operand : 1;
	default:
		return 0;
	}
}

bool ipt_x86_decode(struct ipt_x86_insn *insn, const __u8 *bytes, unsigned int size)
{
	struct reader r = { .bytes = bytes, .size = topa_min(size, IPT_X86_MAX_SIZE) };
	char form = read_form(&r);
	__u8 modrm = 0;

	*insn = (struct ipt_x86_insn){ .flow = IPT_X86_KNOWN };
	if (form == 'm' || form == 'B' || form == 'Z' || form == 'g' || form == 'f')
		modrm = read_modrm(&r);
	if (form == 'c' || form == 'C' || form == 'j' || form == 'J')
		insn->distance = read_distance(&r, form == 'C' || form == 'J');
	if (form == 'c' || form == 'C')
		insn->flow = IPT_X86_CONDITIONAL;
	if (form == 'r' || form == 'R' || form == 'i' || (form == 'f' && is_indirect(&r, modrm)))
		insn->flow = IPT_X86_INDIRECT;
	insn->size = r.at + immediate_size(&r, form, modrm);
	return form != 'x' && insn->size <= r.size;
}
