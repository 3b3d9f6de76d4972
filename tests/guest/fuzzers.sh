# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Debian's AFL++ and libFuzzer on the programs of tests/programs/fuzzed, which abort if their
# input begins with the key. Each further right byte passes one more comparison.

cp "$IPT_TOP"/build/tests/fuzzed/* /run/bin
key=unlocked
# These two only quieten checks of the machine's settings, which any target would meet.
export AFL_SKIP_CPUFREQ=1 AFL_NO_UI=1
# Naming the frames of a crash would take the guest several seconds.
export UBSAN_OPTIONS=symbolize=0

# The first and the last session patch the kernel, which takes the guest a second. So one stays open.
ipt record -o "$TMPDIR/holder" -- sh -c "touch $TMPDIR/held && exec sleep infinity" &>/dev/null &
# shellcheck disable=SC2064 # It is that job which is to be ended.
trap "kill $! && wait" EXIT
wait_until [ -e "$TMPDIR/held" ]
holders_sessions=$(cat /sys/module/ipt/refcnt)

# write_keys: makes the files in/0 to in/7, which have that many right bytes.
write_keys() {
	local right dots=........

	mkdir -p in
	for right in {0..7}; do
		printf %s "${key:0:right}${dots:right}" >"in/$right"
	done
}

# A soak begins far from the key. In the short form, two bytes are wrong by one bit each.
write_seed() {
	rm -rf in
	mkdir in
	if [ -n "${IPT_SOAK-}" ]; then
		printf aaaaaaaa >in/seed
	else
		printf unlockED >in/seed
	fi
}

# map_keys ARGUMENT...: leaves in maps/ the counters of ipt afl ARGUMENT... for each key.
map_keys() {
	write_keys
	rm -rf maps
	exits 0 as_user afl-showmap -q -r -t 60000 -i in -o maps -- ipt afl "$@"
}

# gains_an_edge_for_each_byte ARGUMENT...
gains_an_edge_for_each_byte() {
	local right

	map_keys "$@"
	for right in {1..7}; do
		equal "$(wc -l <"maps/$right")" $(($(wc -l <maps/0) + right))
	done
	# Counter 1 would say that the coverage is not whole.
	equal "$(grep -l '^0*1:' maps/* || true)" ''
}

has_doors() {
	[ "$(cat /proc/[0-9]*/comm 2>/dev/null | grep -cx door)" -ge "$1" ]
}

has_no_doors() {
	! has_doors 1
}

has_no_more_sessions() {
	[ "$(cat /sys/module/ipt/refcnt)" = "$holders_sessions" ]
}

leaves_nothing_behind() {
	wait_until has_no_doors
	wait_until has_no_more_sessions
}

test_every_kind_of_target_and_input_gains_an_edge_for_each_comparison() {
	gains_an_edge_for_each_byte -- door @@
	gains_an_edge_for_each_byte -- door
	gains_an_edge_for_each_byte -- door-static @@
	gains_an_edge_for_each_byte --entry "$(nm /run/bin/door | awk '$3 == "main" { print $1 }')" -- door-stripped @@
	gains_an_edge_for_each_byte --persistent try_key -- door /dev/null
	gains_an_edge_for_each_byte --filter try_key -- door @@
	equal "$(wc -l <maps/7)" $((1 + 8))
}

test_threads_and_children_are_covered() {
	gains_an_edge_for_each_byte --filter try_key -- door @@ thread
	gains_an_edge_for_each_byte --filter try_key -- door @@ child
	gains_an_edge_for_each_byte --entry main --filter try_key -- door @@ thread
}

# Each of these runs has the code at another address.
test_code_that_is_loaded_during_a_run_has_the_same_indices() {
	map_keys --filter try_key -- door @@
	mv maps plain
	map_keys --filter try_key -- door @@ anew
	diff -r plain maps
	map_keys --filter try_key@/run/bin/liblock.so -- door @@ plugin
	diff -r plain maps
	gains_an_edge_for_each_byte --filter /run/bin/liblock.so -- door @@ plugin
	exits 0 afl-showmap -q -t 60000 -o map -- ipt afl --filter /run/bin/liblock.so -- door in/0
	contains err 'no run so far has loaded /run/bin/liblock.so'
}

test_threads_of_the_server_and_children_of_an_earlier_call_add_no_edges() {
	map_keys --filter try_key -- door @@
	mv maps plain
	map_keys --entry read_input --filter try_key -- door @@ busy
	diff -r plain maps
	# The inputs are taken in the order of their names.
	printf F....... >in/0-forks
	map_keys --persistent try_and_fork --filter try_key -- door /dev/null forking
	diff -r -x 0-forks plain maps
}

test_run_that_is_not_whole_is_marked_and_reported() {
	write_keys
	exits 0 afl-showmap -q -r -t 60000 -o map -- ipt afl -- door in/0 twice
	contains map 000001:1
	contains err 'not whole: /run/bin/door is mapped twice'
}

