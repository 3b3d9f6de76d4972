// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An input of one file. Its seeds decide whether that is perf.data or a console's log. */
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	put_file("input", data, size);
	read_input("input");
	return 0;
}
