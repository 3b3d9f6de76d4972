/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What linux/perf_event.h leaves out of a perf.data file. Linux describes it in
 * tools/perf/Documentation/perf.data-file-format.txt and tools/perf/util/intel-pt.h.
 */
#ifndef IPTDEV_PERF_FORMAT_H
#define IPTDEV_PERF_FORMAT_H

#include <linux/perf_event.h>
#include <stdint.h>

#define PERF_MAGIC "PERFILE2"
#define PERF_PIPE_HEADER_SIZE 16
#define PERF_KCORE_FOLDER "kcore_dir"

/**
 * struct perf_section - A part of the file
 * @offset: where it begins
 * @size: its bytes
 */
struct perf_section {
	uint64_t offset;
	uint64_t size;
};

/**
 * struct perf_file_header - The start of a file. One that went through a pipe has two fields.
 * @magic: PERF_MAGIC
 * @size: that of this header, or PERF_PIPE_HEADER_SIZE
 * @attr_size: the size of an entry of @attrs
 * @attrs: for each event, a struct perf_event_attr and then the section of its ids
 * @data: the records
 * @unused: a table that perf no longer writes
 * @features: for each bit that is set, a struct perf_section follows the data
 */
struct perf_file_header {
	char magic[8];
	uint64_t size;
	uint64_t attr_size;
	struct perf_section attrs;
	struct perf_section data;
	struct perf_section unused;
	uint64_t features[4];
};

#define PERF_FEATURE_BUILD_ID 2
#define PERF_FEATURE_ARCH 6
#define PERF_FEATURE_CPU_COUNTS 7
#define PERF_FEATURE_CPUID 9
#define PERF_FEATURE_CMDLINE 11
#define PERF_FEATURE_AUXTRACE 18

#define PERF_USER_ATTR 64
#define PERF_USER_TRACING_DATA 66
#define PERF_USER_BUILD_ID 67
#define PERF_USER_ID_INDEX 69
#define PERF_USER_AUXTRACE_INFO 70
#define PERF_USER_AUXTRACE 71
#define PERF_USER_AUXTRACE_ERROR 72
#define PERF_USER_EVENT_UPDATE 78
#define PERF_USER_TIME_CONV 79
#define PERF_USER_FEATURE 80
#define PERF_USER_COMPRESSED 81
#define PERF_USER_COMPRESSED2 83

/* In the misc of a PERF_RECORD_LOST_SAMPLES: the user's own filter has dropped them. */
#define PERF_LOST_BY_FILTER (1 << 15)
/* In a branch_sample_type, from Linux 6.8: a word of counters follows for each branch. */
#define PERF_BRANCHES_HAVE_COUNTERS (1 << 19)
/* perf pads a piece of trace with up to this many zeros. */
#define PERF_MOST_PADDING 7

/* In &perf_pt_info.switch_kind. Only the kinds above this one are PERF_RECORD_SWITCH records. */
#define PERF_SWITCHES_BY_TRACEPOINT 1

#define PERF_UPDATE_NAME 2
#define PERF_AUXTRACE_INTEL_PT 1
#define PERF_AUXTRACE_CS_ETM 3
/* Older headers of the kernel lack this type of record. Its one word says which unit has a trace id. */
#define PERF_AUX_OUTPUT_HW_ID 21

/* An intel_pt event's config has the bits of IA32_RTIT_CTL. Bit 0 makes BRANCHES count. */
#define PERF_PT_PASS_THROUGH (1ULL << 0)
#define PERF_PT_CYC (1ULL << 1)
#define PERF_PT_POWER_EVENTS (1ULL << 4)
#define PERF_PT_PTWRITE_FUP (1ULL << 5)
#define PERF_PT_MTC (1ULL << 9)
#define PERF_PT_TSC (1ULL << 10)
#define PERF_PT_NORETCOMP (1ULL << 11)
#define PERF_PT_PTWRITE (1ULL << 12)
#define PERF_PT_BRANCHES (1ULL << 13)
#define PERF_PT_MTC_PERIOD_SHIFT 14
#define PERF_PT_EVENT_TRACE (1ULL << 31)
#define PERF_PT_NO_TNT (1ULL << 55)

/**
 * struct perf_pt_info - PERF_USER_AUXTRACE_INFO: how the trace was recorded
 * @header: the record's type and size
 * @type: PERF_AUXTRACE_INTEL_PT
 * @reserved: zero
 * @pmu_type: the type of the intel_pt event
 * @time_shift: as in struct perf_event_mmap_page
 * @time_mult: as in struct perf_event_mmap_page
 * @time_zero: as in struct perf_event_mmap_page
 * @has_time_zero: whether those three are valid
 * @tsc_bit: the mask of the tsc term in the event's config
 * @noretcomp_bit: that of the noretcomp term
 * @switch_kind: which records tell of task switches, or 0 if none do
 * @is_snapshot: whether the pieces of trace are snapshots, which do not join up
 * @is_per_cpu: whether a stream is a CPU's and not a thread's
 * @mtc_bit: the mask of the mtc term
 * @mtc_period_bits: that of the mtc_period term
 * @tsc_numerator: as in struct ipt_caps
 * @tsc_denominator: as in struct ipt_caps
 * @cyc_bit: the mask of the cyc term
 * @nominal_ratio: as in struct ipt_caps
 * @filter_length: that of the address filters, which follow as padded text in perf record's syntax
 */
