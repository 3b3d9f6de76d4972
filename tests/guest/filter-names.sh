# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Recordings through filters with C++ names and IFUNCs. tests/host/filters.sh has the other cases.

test_cxx_name_and_ifunc_trace_their_functions() {
	needs ip_filtering
	exits 0 ipt record -o capture --filter 'shop::Till::ring, pick@libpick' -- shop
	exits 0 ipt calls capture
	equal "$(calls_of 'shop::Till::ring\(int\)') $(calls_of chosen) $(calls_of choose)" '100 100 0'
}

test_overload_is_refused_and_runs_nothing() {
	needs ip_filtering
	exits 2 ipt record --filter shop::Till::add -- shop
	contains err 'shop::Till::add(int, long)'
	[ ! -e ipt.capture ]
}

test_clones_of_a_program_trace_the_one_that_runs() {
	needs ip_filtering
	exits 0 ipt record -o capture --filter 'FILTER shop::cloned' -- shop
	exits 0 ipt calls capture
	equal "$(calls_of 'shop::cloned\(int\) \[clone \.(avx2|default)\]')" 100
}
