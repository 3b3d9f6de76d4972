// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "cli/progress.h"
#include "input.h"
#include "window.h"

#define MOST_OWN_OPTIONS 12
#define PAGE_SIZE 4096

enum {
	OPTION_CPU = FIRST_SHARED_OPTION,
	OPTION_MTC_FREQ,
	OPTION_NOM_FREQ,
	OPTION_CPUID_EAX,
	OPTION_CPUID_EBX,
	OPTION_TIME_ZERO,
	OPTION_TIME_SHIFT,
	OPTION_TIME_MULT,
	OPTION_TSC_KHZ,
	OPTION_CYCLE_RATIO,
	OPTION_FROM,
	OPTION_TO,
	OPTION_LAST,
	OPTION_TID,
	OPTION_ELF,
};

/* In the order of their codes. */
static const struct shared_option {
	const char *name;
	/* For a whole number: its largest value, and the IPTFLOW_SET_ bit of its setting. */
	uint64_t most;
	uint32_t sets;
	/* The TAKES_ bit that a command needs for it. */
	unsigned int needs;
} shared[] = {
	{ "cpu", .sets = IPTFLOW_SET_CPU },
	{ "mtc-freq", .most = 15, .sets = IPTFLOW_SET_MTC_PERIOD },
	{ "nom-freq", .most = UINT8_MAX, .sets = IPTFLOW_SET_NOMINAL_RATIO },
	{ "cpuid-0x15.eax", .most = UINT32_MAX, .sets = IPTFLOW_SET_TSC_DENOMINATOR },
	{ "cpuid-0x15.ebx", .most = UINT32_MAX, .sets = IPTFLOW_SET_TSC_NUMERATOR },
	{ "pevent:time-zero", .most = UINT64_MAX },
	{ "pevent:time-shift", .most = 32 },
	{ "pevent:time-mult", .most = UINT32_MAX, .sets = IPTFLOW_SET_PERF_CLOCK },
	{ "tsc-khz", .most = UINT32_MAX, .sets = IPTFLOW_SET_TSC_KHZ },
	{ "cycle-ratio", .most = 0 },
	{ "from", .needs = TAKES_WINDOW },
	{ "to", .needs = TAKES_WINDOW },
	{ "last", .needs = TAKES_WINDOW },
	{ "tid", .most = INT_MAX, .needs = TAKES_WINDOW },
	{ "elf", .needs = TAKES_CODE },
};

struct elf_option {
	char *path;
	uint64_t base;
};

struct iptflow *input;
struct iptflow_selection selection = { .size = sizeof(selection) };

static struct iptflow_settings settings = { .size = sizeof(settings) };
static bool has_part_of_perf_clock;
static struct elf_option *elf_files;
static size_t elf_count;

static void parse_cpu(const char *text)
{
	char *copy = must(strdup(text)), *rest = copy;
	uint64_t parts[3] = {};
	size_t count = 0;

	while (rest && count < 3 && read_number(strsep(&rest, "/"), &parts[count]) &&
	       parts[count] <= UINT8_MAX)
		count++;
	if (rest || count < 2 || (count == 2 && strchr(text, '/') != strrchr(text, '/')))
		die_usage("--cpu takes family/model/stepping, such as 6/94/3, not '%s'", text);
	free(copy);
	settings.family = parts[0];
	settings.model = parts[1];
	settings.stepping = parts[2];
}

static void parse_cycle_ratio(const char *text)
{
	char *end;

	settings.cycle_ratio = strtod(text, &end);
	if (*end || !isfinite(settings.cycle_ratio) || settings.cycle_ratio <= 0)
		die_usage("--cycle-ratio takes the TSC ticks of one cycle, such as 0.8, not '%s'",
			  text);
}

/* FILE[:BASE]. A file whose own name has a colon is taken whole. */
static void parse_elf(const char *text)
{
	struct elf_option *file = APPEND(elf_files, elf_count);
	char *colon;

	*file = (struct elf_option){ must(strdup(text)), IPTFLOW_ANY_BASE };
	colon = strrchr(file->path, ':');
	if (!colon || !access(text, F_OK))
		return;
	*colon = '\0';
	if (!read_number(colon + 1, &file->base) || file->base % PAGE_SIZE)
		die_usage("--elf: '%s' is not a page's address, such as 0x555555554000", colon + 1);
}

