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
#define IPT_DRIVER_SIDEBAND (1U << 5) /* IPT_IOC_SIDEBAND, and ranges in files */
#define IPT_DRIVER_NEXT_RUN (1U << 6) /* IPT_IOC_NEXT_RUN */
#define IPT_DRIVER_SWITCH_COUNTS (1U << 7) /* IPT_TRACE_SWITCH_COUNTS */

/**
 * struct ipt_caps - What the session's CPU offers; for /dev/ipt, what all CPUs do
 * @size: the size of this struct
 * @driver_features: IPT_DRIVER_ bits
 * @cpu_features: IPT_CPU_ bits
 * @family: the CPU's family, by which a decoder chooses its errata
 * @model: its model
 * @stepping: its stepping
 * @range_count: how many address ranges it has
 * @mtc_periods: bit N is set if &ipt_config.mtc_period can be N
 * @cyc_thresholds: the same for &ipt_config.cyc_threshold
 * @psb_periods: the same for &ipt_config.psb_period
 * @virtual_bits: the width of a linear address
 * @physical_bits: the width of a physical address
 * @tsc_numerator: EBX of CPUID leaf 0x15. Over @tsc_denominator, it is TSC ticks per crystal tick.
 * @tsc_denominator: EAX of that leaf
 * @nominal_ratio: the maximum non-turbo ratio
 * @tsc_khz: the TSC's frequency, as the kernel knows it
 * @memory_limit: the bytes of rings that this user may hold at once, or 0 for no limit
 */
struct ipt_caps {
	__u32 size;
	__u32 driver_features;
	__u32 cpu_features;
	__u32 family;
	__u32 model;
	__u32 stepping;
	__u32 range_count;
	__u32 mtc_periods;
	__u32 cyc_thresholds;
	__u32 psb_periods;
	__u32 virtual_bits;
	__u32 physical_bits;
	__u32 tsc_numerator;
	__u32 tsc_denominator;
	__u32 nominal_ratio;
	__u32 tsc_khz;
	__u64 memory_limit;
};

/**
 * struct ipt_refusal - Why a request was refused. What the caller puts here is ignored.
 * @field: the name of the field at fault, terminated by a NUL
 * @reason: what is wrong with it, likewise
 */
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
#define IPT_TRACE_SWITCH_COUNTS (1U << 16) /* see ipt_event.cause; needs IPT_TRACE_SWITCHES */

/* ipt_range.type */
#define IPT_RANGE_FILTER 1 /* trace only inside such ranges */
#define IPT_RANGE_STOP 2 /* stop the session on a branch into it */
/* The same two, with the addresses that the sideband finds for each process. */
#define IPT_RANGE_FILTER_IN_FILE 3
#define IPT_RANGE_STOP_IN_FILE 4

#define IPT_MAX_RANGES 4
/* A range in a file that is not mapped lies here, in the one user page that never is. */
#define IPT_UNMAPPED 0x7fffffffffffULL

/**
 * struct ipt_range - A range of addresses that limits or stops tracing
 * @first: its first address
 * @last: its last address, which is part of it
 * @type: an IPT_RANGE_ value. For a range in a file, @first and @last must be zero.
 * @reserved: must be zero
 */
