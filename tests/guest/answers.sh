# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Records the programs that tests/host/slow.sh, answers.sh and exports.sh ask questions about. Each
# leaves a capture NAME in $IPT_OUT/answers, with what was printed in NAME.out and NAME.err.
# The tests named "alone" need one CPU on which an instruction takes a nanosecond.

programs=$IPT_TOP/build/tests/answers
server=$IPT_TOP/build/examples/server
kept=$IPT_TOP/$IPT_OUT/answers

keep() {
	mkdir -p "$kept"
	cp -r "$1" "$kept"
	cp out "$kept/$1.out"
	cp err "$kept/$1.err"
}

# record NAME STATUS [OPTION]... -- PROGRAM [ARGUMENT]...
record() {
	PATH=$programs:$PATH exits "$2" ipt record -o "$1" "${@:3}"
	keep "$1"
}

test_alone_server_is_recorded_whole_and_for_its_slow_calls() {
	record whole 0 --ring 16M -- "$server" 2000
	record slow 0 --ring 16M --slower-than ' handle = 1ms ' -- "$server" 2000
}

test_alone_known_waits_are_recorded() {
	record waits 0 -- waiter-fast
}

test_alone_call_that_lasts_for_several_rounds_is_recorded() {
	record long 0 --slower-than request=5ms -- waiter-fast 2500
}

test_alone_function_that_is_never_called_fails_the_recording_with_a_hint() {
	exits 1 ipt record -o capture --slower-than requets=1ms -- "$programs/waiter-fast" 1
	contains err "no function 'requets'"
	contains err 'candidates: request'
	contains err 'no call of requets was seen'
}

has_found_slow_calls() {
	[ "$(grep -c 'a call of Store::handle took' err)" -ge "$1" ]
}

test_together_running_server_has_its_slow_calls_found_while_it_runs() {
	local pid recorder

	"$server" 0 &
	pid=$!
	: >err
	ipt record -o attached --lossless --slower-than Store::handle=1ms -p "$pid" >out 2>err &
	recorder=$!
	wait_until has_found_slow_calls 2
	kill -TERM "$recorder"
	wait "$recorder"
	kill "$pid"
	keep attached
}

test_together_recorder_that_falls_behind_says_so_and_keeps_the_gap() {
	# shellcheck disable=SC2016 # The inner shell expands these.
	record behind 1 --ring 64K --slower-than handle=1h -- sh -c \
		'kill -STOP $PPID; "$0" 100; kill -CONT $PPID' "$server"
	contains err 'decoding fell behind'
	contains err 'slow calls may have been missed'
}

test_together_words_are_recorded() {
	local name

	for name in plain fast static split; do
		PADDING=x record "$name" 0 -- "words-$name" banana
	done
	record other 0 -- words-plain 'ban!na'
	# These move the stack, so that the C library's string functions meet other alignments.
	PADDING=xxx record plain-again 0 -- words-plain banana
	PADDING=xxxxx record static-again 0 -- words-static banana
	record ticking 0 -- words-plain bananaaaaaaaaaaaaaaa ticking
	record ticking-again 0 -- words-plain bananaaaaaaaaaaaaaaa ticking
	record untimed 0 --mtc off -- words-plain banana
	record threads 0 -- "$server" 60
	taskset -p 1 "$BASHPID"
	record threads-again 0 -- "$server" 60
}

test_together_crashes_among_four_busy_threads_are_recorded() {
	local way round rounds=1

	[ -z "${IPT_SOAK-}" ] || rounds=20
	ulimit -c 0
	for way in null pointer smash; do
		for ((round = 0; round < rounds; round++)); do
			record "$way-$round" 139 --snapshot --ring 128K -- crasher-fast "$way" $((round % 4))
		done
	done
	for way in zero garbage astray; do
		record "$way" 139 --snapshot --ring 128K -- crasher-fast "$way" 2
	done
	record streamed 139 --lossless -- crasher-fast null 3
}

test_together_crashes_that_are_easy_to_misread_are_recorded() {
	ulimit -c 0
	record endings 0 -- ender-plain
	record endings-kernel 0 --kernel --ring 32M -- ender-plain
	record thunk 139 -- ender-plain thunk
	# The host changes the time of this copy, and removes it.
	cp "$programs/ender-plain" "$kept/ender"
	record dated 0 -- "$kept/ender" thunk survives
}
