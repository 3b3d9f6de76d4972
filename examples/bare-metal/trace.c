// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "../../topa/caps.h"
#include "../../topa/config.h"
#include "../../topa/ring.h"
#include "machine.h"
#include "trace.h"

#define MSR_GLOBAL_STATUS_RESET 0x390
#define MSR_OUTPUT_BASE 0x560
#define MSR_OUTPUT_MASK 0x561
#define MSR_CTL 0x570
#define MSR_STATUS 0x571
#define GLOBAL_STATUS_TOPA_PMI TOPA_BIT(55)

__u8 ring_memory[RING_SIZE] __aligned(1 << REGION_SHIFT);

/* The second table is the window, for a CPU whose tables hold a single entry. */
static __u64 entries[2][PAGE_SIZE / sizeof(__u64)] __aligned(PAGE_SIZE);
static const struct topa_table tables[2] = {
	{ entries[0], (__u64)entries[0] },
	{ entries[1], (__u64)entries[1] },
};

static struct topa_ring ring = {
	.chain = { .tables = tables, .regions = REGIONS, .region_shift = REGION_SHIFT },
	.data = ring_memory,
};
static struct topa_filter filter;
static __u64 tail;

/* While this is set, all of the above is the NMI handler's. */
static _Atomic bool is_running;

static struct topa_leaf cpuid(__u32 number, __u32 subleaf)
{
	struct topa_leaf leaf;

	asm volatile("cpuid"
		     : "=a"(leaf.eax), "=b"(leaf.ebx), "=c"(leaf.ecx), "=d"(leaf.edx)
		     : "a"(number), "c"(subleaf));
	return leaf;
}

static void enable(void)
{
	struct topa_pointer pointer;

	if (!topa_ring_arm(&ring, tail, 0, &pointer))
		finish("the ring has no room");
	/* This asks for a PSB. */
	write_msr(MSR_STATUS, 0);
	write_msr(MSR_OUTPUT_BASE, pointer.base);
	write_msr(MSR_OUTPUT_MASK, pointer.mask);
	write_msr(MSR_GLOBAL_STATUS_RESET, GLOBAL_STATUS_TOPA_PMI);
	unmask_pmi();
	is_running = true;
	write_msr(MSR_CTL, filter.ctl);
}

/* The output registers and the ring's bytes count only once tracing is off. */
static void disable_and_send(void)
{
	struct topa_pointer pointer;
	enum topa_end end;

	is_running = false;
	write_msr(MSR_CTL, filter.ctl & ~TOPA_CTL_TRACE_EN);
	asm volatile("sfence" : : : "memory");
	pointer.base = read_msr(MSR_OUTPUT_BASE);
	pointer.mask = read_msr(MSR_OUTPUT_MASK);
	end = topa_ring_collect(&ring, read_msr(MSR_STATUS), pointer, false);
	if (end != TOPA_END_DISABLED)
		topa_ring_mark_gap(&ring);
	for (; tail < ring.head; tail++)
		send(PORT_TRACE, ring.data[topa_ring_offset(&ring, tail)]);
	if (end != TOPA_END_DISABLED)
		finish(end == TOPA_END_GUARD ? "trace was lost: the interrupt came too late" :
					       "trace was lost: the unit reported an error");
}

/* Output has entered the reserve. */
static void handle_pmi(void)
{
	if (!is_running)
		return;
	disable_and_send();
	enable();
}

void trace_start(void)
{
	/* The handler leaves the trace in one function and comes back in another. */
	struct ipt_config config = {
		.flags = IPT_TRACE_KERNEL | IPT_TRACE_NO_RET_COMPRESSION,
		.ring_size = RING_SIZE,
	};
	struct ipt_caps caps;
	enum topa_support support = topa_caps_read(&caps, cpuid);

	if (support != TOPA_SUPPORTED)
		finish(topa_support_text(support));
	if (topa_config_check(&config, &caps) != TOPA_ACCEPTED)
		finish(config.refusal.reason);
	topa_config_encode(&config, &filter);
	if (!(caps.cpu_features & IPT_CPU_TOPA_MULTI))
		ring.chain.window = &tables[1];
	for (__u32 n = 0; n < REGIONS; n++)
		topa_chain_set_region(&ring.chain, n, (__u64)&ring_memory[n << REGION_SHIFT]);
	topa_chain_link(&ring.chain);
	topa_ring_init(&ring, 0);
	set_nmi_handler(handle_pmi);
	enable();
}

__u64 trace_stop(void)
{
	disable_and_send();
	return tail;
}
