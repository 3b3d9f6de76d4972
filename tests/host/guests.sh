# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# A virtual machine's guest in the host's trace. The packets are those of the manual's table "Packet
# Generation under Different Enable Conditions". The guest runs at the addresses of the host's
# decoy(), and its trace fits that code, so a reader that follows it shows decoy and no error.

# shellcheck source=tests/host/inputs.sh
. "$IPT_TOP/tests/host/inputs.sh"

label='[a guest runs (VMX non-root, VMCS 0x77000): not decoded]'
in_host=(pip:0x1000 vmcs:0x77000 mode:64)
in_guest=(guest:0x2000 vmcs:0x77000 mode:64)
vm_entry=(guest:0x2000 tip:decoy)
vm_exit=(fup:spin pip:0x1000 tip:back)
# From "back" to the end, with the return compressed and not.
rest=(tnt:TT pgd)
rest_after_psb=(tnt:T tip:after pgd)
host_before=(_start run entry)
host_after=(back leaf leaves after)

assemble_host() {
	assemble program <<-S
		function _start; call run; after: syscall; end _start
		function run; nop; entry: vmresume; back: call leaf; leaves: ret; end run
		function leaf; ret; end leaf
		function decoy; call spin; end decoy
		function spin; jz spin; out: jmp *%rax; end spin
	S
}

# reads STATUS WORD...: decodes a trace that begins in the host at _start, and goes on with these.
reads() {
	raw_packets program psb "${in_host[@]}" fup:_start psbend "${@:2}" >trace
	exits "$1" ipt decode --elf program trace
}

# shows LINE...: the file "out" has exactly these lines.
shows() {
	printf '%s\n' "$@" | diff - out || fail "line ${BASH_LINENO[0]}: other lines than expected"
}

labels() {
	grep -cF "$label" out || true
}

# long_guest [WORD]...: 1 MiB of PSB blocks in the guest, which is several pieces for any reader.
# Each PSB+ has these words.
long_guest() {
	raw_packets program psb "$@" psbend >block
	head -c 4000 /dev/zero | tr '\0' '\376' >>block
	for _ in {1..8}; do
		cat block block >blocks
		mv blocks block
	done
	cat block
}

test_guest_is_labelled_in_its_place_and_not_decoded() {
	assemble_host
	reads 0 "${vm_entry[@]}" tnt:TTT "${vm_exit[@]}" "${rest[@]}"
	ran "${host_before[@]}" "${host_after[@]}"
	equal "$(sed -n 4,5p out)" "$label"$'\n[the host runs again]'
	counts 0 7
	contains err 'guest ran in 1 span,'
	exits 0 ipt decode --branches --elf program trace
	equal "$(labels) $(grep -c 'decoy\|spin' out || true)" '1 0'
}

test_packets_of_a_guest_change_nothing_in_the_host() {
	assemble_host
	reads 0 guest:0x2000 mode:16 tip:decoy ptw:7 tsx:begin fup:spin guest:0x3000 fup:spin \
		tip:0x7c00 pgd pge:decoy tnt:T fup:spin pip:0x1000 mode:64 tip:back "${rest[@]}"
	ran "${host_before[@]}" "${host_after[@]}"
	equal "$(grep -c '^\[' out)" 2
}

test_label_names_the_vmcs_that_was_loaded_last() {
	assemble program <<<'_start: vmptrld (%rax); entry: vmlaunch; decoy: spin: jz spin'
	reads 0 vmcs:0x88000 "${vm_entry[@]}" tnt:T
	ran _start entry
	contains out 'VMCS 0x88000'
}

test_guest_that_filters_hide_in_part_is_not_decoded() {
	assemble_host
	reads 0 guest:0x2000 pgd:0x5000 pge:decoy tnt:TN pgd:0x5000 pip:0x1000 pge:back "${rest[@]}"
	ran "${host_before[@]}" "${host_after[@]}"
	raw_packets program psb "${in_host[@]}" psbend guest:0x2000 pge:decoy tnt:T fup:spin \
		pip:0x1000 pgd:0x5000 pge:after pgd >trace
	exits 0 ipt decode --elf program trace
	ran after
	equal "$(labels)" 1
}

