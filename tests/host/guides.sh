# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The commands in docs/ci.md and docs/guides/, taken from the pages and run in a folder outside
# the checkout. Those for a guest share one boot, so their options to scripts/vm are left out.

# blocks LANGUAGE: the pages' code blocks of that kind, with continued lines joined.
blocks() {
	cat "$IPT_TOP"/docs/{ci.md,guides/*.md} | sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" |
		sed -e :a -e '/\\$/N; s/\\\n//; ta'
}

# Puts before the commands a line that notes each failure's status in the file failed.
as_script() {
	echo "trap 'echo \$? >>failed' ERR"
	cat
	echo true
}

test_pages_work_through_perf_gdb_and_ipt() {
	export IPT=$IPT_TOP
	mkdir build
	ln -s "$IPT"/build/{ipt,examples,bare-metal} build
	ln -s "$IPT/examples" .
	blocks c >prog.c
	blocks sh >commands
	grep -E '^(cc|make) ' commands | sed "s/^make/& -s -C \"\$IPT\"/" | as_script >before
	sed -nE 's/^[^ ]*scripts\/vm( --?[a-z][^ ]*| [^-][^ ]*)* -- //p' commands | as_script >inside
	grep -vE '^(cc|make) |scripts/vm' commands | sed "s|^examples/|\$IPT/&|" | as_script >after
	bash before
	"$IPT/scripts/vm" --timeout 900 --append mitigations=off -- bash inside >out </dev/null
	bash after >>out
	# The flight recorder's two programs fail on purpose.
	equal "$(paste -sd' ' failed)" '139 1'

	equal "$(grep -acx 3 out)" 2
	equal "$(sed -n 's/^[0-9]\+\t *\(main\|step\)$/\1/p' out | paste -sd' ')" \
		'main step main step main step main'
	ipt check first.pt

	contains out 'found 5054213f'
	grep -E ' kill$' out
	grep -E '=> [0-9a-f]+  error$' out
	contains out '(a call of'
	contains out 'iteration 7777'
	contains out ' 0 gaps'
	contains out __do_sys_newuname
	grep -E 'x64_sys_newuname.* => ' out
	equal "$(calls_of collatz)" 300
}
