# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The ipt command, as a user runs it.

is_stopped() {
	grep -q '^State:.*stop' "/proc/$1/status"
}

test_info_shows_the_cpu() {
	exits 0 ipt info
	contains out "family 6, model $(awk '$1 == "model" { print $3; exit }' /proc/cpuinfo)"
	contains out "MTC periods:     $(cpu_has mtc && echo 0 3 6 9 || echo none)"
	exits 1 ipt info -C 7
	contains err 'CPU 7 does not exist'
	exits 1 setpriv --reuid 1234 --regid 1234 --clear-groups ipt info
	contains err 'no permission'
}

# Nothing but a static program may run on the CPU, for --elf to cover all of it.
test_cat_needs_no_set_up() {
	taskset -pc 0 $BASHPID
	mkfifo go
	taskset -c 1 walker 40>"$IPT_TOP/$IPT_OUT/bursts" 41<go &
	exec 3>go
	wait_until test -s "$IPT_TOP/$IPT_OUT/bursts"
	cat /dev/ipt1 >trace.pt 3>&- &
	wait_until test -s trace.pt
	exec 3>&-
	wait %1
	size=$(stat -c %s trace.pt)
	wait_until has_bytes $((size + 100)) trace.pt
	kill %2
	cp trace.pt "$IPT_TOP/$IPT_OUT/cat.pt"
}

test_cpu_is_recorded_with_its_processes() {
	exits 0 ipt record -o capture -C 1 -- taskset -c 1 marker 1234
	exits 0 ipt calls capture
	equal "$(calls_of marker)" 1234
	exits 0 ipt record -o all -a -- marker 12
	exits 0 ipt calls all
	equal "$(calls_of marker)" 12
}

# absences OPTION... -- WORD: how often the actor is said to have run unseen, once it is in act().
absences() {
	rm -rf capture
	exits 0 ipt record -o capture "${@:1:$#-1}" taskset -c 1 actor "${!#}"
	exits 0 ipt calls capture
	equal "$(<err)" ''
	sed -n '/ act$/,$p' out | grep -c 'ran on another CPU' || true
}

# The actor leaves CPU 1 ten times, and comes back in the system call in which it has left.
test_run_on_a_cpu_that_is_not_recorded_is_marked_and_a_sleep_is_not() {
	equal "$(absences -C 1 -- migrate)" 10
	equal "$(calls_of marker)" 500
	equal "$(absences -C 1 -- 'beat*10') $(absences -a -- migrate)" '0 0'
	equal "$(absences --snapshot -- migrate)" 0
}

test_slow_call_that_may_have_ended_on_another_cpu_fails_the_recording() {
	needs mtc
	exits 1 ipt record -o capture -C 1 --slower-than migrate_and_mark=1s -- taskset -c 1 actor migrate rest
	contains err '1 of the calls may have been slow too'
	exits 0 ipt record -o short -C 1 --slower-than migrate_and_mark=1h -- taskset -c 1 actor migrate
	exits 0 ipt record -o replaced --slower-than execve=500ms -- sh -c 'exec sleep 1'
}

test_capture_says_which_names_are_those_of_new_threads() {
	exits 0 ipt record -o capture -- actor thread=worker
	equal "$(jq -r 'select(.type == "name") | "\(.name):\(.parent == .pid)"' capture/mappings.jsonl | xargs)" \
		'actor:true worker:false'
}

test_command_is_traced_from_first_to_last_instruction() {
	local entry

	# The ELF header has the entry point at offset 24.
	entry=$(od -An -tx8 -j24 -N8 /lib64/ld-linux-x86-64.so.2)
	for _ in $(seq "$([ -n "${IPT_SOAK-}" ] && echo 50 || echo 2)"); do
		rm -rf capture
		exits 0 ipt record -o capture -- true
		exits 0 ipt decode capture
		equal "$(grep -m 1 '^0' out | cut -c14-16)" "${entry: -3}"
		tail -n 1 out | grep -qi ' _exit+'
	done
}

test_crash_decodes_up_to_the_faulting_instruction() {
	for mode in --no-timer --snapshot; do
		exits 139 ipt record -o "capture$mode" "$mode" --ring 256K --mtc off -- actor \
			"$([ "$mode" = --snapshot ] && echo 'before*200000' || echo before)" crash
		exits 0 ipt decode "capture$mode"
		equal "$(tail -n 3 out | sed 's/[0-9a-f]\{16\}  //' | tr '\n' ' ')" \
			'crash crash+0x1 [interrupt or fault at crash+0x2] '
	done
	[ "$(jq '[.streams[].overwritten] | add' capture--snapshot/capture.json)" -gt 0 ]
}

