// SPDX-License-Identifier: GPL-2.0
/* Flips a static key in its init function, and makes a known number of calls on each side. */
#include <linux/jump_label.h>
#include <linux/module.h>

static DEFINE_STATIC_KEY_FALSE(key);
static int calls_off, calls_on;

static noinline void while_off(void)
{
	WRITE_ONCE(calls_off, calls_off + 1);
}

static noinline void while_on(void)
{
	WRITE_ONCE(calls_on, calls_on + 1);
}

static noinline void pass_key(int count)
{
	while (count--) {
		if (static_branch_unlikely(&key))
			while_on();
		else
			while_off();
	}
}

static int __init switcher_init(void)
{
	pass_key(3);
	static_branch_enable(&key);
	pass_key(5);
	static_branch_disable(&key);
	pass_key(4);
	return 0;
}

static void __exit switcher_exit(void)
{
	pass_key(1);
}

module_init(switcher_init);
module_exit(switcher_exit);

MODULE_DESCRIPTION("Patches itself for the tests of ipt");
MODULE_LICENSE("GPL");
