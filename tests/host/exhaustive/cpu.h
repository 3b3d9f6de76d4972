/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A CPU that writes a byte at a time, through the interface of driver/hw/msr.h. */
#ifndef IPT_EXHAUSTIVE_CPU_H
#define IPT_EXHAUSTIVE_CPU_H

#include "judge.h"

static void cpu_step_on(enum spelling spelling)
{
	if (spelling != AT_REGION_SIZE && now.offset == region) {
		now.index++;
		now.offset = 0;
	}
	if (spelling == PAST_END_ENTRY && (entries[now.index] & ENTRY_END)) {
		CHECK_EQ(entries[now.index] & ENTRY_ADDRESS, table.physical);
		now.index = 0;
	}
}

static void cpu_write(enum spelling spelling)
{
	uint64_t entry;

	cpu_step_on(PAST_END_ENTRY);
	entry = setting.single_entry ? window_entries[0] : entries[now.index];
	REQUIRE((entry & ENTRY_ADDRESS) / PAGE * region + now.offset == now.written % size,
		"a byte lands in the wrong place");
	now.written++;
	now.offset++;
	REQUIRE(now.written <= now.tail + size, "an unread byte is overwritten");
	now.had_pmi |= setting.single_entry && now.offset == region - MARGIN;
	if (now.offset < region)
		return;
	if (!(entry & ENTRY_STOP)) {
		now.had_pmi |= !!(entry & ENTRY_INT);
		cpu_step_on(spelling);
		return;
	}
	REQUIRE(entry & ENTRY_INT, "output stops without a PMI");
	REQUIRE(now.had_pmi || now.holding, "no PMI comes before the STOP");
	now.stopped = true;
	now.owes_ovf = true;
	/* The manuals have a STOP leave the offset on the last byte, or after it. */
	now.offset -= spelling == PAST_END_ENTRY;
	cpu_step_on(spelling == AT_NEXT_ENTRY && !setting.single_entry ? spelling : AT_REGION_SIZE);
}

bool ipt_msr_may_be_in_vmx(void)
{
	return now.in_vmx;
}

void ipt_msr_enable(struct ipt_registers *regs, const struct topa_filter *filter, u64 ctl,
		    struct topa_pointer pointer, bool psb)
{
	judge();
	REQUIRE(!now.on && !now.in_vmx, "a write to IA32_RTIT_CTL faults");
	REQUIRE(!now.owes_ovf, "a loss goes unreported");
	REQUIRE(!now.in_gap, "output comes on inside a gap");
	REQUIRE(psb || !now.owes_psb, "trace resumes without a PSB");
	REQUIRE(seen.named_task || !now.owes_psb || !(writer.flags & IPT_TRACE_SWITCHES),
		"trace resumes without naming its task");
	now.index = (uint32_t)pointer.mask >> 7;
	now.offset = pointer.mask >> 32;
	REQUIRE(pointer.base == pointer_at(0, 0).base && pointer.mask >> 32 < region &&
			now.index < (setting.single_entry ? 1 : setting.regions),
		"the registers raise an operational error");
	REQUIRE(!setting.single_entry || ((window_entries[0] % PAGE) == (ENTRY_INT | ENTRY_STOP) &&
					  window_entries[1] == (window.physical | ENTRY_END)),
		"the window is not one region with INT and STOP");
	now.written = writer.ring.head;
	now.on = true;
	now.owes_psb = false;
	/* One byte stands for a PSB+ that is written although no privilege level is traced. */
	if (!(ctl & CTL_PRIVILEGE_LEVELS))
		cpu_write(PAST_END_ENTRY);
}

bool ipt_msr_disable(struct ipt_registers *regs)
{
	bool was_on = !now.cut_by_vmx;

	REQUIRE(now.on, "the registers are read without an enable");
	regs->status = seen.ending.status | (now.stopped ? STATUS_STOPPED : 0);
	regs->pointer = pointer_at(now.index, now.offset);
	/* stop_output() takes this back if the writer reports that output was cut. */
	now.ends_in_ovf &= seen.position == now.written;
	seen.position = now.written;
	now.on = false;
	now.stopped = false;
	now.cut_by_vmx = false;
	now.index = 0;
	now.offset = 0;
	now.had_pmi = false;
	return was_on;
}

#endif