test_every_thread_and_descendant_has_its_own_calls() {
	exits 0 ipt record -o capture -- actor crowd
	exits 0 ipt calls capture
	equal "$(awk '/^\[thread/ { tid = $2 } $NF == "marker" && !/^\[/ { n[tid]++ }
		END { for (tid in n) printf "%s ", n[tid] }' out)" '1000 1000 1000 1000 1000 1000 '
}

test_running_process_is_attached_to() {
	for filter in '' $(! cpu_has ip_filtering || echo marker); do
		actor before stop 'marker*7' &
		target=$!
		wait_until is_stopped "$target"
		: >log
		ipt record -o "capture$filter" -p "$target" ${filter:+--filter "$filter"} 2>log &
		wait_until grep -q recording log
		kill -CONT "$target"
		wait "$!"
		exits 0 ipt calls "capture$filter"
		equal "$(calls_of marker) $(calls_of before)" '7 0'
	done
}

test_two_recordings_hold_only_their_own_programs() {
	ipt record -o first -- actor migrate 'before*300' migrate &
	as_user ipt record -o second -- actor migrate 'after*200'
	wait
	exits 0 ipt calls first
	equal "$(calls_of marker) $(calls_of before) $(calls_of after)" '2000 300 0'
	exits 0 ipt calls second
	equal "$(calls_of marker) $(calls_of before) $(calls_of after)" '1000 0 200'
}

test_group_member_records_own_command_and_nothing_else() {
	echo 3 >/proc/sys/kernel/perf_event_paranoid
	exits 0 as_user ipt record -o capture -- sh -c 'marker 5; exec marker 6'
	exits 0 as_user ipt calls capture
	equal "$(calls_of marker)" 11
	exits 1 as_user ipt record -o refused -p 1
	contains err CAP_PERFMON
	exits 1 as_user ipt record -o refused -C 0 -- true
	contains err 'whole CPU needs CAP_PERFMON'
	exits 1 as_user ipt record -o refused --kernel -- true
	contains err 'kernel needs CAP_PERFMON'
	exits 1 as_user ipt record -o refused --ring 1G -- true
	contains err '256 MiB'
	[ ! -e refused ]
}

# traced_names SPEC [WORD]...: the functions that ran inside a filter.
traced_names() {
	rm -rf capture
	exits 0 ipt record -o capture --filter "$1" -- actor "${@:2}"
	exits 0 ipt decode capture
	grep '^0' out | sed 's/^[0-9a-f]*  //; s/+.*//' | uniq -c | awk '{ printf "%s:%s ", $2, $1 }'
}

test_filters_by_name_work_under_aslr() {
	needs ip_filtering
	equal "$(traced_names marker before 'marker*3' after)" 'marker:3 '
	equal "$(traced_names "filter before @ $(command -v actor) filter after" before marker 'after*2')" 'before:1 after:2 '
	equal "$(traced_names 'filter marker / before, tracestop trigger' marker before trigger marker)" 'marker:1 before:1 '
	equal "$(traced_names 'start trigger, marker' marker trigger 'marker*2')" 'marker:2 '
}

test_library_is_traced_from_its_constructor() {
	needs ip_filtering
	equal "$(traced_names plugin_work@libplugin.so marker /run/bin/libplugin.so)" 'plugin_work:5 '
	traced_names /run/bin/libplugin.so marker /run/bin/libplugin.so >names
	equal "$(grep -m 1 '^0' out | cut -c19-)" _init
	equal "$(grep -c ' plugin_init$' out) $(grep -c marker out)" '1 0'
	exits 1 ipt record -o never --filter libmissing.so -- true
	contains err 'matched nothing'
}

# record_stripped CAPTURE: records ./stripped, and decodes it with the system's debug files hidden.
record_stripped() {
	exits 0 ipt record -o "$1" --binaries -- ./stripped 'marker*3'
	mount -t tmpfs none /usr/lib/debug
	exits 0 ipt decode "$1"
	umount /usr/lib/debug
	equal "$(grep -c ' marker$' out)" 3
}

