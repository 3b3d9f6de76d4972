# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Tests in shell, with the output of check.h. Each is a function named test_*,
# and runs under set -e in an empty folder of its own. It passes if it returns 0
# and none of its subshells has called fail.

fail() {
	echo "$*"
	[ -z "${test_folder-}" ] || : >"$test_folder.failed"
	exit 1
}

skip() {
	echo "$*"
	: >"$test_folder.skipped"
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

# as_user COMMAND...: in a guest, as an ordinary member of the devices' group.
as_user() {
	chmod 777 .
	setpriv --reuid 1234 --regid 1234 --groups 990 "$@"
}

# wait_until COMMAND...
wait_until() {
	local end=$((SECONDS + 300))

	until "$@"; do
		[ "$SECONDS" -lt "$end" ] || fail "'$*' never came true"
		sleep 0.05
	done
}

# first_child_of PID: only a kernel with CONFIG_PROC_CHILDREN has a list of them.
first_child_of() {
	{ grep -slx "PPid:.$1" /proc/[0-9]*/status || true; } | cut -d/ -f3 | sort -n | awk 'NR == 1' |
		grep . || fail "process $1 has no child"
}

# has_bytes COUNT PATTERN: whether the files that match hold that much together.
has_bytes() {
	# shellcheck disable=SC2086 # The files may come to exist between two calls.
	[ "$(cat $2 2>/dev/null | wc -c)" -ge "$1" ]
}

# calls_of NAME [FILE]: how many calls of NAME the output of ipt calls shows.
calls_of() {
	local duration=' *([>!?]?[0-9.]+ (us|ms|s|ticks)|\.\.\.)  '

	grep -Ec "^($duration)?[ 0-9]*$1\$" "${2-out}" || true
}

# run_test NAME: counts a failure in failed_tests. The exit status alone would not tell a
# test's end from an early exit 0, or a skip from a command that gives 77. Marks do.
run_test() {
	local name=$1 start=${EPOCHREALTIME/[.,]/} test_folder status test_pid tenths

	test_folder=$(mktemp -d) || exit
	(
		set -eEo pipefail
		test_pid=$BASHPID
		trap '[ "$BASHPID" != "$test_pid" ] || echo "line $LINENO: $BASH_COMMAND failed"' ERR
		cd "$test_folder"
		# A compiler cache can give back an object with the paths of another test's folder.
		export CCACHE_DISABLE=1
		"$name"
		: >"$test_folder.returned"
	) >"$test_folder.log" 2>&1
	status=$?
	tenths=$(((${EPOCHREALTIME/[.,]/} - start) / 100000))
	[ ! -e "$test_folder.failed" ] || status=1
	if [ "$status" = 77 ] && [ -e "$test_folder.skipped" ]; then
		echo "skip ${name#test_}: $(tail -n 1 "$test_folder.log")"
	else
		if [ "$status" != 0 ] || [ ! -e "$test_folder.returned" ]; then
			# Unlike sed, awk ends the last line even if the test did not.
			awk '{ print "# " $0 }' "$test_folder.log"
			printf 'not '
			failed_tests=$((failed_tests + 1))
		fi
		echo "ok ${name#test_} ($((tenths / 10)).$((tenths % 10)) s)"
	fi
	rm -rf "$test_folder" "$test_folder".{log,failed,skipped,returned}
}

# run_tests [WORD]...: runs the tests whose names hold one of the words, or all.
# A word that begins with a '-' leaves tests out. Returns 1 if a test has failed.
# Call it outside of any condition, where the tests would run without set -e.
run_tests() {
	local names name word by_default by_name failed_tests=0

	names=$(compgen -A function test_) || { echo "not ok suite_has_a_test" && return 1; }
	for word; do
		[[ $names == *"${word#-}"* ]] || { echo "not ok some_test_is_named_${word#-}" && failed_tests=1; }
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
	[ "$failed_tests" = 0 ]
}
