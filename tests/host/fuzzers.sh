# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Judges the maps of readelf that tests/guest/fuzzers.sh has left in $IPT_OUT. QEMU's user mode gives
# every instruction of the same runs, and objdump says which of them are branches.

kept=$IPT_TOP/$IPT_OUT
readelf=$(realpath "$(command -v readelf)")

# expected_map INPUT: prints the dense counters as afl-showmap does, and the sum of the hashed ones.
expected_map() {
	# Both variables make QEMU log each instruction. From 8.1 on it reads the second.
	QEMU_SINGLESTEP=1 QEMU_ONE_INSN_PER_TB=1 LC_ALL=C qemu-x86_64 -E LD_BIND_NOW=1 -d page,exec,nochain -D /dev/fd/3 \
		"$readelf" -a "$1" 3>&1 >/dev/null 2>&1 |
		awk -F '[][/ \t:]+' -v code="$(readelf -lW "$readelf" | awk '$1 == "LOAD" && / E / { print $3 }')" '
		function number(hex,    n, value) {
			sub(/^0x/, "", hex)
			for (n = 1; n <= length(hex); n++)
				value = 16 * value + index("0123456789abcdef", substr(hex, n, 1)) - 1
			return value
		}

		function saturated(count) {
			return count > 255 ? 255 : count
		}

		FILENAME == "listing" && /^ +[0-9a-f]+:\t/ {
			at = number($2)
			following[last] = at
			last = at
			if ($0 ~ /\t(notrack |bnd )?(jmp|call) +\*/)
				is_indirect[at]
			else if ($3 ~ /^(j|loop)/ && $3 != "jmp")
				first_counter[at] = 2 + 2 * branches++
		}
		$1 == "start_code" { base = number($2) - number(code) }
		$1 == "Trace" {
			if (!($5 in offsets))
				offsets[$5] = number($5) - base
			to = offsets[$5]
			# All that lies outside the program counts as one place.
			if (to < 0 || to > last)
				to = -1
			if (from in first_counter)
				dense[first_counter[from] + (to != following[from])]++
			else if (from in is_indirect)
				indirect[from, to]++
			from = to
		}
		END {
			for (counter = 2; counter < 2 + 2 * branches; counter++)
				if (counter in dense)
					printf "%06d:%d\n", counter, saturated(dense[counter])
			for (edge in indirect)
				sum += saturated(indirect[edge])
			print 2 + 2 * branches, sum
		}' listing -
}

test_edges_of_readelf_are_those_that_qemu_sees() {
	local input first_hashed

	objdump -d --no-show-raw-insn "$readelf" >listing
	for input in "$kept"/corpus/*; do
		expected_map "$input" >expected || [ "$(wc -l <expected)" -gt 1 ]
		read -r first_hashed _ < <(tail -n 1 expected)
		awk -F : -v first="$first_hashed" '$1 < first { print } $1 >= first { sum += $2 }
			END { print first, sum }' "$kept/maps/${input##*/}" >found
		diff expected found
		[ "$(wc -l <found)" -gt 20 ]
	done
}
