// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = { "capture.json", "mappings.jsonl", "cpu0.events",
					     "cpu0.blocks",  "cpu0.pt",	       NULL };

	put_folder("capture", names, data, size);
	read_input("capture");
	return 0;
}
