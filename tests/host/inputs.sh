# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Helpers that put made-up trace of the file "program" into an input of each kind, and check what
# ipt decode makes of it.

# shellcheck source=tests/host/raw.sh
. "$IPT_TOP/tests/host/raw.sh"

# decodes STATUS WORD...: decodes the trace of these words, for the file "program".
decodes() {
	raw_trace program "${@:2}" >trace
	exits "$1" ipt decode --elf program trace
}

printed_addresses() {
	sed -n 's/^0*\([0-9a-f]\+\)  .*/\1/p' out | xargs
}

# ran LABEL...: the instructions in the file "out" are exactly these.
ran() {
	local expected

	expected=$(address_of program "$@")
	[ "$(printed_addresses)" = "$expected" ] ||
		fail "line ${BASH_LINENO[0]}: not $* ($expected), but: $(head -n 40 out)"
}

# counts STATUS NUMBER: ipt decode --count, which takes another path, agrees on the file "trace".
counts() {
	exits "$1" ipt decode --count --elf program trace
	equal "$(grep -o '^[0-9]\+' out)" "$2"
}

# Captures

# begin_capture: a capture of one CPU, in which process 7 has run "program" since time 1.
begin_capture() {
	mkdir capture
	jq '.streams = [{cpu: 0, trace: "cpu0.pt", events: "cpu0.events"}] | .settings.cyc = true' \
		"$IPT_TOP/tests/captures/v1/capture.json" >capture/capture.json
	touch capture/cpu0.{pt,events}
	echo '{"type":"exec","tsc":"0x1","pid":7,"name":"program"}' >capture/mappings.jsonl
	map_page 1 0
}

# map_page TSC PAGE: from then on, that page of the program's code lies at 0x401000.
map_page() {
	printf '{"type":"map","tsc":"%#x","pid":7,"start":"0x401000","end":"0x402000",' "$1"
	printf '"offset":"%#x","path":"%s","build_id":""}\n' $((0x1000 * (1 + $2))) "$PWD/program"
} >>capture/mappings.jsonl

add_packets() {
	raw_packets program "$@" >>capture/cpu0.pt
}

# switch_in TSC WORD...: thread $tid, or else 7, gets the CPU, which then writes these packets. The
# event has $switch_count, or else 0.
switch_in() {
	{
		little_endian 8 $((${switch_count-0} << 16 | 3))
		little_endian 8 "$(stat -c %s capture/cpu0.pt)"
		little_endian 8 "$1"
		little_endian 8 $((${tid-7} << 32 | 7))
	} >>capture/cpu0.events
	add_packets "${@:2}"
}

end_capture() {
	jq ".streams[0].size = $(stat -c %s capture/cpu0.pt)" capture/capture.json >description
	mv description capture/capture.json
}

# perf.data files

words() {
	local word

	for word; do
		little_endian 8 "$word"
	done
}

# perf_piece CPU TID OFFSET: a PERF_RECORD_AUXTRACE with the file "trace".
perf_piece() {
	words $((0x30 << 48 | 0x47)) "$(stat -c %s trace)" "$3" 0 $(($2 << 32 | $1)) "$1"
	cat trace
}

# perf_of_threads TID:TSC...: a perf.data file with the file "trace" as CPU 0's, on which each thread
# is switched in at that time. A tick is a nanosecond.
perf_of_threads() {
	local turn

	printf PERFILE2 && words 16
	# The event's records end in a thread, a time and a CPU.
	words $((72 << 48 | 64)) $((64 << 32 | 8)) 0 0 0x86 0 $((1 << 18)) 0 0
	words $((56 << 48 | 70)) 1 8 0 1 0 1
	for turn; do
		words $((32 << 48 | 14)) $((${turn%:*} << 32 | ${turn%:*})) "${turn#*:}" 0
	done
	perf_piece 0 0 0
}