struct ipt_range {
	__u64 first;
	__u64 last;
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

/**
 * struct ipt_config - What a session traces, and into what kind of ring
 * @size: the size of this struct
 * @mode: an IPT_MODE_ value
 * @flags: IPT_TRACE_ bits
 * @event_count: a power of two, or 0 for no event ring. Events must be consumed.
 * @ring_size: a multiple of @region_size, or 0 for IPT_DEFAULT_RING_SIZE
 * @region_size: a power of two, or 0 to let the driver choose
 * @watermark: the number of unread bytes at which a reader is woken, or 0 for a quarter ring
 * @first_position: the position of the first byte, to continue an earlier numbering
 * @cr3: the address space to trace, with IPT_TRACE_CR3
 * @mtc_period: N, for an MTC packet every 2^N crystal ticks
 * @cyc_threshold: N, for at least 2^(N-1) cycles between CYC packets; or 0 for no minimum
 * @psb_period: N, for a PSB about every 2^(N+11) bytes
 * @range_count: how many of @ranges are in use
 * @ranges: the address ranges. Unused ones must be zero.
 * @reserved: must be zero
 * @refusal: says why, if the request is refused
 *
 * The first configuration creates the ring. Later ones cannot change @mode,
 * @ring_size, @region_size, @event_count or @first_position; zero keeps a size.
 * While the session runs, only its ranges can change. On success the driver
 * writes back the sizes it chose.
 */
struct ipt_config {
	__u32 size;
	__u32 mode;
	__u32 flags;
	__u32 event_count;
	__u64 ring_size;
	__u64 region_size;
	__u64 watermark;
	__u64 first_position;
	__u64 cr3;
	__u32 mtc_period;
	__u32 cyc_threshold;
	__u32 psb_period;
	__u32 range_count;
	struct ipt_range ranges[IPT_MAX_RANGES];
	__u64 reserved[2];
	struct ipt_refusal refusal;
};

/* ipt_follow.flags */
#define IPT_FOLLOW_FROM_EXEC (1U << 0) /* trace nothing before its next exec */

/**
 * struct ipt_follow - Which tasks a session that is not running is to trace
 * @size: the size of this struct
 * @flags: IPT_FOLLOW_ bits
 * @pid: a thread for /dev/ipt, or a process with its threads and descendants for /dev/iptN. 0 is
 *	the caller.
 * @reserved: must be zero
 * @refusal: says why, if the request is refused
 */
struct ipt_follow {
	__u32 size;
	__u32 flags;
	__s32 pid;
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
#define IPT_GAP_TAKEN_OVER 9 /* a task ran on a CPU that IPT_START_TAKE_OVER had taken */

/**
 * struct ipt_status - A session's state, from IPT_IOC_STATUS and live at IPT_MAP_STATUS
 * @size: the size of this struct
 * @state: an IPT_STATE_ value
 * @stop_reason: an IPT_STOP_ value while it is stopped
 * @event_count: the length of the event ring
 * @ring_size: the size of the trace ring
 * @region_size: the size of each of its regions
 * @head: the position at which the trace ends. It never lies inside a packet.
 * @oldest: trace before this position may have been overwritten
 * @event_head: the number of the next event
 * @event_oldest: events before this number may have been overwritten
 * @run_start: the position of the latest start or IPT_IOC_NEXT_RUN
 * @run_gaps: the gaps that have opened since then
 * @gaps: all gaps that have opened
 * @interrupts: the PMIs that were served as they arrived
 * @holds: how often a lossless ring has filled
 */
struct ipt_status {
	__u32 size;
	__u32 state;
	__u32 stop_reason;
	__u32 event_count;
	__u64 ring_size;
	__u64 region_size;
	__u64 head;
	__u64 oldest;
	__u64 event_head;
	__u64 event_oldest;
	__u64 run_start;
	__u64 run_gaps;
	__u64 gaps;
	__u64 interrupts;
	__u64 holds;
};

/**
 * struct ipt_reader - How far the reader has come, at IPT_MAP_READER
 * @tail: the position of the first unread byte. read() moves it too.
 * @event_tail: the number of the first unread event
 *
 * The driver ignores a value that lies before the last one it accepted, or beyond the head.
 */
struct ipt_reader {
	__u64 tail;
	__u64 event_tail;
};

/* ipt_event.type. Skip types that you do not know. */
#define IPT_EVENT_GAP 1 /* the OVF at position is the driver's */
#define IPT_EVENT_STOP 2
#define IPT_EVENT_SWITCH 3 /* from position on, tid runs on cpu; a PSB comes before any branch */
#define IPT_EVENT_EXEC 4 /* the same, and tid has a new program */

/**
 * struct ipt_event - Something that happened at a position in the trace
 * @type: an IPT_EVENT_ value
 * @cause: an IPT_GAP_ value for a gap, or an IPT_STOP_ value for a stop. For a switch or an exec
 *	it is 0, or with IPT_TRACE_SWITCH_COUNTS the low 16 bits of how often the thread has been
 *	switched out in its life.
 * @cpu: the CPU that it happened on, or all ones if a session of /dev/ipt was on none
 * @position: where in the trace
 * @tsc: when. For a gap, whatever was lost happened between this and @end_tsc.
 * @end_tsc: when a gap closed
 * @task: who runs after a switch or an exec, as the session's opener numbers tasks
 * @task.pid: the process, or 0 if the opener cannot see it
 * @task.tid: the thread, likewise
 */
struct ipt_event {
	__u16 type;
	__u16 cause;
	__u32 cpu;
	__u64 position;
	__u64 tsc;
	union {
		__u64 end_tsc;
		struct {
			__s32 pid;
			__s32 tid;
		} task;
	};
};

#define IPT_MAX_BLOCK_LENGTH (1U << 30)

/**
 * struct ipt_block - The trace from one PSB to the next, or a part of it
 * @position: that of its first byte
 * @length: its number of bytes
 * @crc32c: its checksum. The CRC is iSCSI's: "123456789" gives 0xe3069283.
 */
struct ipt_block {
	__u64 position;
	__u32 length;
	__u32 crc32c;
};

/**
 * struct ipt_blocks - A request for the checksums of published trace
 * @size: the size of this struct
 * @flags: must be zero
 * @start: the position at which to begin
 * @end: the position at which to stop
 * @blocks: the address of an array of struct ipt_block
 * @count: its length; and on success, the number of entries filled in
 * @seed: the CRC of the bytes from the latest PSB up to @start, or 0
 *
 * The trace is cut at each PSB, and after IPT_MAX_BLOCK_LENGTH bytes without one. A PSB is the
 * last 16 bytes of a run of 02 82 pairs between @start and @end.
 *
 * The CRC of an entry that does not begin with a PSB covers its block's earlier bytes too: it
 * continues from that of the entry before, or from @seed.
 */
struct ipt_blocks {
	__u32 size;
	__u32 flags;
	__u64 start;
	__u64 end;
	__u64 blocks;
	__u32 count;
	__u32 seed;
};

/*
 * The sideband is a queue of records of what decoding needs beside the trace: which code the traced
 * processes have, what their threads are called, and how they end. docs/sideband.md explains it.
 */

/* ipt_sideband_config.flags */
#define IPT_SIDEBAND_MODULES (1U << 0) /* IPT_RECORD_MODULE; needs CAP_PERFMON */
#define IPT_SIDEBAND_HOLD_CRASHES (1U << 1) /* wait at a signal that dumps core */

#define IPT_WAIT_FOR_EVER 0xffffffffU
#define IPT_MAX_TRIGGERS 4
/* A slot holds a place in a file. The first are for the session's ranges, and the rest triggers. */
#define IPT_SLOTS (IPT_MAX_RANGES + IPT_MAX_TRIGGERS)

/**
 * struct ipt_sideband_config - A request for the sideband of all that a session traces
 * @size: the size of this struct
 * @flags: IPT_SIDEBAND_ bits
 * @wait_ms: how long a task may wait for an answer: 0 for never, or IPT_WAIT_FOR_EVER
 * @reserved: must be zero
 * @triggers: for each trigger that lies at one address in all processes, that address; or else 0
 * @refusal: says why, if the request is refused
 */
struct ipt_sideband_config {
	__u32 size;
	__u32 flags;
	__u32 wait_ms;
	__u32 reserved;
	__u64 triggers[IPT_MAX_TRIGGERS];
	struct ipt_refusal refusal;
};

/* ipt_sideband_record.type, with the fields that each uses. Skip types that you do not know. */
#define IPT_RECORD_LOST 1 /* records are missing from tsc on; code is the errno that says why */
#define IPT_RECORD_PROCESS 2 /* a scan begins, and lists all of its code anew; text is its name */
#define IPT_RECORD_EXEC 3 /* it has an empty address space; text is its name */
#define IPT_RECORD_FORK 4 /* it begins with a copy of the address space of parent */
#define IPT_RECORD_NAME 5 /* text names a thread; parent is its process if it is new, or else 0 */
#define IPT_RECORD_CODE 6 /* start to end is executable; offset, id and text tell the file */
#define IPT_RECORD_RANGE 7 /* the range in slot code lies from start to end, or is IPT_UNMAPPED */
#define IPT_RECORD_TRIGGER 8 /* the thread is about to run start, the trigger in slot code */
#define IPT_RECORD_SIGNAL 9 /* signal code kills it; detail is si_code; start is si_addr or 0 */
#define IPT_RECORD_EXIT 10 /* the thread has exited; code is its status, as for wait() */
#define IPT_RECORD_MODULE 11 /* the kernel module named text is about to run its init function */
#define IPT_RECORD_NO_SLOT 12 /* slot code could not be put in place; detail is the errno */

/* ipt_sideband_record.flags */
#define IPT_RECORD_WAITS (1U << 0) /* the thread waits for the answer, unless its time is up */
#define IPT_RECORD_IS_LAST (1U << 1) /* the exit ends the process */
#define IPT_RECORD_DUMPS_CORE (1U << 2) /* the signal's action is a core dump */
#define IPT_RECORD_HAS_FILE (1U << 3) /* for code, like the rest: IPT_IOC_RECORD_FILE applies */
#define IPT_RECORD_WRITABLE (1U << 4)
#define IPT_RECORD_SHARED (1U << 5)
#define IPT_RECORD_WRITTEN (1U << 6) /* a private mapping may differ from its file by now */
#define IPT_RECORD_VDSO (1U << 7)
#define IPT_RECORD_STACK (1U << 8)
#define IPT_RECORD_IS_NEW (1U << 9) /* its id has had no final answer */

/**
 * struct ipt_sideband_record - Something that happened to a thread or to its process
 * @size: the size of this struct
 * @text_size: the room at @text, which the caller sets. 4096 bytes hold any path.
 * @text: the address of that room. It receives a name or a path and a NUL, or only a NUL.
 * @type: an IPT_RECORD_ value
 * @flags: IPT_RECORD_ bits
 * @pid: the process, as the session's opener numbers tasks
 * @tid: the thread, likewise
 * @parent: see @type
 * @tsc: when. In each stream, the record's place is the first task event from this time on.
 * @code: see @type
 * @detail: see @type
 * @start: the first address
 * @end: the address after the last
 * @offset: where @start lies in the file
 * @id: is the same for all mappings of a file until that changes, and means nothing else. Memory
 *	without a file has one for each program that runs, and each vDSO has its own.
 *
 * After a record of code, of a range or of a trigger, each CPU that runs the process gets a task
 * event before the thread returns to user mode.
 */
struct ipt_sideband_record {
	__u32 size;
	__u32 text_size;
	__u64 text;
	__u16 type;
	__u16 flags;
	__s32 pid;
	__s32 tid;
	__s32 parent;
	__u64 tsc;
	__s32 code;
	__s32 detail;
	__u64 start;
	__u64 end;
	__u64 offset;
	__u64 id;
};

/* ipt_sideband_answer.flags */
#define IPT_ANSWER_FINAL (1U << 0) /* wait no more at code with this id; or disarm this trigger */

/**
 * struct ipt_sideband_answer - The answer to the latest record
 * @size: the size of this struct
 * @flags: IPT_ANSWER_ bits
 * @slots: for a record of code with a file, what lies in that file
 * @slots.offset: the first byte of the slot's range, or the instruction of its trigger
 * @slots.length: the number of its bytes, or 0 if the slot does not lie in this file
 */
struct ipt_sideband_answer {
	__u32 size;
	__u32 flags;
	struct {
		__u64 offset;
		__u64 length;
	} slots[IPT_SLOTS];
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
#define IPT_START_TAKE_OVER (1U << 1) /* take a whole CPU from sessions that follow tasks */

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
#define IPT_IOC_SIDEBAND _IOWR(IPT_IOC_TYPE, 8, __u32) /* struct ipt_sideband_config */
#define IPT_IOC_SCAN _IO(IPT_IOC_TYPE, 9) /* a process id, by value */
#define IPT_IOC_RECORD _IOWR(IPT_IOC_TYPE, 10, __u32) /* struct ipt_sideband_record */
#define IPT_IOC_RECORD_FILE _IO(IPT_IOC_TYPE, 11) /* returns a descriptor */
#define IPT_IOC_ANSWER _IOWR(IPT_IOC_TYPE, 12, __u32) /* struct ipt_sideband_answer */
#define IPT_IOC_NEXT_RUN _IO(IPT_IOC_TYPE, 13) /* the argument must be zero */

#endif
