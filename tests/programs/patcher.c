// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: patcher SWITCHER.KO
 *
 * Changes the kernel's code: loads and unloads a module, flips a static key of the scheduler, and
 * runs a new BPF program 25 times.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sched.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static long must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void set_schedstats(const char *value)
{
	int fd = (int)must(open("/proc/sys/kernel/sched_schedstats", O_WRONLY), "schedstats");

	must(write(fd, value, 1), "schedstats");
	close(fd);
	sched_yield();
}

static void run_bpf(void)
{
	static const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 7 },
						{ .code = BPF_JMP | BPF_EXIT } };
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				       .insn_cnt = 2,
				       .prog_name = "seven" };
	static union bpf_attr run;
	static char packet[64];

	load.insns = (uintptr_t)code;
	load.license = (uintptr_t) "GPL";
	run.test.prog_fd = must(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load)), "BPF");
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 25;
	must(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)), "running BPF");
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: patcher SWITCHER.KO");
	must(syscall(SYS_finit_module, must(open(argv[1], O_RDONLY), argv[1]), "", 0), argv[1]);
	set_schedstats("1");
	set_schedstats("0");
	run_bpf();
	/* This waits for the recorder, which so sees the module and the program before they go. */
	if (mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
		err(1, "mmap");
	must(syscall(SYS_delete_module, "switcher", 0), "unloading");
	return 0;
}
