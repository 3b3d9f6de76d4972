// SPDX-License-Identifier: GPL-2.0
/*
 * The notifiers come too late to freeze anything: by then the kernel has printed
 * for long enough to lap the rings, and a panic has halted the other CPUs or gone
 * into kdump. But both kinds of crash set oops_in_progress before their first
 * printk(), and printk() has a tracepoint. Only BUG() prints two lines before that.
 */
#include <linux/delay.h>
#include <linux/kdebug.h>
#include <linux/tracepoint.h>
#include <asm/apic.h>
#include <asm/nmi.h>
#include <asm/tsc.h>

#include "../compat.h"
#include "../session/cpu.h"
#include "crash.h"
#include "log.h"

#define HANDLER_NAME "ipt_freeze"
/* This is as long as a panic waits for the other CPUs. */
#define FREEZE_TIMEOUT_MS 1000
/* How long an NMI of ours may take to arrive. */
#define NMI_DELAY_MS 100

static struct tracepoint *console_tracepoint;
static void (*reporter)(const char *reason);
static int is_frozen, reported;
/* The latest ipt_crash_recover() found the crash over. */
static bool seemed_over;

static DEFINE_PER_CPU(bool, nmi_pending);
static u64 nmi_sent_at;
/* Where this CPU's trace stood, if its latest message was "cut here"; else 0. */
static DEFINE_PER_CPU(u64, cut_here_position);

static bool is_recording(int number)
{
	/* Pairs with the store that follows the session's first start. */
	const struct ipt_session *session = smp_load_acquire(&per_cpu(ipt_streams, number).session);

	return session && ipt_writer_unit(&session->writer);
}

static unsigned int stop_recording(struct ipt_session *session, void *unused)
{
	/* The session is loaded, so only VMX can be keeping it from its unit. */
	bool is_in_vmx = session->writer.gap_needs_unit;
	unsigned int actions = ipt_writer_stop(&session->writer, IPT_STOP_REQUEST);

	if (is_in_vmx)
		this_cpu_write(ipt_streams.outdated_head, session->writer.ring.head);
	return actions;
}

/*
 * Publish this CPU's recording and make @change, which may be NULL. Return the position at which
 * the recording goes on, after the OVF of any gap; or 0 if it does not go on.
 */
static u64 change_here(ipt_change_fn change)
{
	struct ipt_session *session;
	struct ipt_cpu *cpu;
	u64 head = 0;

	/* The crash has interrupted another change, so the writer cannot be touched. */
	if (this_cpu_read(ipt_cpus.busy))
		return 0;
	cpu = ipt_cpu_enter();
	session = cpu->session;
	if (session && session == this_cpu_read(ipt_streams.session)) {
		ipt_cpu_change(cpu, change, NULL);
		if (cpu->session && !session->writer.gap_cause)
			head = session->writer.ring.head;
	}
	ipt_cpu_leave(cpu);
	return head;
}

static void freeze_here(void)
{
	change_here(stop_recording);
}

/*
 * NMIs do not say who sent them, so all are claimed while one of ours may be under way. Ours can
 * wait long for another handler, or follow a PMI that was taken for it.
 */
static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	if (!READ_ONCE(is_frozen))
		return NMI_DONE;
	freeze_here();
	if (this_cpu_xchg(nmi_pending, false) ||
	    (s64)(rdtsc() - READ_ONCE(nmi_sent_at)) < (s64)tsc_khz * NMI_DELAY_MS)
		return NMI_HANDLED;
	return NMI_DONE;
}

/*
 * Only its own CPU can flush a trace, and only an NMI reaches one with interrupts off. Return true
 * if another CPU was still recording.
 */
static bool send_freeze_nmis(void)
{
	bool sent = false;
	int number;

	for_each_online_cpu(number) {
		if (number != smp_processor_id() && is_recording(number)) {
			WRITE_ONCE(nmi_sent_at, rdtsc());
			/* The NMI must find both. */
			smp_store_mb(per_cpu(nmi_pending, number), true);
			apic->send_IPI(number, NMI_VECTOR);
			sent = true;
		}
	}
	return sent;
}

