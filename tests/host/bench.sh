# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# make bench runs, and has the rows that its page shows. Other tests run beside it, so its times
# mean nothing here, and no test asks whether a target is met.

# shellcheck source=tests/host/pages.sh
. "$IPT_TOP/tests/host/pages.sh"

# Prints the target of each row of the benchmark's tables on standard input. The margin of
# the stall is measured, so it is left out.
targets() {
	awk -F ' *[|] *' '$2 == "Work" { inside = $6 == "Target"; next } !NF { inside = 0 }
		inside && $2 != "---" { sub(/^peer [+] [0-9,]+/, "peer + N", $6); print $6 }'
}

test_benchmark_has_the_rows_and_targets_of_its_page() {
	local page=$IPT_TOP/docs/benchmark.md

	block 1 docs/benchmark.md >commands
	follow "$IPT_TOP"
	equal "$(<failed)" ''
	contains out 'Coverage of 1,000 runs'
	# The first command prints every row, and the second those of the driver.
	equal "$(targets <out)" "$(targets <"$page"; sed '/^## Fuzzing/q' "$page" | targets)"
}
