// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/stat.h>

#include "support.h"

#define SEPARATOR "\n=next=\n"

/* The input is these files, with a separator between them. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = { "capture/capture.json", "capture/mappings.jsonl",
					     "capture/cpu0.events", "capture/cpu0.blocks",
					     "capture/cpu0.pt" };
	const uint8_t *end = data + size;

	mkdir("capture", 0700);
	for (size_t n = 0; n < sizeof(names) / sizeof(*names); n++) {
		const uint8_t *next = memmem(data, end - data, SEPARATOR, strlen(SEPARATOR));

		put_file(names[n], data, (next ? next : end) - data);
		data = next ? next + strlen(SEPARATOR) : end;
	}
	read_input("capture");
	return 0;
}
