# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# What the parts of make bench that run natively share. Source scripts/lib/common.sh first.

recordings=build/bench/recordings

# The cores that this process may run on.
# shellcheck disable=SC2034 # It is for the scripts that source this one.
mapfile -t cores < <(taskset -pc $$ | sed 's/.*: //; s/,/\n/g' |
	awk -F- '{ for (n = $1; n <= $NF; n++) print n }')

# record_programs: fills $recordings, unless that has been done. Beside each capture NAME lies
# its raw trace, NAME.pt.
record_programs() {
	local capture

	[ ! -e "$recordings/done" ] || return 0
	say "recording programs in a guest"
	rm -rf "$recordings"
	mkdir -p "$recordings"
	cp build/bench/parser "$recordings"
	gcc -E -D_GNU_SOURCE -I. -Iinclude -Iuapi topa/ring.c >"$recordings/source.i"
	scripts/vm --timeout 3600 -- bench/record-programs "$recordings" </dev/null >&2
	for capture in "$recordings"/*/; do
		build/ipt export --format raw -o "${capture%/}.pt" "$capture"
	done
	touch "$recordings/done"
}
