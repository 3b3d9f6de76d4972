# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# CoreSight trace. OpenCSD's trc_pkt_lister and perf judge Arm's real traces. In the made-up ones,
# the test says what ran.

# shellcheck source=tests/host/etm.sh
. "$IPT_TOP/tests/host/etm.sh"

traces=$("$IPT_TOP/scripts/get-opencsd-traces")
juno=$traces/snapshots/juno_r1_1
uname=$traces/snapshots/juno-uname-002
ack=$traces/snapshots-ete/001-ack_test

# list SNAPSHOT [OPTION]...: what trc_pkt_lister makes of all its buffers.
list() {
	local buffer

	for buffer in $(sed -n 's/^name *= *//p' "$1/trace.ini" | tr -d '\r'); do
		trc_pkt_lister -ss_dir "$1" -src_name "$buffer" -decode_only -logstdout "${@:2}" || true
	done
}

listed_count() {
	list "$1" | grep -ao 'num_i([0-9]*' | awk -F'(' '{ sum += $2 } END { print sum + 0 }'
}

# for_lister SNAPSHOT: its folder. But the lister of OpenCSD 1.3 decodes on past the returns of
# FEAT_PAuth_LR, so it gets a copy that has a plain RET in their place.
for_lister() {
	if [[ $1 != */pauth_lr* ]]; then
		echo "$1"
		return
	fi
	rm -rf plain
	cp -r "$1" plain
	perl -0777 -pi -e '$_ = pack "V*", map { ($_ & 0xffc0001f) == 0x5500001f ||
		($_ & 0xfffffbe0) == 0xd65f0be0 ? 0xd65f03c0 : $_ } unpack "V*"' plain/bindir_64/VAL_TEST_CODE_exec
	echo plain
}

# reads COMMAND...: as exits, for a real trace, which may lack some of its code.
reads() {
	"$@" >out 2>err || [ $? = 1 ] || fail "$*: $(tail -n 3 err)"
}

test_count_is_that_of_the_lister_on_every_snapshot_with_code() {
	local snapshot compared=0

	for snapshot in "$traces"/*/*/; do
		reads ipt decode --count "$snapshot"
		if grep -qE '^type=(ETM3|PTM|PFT)' "$snapshot"/*.ini; then
			contains err 'only ETMv4 and ETE can be read'
		elif ! grep -qE '^type=(ETM4|ETE)' "$snapshot"/*.ini; then
			contains err "holds no trace of any core's instructions"
		elif grep -q dstream "$snapshot/trace.ini"; then
			# This one has no code either.
			contains err "the format 'dstream_coresight'"
		# The lister is slow to print this one's millions of instructions.
		elif [[ -n ${IPT_SOAK-} || $snapshot != */bugfix-exact-match/ ]]; then
			equal "$snapshot $(<out)" "$snapshot $(listed_count "$(for_lister "$snapshot")")"
			compared=$((compared + 1))
		fi
	done
	[ "$compared" -ge 33 ]
}

# listed_branches SNAPSHOT [OPTION]...: the address of each branch that was taken.
listed_branches() {
	local end

	list "$@" | sed -n 's/.*range=0x[0-9a-f]*:\[\(0x[0-9a-f]*\)\].*(ISA=A64) E i\?BR .*/\1/p' | while read -r end; do
		printf '%016x\n' $((end - 4))
	done
}

test_taken_branches_are_those_of_the_lister_on_each_core() {
	local core

	for core in 0 1 3 5; do
		reads ipt decode --branches --asm -C "$core" "$juno"
		grep -avE '^\[|\s(svc|hvc|smc|\.inst)' out | cut -c1-16 >ours
		[ -s ours ]
		listed_branches "$juno" -id $((0x10 + core)) | diff - ours
	done
}

