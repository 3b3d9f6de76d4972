# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Judges the call stacks of what tests/guest/stacks.sh has left in $IPT_OUT, by each program's
# own account of its depths.

# shellcheck source=tests/host/raw.sh
. "$IPT_TOP/tests/host/raw.sh"

captures=$IPT_TOP/$IPT_OUT/stacks
programs=$IPT_TOP/build/tests/stacks

# judge NAME [OPTION]...: leaves the calls in the file out, and in $verdict how many calls of
# probe() have a wrong depth with no mark, and how many are marked as unknown.
judge() {
	exits 0 ipt calls --no-durations "${@:2}" "$captures/$1"
	verdict=$(awk '
		NR == FNR { group[NR] = $1; truth[NR] = $2; expected = NR; next }
		/^\[depth unknown/ { is_unknown = 1 }
		/^\[depth known/ { is_unknown = 0 }
		$NF != "probe" { next }
		{ error = (NF == 2 ? $1 : (match($0, /[^ ]/) - 1) / 2) - truth[++n] }
		is_unknown { unknown++; next }
		!(group[n] in base) { base[group[n]] = error }
		error != base[group[n]] { wrong++ }
		END {
			if (n < 10 || n != expected)
				print n + 0 " probes of " expected
			else
				print wrong + 0 " wrong, " unknown + 0 " unknown"
		}' "$captures/$1.truth" out)
}

# is_exact NAME [OPTION]...
is_exact() {
	judge "$@"
	equal "$1: $verdict" "$1: 0 wrong, 0 unknown"
}

# is_exact_when_built_each_way NAME
is_exact_when_built_each_way() {
	local way

	for way in plain fast static; do
		is_exact "$1-$way"
	done
}

remarks() {
	grep -c "^\[$1" out || true
}

test_depth_is_right_after_each_kind_of_longjmp_and_in_recursions() {
	is_exact_when_built_each_way jumps
	# main() makes 12 rounds of come_back(), and 16 of recurse().
	equal "$(remarks '[0-9]* calls are unwound to') $(remarks unexpected)" '28 0'
	is_exact filtered
}

test_calls_that_a_longjmp_leaves_are_marked_as_unwound() {
	exits 0 ipt calls "$captures/jumps-plain"
	equal "$(grep -Ec '^ *![0-9.]+ .?s +dive$' out)" "$(calls_of dive)"
	equal "$(grep -Ec '^ *[0-9.]+ .?s +come_back$' out)" 12
	exits 0 ipt export --format perfetto -o timeline "$captures/jumps-plain"
	equal "$(jq -c '[.traceEvents[] | select(.name == "dive" or .name == "come_back") |
		[.name, .args.unwound]] | unique' timeline)" '[["come_back",null],["dive",true]]'
}

test_depth_is_right_in_the_cleanups_and_handlers_of_exceptions() {
	is_exact_when_built_each_way exceptions
	equal "$(remarks unexpected)" 0
	contains <(nm "$programs/exceptions-fast") .cold
}

test_depth_is_right_with_the_unwinders_of_llvm_and_libunwind() {
	is_exact exceptions-llvm
	contains out unw_resume
	is_exact exceptions-libunwind
	contains out _ULx86_64_step
}

test_depth_is_right_after_the_longjmp_of_a_compiler_of_musl_and_of_a_sanitizer() {
	is_exact builtin-fast
	is_exact signals-musl
	contains out __sigsetjmp_tail
	is_exact jumps-asan
	contains out __asan_handle_no_return
	equal "$(remarks 'switch to stack')" 0
}

test_basic_block_sections_belong_to_their_function() {
	is_exact jumps-sections
	is_exact exceptions-sections
	contains <(nm "$programs/exceptions-sections") .__part.
}

test_depth_is_right_through_rust_panics() {
	is_exact panics-0
	is_exact panics-2
}

test_depth_is_right_in_and_after_signal_handlers() {
	is_exact_when_built_each_way signals
	equal "$(remarks unexpected)" 0
}

test_depth_is_right_through_the_kernel_and_its_retpolines() {
	is_exact kernel
	equal "$(remarks unexpected) $(grep -c '_thunk' out)" '0 0'
}

test_each_fibre_goes_on_at_its_own_depth() {
	is_exact_when_built_each_way ucontext
	equal "$(remarks 'switch to stack') $(remarks unexpected)" '29 0'
	is_exact_when_built_each_way return
	is_exact_when_built_each_way jump
}

test_fibres_of_one_thread_are_known_only_if_it_is_read_from_its_creation() {
	local tid

	is_exact on-thread
	tid=$(awk '/^\[thread/ { tid = $2 } $1 == "run_fibres" { print tid }' out)
	is_exact on-thread --tid "$tid"
	exits 0 ipt calls --tid "$tid" --last 200 "$captures/on-thread"
	grep -Eq '^ *\?[0-9.]+ .?s +yield$' out || fail "no call of yield is unsure"
}

test_fibres_of_boost_have_known_depths_until_they_are_destroyed() {
	judge boost-context
	# Each of the three has one cleanup, on a stack that the trace does not name.
	equal "$verdict, $(remarks unexpected) unexpected" '0 wrong, 3 unknown, 0 unexpected'
}

test_each_fibre_has_a_track_of_its_own_in_the_timeline() {
	exits 0 ipt export --format perfetto -o timeline "$captures/ucontext-plain"
	equal "$(jq -c '[.traceEvents[] | select(.name == "yield")] | group_by(.tid) | map(length)' \
		timeline)" '[1,9,9,9]'
}

test_tail_calls_nest_and_cold_parts_do_not() {
	is_exact_when_built_each_way tails
	contains <(nm "$programs/tails-fast") has_cold_part.cold
	equal "$(grep -c '\.cold' out)" 0
}

test_lazily_bound_function_is_called_by_its_stub() {
	exits 0 ipt calls --no-durations "$captures/tails-plain"
	equal "$(awk '{ depth = match($0, /[^ ]/); names[depth] = $1 }
		$1 == "getppid" { print names[depth - 2] }' out | uniq -c | xargs)" '3 getppid@plt'
}

test_wait_of_a_join_is_not_blamed_on_the_resolver() {
	# The threads sleep for 300 and 400 ms.
	exits 0 ipt calls --slowest 1000 "$captures/join"
	awk '$2 == "s" || ($2 == "ms" && $1 > 200) { print $3 }' out >long
	equal "$(grep -Ec '_dl_runtime_resolve|@plt' long)" 0
	[ "$(wc -l <long)" -ge 2 ] || fail "the two sleeps are not among the long waits"
	exits 0 ipt calls --no-durations "$captures/join"
	equal "$(awk '{ depth = match($0, /[^ ]/); names[depth] = $1 }
		$1 ~ /pthread_join$/ { print names[depth - 2] }' out | xargs)" \
		'pthread_join@plt pthread_join@plt'
}

test_programs_without_symbols_have_right_depths_or_say_that_they_do_not() {
	local name way

	for way in plain fast static; do
		for name in jumps signals exceptions ucontext:fibres return:fibres jump:fibres; do
			objcopy --strip-all --keep-symbol probe "$programs/${name#*:}-$way" stripped
			judge "${name%:*}-$way" --elf stripped
			equal "$(calls_of main)" 0
			# Only a static program lacks the names of the C library and the unwinder.
			[[ $verdict == '0 wrong, 0 unknown' ||
				($verdict == '0 wrong, '* && $way == static) ]] ||
				fail "$name-$way: $verdict"
		done
	done
}

# These programs leave their calls from a function that makes none, as a tail call could too.
test_stripped_programs_keep_their_depths_through_bare_jumps() {
	local name

	for name in builtin-fast exceptions-llvm exceptions-libunwind; do
		objcopy --strip-all --keep-symbol probe "$programs/$name" stripped
		is_exact "$name" --elf stripped
		equal "$(calls_of main)" 0
	done
}

# survives_cuts NAME [ELF]
survives_cuts() {
	local every=7 depths ends

	[ -z "${IPT_SOAK-}" ] || every=1
	exits 0 "$IPT_TOP/build/tests/cut-calls" "$every" "$captures/$1" "${@:2}"
	[[ $(<out) == '0 cuts differ'* ]] || fail "$*: $(<out)"
	read -r _ _ _ _ depths _ _ ends _ <out
	((depths > 100 && ends > 100)) || fail "$*: $(<out)"
}

test_calls_in_a_part_of_a_trace_are_those_of_the_whole_or_are_marked() {
	local name

	for name in {jumps,tails,signals,exceptions,ucontext,return,jump}-{plain,fast,static} \
		builtin-fast exceptions-{llvm,libunwind} panics-2 boost-context kernel filtered; do
		survives_cuts "$name"
	done
	for name in jumps signals exceptions ucontext:fibres return:fibres jump:fibres; do
		objcopy --strip-all --keep-symbol probe "$programs/${name#*:}-fast" stripped
		survives_cuts "${name%:*}-fast" stripped
	done
}

test_goroutines_keep_their_depths_on_one_thread_and_on_several() {
	local name wrong unknown count

	for name in go-1 go-4 go-4-{b..e}; do
		exits 0 ipt calls --no-durations "$captures/$name"
		contains out runtime.asyncPreempt
		contains out runtime.newstack
		contains out runtime.recovery
		equal "$(remarks unexpected)" 0
		awk '/^\[thread/ { tid = $2 }
			/^\[depth unknown/ { is_unknown[tid] = 1 }
			/^\[depth known/ { is_unknown[tid] = 0 }
			$1 !~ /^main\.at[0-9]$/ { next }
			{ count++ }
			is_unknown[tid] { unknown++; next }
			$1 != "main.at" (match($0, /[^ ]/) - 1) / 2 { wrong++ }
			END { print wrong + 0, unknown + 0, count }' out >counts
		read -r wrong unknown count <counts
		equal "$name $wrong $count" "$name 0 $(<"$captures/$name.truth")"
		# A preemption just after a switch can leave two goroutines that fit.
		[[ $name == go-4-* ]] || ((unknown < count / 2)) || fail "$name: $unknown of $count depths are unknown"
		[ "$name" = go-1 ] || echo $((100 * unknown / count)) >>percentages
	done
	# In the median recording on several threads, nearly all depths must be known.
	(($(sort -n percentages | sed -n 3p) < 10)) || fail "these percentages are unknown: $(xargs <percentages)"
}

test_stripped_go_program_has_the_depths_of_the_one_with_symbols() {
	exits 0 ipt calls --no-durations "$captures/go-1"
	grep -E '^ *main\.at[0-9]$|^\[depth' out | sed 's/ from .*//' >named
	contains named main.at
	objcopy --strip-all "$programs/goroutines" stripped
	exits 0 ipt calls --no-durations --elf stripped "$captures/go-1"
	equal "$(grep -c '\.abi0' out)" 0
	grep -E '^ *main\.at[0-9]$|^\[depth' out | sed 's/ from .*//' | diff named -
}

test_signals_and_longjmps_are_followed_300000_calls_deep() {
	is_exact deep
	equal "$(calls_of dive) $(calls_of on_signal)" '300001 500'
}

# Gives the calls in the file out as "DEPTH:NAME", and remarks as they are.
tree() {
	awk '/^\[/ { print; next } { print (match($0, /[^ ]/) - 1) / 2 ":" $1 }' out | xargs
}

test_abort_of_a_transaction_drops_its_calls() {
	assemble program <<-'EOF'
		function _start; call locked; finish: syscall; end _start
		function locked
			call before
		begins:	xbegin fallback
			call outer
			xend
			ret
		fallback: call after
			ret
		end locked
		function outer; call inner; ret; end outer
		function inner; nop; aborts: nop; ret; end inner
		function before; ret; end before
		function after; ret; end after
	EOF
	raw_trace program pge:_start tnt:T tsx:begin fup:begins tsx:abort fup:aborts tip:fallback \
		tnt:T tip:finish pgd >trace
	exits 0 ipt calls --elf program trace
	[[ $(tree) == '0:_start 1:locked 2:before 2:outer 3:inner ['*abort*'] 2:after' ]] || fail "$(tree)"
}

test_labels_inside_a_function_are_no_calls() {
	assemble program <<-'EOF'
		function _start; call locked; call jumper; syscall; end _start
		function locked
			nop
		begins:	xbegin fallback
		inside:	call leaf
		ends:	xend
			ret
		fallback: jmp begins
		end locked
		function jumper; jz looper; ret; end jumper
		function looper; nop; again: call leaf; jz again; done: call leaf; ret; end looper
		function leaf; ret; end leaf
	EOF
	raw_trace program pge:_start tsx:begin fup:begins tsx:abort fup:inside tip:fallback \
		tsx:begin fup:begins tnt:T tsx:commit fup:ends tnt:TTTNTT pgd >trace
	exits 0 ipt calls --elf program trace
	equal "$(tree)" \
		'0:_start 1:locked [transaction aborts] 2:leaf 1:jumper 2:looper 3:leaf 3:leaf'
}

test_head_of_the_plt_that_mold_names_adds_no_depth() {
	assemble program <<-'EOF'
		function _start; call stub; syscall; end _start
		function stub; jmp _PROCEDURE_LINKAGE_TABLE_; end stub
		function _PROCEDURE_LINKAGE_TABLE_; jmp *%rax; end _PROCEDURE_LINKAGE_TABLE_
		function bound; ret; end bound
	EOF
	raw_trace program pge:_start tip:bound tnt:T pgd >trace
	exits 0 ipt calls --elf program trace
	equal "$(tree)" '0:_start 1:stub 2:bound'
}

test_recursion_that_writes_no_trace_has_no_known_depth_and_its_crash_says_so() {
	assemble program <<-'EOF'
		function _start; call dive; end _start
		function dive; stores: push %rax; calls: call dive; end dive
	EOF
	raw_trace program pge:_start fup:calls pgd pge:calls fup:stores pgd >trace
	exits 0 ipt calls --elf program trace
	[[ $(tree) == '0:_start 1:dive [depth unknown from dive+0x1: '*'] 2:dive' ]] || fail "$(tree)"
	exits 0 ipt crash --elf program trace
	contains out 'It was in an endless recursion.'
}

test_function_that_loads_the_stack_pointer_and_returns_may_resume_an_unseen_fibre() {
	assemble program <<-'EOF'
		function _start; nop; middle: call framed; call aligned; call transfer; call leaf; syscall; end _start
		function framed; mov %rsp, %rbp; mov %rbp, %rsp; ret; end framed
		function aligned; mov %rsp, %r11; laps: jnz laps; mov %r11, %rsp; ret; end aligned
		function transfer; mov %rsp, (%rdi); mov (%rsi), %rsp; pop %rbx; ret; end transfer
		function leaf; ret; end leaf
	EOF
	raw_trace program pge:middle tnt:TNTTT pgd >trace
	exits 0 ipt calls --elf program trace
	[[ $(tree) == '0:framed 0:aligned 0:transfer [depth unknown'*'] 0:leaf' ]] || fail "$(tree)"
}

# Go's functions have global symbols such as main.cold.
test_only_a_local_symbol_is_a_piece_of_another_function() {
	assemble program <<-'EOF'
		.globl main.eh
		function _start; call main; syscall; end _start
		function main; jmp main.cold; end main
		function main.cold; jmp main.eh; end main.cold
		function main.eh; ret; end main.eh
	EOF
	raw_trace program pge:_start tnt:T pgd >trace
	exits 0 ipt calls --elf program trace
	equal "$(tree)" '0:_start 1:main 2:main.eh'
}

test_return_that_no_call_expects_is_shown_as_that() {
	assemble program <<-'EOF'
		function _start; call victim; syscall; end _start
		function victim; ret; end victim
		function other; nop; call helper; syscall; end other
		function helper; ret; end helper
	EOF
	raw_trace program pge:_start tip:other+1 tnt:T pgd >trace
	exits 0 ipt calls --elf program trace
	contains out '[unexpected return to other+0x1]'
	[[ $(tree) == *'[depth unknown from other+0x1: '*'] 0:helper' ]] || fail "$(tree)"
}
