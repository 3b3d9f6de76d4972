# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The names and source lines that ipt gives, against those of binutils.

# shellcheck source=tests/host/raw.sh
. "$IPT_TOP/tests/host/raw.sh"
unset DEBUGINFOD_URLS

# visit ELF [FUNCTIONS]: makes ./trace, in which each instruction that is no branch runs on its own,
# in the functions that match this pattern. Their addresses go to ./addresses, and the names that
# objdump has for their functions to ./symbols.
visit() {
	local words

	objdump -d --no-show-raw-insn "$1" | awk -v pattern="${2-.}" '
		/^[0-9a-f]+ <.*>:$/ { name = substr($0, length($1) + 3); sub(/>:$/, "", name) }
		/^ *[0-9a-f]+:\t/ {
			sub(/:$/, "", $1)
			if (plain) {
				print "pge:0x" address, "fup:0x" $1, "pgd"
				print address >"addresses"
				print name >"symbols"
			}
			address = $1
			plain = name ~ pattern && $2 ~ /^(push|pop|mov|lea|add|sub|xor|imul)/
			next
		}
		{ plain = 0 }' >packets
	read -rd '' -a words <packets || true
	[ "${#words[@]}" -gt 0 ] || fail "$1 has nothing to visit"
	raw_trace "$1" "${words[@]}" >trace
}

# names ELF: the function, or else the file, that ipt gives each instruction of ./trace.
names() {
	exits 0 ipt decode --elf "$1" trace
	grep '^0' out | cut -c19- | sed 's/+0x[0-9a-f]*$//'
}

# lines ELF: the same for source lines.
lines() {
	exits 0 ipt decode --lines --elf "$1" trace
	grep '^0' out | cut -c19- | awk -F '  ' '{ print (NF > 1 ? $NF : "unknown") }'
}

addr2line_lines() {
	addr2line -e "$1" <addresses | sed -E 's/ \(discriminator .*//; s/.*:[0?]$/unknown/'
}

# knows_all ELF [FULL]: ELF has the names and lines that binutils find in FULL, or in ./full.
knows_all() {
	equal "$(names "$1")" "$(cat symbols)"
	equal "$(lines "$1")" "$(addr2line_lines "${2-full}")"
	contains out 'source/first.c:3'
}

knows_nothing() {
	equal "$(names "$1" | sort -u)" "${1##*/}"
	equal "$(lines "$1" | sort -u)" unknown
}

# compile COMPILER [OPTION]...: makes ./full from two files in another folder, and visits it.
compile() {
	mkdir -p source
	cat >source/first.c <<-'END'
		volatile int total;
		static __attribute__((noinline)) void hidden(int n) {
			total += n * total;
		}
		void shown(int n) {
			hidden(n + total);
			total = 7;
		}
	END
	cat >source/second.c <<-'END'
		void shown(int n);
		void _start(void) {
			for (int n = 0; ; n++)
				shown(n);
		}
	END
	"$1" -g -O1 -static -nostdlib "${@:2}" -o full source/first.c source/second.c
	visit full
}

# split LINK: makes ./program of ./full, with its debugging information in the file LINK.
split() {
	objcopy --only-keep-debug full "$1"
	objcopy --strip-all --add-gnu-debuglink="$1" full program
}

test_lines_are_those_of_addr2line_for_each_compiler_and_dwarf_version() {
	local compiler option

	for compiler in gcc clang; do
		for option in -gdwarf-4 -gdwarf-5 -ffunction-sections; do
			echo "$compiler $option"
			compile "$compiler" "$option"
			knows_all full
		done
	done
}

test_lines_of_a_function_that_the_linker_dropped_are_not_given_to_other_code() {
	local compiler option

	# Each function is on one line. The linker moves dropped() to 0, from where it would reach
	# over covered(), and not up to clear().
	cat >main.c <<-'END'
		volatile int total;
		void covered(void) { total *= 3; total *= 5; total *= 7; total *= 9; }
		void padding(void) { asm(".skip 0x8000, 0x90"); }
		void clear(void) { total *= 3; total *= 5; }
		void _start(void) { covered(); padding(); clear(); }
	END
	printf 'void dropped(void) {\n%s\n}\n' "$(seq -f 'total += %g;' 800)" >>main.c
	for compiler in gcc clang; do
		for option in -gdwarf-4 -gdwarf-5; do
			echo "$compiler $option"
			"$compiler" "$option" -static -nostdlib -ffunction-sections -o program \
				-Wl,--gc-sections,-Ttext-segment=0x1000 main.c
			visit program '^covered$'
			lines program >found
			equal "$(grep -vx -e unknown -e "$PWD/main.c:2" found)" ''
			visit program '^clear$'
			equal "$(lines program | sort -u)" "$PWD/main.c:4"
		done
	done
}

