// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <Zydis/Zydis.h>
#include <errno.h>
#include <string.h>

#include "insn.h"
#include "topa/types.h"

#define LONGEST_INSN ZYDIS_MAX_INSTRUCTION_LENGTH

/* APX's REX2 prefix is this byte and one more: the opcode map, register bits, and REX's bits. */
#define REX2 0xd5
#define REX2_MAP_0F 0x80
#define REX2_REX_BITS 0x0f
#define REX 0x40
#define JMPABS_OPCODE 0xa1
#define JMPABS_SIZE 11

/* A MOV has two operands in its ModRM byte: the register "reg", and "rm", which can be memory. */
#define MOV_TO_RM_OPCODE 0x89
#define MOV_TO_REG_OPCODE 0x8b
enum { MOD_OFFSET_8 = 1, MOD_OFFSET_32, MOD_REGISTER };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { STACK_POINTER = 4, FRAME_POINTER = 5, IN_MEMORY = 16 };

static void init_decoder(ZydisDecoder *decoder, enum ipt_mode mode)
{
	static const ZydisMachineMode machines[] = {
		[MODE_16] = ZYDIS_MACHINE_MODE_LONG_COMPAT_16,
		[MODE_32] = ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
		[MODE_64] = ZYDIS_MACHINE_MODE_LONG_64,
	};

	ZydisDecoderInit(decoder, machines[mode],
			 mode == MODE_64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
}

static int disassemble(ZydisDecodedInstruction *decoded, const uint8_t *bytes, size_t size,
		       enum ipt_mode mode)
{
	ZydisDecoder decoder;
	ZyanStatus status;

	init_decoder(&decoder, mode);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	status = ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, decoded);
	if (ZYAN_SUCCESS(status))
		return 0;
	return status == ZYDIS_STATUS_NO_MORE_DATA ? -ENODATA : -EILSEQ;
}

/* FRED's ERETS and ERETU are CLAC with a repeat prefix, which Zydis 4.0 may pass over. */
static bool is_event_return(const ZydisDecodedInstruction *decoded)
{
	for (unsigned int n = 0; n < decoded->raw.prefix_count; n++)
		if ((decoded->raw.prefixes[n].value & 0xfe) == 0xf2)
			return true;
	return false;
}

static enum iptflow_branch branch_of(const ZydisDecodedInstruction *decoded)
{
	/* Opcode FF has its near and its far forms at even and at odd values of this field. */
	bool is_far = decoded->opcode == 0xff ? decoded->raw.modrm.reg & 1 :
						decoded->opcode == 0x9a || decoded->opcode == 0xea;
	bool is_direct = decoded->raw.imm[0].is_relative;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		if (is_far)
			return IPTFLOW_FAR_JUMP;
		return is_direct ? IPTFLOW_JUMP : IPTFLOW_JUMP_INDIRECT;
	case ZYDIS_MNEMONIC_CALL:
		if (is_far)
			return IPTFLOW_FAR_CALL;
		return is_direct ? IPTFLOW_CALL : IPTFLOW_CALL_INDIRECT;
	case ZYDIS_MNEMONIC_RET:
		return decoded->opcode >= 0xca ? IPTFLOW_FAR_RETURN : IPTFLOW_RETURN;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
		return IPTFLOW_FAR_CALL;
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_UIRET:
		return IPTFLOW_FAR_RETURN;
	case ZYDIS_MNEMONIC_CLAC:
		return is_event_return(decoded) ? IPTFLOW_FAR_RETURN : IPTFLOW_NO_BRANCH;
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return IPTFLOW_FAR_JUMP;
	/* XBEGIN names its fallback, but only an abort goes there, with a FUP and a TIP. */
	case ZYDIS_MNEMONIC_XBEGIN:
		return IPTFLOW_NO_BRANCH;
	default:
		return is_direct ? IPTFLOW_CONDITIONAL : IPTFLOW_NO_BRANCH;
	}
}

static enum ipt_insn_role role_of(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
		if (decoded->opcode_map == ZYDIS_OPCODE_MAP_0F && decoded->opcode == 0x22 &&
		    decoded->raw.modrm.reg == 3 && !decoded->raw.rex.R)
			return ROLE_MOV_CR3;
		return ROLE_NONE;
	case ZYDIS_MNEMONIC_VMPTRLD:
		return ROLE_VMPTRLD;
	case ZYDIS_MNEMONIC_PTWRITE:
		return ROLE_PTWRITE;
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return ROLE_VM_ENTRY;
	default:
		return ROLE_NONE;
	}
}

