# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Makes the recording that tests/host/node.sh judges, and leaves it in $IPT_OUT.

test_node_is_recorded_with_its_jitdump() {
	exits 0 ipt record -o node --lossless --ring 32M -- \
		node --perf-prof --allow-natives-syntax "$IPT_TOP/tests/programs/counted.js"
	cp -r node "$IPT_TOP/$IPT_OUT"
}
