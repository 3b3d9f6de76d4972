/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* uapi/ipt.h includes this for its ioctl numbers, which topa/ does not use. */
