# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Judges what tests/guest/scenes.sh has left in $IPT_OUT. The guest's programs are not
# at their recorded paths here.

scenes=$IPT_TOP/$IPT_OUT
bin=$IPT_TOP/build/tests/bin

# markers_by_thread: how often each thread calls marker(), by ipt calls.
markers_by_thread() {
	awk '/^\[thread/ { tid = $2 } $NF == "marker" && !/^\[/ { n[tid]++ }
		END { for (tid in n) printf "%s ", n[tid] }' out
}

# mtc_ns CAPTURE: the length of an MTC period.
mtc_ns() {
	jq 'pow(2; .settings.mtc_period) * (.cpu | .tsc_numerator / .tsc_denominator * 1e6 / .tsc_khz) | floor' \
		"$1/capture.json"
}

# within GOT EXPECTED DISTANCE
within() {
	(($1 >= $2 - $3 && $1 <= $2 + $3)) || fail "line ${BASH_LINENO[0]}: $1 is not within $3 of $2"
}

# keeps_time NAME CONDITION [MAY_LAG]: CONDITION says which faults ipt time has to find.
keeps_time() {
	local clock=(--mtc-freq 6 --cpuid-0x15.eax 2 --cpuid-0x15.ebx 334 --nom-freq 40)

	exits 0 ipt time --json "${clock[@]}" "$scenes/$1.pt"
	jq -e ".streams[0] | .sleeps > 3 and .lost_mtc == 0 and $2" out
	exits 0 ipt time --packets "${clock[@]}" "$scenes/$1.pt"
	awk -v period=$((64 * 167)) -v may_lag="${3-}" '
		function fail(text) { print text; failed = 1; exit 1 }
		NR == FNR { truth[$1] = $2; next }
		$2 == "CBR" { changed = 1 }
		!($1 in truth) || $2 == "CBR" { next }
		$3 < before { fail("time falls: " $0) }
		{ before = $3; error = $3 - truth[$1]; compared++ }
		$2 != "CYC" { blind = 0; changed = 0 }
		$2 == "CYC" { blind += may_lag && changed && truth[$1] - latest > period; changed = 0 }
		$2 == "TSC" && error != 0 { slips++ }
		{ latest = truth[$1]; excused += blind > 0 }
		error >= period || (error <= -period && !blind) { fail($0 " is off by " error) }
		END {
			if (!failed && (compared < 10000 || slips < 3 || excused > compared / 20))
				fail(compared " compared, " slips " slips, " excused " excused")
		}' \
		"$scenes/$1.time" out
}

test_alone_time_stays_within_an_mtc_period_of_the_truth_under_each_clock_fault() {
	keeps_time changes '.frequency_changes > 3'
	keeps_time drops '.dropped_mtc > 3'
}

# A CYC that spans a CBR and a dropped MTC does not say how its cycles divide.
test_alone_time_lags_only_where_a_frequency_change_falls_among_dropped_mtcs() {
	keeps_time both '.frequency_changes > 3 and .dropped_mtc > 3' yes
}