test_compressed_debug_sections_are_read() {
	local kind

	compile gcc
	for kind in zlib-gabi zlib-gnu; do
		objcopy --compress-debug-sections="$kind" full program
		readelf -SW program >sections
		grep -Eq '\.zdebug_info|\.debug_info .* C ' sections
		knows_all program
		objcopy --only-keep-debug --compress-debug-sections="$kind" full program.debug
		objcopy --strip-all full program
		knows_all program
		rm program.debug
	done
}

test_debuglink_is_followed_beside_the_file_and_into_its_debug_folder() {
	local id

	for id in sha1 none; do
		compile gcc -Wl,--build-id="$id"
		split symbols.dbg
		knows_all program
		mkdir .debug elsewhere
		mv symbols.dbg .debug
		knows_all program
		ln -s ../program elsewhere/symlink
		knows_all elsewhere/symlink
		rm -r .debug elsewhere
		knows_nothing program
	done
}

test_debuglink_with_the_name_of_the_file_itself_leads_into_the_debug_folder() {
	compile gcc
	mkdir .debug
	split .debug/program
	knows_all program
}

test_stale_debug_file_gives_no_names_and_does_not_hide_the_right_one() {
	local id

	for id in sha1 none; do
		compile gcc -Wl,--build-id="$id" -Dhidden=renamed
		objcopy --only-keep-debug full stale
		compile gcc -Wl,--build-id="$id"
		mkdir .debug
		split .debug/symbols.dbg
		cp stale symbols.dbg
		cp stale program.debug
		knows_all program
		rm -r .debug
		knows_nothing program
		objcopy --remove-section .gnu_debuglink program
		knows_nothing program
	done
}

test_debug_file_that_is_cut_short_or_no_elf_file_gives_no_wrong_names() {
	local size

	compile gcc
	split whole
	for size in 0 40 700 $(($(wc -c <whole) - 200)); do
		head -c "$size" whole >program.debug
		objcopy --strip-all full program
		knows_nothing program
	done
	rm program.debug
	mkfifo program.debug
	knows_nothing program
}

test_debug_file_adds_to_a_partial_symbol_table() {
	compile gcc
	split symbols.dbg
	objcopy --strip-all --keep-symbol shown --add-gnu-debuglink=symbols.dbg full program
	knows_all program
}

test_minidebuginfo_gives_names() {
	compile gcc
	objcopy --only-keep-debug full mini
	objcopy --strip-debug mini
	xz mini
	objcopy --strip-all --add-section .gnu_debugdata=mini.xz full program
	equal "$(names program)" "$(cat symbols)"
}

test_debuginfod_is_asked_only_if_the_user_names_a_server() {
	local id

	compile gcc
	id=$(readelf -n full | awk '/Build ID/ { print $3 }')
	mkdir -p "server/buildid/$id"
	objcopy --only-keep-debug full "server/buildid/$id/debuginfo"
	objcopy --strip-all full program
	export DEBUGINFOD_CACHE_PATH=$PWD/cache
	knows_nothing program
	LD_DEBUG=files ipt decode --lines --elf program trace >out 2>loaded
	equal "$(grep -c libdebuginfod loaded)" 0
	export DEBUGINFOD_URLS=file://$PWD/server
	exits 0 ipt decode --count --elf program trace
	[ ! -e cache ]
	knows_all program
}

test_cxx_names_are_those_of_cxxfilt() {
	g++ -std=c++17 -static -nostdlib -fno-exceptions -x c++ -o program - <<-'END'
		namespace shop {
		template <class T, int N> struct Basket {
			Basket() {}
			T total(const T &, T (*)[N]) const { return {}; }
			bool operator<(Basket &&) { return true; }
			operator long() { return N; }
		};
		namespace { [[gnu::abi_tag("v2")]] int local(...) { return 1; } }
		}
		template <class... T> void each(T...) {}
		extern "C" void _Zebra() {}
		extern "C" void _Run() {}
		extern "C" void i() {}
		extern "C" void _start() {
			shop::Basket<unsigned char, 3> basket;
			basket.total(basket < shop::Basket<unsigned char, 3>(), nullptr);
			each(long(basket), shop::local(), [](auto n) { return n; }(1.0));
		}
	END
	visit program
	equal "$(names program)" "$(c++filt --no-verbose <symbols)"
	contains out 'shop::Basket<unsigned char, 3>::operator long()'
}

