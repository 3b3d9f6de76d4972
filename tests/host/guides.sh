# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The commands in docs/ci.md and docs/guides/, and the README's first trace, as they are written.

# blocks LANGUAGE PAGE: the page's code blocks of that kind.
blocks() {
	sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$IPT_TOP/$2"
}

# follow FOLDER: runs the file commands there. Leaves their output in out, and the status of
# each that failed in failed.
follow() {
	: >failed
	env -C "$1" bash -c "trap 'echo \$? >>$PWD/failed' ERR; $(<commands)"$'\ntrue' >out </dev/null
}

# The guides write to the checkout's build/, and ipt overwrites no capture.
follow_in_checkout() {
	sed -nE 's#.*( -o|/flight) (build/[^ ]+).*#\2#p' commands | (cd "$IPT_TOP" && xargs -r rm -rf)
	follow "$IPT_TOP"
}

follow_guide() {
	blocks sh "docs/guides/$1.md" >commands
	follow_in_checkout
	equal "$(paste -sd' ' failed)" "${2-}"
}

test_readme_traces_ls() {
	blocks sh README.md | grep build/ls >commands
	follow_in_checkout
	equal "$(<failed)" ''
	contains out opendir
}

test_ci_page_works_through_perf_gdb_and_ipt() {
	blocks c docs/ci.md >prog.c
	blocks sh docs/ci.md >commands
	IPT=$IPT_TOP follow .
	equal "$(<failed)" ''
	equal "$(grep -acx 3 out)" 2
	equal "$(sed -n 's/^[0-9]\+\t *\(main\|step\)$/\1/p' out | paste -sd' ')" \
		'main step main step main step main'
	ipt check first.pt
	[ -s truth/cpu0.pt ] || [ -s truth/cpu1.pt ]
}

test_fuzzing_guide_finds_the_magic_value() {
	follow_guide fuzzing
	contains out 'found 5054213f'
}

test_flight_recorder_guide_shows_what_led_to_each_failure() {
	# Its two programs fail on purpose.
	follow_guide flight-recorder '139 1'
	grep -E ' kill$' out
	grep -E '=> [0-9a-f]+  error$' out
	contains out '(a call of'
	contains out 'iteration 7777'
}

test_replay_guide_loses_nothing() {
	follow_guide replay
	contains out ' 0 gaps'
}

test_kernel_guide_shows_a_system_call_and_another_kernel() {
	follow_guide kernel
	contains out __do_sys_newuname
	grep -E 'x64_sys_newuname.* => ' out
	equal "$(calls_of collatz)" 300
}
