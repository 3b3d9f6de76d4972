# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Helpers that make up perf.data files, in the pipe form. The layouts are those of
# linux/perf_event.h and of Linux's tools/perf/Documentation/perf.data-file-format.txt.
# Process 7 runs on CPU 0, and a tick is a nanosecond.

# shellcheck source=tests/host/inputs.sh
. "$IPT_TOP/tests/host/inputs.sh"

# padded TEXT: with one to eight zeros after it.
padded() {
	printf %s "$1"
	little_endian $((8 - ${#1} % 8)) 0
}

# perf_record TYPE MISC: a record whose body is standard input.
perf_record() {
	cat >body
	words $(((8 + $(stat -c %s body)) << 48 | $2 << 32 | $1))
	cat body
}

# sample_id TIME: what ends a record. With $timeless it is only the thread, as from --per-thread.
# An event with PERF_SAMPLE_IDENTIFIER needs an $event_id.
sample_id() {
	words $((7 << 32 | 7))
	[ -n "${timeless-}" ] || words "$1" "${cpu-0}"
	[ -z "${event_id-}" ] || words "$event_id"
}

# perf_info: the settings, with $snapshot, $switch_kind and the address filters in $filters. With
# $crystal, that many ticks are one of the crystal.
perf_info() {
	local text=${filters-}

	{
		words 1 8 0 1 0 1 0x400 0x800 "${switch_kind-2}" "${snapshot-0}" 1 0x200 0x3c000 \
			"${crystal-0}" $((${crystal-0} > 0)) 2 0 ${#text}
		padded "$text"
	} | perf_record 70 0
}

# perf_begin: the header, the intel_pt event and the settings. The event has TSC packets, or else
# the bits in $config. It traces the kernel too, unless $user_only is 1.
perf_begin() {
	local fields=0x86

	[ -z "${timeless-}" ] || fields=2
	printf PERFILE2 && words 16
	words $((64 << 32 | 8)) "${config-0x400}" 0 "$fields" 0 $((1 << 18 | ${user_only-0} << 5)) 0 0 | perf_record 64 0
	perf_info
}

# perf_comm TIME TID NAME [MISC]
perf_comm() {
	{ words $(($2 << 32 | 7)) && padded "$3" && sample_id "$1"; } | perf_record 3 "${4-0}"
}

# perf_fork TIME PID TID PARENT-TID
perf_fork() {
	{ words $((7 << 32 | $2)) $(($4 << 32 | $3)) "$1" && sample_id "$1"; } | perf_record 7 0
}

# perf_map TIME ADDRESS OFFSET PATH: one page, or $length bytes, of process 7, or $pid.
perf_map() {
	{ words $((${pid-7} << 32 | ${pid-7})) "$2" "${length-4096}" "$3" && padded "$4" && sample_id "$1"; } |
		perf_record 1 2
}

# perf_exec TIME FILE: what the kernel records when it loads a program from assemble.
perf_exec() {
	perf_comm "$1" 7 "$2" 0x2000
	perf_map "$1" 0x401000 0x1000 "$PWD/$2"
	perf_map "$1" 0x7f0000000000 0 '[vdso]'
}

# perf_switch TIME TID: that thread is switched in.
perf_switch() {
	words $(($2 << 32 | 7)) "$1" 0 | perf_record 14 0
}

# perf_switch_out TIME: thread 7 is switched out.
perf_switch_out() {
	words $((7 << 32 | 7)) "$1" 0 | perf_record 14 0x2000
}

# perf_start TIME TID: the kernel is about to start that thread's trace.
perf_start() {
	{ words $(($2 << 32 | 7)) && sample_id "$1"; } | perf_record 12 0
}

# perf_aux TIME POSITION SIZE FLAGS
perf_aux() {
	{ words "${@:2}" && sample_id "$1"; } | perf_record 11 0
}

# perf_lost TIME
perf_lost() {
	{ words 0 3 && sample_id "$1"; } | perf_record 2 0
}

# perf_command_line WORD...: the feature that says how perf was started.
perf_command_line() {
	local word

	{
		words 11 && little_endian 4 $#
		for word; do
			little_endian 4 $((${#word} + 8 & ~7)) && padded "$word"
		done
	} | perf_record 80 0
}

# perf_build_id PATH DIGITS: as older versions of perf write it, with 20 bytes and no length.
perf_build_id() {
	local digits=${2}0000000000000000000000000000000000000000

	{ little_endian 4 -1 && hex_bytes "${digits:0:40}00000000" && padded "$1"; } | perf_record 67 2
}

padded_trace() {
	cat trace
	little_endian $((-$(stat -c %s trace) & 7)) 0
}

# perf_trace POSITION: the file "trace", as the piece of ring 0 or $ring from that position on.
perf_trace() {
	words $(($(stat -c %s trace) + 7 & ~7)) "$1" 0 $((7 << 32 | ${ring-0})) $((${cpu-0} & 0xffffffff)) |
		perf_record 71 0
	padded_trace
}

# perf_compressed TYPE: the records on standard input. The first of two payloads has nine bytes.
perf_compressed() {
	local part

	zstd -qc --no-check >packed
	head -c 9 packed >packed.1
	tail -c +10 packed >packed.2
	for part in packed.1 packed.2; do
		{
			[ "$1" = 81 ] || words "$(stat -c %s $part)"
			cat $part
			[ "$1" = 81 ] || little_endian $((-$(stat -c %s $part) & 7)) 0
		} | perf_record "$1" 0
	done
}

# perf_begin_samples: as perf_begin, for perf record --aux-sample. Event 2 has the samples, with a
# group's counts, a call chain, raw data, two registers and a stack. Only the id index has its CPU.
perf_begin_samples() {
	printf PERFILE2 && words 16
	words $((64 << 32 | 8)) 0x400 0 0x10006 0 $((1 << 18)) 0 0 1 | perf_record 64 0
	words $((96 << 32 | 1)) 0 0 0x113537 0xd $((1 << 18)) 0 0 0 0 0x11 8 2 | perf_record 64 0
	words 2 1 0 3 7 2 0 3 7 | perf_record 69 0
	perf_info
}

# perf_sample TIME: a sample of that event, with the file "trace".
perf_sample() {
	{
		words 2 0x401000 $((7 << 32 | 7)) "$1" 1000 2 50 11 1 22 2 1 0x401000 12 0 2 5 6 8 0 8
		words $(($(stat -c %s trace) + 7 & ~7))
		padded_trace
	} | perf_record 9 2
}

# as_perf_file PIPE: the same in the file form, with one feature, the CPU's name.
as_perf_file() {
	local size=$(($(stat -c %s "$1") - 88))

	printf PERFILE2 && words 104 80 104 80 184 "$size" 0 0 0x200 0 0 0
	head -c 88 "$1" | tail -c 64 && words 0 0
	tail -c "$size" "$1"
	words $((200 + size)) 28
	little_endian 4 24 && padded GenuineIntel,6,94,3
}