test_calls_report_and_timeline_agree_with_the_lister() {
	local snapshot calls

	for snapshot in "$ack" "$uname" "$juno"; do
		reads ipt report --json "$snapshot"
		equal "$(jq '[.functions[].instructions] | add' out)" "$(listed_count "$snapshot")"
	done
	# The range after a call shows where that has led. Nothing else leads to this function.
	calls=$(list "$ack" | grep -a INSTR_RANGE | grep -aA1 'E .*b+link' | grep -ac 'range=0x9b1a8:')
	[ "$calls" -gt 50 ]
	exits 0 ipt calls "$ack"
	equal "$(calls_of VAL_NON_DET_CODE_exec.0xb1a8)" "$calls"
	exits 0 ipt report --json "$ack"
	equal "$(jq '.functions[] | select(.name == "VAL_NON_DET_CODE_exec+0xb1a8") | .calls' out)" "$calls"
	exits 0 ipt export --format perfetto -o - "$ack"
	equal "$(jq '[.traceEvents[] | select(.name == "VAL_NON_DET_CODE_exec+0xb1a8")] | length' out)" "$calls"
}

# perf_counts FILE: the instructions that perf finds there.
perf_counts() {
	perf script -i "$1" --itrace=i1i -F ip | wc -l
}

test_count_is_that_of_perf_on_formatted_and_on_raw_buffers() {
	local ete=$traces/snapshots-ete/ete_mem

	wrap_snapshot "$uname" cpu_3.ini device_9.ini trace.bin 0 >formatted
	reads ipt decode --count formatted
	[ "$(<out)" -gt 10000 ]
	equal "$(<out)" "$(perf_counts formatted)"
	wrap_snapshot "$ete" cpu_0.ini ETE_0_s1.ini session1.bin 0x100 >raw
	reads ipt decode --count raw
	equal "$(<out) $(<out)" "$(perf_counts raw) $(listed_count "$ete")"
}

make_program() {
	assemble_arm program <<-'S'
		function _start; bl outer; call: svc 0; after: b _start; end _start
		function outer; bl inner; test: cbz x0, skip; extra: nop; skip: blr x1; done: ret; end outer
		function inner; nop; back: ret; end inner
		function handler; nop; leave: eret; end handler
	S
}

# The trace of one call of outer, and its instructions.
outer=(atoms:EEE to:test atoms:NE to:inner atoms:E to:done atoms:E to:call)
outer_labels=(_start outer inner back test extra skip inner back 'done')

# record WORD...: the file "data" has this trace of the file "program".
record() {
	{ etm_begin 16 && perf_exec 10 program && perf_aux 15 0 0 0x100 && etm_buffer 20 0 0 "$@"; } >data
}

test_calls_nest_through_a_system_call_and_an_interrupt() {
	make_program
	record sync on:_start atoms:EE exception:14:back to:handler atoms:E to:back atoms:E to:test \
		atoms:EE to:inner atoms:E to:done atoms:E to:call exception:2:after to:handler atoms:E to:after atoms:EE
	exits 0 ipt decode data
	ran _start outer inner handler leave back test skip inner back 'done' call handler leave after _start
	exits 0 ipt calls data
	equal "$(grep -v '^ *\[' out)" "$(printf '%s\n' _start '  outer' '    inner' '      handler' '    inner' '  handler' '  outer')"
	exits 0 ipt decode --asm --lines data
	contains out "bl 0x$(address_of program outer)"
	exits 0 ipt export --format folded -o - data
	contains out '_start;outer;inner 4'
}

# slices FACTOR: the calls of inner and outer in the timeline "out", with FACTOR times their microseconds.
slices() {
	jq -r ".traceEvents[] | select(.name == \"inner\" or .name == \"outer\") | \"\(.name) \(.dur * $1 | round)\"" out |
		sort | xargs
}

