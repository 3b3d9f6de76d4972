// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The kernel's fault injection, and what the driver must have given back. */
#include <stdio.h>

#include "stress.h"

#define DEBUG "/sys/kernel/debug/"
#define LIMIT "/sys/module/ipt/parameters/user_limit_mib"

bool allow_failing_allocations(void)
{
	static const char *const settings[] = {
		DEBUG "failslab/ignore-gfp-wait",	 DEBUG "failslab/verbose",
		DEBUG "fail_page_alloc/ignore-gfp-wait", DEBUG "fail_page_alloc/ignore-gfp-highmem",
		DEBUG "fail_page_alloc/min-order",	 DEBUG "fail_page_alloc/verbose",
	};

	if (access(settings[0], F_OK))
		return false;
	for (size_t n = 0; n < ARRAY_SIZE(settings); n++)
		write_text(settings[n], "0");
	return true;
}

int open_allocation_count(void)
{
	return open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC);
}

void fail_allocation(int handle, unsigned int nth)
{
	char text[16];
	int length = snprintf(text, sizeof(text), "%u", nth);

	CHECK_EQ(pwrite(handle, text, length, 0), length);
}

unsigned int allocations_to_go(int handle)
{
	char text[16] = "";
	ssize_t length = pread(handle, text, sizeof(text) - 1, 0);

	/* After another thread's fork, the copy of @text's page can be the one that fails. */
	if (length < 0 && errno == EFAULT)
		return 1;
	CHECK(length > 0);
	fail_allocation(handle, 0);
	return strtoul(text, NULL, 10);
}

static void take_the_whole_limit(void)
{
	struct ipt_config config = filtered(MIB);

	config.event_count = 0;
	become_user();
	open_session(CPU, config);
}

void check_nothing_is_left(void)
{
	FILE *mappings = fopen("/proc/vmallocinfo", "re");
	char text[256];
	struct child user;
	int status;

	read_text("/sys/module/ipt/refcnt", text, sizeof(text));
	CHECK_STR(text, "0\n");
	CHECK(mappings);
	while (fgets(text, sizeof(text), mappings))
		if (strstr(text, "[ipt]") && strstr(text, " vmap"))
			FAIL("still mapped: %s", text);
	fclose(mappings);

	read_text(LIMIT, text, sizeof(text));
	write_text(LIMIT, "1");
	user = spawn(take_the_whole_limit);
	release(user);
	status = finish(user);
	write_text(LIMIT, text);
	CHECK_EQ(status, 0);
}