static void freeze(void)
{
	unsigned long flags;
	bool is_first;

	local_irq_save(flags);
	WRITE_ONCE(seemed_over, false);
	is_first = !xchg(&is_frozen, true);
	/* Another CPU's printk() can come first, and its NMI does not reach a CPU inside one. */
	freeze_here();
	for (int waited = 0; is_first && waited < FREEZE_TIMEOUT_MS && send_freeze_nmis(); waited++)
		mdelay(1);
	local_irq_restore(flags);
}

static bool begins(const char *text, size_t size, const char *start)
{
	return size >= strlen(start) && !strncasecmp(text, start, strlen(start));
}

/*
 * A warning begins with the same line as a BUG(), and must not end the recording. So that line
 * only marks the place, and the log leaves out the time that the console took over it.
 */
static void on_printk(void *unused, const char *text, size_t size)
{
	u64 position = this_cpu_xchg(cut_here_position, 0);

	if (unlikely(oops_in_progress)) {
		freeze();
	} else if (begins(text, size, "------------[ cut here ]")) {
		this_cpu_write(cut_here_position, change_here(NULL));
	} else if (position && begins(text, size, "kernel BUG at ")) {
		this_cpu_write(ipt_streams.crashed_at, position);
		freeze();
	}
}

static int report_once(const char *reason)
{
	freeze();
	if (!xchg(&reported, true))
		reporter(reason);
	return NOTIFY_DONE;
}

static int on_die(struct notifier_block *block, unsigned long event, void *unused)
{
	return event == DIE_OOPS ? report_once("oops") : NOTIFY_DONE;
}

static int on_panic(struct notifier_block *block, unsigned long event, void *unused)
{
	return report_once("panic");
}

static struct notifier_block die_notifier = { .notifier_call = on_die };
/* Other notifiers hand the machine to its hypervisor or its watchdog. */
static struct notifier_block panic_notifier = { .notifier_call = on_panic, .priority = INT_MAX };

bool ipt_crash_in_progress(void)
{
	/* Pairs with the xchg() in freeze(), for a caller that has seen a session stop. */
	smp_rmb();
	return READ_ONCE(is_frozen);
}

void ipt_crash_recover(void)
{
	bool seems_over = ipt_crash_in_progress() && !READ_ONCE(oops_in_progress);

	/* An oops that ends in a panic prints for a while with oops_in_progress clear. */
	if (!xchg(&seemed_over, seems_over) || !seems_over)
		return;
	WRITE_ONCE(reported, false);
	/* The next freeze must find reported clear. */
	smp_store_release(&is_frozen, false);
}

static void match_tracepoint(struct tracepoint *tracepoint, void *unused)
{
	if (!strcmp(tracepoint->name, "console"))
		console_tracepoint = tracepoint;
}

int ipt_crash_watch(void (*report)(const char *reason))
{
	int error;

	reporter = report;
	for_each_kernel_tracepoint(match_tracepoint, NULL);
	if (!console_tracepoint) {
		pr_err("ipt: not loading: recorder_kib needs the kernel's console tracepoint\n");
		return -ENODEV;
	}
	error = register_nmi_handler(NMI_LOCAL, on_nmi, 0, HANDLER_NAME);
	if (error)
		return error;
	error = tracepoint_probe_register(console_tracepoint, on_printk, NULL);
	if (error) {
		unregister_nmi_handler(NMI_LOCAL, HANDLER_NAME);
		return error;
	}
	/* These fail only for a block that is registered already. */
	register_die_notifier(&die_notifier);
	atomic_notifier_chain_register(&panic_notifier_list, &panic_notifier);
	return 0;
}

void ipt_crash_unwatch(void)
{
	atomic_notifier_chain_unregister(&panic_notifier_list, &panic_notifier);
	unregister_die_notifier(&die_notifier);
	tracepoint_probe_unregister(console_tracepoint, on_printk, NULL);
	tracepoint_synchronize_unregister();
	unregister_nmi_handler(NMI_LOCAL, HANDLER_NAME);
}