test_entry_with_the_extra_fup_of_erratum_skd022_runs_its_instruction() {
	assemble_host
	reads 0 fup:entry guest:0x2000 pgd pip:0x1000 pge:back "${rest[@]}"
	ran "${host_before[@]}" "${host_after[@]}"
}

test_calls_of_the_host_stay_open_around_a_guest() {
	assemble_host
	reads 0 "${vm_entry[@]}" tnt:TTT "${vm_exit[@]}" "${rest[@]}"
	exits 0 ipt calls --elf program trace
	shows _start '  run' "$label" '[the host runs again]' '    leaf'
}

# exit_to NAME: the VM exit leads to the start of a function of this name.
exit_to() {
	assemble program <<-S
		function _start; call run; after: syscall; end _start
		function run; entry: vmresume; end run
		function $1; call leaf; ret; end $1
		function leaf; ret; end leaf
		decoy: spin: jz spin
	S
	reads 0 "${vm_entry[@]}" fup:spin pip:0x1000 "tip:$1" "${rest[@]}"
}

test_exit_to_kvms_handler_keeps_the_depth() {
	exit_to vmx_vmexit
	exits 0 ipt calls --elf program trace
	shows _start '  run' "$label" '[the host runs again]' '    vmx_vmexit' '      leaf'
}

test_exit_to_any_other_function_has_an_unknown_depth() {
	exit_to handler
	exits 0 ipt calls --elf program trace
	equal "$(grep -B 1 'leaf$' out | grep -c '^.depth unknown from handler')" 1
}

test_pieces_that_begin_in_a_guest_make_one_span() {
	assemble_host
	{
		raw_packets program psb "${in_host[@]}" fup:_start psbend "${vm_entry[@]}"
		long_guest "${in_guest[@]}" fup:spin
		raw_packets program "${vm_exit[@]}" "${rest_after_psb[@]}"
	} >trace
	exits 0 ipt decode --elf program trace
	ran "${host_before[@]}" "${host_after[@]}"
	equal "$(labels)" 1
	counts 0 7
	contains err 'guest ran in 1 span,'
	exits 0 ipt calls --elf program trace
	shows _start '  run' "$label" '[the host runs again]' '    leaf'
}

# As a snapshot can. The only sign of the host is at the very end.
test_trace_that_begins_in_a_guest_is_not_decoded_up_to_the_exit() {
	assemble_host
	{
		long_guest "${in_guest[@]}" fup:spin
		raw_packets program "${vm_exit[@]}" "${rest_after_psb[@]}"
	} >trace
	exits 0 ipt decode --elf program trace
	ran "${host_after[@]}"
	equal "$(head -n 1 out) $(labels)" "$label 1"
	counts 0 4
}

# With only the kernel traced, a PSB+ in user mode has no PIP, and neither has a system call.
test_psb_without_a_pip_keeps_who_runs() {
	assemble_host
	raw_packets program psb vmcs:0x77000 psbend >quiet
	head -c $((400 << 10)) /dev/zero >>quiet
	{
		raw_packets program psb "${in_host[@]}" fup:_start psbend guest:0x2000 pgd
		cat quiet quiet quiet
		raw_packets program mode:64 pge:decoy tnt:T "${vm_exit[@]}" "${rest_after_psb[@]}"
		cat quiet quiet quiet
		raw_packets program mode:64 pge:after pgd
	} >trace
	exits 0 ipt decode --elf program trace
	ran "${host_before[@]}" "${host_after[@]}" after
	equal "$(labels)" 1
	counts 0 8
}

