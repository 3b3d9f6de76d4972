# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Judges what a guest has left in $IPT_OUT by single-stepping on this machine.

steps=$IPT_TOP/build/tests/walker.steps

decode_walker() {
	exits 0 ipt decode --elf "$IPT_TOP/build/tests/bin/walker" --cpu 6/94/3 "$IPT_TOP/$IPT_OUT/$1"
	grep -v '^\[' out | cut -c1-16 >decoded
}

test_trace_through_read_equals_single_stepping() {
	[ "$(wc -l <"$steps")" -gt 1000000 ]
	decode_walker walker-read.pt
	cmp decoded "$steps"
}

test_trace_through_mmap_equals_single_stepping() {
	decode_walker walker-mmap.pt
	cmp decoded "$steps"
}

# cat began once the first of the walker's bursts was over.
test_trace_through_cat_is_the_end_of_single_stepping() {
	decode_walker cat.pt
	[ "$(wc -l <decoded)" -gt 1000000 ]
	tail -n "$(wc -l <decoded)" "$steps" | cmp - decoded
}
