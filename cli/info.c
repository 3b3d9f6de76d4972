// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <limits.h>
#include <stdlib.h>

#include <iptdev.h>
#include "cli.h"

static void print_features(uint32_t features)
{
	static const struct {
		uint32_t bit;
		const char *name;
	} names[] = {
		{ IPT_CPU_CR3_FILTER, "cr3-filter" },
		{ IPT_CPU_CYC_PSB, "cyc" },
		{ IPT_CPU_RANGES, "address-filter" },
		{ IPT_CPU_MTC, "mtc" },
		{ IPT_CPU_PTWRITE, "ptwrite" },
		{ IPT_CPU_POWER_EVENTS, "power-events" },
		{ IPT_CPU_PRESERVATION, "psb-pmi-preservation" },
		{ IPT_CPU_EVENT_TRACE, "event-trace" },
		{ IPT_CPU_TNT_DISABLE, "tnt-disable" },
		{ IPT_CPU_TOPA, "topa" },
		{ IPT_CPU_TOPA_MULTI, "topa-multi-entry" },
		{ IPT_CPU_SINGLE_RANGE, "single-range" },
		{ IPT_CPU_LINEAR_IP, "linear-ip" },
	};

	printf("%-16s", "Features:");
	for (size_t n = 0; n < ARRAY_SIZE(names); n++)
		if (features & names[n].bit)
			printf(" %s", names[n].name);
	putchar('\n');
}

static void print_choices(const char *title, uint32_t offered)
{
	printf("%-16s%s", title, offered ? "" : " none");
	for (unsigned int n = 0; n < 16; n++)
		if (offered & 1U << n)
			printf(" %u", n);
	putchar('\n');
}

static int run(int argc, char **argv)
{
	static const struct option options[] = { { "cpu", required_argument, NULL, 'C' }, {} };
	struct ipt_caps caps = { .size = sizeof(caps) };
	int cpu = IPTDEV_THREAD;

	while (next_option(argc, argv, ":C:", options) != -1)
		cpu = (int)parse_number("-C", optarg, INT_MAX);
	if (optind < argc)
		die_usage("unexpected argument '%s'", argv[optind]);
	check(iptdev_caps(cpu, &caps));
	printf("CPU:             family %u, model %u, stepping %u\n", caps.family, caps.model,
	       caps.stepping);
	print_features(caps.cpu_features);
	printf("Address ranges:  %u\n", caps.range_count);
	print_choices("MTC periods:", caps.mtc_periods);
	print_choices("CYC thresholds:", caps.cyc_thresholds);
	print_choices("PSB periods:", caps.psb_periods);
	printf("TSC:             %u kHz, %u/%u of the crystal, nominal ratio %u\n", caps.tsc_khz,
	       caps.tsc_numerator, caps.tsc_denominator, caps.nominal_ratio);
	printf("Lossless mode:   holds a task %s\n",
	       caps.driver_features & IPT_DRIVER_HOLDS_BY_SIGNAL ? "with SIGSTOP and SIGCONT" :
								   "inside the kernel");
	printf("Ring memory:     %s\n",
	       caps.memory_limit ? format_size(caps.memory_limit) : "no limit");
	return EXIT_SUCCESS;
}

const struct command info_command = {
	.name = "info",
	.summary = "what this CPU offers, or why tracing cannot work",
	.help = "Usage: ipt info [-C CPU]\n\n"
		"Shows what all CPUs offer, or what CPU does. If tracing cannot work here,\n"
		"says why and exits with 1.\n",
	.run = run,
};
