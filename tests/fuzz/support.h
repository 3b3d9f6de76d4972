/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* libFuzzer's targets. Sanitizers judge them, and so does each EXPECT. */
#ifndef IPT_FUZZ_SUPPORT_H
#define IPT_FUZZ_SUPPORT_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define EXPECT(condition) ((condition) ? (void)0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Writes the file @name in the current folder. */
void put_file(const char *name, const void *data, size_t size);

/* Writes a folder with the files @names, up to a NULL. In @data, a line "=next=" lies between them. */
void put_folder(const char *folder, const char *const *names, const uint8_t *data, size_t size);

/* Opens @path, and if that works, reads all of it in every way that the library has. */
void read_input(const char *path);

#endif
