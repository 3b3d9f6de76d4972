/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The portable twin of iptdev_crc32c(), declared so that tests can compare the two. */
#ifndef IPTDEV_CRC_H
#define IPTDEV_CRC_H

#include <iptdev.h>

/**
 * ipt_crc32c_portable() - Compute a CRC32C without the CPU's instruction for it
 * @crc: the CRC of the bytes before @data, or 0
 * @data: the bytes
 * @size: their number
 *
 * Return: The CRC of the earlier bytes and @data together.
 */
uint32_t ipt_crc32c_portable(uint32_t crc, const void *data, size_t size);

#endif
