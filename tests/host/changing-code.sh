# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Judges what tests/guest/changing-code.sh has left in $IPT_OUT. The counts are those in the source
# of the programs, which are not at their recorded paths here.

kept=$IPT_TOP/$IPT_OUT
jit=(--elf "$IPT_TOP/build/tests/bin/jit")
patcher=(--elf "$IPT_TOP/build/tests/bin/patcher")
doubted=' \[uncertain\]'

# instructions_of NAME: how many lines of ipt decode lie in that function.
instructions_of() {
	grep -Ec "^[0-9a-f]{16}  $1(\+0x[0-9a-f]+)?($doubted)?\$" out || true
}

# edited CAPTURE JQ_FILTER: makes ./edited, with other lines. Its checksums no longer fit.
edited() {
	rm -rf edited
	cp -r "$kept/$1" edited
	jq -c "$2" "$kept/$1/mappings.jsonl" >edited/mappings.jsonl
}

test_jitdump_gives_code_and_names_and_replaced_code_is_uncertain() {
	exits 0 ipt calls "${jit[@]}" "$kept/jit-dump"
	equal "$(calls_of fresh) $(calls_of "first$doubted") $(calls_of "second$doubted")" '1011 30 50'
	equal "$(calls_of "patched$doubted")" 20
	contains out 'odd\x1b[31m\xff'
	exits 0 ipt decode "${jit[@]}" "$kept/jit-dump"
	equal "$(instructions_of fresh) $(instructions_of first) $(instructions_of second)" '3033 120 450'
	exits 0 ipt decode --count "${jit[@]}" "$kept/jit-dump"
	contains err 'some code is uncertain'
	exits 0 ipt export --format perfetto -o timeline "${jit[@]}" "$kept/jit-dump"
	contains timeline '"second [uncertain]"'
	exits 0 ipt export --format perf -o perf.data "${jit[@]}" "$kept/jit-dump"
	contains err 'the export lacks JIT code'
}

test_all_code_of_hotspot_is_uncertain() {
	edited jit-dump 'if .problem == "it is a jitdump" then .path = "/usr/lib/libjvm.so" else . end'
	exits 1 ipt calls "${jit[@]}" edited
	equal "$(calls_of fresh) $(calls_of "fresh$doubted")" '0 1011'
}

test_cut_or_damaged_jitdump_is_named_and_uncertain() {
	edited jit-dump .
	truncate -s -1 edited/binaries/jit/*/*.dump
	exits 1 ipt calls "${jit[@]}" edited
	contains err 'the jitdump is cut short at offset'
	equal "$(calls_of fresh) $(calls_of "fresh$doubted")" '0 1011'
	head -c 200 /dev/zero | tee edited/binaries/jit/*/*.dump >/dev/null
	exits 1 ipt calls "${jit[@]}" edited
	contains err 'this is not a jitdump'
}

test_code_that_is_never_writable_is_copied_exactly() {
	exits 0 ipt calls "${jit[@]}" "$kept/jit-sealed"
	equal "$(calls_of sealed) $(calls_of resealed) $(cat err)" '200 300 '
	exits 0 ipt decode "${jit[@]}" "$kept/jit-sealed"
	equal "$(instructions_of sealed) $(instructions_of resealed)" '1000 2400'
}

