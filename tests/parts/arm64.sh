# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# The tools, cross-built for arm64, read under qemu-user what they read on x86.
seconds=300 when=soak

# shellcheck source=tests/host/pages.sh
. tests/host/pages.sh

part() {
	local root name work=$IPT_TOP/build/tests/arm64

	root=$(scripts/get-arm64-root) || return
	mkdir -p "$work/bin"
	for name in *; do
		[ "$name" = build ] || ln -sfT "$IPT_TOP/$name" "$work/$name"
	done
	env -C "$work" CFLAGS='-O2 -g -Werror' bash -ec "$(block 2 docs/install.md)" >/dev/null || return
	printf '#!/bin/bash\nexec qemu-aarch64 -L %q %q "$@"\n' "$root" "$work/build/ipt" >"$work/bin/ipt"
	chmod +x "$work/bin/ipt"
	for name in captures perf_data interrupted logs names flow guests packets coresight; do
		PATH=$work/bin:$PATH shell_tests "$name"
	done
}
