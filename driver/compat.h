/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Everything that differs between kernels. No choice is made by version: probes.c finds the
 * IPT_HAVE_ features.
 */
#ifndef IPT_COMPAT_H
#define IPT_COMPAT_H

#include <ipt-features.h>

#include <linux/crc32.h>
#include <linux/device.h>
#include <linux/freezer.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/sched/coredump.h>
#include <linux/suspend.h>
#include <linux/task_work.h>
#include <asm/cpufeature.h>
#include <asm/msr.h>

#ifdef IPT_HAVE_BASE64
#include <linux/base64.h>
#endif
#ifdef IPT_HAVE_CPUID_API_H
#include <asm/cpuid/api.h>
#endif
#ifdef IPT_HAVE_EXEC_STATE
#include <linux/sched/exec_state.h>
#endif
#ifdef IPT_HAVE_PANIC_NOTIFIER_H
#include <linux/panic_notifier.h>
#endif

#ifndef IPT_HAVE_EXEC_UPDATE_LOCK
#error "ipt needs Linux 5.10.11 or later: this kernel lacks exec_update_lock"
#endif
#if !defined(CONFIG_X86_64) || !defined(CONFIG_TRACEPOINTS)
#error "ipt needs an x86-64 kernel with CONFIG_TRACEPOINTS"
#endif
#ifdef CONFIG_PREEMPT_RT
#error "ipt takes spinlocks in tracepoint probes, which PREEMPT_RT forbids"
#endif

#ifndef IPT_HAVE_VM_FLAGS_SET
/**
 * vm_flags_set() - Set bits in a mapping's flags, as later kernels do
 * @vma: the mapping
 * @flags: the bits
 *
 * Context: mmap_lock held for writing.
 */
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

/**
 * vm_flags_clear() - Clear bits in a mapping's flags, as later kernels do
 * @vma: the mapping
 * @flags: the bits
 *
 * Context: mmap_lock held for writing.
 */
static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

/**
 * ipt_class_create() - Create a class of devices that belongs to this module
 * @name: its name in sysfs
 *
 * Context: Process. May sleep.
 * Return: The class, or an ERR_PTR().
 */
static inline struct class *ipt_class_create(const char *name)
{
#ifdef class_create
	return class_create(THIS_MODULE, name);
#else
	return class_create(name);
#endif
}

/* These mark kernel threads, and the workers that io_uring and vhost add to a process. */
#ifdef PF_USER_WORKER
#define IPT_PF_NO_USER_CODE (PF_KTHREAD | PF_USER_WORKER)
#else
#define IPT_PF_NO_USER_CODE (PF_KTHREAD | PF_IO_WORKER)
#endif

/* Linux 5.10 marks a page that is charged to a cgroup in a way that keeps it from being mapped. */
#ifdef PG_kmemcg
#define IPT_GFP_MAPPABLE GFP_KERNEL
#else
#define IPT_GFP_MAPPABLE GFP_KERNEL_ACCOUNT
#endif

/* TASK_FREEZABLE lets the freezer pass over a sleeping task. Older kernels have a call for that. */
#ifdef TASK_FREEZABLE
#define freezable_schedule schedule
#define freezable_schedule_timeout schedule_timeout
#else
#define TASK_FREEZABLE 0
#endif

/*
 * The state of a task that waits for a reader. No signal but a fatal one may end the wait, since a
 * handler is user code. The wait adds nothing to the load average and is no hung task.
 */
#define IPT_TASK_HELD (TASK_KILLABLE | TASK_NOLOAD | TASK_FREEZABLE)

#ifndef IPT_HAVE_PATH_PERMISSION
#define path_permission(path, mask) inode_permission(d_inode((path)->dentry), mask)
#endif
#ifndef IPT_HAVE_FILE_USER_PATH
#define file_user_path(file) (&(file)->f_path)
#endif
#ifndef IPT_HAVE_INODE_GET_CTIME
#define inode_get_ctime(inode) ((inode)->i_ctime)
#endif
#ifndef IPT_HAVE_INODE_GET_MTIME
#define inode_get_mtime(inode) ((inode)->i_mtime)
#endif

/* Older kernels return no flags from the lock for the unlock to take. */
#ifdef IPT_HAVE_SLEEP_FLAGS
#define ipt_lock_system_sleep() lock_system_sleep()
#define ipt_unlock_system_sleep(flags) unlock_system_sleep(flags)
#else
#define ipt_lock_system_sleep() (lock_system_sleep(), 0)
#define ipt_unlock_system_sleep(flags) ((void)(flags), unlock_system_sleep())
#endif

#ifndef IPT_HAVE_COPY_SPLICE_READ
#define copy_splice_read generic_file_splice_read
#endif

/* Add @size bytes to @sum without a loop. @size is a constant multiple of 8. */
#define IPT_CRC32C_UNROLLED(sum, bytes, size)       \
	asm(".set .Lipt_offset, 0\n"                \
	    ".rept " #size " / 8\n"                 \
	    "crc32q .Lipt_offset(%1), %0\n"         \
	    ".set .Lipt_offset, .Lipt_offset + 8\n" \
	    ".endr"                                 \
	    : "+r"(sum)                             \
	    : "r"(bytes), "m"(*(const u8(*)[size])(bytes)))