test_bad_perf_map_is_named_and_uncertain() {
	edited jit-sealed .
	echo 'no numbers' | tee -a edited/binaries/jit/*/*.map >/dev/null
	exits 1 ipt calls "${jit[@]}" edited
	contains err 'of the perf map is not START SIZE NAME'
	equal "$(calls_of "sealed$doubted")" 200
}

test_writable_and_shared_code_is_copied_and_uncertain() {
	exits 0 ipt calls "${jit[@]}" "$kept/jit-writable"
	equal "$(calls_of "writable$doubted")" 70
	exits 0 ipt decode --count "${jit[@]}" "$kept/jit-writable"
	contains err 'some code is uncertain'
	exits 0 ipt calls "${jit[@]}" "$kept/jit-shared"
	equal "$(calls_of "shared$doubted")" 90
}

test_code_without_a_copy_is_an_error() {
	edited jit-writable 'select(.type != "pages")'
	exits 1 ipt decode --count "${jit[@]}" edited
	contains err 'the recorder has no copy of this page'
	edited jit-writable .
	truncate -s 100 edited/binaries/memory
	exits 1 ipt decode --count "${jit[@]}" edited
	contains err 'its copy in the capture has been cut short'
}

# The kernel's first five bytes get the bytes of a real patch, long before the trace or long after it.
test_perf_export_has_the_patches_of_the_kernel_from_before_the_trace() {
	local offset start from tsc

	read -r _ offset start _ < <(readelf -lW "$kept/patched/kernel.elf" | grep -m 1 LOAD)
	from=$(jq -r 'select(.type == "kernel_patch").offset' "$kept/patched/mappings.jsonl" | sed -n 1p)
	od -An -tx1 -j "$((from))" -N 5 "$kept/patched/binaries/memory" >0x1
	od -An -tx1 -j "$((offset))" -N 5 "$kept/patched/kernel.elf" >0x7fffffffffffff
	[ "$(<0x1)" != "$(<0x7fffffffffffff)" ] || fail 'the patch changes nothing'
	for tsc in 0x1 0x7fffffffffffff; do
		edited patched "if .type == \"kernel_patch\" and .offset == \"$from\" then
			. + {tsc: \"$tsc\", start: \"$start\", end: \"$(printf %#x $((start + 5)))\"} else . end"
		exits 1 ipt export --format perf -o "exported-$tsc" "${patcher[@]}" edited
		equal "$(od -An -tx1 -j "$((offset))" -N 5 "exported-$tsc/kcore_dir/kcore")" "$(<"$tsc")"
	done
}

test_perf_export_warns_of_an_early_patch_whose_bytes_are_missing() {
	local start

	read -r _ _ start _ < <(readelf -lW "$kept/patched/kernel.elf" | grep -m 1 LOAD)
	exits 0 ipt export --format perf -o whole "${patcher[@]}" "$kept/patched"
	equal "$(grep -c 'the capture lacks some' err)" 0
	edited patched "if .type == \"kernel_patch\" then . + {tsc: \"0x1\", offset: \"0x10000000\",
		start: \"$start\", end: \"$(printf %#x $((start + 5)))\"} else . end"
	exits 1 ipt export --format perf -o lacking "${patcher[@]}" edited
	contains err "the capture lacks some of the kernel's code or patches"
}

test_kernel_decodes_across_a_module_static_keys_and_bpf() {
	local mark="($doubted)?"

	exits 0 ipt calls "${patcher[@]}" "$kept/patched"
	equal "$(calls_of switcher_init) $(calls_of "while_off$mark") $(calls_of "while_on$mark")" '1 8 5'
	equal "$(calls_of 'bpf_prog_[0-9a-f]+_seven')" 25
	edited patched 'select(.type != "kernel_patch")'
	exits 1 ipt calls "${patcher[@]}" edited
	# The old code never calls while_on. Only an interrupt or a PSB can give away that one call
	# has taken place, and then the decoder has lost its way and goes on from that address.
	equal "$(awk '/^.depth unknown from (while_on|pass_key)/ { has_resumed = 1; next }
		/ while_on$/ { unexplained += !has_resumed; has_resumed = 0 }
		END { print unexplained + 0 }' out)" 0
}

test_lost_changes_of_the_kernel_are_marked() {
	edited patched '., (select(.type == "kernel_module") | {type: "kernel_lost", tsc})'
	exits 1 ipt calls "${patcher[@]}" edited
	contains err "a gap in the records of the kernel's changes"
	equal "$(calls_of "while_on$doubted")" 5
}

# line_of FUNCTION: the source line of the first instruction, by ipt calls --lines.
line_of() {
	awk -v name="$1" '$1 == name { print $NF; exit }' out
}

# A vmlinux with the running kernel's build id, and with code that never ran.
make_vmlinux() {
	local text syscall

	text=$(nm "$kept/patched/kernel.elf" | awk '$3 == "_stext" { print $1 }')
	syscall=$(nm "$kept/patched/kernel.elf" | awk '$3 == "__x64_sys_bpf" { print $1 }')
	as -o vmlinux.o <<-S
		.file 1 "/made/up.c"
		.loc 1 11
		.globl _start
		_start: int3
		.fill $((0x$syscall - 0x$text - 1)), 1, 0xcc
		.loc 1 77
		int3
	S
	ld -o vmlinux -Ttext=0xffffffff81000000 "--build-id=0x$1" vmlinux.o
}

test_vmlinux_and_modules_give_lines_and_not_bytes() {
	local module=$IPT_TEST_MODULES/switcher.ko id name section offset

	id=$(od -An -v -tx1 "$kept/kernel.notes" | tr -d ' \n' |
		sed -E 's/.*040000001400000003000000474e5500(.{40}).*/\1/')
	make_vmlinux "$id"
	exits 0 ipt calls --no-durations --lines --elf vmlinux --elf "$module" "${patcher[@]}" "$kept/patched"
	equal "$(line_of __x64_sys_bpf)" /made/up.c:77
	for name in while_on:.text switcher_init:.init.text; do
		section=${name#*:} name=${name%:*}
		offset=$(nm "$module" | awk -v name="$name" '$3 == name { print $1 }')
		equal "$(line_of "$name")" "$(addr2line -e "$module" -j "$section" "$offset" | cut -d ' ' -f 1)"
	done
	make_vmlinux 0123456789abcdef
	exits 1 ipt calls --elf vmlinux "$kept/patched"
	contains err 'vmlinux is not the kernel in'
	exits 1 ipt calls --elf "$IPT_TEST_MODULES/witness.ko" "$kept/patched"
	contains err "witness.ko is not one of the kernel's modules"
}
