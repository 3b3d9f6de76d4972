// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The crash log's instruction decoder, judged by Zydis for lengths and by libipt for flow. */
#include <Zydis/Zydis.h>
#include <intel-pt.h>

#include "driver/panic/insn.h"
#include "../check.h"

#define ADDRESS 0x100000000

static uint8_t code[IPT_X86_MAX_SIZE];

static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t ip,
		     void *unused)
{
	if (ip != ADDRESS)
		return -pte_nomap;
	memcpy(buffer, code, sizeof(code));
	return sizeof(code);
}

static enum pt_insn_class class_by_libipt(void)
{
	static uint8_t trace[] = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
				 "\x99\x01\x7d\x00\x00\x00\x00\x01\x00\x02\x23\x06";
	struct pt_config config = { .size = sizeof(config), trace, trace + sizeof(trace) - 1 };
	static struct pt_insn_decoder *decoder;
	struct pt_insn insn = {};
	struct pt_event event;
	int status;

	if (!decoder) {
		decoder = pt_insn_alloc_decoder(&config);
		pt_image_set_callback(pt_insn_get_image(decoder), read_code, NULL);
	}
	status = pt_insn_sync_set(decoder, 0);
	while (status >= 0 && (status & pts_event_pending))
		status = pt_insn_event(decoder, &event, sizeof(event));
	CHECK(status >= 0);
	pt_insn_next(decoder, &insn, sizeof(insn));
	return insn.iclass;
}

static bool is_intels(const ZydisDecodedInstruction *insn)
{
	return insn->encoding != ZYDIS_INSTRUCTION_ENCODING_3DNOW &&
	       insn->encoding != ZYDIS_INSTRUCTION_ENCODING_XOP &&
	       insn->encoding != ZYDIS_INSTRUCTION_ENCODING_MVEX &&
	       insn->meta.isa_ext != ZYDIS_ISA_EXT_SSE4A &&
	       insn->meta.isa_ext != ZYDIS_ISA_EXT_AMD3DNOW &&
	       insn->meta.isa_ext != ZYDIS_ISA_EXT_PADLOCK &&
	       (insn->meta.isa_ext < ZYDIS_ISA_EXT_KNC || insn->meta.isa_ext > ZYDIS_ISA_EXT_KNCV);
}

static void check_flow(const struct ipt_x86_insn *ours, const ZydisDecodedInstruction *theirs)
{
	enum pt_insn_class class = class_by_libipt();
	bool is_direct = theirs->raw.imm[0].is_relative;

	/* It faults, which libipt leaves to the trace to say. */
	if (theirs->mnemonic == ZYDIS_MNEMONIC_UD2 || theirs->mnemonic == ZYDIS_MNEMONIC_RSM)
		class = ptic_far_jump;
	/* Some of the newer instructions are unknown to libipt, and none is a branch. */
	if (class == ptic_other || class == ptic_ptwrite || class == ptic_error) {
		CHECK(ours->flow == IPT_X86_KNOWN && !ours->distance);
		return;
	}
	CHECK_EQ(ours->flow, class == ptic_cond_jump ? IPT_X86_CONDITIONAL :
			     is_direct		     ? IPT_X86_KNOWN :
						       IPT_X86_INDIRECT);
	CHECK_EQ(ours->distance, is_direct ? theirs->raw.imm[0].value.s : 0);
}

static void make_up_code(void)
{
	static const char *const prefixes[] = { "",	"",	"\x66", "\x67",	    "\xf3",
						"\xf2", "\x48", "\x41", "\x66\x48", "\x48\x66" };
	static const char *const escapes[] = { "",	   "",	       "\x0f",	   "\x0f",
					       "\x0f\x38", "\x0f\x3a", "\x0f\x01", "\xc5",
					       "\xc4\xe1", "\xc4\xe2", "\xc4\xe3", "\x62\xf1",
					       "\x62\xf2", "\x62\xf3" };
	const char *const parts[2] = { prefixes[random_below(ARRAY_SIZE(prefixes))],
				       escapes[random_below(ARRAY_SIZE(escapes))] };
	size_t at = 0;

	for (size_t n = 0; n < 2; n++)
		for (const char *byte = parts[n]; *byte; byte++)
			code[at++] = *byte;
	while (at < sizeof(code))
		code[at++] = random_below(256);
}

TEST(instructions_have_the_length_and_flow_that_other_decoders_give)
{
	uint64_t valid = 0;
	ZydisDecoder zydis;

	ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	while (valid < scaled(100000, 5000000)) {
		ZydisDecodedInstruction theirs;
		struct ipt_x86_insn ours;
		uint64_t first;
		bool decodes;

		make_up_code();
		decodes = ipt_x86_decode(&ours, code, sizeof(code));
		if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&zydis, NULL, code, sizeof(code),
							      &theirs)) ||
		    !is_intels(&theirs))
			continue;
		valid++;
		memcpy(&first, code, sizeof(first));
		context("%016lx, %s", __builtin_bswap64(first),
			ZydisMnemonicGetString(theirs.mnemonic));
		CHECK(decodes);
		CHECK_EQ(ours.size, theirs.length);
		check_flow(&ours, &theirs);
		CHECK(!ipt_x86_decode(&ours, code, theirs.length - 1));
	}
}