test_rust_names_of_both_schemes_are_demangled() {
	local symbol name

	# shellcheck disable=SC2016
	while read -r symbol name; do
		printf 'function f\npush %%rax\nret\nend f\n' | assemble program -e f
		objcopy --redefine-sym "f=$symbol" program
		visit program
		equal "$(names program)" "$name"
	done <<-'END'
		_ZN4farm13Barn$LT$T$GT$4feed17h0a1b2c3d4e5f6789E farm::Barn<T>::feed
		_ZN4farm4main28_$u7b$$u7b$closure$u7d$$u7d$17h0a1b2c3d4e5f6789E farm::main::{{closure}}
		_ZN4farm4milk17h0a1b2c3d4e5f6789E.llvm.1234 farm::milk
		_RNvNtCs1a2b3c_4farm5field6plough farm::field::plough
		_RINvCs1a2b3c_4farm5counthE farm::count::<u8>
		_RNvNtCs1a2b3c_4farm5field99cut _RNvNtCs1a2b3c_4farm5field99cut
	END
}

test_go_names_come_out_even_when_the_program_is_stripped() {
	cat >main.go <<-'END'
		package main

		type counter struct{ n int }

		//go:noinline
		func (c *counter) add(n int) { c.n += n }

		func main() {
			c := counter{}
			defer func() { c.add(2) }()
			c.add(1)
		}
	END
	export GOCACHE=$PWD/cache GOPATH=$PWD/go GOPROXY=off CGO_ENABLED=0
	go build -o full main.go
	go build -ldflags=-s -o program main.go
	equal "$(readelf -SW program | grep -c '\.symtab')" 0
	visit full '^main\.'
	contains symbols 'main.(*counter).add'
	equal "$(names full)" "$(cat symbols)"
	equal "$(names program)" "$(cat symbols)"
	lines full >found
	contains found "$PWD/main.go:6"
}

test_plt_stubs_have_the_names_that_objdump_gives_them() {
	local options words

	echo 'void _ZN3lib4workEi(void) {} void plain(void) {} void taken(void) {}' >library.c
	echo 'void _ZN3lib4workEi(void), plain(void), taken(void); void *volatile kept;
		void _start(void) { _ZN3lib4workEi(); plain(); kept = taken; taken(); }' >main.c
	for options in '-m64 -fpie' '-m64 -fpie -Wl,-z,now' '-m64 -fpie -Wl,-z,ibtplt' \
		'-m32 -fno-pie -no-pie' '-m32 -fpie'; do
		echo "$options"
		gcc "${options%% *}" -nostdlib -shared -fPIC -o library.so library.c
		# shellcheck disable=SC2086
		gcc $options -nostdlib -Wl,-Ttext-segment=0x400000 -o program main.c ./library.so
		objdump -d program | sed -En 's/^([0-9a-f]+) <([^-]*@plt)>:$/\1 \2/p' >stubs
		equal "$(wc -l <stubs)" 3
		mapfile -t words < <(awk '{ print "pge:0x" $1; print "pgd" }' stubs)
		raw_trace program "mode:${options:2:2}" "${words[@]}" >trace
		equal "$(names program | uniq)" "$(cut -d ' ' -f 2 stubs | c++filt)"
	done
}

test_best_alias_is_shown_and_a_name_ends_where_its_code_does() {
	assemble program <<-'END'
		.globl __read, read, read_at_length, _start
		a:
		function b
		function __read
		function read_at_length
		function read
			push %rax
			ret
		end b; end __read; end read_at_length; end read
			push %rax
			ret
		_start:	push %rax
			ret
		.section .other, "ax"
			push %rax
			ret
	END
	visit program
	equal "$(names program | tr '\n' ' ')" 'read program _start program '
}

test_symbol_without_a_size_does_not_name_the_stripped_functions_after_it() {
	assemble full <<-'END'
		.globl described
		_start:	push %rax
			ret
		hidden:	.cfi_startproc
			push %rax
			ret
			.cfi_endproc
		described: .cfi_startproc
			push %rax
			ret
			.cfi_endproc
		also_hidden: push %rax
			ret
	END
	visit full
	equal "$(names full | xargs)" '_start hidden described also_hidden'
	strip --discard-all -o program full
	equal "$(names program | xargs)" '_start program described program'
}