test_overflow_that_can_hide_an_entry_or_an_exit_is_not_decoded_past() {
	assemble_host
	# The entry is lost.
	reads 1 ovf fup:spin tnt:TT psb "${in_guest[@]}" fup:spin psbend tnt:T "${vm_exit[@]}" \
		"${rest_after_psb[@]}"
	ran "${host_after[@]}"
	contains out 'whether the host or a guest'
	counts 1 4
	# The exit is lost, so what follows is not labelled as the guest's either.
	reads 1 "${vm_entry[@]}" ovf fup:back tnt:T psb "${in_host[@]}" fup:leaves psbend \
		tip:after pgd
	ran "${host_before[@]}" leaves after
	contains out 'whether the host or a guest'
	# Neither is.
	reads 1 "${vm_entry[@]}" ovf fup:spin tnt:T "${vm_exit[@]}" "${rest_after_psb[@]}"
	ran "${host_before[@]}" "${host_after[@]}"
}

test_overflow_in_a_trace_without_guests_loses_no_more() {
	assemble_host
	reads 1 ovf fup:back "${rest_after_psb[@]}"
	ran "${host_after[@]}"
}

test_entry_or_exit_that_does_not_fit_is_an_error() {
	assemble_host
	reads 1 psb "${in_guest[@]}" fup:run psbend tip:decoy tnt:T
	equal "$(printed_addresses) $(labels)" ' 1'
	reads 1 "${vm_entry[@]}" psb "${in_host[@]}" fup:after psbend pgd
	ran "${host_before[@]}" after
	reads 1 "${vm_entry[@]}" "${vm_exit[@]}" tnt:TT "${vm_entry[@]}" tnt:T
	ran "${host_before[@]}" back leaf leaves
	reads 1 "${vm_entry[@]}" fup:spin pip:0x1000 psb "${in_host[@]}" fup:out psbend tip:after pgd
	ran "${host_before[@]}" after
}

# The bytes 02 43 00 in the PTW are no PIP.
test_trace_of_only_one_virtual_machine_is_decoded() {
	assemble_host
	raw_packets program psb tsc:1000 "${in_guest[@]}" fup:decoy psbend ptw:0x4302 tnt:N \
		guest:0x3000 tip:after pgd >trace
	exits 0 ipt decode --time --elf program trace
	equal "$(grep -c '^1000  0*[0-9a-f]\+  ' out) $(wc -c <err)" '4 0'
	counts 0 4
	mv trace packets
	begin_capture
	switch_in 1000 pad
	cat packets >>capture/cpu0.pt
	end_capture
	exits 0 ipt decode capture
	ran decoy spin out after
}

test_sign_of_the_host_on_another_cpu_counts() {
	assemble_host
	{
		printf '%b' 'PERFILE2\x10\0\0\0\0\0\0\0' '\x46\0\0\0\0\0\x10\0\x01\0\0\0\0\0\0\0'
		raw_packets program psb "${in_guest[@]}" fup:decoy psbend tnt:TT >trace
		perf_piece 0 5 0
		raw_packets program psb "${in_host[@]}" fup:after psbend pgd >trace
		perf_piece 1 6 0
	} >data
	exits 0 ipt decode --elf program data
	ran after
	equal "$(labels)" 1
}

# The log's checksum is left wrong, which is all that the exit status stands for.
test_console_log_whose_entry_lies_in_a_guest_is_decoded_from_the_exit() {
	local entry

	assemble_host
	raw_packets program psb "${in_guest[@]}" fup:0x1000 psbend tip:0x2000 >trace
	entry=$(stat -c %s trace)
	raw_packets program tip:0x2000 fup:0x2000 pip:0x1000 tip:0x2002 pgd >>trace
	sed 's/^/ipt: log /' >log <<-LOG
		begin version=1 reason=panic cpu=6/94/3 flags=2
		trace 0 0 $(base64 -w0 trace)
		stream 0 bytes=$(stat -c %s trace) crc32c=0 entry=$(printf %x "$entry") address=2000
		code 2000 $(printf '\xff\xe0\x0f\x05' | base64)
		end
	LOG
	exits 1 ipt decode log
	equal "$(printed_addresses) $(grep -c 'a guest runs' out)" '2002 1'
}