struct perf_pt_info {
	struct perf_event_header header;
	uint32_t type;
	uint32_t reserved;
	uint64_t pmu_type;
	uint64_t time_shift, time_mult, time_zero, has_time_zero;
	uint64_t tsc_bit, noretcomp_bit;
	uint64_t switch_kind, is_snapshot, is_per_cpu;
	uint64_t mtc_bit, mtc_period_bits, tsc_numerator, tsc_denominator, cyc_bit;
	uint64_t nominal_ratio;
	uint64_t filter_length;
};

/**
 * struct perf_time_conv - PERF_USER_TIME_CONV: how perf's clock is made from the CPU's counter
 * @header: the record's type and size
 * @shift: time_shift of struct perf_event_mmap_page
 * @mult: its time_mult
 * @zero: its time_zero
 */
struct perf_time_conv {
	struct perf_event_header header;
	uint64_t shift, mult, zero;
};

/**
 * struct perf_auxtrace - PERF_USER_AUXTRACE: one piece of a stream, whose bytes follow the record
 * @header: the record's type and size, without those bytes
 * @size: their number, padded to a multiple of 8
 * @offset: the position of the first in perf's AUX ring
 * @reference: the TSC at about the time when perf copied them
 * @index: the number of the stream
 * @tid: its thread, or -1
 * @cpu: its CPU, or -1
 * @reserved: zero
 */
struct perf_auxtrace {
	struct perf_event_header header;
	uint64_t size, offset, reference;
	uint32_t index;
	int32_t tid, cpu;
	uint32_t reserved;
};

/**
 * struct perf_mmap - PERF_RECORD_MMAP: a new mapping. A padded path and the sample id follow.
 * @header: the record's type and size
 * @pid: the process, or -1 for the kernel
 * @tid: the thread
 * @address: where the mapping begins
 * @length: its bytes
 * @offset: where it begins in the file
 */
struct perf_mmap {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t address, length, offset;
};

/**
 * struct perf_mmap2 - PERF_RECORD_MMAP2: the same with more fields before the path
 * @mmap: the shared fields
 * @build_id_size: the bytes of @build_id in use
 * @reserved: zero
 * @build_id: that of the file. Without PERF_RECORD_MISC_MMAP_BUILD_ID, this and the two fields
 *	before it hold the device and the inode instead.
 * @protection: PROT_ bits
 * @flags: MAP_ bits
 */
struct perf_mmap2 {
	struct perf_mmap mmap;
	uint8_t build_id_size, reserved[3], build_id[20];
	uint32_t protection, flags;
};

/**
 * struct perf_comm - PERF_RECORD_COMM: a task's new name. The padded name and the sample id follow.
 * @header: the record's type and size
 * @pid: the process
 * @tid: the thread
 *
 * PERF_RECORD_ITRACE_START has this layout without a name. So has PERF_RECORD_SWITCH_CPU_WIDE,
 * in which the task is the other one of the switch.
 */
struct perf_comm {
	struct perf_event_header header;
	int32_t pid, tid;
};

/**
 * struct perf_fork - PERF_RECORD_FORK: a new task. The sample id follows.
 * @header: the record's type and size
 * @pid: its process
 * @parent: the process that made it, which is @pid for a new thread
 * @tid: the new task
 * @parent_tid: the thread that made it
 * @time: by perf's clock
 */
struct perf_fork {
	struct perf_event_header header;
	int32_t pid, parent, tid, parent_tid;
	uint64_t time;
};

/**
 * struct perf_aux - PERF_RECORD_AUX: the kernel has added trace to a ring. The sample id follows.
 * @header: the record's type and size
 * @offset: the position of that trace in the ring
 * @size: its bytes
 * @flags: PERF_AUX_FLAG_TRUNCATED means that trace was lost after it, and PERF_AUX_FLAG_PARTIAL or
 *	PERF_AUX_FLAG_COLLISION that some was lost within it
 */
struct perf_aux {
	struct perf_event_header header;
	uint64_t offset, size, flags;
};

/**
 * struct perf_id_place - An entry of PERF_USER_ID_INDEX, in which they follow their 64-bit number
 * @id: one of an event's ids
 * @index: the number of its ring
 * @cpu: the CPU for which it was opened, or -1
 * @tid: the thread for which it was, or -1
 */
struct perf_id_place {
	uint64_t id, index;
	int64_t cpu, tid;
};

#define PERF_BUILD_ID_HAS_SIZE (1 << 15)

/**
 * struct perf_build_id - The build id of a file, whose padded path follows
 * @header: the entry's size, and PERF_BUILD_ID_HAS_SIZE in its misc
 * @pid: the machine, which is -1 for the host
 * @build_id: the id
 * @size: its bytes, with PERF_BUILD_ID_HAS_SIZE; otherwise zeros pad it to 20
 * @reserved: zero
 */
struct perf_build_id {
	struct perf_event_header header;
	int32_t pid;
	uint8_t build_id[20], size, reserved[3];
};

#endif
