// SPDX-License-Identifier: GPL-2.0
/*
 * Calls a, b and c just after this CPU's ring has wrapped, and then panics or
 * oopses: reading /sys/kernel/debug/panic, oops, bug or stray does it. Before a
 * panic or a BUG(), another CPU spins with interrupts off. Reading oops first runs
 * more code than a log can hold, and reading stray calls into data.
 * Reading lost makes a BUG() once lost interrupts have let output run into its guard.
 * Reading nmi sends one, and gives the number that no driver has claimed.
 */
#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/kdebug.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/smp.h>
#include <asm/apic.h>
#include <asm/msr.h>
#include <asm/nmi.h>

/* See docs/emulator.md. */
#define MSR_FAULTS 0x400000e1
#define MSR_BYTES 0x400000e8
#define LOST_PMI 4

static bool spinning;
static int steps, unclaimed;
static int *nowhere;
/* Zeros read as instructions without a branch. */
static char zeros[PAGE_SIZE];
static void *stray = zeros;

static noinline void a(void)
{
	WRITE_ONCE(steps, 1);
}

static noinline void b(void)
{
	WRITE_ONCE(steps, 2);
}

static noinline void c(void)
{
	WRITE_ONCE(steps, 3);
}

static noinline void filler(void)
{
	WRITE_ONCE(steps, 0);
}

/* NOPs of 8 bytes leave no trace. The first lot fits in a log of 32 KiB, with little beside it. */
static noinline void wide(void)
{
	asm volatile(".fill 2 << 10, 8, 0x841f0f");
}

static noinline void too_wide(void)
{
	asm volatile(".fill 5 << 10, 8, 0x841f0f");
}

/* It has filled a few blocks by the time that it counts as spinning. */
static noinline void spin_widely(void *unused)
{
	for (int round = 0; round <= 16 || READ_ONCE(spinning); round++) {
		for (int n = 0; n < 256; n++)
			filler();
		wide();
		if (round == 16)
			WRITE_ONCE(spinning, true);
	}
}

static noinline void spin(void *unused)
{
	WRITE_ONCE(spinning, true);
	while (READ_ONCE(spinning))
		cpu_relax();
}

static int end_spin(struct notifier_block *block, unsigned long event, void *unused)
{
	if (event == DIE_OOPS)
		WRITE_ONCE(spinning, false);
	return NOTIFY_DONE;
}

static struct notifier_block die_notifier = { .notifier_call = end_spin };

static u32 region(void)
{
	return (u32)__rdmsr(MSR_IA32_RTIT_OUTPUT_MASK) >> 7;
}

/*
 * A wrap counts once the filler alone would fill a log. Otherwise the log would sometimes reach
 * back to other work of the kernel's, whose code takes the room of the trace.
 * The region's number is stale while tracing is on, but each interrupt refreshes it.
 */
static void fill_until_wrap(void)
{
	u64 enough = __rdmsr(MSR_BYTES) + SZ_32K;
	u32 before, now = region();

	do {
		before = now;
		for (int n = 0; n < 16; n++)
			filler();
		now = region();
	} while (now >= before || __rdmsr(MSR_BYTES) < enough);
}

static noinline int crash(void *how, u64 *value)
{
	bool panics = how == &spinning, is_bug = how == &steps;
	int other = cpumask_any_but(cpu_online_mask, get_cpu());

	if (panics || is_bug) {
		smp_call_function_single(other, is_bug ? spin_widely : spin, NULL, false);
		while (!READ_ONCE(spinning))
			cpu_relax();
	}
	local_irq_disable();
	fill_until_wrap();
	if (!how)
		too_wide();
	filler();
	a();
	b();
	c();
	if (panics)
		panic("asked for by a test");
	if (is_bug)
		BUG();
	if (how == &stray)
		((void (*)(void))READ_ONCE(stray))();
	*value = *READ_ONCE(nowhere);
	return 0;
}

static int crash_in_gap(void *unused, u64 *value)
{
	u64 written;

	local_irq_disable();
	__wrmsr(MSR_FAULTS, LOST_PMI, 0);
	do {
		written = __rdmsr(MSR_BYTES);
		for (int n = 0; n < 4096; n++)
			filler();
	} while (__rdmsr(MSR_BYTES) != written);
	__wrmsr(MSR_FAULTS, 0, 0);
	BUG();
}

static int count_nmi(unsigned int type, struct pt_regs *regs)
{
	unclaimed++;
	return NMI_HANDLED;
}

static int send_nmi(void *unused, u64 *value)
{
	int error = register_nmi_handler(NMI_UNKNOWN, count_nmi, 0, KBUILD_MODNAME);

	if (error)
		return error;
	msleep(150);
	apic->send_IPI(cpumask_any_but(cpu_online_mask, get_cpu()), NMI_VECTOR);
	put_cpu();
	for (int waited = 0; !READ_ONCE(unclaimed) && waited < 100; waited++)
		msleep(20);
	unregister_nmi_handler(NMI_UNKNOWN, KBUILD_MODNAME);
	*value = unclaimed;
	return 0;
}

DEFINE_DEBUGFS_ATTRIBUTE(operations, crash, NULL, "%llu\n");
DEFINE_DEBUGFS_ATTRIBUTE(gap_operations, crash_in_gap, NULL, "%llu\n");
DEFINE_DEBUGFS_ATTRIBUTE(nmi_operations, send_nmi, NULL, "%llu\n");

static int __init crash_init(void)
{
	debugfs_create_file_unsafe("panic", 0400, NULL, &spinning, &operations);
	debugfs_create_file_unsafe("oops", 0400, NULL, NULL, &operations);
	debugfs_create_file_unsafe("bug", 0400, NULL, &steps, &operations);
	debugfs_create_file_unsafe("lost", 0400, NULL, NULL, &gap_operations);
	debugfs_create_file_unsafe("nmi", 0400, NULL, NULL, &nmi_operations);
	debugfs_create_file_unsafe("stray", 0400, NULL, &stray, &operations);
	return register_die_notifier(&die_notifier);
}

module_init(crash_init);

MODULE_DESCRIPTION("Crashes the kernel for the tests of ipt");
MODULE_LICENSE("GPL");
