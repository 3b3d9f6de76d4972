# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# The tests of 6.1 on the oldest kernel that the module supports, and what it refuses there.
# shellcheck source=tests/parts/6.1.sh
. tests/parts/6.1.sh
kernel=5.10 last_suites=(old-kernel)
