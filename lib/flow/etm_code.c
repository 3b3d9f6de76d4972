// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "etm_code.h"
#include "lib/base/array.h"

int ipt_etm_code_begin(struct ipt_etm_code *code, struct ipt_programs *programs, int pid,
		       const struct ipt_stretch *stretch)
{
	const struct ipt_program *first = ipt_programs_at(programs, pid, stretch->since);
	const struct ipt_program *last = ipt_programs_at(programs, pid, stretch->until);

	if (!first || !last)
		return ipt_fail_memory();
	code->programs = programs;
	code->pid = pid;
	code->stretch = stretch;
	code->chosen = (struct ipt_etm_version){ first, ipt_program_code(first, stretch->since) };
	code->has_one_version = code->chosen.code == ipt_program_code(last, stretch->until);
	code->is_ambiguous = false;
	return 0;
}

static void judge_program(struct ipt_etm_verdict *verdict, const struct ipt_program *program,
			  uint64_t address)
{
	const struct iptflow_code *code = ipt_program_code(program, verdict->stretch->since);
	const struct iptflow_code *last = ipt_program_code(program, verdict->stretch->until);
	struct ipt_visible visible;
	size_t size;

	for (; code <= last && !verdict->is_ambiguous; code++) {
		if (!ipt_image_find(&code->image, address, &visible))
			continue;
		if (!verdict->oldest.code)
			verdict->oldest = (struct ipt_etm_version){ program, code };
		verdict->is_ambiguous =
			ipt_image_bytes(&code->image, address, &size) !=
			ipt_image_bytes(&verdict->oldest.code->image, address, &size);
	}
}

static int judge(const struct ipt_etm_code *code, struct ipt_etm_verdict *verdict, uint64_t address)
{
	const struct ipt_program *program =
		ipt_programs_at(code->programs, code->pid, code->stretch->since);
	const struct ipt_program *last =
		ipt_programs_at(code->programs, code->pid, code->stretch->until);

	*verdict = (struct ipt_etm_verdict){ .stretch = code->stretch,
					     .pid = code->pid,
					     .page = address / ETM_CODE_PAGE };
	for (; program; program = ipt_programs_after(code->programs, code->pid, program)) {
		judge_program(verdict, program, address);
		if (program == last)
			return 0;
	}
	return ipt_fail_memory();
}

int ipt_etm_code_choose(struct ipt_etm_code *code, uint64_t address)
{
	uint64_t page = address / ETM_CODE_PAGE;
	struct ipt_etm_verdict *verdict = &code->verdicts[(page + code->pid) % ETM_CODE_VERDICTS];
	struct ipt_visible visible;

	if (code->has_one_version)
		return 0;
	if ((verdict->stretch != code->stretch || verdict->pid != code->pid ||
	     verdict->page != page) &&
	    judge(code, verdict, address))
		return -ENOMEM;
	code->is_ambiguous = verdict->is_ambiguous;
	if (verdict->oldest.code && !ipt_image_find(&code->chosen.code->image, address, &visible))
		code->chosen = verdict->oldest;
	return 0;
}
