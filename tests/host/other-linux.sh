# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The route of docs/emulator.md for distributions other than Debian.

# shellcheck source=scripts/lib/common.sh
. "$IPT_TOP/scripts/lib/common.sh"
# shellcheck source=scripts/lib/apt.sh
. "$IPT_TOP/scripts/lib/apt.sh"

# hide_programs PATTERN...: leaves those out of the PATH, and dpkg and apt too.
hide_programs() {
	local pattern

	mkdir bin
	cp -sn /usr/bin/* /usr/sbin/* bin 2>/dev/null || true
	for pattern in 'dpkg*' 'apt*' "$@"; do
		find bin -name "$pattern" -delete
	done
	PATH=$PWD/bin
}

# This is QEMU's release without Debian's patches, and without its built firmware.
fetch_tarball() {
	apt_refresh
	apt-get "${apt_options[@]}" source --download-only --tar-only qemu
	mv qemu_*.orig.tar.xz qemu.tar.xz
}

test_what_is_missing_is_named() {
	hide_programs ninja cpio
	exits 1 "$IPT_TOP/scripts/vm" -- true
	equal "$(sed -n 's/.*the emulated machine needs //p' err | xargs)" 'the program ninja the program cpio'
	exits 2 make -s -C "$IPT_TOP" test
	contains err 'needs Debian 12 or 13'
}

test_without_apt_the_tarball_and_the_kernel_are_asked_for() {
	hide_programs
	XDG_CACHE_HOME=$PWD/cache exits 1 "$IPT_TOP/scripts/vm" -- true
	contains err 'need QEMU_TARBALL and IPT_KERNEL'
}

test_demo_runs_from_a_tarball_and_a_kernels_source() {
	local -x QEMU_TARBALL IPT_KERNEL

	QEMU_TARBALL=$(cached qemu-tarball "fetching QEMU's tarball" fetch_tarball)/qemu.tar.xz
	IPT_KERNEL=$("$IPT_TOP/scripts/get-kernel" source)
	hide_programs
	exits 0 make -s -C "$IPT_TOP" demo
	contains out 'The cause is Store::rotate_session_key()'
	exits 0 "$IPT_TOP/scripts/vm" -- uname -r
	equal "$(<out)" "$(make -s -C "$IPT_KERNEL" kernelversion)"
}