test_debug_files_in_the_system_folder_are_saved_with_the_binaries() {
	local id

	mkdir -p /usr/lib/debug || skip 'this machine has no /usr/lib/debug'
	mount -t tmpfs none /usr/lib/debug
	trap 'while umount -q /usr/lib/debug; do :; done' EXIT
	id=$(readelf -n /run/bin/actor | awk '/Build ID/ { print $3 }')
	mkdir -p "/usr/lib/debug/.build-id/${id:0:2}"
	objcopy --only-keep-debug /run/bin/actor "/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"
	objcopy --strip-all /run/bin/actor stripped
	record_stripped by-build-id

	mkdir -p "/usr/lib/debug$PWD"
	objcopy --remove-section .note.gnu.build-id /run/bin/actor "/usr/lib/debug$PWD/linked"
	objcopy --strip-all --add-gnu-debuglink "/usr/lib/debug$PWD/linked"{,} stripped
	record_stripped by-link
}

test_filter_is_refused_by_a_cpu_without_ranges() {
	! cpu_has ip_filtering || skip 'this CPU has address ranges'
	exits 2 ipt record --filter marker -- actor
	contains err 'has no address ranges'
}

test_bad_filter_lists_candidates_and_runs_nothing() {
	needs ip_filtering
	exits 2 ipt record --filter markre -- actor crash
	contains err 'candidates: marker'
	exits 2 ipt record --filter 'plugin_work@/run/bin/libtwins.so' -- true
	contains err 'plugin_work#2'
	exits 2 ipt record --filter marker,before,after -- actor
	contains err 'only 2 address ranges'
	exits 2 ipt record --filter 0x2000-0x1000 -- actor
	contains err 'ends before it begins'
	exits 2 ipt record --filter 0x1000-0x800000000000 -- actor
	contains err 'ranges[0].last: is not a canonical address'
	[ ! -e ipt.capture ]
}

test_kernel_function_and_module_text_are_filtered() {
	local address

	needs ip_filtering
	exits 0 ipt record -o function --no-user --no-kernel-text --mtc off --filter __x64_sys_sched_setaffinity -- actor migrate
	address=$(awk '$3 == "__x64_sys_sched_setaffinity" { print $1 }' /proc/kallsyms)
	equal "$(cat function/*.pt | entries | grep -c "$address")" 20
	exits 0 ipt record -o module --no-user --no-kernel-text --mtc off --filter '[ipt]' -- ipt info
	address=$(awk '$3 == "ipt_ioctl" { print $1 }' /proc/kallsyms)
	equal "$(cat module/*.pt | entries | grep -c "$address")" 1
	# Where modules lie depends on the kernel's configuration, but it is always above its own text.
	address=$(awk '$2 ~ /[tT]/ && $4 == "[ipt]" { print $1 }' /proc/kallsyms | sort | sed -n 1p)
	equal "$(cat module/*.pt | entries | awk -v first="$address" '$1 "" < first ""' | wc -l)" 0
}

test_lossless_recording_has_every_call() {
	needs ip_filtering
	exits 0 ipt record -o capture --lossless --ring 64K --region 16K --filter marker -- actor 'marker*200000'
	exits 0 ipt decode --count capture
	equal "$(cat out)" 200000
}

# set_faults MASK: for both CPUs, through the emulator's register.
set_faults() {
	for cpu in 0 1; do
		printf '%b' "\\x$1\\0\\0\\0\\0\\0\\0\\0" |
			dd of="/dev/cpu/$cpu/msr" bs=8 seek=$((0x400000e1)) oflag=seek_bytes iflag=fullblock conv=notrunc status=none
	done
}

test_losses_inside_the_cpu_are_reported_and_fail_a_lossless_recording() {
	needs topa_multiple_entries
	trap 'set_faults 00' EXIT
	set_faults 20
	exits 1 ipt record -o overflow --lossless --mtc off -- actor 'marker*200000'
	grep -Eq 'gaps? \(overflow inside the CPU\), the first in cpu[01].pt at offset [0-9]+' err
	set_faults 40
	exits 1 ipt record -o error --region 4K --mtc off -- actor 'marker*2000000'
	grep -Eq 'gaps? \(ToPA error\), the first in cpu[01].pt at offset [0-9]+' err
}

test_slow_reader_and_full_disk_are_reported_with_their_place() {
	# shellcheck disable=SC2016 # The traced shell expands it.
	exits 0 ipt record -o slow --ring 64K -- sh -c 'kill -STOP $PPID; actor "marker*100000"; kill -CONT $PPID'
	grep -Eq 'gaps? \(slow reader\), the first in cpu[01].pt at offset [0-9]+' err
	exits 1 ipt decode --count slow
	contains err 'ms: slow reader'
	equal "$(grep -c 'CPU overflowed' err)" 0
	mkdir small
	mount -t tmpfs -o size=200k tmpfs small
	exits 1 ipt record -o small/capture -- actor 'marker*200000'
	grep -Eq 'ends at offset [0-9]+.*No space left' err
	exits 1 ipt decode --count small/capture
	contains err 'did not finish'
	[ "$(cat out)" -gt 1000 ]
	umount small
}

