// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A module for docs/guides/kernel.md to trace: /proc/primes lists the primes below a limit. */
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

static unsigned short limit = 30;
module_param(limit, ushort, 0444);
MODULE_PARM_DESC(limit, "List the primes below this number");

static noinline bool is_prime(unsigned int number)
{
	unsigned int divisor;

	for (divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return false;
	return true;
}

static int primes_show(struct seq_file *file, void *unused)
{
	unsigned int number;

	for (number = 2; number < limit; number++)
		if (is_prime(number))
			seq_printf(file, "%u\n", number);
	return 0;
}

static int __init primes_init(void)
{
	return proc_create_single("primes", 0444, NULL, primes_show) ? 0 : -ENOMEM;
}

static void __exit primes_exit(void)
{
	remove_proc_entry("primes", NULL);
}

module_init(primes_init);
module_exit(primes_exit);
MODULE_DESCRIPTION("Lists primes in /proc/primes");
MODULE_LICENSE("Dual MIT/GPL");