test_run_that_outgrows_the_ring_is_covered_to_its_end() {
	mkdir in
	printf ........ >in/0
	printf unlocke. >in/7
	exits 0 as_user afl-showmap -q -r -t 200000 -i in -o maps -- ipt afl -- door @@ late
	equal "$(wc -l <maps/7)" $(($(wc -l <maps/0) + 7))
	equal "$(grep -l '^0*1:' maps/* || true)" ''
}

test_indices_are_the_same_in_every_instance_and_in_a_single_run() {
	map_keys -- door @@
	mv maps first
	map_keys -- door @@
	diff -r first maps
	exits 0 afl-showmap -q -r -t 60000 -o single -- ipt afl -- door in/5
	cmp single maps/5
	printf %s "$key" >crash
	exits 2 afl-showmap -q -t 60000 -o single -- ipt afl -- door crash
}

test_corpus_and_crash_are_minimised() {
	mkdir in
	printf unlocke. >in/short
	printf unlocke....... >in/long
	printf un...... >in/other
	# Under mawk, afl-cmin finds no program through PATH.
	AFL_ALLOW_TMP=1 exits 0 afl-cmin -t 60000 -i in -o least -- /run/bin/ipt afl -- door @@
	equal "$(cd least && echo *)" 'other short'
	printf %s "$key-and-more" >crash
	exits 0 afl-tmin -t 60000 -i crash -o smallest -- ipt afl -- door @@
	equal "$(cat smallest)" "$key"
}

# fuzz EXECUTIONS ARGUMENT...: afl-fuzz with these arguments ends at a crash or after so many.
fuzz() {
	rm -rf found
	AFL_BENCH_UNTIL_CRASH=1 exits 0 as_user afl-fuzz -i in -o found -t 5000 -s 1 -D -G 8 -E "$@"
}

statistic() {
	awk -v name="$1" '$1 == name { print $3 }' found/*/fuzzer_stats
}

most_executions=100000

# finds_key ARGUMENT...: AFL++ finds the key through ipt afl ARGUMENT...
finds_key() {
	write_seed
	fuzz "$most_executions" -- ipt afl "$@"
	equal "$(cat found/default/crashes/id*)" "$key"
	equal "$(statistic stability)" 100.00%
	echo "AFL++ took $(statistic execs_done) executions with $*" >>"$IPT_TOP/$IPT_OUT/executions"
}

# The short form gives the control only as many executions as the search took.
test_afl_finds_the_key_and_without_coverage_does_not() {
	local target=(--persistent try_key -- door /dev/null) runs=$most_executions

	if [[ $(afl-fuzz -h 2>&1) == *'enhanced deterministic'* ]]; then
		# It still finds an input that fails each comparison that the seed passes.
		printf unlocke. | install -D /dev/stdin in/seed
		fuzz 300 -- ipt afl "${target[@]}"
		[ "$(statistic corpus_count)" -ge 8 ]
		skip 'this AFL++ tries only bytes that already matter, and would need too many executions'
	fi
	finds_key "${target[@]}"
	[ -n "${IPT_SOAK-}" ] || runs=$(statistic execs_done)
	fuzz "$runs" -- ipt afl --filter misbehave "${target[@]}"
	equal "$(statistic saved_crashes)" 0
	[ "$(statistic execs_done)" -ge "$runs" ]
	[ -z "${IPT_SOAK-}" ] || finds_key -- door @@
}

# tests/host/fuzzers.sh compares the maps with what QEMU sees.
test_readelf_is_stable_and_its_corpus_grows() {
	local runs=100 count=4

	[ -z "${IPT_SOAK-}" ] || runs=5000 count=100
	mkdir in corpus
	echo 'first: call second' | as -o in/seed
	export LC_ALL=C AFL_DISABLE_TRIM=1
	exits 0 as_user afl-fuzz -i in -o found -t 5000 -s 1 -E "$runs" -- ipt afl -- readelf -a @@
	equal "$(statistic stability)" 100.00%
	[ "$(statistic corpus_count)" -ge "$count" ]
	find found/default/queue -name 'id*' | sort | sed -n "1,${count}p" | xargs cp -t corpus
	exits 0 afl-showmap -q -r -t 60000 -i corpus -o maps -- ipt afl -- readelf -a @@
	cp -r corpus maps "$IPT_TOP/$IPT_OUT"
}

test_afl_is_stable_through_the_fork_server_and_beside_a_second_instance() {
	local second

	write_seed
	as_user afl-fuzz -i in -o both -t 5000 -E 300 -S second -- ipt afl -- door @@ >second.log &
	second=$!
	exits 0 as_user afl-fuzz -i in -o both -t 5000 -E 300 -M first -- ipt afl -- door @@
	wait "$second"
	equal "$(awk '$1 == "stability" { print $3 }' both/*/fuzzer_stats | xargs)" '100.00% 100.00%'
	leaves_nothing_behind
}