test_symbol_without_a_size_does_not_name_stripped_code_in_a_file_with_local_symbols() {
	assemble full <<-'END'
		_start:	.cfi_startproc
			push %rax
			ret
			.cfi_endproc
		hidden:	.cfi_startproc
			push %rax
			ret
			.cfi_endproc
		helper:	push %rax
			ret
	END
	visit full
	strip --strip-symbol=hidden -o program full
	equal "$(names program | xargs)" '_start program helper'
}

test_symbol_without_a_size_names_nothing_beyond_the_next_unwind_entry() {
	assemble program <<-'END'
		_start:	push %rax
			.cfi_startproc
			push %rax
			.cfi_endproc
			.cfi_startproc
			push %rax
			ret
			.cfi_endproc
		helper:	push %rax
			ret
	END
	visit program
	equal "$(names program | xargs)" '_start program program helper'
}

test_function_keeps_its_name_after_a_label_or_another_function_inside_it() {
	assemble program <<-'END'
		function _start
			ret
		label:	push %rax
			ret
		function inner
			push %rax
			ret
		end inner
			push %rax
			ret
		end _start
			push %rax
			ret
		alone:	push %rax
			ret
	END
	visit program
	equal "$(names program | xargs)" '_start inner _start program alone'
}

# run_through ELF RETURNS: makes ./trace, which goes from _start to the first system call. The only
# branches that it needs packets for are so many returns.
run_through() {
	raw_trace "$1" pge:_start "tnt:$(head -c "$2" /dev/zero | tr '\0' T)" pgd >trace
}

test_bolt_tells_a_program_from_a_library_by_its_headers_and_not_by_its_name() {
	local kind code='.globl _start; _start: call leaf; syscall; leaf: ret'

	for kind in -static-pie -pie '-static -Wl,-Ttext-segment=0' -shared; do
		# shellcheck disable=SC2086 # The words are to be split.
		gcc $kind -nostdlib -x assembler -o my.solver - <<<"$code"
		raw_trace my.solver pge:_start+0x400000 tnt:T pgd >trace
		[ "$kind" != -shared ] || break
		exits 0 ipt export --format bolt -o - --elf my.solver:0x400000 trace
		contains out "B $(address_of my.solver _start leaf) 1 0"
	done
	mv my.solver addon.node
	exits 1 ipt export --format bolt -o - --elf addon.node:0x400000 trace
	contains err 'addon.node has run'
	contains err 'no code of a program has run'
}

# In write_twins and the programs that use it, NOPS(N) makes a function's N instructions.
nops='#define NOPS(n) __asm__ volatile(".rept " #n "; nop; .endr")'

# write_twins: two C files that each have a helper() and an init() of their own, in the same line
# and column of files with the same name. Both also inline common(), by different paths.
write_twins() {
	mkdir -p a b
	printf '%s\n' "$nops" '#define INLINE static inline __attribute__((always_inline))' \
		'INLINE void common(void) { NOPS(100); }' >common.h
	cat >a/part.c <<-'END'
		#include "../common.h"
		INLINE void helper(void) { NOPS(10); }
		static __attribute__((noinline)) void init(void) { NOPS(30); }
		void two(void);
		void _start(void) { helper(); common(); init(); two(); __asm__ volatile("syscall"); }
	END
	cat >b/part.c <<-'END'
		#include "../common.h"
		INLINE void helper(void) { NOPS(20); }
		static __attribute__((noinline)) void init(void) { NOPS(40); }
		void two(void) { helper(); common(); init(); init(); NOPS(1); }
	END
}

# build_twins COMPILER [OPTION]...: makes ./program of those, and its trace.
build_twins() {
	write_twins
	"$@" -O1 -c -o a/part.o a/part.c
	(cd b && "$@" -O1 -c part.c)
	"$@" -O1 -static -nostdlib -o program a/part.o b/part.o
	run_through program 4
}

# inlined_rows [ELF]: the instructions and the name of each inlined function in the report's table.
inlined_rows() {
	exits 0 timeout 60 ipt report --inline --elf "${1-program}" trace
	sed -En 's/^[#. ]* - +([0-9]+) +/\1 /p' out | sort -n
}

