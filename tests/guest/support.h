/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the guest tests share. Each starts pinned to CPU. */
#ifndef IPT_SUPPORT_H
#define IPT_SUPPORT_H

#include <errno.h>
#include <fcntl.h>
#include <iptdev.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../check.h"

#define CPU 1
#define DEVICE "/dev/ipt1"
#define TRACING "/sys/kernel/debug/tracing/"
#define KIB 1024UL
#define MIB (1024 * KIB)
#define PAGE (4 * KIB)

#define OK(call) ((call) >= 0 ? (void)0 : FAIL("%s: %s", #call, iptdev_error()))

/* Waits until @condition holds. The runner's alarm fails a test for which it never does. */
#define AWAIT(condition)              \
	do {                          \
		while (!(condition))  \
			switch_out(); \
	} while (0)

/* support.c */
/* An ordinary member of the devices' group. */
void become_user(void);
void pin(pid_t pid, int cpu);
/* Only for a workload that paces itself. A test that waits for something uses AWAIT(). */
void sleep_ms(unsigned int ms);
/* Returns after the calling thread has left its CPU and come back. */
void switch_out(void);
void write_file(const char *path, const void *data, size_t size);
void write_text(const char *path, const char *text);
void read_text(const char *path, char *text, size_t room);
/* The number behind @label in a file. */
long number_in(const char *path, const char *label);
/* The number in the row @label and the column @cpu of /proc/interrupts. */
uint64_t interrupts_of(const char *label, int cpu);
/* Of CPU. */
void set_online(bool online);

struct ipt_caps caps_of(int cpu);
/* Whether this CPU has these IPT_CPU_ features; and the same, to skip the test if not. */
bool has(uint32_t features);
#define NEEDS(features) needs(features, "this CPU lacks " #features)
void needs(uint32_t features, const char *why);

/*
 * User mode, inside the workloads only, with an event ring. On a CPU without address ranges it is
 * all of user mode, so no other program may run on CPU.
 */
struct ipt_config filtered(uint64_t ring_size);
struct iptdev *open_session(int cpu, struct ipt_config config);
void wait_for_state(struct iptdev *session, uint32_t state);

/* A child that runs @work once it is released, and then exits. */
struct child {
	pid_t pid;
	int gate;
};

struct child spawn(void (*work)(void));
/* Opens a session on the child, and starts it. */
struct iptdev *follow_child(struct child child, uint32_t mode, struct ipt_config config);
void release(struct child child);
/* Waits until something holds the child. Returns whether the kernel says that a signal stopped it. */
bool await_sleep(struct child child);
/* The same for a hold by @session, which is lossless. */
bool await_hold(struct iptdev *session, struct child child);
/* Returns the wait status. */
int finish(struct child child);

/* emulator.c: docs/emulator.md has the numbers. */
enum { LATE_PMI = 1, MERGED_PMI = 2, LOST_PMI = 4, STOLEN_PMI = 8, FULL_REGION = 16 };
enum { CPU_OVERFLOW = 32, TOPA_ERROR = 64, SKL014 = 128 };
enum { FREQUENCY_CHANGE = 1 << 8, SLEEP = 1 << 9, DROPPED_MTC = 1 << 10, SLIPPED_TSC = 1 << 11 };
enum { PMI_AT_ACCESS = 1 << 12, REGISTER_LOSS = 1 << 13, SHORT_IP_AFTER_OVF = 1 << 14 };
enum { TSC_IN_EVENT = 1 << 15, ALL_FAULTS = (1 << 16) - 1 };
enum { MSR_LOG = 0x400000e2, MSR_SEED, MSR_ACCESSES_TO_PMI, MSR_VMX };
enum counter { BYTES, GP_FAULTS, OUTPUT_ERRORS, PMIS, MSR_ACCESSES, INJECTED };

/* Under tests/hw. A test is then skipped where it writes a register or asks the emulator. */
bool on_hardware(void);
/* False on a #GP. */
bool read_msr(uint32_t msr, uint64_t *value);
bool write_msr(uint32_t msr, uint64_t value);
bool write_msr_of(int cpu, uint32_t msr, uint64_t value);
uint64_t msr(uint32_t number);
uint64_t counter(enum counter which);
void set_faults(unsigned int faults);
/* Every other test fails if CPU raised a #GP or an operational error. */
void expect_hardware_errors(void);

/* trace.c */
struct trace {
	uint8_t *bytes;
	size_t size;
	/* With positions made offsets into bytes. */
	struct ipt_event *events;
	size_t event_count;
	/* Of the first byte. */
	uint64_t position;
	/* The size of the regions, if the driver pads them; else 0. */
	uint64_t padded_size;
	/* A snapshot lacks what came before it. */
	bool lacks_start;
};

void append(struct trace *trace, const void *bytes, size_t size);
void append_span(struct iptdev *session, struct trace *trace, struct iptdev_span span);
void take_events(struct iptdev *session, struct trace *trace);
/* Takes what is unread through the mapping. Returns false at the end. */
bool drain(struct iptdev *session, struct trace *trace);
void stop_and_drain(struct iptdev *session, struct trace *trace);
struct trace take_snapshot(struct iptdev *session);
void free_trace(struct trace *trace);
/* @cause 0 stands for any. */
size_t count_events(const struct trace *trace, unsigned int type, unsigned int cause);
bool is_psb(const uint8_t *bytes);
/* For the output of an enable. PAD and timing packets may come before the PSB. */
bool begins_with_psb(const uint8_t *bytes, size_t size);
/* The most bytes from one PSB to the next, at the shortest period. */
size_t longest_psb_block(void);

/* What the emulator says that CPU has written since begin_truth(). */
void begin_truth(void);
struct trace end_truth(void);
/*
 * Fails unless @trace is the truth, but for its gaps. Returns their number.
 * On hardware, only the gaps can be checked.
 */
size_t check_against_truth(const struct trace *trace);

/* What libipt finds, with this process's memory as the code. Any error fails. */
struct flow {
	uint64_t *addresses;
	size_t count;
	size_t overflows;
	/* The first few PTWRITEs. */
	struct {
		uint64_t address, value, size;
	} writes[4];
	size_t write_count;
};

struct flow decode(const void *bytes, size_t size, const struct ipt_config *config);
size_t visits(const struct flow *flow, const void *address);
size_t count_visits(const struct trace *trace, const void *address);

/* workloads.S */
extern const char workloads_start[], workloads_end[];
/* Calls mark() @count times, for 4 to 8 bytes of trace each. */
void produce(unsigned long count);
void mark(void);
void other_mark(void);
void stop_here(void);
/* Calls @function @count times. */
void call_often(unsigned long count, void (*function)(void));
/* Takes ten branches by the bits of @input, and passes ten_ones for each 1. */
void ten_branches(unsigned long input);
extern const char ten_test[], ten_ones[], ten_zeros[];
void store_byte(void *address);
/* Leaves the workloads by a direct jump, and returns from there. */
void jump_out(void);
/* PTWRITEs @value: whole from a register, its low half likewise, and whole from memory. */
void write_thrice(uint64_t value);
extern const char write_half[], write_from_memory[];

#endif
