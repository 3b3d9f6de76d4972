# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# examples/bare-metal. Arithmetic says which calls it makes, and the emulator which bytes.

built=$IPT_TOP/build/bare-metal

# traces_itself CPU FAMILY/MODEL/STEPPING
traces_itself() {
	local size

	exits 0 "$IPT_TOP/examples/bare-metal/run" "$1"
	size=$(stat -c %s "$built/trace.pt")
	contains out "$size bytes of trace went through a ring of 16384"
	((size > 2 * 16384)) || fail "$size bytes do not wrap twice"
	exits 0 ipt calls --cpu "$2" --elf "$built/kernel.elf" "$built/trace.pt"
	grep -oE '\b(collatz|halve|triple)$' out >calls
	awk 'BEGIN {
		for (first = 1; first <= 300; first++) {
			print "collatz"
			for (n = first; n != 1; n = n % 2 ? 3 * n + 1 : n / 2)
				print n % 2 ? "triple" : "halve"
		}
	}' | cmp - calls
}

test_kernel_traces_itself_across_wraps() {
	traces_itself skylake 6/94/3
	cmp "$built/trace.pt" "$built/cpu0.pt"
}

test_kernel_traces_itself_with_single_entry_tables() {
	traces_itself broadwell 6/61/4
}

test_kernel_says_that_there_is_no_unit() {
	exits 1 "$IPT_TOP/examples/bare-metal/run" no-pt
	contains out 'does not offer Intel Processor Trace'
}
