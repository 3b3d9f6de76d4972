// SPDX-License-Identifier: GPL-2.0
/*
 * Kbuild cannot link one object into two modules, and ipt.ko exports nothing
 * for tests, so this module has its own copy of the code under test.
 */
#include <linux/module.h>

#include "../topa/caps.c"
#include "../topa/config.c"
#include "../topa/ring.c"
#include "../topa/table.c"

#include "../driver/ring/buffer.c"
#include "../driver/ring/events.c"
#include "../driver/ring/quota.c"

MODULE_DESCRIPTION("KUnit tests of the Intel Processor Trace driver");
MODULE_LICENSE("GPL");
