# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# What a user does with a clone of the latest commit: builds the packages without root, and
# installs them in a guest, where DKMS builds the module.
seconds=2400 kernel=6.1 when=soak

# shellcheck source=tests/host/pages.sh
. tests/host/pages.sh

# These are installed only in the guest.
fetch_guest_packages() {
	# shellcheck source=scripts/lib/apt.sh
	. "${top:?}/scripts/lib/apt.sh"
	apt_refresh
	apt_unpack root udev ccache libhiredis0.14
	apt-get "${apt_options[@]:?}" download dkms
}

build_clone() {
	local as_user=()

	git clone -q "file://$top" "$1" || return
	if [ "$(id -u)" = 0 ]; then
		chown -R nobody "$1"
		as_user=(setpriv --reuid=nobody --regid=nogroup --clear-groups --reset-env)
	fi
	"${as_user[@]}" env -C "$1" bash -ec "$(block 3 docs/install.md | head -n 1)" >/dev/null || return
	chown -R "$(id -u)" "$1"
	env -C "$1" bash -ec "$(block 1 docs/install.md)" >/dev/null || return
	[ -z "$(git -C "$1" status --porcelain | tee /dev/stderr)" ]
}

# Every tag counts, down to the pedantic ones, and the packages may override none.
lint_packages() {
	lintian --allow-root --no-cfg --no-override --display-info --pedantic \
		--fail-on error,warning,info,pedantic "$1"/build/deb/*.changes
}

# compile_ahead WORK: fills WORK/objects, the guest's ccache, from the source in ipt-dkms.
# The emulated compiler would take half an hour. The paths must be those that DKMS uses, so
# this needs a mount namespace; without one, the guest compiles everything itself.
compile_ahead() {
	local build extra=$IPT_GUEST_PACKAGES/root/usr

	mkdir "$1"/{objects,bin}
	unshare -rm true || return 0
	build=$(scripts/get-kernel "$kernel")/build
	ln -s "$extra/bin/ccache" "$1/bin/gcc-12"
	ln -s "$extra/bin/ccache" "$1/bin/x86_64-linux-gnu-gcc-12"
	dpkg-deb -x "$1"/clone/build/ipt-dkms_*.deb "$1/source"
	# shellcheck disable=SC2016 # It is for the inner shell.
	unshare -rm env -i PATH="$1/bin:/usr/sbin:/usr/bin" KCFLAGS=-g0 CCACHE_DIR="$1/objects" \
		CCACHE_DEPEND=1 LD_LIBRARY_PATH="$extra/lib/x86_64-linux-gnu" sh -ec '
		tree=/var/lib/dkms/ipt/${1##*/ipt-}/build
		mount -t tmpfs tmpfs /var/lib
		mkdir -p "$tree"
		cp -r "$1"/. "$tree"
		make -s -C "$2" M="$tree" -j"$(nproc)"' - "$1"/source/usr/src/ipt-* "$build"
}

part() {
	local -x IPT_GUEST_PACKAGES
	local work

	work=$(mktemp -d)
	chmod 755 "$work"
	build_clone "$work/clone" || printf 'not '
	echo "ok clone_builds_packages_without_root_and_stays_clean"
	lint_packages "$work/clone" || printf 'not '
	echo "ok lintian_has_nothing_to_say"
	IPT_GUEST_PACKAGES=$(cached guest-packages "fetching DKMS, udev and ccache" fetch_guest_packages)
	compile_ahead "$work"
	# Without the mitigations, the compiler takes much less time under the emulator.
	IPT_OBJECTS=$work/objects IPT_TOP=$work/clone IPT_SOAK=1 in_folder "$work/clone" \
		boot --append mitigations=off -- "$top/tests/guest/packages"
	rm -rf "$work"
}
