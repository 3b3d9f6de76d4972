# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Tests in shell, with the output of check.h. Each is a function named test_*,
# and runs under set -e in an empty folder of its own.

fail() {
	echo "$*"
	exit 1
}

skip() {
	echo "$*"
	exit 77
}

# cpu_has CAPABILITY: by Linux's own reading of CPUID.
cpu_has() {
	[ "$(cat "/sys/bus/event_source/devices/intel_pt/caps/$1")" = 1 ]
}

needs() {
	cpu_has "$1" || skip "this CPU lacks $1"
}

# equal GOT EXPECTED
equal() {
	[ "$1" = "$2" ] || fail "line ${BASH_LINENO[0]}: got '$1', not '$2'"
}

# contains FILE TEXT
contains() {
	grep -qF -- "$2" "$1" || fail "line ${BASH_LINENO[0]}: no '$2' in: $(tail -n 8 "$1")"
}

# exits STATUS COMMAND...: leaves the command's output in the files out and err.
exits() {
	local expected=$1 status=0
	shift

	"$@" >out 2>err || status=$?
	[ "$status" = "$expected" ] ||
		fail "line ${BASH_LINENO[0]}: $* exited with $status, not $expected: $(tail -n 8 err)"
}

# calls_of NAME [FILE]: how many calls of NAME the output of ipt calls shows.
calls_of() {
	local duration=' *(>?[0-9.]+ (us|ms|s|ticks)|\.\.\.)  '

	grep -Ec "^($duration)?[ 0-9]*$1\$" "${2-out}" || true
}

run_test() {
	local name=$1 start=${EPOCHREALTIME/[.,]/} folder status test_pid tenths

	folder=$(mktemp -d)
	(
		set -eEo pipefail
		test_pid=$BASHPID
		trap '[ "$BASHPID" != "$test_pid" ] || echo "line $LINENO: $BASH_COMMAND failed"' ERR
		cd "$folder"
		"$name"
	) >"$folder.log" 2>&1
	status=$?
	tenths=$(((${EPOCHREALTIME/[.,]/} - start) / 100000))
	if [ "$status" = 77 ]; then
		echo "skip ${name#test_}: $(tail -n 1 "$folder.log")"
	else
		[ "$status" = 0 ] || { sed 's/^/# /' "$folder.log" && printf 'not '; }
		echo "ok ${name#test_} ($((tenths / 10)).$((tenths % 10)) s)"
	fi
	rm -rf "$folder" "$folder.log"
}

# run_tests [WORD]...: runs the tests whose names hold one of the words, or all.
# A word that begins with a '-' leaves tests out.
run_tests() {
	local names name word by_default by_name

	names=$(compgen -A function test_)
	for word; do
		[[ $names == *"${word#-}"* ]] || echo "not ok some_test_is_named_${word#-}"
	done
	for name in $names; do
		by_default=yes by_name=''
		for word; do
			[[ $word != -* || $name != *"${word#-}"* ]] || continue 2
			[[ $word == -* ]] || by_default=''
			[[ $word == -* || $name != *"$word"* ]] || by_name=yes
		done
		# As part of a condition, the test would run without set -e.
		if [ -n "$by_default$by_name" ]; then
			run_test "$name"
		fi
	done
}
