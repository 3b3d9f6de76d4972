# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# make demo and make test in a clone of the latest commit, on a Debian 13 that has only make at first.
# That system stays in the cache, with the packages and the cache that they have added.
seconds=3600 when=soak

# shellcheck source=scripts/lib/apt.sh
. scripts/lib/apt.sh

bootstrap() {
	debootstrap --variant=minbase --include=make trixie root "$(debian_mirrors | head -n 1)"
	cp /etc/hosts root/etc
}

# inside ROOT COMMAND...: its mounts and processes end with it.
inside() {
	# shellcheck disable=SC2016 # It is for the inner shell.
	unshare --mount --pid --fork --kill-child sh -ec 'mount --bind "$0" "$0"
		mount -t proc proc "$0/proc"
		mount --rbind /dev "$0/dev"
		mount --rbind /sys "$0/sys"
		cd "$0" && pivot_root . mnt && umount -l /mnt && cd /root/ipt && "$@"' "$1" \
		env -u IPT_SOAK -u IPT_STRESS_SECONDS -u IPT_TOP -u IPT_OUT -u XDG_CACHE_HOME \
		HOME=/root PATH=/usr/sbin:/usr/bin "${@:2}"
}

part() {
	local root target

	if [ "$(id -u)" != 0 ]; then
		echo "skip debian_13: debootstrap needs root"
		return
	fi
	root=$(cached debian-13 "installing Debian 13" bootstrap)/root || return
	rm -rf "$root/root/ipt"
	git clone -q "$IPT_TOP" "$root/root/ipt"
	for target in demo test; do
		inside "$root" make "$target" 2>&1 | sed -u 's/^/# /' || printf 'not '
		echo "ok make_${target}_works_on_debian_13"
	done
}
