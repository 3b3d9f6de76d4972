/* SPDX-License-Identifier: GPL-2.0 */
/* Everything that depends on the kernel's version or configuration. */
#ifndef IPT_COMPAT_H
#define IPT_COMPAT_H

#include <linux/base64.h>
#include <linux/crc32.h>
#include <linux/device.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/sched/coredump.h>
#include <linux/task_work.h>
#include <linux/version.h>
#include <asm/cpufeature.h>
#include <asm/msr.h>

/* sparse does not know __has_include, and checks only against kernels without these. */
#ifndef __CHECKER__
#if __has_include("asm/cpuid/api.h")
#include <asm/cpuid/api.h>
#endif
#if __has_include("linux/sched/exec_state.h")
#include <linux/sched/exec_state.h>
#define IPT_HAVE_EXEC_STATE
#endif
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "ipt needs Linux 6.1 or later"
#endif
#if !defined(CONFIG_X86_64) || !defined(CONFIG_TRACEPOINTS)
#error "ipt needs an x86-64 kernel with CONFIG_TRACEPOINTS"
#endif
#ifdef CONFIG_PREEMPT_RT
#error "ipt takes spinlocks in tracepoint probes, which PREEMPT_RT forbids"
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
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
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 4, 0)
	return class_create(THIS_MODULE, name);
#else
	return class_create(name);
#endif
}

/* These mark kernel threads, and the workers that io_uring and vhost add to a process. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 4, 0)
#define IPT_PF_NO_USER_CODE (PF_KTHREAD | PF_IO_WORKER)
#else
#define IPT_PF_NO_USER_CODE (PF_KTHREAD | PF_USER_WORKER)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 5, 0)
#define copy_splice_read generic_file_splice_read
#endif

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
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 15, 0)
	u64 sum = ~crc;

	/*
	 * These kernels have crc32c() in a module, and depending on it would make a plain insmod of
	 * ours fail. The instruction uses no FPU state.
	 */
	if (boot_cpu_has(X86_FEATURE_XMM4_2))
		for (; size >= sizeof(u64); bytes += sizeof(u64), size -= sizeof(u64))
			asm("crc32q %1, %0" : "+r"(sum) : "m"(*(const u8(*)[sizeof(u64)])bytes));
	return ~__crc32c_le(sum, bytes, size);
#else
	return ~crc32c(~crc, bytes, size);
#endif
}

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 16, 0)
#define native_wrmsrq native_wrmsrl
#define IPT_EXIT_PROBE(name) void name(void *unused, struct task_struct *task)
#else
#define IPT_EXIT_PROBE(name) void name(void *unused, struct task_struct *task, bool group_dead)
#endif

/**
 * ipt_base64_encode() - Encode bytes as standard Base64, with padding
 * @bytes: the data
 * @size: its length
 * @text: receives the text, which is not terminated
 *
 * Context: Any, including NMI.
 * Return: The length of the text.
 */
static inline int ipt_base64_encode(const u8 *bytes, int size, char *text)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 19, 0)
	return base64_encode(bytes, size, text);
#else
	return base64_encode(bytes, size, text, true, BASE64_STD);
#endif
}

/* Under the runqueue lock, KASAN must not allocate to record the stack. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0) && LINUX_VERSION_CODE < KERNEL_VERSION(6, 14, 0)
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
