/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Turns made-up machine code into the forms that the libraries take: a file, and a mapping. */
#ifndef IPT_TESTS_CODE_FILE_H
#define IPT_TESTS_CODE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * write_code_file() - Write an ELF executable that has one segment of code and no symbols
 * @path: the file to create or replace
 * @address: where the code lies
 * @code: its bytes
 * @size: their number
 *
 * Return: Whether the file was written.
 */
bool write_code_file(const char *path, uint64_t address, const uint8_t *code, size_t size);

/**
 * map_code_file() - Map such a file into this process, where coverage will find it
 * @path: the file
 * @address: as it was written, and a multiple of the page size
 * @size: as it was written
 *
 * Return: The mapping, which is at @address; or NULL.
 */
void *map_code_file(const char *path, uint64_t address, size_t size);

#endif
