// SPDX-License-Identifier: GPL-2.0
/*
 * Finds out what the kernel offers, which its version does not tell: distributions backport.
 *
 * This is no part of the module. Kbuild compiles it once for each PROBE_NAME below, and writes
 * IPT_HAVE_NAME to ipt-features.h if that succeeds. Only compat.h reads the answers. What is a
 * macro in the kernel needs no probe, since compat.h can test for it.
 */
#include <linux/types.h>

void ipt_probe(void);

#ifdef PROBE_EXEC_UPDATE_LOCK
#include <linux/sched/signal.h>
#define USE ((void)&current->signal->exec_update_lock)
#endif

#ifdef PROBE_VM_FLAGS_SET
#include <linux/mm.h>
#define USE vm_flags_set(NULL, 0)
#endif

#ifdef PROBE_COPY_SPLICE_READ
#include <linux/fs.h>
#define USE ((void)copy_splice_read)
#endif

#ifdef PROBE_PATH_PERMISSION
#include <linux/fs.h>
#define USE ((void)path_permission)
#endif

#ifdef PROBE_FILE_USER_PATH
#include <linux/fs.h>
#define USE ((void)file_user_path)
#endif

#ifdef PROBE_INODE_GET_CTIME
#include <linux/fs.h>
#define USE ((void)inode_get_ctime)
#endif

#ifdef PROBE_INODE_GET_MTIME
#include <linux/fs.h>
#define USE ((void)inode_get_mtime)
#endif

#ifdef PROBE_SLEEP_FLAGS
#include <linux/suspend.h>
#define USE unlock_system_sleep(lock_system_sleep())
#endif

#ifdef PROBE_BUILT_IN_CRC32C
#include <linux/crc32.h>
#define USE ((void)crc32c)
#endif

#ifdef PROBE_BASE64
#include <linux/base64.h>
#define USE ((void)base64_encode)
#endif

#ifdef PROBE_BASE64_VARIANTS
#include <linux/base64.h>
#define USE ((void)BASE64_STD)
#endif

#ifdef PROBE_TWAF_NO_ALLOC
#include <linux/task_work.h>
#define USE ((void)TWAF_NO_ALLOC)
#endif

#ifdef PROBE_SWITCH_PREV_STATE
#include <trace/events/sched.h>
#define USE trace_sched_switch(false, NULL, NULL, 0)
#endif

#ifdef PROBE_EXIT_GROUP_DEAD
#include <trace/events/sched.h>
#define USE trace_sched_process_exit(NULL, false)
#endif

#ifdef PROBE_PANIC_NOTIFIER_H
#include <linux/panic_notifier.h>
#endif

#ifdef PROBE_CPUID_API_H
#include <asm/cpuid/api.h>
#endif

#ifdef PROBE_EXEC_STATE
#include <linux/sched/exec_state.h>
#endif

void ipt_probe(void)
{
#ifdef USE
	USE;
#endif
}
