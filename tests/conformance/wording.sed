# SPDX-License-Identifier: GPL-2.0 OR MIT
# Takes out of a case's expectation what is only the way of libipt's tools.

# Each decoder has its own words for an error.
s/^\[.*: unknown cpu\]/[unknown cpu]/
s/^\[([0-9a-f]+): error decoding packet: .*/[\1: bad packet]/
s/^\[[0-9a-f]+, ([0-9a-f]+): error: no memory mapped .*/[no code at \1]/
s/^\[[0-9a-f]+, 0: error: unexpected packet context\]/[bad trace]/

# The next line's time shows whether a packet could be used.
/^\[[0-9a-f]+: (calibration error|error updating time|error printing time)/d

# These follow from the other lines: the limits of libipt's own blocks, that tracing is still on
# at the end, that it came on where it went off, and that an instruction is in a transaction.
/^\[block\]/d
/^blocks:/d
/^\[end of trace\]/d
s/^\[resumed/[enabled/
s/^\? //

# libiptflow has no item for the core's frequency, or for where an interrupt led that is not traced.
/^\[cbr: /d
s/^(\[disabled, at: [0-9a-f]+), ip: [0-9a-f]+/\1/
