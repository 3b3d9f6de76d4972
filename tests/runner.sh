# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# What the runners share. They count lines that begin with "not ok", so whatever they
# start must give such a line when it fails, however it does that.

# not_ok NAME: the line begins afresh, as a program that died can have left half of one.
not_ok() {
	printf '\nnot ok %s\n' "$*"
	return 1
}

# run_program PROGRAM [WORD]...: runs the tests of a program that is built on check.c.
run_program() {
	"$@" || not_ok "${1##*/}_ends_cleanly: status $?"
}

# run_suite FILE [WORD]...: runs the tests of a shell file, in a shell of its own.
run_suite() {
	local name=${1##*/} status=0

	# A suite can call exit while it is read, so 0 would not prove that its tests have run.
	bash -c '. tests/check.sh && . "$0" || exit; run_tests "$@"; exit $((100 + $?))' "$@" ||
		status=$?
	[ "$status" = 100 ] || not_ok "suite_${name%.sh}_ends_cleanly"
}
