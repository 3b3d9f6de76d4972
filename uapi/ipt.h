/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The interface of /dev/ipt and /dev/iptN. docs/abi.md explains it.
 *
 * An open descriptor is a session. /dev/iptN traces CPU N, whole or limited to
 * one process and its descendants. /dev/ipt follows one thread across CPUs.
 *
 * Each struct that an ioctl takes starts with its size, which the caller sets.
 * Structs only grow. Fields that the driver does not know, and reserved ones,
 * must be zero; on output the driver zeroes them. Layouts are the same for
 * 32-bit and 64-bit callers.
 *
 * Positions count bytes of trace and only grow. The byte at position P lies at
 * offset P % ring_size of the IPT_MAP_TRACE mapping, and event number N at
 * index N % event_count of IPT_MAP_EVENTS.
 *
 * Memory ordering, for readers of the mappings:
 *
 *  1. Load state, then head, then event_head, each with acquire ordering. The
 *     driver stores them in the opposite order with release ordering. So the
 *     events up to event_head describe all trace below head, and a state of
 *     IPT_STATE_STOPPED means that head is final.
 *  2. Use the bytes below head and the events below event_head.
 *  3. Store tail and event_tail with release ordering. The driver loads them
 *     with acquire ordering before it reuses what lies below them.
 *  4. After a full fence, load state. If it is IPT_STATE_PAUSED, call poll() or
 *     IPT_IOC_FLUSH, so that the driver sees the room before its next tick.
 *
 * In snapshot mode the driver does not wait for the reader. To copy from a
 * running session, follow the copy with an acquire fence and load oldest and
 * event_oldest: only what lies at or above them was intact.
 */
#ifndef _UAPI_IPT_H
#define _UAPI_IPT_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* ipt_caps.cpu_features */
#define IPT_CPU_CR3_FILTER (1U << 0)
#define IPT_CPU_CYC_PSB (1U << 1) /* CYC packets, and a choice of PSB period */
#define IPT_CPU_RANGES (1U << 2)
#define IPT_CPU_MTC (1U << 3)
#define IPT_CPU_PTWRITE (1U << 4)
#define IPT_CPU_POWER_EVENTS (1U << 5)
#define IPT_CPU_PRESERVATION (1U << 6)
#define IPT_CPU_EVENT_TRACE (1U << 7)
#define IPT_CPU_TNT_DISABLE (1U << 8)
#define IPT_CPU_TOPA (1U << 16)
#define IPT_CPU_TOPA_MULTI (1U << 17)
#define IPT_CPU_SINGLE_RANGE (1U << 18)
#define IPT_CPU_LINEAR_IP (1U << 31)

/* ipt_caps.driver_features */
#define IPT_DRIVER_FOLLOW (1U << 0)
#define IPT_DRIVER_LOSSLESS (1U << 1)
#define IPT_DRIVER_SNAPSHOT (1U << 2)
/* Lossless mode holds a task with SIGSTOP and SIGCONT, which others can see. */
#define IPT_DRIVER_HOLDS_BY_SIGNAL (1U << 3)
#define IPT_DRIVER_BLOCKS (1U << 4) /* IPT_IOC_BLOCKS */

/* What the session's CPU offers; for /dev/ipt, what all CPUs do. */
struct ipt_caps {
	__u32 size;
	__u32 driver_features;
	__u32 cpu_features;
	__u32 family;
	__u32 model;
	__u32 stepping;
	__u32 range_count;
	/* Bit N is set if the ipt_config field of that name can be N. */
	__u32 mtc_periods;
	__u32 cyc_thresholds;
	__u32 psb_periods;
	__u32 virtual_bits;
	__u32 physical_bits;
	/* TSC ticks per crystal tick: CPUID leaf 0x15, EBX over EAX. */
	__u32 tsc_numerator;
	__u32 tsc_denominator;
	/* The maximum non-turbo ratio. */
	__u32 nominal_ratio;
	__u32 tsc_khz;
	/* Bytes of rings that this user may hold at once; 0 for no limit. */
	__u64 memory_limit;
};

/* Why a request was refused, in NUL-terminated text. Input is ignored. */
struct ipt_refusal {
	char field[32];
	char reason[96];
};

/* ipt_config.mode: what happens when the ring is full. */
#define IPT_MODE_STREAM 0 /* pause, mark a gap, resume when there is room */
#define IPT_MODE_LOSSLESS 1 /* hold the traced task until there is room */
#define IPT_MODE_SNAPSHOT 2 /* overwrite the oldest trace */