test_code_that_runs_on_into_the_next_symbol_is_divided_between_them() {
	local options

	assemble_arm program <<-'S'
		function _start; bl first; back: b _start; end _start
		function first; nop; nop; nop; nop; end first
		function second; nop; end second
		function third; nop; nop; ret; end third
	S
	record sync on:_start atoms:EE to:back atoms:E
	for options in '' --inline; do
		exits 0 ipt report --json $options data
		equal "$(jq -r '.functions | sort_by(.instructions)[] | "\(.name) \(.instructions)"' out | xargs)" \
			'second 1 _start 2 third 3 first 4'
	done
	exits 0 ipt export --format folded -o - data
	grep -x 'program;_start;first;second;third 3' out
}

test_timestamps_give_calls_their_durations() {
	make_program
	record sync on:_start atoms:E time:1000 atoms:E time:1100 atoms:E time:1400 to:test atoms:NE time:1500 \
		to:inner atoms:E time:2200 to:done atoms:E time:3000 to:call
	exits 0 ipt export --format perfetto -o - data
	equal "$(slices 100)" 'inner 30 inner 70 outer 200'
	exits 0 ipt calls --slowest 1 data
}

test_timeline_without_timestamps_says_that_it_counts_instructions() {
	make_program
	record sync on:_start "${outer[@]}"
	exits 0 ipt export --format perfetto -o - data
	contains err 'counts instructions'
	equal "$(slices 1)" 'inner 2 inner 2 outer 9'
	exits 1 ipt calls --slowest 1 data
	contains err 'cs_etm/timestamp/'
}

test_timeline_without_timestamps_has_the_buffers_of_two_cpus_in_the_order_of_their_records() {
	make_program
	{
		etm_begin 16 18 && perf_exec 10 program
		cpu=1 etm_buffer 20 0 0 sync on:_start atoms:EE
		etm_buffer 30 0 0 sync on:handler atoms:E
	} >data
	exits 0 ipt export --format perfetto -o - data
	contains err 'counts instructions'
	equal "$(jq -r '.traceEvents | map(select(.name == "outer" or .name == "handler")) |
		sort_by(.ts)[].name' out | xargs)" 'outer handler'
}

test_context_id_chooses_the_process_and_its_code() {
	make_program
	assemble_arm other <<<'function _start; nop; nop; nop; nop; nop; ret; end _start'
	{
		etm_begin 16 && perf_exec 10 program && pid=9 perf_map 11 0x401000 0x1000 "$PWD/other"
		etm_buffer 20 0 0 sync on:inner atoms:E thread:9:0x401000 atoms:E thread:7:_start atoms:E
	} >data
	exits 0 ipt decode --count --tid 9 data
	equal "$(<out)" 6
	exits 0 ipt decode --tid 7 data
	ran inner back _start
}

test_loss_and_unknown_code_are_marked_where_they_are() {
	make_program
	record sync on:_start atoms:EE overflow sync on:done atoms:E to:call
	exits 1 ipt decode data
	equal "$(grep -v '^\[thread' out | sed 's/^0[0-9a-f]*  //')" "$(printf '%s\n' _start outer '[gap: the trace unit overflowed]' outer+0x10)"
	record sync on:inner atoms:E to:0x700000 atoms:EEE to:done atoms:E to:call
	exits 1 ipt decode data
	ran inner back 'done'
	contains out 'no code at 0x700000'
	record sync on:inner atoms:E to:done 0099 sync on:done atoms:E
	exits 1 ipt decode data
	ran inner back 'done'
	contains out malformed
	{
		etm_begin 16 && perf_exec 10 program
		etm_buffer 20 0 1 sync on:inner atoms:E && etm_buffer 30 4096 0 f7f7 sync on:done atoms:E
	} >data
	exits 1 ipt decode data
	equal "$(grep -v '^\[thread' out | sed 's/^0[0-9a-f]*  //; s/^\[\([a-z]*\).*/\1/' | xargs)" 'inner inner+0x4 gap outer+0x10'
	contains err 'skipped 2 bytes'
}

