/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef IPTDEV_CRC_H
#define IPTDEV_CRC_H

#include <iptdev.h>

/* What iptdev_crc32c() does on a CPU without SSE 4.2. */
uint32_t ipt_crc32c_portable(uint32_t crc, const void *data, size_t size);

#endif
