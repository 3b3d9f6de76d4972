# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Judges what tests/guest/node.sh has left in $IPT_OUT.

# V8 puts a star before the name of optimised code.
test_javascript_function_is_found_with_its_count() {
	ipt calls --no-durations "$IPT_TOP/$IPT_OUT/node" | grep -F '*counted ' >out
	equal "$(wc -l <out) $(grep -c uncertain out)" '1000 0'
}
