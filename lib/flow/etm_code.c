// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "etm_code.h"
#include "lib/base/array.h"

static int add_versions(struct ipt_etm_code *code, const struct ipt_program *program,
			const struct ipt_stretch *stretch)
{
	const struct iptflow_code *last = ipt_program_code(program, stretch->until);

	for (const struct iptflow_code *at = ipt_program_code(program, stretch->since); at <= last;
	     at++) {
		if (!IPT_APPEND(code->versions, code->count))
			return ipt_fail_memory();
		code->versions[code->count - 1] = (struct ipt_etm_version){ program, at };
	}
	return 0;
}

int ipt_etm_code_gather(struct ipt_etm_code *code, struct ipt_programs *programs, int pid,
			const struct ipt_stretch *stretch)
{
	const struct ipt_program *program = ipt_programs_at(programs, pid, stretch->since);
	const struct ipt_program *last = ipt_programs_at(programs, pid, stretch->until);
	int error = last ? 0 : ipt_fail_memory();

	*code = (struct ipt_etm_code){ .versions = code->versions };
	while (!error) {
		error = program ? add_versions(code, program, stretch) : ipt_fail_memory();
		if (error || program == last)
			break;
		program = ipt_programs_after(programs, pid, program);
	}
	return error;
}

void ipt_etm_code_choose(struct ipt_etm_code *code, uint64_t address)
{
	size_t first = code->count, size;
	const uint8_t *agreed = NULL;
	bool is_in_chosen = false;

	if (code->count == 1 || code->page == address / ETM_CODE_PAGE)
		return;
	code->page = address / ETM_CODE_PAGE;
	code->is_ambiguous = false;
	for (size_t n = 0; n < code->count; n++) {
		const struct ipt_image *image = &code->versions[n].code->image;
		struct ipt_visible visible;

		if (!ipt_image_find(image, address, &visible))
			continue;
		if (first == code->count) {
			first = n;
			agreed = ipt_image_bytes(image, address, &size);
		}
		code->is_ambiguous |= ipt_image_bytes(image, address, &size) != agreed;
		is_in_chosen |= n == code->chosen;
	}
	if (!is_in_chosen && first < code->count)
		code->chosen = first;
}
