/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One CPU's PT unit, and what its parts call in each other. Only that CPU's
 * thread touches it.
 */
#ifndef PT_UNIT_H
#define PT_UNIT_H

#include "hooks.h"
#include "qemu/bitops.h"
#include "qemu/notify.h"

#define CTL_TRACE_EN BIT_ULL(0)
#define CTL_CYC_EN BIT_ULL(1)
#define CTL_OS BIT_ULL(2)
#define CTL_USER BIT_ULL(3)
#define CTL_POWER_EVENTS BIT_ULL(4)
#define CTL_FUP_ON_PTW BIT_ULL(5)
#define CTL_CR3_FILTER BIT_ULL(7)
#define CTL_TOPA BIT_ULL(8)
#define CTL_MTC_EN BIT_ULL(9)
#define CTL_TSC_EN BIT_ULL(10)
#define CTL_DIS_RETC BIT_ULL(11)
#define CTL_PTW_EN BIT_ULL(12)
#define CTL_BRANCH_EN BIT_ULL(13)
#define CTL_EVENT_EN BIT_ULL(31)
#define CTL_DIS_TNT BIT_ULL(55)
#define CTL_PRESERVE BIT_ULL(56)
#define CTL_MTC_FREQ(ctl) extract64(ctl, 14, 4)
#define CTL_CYC_THRESH(ctl) extract64(ctl, 19, 4)
#define CTL_PSB_FREQ(ctl) extract64(ctl, 24, 4)
#define CTL_ADDR_CFG(ctl, n) extract64(ctl, 32 + 4 * (n), 4)

#define RANGE_FILTER 1
#define RANGE_STOP 2
#define MAX_RANGES 4

#define STATUS_FILTER_EN BIT_ULL(0)
#define STATUS_CONTEXT_EN BIT_ULL(1)
#define STATUS_TRIGGER_EN BIT_ULL(2)
#define STATUS_ERROR BIT_ULL(4)
#define STATUS_STOPPED BIT_ULL(5)
#define STATUS_PEND_PSB BIT_ULL(6)
#define STATUS_PEND_PMI BIT_ULL(7)
#define STATUS_BYTE_COUNT MAKE_64BIT_MASK(32, 17)

/* CPUID.(EAX=14H,ECX=0):EBX and ECX */
#define HAS_CR3_FILTER BIT(0)
#define HAS_PSB_CYC BIT(1)
#define HAS_IP_FILTER BIT(2)
#define HAS_MTC BIT(3)
#define HAS_PTWRITE BIT(4)
#define HAS_POWER_EVENTS BIT(5)
#define HAS_PRESERVATION BIT(6)
#define HAS_EVENT_TRACE BIT(7)
#define HAS_DIS_TNT BIT(8)
#define HAS_TOPA BIT(0)
#define HAS_MANY_ENTRIES BIT(1)
#define HAS_SINGLE_RANGE BIT(2)

/* IA32_VMX_MISC: tracing goes on in VMX operation. */
#define VMX_MISC_PT BIT(14)

struct pt_profile {
	const char *name;
	uint32_t signature;
	uint32_t last_leaf;
	uint32_t core_type;
	/* The other kind of core in a hybrid. */
	const struct pt_profile *odd_cpus;
	/* 0 if CPUID does not offer VMX. */
	uint32_t vmx_misc;
	bool has_bdm70;
	bool tells_crystal;
	bool has_pt;
	uint32_t features;
	uint32_t outputs;
	uint32_t ranges;
	uint32_t mtc_freqs;
	uint32_t cyc_thresholds;
	uint32_t psb_freqs;
	/* TSC = crystal * tsc_numerator / tsc_denominator */
	uint32_t crystal_hz;
	uint32_t tsc_numerator;
	uint32_t tsc_denominator;
	/* Multiples of the 100 MHz bus clock. */
	uint32_t base_ratio;
	uint32_t core_ratio;
};

