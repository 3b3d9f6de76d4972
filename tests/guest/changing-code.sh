# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Makes the recordings that tests/host/changing-code.sh judges, and leaves them in $IPT_OUT.

kept=$IPT_TOP/$IPT_OUT

# With --lossless, the program waits for the recorder however slow this machine is.
test_jit_code_is_recorded() {
	local mode

	for mode in dump sealed writable shared; do
		exits 0 ipt record -o "jit-$mode" --lossless -- jit "$mode"
	done
	cp -r jit-{dump,sealed,writable,shared} "$kept"
}

test_perf_map_is_found_in_the_namespaces_of_its_process() {
	exits 0 ipt record -o jit-contained --lossless -- \
		unshare --mount --pid --fork sh -c 'mount -t tmpfs none /tmp && exec jit sealed'
	[ ! -e /tmp/perf-1.map ]
	cmp <(cut -d ' ' -f 2- jit-contained/binaries/jit/*/*.map) <(printf '5 sealed\n8 resealed\n')
}

test_perf_map_that_is_a_link_is_left_out() {
	exits 0 ipt record -o capture --lossless -- jit link
	contains err '.map is left out'
	[ ! -e capture/binaries/jit ]
}

test_perf_map_of_another_user_is_left_out() {
	# shellcheck disable=SC2016 # The inner shell's id names the map.
	exits 0 ipt record -o capture --lossless -- sh -c 'install -m 666 /dev/null /tmp/perf-$$.map &&
		exec setpriv --reuid 1234 --regid 1234 --clear-groups jit sealed'
	contains err '.map is left out'
	[ ! -e capture/binaries/jit ]
}

test_kernel_is_recorded_while_it_changes() {
	cp "$IPT_TEST_MODULES/switcher.ko" .
	exits 0 ipt record -o patched --kernel --ring 32M -- patcher switcher.ko
	cp -r patched "$kept"
	cp /sys/kernel/notes "$kept/kernel.notes"
}
