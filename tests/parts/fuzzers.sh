# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# Stock AFL++ and libFuzzer, guided by ipt afl and libiptfuzz.
seconds=130 kernel=6.12
part() {
	guest --append pti=off -- fuzzers
	shell_tests fuzzers
}
