/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The unit's part of QEMU's translator, which includes this file. A transfer is
 * recognised at its opcode and reported at the end of its block, where it can
 * no longer fault and its target is known.
 */
#ifndef PT_TRANSLATE_H
#define PT_TRANSLATE_H

#include "hooks.h"

#define OPCODE_INT3 0xcc
#define OPCODE_WRMSR 0x130

static int peek_modrm_reg(CPUX86State *env, DisasContext *s)
{
	int reg = (x86_ldub_code(env, s) >> 3) & 7;

	s->pc--;
	return reg;
}

/* QEMU writes the opcode 0F xx as 0x1xx. */
static enum pt_transfer pt_classify(CPUX86State *env, DisasContext *s, int opcode)
{
	static const enum pt_transfer group5[8] = {
		[2] = PT_CALL_INDIRECT,
		[3] = PT_FAR,
		[4] = PT_JUMP_INDIRECT,
		[5] = PT_FAR,
	};

	switch (opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		return PT_CONDITIONAL;
	case 0xe9:
	case 0xeb:
		return PT_JUMP;
	case 0xe8:
		return PT_CALL;
	case 0xc2:
	case 0xc3:
		return PT_RETURN;
	case 0x9a: /* CALL far */
	case 0xca: /* RET far */
	case 0xcb:
	case 0xcf: /* IRET */
	case 0xea: /* JMP far */
	case 0x105: /* SYSCALL */
	case 0x107: /* SYSRET */
	case 0x134: /* SYSENTER */
	case 0x135: /* SYSEXIT */
		return PT_FAR;
	case 0xff:
		return group5[peek_modrm_reg(env, s)];
	case 0x122:
		return peek_modrm_reg(env, s) == 3 ? PT_MOV_CR3 : PT_NONE;
	default:
		return PT_NONE;
	}
}

static void gen_pt_length(DisasContext *s)
{
	tcg_gen_st_i32(tcg_constant_i32(s->pc - s->pt_start), cpu_env,
		       offsetof(CPUX86State, pt_length));
}

static void gen_pt_opcode(CPUX86State *env, DisasContext *s, int opcode)
{
	TCGv from;

	s->pt_start = s->base.pc_next;
	/* The WRMSR that enables tracing runs from a plain block. */
	if (opcode == OPCODE_WRMSR)
		gen_pt_length(s);
	if (opcode == OPCODE_INT3 && CODE64(s) && !s->prefix) {
		gen_update_cc_op(s);
		gen_update_eip_cur(s);
		gen_helper_pt_transfer(cpu_env, tcg_constant_i32(PT_BREAKPOINT),
				       tcg_constant_i32(0));
	}
	if (!(s->flags & HF_PT_MASK))
		return;
	s->pt_kind = pt_classify(env, s, opcode);
	s->pt_taken = true;
	if (s->pt_kind == PT_NONE)
		return;
	from = eip_cur_tl(s);
	tcg_gen_st_tl(from, cpu_env, offsetof(CPUX86State, pt_from));
	tcg_temp_free(from);
}

static void gen_pt_transfer(DisasContext *s)
{
	if (s->pt_kind == PT_NONE)
		return;
	gen_pt_length(s);
	gen_helper_pt_transfer(cpu_env, tcg_constant_i32(s->pt_kind),
			       tcg_constant_i32(s->pt_taken));
}

#endif