/* The order gives the bits of the faults register: append only. */
enum pt_fault {
	FAULT_LATE_PMI,
	FAULT_MERGED_PMI,
	FAULT_LOST_PMI,
	FAULT_STOLEN_PMI,
	FAULT_FULL_REGION,
	FAULT_OVERFLOW,
	FAULT_TOPA_ERROR,
	FAULT_SKL014,
	FAULT_FREQUENCY_CHANGE,
	FAULT_SLEEP,
	FAULT_DROPPED_MTC,
	FAULT_SLIPPED_TSC,
	FAULT_PMI_AT_ACCESS,
	FAULT_REGISTER_LOSS,
	FAULT_SHORT_IP_AFTER_OVF,
	FAULT_TSC_IN_EVENT,
	FAULT_COUNT,
};

/* The order gives the counter registers: append only. */
enum pt_counter {
	COUNT_BYTES,
	COUNT_GP,
	COUNT_ERRORS,
	COUNT_PMIS,
	COUNT_MSR_ACCESSES,
	COUNT_FAULTS,
	COUNTER_COUNT,
};

enum pt_access {
	ACCESS_NOT_OURS,
	ACCESS_DONE,
	ACCESS_GP,
};

/* What RDMSR returns. While TraceEn is set, these keep their old values. */
struct pt_registers {
	uint64_t ctl;
	uint64_t status;
	uint64_t output_base;
	uint64_t output_mask;
	uint64_t cr3_match;
	uint64_t range[MAX_RANGES][2];
};

struct pt_output {
	/* Bytes that have not left the CPU. */
	uint8_t held[512];
	unsigned int held_count;
	/* The ToPA entries as they were at enable; the last leads to @loop. */
	GArray *entries;
	unsigned int loop;
	unsigned int current;
	uint64_t offset;
	/* Nothing more reaches memory: a STOP entry or an error. */
	bool closed;
	/* The PMI of a single-entry part, which comes before the region is full, is still to be. */
	bool owes_early_pmi;
	/* A store outside a ring has been reported since the enable. */
	bool has_strayed;
};

#define TNT_BITS 6
#define MAX_DEFERRED_TIPS 4

struct pt_packets {
	uint64_t last_ip;
	/* Decoders disagree on whether an OVF clears the last IP. */
	bool needs_whole_ip;
	uint64_t since_psb;
	unsigned int tnt;
	unsigned int tnt_count;
	uint64_t deferred[MAX_DEFERRED_TIPS];
	unsigned int deferred_count;
};

#define RETURN_STACK 64

struct pt_flow {
	bool context_en;
	bool filter_en;
	/* The last MODE.Exec payload; negative if a decoder may not know it. */
	int mode;
	uint64_t returns[RETURN_STACK];
	unsigned int return_top;
	unsigned int return_depth;
	/* Transfers still to be lost in an overflow. */
	unsigned int overflow_left;
	/* Of the event that is being reported. */
	uint8_t vector;
	/* A PWRE awaits its PWRX. */
	bool powered_down;
};

struct pt_timing {
	/* The latest reading of the TSC, and how far the packets have got. */
	uint64_t observed;
	uint64_t now;
	/* How far they had got before the latest enable. */
	uint64_t before_start;
	uint64_t mtc;
	unsigned int mtcs_to_drop;
	/* Core clocks since the last CYC, and their rate in bus clocks. */
	uint64_t cycles;
	uint32_t ratio;
	bool asleep;
};

#define GENERAL_COUNTERS 4
#define FIXED_COUNTERS 3

struct pt_perfmon {
	uint64_t select[GENERAL_COUNTERS];
	uint64_t general[GENERAL_COUNTERS];
	uint64_t fixed[FIXED_COUNTERS];
	uint64_t fixed_ctrl;
	uint64_t global_ctrl;
	uint64_t global_status;
	/* Status bits that appear only after the next read. */
	uint64_t hidden_status;
	/* A PMI on its way is due after so many transfers, or at that byte. */
	bool pmi_pending;
	uint64_t pmi_transfers;
	uint64_t pmi_byte;
};

