# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Messages, logged build steps and the cache, for every script on the host.

# shellcheck disable=SC2034 # It is for the scripts that source this one.
top=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-${HOME:-$(getent passwd "$(id -u)" | cut -d: -f6)}/.cache}/ipt

# A parent make's variables and job server must not reach other projects' builds.
unset MAKEFLAGS MFLAGS MAKELEVEL

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "$*"
	exit 1
}

# digest: a short hash of standard input, to key a cache entry.
digest() {
	sha256sum | cut -c1-12
}

# step TITLE LOG COMMAND...: runs COMMAND with its output in LOG, and shows
# progress. If it fails, shows the end of LOG and exits.
step() {
	local title=$1 log=$2 start=$SECONDS shown=0 every=30 pid spent
	shift 2

	mkdir -p "$(dirname "$log")"
	: >"$log"
	say "$title"
	[ -t 2 ] && every=1
	# Job control gives the step its own process group, to be ended as one.
	set -m
	(
		set -e
		"$@"
	) >"$log" 2>&1 </dev/null &
	pid=$!
	set +m
	# shellcheck disable=SC2064 # The trap is for this very process.
	trap "kill -- -$pid 2>/dev/null; exit 130" INT TERM
	while kill -0 "$pid" 2>/dev/null; do
		sleep 0.1
		spent=$((SECONDS - start))
		((spent >= shown + every)) || continue
		shown=$spent
		[ -t 2 ] && printf '\r\033[K' >&2
		printf '  %d:%02d  %.60s' $((spent / 60)) $((spent % 60)) \
			"$(tail -n 1 "$log" | tr -cd '[:print:]')" >&2
		[ -t 2 ] || echo >&2
	done
	trap - INT TERM
	[ -t 2 ] && printf '\r\033[K' >&2
	wait "$pid" && return
	tail -n 25 "$log" >&2
	die "failed: $title. The whole log is $log"
}

# cached NAME TITLE FUNCTION: prints the folder of cache entry NAME. If there
# is none, FUNCTION first fills the current folder. An entry counts only once
# it is whole, and concurrent callers wait for one another.
cached() {
	local dir=$cache/$1 lock

	mkdir -p "$cache"
	exec {lock}>"$dir.lock"
	if ! flock -n "$lock"; then
		[ -e "$dir/.done" ] || say "waiting for another build of $1"
		flock "$lock"
	fi
	if [ ! -e "$dir/.done" ]; then
		rm -rf "$dir"
		mkdir "$dir"
		step "$2" "$dir.log" in_folder "$dir" "$3"
		touch "$dir/.done"
	fi
	exec {lock}>&-
	echo "$dir"
}

in_folder() {
	cd "$1" || return
	shift
	# The result is kept whole, so a compiler cache would only cost time.
	CCACHE_DISABLE=1 "$@"
}
