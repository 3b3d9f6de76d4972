// SPDX-License-Identifier: GPL-2.0
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/personality.h>
#include <linux/sched.h>
#include <linux/shm.h>
#include <uapi/linux/shm.h>

#include "syscalls.h"

const u8 ipt_syscall_kinds[2][IPT_SYSCALL_COUNT] = {
	{
		[__NR_mmap] = IPT_SYSCALL_MMAP,
		[__NR_mprotect] = IPT_SYSCALL_MPROTECT,
		[__NR_pkey_mprotect] = IPT_SYSCALL_MPROTECT,
		[__NR_mremap] = IPT_SYSCALL_MREMAP,
		[__NR_remap_file_pages] = IPT_SYSCALL_REMAP_FILE_PAGES,
		[__NR_shmat] = IPT_SYSCALL_SHMAT,
		[__NR_fork] = IPT_SYSCALL_CLONE,
		[__NR_vfork] = IPT_SYSCALL_CLONE,
		[__NR_clone] = IPT_SYSCALL_CLONE,
		[__NR_clone3] = IPT_SYSCALL_CLONE,
	},
	/* The kernel has no names for these numbers that all versions share. */
	{
		[192] = IPT_SYSCALL_MMAP, /* mmap2 */
		[125] = IPT_SYSCALL_MPROTECT,
		[380] = IPT_SYSCALL_MPROTECT, /* pkey_mprotect */
		[163] = IPT_SYSCALL_MREMAP,
		[257] = IPT_SYSCALL_REMAP_FILE_PAGES,
		[397] = IPT_SYSCALL_SHMAT,
		[2] = IPT_SYSCALL_CLONE, /* fork */
		[190] = IPT_SYSCALL_CLONE, /* vfork */
		[120] = IPT_SYSCALL_CLONE,
		[435] = IPT_SYSCALL_CLONE, /* clone3 */
		[90] = IPT_SYSCALL_OLD_MMAP,
		[117] = IPT_SYSCALL_IPC,
	},
};

static bool may_execute(bool is_asked_for)
{
	return is_asked_for || (current->personality & READ_IMPLIES_EXEC);
}

static bool set_range(struct ipt_syscall_effect *effect, u64 start, u64 length)
{
	effect->start = start;
	effect->end = start + PAGE_ALIGN(length);
	return effect->start < effect->end;
}

bool ipt_syscall_effect(const struct pt_regs *regs, long result, struct ipt_syscall_effect *effect)
{
	u64 first = in_ia32_syscall() ? (u32)regs->bx : regs->di;
	u64 second = in_ia32_syscall() ? (u32)regs->cx : regs->si;
	u64 third = in_ia32_syscall() ? (u32)regs->dx : regs->dx;
	bool succeeded = !IS_ERR_VALUE(result);

	/* Where a call does not show its range, all code is reported again. */
	*effect = (struct ipt_syscall_effect){ .end = TASK_SIZE_MAX };
	switch (ipt_syscall_kind(regs)) {
	case IPT_SYSCALL_MMAP:
		return succeeded && may_execute(third & PROT_EXEC) &&
		       set_range(effect, result, second);
	case IPT_SYSCALL_MPROTECT:
		/* One that fails can have changed the start of its range. */
		return may_execute(third & PROT_EXEC) && set_range(effect, first, second);
	case IPT_SYSCALL_MREMAP:
		return succeeded && set_range(effect, result, third);
	case IPT_SYSCALL_REMAP_FILE_PAGES:
		return succeeded && set_range(effect, first & PAGE_MASK, second);
	case IPT_SYSCALL_IPC:
		return succeeded && (u16)first == SHMAT && may_execute(third & SHM_EXEC);
	case IPT_SYSCALL_SHMAT:
		return succeeded && may_execute(third & SHM_EXEC);
	case IPT_SYSCALL_OLD_MMAP:
		return succeeded;
	case IPT_SYSCALL_CLONE:
		effect->is_new_task = true;
		return !result;
	default:
		return false;
	}
}
