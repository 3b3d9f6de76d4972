# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Fetches Debian 12 packages and sources without installing them. The lists
# and the state are private, so this needs no root and leaves the system's apt
# configuration alone. Source common.sh first.

: "${cache:?}"

# apt_refresh [SUITE]: from now on fetches from SUITE of the machine's mirror, or
# else from Debian 12. Point releases replace packages on the mirror, so call
# this before each fetch.
# shellcheck disable=SC2120
apt_refresh() {
	local dir=$cache/apt${1:+-$1} uri suite

	apt_options=(
		-o "Dir::Etc::sourcelist=$dir/sources.list"
		-o "Dir::Etc::sourceparts=$dir/none"
		-o "Dir::State::lists=$dir/lists"
		-o "Dir::Cache=$dir/cache"
		-o "APT::Sandbox::User=$(id -un)"
		-o Acquire::Languages=none
		-o Acquire::Retries=3
	)
	mkdir -p "$dir/none" "$dir/lists/partial" "$dir/cache"
	# shellcheck disable=SC2016 # These are apt's variables.
	apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' \
		'Created-By: Packages' 'Component: main' | sort -u |
		while read -r uri suite; do
			case ${1:+other:}$suite in
			other:bookworm | other:*stable)
				echo "deb [arch=amd64] $uri $1 main"
				echo "deb-src $uri $1 main"
				;;
			other:*) ;;
			bookworm | bookworm-updates | bookworm-security | *stable | *stable-updates | *stable-security)
				echo "deb [arch=amd64] $uri $suite main"
				echo "deb-src $uri $suite main"
				;;
			esac
		done >"$dir/sources.list"
	[ -s "$dir/sources.list" ] ||
		die "apt has no Debian 12 (bookworm) mirror to fetch from"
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

# apt_source PACKAGE FOLDER: the source, with Debian's patches applied.
apt_source() {
	apt-get "${apt_options[@]}" source --download-only "$1"
	dpkg-source --no-copy -x ./"$1"_*.dsc "$2"
	rm ./"$1"_*
}
