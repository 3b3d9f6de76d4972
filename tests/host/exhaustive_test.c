// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Takes the driver's writer, and topa/ below it, through every state that a small ring can reach.
 *
 * Below the writer is a model CPU, in place of driver/hw/msr.c. Above it, this file carries out its
 * actions as driver/session/cpu.c does. The judge knows where each byte belongs by counting, and
 * holds the status page, the events and the ring's bytes against that.
 *
 * The CPU writes a byte at a time, and after each the driver may or may not be entered. That covers
 * the timer, and a PMI at every delay, merged or lost. The reader moves only while output is off:
 * the writer looks at no other time, and an earlier move could only hide an overwrite. States that
 * differ by whole laps are taken to be the same.
 *
 * There would be too many states if both rings could fill. So one kind of search has a reader that
 * takes trace a byte at a time and events at once. The other has one that takes trace at once and
 * events one by one, and adds switch events, offline CPUs, VMX and lost tasks.
 */
#include "exhaustive/cpu.h"

/* The session */

/* What becomes of a request to hold the task. */
enum hold { HELD_AT_ONCE, HELD_LATER, NOT_PERMITTED, HOLDS };

static void carry_out(unsigned int actions, enum hold hold)
{
	judge();
	if (actions & IPT_ACTION_HOLD) {
		REQUIRE(writer.unit && !now.on, "a hold is asked for in the wrong state");
		now.held |= hold == HELD_AT_ONCE;
		if (hold == NOT_PERMITTED)
			actions |= ipt_writer_refuse_hold(&writer);
		else if (!now.held)
			actions |= ipt_writer_use_reserve(&writer);
		if (!now.on)
			judge();
	}
	if (actions & IPT_ACTION_FINISH_STOP) {
		REQUIRE(status.state != IPT_STATE_STOPPED, "the stop is published too early");
		REQUIRE(records[(status.event_head - 1) % EVENTS].type == IPT_EVENT_STOP,
			"a stop has no event");
		ipt_writer_finish_stop(&writer);
		ipt_writer_detach(&writer);
	}
	seen.woke_reader |= !!(actions & IPT_ACTION_WAKE);
}

static void stop_output(struct ending ending)
{
	bool is_cut = now.stopped || (ending.status & STATUS_ERROR), was_in_ovf = now.ends_in_ovf;
	bool may_be_cut = is_cut || ending.status, lost_to_vmx = now.cut_by_vmx;
	/* How far the registers show that the CPU came. */
	uint64_t shown = now.written - (now.stopped && now.offset == region - 1);
	unsigned int actions;

	if (!now.on)
		return;
	seen.ending = ending;
	paint_psb(ending.psb);
	actions = ipt_writer_stop_output(&writer);
	now.owes_ovf |= is_cut || writer.ring.head < now.written;
	REQUIRE(status.gaps || !now.owes_ovf, "a loss goes unreported");
	REQUIRE(!status.gaps || may_be_cut || lost_to_vmx,
		"a gap is reported where nothing was lost");
	if (status.gaps && may_be_cut) {
		bool has_psb = ending.psb != NONE && ending.psb >= now.head &&
			       ending.psb + 18 <= shown;

		seen.position = has_psb ? ending.psb : now.head;
		now.ends_in_ovf = was_in_ovf && seen.position == now.head;
		if (setting.single_entry && writer.running)
			take_overrun_region();
	}
	REQUIRE(!writer.running || !ending.status ||
			(status.gaps && !(ending.status & STATUS_ERROR)),
		"an error or a stop range does not stop the session");
	carry_out(actions, HELD_LATER);
}

/* The moves */

static void try_update(const struct state *from, uint32_t watermark, enum hold hold)
{
	unsigned int actions;

	begin(from, "the driver's return");
	writer.watermark = watermark;
	actions = ipt_writer_update(&writer);
	REQUIRE(setting.mode != IPT_MODE_LOSSLESS || !status.gaps || now.in_vmx,
		"a lossless writer opens a gap without asking for a hold");
	REQUIRE(!(actions & IPT_ACTION_POLL_PEERS) ==
			(writer.tail == from->tail || setting.mode != IPT_MODE_SNAPSHOT ||
			 setting.whole_cpu),
		"a snapshot overwrites history without polling its peers");
	carry_out(actions, hold);
	if (now.tail == writer.ring.head && !now.unread_events && !now.in_vmx) {
		REQUIRE(now.on || !writer.unit, "output stays off with empty rings");
		REQUIRE(!writer.holding, "a task stays held with empty rings");
	}
	now.entered = false;
	end();
}

