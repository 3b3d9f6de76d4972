# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Takes the commands out of the docs, and runs them as they are written.

# blocks LANGUAGE PAGE: the page's code blocks of that kind.
blocks() {
	sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$IPT_TOP/$2"
}

# block N PAGE [LANGUAGE]: the page's Nth block of that kind, or of shell commands.
block() {
	awk -v wanted="$1" -v language="${3-sh}" \
		'/^```/ { inside = $0 == "```" language && ++seen == wanted; next } inside' "$IPT_TOP/$2"
}

# man_example PAGE: the example of a page in man/, without roff's escapes.
man_example() {
	sed -n '/^\.EX$/,/^\.EE$/{/^\.E[XE]$/d; s/\\-/-/g; s/\\e/\\/g; p}' "$IPT_TOP/man/$1"
}

# follow FOLDER: runs the file commands there. Leaves their output in out, and the status of
# each that failed in failed.
follow() {
	: >failed
	env -C "$1" bash -c "trap 'echo \$? >>$PWD/failed' ERR; $(<commands)"$'\ntrue' >out </dev/null
}

# The pages write to the checkout's build/, and ipt overwrites no capture.
follow_in_checkout() {
	sed -nE 's#.*( -o|/flight) (build/[^ ]+).*#\2#p' commands | (cd "$IPT_TOP" && xargs -r rm -rf)
	follow "$IPT_TOP"
}
