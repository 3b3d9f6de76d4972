# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# What has been released keeps working: programs that use libiptdev, and captures.
# tests/guest/record.sh runs the released examples.

library=$IPT_TOP/build/libiptdev.so.1
released=$IPT_TOP/build/tests/released

test_library_keeps_its_soname_and_each_export_in_its_version() {
	readelf -d "$library" >out
	contains out 'soname: [libiptdev.so.1]'
	nm -D --defined-only "$library" | awk '$2 == "T" { print $3 }' >exports
	grep -v '^#' "$IPT_TOP/tests/released/libiptdev.symbols" >wanted
	contains wanted iptdev_open@@IPTDEV_1
	equal "$(grep -vxFf exports wanted)" ''
}

test_library_needs_nothing_new() {
	readelf -d "$library" | sed -n 's/.*(NEEDED).*\[\(.*\)\.so.*/\1/p' >needed
	contains needed libc
	equal "$(grep -vxE 'libc|libpthread|ld-linux-x86-64|libZydis' needed)" ''
}

# layouts_in OPTION...: the library's public structs, by the headers that the options lead to.
layouts_in() {
	cc "$@" -g -fno-eliminate-unused-debug-types -c -o types.o -x c - <<<'#include <iptdev.h>'
	gdb -nx -batch -ex 'ptype /o struct iptdev_span' -ex 'ptype /o struct iptdev_time' types.o
}

test_released_prototypes_and_structs_are_unchanged() {
	local today=(-I"$IPT_TOP/include" -I"$IPT_TOP/uapi")

	[ -e "$released/iptdev.h" ] || skip "this clone lacks the release's commit"
	cc -I"$released" -fsyntax-only -aux-info declared -x c "$released/iptdev.h"
	grep 'iptdev_[a-z0-9_]* (' declared >prototypes
	equal "$(wc -l <prototypes)" "$(grep -vc '^#' "$IPT_TOP/tests/released/libiptdev.symbols")"
	# A prototype that differs from the header's does not compile beside it.
	cc "${today[@]}" -Werror -fsyntax-only -include iptdev.h -x c prototypes
	layouts_in -I"$released" >layouts
	contains layouts monotonic_ns
	layouts_in "${today[@]}" | diff layouts -
}

test_released_captures_open_whole() {
	local capture round='_start outer outer inner outer _start _start'

	cc -static -nostdlib -Wl,-Ttext=0x401000 -o program "$IPT_TOP/tests/captures/program.S"
	for capture in "$IPT_TOP"/tests/captures/v[0-9]*; do
		exits 0 ipt check --json "$capture"
		equal "$(jq -r '"\(.bytes) \(.errors) \(.gaps)"' out)" "$(cat "$capture"/*.pt | wc -c) 0 0"
		exits 0 ipt decode --elf program "$capture"
		equal "$(awk '/^0/ { sub(/\+.*/, "", $2); print $2 }' out | xargs)" \
			"_start $round $round $round _start _start _start"
		exits 0 ipt export --format raw -C 0 -o "${capture##*/}" "$capture"
	done
}
