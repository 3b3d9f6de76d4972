# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# The tests of 6.1, on the newest kernel that Debian has. It takes long to build.
# shellcheck source=tests/parts/6.1.sh
. tests/parts/6.1.sh
kernel=newest when=asked