/* Where Linux keeps its struct pages: the two upper page-table entries on the way. */
struct pt_page_array {
	unsigned int top_index;
	uint64_t top_entry;
	uint64_t entry_address;
	uint64_t entry;
};

struct pt_log {
	FILE *bytes;
	FILE *times;
	uint64_t size;
	/* The times of packets that have not left the CPU, and may never. */
	GArray *held_times;
};

struct pt_unit {
	CPUX86State *env;
	const struct pt_profile *profile;
	struct pt_registers regs;
	/* Error and Stopped as they really are, while regs.status is stale. */
	uint64_t halted;
	/* The same for PendToPAPMI. */
	uint64_t pending;
	/* CR4.VMXE while in VMX operation, else 0. */
	uint64_t vmxe;
	Notifier on_suspend;
	bool lost_power;
	struct pt_output output;
	struct pt_packets packets;
	struct pt_flow flow;
	struct pt_timing timing;
	struct pt_perfmon perfmon;

	uint64_t faults;
	/* Accesses to IA32_RTIT registers until one that gets a PMI; 0 for none. */
	uint64_t accesses_to_pmi;
	uint64_t random;
	uint64_t counters[COUNTER_COUNT];
	struct pt_log log;
	struct pt_page_array page_array;
};

static inline int pt_cpu_index(const struct pt_unit *u)
{
	return env_cpu(u->env)->cpu_index;
}

static inline bool pt_enabled(const struct pt_unit *u)
{
	return u->regs.ctl & CTL_TRACE_EN;
}

static inline bool pt_trigger_en(const struct pt_unit *u)
{
	return pt_enabled(u) && !u->halted;
}

static inline bool pt_has_fault(const struct pt_unit *u, enum pt_fault fault)
{
	return u->faults & BIT_ULL(fault);
}

static inline bool pt_is_single_entry(const struct pt_unit *u)
{
	return !(u->profile->outputs & HAS_MANY_ENTRIES);
}

/* profile.c: the first is CPU 0's, and has the clocks that all CPUs share. */
const struct pt_profile *pt_profile(void);
const struct pt_profile *pt_profile_of(int cpu);

/* registers.c */
enum pt_access pt_registers_read(struct pt_unit *u, uint32_t msr, uint64_t *value);
enum pt_access pt_registers_write(struct pt_unit *u, uint32_t msr, uint64_t value);
void pt_registers_reset(struct pt_unit *u);
bool pt_registers_set_vmx(struct pt_unit *u, bool on);

/* flow.c */
void pt_flow_enable(struct pt_unit *u, uint64_t next, bool psb);
void pt_flow_disable(struct pt_unit *u, uint64_t ip);
void pt_flow_transfer(struct pt_unit *u, enum pt_transfer kind, uint64_t from, uint64_t next,
		      bool taken);
void pt_flow_event(struct pt_unit *u, uint64_t from, uint8_t vector);
void pt_flow_ptwrite(struct pt_unit *u, uint64_t ip, uint64_t value, unsigned int size);
void pt_flow_halt(struct pt_unit *u, uint64_t ip);
bool pt_flow_psb_is_due(const struct pt_unit *u);
uint64_t pt_flow_ip(const struct pt_unit *u);

/* packet.c */
enum pt_ip_packet {
	PACKET_PGD = 0x01,
	PACKET_TIP = 0x0d,
	PACKET_PGE = 0x11,
	PACKET_FUP = 0x1d,
};

/* The second byte of a packet that has no payload. */
enum pt_bare_packet {
	PACKET_PSBEND = 0x23,
	PACKET_TRACESTOP = 0x83,
	PACKET_OVF = 0xf3,
};