test_barrier_in_a_formatted_buffer_is_a_gap() {
	cp -r "$uname" snapshot
	{
		head -c 32768 "$uname/trace.bin"
		hex_bytes ffffff7fffffff7fffffff7fffffff7f
		tail -c +32769 "$uname/trace.bin"
	} >snapshot/trace.bin
	exits 1 ipt decode snapshot
	contains out 'the recorder lost trace'
	exits 1 ipt decode "$uname"
	equal "$(grep -c 'the recorder lost trace' out || true)" 0
}

test_code_that_was_replaced_during_a_buffer_is_not_guessed() {
	make_program
	assemble_arm other <<<'function _start; nop; ret; end _start'
	{
		etm_begin 16 && perf_exec 10 program && etm_buffer 20 0 0 sync on:inner atoms:E
		perf_map 25 0x401000 0x1000 "$PWD/other"
		etm_buffer 30 4096 0 sync on:_start atoms:E && etm_buffer 40 8192 0 sync on:_start atoms:E
	} >data
	exits 1 ipt decode data
	equal "$(printed_addresses)" "$(address_of program inner back) 401000 401004"
	contains out 'was replaced'
}

test_thread_that_migrates_is_put_in_order_by_its_timestamps() {
	make_program
	{
		etm_begin 16 18 && perf_exec 10 program
		cpu=1 etm_buffer 20 0 0 sync on:_start atoms:EE time:100
		etm_buffer 30 0 0 sync on:inner atoms:E time:200 to:test
		cpu=1 etm_buffer 40 4096 0 sync on:test atoms:NE time:300 to:inner
	} >data
	exits 0 ipt decode data
	ran _start outer inner back test extra skip
	# Without a timestamp in the last buffer, only the records tell the order.
	{
		etm_begin 16 18 && perf_exec 10 program
		cpu=1 etm_buffer 20 0 0 sync on:_start atoms:EE time:100
		etm_buffer 30 0 0 sync on:inner atoms:E time:200 to:test
		cpu=1 etm_buffer 40 4096 0 sync on:test atoms:NE to:inner
	} >data
	exits 0 ipt decode data
	ran _start outer inner back test extra skip
}

test_trace_ids_that_the_kernel_chose_replace_those_of_the_settings() {
	make_program
	{
		etm_begin 16 18 && etm_trace_id 5 18 && perf_exec 10 program
		etm_frames 18 sync on:inner atoms:E | etm_shared_buffer 20 0 0
	} >data
	exits 0 ipt decode -C 0 data
	ran inner back
	{ etm_begin 16 16 && etm_frames 16 sync | etm_shared_buffer 20 0 0; } >data
	exits 1 ipt decode data
	contains err 'CPU 0 and CPU 1 have the same trace id'
	{ etm_begin 16 && perf_exec 10 program && { etm_frames 16 sync && etm_frames 20 sync; } | etm_shared_buffer 20 0 0; } >data
	exits 1 ipt decode data
	contains err '28 bytes of trace are left out'
}

test_branch_to_the_last_word_of_the_address_space_leads_to_unknown_code() {
	make_program
	record sync on:inner atoms:E to:0xfffffffffffffffc atoms:EEE to:done atoms:E to:call
	exits 1 ipt decode data
	ran inner back 'done'
	contains out 'no code at 0xfffffffffffffffc'
}

test_threads_that_share_a_buffer_without_context_ids_are_unknown() {
	local tid=0

	make_program
	{ etm_begin 16 && perf_exec 10 program && perf_switch 12 7 && etm_buffer 20 0 0 sync on:inner atoms:E; } >data
	exits 0 ipt decode --tid 7 data
	ran inner back
	{ etm_begin 16 && perf_exec 10 program && perf_switch 12 8 && etm_buffer 20 0 0 sync on:inner atoms:E; } >data
	exits 1 ipt decode data
	contains err CONFIG_PID_IN_CONTEXTIDR
	equal "$(printed_addresses)" ''
}

