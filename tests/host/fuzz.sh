# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# A short run of each fuzz target from a fixed seed; in make soak, a long one from a new seed.

# shellcheck source=tests/host/etm.sh
. "$IPT_TOP/tests/host/etm.sh"

v1=$IPT_TOP/tests/captures/v1

# fuzz TARGET RUNS [OPTION]...: starts from the files in ./seeds. A zstd frame can ask for a window of 128 MiB.
fuzz() {
	local options=(-seed=1 "-runs=$2")

	[ -z "${IPT_SOAK-}" ] || options=(-max_total_time=120)
	"$IPT_TOP/build/tests/fuzz/$1" "${options[@]}" "${@:3}" -max_len=8192 -timeout=20 -malloc_limit_mb=130 \
		"-artifact_prefix=$IPT_TOP/build/tests/fuzz/$1-" seeds 2>log || {
		! grep -q '#[01] .*EtmV4I::mispredictAtom' log || skip 'OpenCSD has crashed, as docs/coresight.md says that it can'
		fail "$(tail -n 40 log)"
	}
	contains log 'Done '
}

small_capture() {
	mkdir seeds
	cp -r "$v1" small
	"$IPT_TOP/build/tests/bin/weave" 4 5 64
	mv cpu0.pt cpu0.blocks small
	truncate -s 32 small/cpu0.events
	jq -c '.streams = [.streams[0] + {blocks: "cpu0.blocks", size: 256}]' "$v1/capture.json" \
		>small/capture.json
}

test_packet_reader_survives_fuzzing() {
	mkdir seeds
	{ printf '\xa7\x01\x03\x28' && tail -c 2500 "$v1/cpu0.pt"; } >seeds/real
	fuzz packets 15000
}

# folder_seed FILE...: see put_folder() in tests/fuzz/support.h.
folder_seed() {
	local file

	for file; do
		cat "$file"
		printf '\n=next=\n'
	done
}

test_capture_reader_survives_fuzzing() {
	small_capture
	folder_seed small/{capture.json,mappings.jsonl,cpu0.events,cpu0.blocks,cpu0.pt} >seeds/capture
	fuzz capture 4000
}

perf_seeds() {
	assemble program <<<'_start: syscall'
	raw_packets program psb tsc:1000 psbend pge:_start pgd psb tsc:2000 psbend pge:_start pgd >trace
	{
		perf_exec 10 program && perf_comm 20 8 worker && perf_fork 30 7 9 8
		perf_aux 40 0 16 1 && perf_aux 50 16 16 4 && perf_lost 1500
	} >sideband
	{
		filters="filter 0x1000/0x10@$PWD/program,stop 0x20/0x1" perf_begin
		cat sideband && perf_trace 0 && perf_trace 100
	} >seeds/full
	{ snapshot=1 perf_begin && cat sideband && perf_trace 0 && perf_trace 30; } >seeds/snapshots
	{ perf_begin && perf_compressed 81 <sideband && perf_trace 0; } >seeds/compressed
	{ perf_begin_samples && perf_sample 10 && perf_sample 20; } >seeds/samples
	{ timeless=1 perf_begin && timeless=1 perf_exec 0 program && cpu=-1 perf_trace 0; } >seeds/timeless
}

test_perf_data_reader_survives_fuzzing() {
	small_capture
	perf_seeds
	ipt export --format perf -o seeds/file small
	{ printf 'PERFILE2\x10\0\0\0\0\0\0\0' && tail -c +241 seeds/file; } >seeds/pipe
	fuzz file 8000
}

# OpenCSD 1.3 leaks 32 bytes for each decoder, and nothing else here allocates as C++ does.
# So leaks are looked for once, at the end, and those are left out.
fuzz_with_opencsd() {
	echo 'leak:operator new' >suppressions
	LSAN_OPTIONS=suppressions=$PWD/suppressions fuzz "$@" -detect_leaks=0
}

# A program, and in etm_words its trace with every kind of packet that the helpers know.
etm_sample() {
	mkdir seeds
	assemble_arm program <<<'_start: bl leaf; cbz x0, _start; svc 0; after: blr x1; leaf: nop; back: ret; handler: eret'
	etm_words=(sync on:_start atoms:EE time:100 to:0x401004 atoms:N exception:2:after to:handler atoms:E
		thread:9:leaf exception:14:back to:handler overflow sync on:after atoms:E time:900 to:leaf atoms:E)
}

