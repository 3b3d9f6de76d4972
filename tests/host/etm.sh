# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Helpers that make up AArch64 programs, their ETMv4 trace, and inputs that hold it. The packets are
# those of Arm's ETMv4 Architecture Specification, and the settings those of perf's cs-etm.h.

# shellcheck source=tests/host/perf_records.sh
. "$IPT_TOP/tests/host/perf_records.sh"

# TRCIDR0 to TRCIDR2 of a Cortex-A53, and a TRCCONFIGR that asks for context ids and timestamps.
etm_ids=(0x28000ea1 0x4100f403 0x488)
etm_config=0x840

# assemble_arm ELF [LD-OPTION]...: as assemble, with the code at 0x401000 and at 0x1000 in the file.
assemble_arm() {
	cat <(printf '%s\n' '.globl _start' '.macro function name' '.type \name, %function' '\name:' .endm \
		'.macro end name' '.size \name, . - \name' .endm) - | aarch64-linux-gnu-as -g -o "$1.o"
	aarch64-linux-gnu-ld -z max-page-size=4096 -z separate-code "${@:2}" -o "$1" "$1.o"
}

# etm_address ELF LABEL|NUMBER: the eight bytes of a long address packet.
etm_address() {
	local address=$2

	[[ $address == 0x* ]] || address=0x$(address_of "$1" "$2")
	little_endian 8 $((address & ~0xffff | address >> 1 & 0x7f00 | address >> 2 & 0x7f))
}

# etm_packets ELF WORD...: a packet for each word. PLACE is a label of ELF, or a number.
#   sync                 A-Sync and Trace Info
#   on:PLACE             Trace On, and where thread $tid, or 7, is
#   to:PLACE             the target of an indirect branch or of an exception
#   thread:TID:PLACE     the same, in another thread
#   atoms:EN...          for each branch, E if it was taken and N if not
#   exception:TYPE:PLACE an exception whose handler will return to PLACE. SVC has type 2, an IRQ 14.
#   time:NUMBER          a timestamp
#   overflow
# Any other word is bytes, in hexadecimal.
etm_packets() {
	local word kind first second n

	for word in "${@:2}"; do
		IFS=: read -r kind first second <<<"$word"
		case $kind in
		sync) hex_bytes 000000000000000000000080010100 ;;
		on) hex_bytes 04 && etm_packets "$1" "thread:${tid-7}:$first" ;;
		to) hex_bytes 9d && etm_address "$1" "$first" ;;
		thread) hex_bytes 85 && etm_address "$1" "$second" && hex_bytes b0 && little_endian 4 "$first" ;;
		atoms) first=${first//E/f7} && hex_bytes "${first//N/f6}" ;;
		exception) little_endian 2 $((first << 9 | 0x106)) && etm_packets "$1" "to:$second" ;;
		time)
			hex_bytes 02
			for ((n = 0; n < 56; n += 7)); do
				little_endian 1 $((first >> n | 0x80))
			done
			little_endian 1 $((first >> 56))
			;;
		overflow) hex_bytes 0005 ;;
		*) hex_bytes "$word" ;;
		esac
	done
}

# write_snapshot FOLDER: one of Arm's snapshots, with the files "program" and "trace".
write_snapshot() {
	mkdir "$1"
	cp program trace "$1"
	printf '%s\n' '[snapshot]' version=1.0 '[device_list]' device0=core.ini device1=unit.ini \
		'[trace]' metadata=trace.ini >"$1/snapshot.ini"
	printf '%s\n' '[trace_buffers]' buffers=buffer0 '[buffer0]' name=ETB file=trace format=source_data \
		'[source_buffers]' ETM=ETB '[core_trace_sources]' core=ETM >"$1/trace.ini"
	printf '%s\n' '[device]' name=core class=core type=Cortex-A53 \
		'[dump1]' file=program address=0x400000 >"$1/core.ini"
	printf '%s\n' '[device]' name=ETM class=trace_source type=ETM4 '[regs]' "TRCCONFIGR(id:0x4)=$etm_config" \
		TRCTRACEIDR=0x10 "TRCIDR0=${etm_ids[0]}" "TRCIDR1=${etm_ids[1]}" "TRCIDR2=${etm_ids[2]}" >"$1/unit.ini"
}

# etm_unit CPU TRACE-ID: the words that describe a CPU's unit. Its timestamps are on perf's clock.
etm_unit() {
	words 0x4040404040404040 "$1" 8 "$etm_config" "$2" "${etm_ids[@]}" 0 0xcc 1
}

