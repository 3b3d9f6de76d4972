# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Helpers for suites that make up a small program and its trace, and so need no guest:
#
#	. "$IPT_TOP/tests/host/raw.sh"
#	assemble program <<<'_start: nop; jz done; nop; done: syscall'
#	raw_trace program pge:_start tnt:T pgd >trace
#	ipt decode --elf program trace

# assemble ELF [GCC-OPTION]...: links standard input as a static program. The macro
# "function NAME" begins a function, and "end NAME" gives it its size.
assemble() {
	cat <(printf '%s\n' '.globl _start' \
		'.macro function name' '.type \name, @function' '\name:' .endm \
		'.macro end name' '.size \name, . - \name' .endm) - |
		gcc -g -nostdlib -static "${@:2}" -x assembler -o "$1" -
}

# address_of ELF LABEL...: the addresses, in hexadecimal without a prefix, on one line.
address_of() {
	local label found=()

	for label in "${@:2}"; do
		found+=("$(nm "$1" | awk -v label="$label" '$3 == label { sub(/^0*/, ""); print $1 }')")
		[ -n "${found[-1]}" ] || { echo "$1 has no label $label" >&2 && return 1; }
	done
	echo "${found[*]}"
}

# little_endian SIZE NUMBER: writes NUMBER as SIZE bytes.
little_endian() {
	local n byte

	for ((n = 0; n < $1; n++)); do
		printf -v byte '\\x%02x' $(($2 >> 8 * n & 255))
		printf '%b' "$byte"
	done
}

# hex_bytes DIGITS: writes one byte for each two hexadecimal digits.
hex_bytes() {
	local n

	[[ $1 =~ ^([0-9a-f]{2})+$ ]] || { echo "'$1' is no packet" >&2 && return 1; }
	for ((n = 0; n < ${#1}; n += 2)); do
		printf '%b' "\\x${1:n:2}"
	done
}

# tnt_packets OUTCOMES: short TNT packets for a string of T and N.
tnt_packets() {
	local n bits=${1//T/1}

	bits=${bits//N/0}
	for ((n = 0; n < ${#bits}; n += 6)); do
		little_endian 1 $((2#1${bits:n:6}0))
	done
}

# cyc_packet CYCLES
cyc_packet() {
	local rest=$(($1 >> 5))

	little_endian 1 $((($1 & 31) << 3 | (rest > 0) << 2 | 3))
	for (( ; rest > 0; rest >>= 7)); do
		little_endian 1 $(((rest & 127) << 1 | (rest > 127)))
	done
}

# raw_packets ELF WORD...: writes a packet for each word.
#
#	psb psbend pad ovf stop pgd
#	pge:IP tip:IP fup:IP pgd:IP	IP is a label of ELF, LABEL+NUMBER, or a number
#	tnt:TTN				any number of outcomes, the oldest first
#	mode:16 mode:32 mode:64 tsx:begin tsx:commit tsx:abort
#	tsc:N tma:CRYSTAL mtc:N cyc:N cbr:N pip:CR3
#	guest:CR3 vmcs:ADDRESS		the first is a PIP with the NR bit
#	ptw:N ptw-ip:N			the second announces a FUP
#	02c8				any bytes, in hexadecimal
raw_packets() {
	local -A at=() header=([pge]=71 [tip]=6d [fup]=7d [pgd]=61) fixed=(
		[psb]=02820282028202820282028202820282 [psbend]=0223 [pad]=00 [ovf]=02f3
		[stop]=0283 [pgd]=01 [mode:16]=9900 [mode:32]=9902 [mode:64]=9901
		[tsx:commit]=9920 [tsx:begin]=9921 [tsx:abort]=9922)
	local word kind value label

	while read -r value _ label; do
		[ -z "$label" ] || at[$label]=0x$value
	done < <(nm "$1")
	for word in "${@:2}"; do
		kind=${word%%:*} value=${word#*:}
		if [ -n "${fixed[$word]-}" ]; then
			hex_bytes "${fixed[$word]}"
			continue
		fi
		case $kind in
		pge | tip | fup | pgd)
			label=${value%%+*}
			[[ $label == [0-9]* || -n ${at[$label]-} ]] ||
				{ echo "$1 has no label $label" >&2 && return 1; }
			hex_bytes "${header[$kind]}"
			little_endian 6 $((${at[$label]-$label}${value#"$label"}))
			;;
		tnt) tnt_packets "$value" ;;
		tsc) hex_bytes 19 && little_endian 7 $((value)) ;;
		tma) hex_bytes 0273 && little_endian 5 $((value & 0xffff)) ;;
		mtc) hex_bytes 59 && little_endian 1 $((value)) ;;
		cyc) cyc_packet $((value)) ;;
		cbr) hex_bytes 0203 && little_endian 2 $((value)) ;;
		pip) hex_bytes 0243 && little_endian 6 $((value >> 5 << 1)) ;;
		guest) hex_bytes 0243 && little_endian 6 $((value >> 5 << 1 | 1)) ;;
		vmcs) hex_bytes 02c8 && little_endian 5 $((value >> 12)) ;;
		ptw) hex_bytes 0232 && little_endian 8 $((value)) ;;
		ptw-ip) hex_bytes 02b2 && little_endian 8 $((value)) ;;
		*) hex_bytes "$word" || return ;;
		esac
	done
}

# raw_trace ELF WORD...: the same after a PSB+ with tracing off, for 64-bit code.
raw_trace() {
	raw_packets "$1" psb psbend mode:64 "${@:2}"
}
