# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The syntax of filters and the names in them, against nm, readelf and c++filt.

built=$IPT_TOP/build/tests
shop=$built/bin/shop
unset DEBUGINFOD_URLS
umask 022

# resolved ELF SPEC [PID]
resolved() {
	"$built/filters/resolve" "$1" "${@:3}" <<<"$2"
}

# functions ELF: a line "FIRST-LAST SYMBOL" for each, in order, with offsets in the file.
functions() {
	local address size kind symbol bias

	bias=$(($(readelf -lW "$1" | awk '$1 == "LOAD" && / R E / { print $3 " - " $2 }')))
	nm -nS "$1" | while read -r address size kind symbol; do
		[[ $kind != [tTW] ]] || printf '%x-%x %s\n' \
			$((0x$address - bias)) $((0x$address - bias + 0x$size - 1)) "$symbol"
	done
}

# range_of ELF PATTERN: the range of each function whose symbol matches.
range_of() {
	functions "$1" | awk -v pattern="^($2)\$" '$2 ~ pattern { print $1 }'
}

# names_mean ELF: reads lines "SYMBOL|SPEC".
names_mean() {
	local symbol spec

	functions "$1" >known
	while IFS='|' read -r symbol spec; do
		equal "$spec: $(resolved "$1" "$spec")" "$spec: filter $(grep -m 1 " $symbol\$" known | cut -d' ' -f1) one"
	done
}

# refuses ELF SPEC TEXT...
refuses() {
	local text

	resolved "$1" "$2" >out
	for text in refused: "${@:3}"; do
		contains out "$text"
	done
}

test_every_name_that_binutils_print_is_taken() {
	local elf

	for elf in "$shop" "$built/filters/ledger"; do
		# Rust's own library has many functions, of which a sample with unique names will do.
		functions "$elf" >all
		cut -d' ' -f2 all | c++filt | paste all - | awk -F '\t' -v step="$([ "$elf" = "$shop" ] && echo 1 || echo 20)" '
			{ line[NR] = $1; name[NR] = $2; count[$2]++ }
			END {
				for (n = 1; n <= NR; n++)
					if (count[name[n]] == 1 && (n % step == 0 || name[n] ~ /ledger/))
						print line[n]
			}' >known
		cut -d' ' -f2 known >symbols
		awk '{ print "filter", $1, "one" }' known >expected
		"$built/filters/resolve" "$elf" <symbols | diff expected -
		c++filt <symbols | "$built/filters/resolve" "$elf" | diff expected -
	done
}

