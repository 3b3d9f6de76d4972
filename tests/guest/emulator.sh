# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The emulator's control registers, for shell tests to source. Each function acts on all CPUs.

# write_msr NUMBER VALUE
write_msr() {
	local device bytes='' shift

	for ((shift = 0; shift < 64; shift += 8)); do
		printf -v bytes '%s\\x%02x' "$bytes" $(($2 >> shift & 0xff))
	done
	for device in /dev/cpu/*/msr; do
		printf %b "$bytes" | dd of="$device" bs=8 seek=$(($1)) iflag=fullblock \
			oflag=seek_bytes conv=notrunc status=none || return
	done
}

# set_faults [NAME]...: these and no others, by the names of scripts/vm --fault.
set_faults() {
	local name known bit faults=0

	for name; do
		bit=1
		for known in $IPT_FAULT_NAMES; do
			[ "$known" != "$name" ] || { ((faults |= bit)) && continue 2; }
			((bit <<= 1))
		done
		echo "unknown fault '$name'" >&2
		return 1
	done
	write_msr 0x400000e1 "$faults"
}

# From one to the other, $IPT_OUT/cpuN.pt and cpuN.time take the ground truth.
begin_truth() {
	write_msr 0x400000e2 1
}

end_truth() {
	write_msr 0x400000e2 0
}
