// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A library that does all its work in its constructor. */
static __attribute__((noipa)) void plugin_work(void)
{
	asm volatile("");
}

static __attribute__((constructor)) void plugin_init(void)
{
	for (int n = 0; n < 5; n++)
		plugin_work();
}