static unsigned int head_size_of(const ZydisDecodedInstruction *decoded)
{
	/* In 3DNow! the opcode comes last. And whether a call is one depends on its offset. */
	if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW ||
	    (decoded->raw.imm[0].is_relative && !decoded->raw.imm[0].value.s))
		return 0;
	if (decoded->raw.disp.size)
		return decoded->raw.disp.offset;
	return decoded->raw.imm[0].size ? decoded->raw.imm[0].offset : decoded->length;
}

static void classify(struct ipt_insn *insn, const ZydisDecodedInstruction *decoded,
		     uint64_t address, enum ipt_mode mode)
{
	*insn = (struct ipt_insn){
		.size = decoded->length,
		.branch = branch_of(decoded),
		.role = role_of(decoded),
		.head_size = head_size_of(decoded),
		.offset_size = decoded->raw.imm[0].is_relative ? decoded->raw.imm[0].size / 8 : 0,
	};
	ipt_insn_aim(insn, address, insn->offset_size ? decoded->raw.imm[0].value.s : 0, mode);
}

static size_t count_legacy_prefixes(const uint8_t *bytes, size_t size)
{
	static const uint8_t prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
					    0x66, 0x67, 0xf0, 0xf2, 0xf3 };
	size_t count = 0;

	while (count < size && memchr(prefixes, bytes[count], sizeof(prefixes)))
		count++;
	return count;
}

/* REX2 may not come before a prefix, an escape, a relative branch, or some rows of opcodes. */
static bool takes_rex2(uint8_t opcode, bool is_map_0f)
{
	static const uint8_t escapes[] = { 0x0f, 0x62, 0xc4, 0xc5, 0x8f, REX2 };
	unsigned int row = opcode >> 4;

	if (is_map_0f)
		return row != 0x3 && row != 0x8;
	return row != 0x4 && row != 0x7 && row != 0xa && row != 0xe &&
	       !count_legacy_prefixes(&opcode, 1) &&
	       (opcode == 0x8f || !memchr(escapes, opcode, sizeof(escapes)));
}

/*
 * Zydis 4.0 is older than APX. A REX2 prefix only names more registers, so the instruction has
 * the operands and the meaning that it would have after a REX prefix and the map's escape.
 */
static int decode_rex2(struct ipt_insn *insn, const uint8_t *bytes, size_t size, uint64_t address)
{
	size_t at = count_legacy_prefixes(bytes, size), saved;
	ZydisDecodedInstruction decoded;
	uint8_t older[LONGEST_INSN];
	bool is_map_0f;
	int error;

	if (at == size || bytes[at] != REX2)
		return -EILSEQ;
	if (at + 2 >= size)
		return -ENODATA;
	is_map_0f = bytes[at + 1] & REX2_MAP_0F;
	/* JMPABS holds its target, and yet the CPU reports it with a TIP. */
	if (!is_map_0f && bytes[at + 2] == JMPABS_OPCODE && !(bytes[at + 1] & REX_W)) {
		*insn = (struct ipt_insn){ .size = at + JMPABS_SIZE,
					   .branch = IPTFLOW_JUMP_INDIRECT };
		return insn->size <= size ? 0 : -ENODATA;
	}
	if (!takes_rex2(bytes[at + 2], is_map_0f))
		return -EILSEQ;
	saved = !is_map_0f;
	memcpy(older, bytes, at);
	older[at] = REX | (bytes[at + 1] & REX2_REX_BITS);
	older[at + 1] = 0x0f;
	memcpy(older + at + 2 - saved, bytes + at + 2, size - at - 2);
	error = disassemble(&decoded, older, size - saved, MODE_64);
	if (error)
		return error;
	decoded.length += saved;
	classify(insn, &decoded, address, MODE_64);
	insn->head_size = 0;
	return 0;
}

