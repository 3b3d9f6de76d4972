/* SPDX-License-Identifier: GPL-2.0 */
/* Which system calls can give a task new code, and where. */
#ifndef IPT_SIDEBAND_SYSCALLS_H
#define IPT_SIDEBAND_SYSCALLS_H

#include <linux/compat.h>
#include <asm/unistd.h>

/* Calls of one kind have the same first three arguments. */
enum ipt_syscall_kind {
	IPT_SYSCALL_OTHER,
	IPT_SYSCALL_MMAP,
	IPT_SYSCALL_MPROTECT,
	IPT_SYSCALL_MREMAP,
	IPT_SYSCALL_REMAP_FILE_PAGES,
	IPT_SYSCALL_SHMAT,
	IPT_SYSCALL_CLONE,
	/* Only 32-bit programs have these, whose arguments or results lie in memory. */
	IPT_SYSCALL_OLD_MMAP,
	IPT_SYSCALL_IPC,
};

#define IPT_SYSCALL_COUNT 512

/* An enum ipt_syscall_kind for each number: of 64-bit and x32 calls, and then of 32-bit ones. */
extern const u8 ipt_syscall_kinds[2][IPT_SYSCALL_COUNT];

/**
 * struct ipt_syscall_effect - What a system call has done
 * @is_new_task: the caller is the child of a fork or a clone, and has not run user code yet
 * @start: otherwise, the first address at which there may be new code
 * @end: the address after the last
 */
struct ipt_syscall_effect {
	bool is_new_task;
	u64 start;
	u64 end;
};

/**
 * ipt_syscall_kind() - Classify the system call that the calling task is returning from
 * @regs: its user registers
 *
 * Context: The sys_exit probe.
 * Return: The kind.
 */
static inline enum ipt_syscall_kind ipt_syscall_kind(const struct pt_regs *regs)
{
	u32 number = regs->orig_ax & ~__X32_SYSCALL_BIT;

	return number < IPT_SYSCALL_COUNT ? ipt_syscall_kinds[!!in_ia32_syscall()][number] :
					    IPT_SYSCALL_OTHER;
}

/**
 * ipt_syscall_effect() - Find out what that system call has done
 * @regs: the calling task's user registers
 * @result: what the call returns
 * @effect: receives the answer
 *
 * Context: The sys_exit probe.
 * Return: false if it has done nothing that a sideband cares for.
 */
bool ipt_syscall_effect(const struct pt_regs *regs, long result, struct ipt_syscall_effect *effect);

#endif