static void take_option(int code)
{
	const struct shared_option *known = &shared[code - FIRST_SHARED_OPTION];
	uint64_t number = 0;
	char name[32];

	snprintf(name, sizeof(name), "--%s", known->name);
	if (known->most)
		number = parse_number(name, optarg, known->most);
	settings.given |= known->sets;
	has_part_of_perf_clock |= code == OPTION_TIME_ZERO || code == OPTION_TIME_SHIFT;
	switch (code) {
	case OPTION_CPU:
		parse_cpu(optarg);
		break;
	case OPTION_MTC_FREQ:
		settings.mtc_period = number;
		break;
	case OPTION_NOM_FREQ:
		settings.nominal_ratio = number;
		break;
	case OPTION_CPUID_EAX:
		settings.tsc_denominator = number;
		break;
	case OPTION_CPUID_EBX:
		settings.tsc_numerator = number;
		break;
	case OPTION_TIME_ZERO:
		settings.time_zero = number;
		break;
	case OPTION_TIME_SHIFT:
		settings.time_shift = number;
		break;
	case OPTION_TIME_MULT:
		settings.time_mult = number;
		break;
	case OPTION_TSC_KHZ:
		settings.tsc_khz = number;
		break;
	case OPTION_CYCLE_RATIO:
		parse_cycle_ratio(optarg);
		break;
	case OPTION_TID:
		selection.flags |= IPTFLOW_ONE_THREAD;
		selection.tid = (int)number;
		break;
	case OPTION_ELF:
		parse_elf(optarg);
		break;
	default:
		window_parse(name, optarg);
	}
}

int input_option(int argc, char **argv, const struct option *own, unsigned int takes)
{
	struct option options[MOST_OWN_OPTIONS + ARRAY_SIZE(shared) + 1] = {};
	size_t count = 0;

	while (own && own->name && count < MOST_OWN_OPTIONS)
		options[count++] = *own++;
	for (size_t n = 0; n < ARRAY_SIZE(shared); n++)
		if (!(shared[n].needs & ~takes))
			options[count++] = (struct option){ shared[n].name, required_argument, NULL,
							    FIRST_SHARED_OPTION + (int)n };
	for (;;) {
		int code = next_option(argc, argv, ":C:o:", options);

		if (code == 'C') {
			selection.flags |= IPTFLOW_ONE_CPU;
			selection.cpu = (int)parse_number("-C", optarg, INT_MAX);
		} else if (code >= FIRST_SHARED_OPTION) {
			take_option(code);
		} else if (code == 'o' && current_command != &export_command) {
			die_usage("unknown option '-o'");
		} else {
			return code;
		}
	}
}

/* The library gives -EINVAL where it is the value of @option that is wrong. */
static void check_option(int result, const char *option, const char *advice)
{
	if (result == -EINVAL)
		die_usage("%s: %s%s", option, iptflow_error(), advice);
	check(result);
}

static void show_progress(uint64_t bytes, void *unused)
{
	progress_add(bytes);
}

void input_open(int argc, char **argv)
{
	if (optind == argc)
		die_usage("no INPUT: name a capture, a raw trace or a perf.data file");
	if (optind + 1 < argc)
		die_usage("unexpected argument '%s'", argv[optind + 1]);
	input_open_path(argv[optind]);
}

void input_open_path(const char *path)
{
	if (has_part_of_perf_clock && !(settings.given & IPTFLOW_SET_PERF_CLOCK))
		die_usage("--pevent:time-zero and --pevent:time-shift need --pevent:time-mult");
	/* A reader that has seen enough, such as head, ends the command without a word. */
	signal(SIGPIPE, SIG_DFL);
	allow_many_files();
	check(iptflow_open(&input, path, &settings));
	for (size_t n = 0; n < elf_count; n++)
		check_option(iptflow_add_elf(input, elf_files[n].path, elf_files[n].base), "--elf",
			     ": FILE:BASE");
	check_option(iptflow_check_selection(input, &selection), "--tid", "");
	if ((selection.flags & IPTFLOW_ONE_CPU) && !input_size())
		warn("%s has no trace of CPU %d", iptflow_info(input)->name, selection.cpu);
	selection.progress = show_progress;
	window_resolve();
}

void input_refuse_coresight(const char *why)
{
	if (iptflow_info(input)->is_coresight)
		die("%s has CoreSight trace, and %s", iptflow_info(input)->name, why);
}

const char *input_fine_time(void)
{
	if (iptflow_info(input)->kind == IPTFLOW_INPUT_ARM_SNAPSHOT)
		return "more timestamps than this snapshot has";
	return iptflow_info(input)->is_coresight ?
		       "more timestamps, as from perf record -e cs_etm/timestamp/" :
		       "MTC or CYC packets";
}

uint64_t input_size(void)
{
	return iptflow_size(input, &selection);
}

void warn_at(const char *stream_name, uint64_t offset, const char *text)
{
	warn("%s, offset %" PRIu64 ": %s", stream_name, offset, text);
}

static void report_flaw(const char *text, void *unused)
{
	warn("%s", text);
}

void input_print_warnings(void)
{
	for (const char *warning; (warning = iptflow_next_warning(input));)
		warn("%s", warning);
}

struct iptflow_verdict input_verify(void)
{
	struct iptflow_verdict verdict;

	progress_hide();
	fflush(stdout);
	check_output();
	input_print_warnings();
	progress_begin("verifying", input_size(), false);
	check(iptflow_verify(input, &selection, report_flaw, NULL, &verdict));
	progress_hide();
	return verdict;
}

int input_finish(uint64_t problems)
{
	return input_verify().errors || problems ? EXIT_FAILURE : EXIT_SUCCESS;
}
