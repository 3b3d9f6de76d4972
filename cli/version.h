/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The version of the whole project. packaging/ reads it from here. */
#ifndef IPT_VERSION_H
#define IPT_VERSION_H

#define IPT_VERSION "0.1.0"

#endif
