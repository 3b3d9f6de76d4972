/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The state of one CPU's PT unit. Only that CPU's thread touches it, so none of the functions in
 * this folder takes a lock for it.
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

/**
 * struct pt_profile - A kind of CPU
 * @name: for QEMU_PT_CPU
 * @signature: its family, model and stepping, as in CPUID leaf 1
 * @last_leaf: the highest basic leaf of CPUID
 * @core_type: in a hybrid, as in leaf 0x1a; otherwise 0
 * @odd_cpus: the other kind of core in a hybrid, or NULL
 * @vmx_misc: IA32_VMX_MISC, or 0 if CPUID does not offer VMX
 * @has_bdm70: whether the PSB+ of an enable has a FUP, by erratum BDM70
 * @tells_crystal: whether leaf 0x15 gives @crystal_hz
 * @has_pt: whether it has a PT unit
 * @features: the HAS_ bits of leaf 0x14's EBX
 * @outputs: those of its ECX
 * @ranges: the number of address ranges
 * @mtc_freqs: a bit for each value that MTCFreq can have
 * @cyc_thresholds: the same for CycThresh
 * @psb_freqs: the same for PSBFreq
 * @crystal_hz: the crystal's rate
 * @tsc_numerator: the TSC's rate is the crystal's times this
 * @tsc_denominator: and divided by this
 * @base_ratio: the nominal clock, in multiples of the 100 MHz bus clock
 * @core_ratio: the core's clock, likewise
 */
struct pt_profile {
	const char *name;
	uint32_t signature;
	uint32_t last_leaf;
	uint32_t core_type;
	const struct pt_profile *odd_cpus;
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
	uint32_t crystal_hz;
	uint32_t tsc_numerator;
	uint32_t tsc_denominator;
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

/**
 * struct pt_registers - What RDMSR returns. While TraceEn is set, these keep their old values.
 * @ctl: IA32_RTIT_CTL
 * @status: IA32_RTIT_STATUS
 * @output_base: IA32_RTIT_OUTPUT_BASE
 * @output_mask: IA32_RTIT_OUTPUT_MASK_PTRS
 * @cr3_match: IA32_RTIT_CR3_MATCH
 * @range: each IA32_RTIT_ADDRn_A and IA32_RTIT_ADDRn_B
 */
struct pt_registers {
	uint64_t ctl;
	uint64_t status;
	uint64_t output_base;
	uint64_t output_mask;
	uint64_t cr3_match;
	uint64_t range[MAX_RANGES][2];
};

/**
 * struct pt_output - The way from the CPU to memory
 * @held: bytes that have not left the CPU
 * @held_count: their number
 * @entries: the ToPA entries as they were at the enable, in the order in which output reaches them
 * @loop: the one among them that follows the last
 * @current: the one that takes the next byte
 * @offset: the place of that byte in its region, or in the single range
 * @closed: whether a STOP entry or an error has ended output
 * @owes_early_pmi: on a CPU with single-entry tables, whether this region's PMI is still to come
 * @wrote_outside_ring: whether a store outside a ring has been reported since the enable
 */
struct pt_output {
	uint8_t held[512];
	unsigned int held_count;
	GArray *entries;
	unsigned int loop;
	unsigned int current;
	uint64_t offset;
	bool closed;
	bool owes_early_pmi;
	bool wrote_outside_ring;
};

#define TNT_BITS 6
#define MAX_DEFERRED_TIPS 4

/**
 * struct pt_packets - What the encoding of the next packets depends on
 * @last_ip: the address against which the next one is compressed
 * @needs_whole_ip: whether an OVF has come since. Decoders disagree on whether it clears @last_ip.
 * @since_psb: the bytes since the latest PSB
 * @tnt: the results of the partial TNT, the latest lowest
 * @tnt_count: their number
 * @deferred: the targets of the TIPs that are to come after it
 * @deferred_count: their number
 */
struct pt_packets {
	uint64_t last_ip;
	bool needs_whole_ip;
	uint64_t since_psb;
	unsigned int tnt;
	unsigned int tnt_count;
	uint64_t deferred[MAX_DEFERRED_TIPS];
	unsigned int deferred_count;
};

#define RETURN_STACK 64

/**
 * struct pt_flow - What decides the packets of the next branch
 * @context_en: the manual's ContextEn: the privilege level and CR3 are traced
 * @filter_en: its FilterEn: the address is traced
 * @mode: the payload of the latest MODE.Exec; negative if a decoder may not know it
 * @returns: a ring of the addresses to which the latest calls return
 * @return_top: counts calls less returns, and so gives the place in that ring
 * @return_depth: how many of those returns can be compressed
 * @overflow_left: the branches that are still to be lost in an overflow
 * @vector: of the interrupt that is being reported
 * @powered_down: whether a PWRE awaits its PWRX
 */
struct pt_flow {
	bool context_en;
	bool filter_en;
	int mode;
	uint64_t returns[RETURN_STACK];
	unsigned int return_top;
	unsigned int return_depth;
	unsigned int overflow_left;
	uint8_t vector;
	bool powered_down;
};

/**
 * struct pt_timing - The clocks, with times in TSC ticks
 * @observed: the latest reading of the TSC
 * @now: how far the packets have got
 * @before_start: how far they had got before the latest enable
 * @mtc: the number of the latest MTC period that has begun
 * @mtcs_to_drop: the MTCs that the dropped-mtc fault is still to leave out
 * @cycles: the core clocks since the latest CYC
 * @ratio: their rate, in multiples of the bus clock
 * @asleep: whether the CPU has halted since the latest reading
 */
struct pt_timing {
	uint64_t observed;
	uint64_t now;
	uint64_t before_start;
	uint64_t mtc;
	unsigned int mtcs_to_drop;
	uint64_t cycles;
	uint32_t ratio;
	bool asleep;
};

#define GENERAL_COUNTERS 4
#define FIXED_COUNTERS 3

/**
 * struct pt_perfmon - The performance counters, which do not count, and the PMI
 * @select: each IA32_PERFEVTSELn
 * @general: each IA32_PMCn
 * @fixed: each IA32_FIXED_CTRn
 * @fixed_ctrl: IA32_FIXED_CTR_CTRL
 * @global_ctrl: IA32_PERF_GLOBAL_CTRL
 * @global_status: IA32_PERF_GLOBAL_STATUS
 * @hidden_status: bits that appear there only after the next read
 * @pmi_pending: whether a PMI is on its way
 * @pmi_transfers: it is due after this many branches
 * @pmi_byte: or once the unit has stored this many bytes in all
 */
struct pt_perfmon {
	uint64_t select[GENERAL_COUNTERS];
	uint64_t general[GENERAL_COUNTERS];
	uint64_t fixed[FIXED_COUNTERS];
	uint64_t fixed_ctrl;
	uint64_t global_ctrl;
	uint64_t global_status;
	uint64_t hidden_status;
	bool pmi_pending;
	uint64_t pmi_transfers;
	uint64_t pmi_byte;
};

/**
 * struct pt_page_array - The way through the guest's page tables to Linux's array of struct page
 * @top_index: the place of its entry in the top table
 * @top_entry: that entry
 * @entry_address: the physical address of its entry in the next table
 * @entry: that entry, or 0 if the array has not been found
 */
struct pt_page_array {
	unsigned int top_index;
	uint64_t top_entry;
	uint64_t entry_address;
	uint64_t entry;
};

/**
 * struct pt_log - The truth that tests compare with
 * @bytes: the file for all that reaches memory, or NULL
 * @times: the file for the true times of timing packets, or NULL
 * @size: the bytes in the first
 * @held_times: the times of packets that have not left the CPU, and may never
 */
struct pt_log {
	FILE *bytes;
	FILE *times;
	uint64_t size;
	GArray *held_times;
};

/**
 * struct pt_unit - One CPU's PT unit
 * @env: the CPU
 * @profile: its kind
 * @regs: what a read of the registers shows
 * @halted: Error and Stopped as they really are, while @regs is stale
 * @pending: the same for PendToPAPMI
 * @vmxe: CR4.VMXE while in VMX operation, or else 0
 * @on_suspend: tells the unit that the machine is being suspended
 * @lost_power: whether it has been since the latest reset
 * @output: for output.c
 * @packets: for packet.c
 * @flow: for flow.c
 * @timing: for timing.c
 * @perfmon: for perfmon.c
 * @faults: a bit for each enum pt_fault that is switched on
 * @accesses_to_pmi: the accesses to IA32_RTIT registers until one that gets a PMI; 0 for none
 * @random: the state of pt_random()
 * @counters: by enum pt_counter
 * @log: for log.c
 * @page_array: for memory.c
 */
struct pt_unit {
	CPUX86State *env;
	const struct pt_profile *profile;
	struct pt_registers regs;
	uint64_t halted;
	uint64_t pending;
	uint64_t vmxe;
	Notifier on_suspend;
	bool lost_power;
	struct pt_output output;
	struct pt_packets packets;
	struct pt_flow flow;
	struct pt_timing timing;
	struct pt_perfmon perfmon;