test_snapshot_is_taken_on_a_signal() {
	ipt record -o capture --snapshot --ring 64K --mtc off -- \
		actor 'before*100000' 'marker*5' stop 'after*2000000' 2>log &
	recorder=$!
	wait_until test -s capture/capture.json
	target=$(first_child_of "$recorder")
	wait_until is_stopped "$target"
	kill -USR2 "$recorder"
	wait_until grep -q wrote log
	kill -CONT "$target"
	wait "$recorder"
	exits 0 ipt calls capture
	equal "$(calls_of marker) $(calls_of after)" '5 0'
	[ "$(calls_of before)" -gt 5000 ]
}

test_snapshot_of_all_cpus_ends_at_a_named_function() {
	needs ip_filtering
	exits 0 ipt record -o capture --snapshot --ring 1M --mtc 9 --filter 'stop trigger' -- actor race
	exits 0 ipt calls capture
	equal "$(calls_of trigger) $(calls_of after)" '1 0'
	[ "$(calls_of before)" -gt 10000 ]
}

test_rearmed_snapshots_are_appended() {
	needs ip_filtering
	exits 0 taskset -c 1 ipt record -o capture --snapshot --rearm --ring 64K --mtc off \
		--filter 'stop trigger / 1, marker / after' -- actor 'marker*3' trigger rest 'before*100000' 'after*4'
	exits 1 ipt calls capture
	contains err 'overwritten between snapshots'
	equal "$(calls_of marker) $(calls_of after)" '3 4'
}

# events_of STREAM: a line of numbers for each event: the cause and type, the position, two times.
events_of() {
	od -An -v -w32 -tu8 "$1.events" | while read -r head position from to; do
		echo "$((head >> 16 & 0xffff)):$((head & 0xffff)) $position $from $to"
	done
}

# was_frozen_once CAPTURE COMMAND...: each stream has one such gap, and these commands say so.
was_frozen_once() {
	local trace command

	for trace in "$1"/cpu*.pt; do
		equal "$(events_of "${trace%.pt}" | awk '$1 == "257:1" && $3 && $3 < $4' | wc -l)" 1
	done
	for command in "${@:2}"; do
		# shellcheck disable=SC2086 # It is several words.
		exits 1 ipt $command "$1"
		grep -Eq 'gap at [0-9.]+ of up to [0-9.]+ [mu]?s: frozen for a snapshot' err
		equal "$(grep -vc 'frozen for a snapshot' err)" 0
	done
}

# record_stopped CAPTURE ARGUMENT...: returns once the command, on CPU 1, has stopped itself.
record_stopped() {
	taskset -c 1 ipt record -o "$1" --snapshot --rearm "${@:2}" 2>log &
	recorder=$!
	wait_until test -s "$1/capture.json"
	target=$(first_child_of "$recorder")
	wait_until is_stopped "$target"
}

test_recording_of_all_cpus_can_take_over_from_one_of_a_task() {
	ipt record -o loser -- actor 'marker*3' stop 'before*5' stop 'after*4' 2>log &
	recorder=$!
	wait_until test -s loser/capture.json
	target=$(first_child_of "$recorder")
	wait_until is_stopped "$target"
	exits 1 ipt record -o refused -a -- true
	contains err -take-over
	exits 2 ipt record -o refused --take-over -- true
	exits 0 ipt record -o winner -a --take-over -- \
		sh -c "kill -CONT $target; until grep -q '^State:.*stop' /proc/$target/status; do sleep 0.1; done"
	kill -CONT "$target"
	wait "$recorder"
	contains log 'another session took over the CPU'
	exits 1 ipt calls loser
	equal "$(calls_of marker) $(calls_of before) $(calls_of after)" '3 0 4'
}

test_rearmed_signal_saves_the_history_while_tracing_goes_on() {
	record_stopped capture --ring 64K --mtc off -- actor 'marker*3' stop 'before*100000' 'after*4'
	kill -USR2 "$recorder"
	wait_until test -s capture/cpu1.pt
	kill -CONT "$target"
	wait "$recorder"
	exits 1 ipt calls capture
	equal "$(grep -vc 'overwritten between snapshots' err)" 0
	equal "$(calls_of marker) $(grep -c '\[trigger\]' out) $(calls_of after)" '3 1 4'
}

