# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# What a user does with a clone of the latest commit: builds the packages without root, and
# installs them in a guest, where DKMS compiles the module.
seconds=2400 kernel=6.1 when=soak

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
	"${as_user[@]}" make -s -C "$1" deb >/dev/null || return
	chown -R "$(id -u)" "$1"
	[ -z "$(git -C "$1" status --porcelain | tee /dev/stderr)" ]
}

part() {
	local work

	work=$(mktemp -d)
	chmod 755 "$work"
	build_clone "$work/clone" || printf 'not '
	echo "ok clone_builds_packages_without_root_and_stays_clean"
	# Without the mitigations, the compiler takes much less time under the emulator.
	IPT_GUEST_PACKAGES=$(cached guest-packages "fetching DKMS, udev and ccache" fetch_guest_packages) \
		IPT_TOP=$work/clone IPT_SOAK=1 in_folder "$work/clone" \
		boot --append mitigations=off -- "$top/tests/guest/packages"
	rm -rf "$work"
}
