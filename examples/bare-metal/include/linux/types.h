/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* With ioctl.h beside it, all that topa/ needs of its surroundings. */
#ifndef BARE_TYPES_H
#define BARE_TYPES_H

typedef __UINT8_TYPE__ __u8;
typedef __UINT16_TYPE__ __u16;
typedef __UINT32_TYPE__ __u32;
typedef unsigned long long __u64;
typedef __INT8_TYPE__ __s8;
typedef __INT16_TYPE__ __s16;
typedef __INT32_TYPE__ __s32;
typedef long long __s64;

#endif
