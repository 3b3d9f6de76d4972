# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# ipt record on programs that move, replace and hide their code. A user records where root is not needed.

# steps: the calls of alpha_step and gamma_step in the output of ipt calls, as runs such as "100 alpha".
steps() {
	grep -oE '(alpha|gamma)_step$' out | sed 's/_step//' | uniq -c | xargs
}

test_program_in_another_mount_namespace_has_its_own_names() {
	cp /run/bin/alpha service
	exits 0 ipt record -o capture -- unshare -m sh -c 'mount --bind /run/bin/gamma service && exec ./service'
	exits 0 ipt calls --no-durations capture
	equal "$(steps)" '100 gamma'
}

test_program_in_a_chroot_has_its_own_names() {
	mkdir -p root/run/bin
	cp /run/bin/gamma root/run/bin/alpha
	exits 0 ipt record -o capture -- chroot root /run/bin/alpha
	exits 0 ipt calls --no-durations capture
	equal "$(steps)" '100 gamma'
}

test_code_from_a_deleted_file_and_from_a_memfd_has_its_names() {
	cp /run/bin/libalpha.so gone.so
	chown 1234 . gone.so
	exits 0 as_user ipt record -o capture -- \
		sh -c 'loader unlink 1 gone.so && exec loader memfd 3 /run/bin/libgamma.so'
	exits 0 ipt calls --no-durations capture
	equal "$(steps)" '1 alpha 3 gamma'
}

test_program_that_is_swapped_between_quick_runs_decodes_as_the_one_that_ran() {
	cp /run/bin/alpha program
	exits 0 ipt record -o capture -- sh -c './program; cp /run/bin/gamma program; ./program
		cp /run/bin/alpha new; mv new program; ./program; rm program'
	exits 0 ipt calls --no-durations capture
	equal "$(steps)" '100 alpha 100 gamma 100 alpha'
}

test_libraries_that_share_an_address_in_turn_keep_their_names_without_timestamps() {
	exits 0 as_user ipt record -o capture --mtc off -- loader dlopen 60 /run/bin/lib{alpha,gamma}.so
	equal "$(jq -r 'select(.path // "" | test("lib(alpha|gamma)")) | .start' capture/mappings.jsonl | uniq | wc -l)" 1
	exits 0 ipt calls --no-durations capture
	equal "$(steps)" "$(for _ in {1..30}; do echo 1 alpha 1 gamma; done | xargs)"
}

test_32_bit_program_decodes_through_its_own_vdso() {
	exits 0 as_user ipt record -o capture -- vdso32
	exits 0 ipt calls --no-durations capture
	equal "$(calls_of marker) $(calls_of __kernel_vsyscall)" '100 100'
}

test_filter_holds_in_two_processes_that_have_the_file_at_different_addresses() {
	needs ip_filtering
	exits 0 as_user ipt record -o capture --filter 'marker@actor' -- sh -c 'actor migrate & actor migrate; wait'
	equal "$(jq -r 'select(.type == "range") | .start' capture/mappings.jsonl | sort -u | wc -l)" 2
	exits 0 ipt decode --count capture
	equal "$(cat out) $(cat err)" '2000 '
}

test_filter_follows_a_library_through_dlclose_and_dlopen() {
	needs ip_filtering
	exits 0 as_user ipt record -o capture --filter gamma_step@libgamma -- loader dlopen 10 /run/bin/lib{alpha,gamma}.so
	exits 0 ipt decode capture
	equal "$(grep -c '^0' out) $(steps)" '5 5 gamma'
}

test_stop_that_never_fires_is_named() {
	needs ip_filtering
	exits 0 ipt record -o capture --snapshot --filter 'stop trigger' -- actor marker
	contains err "'stop trigger' never fired"
}

test_debugger_can_attach_to_a_program_that_is_recorded_through_a_filter() {
	needs ip_filtering
	exits 0 as_user ipt record -o capture --filter 'start trigger, marker' -- actor marker trigger debug
	exits 0 ipt decode --count capture
	equal "$(cat out)" 1000
}

# After the recorder is gone, the target loads a library and reaches its trigger.
test_killed_recorder_leaves_its_target_unharmed() {
	local recorder target

	mkfifo gate
	ipt record -o capture --snapshot --rearm --filter 'stop trigger' -- \
		actor trigger stop /run/bin/libplugin.so trigger stop /run/bin/libtwins.so trigger say >gate &
	recorder=$!
	cat gate >said &
	wait_until test -s capture/capture.json
	target=$(first_child_of "$recorder")
	wait_until grep -q '^State:.*stop' "/proc/$target/status"
	# The target then waits at the library for a recorder that will never answer.
	kill -STOP "$recorder"
	kill -CONT "$target"
	wait_until grep -q libplugin "/proc/$target/maps"
	kill -KILL "$recorder"
	wait_until grep -q '^State:.*stop' "/proc/$target/status"
	kill -CONT "$target"
	wait %2
	equal "$(cat said)" 'done'
	exits 1 ipt calls --no-durations capture
	contains err 'did not finish'
	equal "$(calls_of trigger)" 1
}

