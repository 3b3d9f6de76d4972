# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Fetches Debian's packages and sources without installing them. The lists and the state are
# private, so this needs no root and leaves the system's apt configuration alone. The emulated
# machine is made of Debian 12's on any release. Source common.sh first.

: "${cache:?}"

# debian_mirrors [-security]: prints the addresses from which this machine gets Debian's releases,
# or their security updates.
# shellcheck disable=SC2120
debian_mirrors() {
	command -v apt-get >/dev/null || return 0
	# shellcheck disable=SC2016 # These are apt's variables.
	apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' \
		'Created-By: Packages' 'Component: main' |
		awk -v suite="^(bookworm|trixie|(old)*stable)${1-}$" '$2 ~ suite { print $1 }' | sort -u
}

# apt_sources ARCHITECTURE MIRRORS SUITE...
apt_sources() {
	local uri suite

	for uri in $2; do
		for suite in "${@:3}"; do
			echo "deb [arch=$1] $uri $suite main"
			echo "deb-src $uri $suite main"
		done
	done
}

# apt_refresh [SUITE [ARCHITECTURE]]: from now on fetches from SUITE of the machine's mirror, or
# else from Debian 12 with its updates. Point releases replace packages on the mirror, so call
# this before each fetch.
# shellcheck disable=SC2120
apt_refresh() {
	local dir=$cache/apt${1:+-$1}${2:+-$2} architecture=${2-amd64} mirrors security

	mirrors=$(debian_mirrors)
	[ -n "$mirrors" ] || die "this needs apt and a mirror of Debian. Without them, scripts/vm and" \
		"make demo need QEMU_TARBALL and IPT_KERNEL: see docs/emulator.md#other-distributions"

	apt_options=(
		-o "Dir::Etc::sourcelist=$dir/sources.list"
		-o "Dir::Etc::sourceparts=$dir/none"
		-o "Dir::State::lists=$dir/lists"
		-o "Dir::Cache=$dir/cache"
		-o "APT::Sandbox::User=$(id -un)"
		-o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
		-o Acquire::Languages=none
		-o Acquire::Retries=3
	)
	mkdir -p "$dir/none" "$dir/lists/partial" "$dir/cache"
	if [ -n "${1-}" ]; then
		apt_sources "$architecture" "$mirrors" "$1"
	else
		apt_sources "$architecture" "$mirrors" bookworm bookworm-updates
		# Debian 12 has Linux 6.12 only among these, even for a machine that does not take them.
		security=$(debian_mirrors -security)
		apt_sources "$architecture" "${security:-${mirrors%/}-security}" bookworm-security
	fi >"$dir/sources.list"
	flock "$dir/lock" apt-get "${apt_options[@]}" update
}

# apt_depends PACKAGE PATTERN: the dependencies of PACKAGE that match PATTERN.
apt_depends() {
	apt-cache "${apt_options[@]}" depends "$1" |
		sed -n 's/^ *Depends: //p' | grep -E "$2" | sort -u
}

# apt_unpack FOLDER PACKAGE...
apt_unpack() {
	local folder=$1 deb
	shift

	apt-get "${apt_options[@]}" download "$@"
	for deb in ./*.deb; do
		dpkg-deb -x "$deb" "$folder"
		rm "$deb"
	done
}

# apt_unpack_with_depends FOLDER PACKAGE...: the same with all that they depend on.
apt_unpack_with_depends() {
	local packages

	packages=$(apt-get "${apt_options[@]}" -o Dir::State::status=/dev/null --simulate \
		--no-install-recommends install "${@:2}" | awk '$1 == "Inst" { print $2 }')
	# shellcheck disable=SC2086 # These are several words.
	apt_unpack "$1" $packages
}

# apt_source PACKAGE FOLDER: the source, with Debian's patches applied.
apt_source() {
	apt-get "${apt_options[@]}" source --download-only "$1"
	dpkg-source --no-copy -x ./"$1"_*.dsc "$2"
	rm ./"$1"_*
}