test_shared_file_of_dwz_is_found_by_its_path_and_only_with_its_build_id() {
	# dwz moves only strings unless there are enough types to share.
	local link whole types=(-g -include stdio.h -fno-eliminate-unused-debug-types)

	for link in ../shared.dwz "$PWD/shared.dwz"; do
		echo "$link"
		mkdir -p bin
		build_twins gcc "${types[@]}" -Dcommon=renamed
		cp program other
		dwz -m stale.dwz program other
		build_twins gcc "${types[@]}"
		whole=$(inlined_rows)
		contains out ' common [inlined]'
		cp program bin/program
		cp program other
		dwz -m shared.dwz -M "$link" bin/program other
		ln -sf bin/program symlink
		equal "$(inlined_rows bin/program)" "$whole"
		equal "$(inlined_rows symlink)" "$whole"
		objcopy --only-keep-debug bin/program bin/split.dbg
		objcopy --strip-debug --add-gnu-debuglink=bin/split.dbg bin/program bin/split
		equal "$(inlined_rows bin/split)" "$whole"
		mv stale.dwz shared.dwz
		equal "$(inlined_rows bin/program | grep -vF ' ?? [inlined]')" ''
		rm shared.dwz
		mkfifo shared.dwz
		equal "$(inlined_rows bin/program | grep -vF ' ?? [inlined]')" ''
		rm shared.dwz
	done
}

test_inlined_functions_of_one_name_are_apart_and_that_of_a_header_is_one() {
	local options

	for options in 'gcc -g' 'gcc -gdwarf-4' 'clang -g' 'gcc -g -gsplit-dwarf' 'clang -g -gsplit-dwarf'; do
		echo "$options"
		# shellcheck disable=SC2086 # The words are to be split.
		build_twins $options
		equal "$(inlined_rows)" "10 helper [inlined] ($PWD/a/part.c:2)
20 helper [inlined] ($PWD/b/part.c:2)
200 common [inlined]"
	done
	build_twins gcc -g "-fdebug-prefix-map=$PWD=."
	equal "$(inlined_rows | xargs)" \
		'10 helper [inlined] (a/part.c:2) 20 helper [inlined] (b/part.c:2) 200 common [inlined]'
	exits 0 ipt report --json --function helper --elf program trace
	equal "$(jq -c '[.functions[] | [.name, .slowest.duration_instructions, .median]] | sort' out)" \
		'[["helper [inlined]",10,null],["helper [inlined]",20,null]]'
}

test_inlined_lambdas_overloads_and_local_methods_are_apart() {
	local compiler

	cat >main.cc <<-END
		$nops
		#define INLINE __attribute__((always_inline))
		namespace {
		struct A { INLINE void run() { NOPS(1); } }; struct B { INLINE void run() { NOPS(2); } };
		template <int N> struct Box { INLINE static void get() { NOPS(3); if (N) NOPS(1); } };
		INLINE inline void put(int) { NOPS(5); } INLINE inline void put(long) { NOPS(6); }
		template <class F> INLINE inline void each(F f) { f(); NOPS(7); }
		}
		extern "C" void _start() {
			A().run(); B().run(); Box<0>::get(); Box<1>::get(); put(1); put(1L);
			each([]() INLINE { NOPS(8); });
			each([]() INLINE { NOPS(9); });
			__asm__ volatile("syscall");
		}
	END
	for compiler in clang++ g++; do
		"$compiler" -g -O1 -static -nostdlib -o program main.cc
		raw_trace program pge:_start pgd >trace
		inlined_rows >rows
		equal "$(cut -d ' ' -f 1 rows | xargs)" '1 2 3 4 5 6 7 7 8 9'
		equal "$(cut -d ' ' -f 2- rows | sort | uniq -d)" ''
		exits 0 ipt report --json --function B::run --elf program trace
		equal "$(jq -c '[.functions[].instructions]' out)" '[2]'
	done
	contains rows '2 (anonymous namespace)::B::run [inlined]'
	contains rows 'operator() [inlined] (main.cc:12)'
}

test_static_functions_of_one_name_have_labels_that_tell_them_apart() {
	local first second

	build_twins gcc -g
	exits 0 ipt report --json --elf program trace
	equal "$(jq -r '.functions[] | select(.name == "init") | "\(.calls) \(.label)"' out | sort)" \
		"1 init ($PWD/a/part.c:3)"$'\n'"2 init ($PWD/b/part.c:3)"
	exits 0 ipt report --function "init ($PWD/b/part.c:3)" --elf program trace
	equal "$(grep 'was called' out)" "init ($PWD/b/part.c:3) was called 2 times."
	exits 0 ipt export --format lcov -o - --elf program trace
	equal "$(grep -E '^SF:.*part|^FNDA:.*init' out | xargs)" \
		"SF:$PWD/a/part.c FNDA:1,init SF:$PWD/b/part.c FNDA:2,init"
	strip --strip-debug program
	read -r first second <<<"$(address_of program init | xargs)"
	exits 0 ipt report --elf program trace
	grep -E " 1 +31 +init \(program\+0x${first#40}\)$" out
	grep -E " 2 +82 +init \(program\+0x${second#40}\)$" out
}

