// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The registers of CPU, and the emulator's own among them. */
#include <glob.h>
#include <stdio.h>

#include "support.h"

#define FIRST_EMULATOR_MSR 0x40000000
#define MSR_FAULTS 0x400000e1
#define MSR_COUNTER0 0x400000e8

static int msr_fd;
static uint64_t hardware_errors;
static bool expects_errors;

bool on_hardware(void)
{
	return getenv("IPT_HARDWARE");
}

bool read_msr(uint32_t number, uint64_t *value)
{
	if (on_hardware() && number >= FIRST_EMULATOR_MSR)
		skip_test("it needs the emulator");
	if (on_hardware() && msr_fd < 0)
		skip_test("it reads registers, which needs modprobe msr");
	return pread(msr_fd, value, sizeof(*value), number) == sizeof(*value);
}

bool write_msr(uint32_t number, uint64_t value)
{
	if (on_hardware())
		skip_test("it needs the emulator");
	return pwrite(msr_fd, &value, sizeof(value), number) == sizeof(value);
}

bool write_msr_of(int cpu, uint32_t number, uint64_t value)
{
	int own = msr_fd;
	char path[32];
	bool done;

	snprintf(path, sizeof(path), "/dev/cpu/%d/msr", cpu);
	msr_fd = open(path, O_RDWR | O_CLOEXEC);
	done = write_msr(number, value);
	close(msr_fd);
	msr_fd = own;
	return done;
}

uint64_t msr(uint32_t number)
{
	uint64_t value;

	CHECK(read_msr(number, &value));
	return value;
}

uint64_t counter(enum counter which)
{
	return msr(MSR_COUNTER0 + which);
}

void set_faults(unsigned int faults)
{
	CHECK((on_hardware() && !faults) || write_msr(MSR_FAULTS, faults));
}

void expect_hardware_errors(void)
{
	expects_errors = true;
}

void begin_truth(void)
{
	CHECK(on_hardware() || write_msr(MSR_LOG, 1));
}

struct trace end_truth(void)
{
	struct trace truth = {};
	char chunk[64 * KIB];
	ssize_t size;
	int fd;

	CHECK(write_msr(MSR_LOG, 0));
	snprintf(chunk, sizeof(chunk), "%s/cpu%d.pt", getenv("IPT_OUT"), CPU);
	fd = open(chunk, O_RDONLY | O_CLOEXEC);
	CHECK(fd >= 0);
	while ((size = read(fd, chunk, sizeof(chunk))) > 0)
		append(&truth, chunk, size);
	close(fd);
	return truth;
}

/* The guest's only other programs that run during a test are those that pass its output on. */
static void keep_relays_off_cpu(void)
{
	glob_t found;

	CHECK(!glob("/proc/[0-9]*/exe", 0, NULL, &found));
	for (size_t n = 0; n < found.gl_pathc; n++) {
		char program[64] = "";

		if (readlink(found.gl_pathv[n], program, sizeof(program) - 1) > 0 &&
		    !strcmp(program, "/run/vm/busybox"))
			pin((pid_t)strtol(found.gl_pathv[n] + strlen("/proc/"), NULL, 10), 0);
	}
	globfree(&found);
}

static void reset_emulator(void)
{
	write_msr_of(0, MSR_LOG, 0);
	msr_fd = open("/dev/cpu/1/msr", O_RDWR | O_CLOEXEC);
	write_msr(MSR_LOG, 0);
	set_faults(0);
	write_msr(MSR_ACCESSES_TO_PMI, 0);
	pin(0, CPU);
	if (!has(IPT_CPU_RANGES))
		keep_relays_off_cpu();
	hardware_errors = counter(GP_FAULTS) + counter(OUTPUT_ERRORS);
}

static void check_for_hardware_errors(void)
{
	set_faults(0);
	if (!expects_errors)
		CHECK_EQ(counter(GP_FAULTS) + counter(OUTPUT_ERRORS), hardware_errors);
}

static void prepare_hardware(void)
{
	msr_fd = open("/dev/cpu/1/msr", O_RDONLY | O_CLOEXEC);
	pin(0, CPU);
}

static __attribute__((constructor)) void surround_tests(void)
{
	before_test = on_hardware() ? prepare_hardware : reset_emulator;
	after_test = on_hardware() ? NULL : check_for_hardware_errors;
}
