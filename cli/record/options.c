// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The command line of ipt record. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "filter.h"
#include "record.h"

#define MOST_CPUS 8192
#define ONLINE_CPUS "/sys/devices/system/cpu/online"
/* About 3 microseconds with a 24 MHz crystal. */
#define DEFAULT_MTC_PERIOD 6

enum {
	OPTION_RING = 256,
	OPTION_REGION,
	OPTION_LOSSLESS,
	OPTION_SNAPSHOT,
	OPTION_REARM,
	OPTION_TAKE_OVER,
	OPTION_FILTER,
	OPTION_NO_USER,
	OPTION_MTC,
	OPTION_CYC,
	OPTION_PSB,
	OPTION_BINARIES,
	OPTION_NO_KERNEL_TEXT,
	OPTION_FORCE,
	OPTION_DURATION,
	OPTION_SLOWER_THAN,
	/* With the IPT_TRACE_ flags that the option sets. */
	OPTION_FLAGS = 1 << 30,
};

static const struct option options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "force", no_argument, NULL, OPTION_FORCE },
	{ "duration", required_argument, NULL, OPTION_DURATION },
	{ "pid", required_argument, NULL, 'p' },
	{ "cpus", required_argument, NULL, 'C' },
	{ "all", no_argument, NULL, 'a' },
	{ "take-over", no_argument, NULL, OPTION_TAKE_OVER },
	{ "ring", required_argument, NULL, OPTION_RING },
	{ "region", required_argument, NULL, OPTION_REGION },
	{ "lossless", no_argument, NULL, OPTION_LOSSLESS },
	{ "snapshot", no_argument, NULL, OPTION_SNAPSHOT },
	{ "rearm", no_argument, NULL, OPTION_REARM },
	{ "slower-than", required_argument, NULL, OPTION_SLOWER_THAN },
	{ "filter", required_argument, NULL, OPTION_FILTER },
	{ "kernel", no_argument, NULL, OPTION_FLAGS | IPT_TRACE_KERNEL },
	{ "no-user", no_argument, NULL, OPTION_NO_USER },
	{ "mtc", required_argument, NULL, OPTION_MTC },
	{ "cyc", required_argument, NULL, OPTION_CYC },
	{ "psb", required_argument, NULL, OPTION_PSB },
	{ "no-ret-compression", no_argument, NULL, OPTION_FLAGS | IPT_TRACE_NO_RET_COMPRESSION },
	{ "no-timer", no_argument, NULL, OPTION_FLAGS | IPT_TRACE_NO_TIMER },
	{ "ptwrite", no_argument, NULL, OPTION_FLAGS | IPT_TRACE_PTWRITE },
	{ "ptwrite-fup", no_argument, NULL,
	  OPTION_FLAGS | IPT_TRACE_PTWRITE | IPT_TRACE_PTWRITE_FUP },
	{ "power-events", no_argument, NULL, OPTION_FLAGS | IPT_TRACE_POWER_EVENTS },
	{ "event-trace", no_argument, NULL, OPTION_FLAGS | IPT_TRACE_EVENT_TRACE },
	{ "no-tnt", no_argument, NULL, OPTION_FLAGS | IPT_TRACE_NO_TNT },
	{ "no-branches", no_argument, NULL, OPTION_FLAGS | IPT_TRACE_NO_BRANCHES },
	{ "preservation", no_argument, NULL, OPTION_FLAGS | IPT_TRACE_PRESERVATION },
	{ "binaries", no_argument, NULL, OPTION_BINARIES },
	{ "no-kernel-text", no_argument, NULL, OPTION_NO_KERNEL_TEXT },
	{},
};

static bool has_chosen_mtc;

static void add_cpu(int **cpus, size_t *count, int cpu)
{
	for (size_t n = 0; n < *count; n++)
		if ((*cpus)[n] == cpu)
			return;
	*APPEND(*cpus, *count) = cpu;
}