test_trace_without_the_kernel_warns_of_a_loaded_virtual_machine() {
	assemble_host
	decodes 0 pge:decoy psb vmcs:0x77000 mode:64 fup:spin psbend tnt:T fup:spin pgd
	contains err 'virtual machine'
	decodes 0 pge:decoy psb mode:64 fup:spin psbend tnt:T fup:spin pgd
	equal "$(wc -c <err)" 0
}

# An MTC is 1000 ticks, and a tick is a nanosecond.
clock=(--mtc-freq 0 --cpuid-0x15.eax 1 --cpuid-0x15.ebx 1000 --tsc-khz 1000000)

# timed_trace TSC: the guest runs from 1.001 ms to 1.009 ms of the host, with this TSC in each PSB+.
timed_trace() {
	assemble_host
	{
		raw_packets program psb tsc:1000000 tma:0 "${in_host[@]}" fup:_start psbend mtc:1 \
			"${vm_entry[@]}" mtc:2
		long_guest "tsc:$1" tma:2 "${in_guest[@]}" fup:spin
		raw_packets program mtc:{3..9} "${vm_exit[@]}" mtc:10 tnt:T mtc:11 tip:after pgd
	} >trace
}

test_times_are_the_hosts_whatever_the_tsc_of_the_guest() {
	local tsc

	for tsc in 5000 900000000; do
		timed_trace $tsc
		exits 0 ipt calls "${clock[@]}" --time --elf program trace
		contains out '0.001009000     1.000 us      leaf'
		contains out '0.001000000    11.000 us    run'
		exits 0 ipt calls "${clock[@]}" --slowest 1 --elf program trace
		equal "$(grep -A 1 'longest waits' out | awk 'END { print $1, $3 }')" '8.000 run'
		exits 0 ipt decode "${clock[@]}" --last 1500ns --elf program trace
		ran leaf leaves after
	done
}

test_window_that_begins_in_a_guest_says_so() {
	timed_trace 5000
	exits 0 ipt decode "${clock[@]}" --from 5us --elf program trace
	ran "${host_after[@]}"
	equal "$(labels)" 1
	exits 0 ipt decode "${clock[@]}" --from 4us --to 6us --count --elf program trace
	shows 0
	contains err 'guest ran in 1 span,'
}

test_timeline_marks_the_guest_and_has_only_the_hosts_calls() {
	timed_trace 5000
	exits 0 ipt export "${clock[@]}" --format perfetto -o timeline --elf program trace
	equal "$(jq -r '[.traceEvents[] | select(.ph == "X") | .name] | sort | join(" ")' timeline)" \
		'_start leaf run'
	equal "$(jq -r '[.traceEvents[] | select(.ph == "i")] |
		"[\(.[0].name)] \(.[1].ts - .[0].ts | round)"' timeline)" "$label 8"
}

# Thread 6 is decoded from a PSB that lies in the guest of thread 5.
test_thread_after_a_guest_has_its_own_code_and_the_hosts_time() {
	assemble_host
	raw_packets program psb tsc:1000 "${in_host[@]}" fup:_start psbend "${vm_entry[@]}" \
		psb tsc:9000 "${in_guest[@]}" fup:spin psbend tnt:TT "${vm_exit[@]}" \
		"${rest_after_psb[@]}" tsc:2000 pge:after pgd >trace
	perf_of_threads 5:1000 6:2000 >data
	exits 0 ipt decode --elf program --tid 5 data
	ran "${host_before[@]}" "${host_after[@]}"
	exits 0 ipt decode --elf program --tid 6 data
	ran after
	equal "$(labels)" 0
}