test_thread_never_goes_back_to_the_program_before_its_exec() {
	make_program
	assemble_arm library -Ttext=0x501000 <<<'function _start; ret; end _start'
	{
		etm_begin 16 && perf_comm 1 7 older 0x2000 && perf_map 2 0x501000 0x1000 "$PWD/library"
		perf_exec 10 program && perf_map 11 0x501000 0x1000 "$PWD/library"
		etm_buffer 20 0 0 sync on:inner atoms:E thread:9:0x501000 atoms:E thread:7:0x501000 atoms:E to:inner atoms:E
	} >data
	exits 0 ipt decode --tid 7 data
	equal "$(grep '^\[' out | sort -u)" '[thread 7 of process 7, program]'
}

# has_gap_between [OPTION]...: the trace of _start's two calls is followed by a gap, and then inner returns.
has_gap_between() {
	exits 1 ipt decode "$@" data
	equal "$(sed -n 's/^0[0-9a-f]*  //p; s/^.gap.*/gap/p' out | xargs)" '_start outer gap inner inner+0x4'
}

test_trace_whose_aux_record_is_missing_is_a_gap_and_padding_is_not() {
	local first=(20 0 0 sync on:_start atoms:EE)

	make_program
	{
		etm_begin 16 && perf_exec 10 program && etm_buffer "${first[@]}"
		etm_packets program sync on:inner atoms:E >trace && perf_trace 64
		etm_buffer 30 128 0 sync on:inner atoms:E
	} >data
	has_gap_between
	{ etm_begin 16 && perf_exec 10 program && etm_buffer "${first[@]}" && perf_trace 64; } >data
	exits 1 ipt decode data
	contains out '[gap'
	{
		etm_begin 16 && perf_exec 10 program && etm_buffer "${first[@]}"
		hex_bytes 70707070 >trace && perf_trace 64
		etm_buffer 30 128 0 70707070 sync on:inner atoms:E
	} >data
	exits 0 ipt calls data
	equal "$(grep -v '^\[' out | tr '\n' /)" '_start/  outer/    inner/'
}

test_snapshot_of_perf_has_a_gap_only_where_bytes_are_missing() {
	local first size

	make_program
	etm_packets program sync on:_start atoms:EE >trace
	first=$(stat -c %s trace)
	etm_packets program sync on:inner atoms:E >>trace
	size=$(stat -c %s trace)
	# In a ring that laps, an AUX record has the position of its end.
	{
		etm_begin 16 && perf_exec 10 program && perf_aux 20 "$first" "$first" 0x102
		perf_aux 30 "$size" $((size - first)) 0x102 && perf_trace 0
	} >data
	exits 0 ipt decode data
	ran _start outer inner back
}

test_loss_in_a_shared_sink_is_a_gap_for_each_of_its_cpus() {
	make_program
	{
		etm_begin 16 18 && perf_exec 10 program
		etm_frames 18 sync on:_start atoms:EE | etm_shared_buffer 20 0 0
		etm_frames 16 sync | etm_shared_buffer 30 4096 1
		etm_frames 18 sync on:inner atoms:E | etm_shared_buffer 40 8192 0
	} >data
	has_gap_between -C 1
}

test_code_that_was_replaced_before_a_shared_buffer_is_known() {
	make_program
	assemble_arm other <<<'function _start; nop; ret; end _start'
	{
		etm_begin 16 18 && perf_exec 10 other && perf_exec 15 program
		{ etm_frames 16 sync && etm_frames 18 sync; } | etm_shared_buffer 20 0 0
		{ etm_frames 16 sync && etm_frames 18 sync on:_start atoms:EE; } | etm_shared_buffer 30 4096 0
	} >data
	exits 0 ipt decode data
	ran _start outer
}

