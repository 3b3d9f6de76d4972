# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# make deps, make install, the manual pages, the completion and the packages' contents. Nothing
# here writes outside the test's folder and build/.

# Package builders and service managers may set no HOME.
make_here() {
	env -u HOME -u XDG_CACHE_HOME make -s -C "$IPT_TOP" DESTDIR="$PWD/root" "$@"
}

commands() {
	ipt --help | sed -n 's/^  \([a-z]\+\) .*/\1/p'
}

# Each word of a command's help that it takes as an option, and those that the help abbreviates.
options_of() {
	local word

	for word in $(ipt "$1" --help | grep -oE '(^|[ [])(--[a-z][-a-z0-9.:]*[a-z]|-[a-zA-Z]\b)' |
		tr -d ' [' | sed 's/.*pevent.*/--pevent:time-zero --pevent:time-shift --pevent:time-mult/' |
		sort -u); do
		! takes "$1" "$word" || echo "$word"
	done
}

# takes COMMAND OPTION. The --help behind it keeps the command from running.
takes() {
	[[ $(ipt "$1" "$2" --help --help 2>&1) != *unknown*option* ]]
}

# completions LINE
completions() {
	# shellcheck source=packaging/completion.bash
	. "$IPT_TOP/packaging/completion.bash"
	COMP_LINE=$1 COMP_POINT=${#1} _ipt
	printf '%s\n' "${COMPREPLY[@]}" | sort -u
}

# exports_of LIBRARY: every symbol that it defines for others, apart from its version.
exports_of() {
	nm -D --defined-only "$IPT_TOP/build/lib$1.so" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort
}

page() {
	MANWIDTH=1000 LC_ALL=C man -l "$IPT_TOP/man/$1"
}

# bare_machine: an ordinary user's checkout with no build/, on a machine that lacks Zydis and Jansson.
# sudo and apt-get only note their arguments, in the file calls.
bare_machine() {
	local name

	mkdir -p checkout bin include/{elfutils,libiberty}
	for name in "$IPT_TOP"/*; do
		[ "${name##*/}" = build ] || ln -s "$name" checkout
	done
	touch calls include/{stdio,gelf,elfutils/libdw,libiberty/demangle,zlib,zstd,ini}.h
	for name in sudo apt-get; do
		printf '#!/bin/sh\necho "%s $*" >>%q\n' "$name" "$PWD/calls" >"bin/$name"
	done
	printf '#!/bin/sh\necho 1000\n' >bin/id
	printf '#!/bin/sh\nshift 3; printf "installed %%s\\n" "$@" | grep -v -e zydis -e jansson\n' >bin/dpkg-query
	chmod +x bin/*
	export PATH=$PWD/bin:$PATH XDG_CACHE_HOME=$PWD/cache CPPFLAGS="-nostdinc -I$PWD/include"
}

test_plain_make_names_what_is_missing_and_installs_nothing() {
	local target

	bare_machine
	for target in '' '-j4 tools' examples "install DESTDIR=$PWD/root"; do
		# shellcheck disable=SC2086 # These are several words.
		exits 2 make -s -C checkout $target
		contains err '<Zydis/Zydis.h> is missing'
		contains err "run 'make deps'"
		equal "$(grep -oE '[a-z0-9]+-dev' err | sort | xargs)" 'libjansson-dev libzydis-dev'
	done
	exits 2 make -s -C checkout CC=absent-cc
	contains err "the compiler 'absent-cc' is missing"
	exits 2 make -s -C checkout CFLAGS=-fno-such-flag
	grep -E 'does not work: .*-fno-such-flag' err
	equal "$(<calls)" ''
	# A library counts wherever it came from, and dpkg's opinion does not.
	mkdir include/Zydis
	touch include/{Zydis/Zydis,jansson}.h
	make -s -C checkout build/packages
	equal "$(<calls)" ''
}

test_make_without_dpkg_points_to_the_distributions_packages() {
	local name

	bare_machine
	rm bin/dpkg-query
	for name in make nproc find dirname cc; do
		ln -s "$(command -pv "$name")" bin
	done
	exits 2 env PATH="$PWD/bin" make -s -C checkout
	grep -E "install your distribution's packages for these of Debian's: .*libzydis-dev" err
	equal "$(<calls)" ''
}

test_make_deps_installs_what_is_missing_through_sudo() {
	bare_machine
	make -s -C checkout deps
	equal "$(sed -n 's/^sudo env .* apt-get install .*recommends //p' calls | xargs -n 1 | sort | xargs)" \
		'libjansson-dev libzydis-dev'
	printf '#!/bin/sh\nexit 1\n' >bin/sudo
	exits 2 make -s -C checkout deps
	grep -E 'as root, run: apt-get install .*libzydis-dev' err
}

test_program_builds_with_pkg_config_and_uninstall_leaves_nothing() {
	local places=(PREFIX=/opt/pt LIBDIR=/opt/pt/lib64) lib=$PWD/root/opt/pt/lib64 flags

	(umask 077 && make_here install "${places[@]}")
	equal "$(find root ! -perm -o=r -o -xtype l -o ! -type d ! -path 'root/opt/pt/*')" ''
	equal "$(grep -rlI -e '@[A-Z]*@' -e "$PWD" root || true)" ''
	cmp root/opt/pt/lib/udev/rules.d/60-ipt.rules "$IPT_TOP/udev/60-ipt.rules"
	export PKG_CONFIG_LIBDIR=$lib/pkgconfig PKG_CONFIG_SYSROOT_DIR=$PWD/root
	equal "$(root/opt/pt/bin/ipt --version)" "ipt $(pkg-config --modversion iptdev)"
	cat >sum.c <<-'C'
		#include <stdio.h>
		#include <iptdev.h>
		int main(void)
		{
			iptdev_coverage_close(NULL);
			printf("%x\n", iptdev_crc32c(0, "123456789", 9));
		}
	C
	eval "flags=($(pkg-config --cflags --libs iptdev))"
	cc -Wall -Werror -o shared sum.c "${flags[@]}"
	readelf -d shared >out
	contains out '[libiptdev.so.1]'
	equal "$(LD_LIBRARY_PATH=$lib ./shared)" e3069283
	rm "$lib/libiptdev.so"
	eval "flags=($(pkg-config --static --cflags --libs iptdev))"
	cc -o static sum.c "${flags[@]}"
	equal "$(./static)" e3069283
	make_here install "${places[@]}"
	touch "$lib/libother.so"
	make_here uninstall "${places[@]}"
	equal "$(find root ! -type d)" root/opt/pt/lib64/libother.so
}

test_relative_prefix_is_refused_before_anything_is_written() {
	exits 2 make_here install PREFIX=here
	contains err "PREFIX must be an absolute path, not 'here'"
	[ ! -e root ]
}

test_manual_has_every_function_under_its_name_and_no_warning() {
	local library function pages=root/usr/local/share/man

	make_here install
	for function in "$pages"/man{1/ipt.1,4/ipt.4,3/libiptdev.3,3/libiptflow.3,3/libiptfuzz.3}; do
		MANWIDTH=80 LC_ALL=C.UTF-8 exits 0 man --warnings=w -l "$function"
		equal "$(cat err)" ''
		contains out "$(ipt --version)"
	done
	for library in iptdev iptflow; do
		exports_of "$library" >functions
		contains functions "${library}_open"
		page "lib$library.3" | grep -E '^ +(const|int|void|struct|unsigned|[a-z0-9]+_t) .*\);$' >prototypes
		while read -r function; do
			contains prototypes "$function("
			cmp "$pages/man3/$function.3" "$pages/man3/lib$library.3"
		done <functions
		# A prototype that differs from the header's does not compile beside it.
		cc -fsyntax-only -I"$IPT_TOP/include" -I"$IPT_TOP/uapi" -include "$library.h" -x c prototypes
	done
}

# libiberty is linked in statically, and libiptflow has its own copy of libiptdev's insides.
test_each_library_exports_its_header_and_nothing_else() {
	local library

	for library in iptdev iptflow; do
		cc -I"$IPT_TOP/include" -I"$IPT_TOP/uapi" -fsyntax-only -aux-info declared \
			"$IPT_TOP/include/$library.h"
		equal "$(exports_of "$library")" "$(grep -oP "\b${library}_\w+(?= \()" declared | sort)"
	done
}

test_example_builds_with_pkg_config_of_iptflow_as_shared_static_and_cxx() {
	local lib=$PWD/root/usr/local/lib flags program

	make_here install
	export PKG_CONFIG_LIBDIR=$lib/pkgconfig PKG_CONFIG_SYSROOT_DIR=$PWD/root
	equal "$(ipt --version)" "ipt $(pkg-config --modversion iptflow)"
	eval "flags=($(pkg-config --cflags --libs iptflow))"
	cc -std=c11 -Wall -Wextra -Werror -o shared "$IPT_TOP/examples/calls.c" "${flags[@]}"
	c++ -Wall -Werror -o cxx -x c++ "$IPT_TOP/examples/calls.c" "${flags[@]}"
	readelf -d shared >out
	contains out '[libiptflow.so.1]'
	rm "$lib"/lib*.so
	eval "flags=($(pkg-config --static --cflags --libs iptflow))"
	# Every member of both archives goes in, so the flags must name all that any of them needs.
	cc -o static "$IPT_TOP/examples/calls.c" -Wl,--whole-archive "$lib"/libipt{flow,dev}.a \
		-Wl,--no-whole-archive "${flags[@]}"
	cc -o static "$IPT_TOP/examples/calls.c" "${flags[@]}"
	equal "$(readelf -d static | grep -c libipt)" 0
	for program in ./shared ./cxx ./static; do
		LD_LIBRARY_PATH=$lib exits 0 "$program" "$IPT_TOP/tests/captures/v1-indexed"
		equal "$(grep -c ' inner$' out)" 3
	done
}

test_harness_for_libfuzzer_builds_with_pkg_config_of_iptfuzz() {
	local flags

	make_here install
	export PKG_CONFIG_LIBDIR=$PWD/root/usr/local/lib/pkgconfig PKG_CONFIG_SYSROOT_DIR=$PWD/root
	eval "flags=($(pkg-config --libs iptfuzz))"
	clang -D_GNU_SOURCE -fsanitize=fuzzer -o fuzzer "$IPT_TOP"/tests/programs/fuzzed/{harness,lock}.c "${flags[@]}"
	exits 1 ./fuzzer -runs=1
	contains err 'ipt: name the libraries to cover'
}

test_manual_has_every_ioctl_mapping_and_parameter() {
	local name

	page ipt.4 >out
	sed -n 's/^#define \(IPT_\(IOC\|MAP\|MODE\)_[A-Z_]*\) .*/\1/p' "$IPT_TOP/uapi/ipt.h" | grep -v TYPE >names
	sed -n 's/^MODULE_PARM_DESC(\([a-z_]*\),.*/\1/p' "$IPT_TOP"/driver/*/*.c | grep . >>names
	while read -r name; do
		contains out "$name"
	done <names
}

test_manual_and_completion_have_every_option() {
	local command option

	page ipt.1 >manual
	equal "$(completions 'ipt ' | grep -v ^-)" "$(commands | sort)"
	for command in $(commands); do
		options_of "$command" | sort -u >options
		case $command in
		# A choice of CPU could cut a crash off, and a fuzzer's target runs on any.
		crash) contains options --brief ;;
		afl) contains options --entry ;;
		*) contains options -C ;;
		esac
		equal "$(completions "ipt $command -" | grep -vx -- --help)" "$(cat options)"
		sed -nE "/^   ipt $command\$/,/^(   ipt |[A-Z])/p" manual >section
		[[ $command == @(info|record|afl) ]] || sed -n '/^READING OPTIONS/,/^FILTERS/p' manual >>section
		while read -r option; do
			grep -qE -- "^ {7}(-.*, )?$option([ ,]|\$)" section ||
				fail "ipt(1) lacks $command's $option"
		done <options
	done
}

test_completion_knows_values_and_where_the_command_begins() {
	equal "$(completions 'ipt export --format p' | paste -sd' ')" 'perf perfetto'
	equal "$(completions 'ipt record -o -- --los')" --lossless
	equal "$(completions 'ipt record --ring 4M -- sha256su')" sha256sum
	equal "$(completions 'ipt record -- ls --los')" ''
	equal "$(completions 'ipt calls --elf ')" ''
	equal "$(COMP_WORDBREAKS=' :' completions 'ipt time --pevent:time-z')" time-zero
	completions 'ipt record -p ' | grep -x $$
}

test_packages_hold_what_make_install_does_and_the_modules_source() {
	local deb

	# The part packages runs make deb, which compiles everything again.
	"$IPT_TOP/packaging/deb" --prebuilt
	for deb in "$IPT_TOP"/build/*.deb; do
		equal "ipt $(dpkg-deb -f "$deb" Version)" "$(ipt --version)"
		dpkg-deb -c "$deb" >>listing
		dpkg-deb -f "$deb" Package Depends | paste -sd' ' >>fields
	done
	equal "$(cut -d' ' -f2 fields | LC_ALL=C sort | xargs)" \
		'ipt ipt-dkms libiptdev-dev libiptdev1 libiptflow-dev libiptflow1'
	equal "$(dpkg-deb -c "$IPT_TOP"/build/libiptdev-dev_*.deb | grep -o '[^/]*iptfuzz.*' | sort | xargs)" \
		'iptfuzz.pc libiptfuzz.3.gz libiptfuzz.a'
	equal "$(grep -v ' root/root ' listing || true)" ''
	grep '^Package: ipt Depends: .*libdw1' fields
	grep '^Package: libiptdev1 Depends: .*libzydis' fields
	grep '^Package: libiptflow1 Depends: .*libdw1' fields
	equal "$(grep -E 'libipt2|^Package: libiptdev1 .*(jansson|libdw|libelf)' fields)" ''
	make_here install dkms-install PREFIX=/usr LIBDIR=/usr/lib/x86_64-linux-gnu
	equal "$(awk '!/^d|share\/doc/ { print $6 }' listing | sed 's/\.gz$//' | sort)" \
		"$(cd root && find . ! -type d | sort)"
	make_here uninstall dkms-uninstall PREFIX=/usr LIBDIR=/usr/lib/x86_64-linux-gnu
	equal "$(find root ! -type d)" ''
}

test_bad_maintainer_is_refused_before_the_packages_are_built() {
	DEBEMAIL=nobody exits 1 "$IPT_TOP/packaging/deb"
	contains err 'DEBFULLNAME and DEBEMAIL must give a name and an address'
}
