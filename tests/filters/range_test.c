// SPDX-License-Identifier: GPL-2.0 OR MIT
/* iptflow_find_range(), against the function pointers that the linker and the loader give. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iptflow.h>

#include "tests/check.h"

#define LIBRARY "build/tests/bin/libpick.so"

static void check_range(pid_t pid, const char *function, const char *file, void *expected)
{
	struct ipt_range range;

	context("%s", function);
	if (iptflow_find_range(pid, function, file, &range))
		FAIL("%s", iptflow_error());
	CHECK_EQ(range.first, (uintptr_t)expected);
	CHECK(range.last >= range.first && range.last - range.first < 0x10000);
	CHECK_EQ(range.type, IPT_RANGE_FILTER);
}

static void check_refusal(pid_t pid, const char *function, const char *file, int error,
			  const char *text)
{
	struct ipt_range range = {};

	context("%s", text);
	CHECK_EQ(iptflow_find_range(pid, function, file, &range), error);
	CHECK(strstr(iptflow_error(), text));
	CHECK(!range.first && !range.type);
}

static int implementation(void)
{
	return 1;
}

__attribute__((used)) static int (*choose_own(void))(void)
{
	return implementation;
}

int own_ifunc(void) __attribute__((ifunc("choose_own")));

TEST(range_of_a_function_of_the_caller)
{
	check_range(0, "add_test", NULL, add_test);
	check_range(0, "own_ifunc", NULL, implementation);
	check_refusal(0, "add_tests", NULL, -ENOENT, "candidates: add_test");
	check_refusal(0, "add_test", "libnone", -ENOENT, "no code of 'libnone'");
	check_refusal(0, "", NULL, -EINVAL, "empty");
	check_refusal(-1, "main", NULL, -ENOENT, "/proc/-1");
}

TEST(range_of_an_ifunc_of_libc_is_what_the_loader_chose)
{
	check_range(0, "strlen", "libc", dlsym(RTLD_DEFAULT, "strlen"));
	check_range(0, "memcpy", "libc.so.6", dlsym(RTLD_DEFAULT, "memcpy"));
	check_range(0, "memcpy@@GLIBC_2.14", "libc", dlvsym(RTLD_DEFAULT, "memcpy", "GLIBC_2.14"));
	check_range(0, "memcpy@GLIBC_2.2.5", "libc", dlvsym(RTLD_DEFAULT, "memcpy", "GLIBC_2.2.5"));
	check_refusal(0, "time", "libc", -ENOTSUP, "vdso");
	CHECK(wait(NULL) < 0);
}

TEST(range_is_that_of_the_other_process)
{
	int ends[2];
	void *chosen;
	pid_t child;

	CHECK(!pipe(ends));
	child = fork();
	if (!child) {
		chosen = dlsym(dlopen(LIBRARY, RTLD_NOW), "pick");
		if (write(ends[1], &chosen, sizeof(chosen)) > 0)
			sleep(60);
		_exit(0);
	}
	CHECK(read(ends[0], &chosen, sizeof(chosen)) > 0);
	check_range(child, "pick", "libpick", chosen);
	check_range(child, "chosen", LIBRARY, chosen);
	check_refusal(0, "pick", "libpick", -ENOENT, "no code of");
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

TEST(range_in_a_deleted_file_never_comes_from_another)
{
	char path[] = "/tmp/deleted.XXXXXX", decoy[64];
	int fd = mkstemp(path), result;
	struct ipt_range range;
	void *chosen;

	CHECK(sendfile(fd, open(LIBRARY, O_RDONLY), NULL, 1 << 20) > 0);
	chosen = dlsym(dlopen(path, RTLD_NOW), "pick");
	snprintf(decoy, sizeof(decoy), "%s (deleted)", path);
	CHECK(!unlink(path) && !symlink("/proc/self/exe", decoy));
	result = iptflow_find_range(0, "chosen", path, &range);
	unlink(decoy);
	/* Only a privileged caller can still open the file. */
	CHECK(result == -ESTALE || (!result && range.first == (uintptr_t)chosen));
	check_refusal(0, "pick", path, result ? -ESTALE : -ENOTSUP, result ? "opened" : "deleted");
}