test_libfuzzer_finds_the_key_and_without_coverage_does_not() {
	local options=(-seed=1 -mutate_depth=1 -max_len=8 -len_control=0 -print_final_stats=1) most=1500000 runs

	write_seed
	IPT_FUZZ_LIBRARIES=liblock.so exits 77 as_user guided "${options[@]}" -runs="$most" in
	equal "$(cat crash-*)" "$key"
	runs=$(awk '/number_of_executed_units/ { print $2 }' err)
	echo "libFuzzer took $runs executions" >>"$IPT_TOP/$IPT_OUT/executions"
	[ -z "${IPT_SOAK-}" ] || runs=$most
	rm crash-*
	write_seed
	# The harness never calls this library.
	IPT_FUZZ_LIBRARIES=libz.so.1 exits 0 as_user guided "${options[@]}" -runs="$runs" in
	contains err "Done $runs runs"
}

# run_on_one_cpu POLICY INPUT: libFuzzer has INPUT tried after more trace than a ring holds.
run_on_one_cpu() {
	rm -rf in
	mkdir in
	printf %s "$2" >in/input
	IPT_FUZZ_LIBRARIES=liblock.so POLICY=$1 exits 0 taskset -c 1 guided -runs=0 in
}

features() {
	sed -n 's/.*INITED.* ft: \([0-9]*\) .*/\1/p' err
}

# The policy decides whether the thread that decodes gets the CPU during the run.
test_libfuzzer_sees_the_end_of_a_run_that_outgrows_the_ring_or_is_told() {
	local fewest

	run_on_one_cpu idle ........
	fewest=$(features)
	run_on_one_cpu idle unlocke.
	equal "$(features) $(grep -c 'not whole' err || true)" "$((fewest + 7)) 0"
	run_on_one_cpu fifo unlocke.
	contains err 'not whole: the run has lost trace'
}

# No input of a single byte passes the first comparison, so the loop finds nothing new.
test_libfuzzer_does_not_count_what_its_mutator_runs() {
	mkdir in
	printf . >in/input
	IPT_FUZZ_LIBRARIES=liblock.so MUTATOR_TRIES=1 exits 0 guided -max_len=1 -runs=50 in
	equal "$(sed -n 's/.*DONE.* ft: \([0-9]*\) .*/\1/p' err)" "$(features)"
}

test_libfuzzer_is_told_of_a_library_that_is_not_named_or_not_there() {
	exits 1 guided -runs=1
	contains err IPT_FUZZ_LIBRARIES
	IPT_FUZZ_LIBRARIES=libnone.so exits 1 guided -runs=1
	contains err "libnone.so: cannot open"
}

test_target_that_hangs_forks_for_ever_or_is_killed_leaves_nothing() {
	local manner

	mkdir in
	for manner in F H K s; do
		printf %s......... "$manner" >"in/$manner"
	done
	as_user afl-showmap -q -t 2000 -i in -o maps -- ipt afl --filter try_key -- door @@ wild || true
	equal "$(cat maps/[FHK] | wc -l) $(wc -l <maps/s)" '0 2'
	leaves_nothing_behind
}

test_killed_fuzzer_or_fork_server_leaves_nothing_of_a_target_that_forks_for_ever() {
	local victim fuzzer

	printf F >input
	chmod 777 .
	for victim in fuzzer server; do
		# Without a limit, the doors would take all of the guest before they are counted. The
		# timeout is an hour, so that it cannot be what ends them.
		prlimit --nproc=40 setpriv --reuid 1234 --regid 1234 --groups 990 \
			afl-showmap -q -t 3600000 -o map -- ipt afl -- door input wild &
		fuzzer=$!
		wait_until has_doors 5
		if [ "$victim" = fuzzer ]; then
			kill -KILL "$fuzzer"
		else
			xargs kill -KILL <"/proc/$fuzzer/task/$fuzzer/children"
		fi
		leaves_nothing_behind
		wait "$fuzzer" || true
	done
}

# stops_afl TEXT COMMAND...: afl-fuzz shows this message of ours, and fails.
stops_afl() {
	rm -rf found
	exits 1 "${@:2}"
	contains err "$1"
}

test_what_is_missing_stops_afl_with_our_message() {
	local afl=(afl-fuzz -i in -o found -E 1 -- ipt afl)

	write_seed
	stops_afl "no function 'try_kye'" as_user "${afl[@]}" --filter try_kye -- door @@
	stops_afl "give that file's path" as_user "${afl[@]}" --filter liblock.so -- door @@
	stops_afl 'cannot run no-such-door' as_user "${afl[@]}" -- no-such-door @@
	stops_afl 'before its first thread reached misbehave' as_user "${afl[@]}" --entry misbehave -- door /dev/null
	stops_afl 'not the address of any code' as_user "${afl[@]}" --entry 10 -- door @@
	stops_afl /dev/ipt setpriv --reuid 1234 --regid 1234 --clear-groups "${afl[@]}" -- door @@
	# shellcheck disable=SC2016 # The inner shell expands it.
	stops_afl modprobe unshare -m sh -c 'mount -t tmpfs none /sys/module &&
		cp -a /dev/null /dev/urandom . && mkdir -p dev/shm && mv null urandom dev &&
		mount --bind /dev/shm dev/shm && mount --rbind dev /dev && exec "$@"' - "${afl[@]}" -- door @@
}