/* ipt_config.flags; at least one of the first two. */
#define IPT_TRACE_USER (1U << 0)
#define IPT_TRACE_KERNEL (1U << 1)
#define IPT_TRACE_CR3 (1U << 2) /* only while CR3 matches ipt_config.cr3 */
#define IPT_TRACE_TSC (1U << 3)
#define IPT_TRACE_MTC (1U << 4)
#define IPT_TRACE_CYC (1U << 5)
#define IPT_TRACE_NO_RET_COMPRESSION (1U << 6)
#define IPT_TRACE_NO_TIMER (1U << 7) /* never interrupt the CPU to flush */
#define IPT_TRACE_SWITCHES (1U << 8) /* IPT_EVENT_SWITCH and IPT_EVENT_EXEC */
#define IPT_TRACE_PTWRITE (1U << 9) /* a PTW packet for each PTWRITE */
#define IPT_TRACE_PTWRITE_FUP (1U << 10) /* ... and its address */
#define IPT_TRACE_POWER_EVENTS (1U << 11)
#define IPT_TRACE_EVENT_TRACE (1U << 12) /* CFE and EVD packets for interrupts and the like */
#define IPT_TRACE_NO_TNT (1U << 13)
#define IPT_TRACE_NO_BRANCHES (1U << 14) /* needs IPT_CPU_MTC */
#define IPT_TRACE_PRESERVATION (1U << 15) /* a PSB that falls due at a disable is kept */

/* ipt_range.type */
#define IPT_RANGE_FILTER 1 /* trace only inside such ranges */
#define IPT_RANGE_STOP 2 /* stop the session on a branch into it */

#define IPT_MAX_RANGES 4

struct ipt_range {
	__u64 first;
	__u64 last; /* inclusive */
	__u32 type;
	__u32 reserved;
};

#define IPT_DEFAULT_RING_SIZE (4U << 20)
#define IPT_MAX_RING_SIZE (16ULL << 30)
#define IPT_MIN_REGION_SIZE 4096U
#define IPT_MAX_REGION_SIZE (4U << 20)
#define IPT_MIN_REGIONS 4
#define IPT_MIN_EVENTS 8
#define IPT_MAX_EVENTS (1U << 20)

/*
 * The first configuration creates the ring. Later ones cannot change mode,
 * ring_size, region_size, event_count or first_position; zero keeps a size.
 * While the session runs, only its ranges can change. On success the driver
 * writes back the sizes it chose.
 */
struct ipt_config {
	__u32 size;
	__u32 mode;
	__u32 flags;
	/* A power of two, or 0 for no event ring. Events must be consumed. */
	__u32 event_count;
	/* A multiple of region_size; 0 for IPT_DEFAULT_RING_SIZE. */
	__u64 ring_size;
	/* A power of two; 0 lets the driver choose. */
	__u64 region_size;
	/* Unread bytes at which a reader is woken; 0 for a quarter ring. */
	__u64 watermark;
	/* The position of the first byte, to continue an earlier numbering. */
	__u64 first_position;
	__u64 cr3;
	/* An MTC every 2^N crystal ticks. */
	__u32 mtc_period;
	/* At least 2^(N-1) cycles between CYCs; 0 for no minimum. */
	__u32 cyc_threshold;
	/* A PSB about every 2^(N+11) bytes. */
	__u32 psb_period;
	__u32 range_count;
	struct ipt_range ranges[IPT_MAX_RANGES];
	__u64 reserved[2];
	struct ipt_refusal refusal;
};

/* ipt_follow.flags */
#define IPT_FOLLOW_FROM_EXEC (1U << 0) /* trace nothing before its next exec */

/*
 * Points a session that is not running at a thread (/dev/ipt), or at a process
 * with its threads and descendants (/dev/iptN).
 */
struct ipt_follow {
	__u32 size;
	__u32 flags;
	__s32 pid; /* 0 for the caller */
	__u32 reserved;
	struct ipt_refusal refusal;
};

/* ipt_status.state */
#define IPT_STATE_IDLE 0 /* never started */
#define IPT_STATE_RUNNING 1
#define IPT_STATE_PAUSED 2 /* inside a gap, or holding a task */
#define IPT_STATE_STOPPED 3

/* ipt_status.stop_reason, and the cause of IPT_EVENT_STOP */
#define IPT_STOP_REQUEST 1
#define IPT_STOP_RANGE 2
#define IPT_STOP_ERROR 3 /* the CPU reported an operational error */
#define IPT_STOP_EXIT 4 /* the last followed thread has exited */
#define IPT_STOP_PRIVILEGE 5 /* ... or gained privileges by exec */
#define IPT_STOP_PEER 6 /* the snapshot hit a stop range on another CPU */