static void try_loss(const struct state *from, uint16_t cause)
{
	begin(from, cause == IPT_GAP_OFFLINE ? "an unusable CPU" : "a lost task");
	now.owes_ovf = true;
	carry_out(ipt_writer_open_gap(&writer, cause), HELD_LATER);
	if (cause == IPT_GAP_OFFLINE) {
		ipt_writer_detach(&writer);
		now.entered = false;
	}
	end();
}

static void try_switch(const struct state *from)
{
	/* A whole CPU's session leaves it only when its unit becomes unusable. */
	if (from->attached && setting.whole_cpu)
		return;
	begin(from, "a switch");
	if (from->attached) {
		ipt_writer_detach(&writer);
		now.entered = false;
	} else {
		ipt_writer_attach(&writer, &unit);
		now.owes_psb = true;
	}
	end();
}

/* This is IPT_IOC_NEXT_RUN, as driver/session/control.c carries it out. */
static void try_next_run(const struct state *from)
{
	int error;

	begin(from, "the next run");
	error = ipt_writer_next_run(&writer);
	if (setting.mode == IPT_MODE_SNAPSHOT) {
		REQUIRE(error == -EINVAL, "a snapshot begins a next run");
	} else if (now.run_has_gap) {
		REQUIRE(error == -EOVERFLOW, "a run with a gap passes for whole");
		carry_out(ipt_writer_stop(&writer, IPT_STOP_REQUEST), HELD_LATER);
		now.entered = false;
	} else {
		REQUIRE(!error && status.run_start == now.head,
			"the next run does not begin at the head");
		now.owes_psb = true;
	}
	end();
}

static void try_leaving_driver(const struct state *from)
{
	for (enum hold hold = 0; hold < (setting.mode == IPT_MODE_LOSSLESS ? HOLDS : 1); hold++) {
		/* The first watermark places no interrupt for the reader, and the second does. */
		try_update(from, size, hold);
		if (!setting.eventful)
			try_update(from, region + 1, hold);
	}
	try_switch(from);
	try_next_run(from);
	if (setting.eventful) {
		try_loss(from, IPT_GAP_OFFLINE);
		if (!setting.whole_cpu)
			try_loss(from, IPT_GAP_NO_MEMORY);
	}
	begin(from, "a stop");
	carry_out(ipt_writer_stop(&writer, IPT_STOP_REQUEST), HELD_LATER);
	now.entered = false;
	end();
}

static void try_driver(const struct state *from, struct ending ending)
{
	begin(from, ending.status ? "a stop range or an error" : "the driver's entry");
	stop_output(ending);
	now.entered = writer.running;
	end();
}

static void try_endings(const struct state *from, uint64_t cpu_status)
{
	try_driver(from, (struct ending){ cpu_status, NONE });
	if (!from->stopped && cpu_status != STATUS_ERROR)
		return;
	for (uint64_t psb = from->head - 1; psb + 16 <= from->written; psb++)
		try_driver(from, (struct ending){ cpu_status, psb });
}

static void try_task(const struct state *from)
{
	bool fills_region = from->offset == region - 1;

	if (!from->attached || from->held || from->stopped)
		return;
	for (enum spelling spelling = 0; spelling < (fills_region ? SPELLINGS : 1); spelling++) {
		begin(from, "a byte of trace");
		if (now.on && !now.cut_by_vmx)
			cpu_write(spelling);
		else
			now.owes_ovf = true;
		end();
	}
}

static void try_vmx(const struct state *from)
{
	begin(from, from->in_vmx ? "a VMXOFF" : "a VMXON");
	now.in_vmx = !now.in_vmx;
	now.cut_by_vmx |= now.on;
	end();
}

static void try_start(const struct state *from, bool fresh)
{
	begin(from, "a start");
	if (ipt_writer_start(&writer, fresh, !setting.whole_cpu)) {
		REQUIRE(!fresh && now.unread_events > EVENTS - 2,
			"a start is refused with room left");
		return;
	}
	if (fresh) {
		now.tail = now.head;
		now.ends_in_ovf = false;
		seen.event_tail = now.unread_events;
	}
	REQUIRE(reader.tail == now.tail && reader.event_tail == seen.event_tail,
		"a start leaves the reader in the wrong place");
	now.run_has_gap = false;
	now.entered = true;
	end();
}

static void try_reader(const struct state *from)
{
	if (from->on || setting.mode == IPT_MODE_SNAPSHOT)
		return;
	if (from->unread_events) {
		begin(from, "an event read");
		seen.event_tail++;
		end();
	}
	if (from->tail < from->head) {
		begin(from, "trace read");
		now.tail = setting.eventful ? now.head : now.tail + 1;
		end();
	}
}