static void add_cpus(int **cpus, size_t *count, const char *list)
{
	char *copy = must(strdup(list)), *rest = copy;

	while (rest) {
		char *to = strsep(&rest, ","), *from = trim(strsep(&to, "-"));
		uint64_t first, last;

		if (!read_number(from, &first) || !read_number(to ? trim(to) : from, &last) ||
		    first > last || last >= MOST_CPUS)
			die_usage("-C takes a list of CPUs such as 0,2-3, not '%s'", list);
		while (first <= last)
			add_cpu(cpus, count, (int)first++);
	}
	free(copy);
}

static void add_online_cpus(int **cpus, size_t *count)
{
	FILE *file = fopen(ONLINE_CPUS, "re");
	char *line = NULL;
	size_t room = 0;

	if (!file || getline(&line, &room, file) <= 0)
		die(ONLINE_CPUS ": %s", strerror(errno));
	add_cpus(cpus, count, line);
	free(line);
	fclose(file);
}

static void set_mode(uint32_t mode)
{
	if (recording.config.mode && recording.config.mode != mode)
		die_usage("--lossless and --snapshot exclude each other");
	recording.config.mode = mode;
}

static void set_packets(int option, const char *value)
{
	struct ipt_config *config = &recording.config;

	if (option == OPTION_PSB) {
		config->psb_period = parse_number("--psb", value, 15);
	} else if (option == OPTION_CYC) {
		config->flags |= IPT_TRACE_CYC;
		config->cyc_threshold = parse_number("--cyc", value, 15);
	} else if (!strcasecmp(value, "off")) {
		config->flags &= ~IPT_TRACE_MTC;
		config->mtc_period = 0;
	} else {
		config->flags |= IPT_TRACE_MTC;
		config->mtc_period = parse_number("--mtc", value, 15);
	}
	has_chosen_mtc |= option == OPTION_MTC;
}

/* A name can hold an equals sign too, as operator== does. */
static void set_slow_call(const char *value)
{
	char *name = must(strdup(value)), *time = strrchr(name, '=');

	if (recording.slow_function)
		die_usage("--slower-than can be given only once");
	if (time)
		*time++ = '\0';
	recording.slow_function = trim(name);
	if (!time || !*recording.slow_function)
		die_usage("--slower-than takes FUNCTION=TIME, such as handle=2ms, not '%s'", value);
	recording.slow_ns = parse_duration("--slower-than", trim(time));
}

static void take_option(int option, const char *value)
{
	struct ipt_config *config = &recording.config;
	bool has_unit;

	switch (option) {
	case 'o':
		recording.folder = value;
		break;
	case 'p':
		recording.pid = (pid_t)parse_number("-p", value, INT_MAX);
		if (!recording.pid)
			die_usage("-p takes a process id, and 0 is none");
		break;
	case 'C':
		add_cpus(&recording.cpus, &recording.cpu_count, value);
		recording.whole_cpus = true;
		break;
	case 'a':
		add_online_cpus(&recording.cpus, &recording.cpu_count);
		recording.whole_cpus = true;
		break;
	case OPTION_RING:
		config->ring_size = parse_size("--ring", value);
		break;
	case OPTION_REGION:
		config->region_size = parse_size("--region", value);
		break;
	case OPTION_LOSSLESS:
		set_mode(IPT_MODE_LOSSLESS);
		break;
	case OPTION_SNAPSHOT:
		set_mode(IPT_MODE_SNAPSHOT);
		break;
	case OPTION_REARM:
		recording.rearms = true;
		break;
	case OPTION_TAKE_OVER:
		recording.takes_over = true;
		break;
	case OPTION_FILTER:
		filters_parse(value);
		break;
	case OPTION_NO_USER:
		config->flags = (config->flags & ~IPT_TRACE_USER) | IPT_TRACE_KERNEL;
		break;
	case OPTION_BINARIES:
		recording.saves_binaries = true;
		break;
	case OPTION_FORCE:
		recording.replaces_capture = true;
		break;
	case OPTION_DURATION:
		if (!read_time(value, &recording.duration_ns, &has_unit) || !recording.duration_ns)
			die_usage("--duration takes a time such as 10, 500ms or 2min, not '%s'",
				  value);
		break;
	case OPTION_SLOWER_THAN:
		set_slow_call(value);
		break;
	case OPTION_NO_KERNEL_TEXT:
		recording.omits_kernel_text = true;
		break;
	default:
		if (option & OPTION_FLAGS)
			config->flags |= option & ~OPTION_FLAGS;
		else
			set_packets(option, value);
	}
}

