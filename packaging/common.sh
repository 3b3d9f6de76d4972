# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# The version, for the scripts in this folder.

# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/../scripts/lib/common.sh"

version=$(sed -n 's/^#define IPT_VERSION "\(.*\)"$/\1/p' "$top/cli/version.h")
umask 022

# fill FILE [NAME]...: prints FILE with the value of $name in place of each @NAME@.
fill() {
	local text name

	text=$(<"$1")
	for name in version "${@:2}"; do
		text=${text//"@${name^^}@"/"${!name}"}
	done
	printf '%s\n' "$text"
}