static __attribute__((__noinline__)) void try_moves(struct state from)
{
	try_reader(&from);
	/* In the second kind of search, nothing else happens until the reader has the trace. */
	if (setting.eventful && !from.on && from.tail < from.head &&
	    setting.mode != IPT_MODE_SNAPSHOT)
		return;
	if (from.entered) {
		try_leaving_driver(&from);
		return;
	}
	if (!from.running) {
		try_start(&from, false);
		try_start(&from, true);
		return;
	}
	try_task(&from);
	try_endings(&from, 0);
	if (setting.eventful && setting.single_entry)
		try_vmx(&from);
	if (from.on && !from.cut_by_vmx)
		try_endings(&from, STATUS_STOPPED);
	if (from.on && !from.cut_by_vmx && !from.stopped)
		try_endings(&from, STATUS_ERROR);
}

static void expand(struct state from)
{
	if (!setjmp(next_state))
		try_moves(from);
}

static void set_up_writer(void)
{
	/* An entry cannot name less than a page, so the CPU takes a page for a region. */
	struct ipt_writer_setup setup = {
		.chain = { &table, setting.regions, 12, setting.single_entry ? &window : NULL },
		.trace = data,
		.records = records,
		.status = &status,
		.reader = &reader,
	};
	struct ipt_config config = {
		.mode = setting.mode,
		.flags = IPT_TRACE_USER,
		.event_count = EVENTS,
		.first_position = size,
		.range_count = 1,
		.ranges[0].type = IPT_RANGE_STOP,
	};

	if (setting.eventful)
		config.flags |= IPT_TRACE_SWITCHES | (setting.whole_cpu ? IPT_TRACE_KERNEL : 0);
	for (uint32_t n = 0; n < setting.regions; n++)
		topa_chain_set_region(&setup.chain, n, n * PAGE);
	topa_chain_link(&setup.chain);
	setup.chain.region_shift = setting.region_shift;
	unit.now.yields_to_vmx = setting.single_entry;
	writer = (struct ipt_writer){};
	ipt_writer_init(&writer, &setup, &config);
	ipt_writer_configure(&writer, &config);
	writer.follows_tasks = !setting.whole_cpu;
	ipt_writer_set_task(&writer, IPT_EVENT_SWITCH, 1, 1, 0);
}

static void explore(struct setting chosen)
{
	static const char *const modes[] = { "stream", "lossless", "snapshot" };
	struct state first;

	setting = chosen;
	region = 1U << setting.region_shift;
	size = setting.regions * region;
	context("%u regions of %u bytes", setting.regions, region);
	memset(data, UNTOUCHED, size);
	memset(untouched, UNTOUCHED, size);
	set_up_writer();
	first = (struct state){ .head = size, .tail = size, .published = IPT_STATE_STOPPED };
	printf("# %s of %s, %u regions of %u bytes: %u states\n", modes[setting.mode],
	       setting.whole_cpu ? "a CPU" : "a task", setting.regions, region,
	       search_all(&first, expand));
	CHECK(!violations[0]);
}

static void explore_rings(uint32_t mode)
{
	explore((struct setting){ mode, 4, .region_shift = 3 });
	if (scaled(false, true)) {
		explore((struct setting){ mode, 5, .region_shift = 3 });
		explore((struct setting){ mode, 4, .region_shift = 4 });
	}
}

TEST(no_state_of_a_stream_breaks_the_promise)
{
	explore_rings(IPT_MODE_STREAM);
}

TEST(no_state_of_a_lossless_ring_breaks_the_promise)
{
	explore_rings(IPT_MODE_LOSSLESS);
}

TEST(no_state_of_a_snapshot_breaks_the_promise)
{
	explore_rings(IPT_MODE_SNAPSHOT);
}

/* Lossless mode is refused on such a CPU. A smaller region could not hold a PSB. */
TEST(no_state_with_single_entry_tables_breaks_the_promise)
{
	explore((struct setting){ IPT_MODE_STREAM, 4, 5, .single_entry = true });
	explore((struct setting){ IPT_MODE_SNAPSHOT, 4, 5, .single_entry = true });
}

TEST(no_state_of_the_event_ring_breaks_the_promise)
{
	explore((struct setting){ IPT_MODE_STREAM, 4, 2, .eventful = true });
	explore((struct setting){ IPT_MODE_LOSSLESS, 4, 2, .eventful = true });
}

/* Only CPUs with single-entry tables yield to VMX. These sessions trace the kernel too. */
TEST(no_state_of_a_whole_cpu_beside_vmx_breaks_the_promise)
{
	struct setting chosen = { IPT_MODE_STREAM, 4, 4, true, .whole_cpu = true, .eventful = true };

	explore(chosen);
	chosen.mode = IPT_MODE_SNAPSHOT;
	explore(chosen);
}
