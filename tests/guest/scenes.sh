# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Makes the recordings that tests/host/scenes.sh judges, and leaves them in $IPT_OUT.

# shellcheck source=tests/guest/emulator.sh
. "$IPT_TOP/tests/guest/emulator.sh"

keep() {
	cp -r "$@" "$IPT_TOP/$IPT_OUT"
}

# misbehave NAME FAULT...: keeps the truth of two recordings as NAME.pt and NAME.time.
misbehave() {
	local cycles

	begin_truth
	set_faults "${@:2}"
	for cycles in 0 5; do
		exits 0 ipt record -o "$1$cycles" --mtc 6 --cyc "$cycles" -- actor 'marker*100000'
	done
	set_faults
	end_truth
	cp "$IPT_TOP/$IPT_OUT/cpu0.pt" "$IPT_TOP/$IPT_OUT/$1.pt"
	cp "$IPT_TOP/$IPT_OUT/cpu0.time" "$IPT_TOP/$IPT_OUT/$1.time"
}

test_alone_clocks_misbehave_and_are_logged() {
	trap 'set_faults; end_truth' EXIT
	misbehave changes frequency-change sleep slipped-tsc
	misbehave drops dropped-mtc sleep slipped-tsc
	misbehave both frequency-change dropped-mtc sleep slipped-tsc
}

test_alone_stalls_are_recorded() {
	local khz

	khz=$(ipt info | awk '$1 == "TSC:" { print $2 }')
	staller >warm-up
	ipt record -o spin -- staller "$khz" >spin.times
	ipt record -o calls --mtc 3 -- staller >calls.times
	keep spin* calls*
}

# By its name, this runs before perf does. A second after perf ends, the kernel patches its scheduler,
# and an export cannot hold a patch that falls inside the trace.
test_together_a_kernel_is_recorded_with_its_text() {
	exits 0 ipt record -o "$IPT_TOP/$IPT_OUT/kernel" --kernel --ring 32M --mtc 9 -- actor 'parent*7' marker
}

test_together_a_crowd_is_recorded_with_its_binaries() {
	cp "$(command -v actor)" $'odd \e[31m"\\\xff\n'
	exits 0 ipt record -o "$IPT_TOP/$IPT_OUT/crowd" --binaries -- actor /run/bin/libplugin.so crowd
	exits 0 ipt record -o odd -- ./odd* marker
	exits 0 ipt record -o filtered --filter 'repeat / act, stop trigger' -- actor 'marker*9' trigger
	exits 0 ipt record -o libc --filter libc.so.6 -- actor 'parent*7' marker
	keep odd filtered libc
}

test_together_perf_records_a_crowd_as_a_file_and_compressed_into_a_pipe() {
	local actor=$IPT_TOP/build/tests/bin/actor

	perf record -q -N --no-bpf-event -m ,16M -e intel_pt//u -o crowd.data -- "$actor" crowd
	# Without ASLR, the program has its vDSO at the same place in both runs.
	setarch -R perf record -q -N --no-bpf-event -m ,16M -e intel_pt//u --per-thread -z -o - -- \
		"$actor" 'marker*77' | cat >pipe.data
	setarch -R env LD_SHOW_AUXV=1 "$actor" | awk '$1 == "AT_SYSINFO_EHDR:" { print $2 }' >vdso-base
	keep crowd.data pipe.data vdso-base
}

test_together_a_killed_recorder_leaves_what_it_has_written() {
	local recorder target

	ipt record -o killed --mtc off -- actor 'marker*50000' stop &
	recorder=$!
	wait_until has_bytes 160 'killed/*.blocks'
	target=$(first_child_of "$recorder")
	kill -KILL "$recorder" "$target"
	wait "$recorder" || true
	keep killed
}
