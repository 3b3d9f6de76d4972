# SPDX-License-Identifier: GPL-2.0 OR MIT
# Events at one place come from us in the order of their packets. libipt gives a VMCS before the
# PIP of the same interrupt, and an OVF only after what lies between that and its FUP.
/^\[interrupt\]|^\[disabled\]/ {
	N
	/\n\[vmcs/ N
	s/(\n\[vmcs.*)(\n\[paging.*)/\2\1/
	P
	D
}
/^\[mnt/ {
	N
	s/(.*)\n(\[overflow\])/\2\n\1/
}
