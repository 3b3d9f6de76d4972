// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One of Arm's snapshots, with the files that write_snapshot in tests/host/etm.sh makes. */
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = { "snapshot.ini", "trace.ini", "core.ini", "unit.ini",
					     "program",	     "trace",	  NULL };

	put_folder("snapshot", names, data, size);
	read_input("snapshot");
	return 0;
}