test_code_for_another_kind_of_cpu_is_refused() {
	make_program
	record sync on:_start atoms:E
	cp program arm
	assemble program <<<'_start: syscall'
	exits 1 ipt decode data
	contains err 'has no code for Arm'
	raw_trace program pge:_start pgd >trace
	exits 1 ipt decode --elf arm trace
	contains err 'has code for Arm, and the trace is Intel PT'
}

test_stubs_of_the_plt_have_their_names_with_and_without_branch_protection() {
	local options stub name

	assemble_arm library.so -shared <<<'.globl one, two; function one; ret; function two; ret'
	for options in '' '-z force-bti' '-z force-bti -z pac-plt'; do
		# shellcheck disable=SC2086 # These are several words.
		assemble_arm program $options library.so <<<'_start: bl one; bl two' 2>/dev/null
		aarch64-linux-gnu-objdump -d program | sed -n 's/^0*\([0-9a-f]*\) <\(.*@plt\)>:/\1 \2/p' >stubs
		equal "$(wc -l <stubs)" 2
		while read -r stub name; do
			record sync "on:0x$stub" atoms:E
			exits 0 ipt decode data
			equal "$(sed -n 's/^0[0-9a-f]*  //p' out | sed '1s/$/=/; s/+0x.*//' | uniq | xargs)" "$name= $name"
		done <stubs
	done
}

test_runs_are_compared_and_their_lines_covered() {
	make_program
	record sync on:_start atoms:EEE to:test atoms:EE to:inner atoms:E to:done atoms:E to:call
	mv data skipping
	record sync on:_start "${outer[@]}"
	exits 0 ipt decode data
	ran "${outer_labels[@]}"
	exits 0 ipt diff data data
	exits 1 ipt diff data skipping
	contains out outer
	exits 0 ipt export --format lcov -o - data
	contains out 'FNDA:2,inner'
	contains out 'FNDA:0,handler'
}

test_snapshot_as_people_save_it_reads_the_same() {
	local file

	make_program
	etm_packets program sync on:_start "${outer[@]}" >trace
	write_snapshot clean
	exits 0 ipt decode clean/
	ran "${outer_labels[@]}"
	mv out expected
	cp -r clean 'saved one'
	for file in 'saved one'/*.ini; do
		sed -i -e 's/^[^=]*/\U&/; s/=/ = /; s/^/  /; s/$/\r\n\r/' -e '1s/^/\xef\xbb\xbf; a title\r\n/' "$file"
	done
	exits 0 ipt decode 'saved one'
	diff expected out
	mkdir clean/dumps
	mv clean/program clean/dumps
	sed -i 's/=program/=dumps\\program/' clean/core.ini
	sed -i "s|=trace$|=$PWD/trace|" clean/trace.ini
	sed -i "1a description=$(printf 'long %.0s' {1..100})" clean/snapshot.ini
	mv clean/snapshot.ini clean/Snapshot.INI
	exits 0 ipt decode clean/Snapshot.INI
	diff expected out
	exits 0 env -C clean ipt decode Snapshot.INI
	diff expected out
}

# spoil FILE SED-SCRIPT TEXT: with that change to the snapshot, ipt names the cause.
spoil() {
	rm -rf snapshot
	write_snapshot snapshot
	sed -i "$2" "snapshot/$1"
	exits 1 ipt decode snapshot
	contains err "$3"
}