# CPU 0 reaches the stop range, and the history of CPU 1 is cut back to that time.
test_rearmed_trigger_leaves_a_gap_where_another_cpu_is_cut() {
	needs ip_filtering
	exits 0 ipt record -o capture --snapshot --rearm --ring 32M --mtc 9 --filter 'stop trigger / 1, before' -- actor race
	was_frozen_once capture 'decode --count -C 1'
	[ "$(cat out)" -ge 100000 ]
}

has_exited() {
	grep -q '^State:.*zombie' "/proc/$1/status"
}

# The recorder is stopped until the target is gone, so the calls after the trigger are lost.
test_rearmed_trigger_leaves_a_gap_if_the_target_exits_while_frozen() {
	local trigger

	needs ip_filtering
	setarch -R ipt record -o probe -- actor trigger
	trigger=$(ipt decode probe | awk '$2 == "trigger" { print $1 }')
	record_stopped capture --filter "stop 0x$trigger/1" -- setarch -R actor stop 'marker*3' trigger 'after*4' rest
	kill -STOP "$recorder"
	kill -CONT "$target"
	wait_until has_exited "$target"
	kill -CONT "$recorder"
	wait "$recorder"
	was_frozen_once capture check 'decode --count' calls
	equal "$(calls_of marker) $(calls_of trigger) $(calls_of after)" '3 1 0'
	# The target has rested for two seconds inside the gap.
	equal "$(grep -Ec 'of up to ([2-9]|[1-9][0-9]+)\.[0-9]+ s:' err)" "$(wc -l <err)"
}

test_rearmed_recording_without_a_trigger_has_no_gap() {
	exits 0 ipt record -o capture --snapshot --rearm -- actor 'marker*3'
	exits 0 ipt calls capture
	equal "$(calls_of marker)" 3
}

# In a share of enables, the CPU writes something before its PSB.
test_snapshot_that_has_not_wrapped_has_lost_nothing() {
	for _ in {1..10}; do
		rm -rf capture
		exits 0 ipt record -o capture --snapshot --mtc off -- true
		equal "$(jq '[.streams[].overwritten] | add' capture/capture.json)" 0
	done
}

test_status_is_the_commands_and_no_capture_is_overwritten() {
	exits 3 ipt record -- sh -c 'exit 3'
	exits 0 ipt record -- true
	contains err ipt.capture.2
	exits 1 ipt record -o ipt.capture -- touch ran
	contains err 'exists and is not empty'
	exits 127 ipt record -o missing -- no-such-program
	echo '#!/no/interpreter' >script
	chmod +x script
	exits 127 ipt record -o missing -- ./script
	equal "$(echo *)" 'err ipt.capture ipt.capture.2 out script'
}

test_edge_map_is_the_same_across_aslr_and_preemption() {
	guest-tests edge_map_is_printed | grep '^map' >maps
	IPT_PREEMPT=1 guest-tests edge_map_is_printed | grep '^map' >>maps
	equal "$(cut -d' ' -f2 maps | sort -u | wc -l) $(cut -d' ' -f4 maps | sort -u | wc -l)" '1 2'
}

# run_examples FOLDER [PROGRAM]: PROGRAM is another build of first.c.
run_examples() {
	local examples=$1

	for first in "$examples/first" "${@:2}"; do
		"$first" >first.pt
		contains <(od -An -tx1 -N32 first.pt | xargs) '02 82 02 82 02 82 02 82'
	done
	needs ip_filtering
	exits 0 "$examples/fuzz"
	contains out 'found 5054213f'
	exits 0 "$examples/stream"
	contains out ' 0 gaps, stopped by target exit'
	exits 0 "$examples/flight"
	exits 0 sh -c "$(tail -n 1 out)"
	equal "$(calls_of slow_path)" 1
}

test_examples_do_their_jobs() {
	run_examples "$IPT_TOP/build/examples" "$IPT_TOP/build/tests/first-c++"
}

test_released_examples_run_on_this_library() {
	[ -e "$IPT_TOP/build/tests/released/iptdev.h" ] || skip "this clone lacks the release's commit"
	run_examples "$IPT_TOP/build/tests/released"
}

test_event_trace_recording_decodes_whole() {
	needs event_trace
	exits 0 ipt record --event-trace -o capture -- marker 100
	exits 0 ipt check --json capture
	[ "$(jq '.packets.CFE > 0 and .packets.EVD > 0' out)" = true ]
	exits 0 ipt calls capture
	equal "$(calls_of marker)" 100
}