/**
 * ipt_crc32c() - Continue a standard CRC32C
 * @crc: that of the earlier bytes, or 0 if there are none
 * @bytes: the next ones
 * @size: how many there are
 *
 * Context: Any, including NMI.
 * Return: The CRC of all the bytes.
 */
static inline u32 ipt_crc32c(u32 crc, const void *bytes, size_t size)
{
#ifndef IPT_HAVE_BUILT_IN_CRC32C
	u64 sum = ~crc;

	/*
	 * These kernels have crc32c() in a module, and depending on it would make a plain insmod of
	 * ours fail. The instruction uses no FPU state.
	 */
	if (boot_cpu_has(X86_FEATURE_XMM4_2)) {
		for (; size >= 512; bytes += 512, size -= 512)
			IPT_CRC32C_UNROLLED(sum, bytes, 512);
		for (; size >= 64; bytes += 64, size -= 64)
			IPT_CRC32C_UNROLLED(sum, bytes, 64);
		for (; size >= sizeof(u64); bytes += sizeof(u64), size -= sizeof(u64))
			asm("crc32q %1, %0" : "+r"(sum) : "m"(*(const u8(*)[sizeof(u64)])bytes));
		for (; size; bytes++, size--)
			asm("crc32b %1, %k0" : "+r"(sum) : "m"(*(const u8 *)bytes));
		return ~sum;
	}
	return ~__crc32c_le(sum, bytes, size);
#else
	return ~crc32c(~crc, bytes, size);
#endif
}

#ifdef native_wrmsrl
#define native_wrmsrq native_wrmsrl
#endif

/* These declare probes for sched_switch and sched_process_exit, which have gained parameters. */
#ifdef IPT_HAVE_SWITCH_PREV_STATE
#define IPT_SWITCH_PROBE(name)                                                                    \
	void name(void *unused, bool preempt, struct task_struct *prev, struct task_struct *next, \
		  unsigned int prev_state)
#else
#define IPT_SWITCH_PROBE(name) \
	void name(void *unused, bool preempt, struct task_struct *prev, struct task_struct *next)
#endif
#ifdef IPT_HAVE_EXIT_GROUP_DEAD
#define IPT_EXIT_PROBE(name) void name(void *unused, struct task_struct *task, bool group_dead)
#else
#define IPT_EXIT_PROBE(name) void name(void *unused, struct task_struct *task)
#endif

/*
 * The crash recorder prints Base64. A kernel without that also calls printk()'s tracepoint only
 * once a line goes to a console, which is too late or never.
 */
#ifdef IPT_HAVE_BASE64
#define IPT_CAN_RECORD_CRASHES true
#else
#define IPT_CAN_RECORD_CRASHES false
#endif

/**
 * ipt_base64_encode() - Encode bytes as standard Base64, with padding
 * @bytes: the data
 * @size: its length
 * @text: receives the text, which is not terminated
 *
 * Context: Any, including NMI.
 * Return: The length of the text, which is empty unless IPT_CAN_RECORD_CRASHES.
 */
static inline int ipt_base64_encode(const u8 *bytes, int size, char *text)
{
#if defined(IPT_HAVE_BASE64_VARIANTS)
	return base64_encode(bytes, size, text, true, BASE64_STD);
#elif defined(IPT_HAVE_BASE64)
	return base64_encode(bytes, size, text);
#else
	return 0;
#endif
}

/* Under the runqueue lock, KASAN must not allocate to record the stack. */
#ifdef IPT_HAVE_TWAF_NO_ALLOC
#define IPT_TWA_RESUME (TWA_RESUME | TWAF_NO_ALLOC)
#else
#define IPT_TWA_RESUME TWA_RESUME
#endif

/* Kbuild looks for the export. */
#ifdef IPT_HAVE_TASK_WORK
#define IPT_HOLDS_BY_SIGNAL false
#else
#define IPT_HOLDS_BY_SIGNAL true
#endif

#ifdef IPT_HAVE_EXEC_STATE
/**
 * ipt_is_dumpable() - Tell whether a task's own user may inspect it
 * @task: the task, with a reference
 * @mm: its address space, with a reference
 *
 * Newer kernels keep the flag outside @mm, and export no function that reads it.
 *
 * Context: Any but NMI.
 * Return: true if it may.
 */
static inline bool ipt_is_dumpable(struct task_struct *task, struct mm_struct *mm)
{
	bool dumpable;

	rcu_read_lock();
	dumpable = READ_ONCE(rcu_dereference(task->exec_state)->dumpable) == TASK_DUMPABLE_OWNER;
	rcu_read_unlock();
	return dumpable;
}
#else
static inline bool ipt_is_dumpable(struct task_struct *task, struct mm_struct *mm)
{
	return get_dumpable(mm) == SUID_DUMP_USER;
}
#endif

#endif