test_what_is_wrong_with_a_snapshot_is_named() {
	make_program
	etm_packets program sync on:_start "${outer[@]}" >trace
	spoil snapshot.ini s/core.ini/lost.ini/ 'snapshot/lost.ini: No such file'
	spoil snapshot.ini /metadata/d 'has no metadata'
	spoil trace.ini s/file=trace/file=./ 'is not a plain file'
	spoil trace.ini '3i what' 'trace.ini, line 3'
	spoil unit.ini /TRCIDR1/d 'lacks the register TRCIDR1'
	spoil unit.ini s/=0x10/=ten/ "is not a number: 'ten'"
	spoil core.ini /address/d 'has no address'
	spoil core.ini s/=program/=lost/ 'names the dump lost, which is missing'
	spoil trace.ini s/source_data/coresight/ "their trace id is no CPU's; no trace is left"
	spoil core.ini s/Cortex-A53/Cortex-M7/ 'only A-profile'
	spoil core.ini d 'core.ini has no name in [device]'
	spoil trace.ini d 'trace.ini is empty'
	spoil trace d 'snapshot/trace is empty'
	spoil trace.ini 's/file=trace/file=a, b/' 'in several files'
	spoil unit.ini s/ETM4/ETE/ 'lacks the register TRCIDR8'
	spoil unit.ini '1s/^/\xff\xfe/' 'unit.ini is in UTF-16'
	spoil core.ini "s|=program|=$(printf './%.0s' {1..100})program|" 'core.ini, line 6: this is longer than'
	exits 1 ipt decode snapshot/trace
	contains err "is one file of Arm's trace snapshot; give its folder"
	truncate -s 1G snapshot/core.ini
	exits 1 ipt decode snapshot
	contains err 'is larger than'
}

test_dump_that_is_cut_short_is_named_where_its_code_is_needed() {
	make_program
	etm_packets program sync on:_start "${outer[@]}" >trace
	write_snapshot snapshot
	echo length=8192 >>snapshot/core.ini
	truncate -s 4096 snapshot/program
	exits 1 ipt decode snapshot
	cat out err | grep 'the dump has only 4096 of its 8192 bytes'
	# What one dump lacks must not hide another's code.
	cp program snapshot
	head -c 64 program >snapshot/small
	printf '%s\n' '[dump2]' file=small address=0x300000 length=0x200000 >>snapshot/core.ini
	exits 0 ipt decode snapshot
	ran "${outer_labels[@]}"
}