# etm_begin TRACE-ID...: as perf_begin, for a cs_etm event on CPUs with these ids. A tick is a nanosecond.
etm_begin() {
	local id number=0

	printf PERFILE2 && words 16
	words $((64 << 32 | 8)) 0 0 0x86 0 $((1 << 18)) 0 0 | perf_record 64 0
	words 0 1 0 | perf_record 79 0
	{
		words 3 2 $((8 << 32 | $#)) 0
		for id; do
			etm_unit $((number++)) "$id"
		done
	} | perf_record 70 0
}

# etm_buffer TIME POSITION FLAGS WORD...: a raw buffer with this trace of the file "program".
etm_buffer() {
	etm_packets program "${@:4}" >trace
	perf_aux "$1" "$2" "$(stat -c %s trace)" $(($3 | 0x100))
	perf_trace "$2"
}

# etm_frames TRACE-ID WORD...: frames with this trace. It is filled up with empty Context packets.
etm_frames() {
	local bytes flags n

	etm_packets program "${@:2}" | od -An -v -tu1 -w14 | while read -ra bytes; do
		flags=0
		little_endian 1 $(($1 << 1 | 1))
		for ((n = 1; n < 15; n++)); do
			: "${bytes[n - 1]:=128}"
			little_endian 1 $((bytes[n - 1] & (n % 2 ? 255 : 254)))
			flags=$((flags | (n % 2 ? 0 : bytes[n - 1] & 1) << n / 2))
		done
		little_endian 1 "$flags"
	done
}

# etm_shared_buffer TIME POSITION FLAGS: a formatted buffer with the frames on standard input.
etm_shared_buffer() {
	cat >trace
	perf_aux "$1" "$2" "$(stat -c %s trace)" "$3"
	perf_trace "$2"
}

# etm_trace_id TIME ID: the kernel has given the unit of $cpu this id.
etm_trace_id() {
	{ words "$2" && sample_id "$1"; } | perf_record 21 0
}

# ini_value FILE KEY
ini_value() {
	sed -n "s/^$2\\((.*)\\)\\?=//p" "$1" | head -n 1
}

# wrap_snapshot FOLDER CORE UNIT BUFFER FLAGS: a perf.data file as from perf record --per-thread, with
# the memory and the registers in those two files of the snapshot, and one AUX record with these flags.
# It has the file form, without which perf ignores those flags.
wrap_snapshot() {
	local timeless=1 event_id=1 cpu=-1 magic=0x4040404040404040 name path address offset size before
	local registers=() slots=() names=(TRCCONFIGR TRCTRACEIDR TRCIDR0 TRCIDR1 TRCIDR2 TRCIDR8 TRCAUTHSTATUS)

	[ "$(ini_value "$1/$3" type)" != ETE ] || { magic=0x5050505050505050 && names+=(TRCDEVARCH); }
	for name in "${names[@]}"; do
		name=$(ini_value "$1/$3" "$name")
		registers+=("${name:-0}")
	done
	# Unless TRCCONFIGR asks for context ids, perf 6.12 takes code at EL1 for a guest's.
	registers[0]=$((registers[0] | 0x40))
	cp "$1/$4" trace
	# A process maps ELF files, so the dumps are put at the end of one. perf reads past the end of a
	# mapping, so dumps in the same 16 MiB keep their distances.
	assemble_arm memory <<<'_start: nop'
	{
		words 3 1 $((8 << 32 | 1)) 0 "$magic" 0 ${#registers[@]} "${registers[@]}" | perf_record 70 0
		perf_comm 0 7 wrapped
		while read -r path address; do
			offset=$((${slots[address >> 24]:=$((${#slots[@]} + 1))} << 24 | address & 0xffffff))
			dd status=none if="$1/$path" of=memory bs=1M conv=notrunc oflag=seek_bytes seek="$offset"
			length=$(stat -c %s "$1/$path") perf_map 0 "$address" "$offset" "$PWD/memory"
		done < <(awk -F= '$1 == "file" { file = $2 } $1 == "address" { print file, $2 }' "$1/$2")
		perf_aux 0 0 "$(stat -c %s trace)" "$5"
	} >records
	before=$(stat -c %s records)
	perf_trace 0 >>records
	size=$(stat -c %s records)
	# The event has one id, and the one feature is the index of the pieces of trace.
	printf PERFILE2 && words 104 80 104 80 192 "$size" 0 0 $((1 << 18)) 0 0 0
	words $((64 << 32 | 8)) 0 1 0x10003 0 $((1 << 18)) 0 0 184 8 1
	cat records
	words $((208 + size)) 24 1 $((192 + before)) 48
}
