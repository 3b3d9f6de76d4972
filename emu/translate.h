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
#define OPCODE_MOV_FROM_CR 0x120
#define OPCODE_WRMSR 0x130
#define OPCODE_RDMSR 0x132
#define OPCODE_GROUP15 0x1ae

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

static void gen_pt_from(DisasContext *s)
{
	TCGv from = eip_cur_tl(s);

	tcg_gen_st_tl(from, cpu_env, offsetof(CPUX86State, pt_from));
	tcg_temp_free(from);
}

/* Any other use of the opcode, and a CPU without the instruction, get QEMU's #UD. */
static bool is_ptwrite(CPUX86State *env, DisasContext *s, int opcode)
{
	return opcode == OPCODE_GROUP15 && pt_has_ptwrite(env) &&
	       (s->prefix & (PREFIX_REPZ | PREFIX_DATA | PREFIX_LOCK)) == PREFIX_REPZ &&
	       peek_modrm_reg(env, s) == 4;
}

static void gen_ptwrite(CPUX86State *env, DisasContext *s)
{
	MemOp size = s->dflag == MO_64 ? MO_64 : MO_32;

	gen_ldst_modrm(env, s, x86_ldub_code(env, s), size, OR_TMP0, 0);
	if (!(s->flags & HF_PT_MASK))
		return;
	gen_pt_from(s);
	gen_helper_pt_write(cpu_env, s->T0, tcg_constant_i32(memop_size(size)));
	/* The helper reads the clock, so the block ends here. */
	s->base.is_jmp = DISAS_TOO_MANY;
}

static bool reads_cr4(CPUX86State *env, DisasContext *s, int opcode)
{
	return opcode == OPCODE_MOV_FROM_CR && CODE64(s) && !CPL(s) && !REX_R(s) &&
	       !(s->prefix & PREFIX_LOCK) && peek_modrm_reg(env, s) == 4;
}

/* QEMU has no VMX, and would not let its own CR4 keep that bit. */
static void gen_read_cr4(CPUX86State *env, DisasContext *s)
{
	TCGv_ptr unit = tcg_temp_new_ptr();

	tcg_gen_ld_ptr(unit, cpu_env, offsetof(CPUX86State, pt));
	tcg_gen_ld_tl(s->T1, unit, pt_vmxe_offset);
	tcg_gen_ld_tl(s->T0, cpu_env, offsetof(CPUX86State, cr[4]));
	tcg_gen_or_tl(s->T0, s->T0, s->T1);
	gen_op_mov_reg_v(s, MO_64, (x86_ldub_code(env, s) & 7) | REX_B(s), s->T0);
	tcg_temp_free_ptr(unit);
}

/* Return true if this has translated the whole instruction, which QEMU must then skip. */
static bool gen_pt_opcode(CPUX86State *env, DisasContext *s, int opcode)
{
	s->pt_start = s->base.pc_next;
	if (is_ptwrite(env, s, opcode)) {
		gen_ptwrite(env, s);
		return true;
	}
	if (reads_cr4(env, s, opcode)) {
		gen_read_cr4(env, s);
		return true;
	}
	/* An interrupt can come only between two blocks. */
	if (opcode == OPCODE_RDMSR)
		s->base.is_jmp = DISAS_TOO_MANY;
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
		return false;
	s->pt_kind = pt_classify(env, s, opcode);
	s->pt_taken = true;
	if (s->pt_kind != PT_NONE)
		gen_pt_from(s);
	return false;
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
