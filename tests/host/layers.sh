# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# scripts/check-layers, on a small tree into which wrong includes are put.

make_tree() {
	mkdir -p include lib/{base,pt,store} cli/{export,input} topa driver/{hw,ring,session} tests examples
	touch include/iptflow.h lib/base/array.h lib/pt/packet.h lib/store/capture.h topa/types.h \
		driver/{compat.h,hw/msr.h,ring/{events,writer}.h,session/cpu.h} \
		cli/{cli.h,calls.c,export/perfetto.c,input/input.h}
	printf '#include %s\n' '"../compat.h"' '"../hw/msr.h"' '"events.h"' '"writer.h"' >driver/ring/writer.c
	echo '#include "session/cpu.h"' >driver/main.c
	printf '#include %s\n' '<stdio.h>' '"capture.h"' '"lib/pt/packet.h"' '"topa/types.h"' >lib/store/scan.c
	printf '#include %s\n' '<iptflow.h>' '"cli.h"' '"cli/input/input.h"' '"lib/base/array.h"' >cli/decode.c
	echo '#include "lib/store/capture.h"' >cli/check.c
	echo '#include <intel-pt.h>' >tests/judge.c
}

# refuses FILE LINE MESSAGE: the tree passes, and fails with MESSAGE once FILE has LINE.
refuses() {
	rm -rf ./*/
	make_tree
	exits 0 "$IPT_TOP/scripts/check-layers"
	mkdir -p "${1%/*}"
	echo "$2" >>"$1"
	exits 1 "$IPT_TOP/scripts/check-layers"
	equal "$(wc -l <err)" 1
	contains err "$3"
}

test_include_from_a_higher_layer_is_refused_however_it_is_written() {
	local line

	for line in '#include "lib/store/capture.h"' '#include <lib/store/capture.h>' \
		'#include "../store/capture.h"' ' #  include"./lib/store/capture.h" /* "x" */'; do
		refuses lib/pt/packet.h "$line" 'lib/pt/packet.h:1: lib/store/capture.h is not in lib/pt or'
	done
	refuses lib/store/scan.c '#include "cli/cli.h"' 'lib/store/scan.c:5: cli/cli.h is not in lib/store or'
	refuses cli/check.c '#include "driver/compat.h"' 'driver/compat.h is not in cli or'
}

test_driver_includes_only_its_own_layer_and_those_below() {
	refuses driver/ring/writer.c '#include "../session/cpu.h"' \
		'driver/ring/writer.c:5: driver/session/cpu.h is not in driver/ring or'
	refuses driver/compat.h '#include "hw/msr.h"' 'driver/hw/msr.h is not in driver/compat.h or'
	refuses topa/types.h '#include "../driver/compat.h"' 'driver/compat.h is not in topa or'
	refuses driver/main.c '#include "lib/base/array.h"' 'lib/base/array.h is not in driver/main.c or'
	refuses driver/stray.c '#include "compat.h"' 'driver/stray.c: is in no layer'
}

test_circle_inside_a_layer_of_the_driver_is_refused() {
	refuses driver/ring/events.c '#include "writer.h"' 'in a circle: driver/ring/events driver/ring/writer'
}

test_public_header_takes_nothing_internal() {
	refuses include/iptflow.h '#include "lib/base/array.h"' 'lib/base/array.h is not in include or'
	refuses include/iptflow.h '#include "topa/types.h"' 'topa/types.h is not installed'
}

test_new_folder_needs_a_place_among_the_layers() {
	refuses lib/new/new.c '#include "lib/base/array.h"' 'lib/new/new.c: is in no layer'
}

test_decoding_command_reaches_no_internal_header() {
	refuses cli/calls.c '#include "lib/pt/packet.h"' 'cli/calls.c: must use only'
	refuses cli/input/input.h '#include "lib/store/capture.h"' \
		"cli/decode.c: must use only libiptflow's interface, but cli/input/input.h includes lib/store/capture.h"
}

test_libipt_is_only_for_tests_and_benchmarks() {
	refuses lib/pt/packet.h '#include <intel-pt.h>' 'lib/pt/packet.h:1: only tests/ bench/ may'
	refuses examples/first.c '#include <intel-pt.h>' 'examples/first.c:1: only'
}
