# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# clang-tidy's analyzer, which follows more paths here than in make lint.
seconds=400 when=soak

part() {
	scripts/lint tidy || printf 'not '
	echo "ok analyzer_finds_nothing_at_its_full_depth"
}