test_cxx_names_are_taken_as_people_type_them() {
	nm "$shop" >out
	contains out _ZN4shop5riskyEi.cold
	names_mean "$shop" <<-'CASES'
		_ZN4shop4Till4ringEi|shop::Till::ring
		_ZN4shop4Till4ringEi|FILTER  ::shop :: Till :: ring ( int )
		_ZN4shop4TillC1Ev|shop::Till::Till
		_ZN4shop4Till3addEil|shop::Till::add(int,long)
		_ZN4shop4Till3addEPKc|shop::Till::add(const char *)
		_ZNK4shop4Till5totalEv|shop::Till::total
		_ZNK4shop4Till5totalEv|shop::Till::total(void)
		_ZN4shop4Till4peekEv|shop::Till::peek()
		_ZNK4shop4Till4peekEv|shop::Till::peek()const
		_ZN4shop4TilldvEi|shop::Till::operator/
		_ZN4shop4TilldvEi|shop::Till::operator / (int)
		_ZN4shop4TilldVEi|shop::Till::operator/=
		_ZN4shop4TillcmEi|shop::Till::operator,
		_ZN4shop4TillltEi|shop::Till::operator<
		_ZN4shop4TilllsEi|shop::Till::operator <<
		_ZN4shop4TillclEj|shop::Till::operator()
		_ZN4shop4TillclEj|shop::Till::operator ()(unsigned  int)
		_ZN4shop4TillptEv|shop::Till::operator->
		_ZN4shop4TillcvbEv|shop::Till::operator bool
		_ZN4shop4Till4stop.*|shop::Till:: stop (const shop::Pair<int, shop::Pair<char,long>> &)
		_ZN4shop4Till5labelB2v2Ev|shop::Till::label()
		_ZN4shop7convertIlc.*|shop::convert<long, char>
		_ZN4shop7convertIic.*|shop::convert<int,char>(char)
		_ZN4shop4only.*|shop::only
		_ZN4shop5riskyEi|shop::risky
		_ZN12_GLOBAL__N_16hiddenEi|filter (anonymous namespace)::hidden
		_ZN12_GLOBAL__N_16hiddenEi|hidden(int)
		_ZZ4mainENKUliiE_clEii|main::{lambda(int, int)#1}::operator()
		Stop|Stop
		Stop|filter Stop #g
	CASES
}

test_rust_names_are_taken_without_hashes() {
	local ledger=$built/filters/ledger

	names_mean "$ledger" <<-'CASES'
		_.*4Book4post.*|ledger::Book::post
		_.*Audit.*5audit.*|<ledger::Book as ledger::Audit>::audit
		_.*Audit.*5audit.*|< ledger::Book  as ledger::Audit >::audit
		_.*Audit.*5audit.*|ledger::Book::audit
	CASES
	refuses "$ledger" ledger::keep 'several functions' 'ledger::keep#2'
	equal "$(resolved "$ledger" 'ledger::keep#2')" "filter $(range_of "$ledger" '_.*6ledger4keep.*' | tail -n 1) one"
}

test_overloads_and_unknown_names_are_refused_with_candidates() {
	refuses "$shop" shop::Till::add 'several functions' 'shop::Till::add(int, long)' 'shop::Till::add(char const*)'
	refuses "$shop" shop::Till::peek 'shop::Till::peek() const'
	refuses "$shop" shop::convert 'long shop::convert<long, char>(char)'
	refuses "$shop" 'shop::Till::ring(long)' 'no function' 'candidates: shop::Till::ring(int)'
	refuses "$shop" 'shop::Till::ring(int) const' 'no function'
	refuses "$shop" ring 'candidates: shop::Till::ring(int)'
	refuses "$shop" shop::Till 'no function'
	refuses "$shop" 'shop::Till::ring(int' 'no function'
	refuses "$shop" 'main Stop' 'join filters with commas'
	refuses "$shop" 'main#x' 'is no choice'
	refuses "$shop" 'main#2' 'no function' 'main#1'
	refuses "$shop" 'hidden#g' 'no function'
}

test_separators_inside_names_split_nothing() {
	local slash comma add

	slash=$(range_of "$shop" _ZN4shop4TilldvEi) comma=$(range_of "$shop" _ZN4shop4TillcmEi)
	add=$(range_of "$shop" _ZN4shop4Till3addEil)
	equal "$(resolved "$shop" 'shop::Till::operator,, shop::Till::add(int, long)@a b.so Stop shop::Till::operator/')" \
		"filter $comma one; filter $add one @a b.so; stop $slash one"
	equal "$(resolved "$shop" 'shop::Till::operator/ / shop::Till::operator,(int)')" "filter ${slash%-*}-${comma#*-}"
	equal "$(resolved "$shop" 'shop::Till::operator/(int)/1')" "filter ${slash%-*}-${slash%-*}"
}

test_syntax_of_perf_is_taken() {
	local twins=$built/bin/libtwins.so both global choice spec expected

	mapfile -t both < <(range_of "$twins" plugin_work)
	equal "$(resolved "$twins" 'filter plugin_work #1 / plugin_work #0x2 @ /a/b')" "filter ${both[0]%-*}-${both[1]#*-} @/a/b"
	equal "$(resolved "$twins" $'TraceStop\tplugin_work#2 / 0 START plugin_work #1,')" "stop ${both[1]} one; start ${both[0]} one"
	echo 'static __attribute__((used)) void twin(void) {}' >local.c
	echo 'int twin(int n) { return n + 1; }' >global.c
	cc -shared -o mixed.so local.c global.c
	global=$(range_of mixed.so twin | tail -n 1)
	for choice in '#0' ' #g' '#G'; do
		equal "$(resolved mixed.so "filter twin$choice @mixed.so")" "filter $global one @mixed.so"
	done
	while IFS='|' read -r spec expected; do
		resolved "$twins" "$spec" >out
		contains out "$expected"
	done <<-'CASES'
		filter 0x1000/0x20@f stop 4096 @ g|filter 1000-101f @f; stop 1000-1000 @g
		filter 0X1000 / 010|filter 1000-1007
		0x1000 - 0x1FFF|filter 1000-1fff
		filter * @ /opt/node@18/x| @/opt/node@18/x
		[Kernel]| @[kernel]
		lib.socket.so.1| @lib.socket.so.1
		filter 0000000000001130/8|is not an address
		filter 0x1000/0|needs a size
		filter 0x1000/plugin_work|is not a size
		filter 0x1000/4K|is not a size
		filter 0xffffffffffffffff/2|ends before it begins
		filter * / 8 @f|takes no size
		filter plugin_work /|malformed
		plugin_work@@|malformed
	CASES
}

test_ifunc_is_its_implementation_also_when_stripped() {
	local expected

	expected="filter $(range_of "$built/bin/libpick.so" chosen) one"
	cp "$built/bin/libpick.so" .
	equal "$(PICK=mark resolved libpick.so pick 2>&1)" "$expected"
	[ -e mark ]
	equal "$(resolved - pick 3<libpick.so)" "$expected"
	strip libpick.so
	equal "$(resolved libpick.so pick)" "$expected"
	chmod 777 .
	equal "$(resolved libpick.so pick)" "$expected"
}

# The program's exit status says which definition ran.
test_ifunc_of_a_program_is_resolved_without_running_it() {
	local flags symbol

	cat >program.cc <<-'C'
		extern "C" int creat(const char *, int);
		__attribute__((target("default"))) int tuned() { return 1; }
		__attribute__((target("sse4.2"))) int tuned() { return 0; }
		int started = creat("mark", 0600);
		int main() { return tuned(); }
	C
	for flags in -pie -no-pie; do
		cc "$flags" -o program program.cc
		./program && symbol='_Z5tunedv.sse4.2' || symbol=_Z5tunedv
		rm mark
		names_mean program <<<"$symbol|tuned"$'\n''_Z5tunedv|tuned#1'
		[ ! -e mark ]
	done
	cp "$shop" "$built/bin/libpick.so" .
	grep -qw avx2 /proc/cpuinfo && symbol=avx2 || symbol=default
	names_mean shop <<<"_ZN4shop6clonedEi.$symbol|shop::cloned"
	chmod o+w libpick.so
	refuses shop shop::cloned "'shop::cloned(int)' is an IFUNC" 'can replace'
}

test_ifunc_of_a_file_that_cannot_be_trusted_is_not_run() {
	export PICK=mark
	install -m 757 "$built/bin/libpick.so" .
	refuses libpick.so pick "'pick' is an IFUNC" 'can write' 'name the implementation'
	chmod 775 libpick.so
	refuses libpick.so pick 'can write'
	# shellcheck disable=SC2016 # The loader expands it.
	cc -shared -fPIC -o libuser.so "$IPT_TOP/tests/filters/pick.c" -Wl,--no-as-needed,-rpath,'$ORIGIN' -L. -lpick
	refuses libuser.so pick 'can replace' libpick.so
	chmod 755 libpick.so
	if chown 1234 libpick.so 2>/dev/null && [ "$UID" != 1234 ]; then
		refuses libpick.so pick 'another user owns'
	fi
	exec 3<libpick.so
	rm libpick.so
	refuses - pick 'deleted, replaced'
	cp libuser.so libpick.so
	refuses - pick 'deleted, replaced'
	# This makes e_machine EM_AARCH64.
	printf '\267' | dd of=libpick.so bs=1 seek=18 conv=notrunc status=none
	refuses libpick.so pick 'another machine'
	[ ! -e mark ]
}

test_ifunc_whose_choice_is_not_known_is_refused() {
	local libc

	libc=$(cc -print-file-name=libc.so.6)
	PICK=abort refuses "$built/bin/libpick.so" pick crashed
	[ -z "${IPT_SOAK-}" ] || PICK=hang refuses "$built/bin/libpick.so" pick 'no answer'
	cc -static -nostdlib -Wl,-e,pick,--unresolved-symbols=ignore-all -o static "$IPT_TOP/tests/filters/pick.c"
	refuses static pick 'is static'
	cp "$libc" .
	refuses libc.so.6 strlen 'another glibc'
	mkfifo ready
	GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2 bash -c 'echo >ready; read -r <ready' &
	read -r <ready
	resolved "$libc" strlen $! >out
	GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2 resolved "$libc" strlen $! >same
	echo >ready
	contains out GLIBC_TUNABLES
	contains same ' one'
}

test_versions_choose_among_functions() {
	cat >versions.c <<-'C'
		__asm__(".symver old, work@V_1; .symver new, work@@V_2");
		int old(void) { return 1; }
		int new(int n) { return n + 2; }
	C
	echo 'V_1 { }; V_2 { } V_1;' >versions.map
	cc -shared -fPIC -Wl,--version-script=versions.map -o libv.so versions.c
	names_mean libv.so <<-'CASES'
		new|work
		new|work@@V_2
		old|work#1
	CASES
	equal "$(resolved libv.so work@V_1@libv)" "filter $(range_of libv.so old) one @libv"
	equal "$(resolved libv.so 'filter work@@V_2 @ libv')" "filter $(range_of libv.so new) one @libv"
	refuses libv.so work@@V_3 'no function' work@V_1 work@V_2
}