/* These are for a Zydis that refuses the prefix on CLAC. */
static int decode_event_return(struct ipt_insn *insn, const uint8_t *bytes, size_t size)
{
	if (size < 4 || (bytes[0] & 0xfe) != 0xf2 || memcmp(bytes + 1, "\x0f\x01\xca", 3) != 0)
		return -EILSEQ;
	*insn = (struct ipt_insn){ .size = 4, .branch = IPTFLOW_FAR_RETURN };
	return 0;
}

int ipt_insn_decode(struct ipt_insn *insn, const uint8_t *bytes, size_t size, uint64_t address,
		    enum ipt_mode mode)
{
	ZydisDecodedInstruction decoded;
	int error;

	size = topa_min(size, LONGEST_INSN);
	error = disassemble(&decoded, bytes, size, mode);
	if (!error)
		classify(insn, &decoded, address, mode);
	if (error != -EILSEQ || mode != MODE_64)
		return error;
	return decode_event_return(insn, bytes, size) ? decode_rex2(insn, bytes, size, address) : 0;
}

int ipt_insn_at(struct ipt_insn *insn, const struct ipt_image *image, uint64_t address,
		enum ipt_mode mode)
{
	uint8_t joined[LONGEST_INSN];
	size_t size = ipt_image_copy(image, address, joined, sizeof(joined));

	return size ? ipt_insn_decode(insn, joined, size, address, mode) : -ENODATA;
}

bool ipt_insn_is_stop(const struct ipt_image *image, uint64_t address, enum ipt_mode mode)
{
	ZydisDecodedInstruction decoded;
	uint8_t bytes[LONGEST_INSN];
	size_t size = ipt_image_copy(image, address, bytes, sizeof(bytes));

	return !disassemble(&decoded, bytes, size, mode) &&
	       (decoded.mnemonic == ZYDIS_MNEMONIC_HLT || decoded.mnemonic == ZYDIS_MNEMONIC_UD0 ||
		decoded.mnemonic == ZYDIS_MNEMONIC_UD1 || decoded.mnemonic == ZYDIS_MNEMONIC_UD2);
}

/* Whether the operand that begins at the byte @modrm lies under the frame pointer. */
static bool is_local_variable(const uint8_t *modrm, size_t size, unsigned int rex)
{
	unsigned int mod = *modrm >> 6;
	size_t sign_at = mod == MOD_OFFSET_8 ? 1 : 4;

	return (mod == MOD_OFFSET_8 || mod == MOD_OFFSET_32) && (*modrm & 7) == FRAME_POINTER &&
	       !(rex & REX_B) && sign_at < size && modrm[sign_at] & 0x80;
}

/* This is asked of many bytes that begin no instruction, so it does without Zydis. */
bool ipt_insn_is_stack_load(const uint8_t *bytes, size_t size, enum ipt_mode mode)
{
	size_t at = mode == MODE_64;
	unsigned int rex, reg, rm;

	if (size < at + 2 || (bytes[at] != MOV_TO_RM_OPCODE && bytes[at] != MOV_TO_REG_OPCODE))
		return false;
	rex = at ? bytes[0] : REX | REX_W;
	if ((rex & ~(REX_R | REX_X | REX_B)) != (REX | REX_W))
		return false;
	reg = (rex & REX_R ? 8 : 0) + (bytes[at + 1] >> 3 & 7);
	rm = bytes[at + 1] >> 6 == MOD_REGISTER ? (rex & REX_B ? 8 : 0) + (bytes[at + 1] & 7) :
						  IN_MEMORY;
	if (bytes[at] == MOV_TO_RM_OPCODE)
		return rm == STACK_POINTER && reg != FRAME_POINTER;
	return reg == STACK_POINTER && rm != FRAME_POINTER &&
	       !is_local_variable(bytes + at + 1, size - at - 1, rex);
}

bool ipt_insn_format(char *text, size_t room, const struct ipt_image *image, uint64_t address,
		     enum ipt_mode mode)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	uint8_t bytes[LONGEST_INSN];
	size_t size = ipt_image_copy(image, address, bytes, sizeof(bytes));
	ZydisFormatter formatter;
	ZydisDecoder decoder;

	init_decoder(&decoder, mode);
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
				  ZYDIS_PADDING_DISABLED);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded, operands)) &&
	       !is_event_return(&decoded) &&
	       ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
							    decoded.operand_count_visible, text,
							    room, address, NULL));
}