/* The cause of IPT_EVENT_GAP */
#define IPT_GAP_RING_FULL 1 /* the reader was too slow */
#define IPT_GAP_EVENTS_FULL 2 /* ... in consuming events */
#define IPT_GAP_OVERRUN 3 /* the interrupt came too late, or never */
#define IPT_GAP_ERROR 4 /* the CPU reported an operational error */
#define IPT_GAP_OFFLINE 5 /* the CPU was offline or suspended */
#define IPT_GAP_PRIVILEGE 6 /* a task gained privileges and was let go */
#define IPT_GAP_NO_MEMORY 7 /* a new task could not be followed */
#define IPT_GAP_VMX 8 /* a hypervisor used a CPU that cannot trace beside it */

/* From IPT_IOC_STATUS, and live at IPT_MAP_STATUS. */
struct ipt_status {
	__u32 size;
	__u32 state;
	__u32 stop_reason;
	__u32 event_count;
	__u64 ring_size;
	__u64 region_size;
	/* The end of the trace. It never lies inside a packet. */
	__u64 head;
	/* Trace below this may have been overwritten. */
	__u64 oldest;
	__u64 event_head;
	__u64 event_oldest;
	/* The position of the latest start, and the gaps begun since. */
	__u64 run_start;
	__u64 run_gaps;
	/* Totals. */
	__u64 gaps;
	__u64 interrupts;
	__u64 holds;
};

/*
 * At IPT_MAP_READER. read() moves tail too. The driver ignores a value that
 * lies before the last one it accepted, or beyond the head.
 */
struct ipt_reader {
	__u64 tail;
	__u64 event_tail;
};

/* ipt_event.type. Skip types that you do not know. */
#define IPT_EVENT_GAP 1 /* the OVF at position is the driver's */
#define IPT_EVENT_STOP 2
#define IPT_EVENT_SWITCH 3 /* from the PSB at position, tid runs on cpu */
#define IPT_EVENT_EXEC 4 /* the same, and tid has a new program */

struct ipt_event {
	__u16 type;
	__u16 cause;
	__u32 cpu;
	__u64 position;
	/* Whatever a gap lost happened between tsc and end_tsc. */
	__u64 tsc;
	union {
		__u64 end_tsc;
		/* As the session's opener numbers them; 0 if it cannot. */
		struct {
			__s32 pid;
			__s32 tid;
		} task;
	};
};

#define IPT_MAX_BLOCK_LENGTH (1U << 30)

/* A piece of trace. The CRC is iSCSI's: "123456789" gives 0xe3069283. */
struct ipt_block {
	__u64 position;
	__u32 length;
	__u32 crc32c;
};

/*
 * Cuts the published trace from start up to end at each PSB, and after
 * IPT_MAX_BLOCK_LENGTH bytes without one. A PSB is the last 16 bytes of a run
 * of 02 82 pairs within those bounds.
 *
 * The CRC of a piece that does not begin with a PSB covers its block's earlier
 * bytes too: it continues from that of the piece before, or from seed.
 */
struct ipt_blocks {
	__u32 size;
	__u32 flags; /* none yet */
	__u64 start;
	__u64 end;
	/* The address of an array of struct ipt_block. */
	__u64 blocks;
	/* Its length; on success, the number of entries filled in. */
	__u32 count;
	__u32 seed;
};

/*
 * Offsets for mmap(), which must be MAP_SHARED. Only IPT_MAP_READER can be
 * writable. IPT_MAP_TRACE can be two rings long, and then shows the ring twice.
 */
#define IPT_MAP_STATUS 0x00000000U
#define IPT_MAP_READER 0x10000000U
#define IPT_MAP_EVENTS 0x20000000U
#define IPT_MAP_TRACE 0x30000000U

/* The argument of IPT_IOC_START, passed by value. */
#define IPT_START_FRESH (1U << 0) /* first drop unread trace and events */

/* The numbers name the size field alone, so they hold as the structs grow. */
#define IPT_IOC_TYPE 0xD7
#define IPT_IOC_CAPS _IOWR(IPT_IOC_TYPE, 0, __u32) /* struct ipt_caps */
#define IPT_IOC_CONFIGURE _IOWR(IPT_IOC_TYPE, 1, __u32) /* struct ipt_config */
#define IPT_IOC_START _IO(IPT_IOC_TYPE, 2)
#define IPT_IOC_STOP _IO(IPT_IOC_TYPE, 3)
#define IPT_IOC_FLUSH _IO(IPT_IOC_TYPE, 4)
#define IPT_IOC_STATUS _IOWR(IPT_IOC_TYPE, 5, __u32) /* struct ipt_status */
#define IPT_IOC_FOLLOW _IOWR(IPT_IOC_TYPE, 6, __u32) /* struct ipt_follow */
#define IPT_IOC_BLOCKS _IOWR(IPT_IOC_TYPE, 7, __u32) /* struct ipt_blocks */

#endif