	uint64_t faults;
	uint64_t accesses_to_pmi;
	uint64_t random;
	uint64_t counters[COUNTER_COUNT];
	struct pt_log log;
	struct pt_page_array page_array;
};

/**
 * pt_cpu_index() - Get the number of a unit's CPU
 * @u: the unit
 *
 * Return: The number, from 0.
 */
static inline int pt_cpu_index(const struct pt_unit *u)
{
	return env_cpu(u->env)->cpu_index;
}

/**
 * pt_enabled() - Tell whether TraceEn is set
 * @u: the unit
 *
 * Return: true if so.
 */
static inline bool pt_enabled(const struct pt_unit *u)
{
	return u->regs.ctl & CTL_TRACE_EN;
}

/**
 * pt_trigger_en() - Tell whether the manual's TriggerEn holds
 * @u: the unit
 *
 * Return: true if TraceEn is set, and neither Stopped nor Error is.
 */
static inline bool pt_trigger_en(const struct pt_unit *u)
{
	return pt_enabled(u) && !u->halted;
}

/**
 * pt_has_fault() - Tell whether a fault is switched on
 * @u: the unit
 * @fault: the fault
 *
 * Return: true if so.
 */
static inline bool pt_has_fault(const struct pt_unit *u, enum pt_fault fault)
{
	return u->faults & BIT_ULL(fault);
}

/**
 * pt_is_single_entry() - Tell whether a ToPA table holds only one region, as on Broadwell
 * @u: the unit
 *
 * Return: true if so.
 */
static inline bool pt_is_single_entry(const struct pt_unit *u)
{
	return !(u->profile->outputs & HAS_MANY_ENTRIES);
}

#endif
