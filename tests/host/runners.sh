# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2016 # The planted code is in single quotes.
#
# The runners themselves: each way of failing is planted in a copy of them.

# copy_runners: makes the current folder a project that has nothing else.
copy_runners() {
	mkdir -p tests/{parts,host} scripts/lib build
	cp "$IPT_TOP"/tests/{run,hw,check.sh,runner.sh} tests
	cp "$IPT_TOP/scripts/lib/common.sh" scripts/lib
}

# run_part STATUS COMMANDS: tests/run ends with STATUS after a part of these commands.
run_part() {
	echo "part() { $2; }" >tests/parts/host.sh
	exits "$1" tests/run
}

# verdicts: the first two or three words of each result in the file out.
verdicts() {
	sed 's/^\[host\] //' out | grep -Eo '^(ok|not ok|skip) [a-z_]+' | paste -sd,
}

test_part_that_passes_passes_the_run() {
	copy_runners
	run_part 0 'echo ok one; echo skip two: why; false || true'
	equal "$(tail -n 1 out)" '1 passed, 0 failed, 1 skipped'
}

test_run_ends_with_each_failure_and_its_reason() {
	copy_runners
	run_part 1 'echo ok one; echo "# 3 is not 4"; echo not ok two; echo ok three'
	equal "$(tail -n 3 out)" $'host: # 3 is not 4\nhost: not ok two\n2 passed, 1 failed, 0 skipped'
}

test_part_that_dies_halfway_fails_the_run() {
	copy_runners
	for death in 'exit 0' 'echo "$never_set"' 'kill -KILL $BASHPID'; do
		run_part 1 "echo ok one; $death; echo ok two"
		contains out 'not ok part_reaches_its_end'
	done
}

test_part_without_a_test_fails_the_run() {
	copy_runners
	echo 'part() { echo ok one; }' >tests/parts/good.sh
	run_part 1 true
	contains out 'not ok part_runs_a_test'
}

test_failed_command_or_pipeline_of_a_part_fails_the_run() {
	copy_runners
	for command in no-such-program 'false | cat' 'sh -c "printf half; kill -SEGV \$\$"'; do
		run_part 1 "echo ok one; $command; echo; echo ok two"
		equal "$(tail -n 1 out)" '2 passed, 1 failed, 0 skipped'
	done
}

test_guest_that_dies_in_the_middle_of_a_line_fails_the_run() {
	copy_runners
	printf '%s\n' '#!/bin/sh' 'printf "ok one\nok tw"' 'exit 125' >scripts/vm
	chmod +x scripts/vm
	run_part 1 'guest -- c'
	contains out 'not ok guest_ends_cleanly: status 125'
}

test_shell_suite_that_does_not_run_its_tests_fails_the_run() {
	copy_runners
	for suite in 'test_a() { true; }; exit 0' 'test_a() {' 'tset_a() { true; }' \
		'test_a() { kill -KILL $$; }'; do
		echo "$suite" >tests/host/planted.sh
		run_part 1 'echo ok one; shell_tests planted'
		contains out 'not ok suite_planted_ends_cleanly'
	done
}

test_shell_test_passes_only_by_returning() {
	copy_runners
	cat >tests/host/planted.sh <<-'SUITE'
		test_a_returns() { true; }
		test_b_skips() { skip why; }
		test_c_exits() { exit 0; }
		test_d_meets_the_status_of_a_skip() { sh -c 'exit 77'; }
		test_e_leaves_half_a_line() { printf half; exit 1; }
		test_f_fails_in_a_subshell() { echo "$(equal 1 2)"; }
		test_g_fails_in_the_middle() { false; true; }
		test_h_fails_in_a_pipeline() { false | true; }
	SUITE
	run_part 1 'shell_tests planted'
	equal "$(verdicts | sed -E 's/_[a-z_]*//g')" \
		'ok a,skip b,not ok c,not ok d,not ok e,not ok f,not ok g,not ok h,not ok suite'
}

test_program_that_a_test_compiles_has_that_tests_folder_under_a_compiler_cache() {
	[ -e /usr/lib/ccache/gcc ] || skip "ccache is not installed"
	copy_runners
	cat >tests/host/planted.sh <<-'SUITE'
		compiles_here() {
			echo 'int one = 1;' >one.c
			gcc -g -c one.c
			readelf --debug-dump=info one.o | grep -F "$PWD"
		}
		test_a_first() { compiles_here; }
		test_b_second() { compiles_here; }
	SUITE
	unset CCACHE_DISABLE
	PATH=/usr/lib/ccache:$PATH CCACHE_DIR=$PWD/cache CCACHE_NOHASHDIR=1 run_part 0 'shell_tests planted'
	equal "$(verdicts)" 'ok a_first,ok b_second'
}

test_c_test_passes_only_by_returning() {
	cc -I"$IPT_TOP/tests" -o planted "$IPT_TOP/build/obj/tests/check.o" -x c - <<-'C'
		#include <signal.h>
		#include <stdio.h>
		#include <stdlib.h>
		#include <sys/wait.h>
		#include <unistd.h>
		#include "check.h"
		TEST(a_returns) {}
		TEST(b_skips) { skip_test("why"); }
		TEST(c_exits) { exit(0); }
		TEST(d_exits_with_the_status_of_a_skip) { exit(77); }
		TEST(e_crashes_after_half_a_line) { printf("half"); fflush(stdout); raise(SIGSEGV); }
		TEST(f_fails_in_a_child) { CHECK(fork()); wait(NULL); }
		TEST(g_returns) {}
		TEST(only_by_name_crashes_the_program) { kill(getppid(), SIGSEGV); }
	C
	exits 1 ./planted
	equal "$(verdicts | sed -E 's/_[a-z_]*//g')" 'ok a,skip b,not ok c,not ok d,not ok e,not ok f,ok g'
	copy_runners
	run_part 0 'run_program ./planted a_returns'
	run_part 1 'run_program ./planted a_returns only_by_name'
	contains out 'not ok planted_ends_cleanly: status 139'
}

test_hardware_run_fails_with_a_host_part_that_dies() {
	copy_runners
	# The report asks for the kernel's log, which this test has no need of.
	printf '#!/bin/sh\n' >build/sudo
	chmod +x build/sudo
	echo 'part() { echo ok one; }' >tests/parts/host.sh
	exits 0 tests/hw host
	echo 'part() { echo ok one; exit 0; }' >tests/parts/host.sh
	exits 1 tests/hw host
	contains out 'not ok host_tests_end_cleanly'
}