test_alone_planted_stall_is_the_slowest_call_and_is_in_the_timeline() {
	local scene began ended period length name call start

	for scene in spin calls; do
		read -r began ended <"$scenes/$scene.times"
		period=$(mtc_ns "$scenes/$scene")
		within $((ended - began)) 200000 1000
		exits 0 ipt calls --slowest --elf "$bin/staller" "$scenes/$scene"
		read -r length _ name _ _ _ call _ _ start _ <out
		equal "$name" work
		within $((10#${call/./})) $((ended - began)) $((2 * period))
		within $((10#${length/./})) $((ended - began)) $((2 * period))
		start=${start%,}
		within $((10#${start/./})) "$began" $((2 * period + 1000))
		exits 0 ipt export --format perfetto --force -o timeline --elf "$bin/staller" "$scenes/$scene"
		jq -r '[.traceEvents[] | select(.name == "work" and .ph == "X") | .dur] |
			"\(length) \(max * 1000 | floor)"' timeline >found
		read -r count length <found
		equal "$count" 100000
		within "$length" $((ended - began)) $((2 * period))
	done
}

test_together_crowd_decodes_from_nothing_but_the_capture() {
	local lead_ins trace

	cp -r "$scenes/crowd" crowd
	sed -i 's|"path":"/|"path":"/nowhere/|' crowd/mappings.jsonl
	jq '.files |= map(select(.name != "mappings.jsonl"))' "$scenes/crowd/capture.json" >crowd/capture.json
	exits 0 ipt check --json crowd
	# What a CPU has written before its stream's first PSB is a block of its own.
	lead_ins=$(for trace in crowd/cpu*.pt; do od -An -tx1 -N1 "$trace"; done | grep -vc 02 || true)
	jq -e ".blocks.indexed == .psb + $lead_ins" out
	exits 0 ipt calls crowd
	equal "$(markers_by_thread)" '1000 1000 1000 1000 1000 1000 '
	equal "$(calls_of plugin_work)" 5
	exits 0 ipt calls --lines --tid "$(awk '/^\[thread/ { tid = $2 } / marker$/ { print tid; exit }' out)" crowd
	equal "$(grep -c " marker  .*/actor.c:$(grep -n '^FUNCTION(marker)' \
		"$IPT_TOP/tests/programs/actor.c" | cut -d: -f1)\$" out)" 1000
}

# our_branches INPUT [OPTION]..., perf_branches FILE [OPTION]...: "TID FROM TO", by thread.
our_branches() {
	exits 0 ipt decode --branches "$@"
	awk '/^\[thread/ { tid = $2 } !/^\[/ { for (n = 2; $n != "=>"; n++); print tid, $1, $(n + 1) }' out |
		sed 's/ 0*/ /g' | sort -s -k 1,1n
}

perf_branches() {
	HOME=$PWD perf script --itrace=be -F tid,flags,ip,addr -i "$@" >out
	! grep -m 3 'trace error' out >&2 || exit 1
	awk '!/async|hw int|tr strt/ && $NF != 0 && $(NF - 2) != 0 { print $1, $(NF - 2), $NF }' out |
		sort -s -k 1,1n
}

test_together_perf_finds_our_branches_in_the_exported_crowd() {
	exits 0 ipt export --format perf -o exported "$scenes/crowd"
	our_branches "$scenes/crowd" >ours
	[ "$(wc -l <ours)" -gt 30000 ]
	perf_branches exported >perfs
	cmp ours perfs
	our_branches exported | cmp - ours
	HOME=$PWD exits 0 perf report -i exported --stdio --itrace=i10i --sort symbol
	contains out ' marker'
	exits 0 ipt export --format perf -o filtered --elf "$bin/actor" "$scenes/filtered"
	our_branches --elf "$bin/actor" "$scenes/filtered" >ours
	[ "$(wc -l <ours)" -ge 18 ]
	perf_branches filtered | cmp - ours
}

# From glibc 2.41 on, every program calls the vDSO as it starts. So the guest's is put into perf's
# cache. A pipe has no build id to find it by, and is told its place.
test_together_we_find_perfs_branches_and_threads_in_its_own_files() {
	local vdso=$scenes/crowd/vdso.so id
	local -x HOME=$PWD

	id=$(readelf -n "$vdso" | awk '/Build ID/ { print $3 }')
	install -D "$vdso" ".debug/.build-id/${id:0:2}/${id:2}/vdso"
	exits 0 ipt calls "$scenes/crowd.data"
	equal "$(markers_by_thread)" '1000 1000 1000 1000 1000 1000 '
	exits 0 ipt calls --elf "$vdso:$(<"$scenes/vdso-base")" - <"$scenes/pipe.data"
	equal "$(markers_by_thread)" '77 '
	our_branches "$scenes/crowd.data" >ours
	perf_branches "$scenes/crowd.data" | cmp - ours
}

test_together_kernel_code_decodes_from_the_capture() {
	exits 0 ipt calls --elf "$bin/actor" "$scenes/kernel"
	equal "$(calls_of '__.*_sys_getppid') $(calls_of marker)" '7 1'
	exits 0 ipt calls --no-durations --elf "$bin/actor" "$scenes/kernel"
	# Each system call lies inside its caller, and has returned before the next.
	equal "$(awk '$NF == "parent" { print match($0, /[^ ]/) }' out | uniq | wc -l)" 1
	equal "$(awk '{ depth = match($0, /[^ ]/); names[depth] = $1 }
		$1 == "entry_SYSCALL_64" && names[depth - 2] == "getppid"' out | wc -l)" 7
	exits 0 ipt export --format perf -o exported --elf "$bin/actor" "$scenes/kernel"
	HOME=$PWD exits 0 perf script -i exported --itrace=b -F ip,addr,sym
	equal "$(grep -Ec ' x64_sys_call => .* __.*_sys_getppid$' out)" 7
	exits 0 ipt calls exported
	equal "$(calls_of '__.*_sys_getppid')" 7
}

test_together_system_calls_inside_a_filter_decode() {
	exits 0 ipt decode --count "$scenes/libc"
	count=$(<out)
	exits 0 ipt decode "$scenes/libc"
	equal "$(grep -c '^0' out)" "$count"
	exits 0 ipt calls "$scenes/libc"
	equal "$(calls_of getppid) $(calls_of '_[eE]xit')" '7 1'
}

test_together_names_stay_plain_text_whatever_bytes_they_hold() {
	objcopy --redefine-sym $'marker=m\e]0;\a"\\\xff\xc2\x9b\xc3\xa9' "$bin/actor" actor
	export LC_ALL=C.UTF-8
	exits 0 ipt calls --elf actor "$scenes/odd"
	contains out 'm\x1b]0;\x07"\\xff\xc2\x9bé'
	contains out 'odd \x1b[31m"\\xff\x0a]'
	LC_ALL=C exits 0 ipt export --format perfetto -o timeline --elf actor "$scenes/odd"
	jq -r '.traceEvents[] | .name, .cat, .args.name' timeline >names
	contains names 'm\x1b]0;\x07"\\xff\xc2\x9bé'
	exits 1 ipt calls "$scenes/odd"
	equal "$(cat out err names | grep -c '[[:cntrl:]]')" 0
}

test_together_killed_recording_opens_as_far_as_it_was_written() {
	exits 1 ipt check --json "$scenes/killed"
	contains err 'did not finish'
	jq -e '.blocks | .indexed >= 10 and .damaged + .missing + .repeated + .reordered == 0' out
	exits 1 ipt calls --elf "$bin/actor" "$scenes/killed"
	[ "$(calls_of marker)" -gt 1000 ]
}
