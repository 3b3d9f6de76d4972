# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# The CPUs other than Skylake.
seconds=60 kernel=6.12

# on CPU SAMPLE...
on() {
	echo "# on $1"
	if soaking; then
		guest --cpu "$1" -- c c:under_every_fault,every_register_access perf record
	else
		guest --cpu "$1" -- "${@:2}"
	fi
}

part() {
	on broadwell c:feature_,with_one_entry,forbidden,lapped_reader_,snapshot_ends,under_every_fault
	on goldmont-plus c:feature_,forbidden
	on alderlake c:feature_,its_twin,hand_the_unit_back
	on alderlake-n c:feature_,forbidden record:event_trace
	on sapphire-rapids c:feature_,unit_preserves
}