static void check_combination(void)
{
	uint32_t mode = recording.config.mode;

	if (!recording.command && !recording.pid && !recording.whole_cpus)
		die_usage("say what to trace: -- COMMAND, -p PID, -C CPUS or -a");
	if (recording.pid && (recording.command || recording.whole_cpus))
		die_usage("-p excludes a command, -C and -a");
	if (mode == IPT_MODE_LOSSLESS && recording.whole_cpus)
		die_usage("--lossless holds the traced task, so it excludes -C and -a");
	if (mode == IPT_MODE_LOSSLESS && (recording.config.flags & IPT_TRACE_KERNEL))
		die_usage("--lossless cannot hold the kernel, so it excludes --kernel");
	if (recording.rearms && mode != IPT_MODE_SNAPSHOT)
		die_usage("--rearm needs --snapshot");
	if (recording.slow_function && mode == IPT_MODE_SNAPSHOT)
		die_usage(
			"--slower-than chooses what to keep by itself, so it excludes --snapshot");
	if (recording.slow_function &&
	    (recording.config.flags & (IPT_TRACE_NO_TNT | IPT_TRACE_NO_BRANCHES)))
		die_usage("--slower-than follows calls, so it excludes --no-tnt and --no-branches");
	if (recording.takes_over && !recording.whole_cpus)
		die_usage("--take-over needs -C or -a");
}

/* A thread can run unseen and without a gap only on a CPU that is left out, or in an overwritten ring. */
static void choose_switch_counts(void)
{
	if ((recording.whole_cpus || recording.config.mode == IPT_MODE_SNAPSHOT) &&
	    (recording.caps.driver_features & IPT_DRIVER_SWITCH_COUNTS))
		recording.config.flags |= IPT_TRACE_SWITCH_COUNTS;
}

static void choose_mtc(void)
{
	uint32_t offered = recording.caps.mtc_periods >> DEFAULT_MTC_PERIOD;

	if (has_chosen_mtc || !offered)
		return;
	recording.config.flags |= IPT_TRACE_MTC;
	recording.config.mtc_period = DEFAULT_MTC_PERIOD + __builtin_ctz(offered);
}

static void choose_folder(void)
{
	static char name[32] = "ipt.capture";

	for (unsigned int n = 2; !recording.replaces_capture && !access(name, F_OK); n++)
		snprintf(name, sizeof(name), "ipt.capture.%u", n);
	recording.folder = name;
}

void parse_options(int argc, char **argv)
{
	int option;

	recording.config = (struct ipt_config){
		.size = sizeof(recording.config),
		.flags = IPT_TRACE_USER | IPT_TRACE_TSC | IPT_TRACE_SWITCHES,
	};
	while ((option = next_option(argc, argv, "+:o:p:C:a", options)) != -1)
		take_option(option, optarg);
	if (optind < argc)
		recording.command = argv + optind;
	check_combination();
	if (!recording.cpu_count)
		add_online_cpus(&recording.cpus, &recording.cpu_count);
	if (!recording.folder)
		choose_folder();
	recording.caps.size = sizeof(recording.caps);
	check(iptdev_caps(recording.cpu_count == 1 ? recording.cpus[0] : IPTDEV_THREAD,
			  &recording.caps));
	choose_mtc();
	choose_switch_counts();
	if (recording.slow_function &&
	    (!(recording.config.flags & (IPT_TRACE_MTC | IPT_TRACE_CYC)) ||
	     !recording.caps.tsc_khz))
		die_usage("--slower-than needs MTC or CYC packets, which %s",
			  has_chosen_mtc ? "--mtc off turns off" : "this CPU lacks");
}