# Makes ./program, whose _start calls through two pointers. Its files first.c and second.c each have
# a static init(), and ./inits has the addresses of those.
build_callbacks() {
	local name

	for name in first second; do
		printf '%s\n' "$nops" 'static void init(void) { NOPS(3); }' \
			"void (*$name)(void) = init;" >"$name.c"
	done
	echo 'extern void (*first)(void), (*second)(void);
		void _start(void) { first(); second(); __asm__ volatile("syscall"); }' >main.c
	gcc -g -O1 -static -nostdlib -o program first.c second.c main.c
	nm -n program | awk '$3 == "init" { print "0x" $1 }' | xargs >inits
}

test_folded_stacks_do_not_add_up_two_callees_of_one_name() {
	local first second

	build_callbacks
	read -r first second <inits
	raw_trace program pge:_start "tip:$first" tnt:T "tip:$second" tnt:T pgd >trace
	exits 0 ipt export --format folded -o - --elf program trace
	equal "$(grep -o ';init.*' out | sort | xargs)" ';init (first.c:2) 4 ;init (second.c:2) 4'
}

test_diff_tells_two_static_functions_of_one_name_apart() {
	local first second

	build_callbacks
	read -r first second <inits
	raw_trace program pge:_start "tip:$first" tnt:T "tip:$second" tnt:T pgd >a
	raw_trace program pge:_start "tip:$second" tnt:T "tip:$second" tnt:T pgd >b
	exits 1 ipt diff --elf program a b
	grep -E '^ +1 +0 +init \(first\.c:2, program\+0x' out
	grep -E '^ +1 +2 +init \(second\.c:2, program\+0x' out
}

test_diff_does_not_take_a_program_for_the_loader_by_a_part_of_its_name() {
	assemble ld-my.solver <<<'_start: jz done; nop; done: syscall'
	# Without a branch of other code, the C runtime would be compared too.
	assemble other -Wl,-Ttext-segment=0x600000 <<<'_start: jc done; nop; done: jmp *%rax'
	raw_trace ld-my.solver pge:0x601000 tnt:T tip:_start tnt:T pgd >a
	raw_trace ld-my.solver pge:0x601000 tnt:T tip:_start tnt:N pgd >b
	exits 1 ipt diff --elf ld-my.solver --elf other a b
	contains out "The branch is 'jz "
}

# A symbol's instructions are those between its "function" and its "end", each run 200 times.
test_report_gives_each_symbol_its_own_instructions_where_assembly_runs_on() {
	local options

	assemble program <<-'S'
		function _start; call first; jnz _start; syscall; end _start
		function first; nop; nop; nop; end first
		function second; nop; end second
		nop; nop; nop; nop; nop
		function third; nop; ret; end third
	S
	raw_trace program pge:_start "tnt:$(printf 'TT%.0s' {1..199})TN" pgd >trace
	for options in '' --inline; do
		exits 0 ipt report --json $options --elf program trace
		equal "$(jq -r '.functions | sort_by(.instructions)[] | "\(.name) \(.instructions)"' out | xargs)" \
			'second 200 third 400 _start 401 first 600 [unknown in program] 1000'
		equal "$(jq -c '[.functions[] | select(.name | IN("first", "second", "third")).calls]' out)" '[200,200,200]'
	done
	exits 0 ipt export --format folded -o - --elf program trace
	grep -x 'trace;_start;first 600' out
	grep -x 'trace;_start;first;second;third 400' out
}

test_function_that_nameless_code_reaches_by_a_conditional_branch_is_called() {
	assemble program <<-'S'
		function _start; call first; syscall; end _start
		function first; nop; end first
		nop; jz _start
		function second; nop; ret; end second
	S
	raw_trace program pge:_start tnt:NT pgd >trace
	exits 0 ipt report --json --elf program trace
	equal "$(jq -c '.functions[] | select(.name == "second") | [.calls, .instructions]' out)" '[1,2]'
}
