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

struct perf_section {
	uint64_t offset;
	uint64_t size;
};

/* Behind the data stands a section for each bit that is set in features. */
struct perf_file_header {
	char magic[8];
	uint64_t size;
	/* Each entry of attrs is a perf_event_attr, and the section of its ids. */
	uint64_t attr_size;
	struct perf_section attrs;
	struct perf_section data;
	struct perf_section unused;
	uint64_t features[4];
};

#define PERF_FEATURE_BUILD_ID 2
#define PERF_FEATURE_ARCH 6
#define PERF_FEATURE_CPUID 9
#define PERF_FEATURE_AUXTRACE 18

#define PERF_USER_ATTR 64
#define PERF_USER_TRACING_DATA 66
#define PERF_USER_BUILD_ID 67
#define PERF_USER_AUXTRACE_INFO 70
#define PERF_USER_AUXTRACE 71
#define PERF_USER_EVENT_UPDATE 78
#define PERF_USER_FEATURE 80
#define PERF_USER_COMPRESSED 81
#define PERF_USER_COMPRESSED2 83

#define PERF_UPDATE_NAME 2
#define PERF_AUXTRACE_INTEL_PT 1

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

/* The address filters follow, as a padded text in the syntax of perf record. */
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

/* The bytes of one piece of a stream follow this record, padded to 8. */
struct perf_auxtrace {
	struct perf_event_header header;
	uint64_t size, offset, reference;
	uint32_t index;
	int32_t tid, cpu;
	uint32_t reserved;
};

/* The records below end in a padded text, if they name one, and their sample id. */
struct perf_mmap {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t address, length, offset;
};

struct perf_mmap2 {
	struct perf_mmap mmap;
	/* With PERF_RECORD_MISC_MMAP_BUILD_ID; otherwise the device and the inode. */
	uint8_t build_id_size, reserved[3], build_id[20];
	uint32_t protection, flags;
};

/* Also the layout of ITRACE_START, and of SWITCH_CPU_WIDE with the other task. */
struct perf_comm {
	struct perf_event_header header;
	int32_t pid, tid;
};

struct perf_fork {
	struct perf_event_header header;
	int32_t pid, parent, tid, parent_tid;
	uint64_t time;
};

struct perf_aux {
	struct perf_event_header header;
	uint64_t offset, size, flags;
};

#define PERF_BUILD_ID_HAS_SIZE (1 << 15)

struct perf_build_id {
	struct perf_event_header header;
	int32_t pid;
	uint8_t build_id[20], size, reserved[3];
};

#endif