test_arm_snapshot_reader_survives_fuzzing() {
	etm_sample
	etm_packets program "${etm_words[@]}" >trace
	aarch64-linux-gnu-objcopy -O binary program
	write_snapshot small
	sed -i s/0x400000/0x401000/ small/core.ini
	folder_seed small/{snapshot.ini,trace.ini,core.ini,unit.ini,program,trace} >seeds/raw
	sed -i s/ETM4/ETE/ small/unit.ini
	folder_seed small/{snapshot.ini,trace.ini,core.ini,unit.ini,program,trace} >seeds/ete
	sed -i s/source_data/coresight/ small/trace.ini
	hex_bytes 2100000000000000000000008001000021010004f6f7ffffff7f000000000000 >small/trace
	folder_seed small/{snapshot.ini,trace.ini,core.ini,unit.ini,program,trace} >seeds/framed
	fuzz_with_opencsd snapshot 2000
}

test_coresight_perf_data_reader_survives_fuzzing() {
	etm_sample
	{
		etm_begin 16 18 && etm_trace_id 5 0x13
		perf_exec 10 program && etm_buffer 20 0 0 "${etm_words[@]}" && perf_fork 25 9 9 7
		perf_exec 27 program && cpu=1 etm_buffer 30 0 1 "${etm_words[@]}" && perf_aux 40 4096 32 2 && perf_trace 4096
	} >seeds/full
	fuzz_with_opencsd file 2000
}

test_console_log_reader_survives_fuzzing() {
	mkdir seeds
	sed 's/^/[1.5] ipt: log /' >seeds/log <<-'LOG'
		begin version=1 reason=panic cpu=6/94/3 flags=1a mtc_period=3 tsc_ratio=334/2 tsc_khz=4008000
		trace 1 0 AoICggKCAoICggKCAoICggIjBg==
		trace 1 20 AoICggKCAoICggKCAoICggIjBg==
		stream 1 bytes=51 crc32c=0 missing=unfrozen
		code ffffffff81000000 kJDD
		symbol ffffffff81000000 3 name module
		end
	LOG
	{ sed 's/ipt: /\x1b[33m&#033[0m/; s/$/#015/' seeds/log && head -n 2 seeds/log; } >seeds/saved
	sed 's/.*/{"log": "&\\n"}/' seeds/log >seeds/json
	fuzz file 4000
}

test_jitdump_and_perf_map_readers_survive_fuzzing() {
	mkdir seeds
	"$IPT_TOP/build/tests/bin/jit" dump
	mv jit-*.dump seeds/dump
	printf '%s\n' '1000 20 first' '0x1010 0x8 JS:*second a.js:1' '1000 20 first' >seeds/map
	fuzz jit 20000
}

test_filter_parser_survives_fuzzing() {
	mkdir seeds
	echo 'filter parse / emit#2 @libz.so.1, stop 0x1000-0x1fff start 0x10/0x20,[ext4]' >seeds/spec
	echo 'STOP a::operator,(const b<c> &) / <d as e>::f #g, parse@@V_1@libz' >seeds/names
	fuzz filter 15000
}

# A program with every kind of branch, and traces of it. See tests/fuzz/sample.h.
flow_seeds() {
	local turn=(tnt:NTT tip:jumps tip:_start) number=0 words

	mkdir seeds
	assemble program <<-'S'
		_start: call leaf; jz calls
		calls: call *%rax
		writes: ptwrite %edi; mov %rax, %cr3; jnz _start
		begins: xbegin ends; jz ends
		ends: xend; syscall
		leaf: nop; jc leaf; ret
		jumps: jmp *%rax
		spins: jmp spins
		enters: vmresume
		.org 64
		far: call far; iretq
		.org 128
	S
	objcopy -O binary -j .text program code
	while read -ra words; do
		{ printf '\0' && cat code && raw_trace program "${words[@]}"; } >seeds/$((++number))
	done <<-WORDS
		pge:_start ${turn[*]} ${turn[*]} mtc:1 ${turn[*]} ${turn[*]} tnt:TTTTTTNTT pgd:far
		pge:writes ptw-ip:7 fup:writes pip:0x5000 tnt:N tsx:begin fup:begins tsx:abort fup:ends tip:leaf
		pge:_start tnt:N ovf fup:leaf tnt:TTN tip:0x700000 tnt:T tip:leaf psb mode:32 fup:leaf psbend tnt:T
		tsc:0x1000 tma:0 cbr:8 pge:spins cyc:9 02138120 fup:spins pgd stop pge:far 02e2 fup:far
		pip:0x5000 vmcs:0x7000 pge:enters guest:0x6000 tip:leaf tnt:T fup:leaf pip:0x5000 tip:leaf ovf fup:leaf tnt:T psb guest:0x6000 psbend
	WORDS
}

test_flow_decoder_survives_fuzzing() {
	flow_seeds
	fuzz flow 3000
}

test_coverage_survives_fuzzing() {
	flow_seeds
	fuzz coverage 500
}
