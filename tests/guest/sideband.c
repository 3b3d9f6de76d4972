// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/stat.h>

#include "sideband.h"

#define RET 0xc3

void make_code_file(mode_t mode)
{
	char code[PAGE];

	memset(code, RET, sizeof(code));
	unlink(CODE_FILE);
	write_file(CODE_FILE, code, sizeof(code));
	CHECK(!chmod(CODE_FILE, mode));
}

code_fn map_code(int fd, uintptr_t address)
{
	void *code = mmap((void *)address, PAGE, PROT_READ | PROT_EXEC,
			  MAP_PRIVATE | (address ? MAP_FIXED : 0), fd, 0);

	CHECK(code != MAP_FAILED);
	return (void (*)(void))code;
}

struct iptdev *watch(struct child child, struct ipt_config config, uint32_t wait_ms)
{
	struct ipt_sideband_config request = { .size = sizeof(request), .wait_ms = wait_ms };
	struct iptdev *session = open_session(CPU, config);

	OK(iptdev_follow(session, child.pid, 0));
	OK(iptdev_sideband_open(session, &request));
	return session;
}

struct record await_record(struct iptdev *session, unsigned int type)
{
	struct record record = { .fields.size = sizeof(record.fields) };

	for (;;) {
		int found = iptdev_sideband_next(session, &record.fields, record.text, PATH_MAX);

		OK(found);
		if (found && record.fields.type == type)
			return record;
		CHECK(record.fields.type != IPT_RECORD_LOST);
		if (!found)
			switch_out();
	}
}

void answer(struct iptdev *session, uint32_t flags, int slot, uint64_t offset, uint64_t length)
{
	struct ipt_sideband_answer reply = { .size = sizeof(reply), .flags = flags };

	reply.slots[slot].offset = offset;
	reply.slots[slot].length = length;
	OK(iptdev_sideband_answer(session, &reply));
}