# loses_a_source FILE SED-SCRIPT TEXT: after this edit, a snapshot with two sources has only one.
loses_a_source() {
	rm -rf snapshot
	cp -r whole snapshot
	sed -i "$2" "snapshot/$1"
	exits 1 ipt decode --count snapshot
	equal "$(<out)" ${#outer_labels[@]}
	contains err "$3"
}

test_source_that_cannot_be_matched_is_not_left_out_silently() {
	make_program
	etm_packets program sync on:_start "${outer[@]}" >trace
	write_snapshot whole
	sed s/name=ETM/name=ETM2/ whole/unit.ini >whole/second.ini
	sed -i '/^device1/a device2=second.ini' whole/snapshot.ini
	printf '%s\n' core=ETM2 '[source_buffers]' ETM2=ETB2 '[buffer1]' name=ETB2 file=trace \
		format=source_data >>whole/trace.ini
	exits 0 ipt decode --count whole
	equal "$(<out)" $((2 * ${#outer_labels[@]}))
	loses_a_source trace.ini /core=ETM2/d 'the trace of ETM2 is left out'
	loses_a_source snapshot.ini /second.ini/d 'the trace of ETM2 is left out'
	loses_a_source trace.ini s/^ETM2=/EMT2=/ 'the trace of EMT2 is left out'
	loses_a_source trace.ini /^ETM2=/d 'the buffer ETB2 is left out'
	sed -i s/ETM4/PTM1.1/ whole/second.ini
	loses_a_source trace.ini /core=ETM2/d 'the trace of ETM2 is left out'
}

test_stm_in_another_buffer_does_not_excuse_a_wrong_trace_id() {
	cp -r "$juno" snapshot
	sed -i '/^TRCTRACEIDR/s/=.*/=0x30/' "$(grep -l '^name=ETM_0' snapshot/*.ini)"
	exits 1 ipt decode --count -C 0 snapshot
	contains err "bytes of trace are left out, as their trace id is no CPU's"
	contains err 'has no trace of CPU 0'
}

test_stm_in_the_same_buffer_excuses_only_its_own_trace_id() {
	make_program
	{ etm_frames 0x10 sync on:_start "${outer[@]}" && etm_frames 0x20 0102; } >trace
	write_snapshot snapshot
	sed -i 's/source_data/coresight/; /^ETM=/a STM=ETB' snapshot/trace.ini
	sed -i '/^device1/a device2=stm.ini' snapshot/snapshot.ini
	printf '%s\n' '[device]' name=STM class=trace_source type=STM '[regs]' STMTCSR=0xa00005 >snapshot/stm.ini
	exits 0 ipt decode snapshot
	etm_frames 0x12 sync on:inner atoms:E >>snapshot/trace
	exits 1 ipt decode snapshot
	contains err 'bytes of trace are left out'
}

test_timestamp_of_zero_is_no_time() {
	make_program
	record sync on:_start atoms:E time:1000 atoms:E time:1100 atoms:E time:1400 to:test atoms:N time:0 atoms:E \
		time:1500 to:inner atoms:E time:2200 to:done atoms:E time:3000 to:call
	exits 0 ipt export --format perfetto -o - data
	equal "$(slices 100)" 'inner 30 inner 70 outer 200'
}

test_trace_in_which_decoding_never_starts_is_refused() {
	local junk

	make_program
	for junk in atoms:EENEE 0000000000; do
		record "$junk"
		exits 1 ipt decode --count data
		contains err 'holds no A-Sync packet'
	done
}

test_timestamp_that_runs_backwards_is_reported_and_gives_no_durations() {
	make_program
	record sync on:_start atoms:E time:1000 atoms:E time:900000000 atoms:E time:1400 to:test atoms:NE \
		time:1500 to:inner atoms:E time:2200 to:done atoms:E time:3000 to:call
	exits 1 ipt calls data
	contains err 'a timestamp runs backwards'
	equal "$(grep -v '^\[' out | tr '\n' ,)" '_start,  outer,    inner,    inner,'
}

# A kernel patches its code like this, and its vmlinux then has the names but not the bytes.
test_dump_gives_the_code_and_an_elf_file_only_the_names() {
	local code='function _start; nop; patched: BRANCH; nop; near: ret; end _start; function far; nop; last: ret; end far'

	assemble_arm linked <<<"${code/BRANCH/nop}"
	assemble_arm program <<<"${code/BRANCH/b far}"
	etm_packets program sync on:_start atoms:EE >trace
	write_snapshot snapshot
	aarch64-linux-gnu-objcopy -O binary -j .text program snapshot/program
	sed -i s/0x400000/0x401000/ snapshot/core.ini
	exits 0 ipt decode --elf program snapshot
	equal "$(<err)" ''
	exits 0 ipt decode --elf linked snapshot
	ran _start patched far last
	contains out far+0x4
	contains err "linked: its bytes differ from the snapshot's dump"
}

test_command_that_needs_intel_pt_says_why() {
	local command

	for command in check dump time gdb 'export --format perf -o file' 'export --format raw -o file'; do
		# shellcheck disable=SC2086 # These are several words.
		exits 1 ipt $command "$ack"
		contains err 'has CoreSight trace, and'
		[ ! -e file ]
	done
}

test_without_opencsd_only_coresight_fails_and_says_what_to_install() {
	exits 1 "$IPT_TOP/build/tests/ipt-without-opencsd" calls "$ack"
	contains err 'install libopencsd-dev'
	exits 0 "$IPT_TOP/build/tests/ipt-without-opencsd" check "$IPT_TOP/tests/captures/v1"
	touch libopencsd_c_api.so.1
	LD_LIBRARY_PATH=$PWD exits 1 ipt calls "$ack"
	contains err 'install libopencsd1'
	LD_LIBRARY_PATH=$PWD exits 0 ipt check "$IPT_TOP/tests/captures/v1"
}
