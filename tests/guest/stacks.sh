# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Records the programs of tests/programs/stacks for tests/host/stacks.sh. Each leaves a capture
# NAME in $IPT_OUT/stacks, and its own account of its depths in NAME.truth.

programs=$IPT_TOP/build/tests/stacks

# record NAME [OPTION]... -- PROGRAM [ARGUMENT]...
record() {
	mkdir -p "$IPT_TOP/$IPT_OUT/stacks"
	PATH=$programs:$PATH exits 0 ipt record --ring 32M -o "$1" "${@:2}"
	cp -r "$1" "$IPT_TOP/$IPT_OUT/stacks"
	cp out "$IPT_TOP/$IPT_OUT/stacks/$1.truth"
}

test_programs_that_leave_their_functions_in_odd_ways_are_recorded() {
	local way name

	for way in plain fast static; do
		for name in jumps tails signals exceptions; do
			record "$name-$way" -- "$name-$way"
		done
		for name in ucontext return jump; do
			record "$name-$way" -- "fibres-$way" "$name"
		done
	done
	record on-thread -- fibres-plain ucontext thread
	record panics-0 -- panics-0
	record panics-2 -- panics-2
	record join -- join-fast
	ulimit -s 100000
	record deep --mtc off -- deep-static 300000 500
}

test_programs_of_other_compilers_and_runtimes_are_recorded() {
	local name

	for name in builtin-fast jumps-asan signals-musl {jumps,exceptions}-sections \
		exceptions-{llvm,libunwind} boost-context; do
		ASAN_OPTIONS=detect_leaks=0 record "$name" --mtc 9 -- "$name"
	done
}

test_goroutines_are_recorded_on_one_thread_and_on_several() {
	local name

	GOMAXPROCS=1 record go-1 -- goroutines
	for name in go-4 go-4-{b..e}; do
		GOMAXPROCS=4 record "$name" -- goroutines
	done
}

test_signals_are_recorded_with_the_kernel_and_through_a_filter() {
	record kernel --kernel --mtc 9 -- signals-static
	record filtered --filter jumps-plain -- jumps-plain
}