test_thousand_triggers_all_fire_and_no_call_is_lost() {
	exits 0 as_user ipt record -o capture --snapshot --rearm --ring 64K --mtc off \
		--filter 'stop trigger' -- actor 'beat*1000'
	exits 0 ipt calls --no-durations capture
	equal "$(calls_of trigger) $(grep -c '\[trigger\]' out) $(calls_of marker)" '1000 1000 1000'
}

test_history_at_a_trigger_outlasts_all_that_runs_at_once_after_it() {
	exits 0 taskset -c 1 ipt record -o capture --snapshot --rearm --ring 64K --mtc off \
		--filter 'stop trigger' -- actor 'marker*3' trigger 'before*100000' 'after*4'
	exits 1 ipt calls --no-durations capture
	equal "$(grep -vc 'overwritten between snapshots' err)" 0
	equal "$(calls_of marker) $(calls_of trigger) $(calls_of after)" '3 1 4'
}

test_history_of_a_descendant_that_crashes_is_saved_and_the_recording_goes_on() {
	exits 0 as_user taskset -c 1 ipt record -o capture --snapshot --ring 64K --mtc off -- \
		actor doom 'before*100000' 'after*4'
	equal "$(jq -c 'select(.type == "signal") | [.signal, .address]' capture/mappings.jsonl)" '[11,"0x0"]'
	exits 1 ipt calls --no-durations capture
	equal "$(calls_of crash) $(calls_of after)" '1 4'
}

test_timeline_has_the_names_that_threads_gave_themselves() {
	exits 0 ipt record -o capture -- actor thread=baker thread=miller
	exits 0 ipt export --format perfetto -o timeline capture
	equal "$(jq -r '.traceEvents | (map(select(.name == "marker") | .tid) | unique) as $marking |
		.[] | select(.name == "thread_name" and IN(.tid; $marking[])) | .args.name' timeline | sort | xargs)" \
		'baker miller'
}

test_lost_records_are_a_marked_gap_and_later_code_has_its_names() {
	local recorder target

	ipt record -o capture --mtc off --ring 32M -- actor stop 'rename*5000' before stop 'after*4' 2>log &
	recorder=$!
	wait_until test -s capture/capture.json
	target=$(first_child_of "$recorder")
	wait_until grep -q '^State:.*stop' "/proc/$target/status"
	kill -STOP "$recorder"
	kill -CONT "$target"
	wait_until grep -q '^State:.*stop' "/proc/$target/status"
	kill -CONT "$recorder"
	wait_until grep -q '"lost"' capture/mappings.jsonl
	wait_until awk '/"exec"/ { n++ } END { exit n < 2 }' capture/mappings.jsonl
	kill -CONT "$target"
	wait "$recorder"
	contains log '1 gap in the records of mappings'
	exits 1 ipt calls --no-durations capture
	contains err 'a gap in the records of mappings'
	equal "$(calls_of after)" 4
}

test_every_file_of_a_capture_is_vouched_for() {
	local file

	exits 0 ipt record -o whole --binaries -- alpha
	exits 0 ipt check whole
	for file in $(cd whole && find . -type f -size +0 ! -name capture.json ! -name '*.pt'); do
		rm -rf cut
		cp -r whole cut
		# This leaves whole events, blocks and lines.
		if [[ $file == *.jsonl ]]; then sed -i '$d' "cut/$file"; else truncate -s -32 "cut/$file"; fi
		exits 1 ipt check cut
		contains err "${file#./}"
	done
}

test_force_replaces_only_a_capture() {
	exits 0 ipt record -o capture --ring 1.5M -- alpha
	equal "$(jq .settings.ring_size capture/capture.json)" $((3 * 512 * 1024))
	touch capture/notes
	exits 1 ipt record -o capture --force -- gamma
	contains err 'holds notes'
	rm capture/notes
	exits 0 ipt record -o capture --force -- gamma
	exits 0 ipt calls --no-durations capture
	equal "$(steps)" '100 gamma'
}

test_duration_ends_the_recording_of_a_process_that_goes_on() {
	actor stop &
	wait_until grep -q '^State:.*stop' "/proc/$!/status"
	exits 0 ipt record -o capture --duration 100ms -p $!
	equal "$(jq .complete capture/capture.json)" true
	kill -CONT $!
	wait $!
	exits 2 ipt record --duration soon -a
}