void pt_packet_flush(struct pt_unit *u);
void pt_packet_discard(struct pt_unit *u);
void pt_packet_tnt(struct pt_unit *u, bool taken);
void pt_packet_ip(struct pt_unit *u, enum pt_ip_packet type, uint64_t ip);
void pt_packet_deferrable_tip(struct pt_unit *u, uint64_t ip);
void pt_packet_pgd_without_ip(struct pt_unit *u);
void pt_packet_bare(struct pt_unit *u, enum pt_bare_packet type);
void pt_packet_mode(struct pt_unit *u, uint8_t payload);
void pt_packet_pip(struct pt_unit *u, uint64_t cr3);
void pt_packet_pad(struct pt_unit *u);
void pt_packet_psb(struct pt_unit *u);
void pt_packet_tsc(struct pt_unit *u, uint64_t tsc);
void pt_packet_tma(struct pt_unit *u, uint16_t ctc, uint16_t fast);
void pt_packet_mtc(struct pt_unit *u, uint8_t ctc);
void pt_packet_cbr(struct pt_unit *u, uint8_t ratio);
void pt_packet_cyc(struct pt_unit *u, uint64_t cycles);
void pt_packet_ptw(struct pt_unit *u, uint64_t value, unsigned int size, bool fup);
void pt_packet_power_entry(struct pt_unit *u);
void pt_packet_exstop(struct pt_unit *u, bool fup);
void pt_packet_power_exit(struct pt_unit *u);
void pt_packet_fault_address(struct pt_unit *u, uint64_t cr2);
void pt_packet_interrupt(struct pt_unit *u, uint8_t vector, bool fup);

/* timing.c */
void pt_timing_start(struct pt_unit *u);
void pt_timing_lead_in(struct pt_unit *u);
void pt_timing_observe(struct pt_unit *u);
void pt_timing_advance(struct pt_unit *u);
void pt_timing_report(struct pt_unit *u, bool may_slip);
void pt_timing_wake(struct pt_unit *u);
void pt_timing_disturb(struct pt_unit *u);
void pt_timing_cyc(struct pt_unit *u);

/* output.c */
void pt_output_enable(struct pt_unit *u);
void pt_output_write(struct pt_unit *u, const uint8_t *bytes, unsigned int size);
void pt_output_disable(struct pt_unit *u);

/* memory.c */
void pt_memory_init(void);
void pt_memory_enable(struct pt_unit *u);
void pt_memory_write(struct pt_unit *u, uint64_t address, const uint8_t *bytes, uint64_t size);

/* perfmon.c */
enum pt_access pt_perfmon_read(struct pt_unit *u, uint32_t msr, uint64_t *value);
enum pt_access pt_perfmon_write(struct pt_unit *u, uint32_t msr, uint64_t value);
bool pt_perfmon_counter(struct pt_unit *u, uint32_t index, uint64_t *value);
void pt_pmi_raise(struct pt_unit *u, uint64_t region_size);
void pt_pmi_at_access(struct pt_unit *u);
void pt_pmi_advance(struct pt_unit *u);
void pt_pmi_hasten(struct pt_unit *u, uint64_t transfers);

/* control.c */
void pt_control_init(struct pt_unit *u);
enum pt_access pt_control_read(struct pt_unit *u, uint32_t msr, uint64_t *value);
enum pt_access pt_control_write(struct pt_unit *u, uint32_t msr, uint64_t value);
uint64_t pt_random(struct pt_unit *u, uint64_t bound);
bool pt_inject(struct pt_unit *u, enum pt_fault fault, uint64_t one_in);
void pt_violation(struct pt_unit *u, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* log.c */
bool pt_log_restart(struct pt_unit *u, bool on);
void pt_log_bytes(struct pt_unit *u, const uint8_t *bytes, size_t size);
void pt_log_time(struct pt_unit *u, const char *packet);
void pt_log_flush(struct pt_unit *u);

#endif
