// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <limits.h>
#include <math.h>
#include <signal.h>

#include "cli/flow/old_input.h"
#include "cli/flow/old_when.h"

#define BUS_KHZ 100000
#define MOST_OWN_OPTIONS 8

struct ipt_capture input;

static const struct {
	struct option option;
	unsigned int needs;
	/* For a whole number. */
	uint64_t most;
} shared[] = {
	{ { "cpu", required_argument, NULL, OPTION_CPU }, 0, 0 },
	{ { "mtc-freq", required_argument, NULL, OPTION_MTC_FREQ }, 0, 15 },
	{ { "nom-freq", required_argument, NULL, OPTION_NOM_FREQ }, 0, UINT8_MAX },
	{ { "cpuid-0x15.eax", required_argument, NULL, OPTION_CPUID_EAX }, 0, UINT32_MAX },
	{ { "cpuid-0x15.ebx", required_argument, NULL, OPTION_CPUID_EBX }, 0, UINT32_MAX },
	{ { "pevent:time-zero", required_argument, NULL, OPTION_TIME_ZERO }, 0, UINT64_MAX },
	{ { "pevent:time-shift", required_argument, NULL, OPTION_TIME_SHIFT }, 0, 32 },
	{ { "pevent:time-mult", required_argument, NULL, OPTION_TIME_MULT }, 0, UINT32_MAX },
	{ { "tsc-khz", required_argument, NULL, OPTION_TSC_KHZ }, 0, UINT32_MAX },
	{ { "cycle-ratio", required_argument, NULL, OPTION_CYCLE_RATIO }, 0, 0 },
	{ { "from", required_argument, NULL, OPTION_FROM }, TAKES_WINDOW, 0 },
	{ { "to", required_argument, NULL, OPTION_TO }, TAKES_WINDOW, 0 },
	{ { "last", required_argument, NULL, OPTION_LAST }, TAKES_WINDOW, 0 },
	{ { "tid", required_argument, NULL, OPTION_TID }, TAKES_WINDOW, INT_MAX },
	{ { "elf", required_argument, NULL, OPTION_ELF }, TAKES_CODE, 0 },
};

/* In the order of the options' codes. */
static struct {
	bool is_given;
	uint64_t value;
} numbers[ARRAY_SIZE(shared)];
static uint64_t cpu_parts[3];
static double cycle_ratio;
static int chosen_cpu = -1;

static void parse_cpu(const char *text)
{
	char *copy = must(strdup(text)), *rest = copy;
	size_t count = 0;

	while (rest && count < 3 && read_number(strsep(&rest, "/"), &cpu_parts[count]) &&
	       cpu_parts[count] <= UINT8_MAX)
		count++;
	if (rest || count < 2 || (count == 2 && strchr(text, '/') != strrchr(text, '/')))
		die_usage("--cpu takes family/model/stepping, such as 6/94/3, not '%s'", text);
	free(copy);
}

static void take_option(int code)
{
	size_t n = code - OPTION_CPU;
	char name[32], *end;

	numbers[n].is_given = true;
	snprintf(name, sizeof(name), "--%s", shared[n].option.name);
	if (shared[n].most) {
		numbers[n].value = parse_number(name, optarg, shared[n].most);
	} else if (code == OPTION_CPU) {
		parse_cpu(optarg);
	} else if (code == OPTION_CYCLE_RATIO) {
		cycle_ratio = strtod(optarg, &end);
		if (*end || !isfinite(cycle_ratio) || cycle_ratio <= 0)
			die_usage("%s takes the TSC ticks of one cycle, such as 0.8, not '%s'",
				  name, optarg);
	} else {
		when_parse(code, name, optarg);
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
			options[count++] = shared[n].option;
	for (;;) {
		int code = next_option(argc, argv, ":C:o:", options);

		if (code == 'C')
			chosen_cpu = (int)parse_number("-C", optarg, INT_MAX);
		else if (code >= OPTION_CPU && code < OPTION_ELF)
			take_option(code);
		else if (code == 'o' && current_command != &export_command)
			die_usage("unknown option '-o'");
		else
			return code;
	}
}

static uint64_t given_or(int code, uint64_t value)
{
	return numbers[code - OPTION_CPU].is_given ? numbers[code - OPTION_CPU].value : value;
}

static bool is_given(int code)
{
	return numbers[code - OPTION_CPU].is_given;
}

static void apply_options(void)
{
	struct ipt_clock_settings *clock = &input.clock;
	struct ipt_timebase *base = &input.timebase;

	if (is_given(OPTION_CPU)) {
		input.family = cpu_parts[0];
		input.model = cpu_parts[1];
		input.stepping = cpu_parts[2];
	}
	clock->has_mtc_period |= is_given(OPTION_MTC_FREQ);
	clock->mtc_period = given_or(OPTION_MTC_FREQ, clock->mtc_period);
	clock->nominal_ratio = given_or(OPTION_NOM_FREQ, clock->nominal_ratio);
	clock->tsc_denominator = given_or(OPTION_CPUID_EAX, clock->tsc_denominator);
	clock->tsc_numerator = given_or(OPTION_CPUID_EBX, clock->tsc_numerator);
	clock->cycle_ratio = cycle_ratio;
	if (is_given(OPTION_TSC_KHZ))
		*base = (struct ipt_timebase){ .tsc_khz = given_or(OPTION_TSC_KHZ, 0) };
	if (is_given(OPTION_TIME_MULT))
		ipt_timebase_set_perf(base, given_or(OPTION_TIME_ZERO, 0),
				      given_or(OPTION_TIME_MULT, 0),
				      given_or(OPTION_TIME_SHIFT, 0));
	else if (is_given(OPTION_TIME_ZERO) || is_given(OPTION_TIME_SHIFT))
		die_usage("--pevent:time-zero and --pevent:time-shift need --pevent:time-mult");
	/* The TSC runs at about the nominal frequency. */
	if (!base->tsc_khz)
		base->tsc_khz = clock->nominal_ratio * BUS_KHZ;
}

struct ipt_stream *input_next_stream(struct ipt_stream *stream)
{
	for (size_t n = stream ? stream + 1 - input.streams : 0; n < input.stream_count; n++)
		if (chosen_cpu < 0 || input.streams[n].cpu == chosen_cpu)
			return &input.streams[n];
	return NULL;
}

bool input_has_chosen_cpu(void)
{
	return chosen_cpu >= 0;
}

uint64_t input_size(void)
{
	uint64_t size = 0;

	for_each_stream(stream)
		size += stream->trace.size;
	return size;
}

bool input_wants_thread(int tid)
{
	return given_or(OPTION_TID, tid) == (uint64_t)tid;
}

void input_find_threads(void)
{
	check(ipt_capture_place_events(&input));
	if (!is_given(OPTION_TID))
		return;
	if (input.kind == INPUT_RAW || input.kind == INPUT_LOG)
		die_usage("--tid needs a capture or a perf.data file; only those name threads");
	for_each_stream(stream) {
		if (stream->tid && input_wants_thread(stream->tid))
			return;
		for (size_t n = 0; n < ipt_stream_event_count(stream); n++) {
			struct ipt_event event = ipt_stream_event(stream, n);

			if (ipt_event_names_task(&event) && input_wants_thread(event.task.tid))
				return;
		}
	}
	die("%s has no thread %d", input.path, (int)given_or(OPTION_TID, 0));
}

static void require_psb(void)
{
	uint8_t buffer[1 << 16];

	for (size_t n = 0; n < input.stream_count; n++) {
		struct ipt_window window = IPT_WINDOW(&input.streams[n].trace, buffer);

		if (ipt_window_next_psb(&window, 0, window.file->size) < window.file->size)
			return;
	}
	if (!input_size())
		die("%s %s", input.path, input.kind == INPUT_RAW ? "is empty" : "holds no trace");
	die("%s holds no PSB packet: it is too short to decode, or not Intel PT", input.path);
}

void input_open(int argc, char **argv)
{
	if (optind == argc)
		die_usage("no INPUT: name a capture, a raw trace or a perf.data file");
	if (optind + 1 < argc)
		die_usage("unexpected argument '%s'", argv[optind + 1]);
	/* A reader that has seen enough, such as head, ends the command without a word. */
	signal(SIGPIPE, SIG_DFL);
	allow_many_files();
	check(ipt_capture_open(&input, argv[optind]));
	if (chosen_cpu >= 0 && !input_next_stream(NULL))
		die("%s has no stream of CPU %d", input.path, chosen_cpu);
	if (input.kind != INPUT_CAPTURE)
		require_psb();
	apply_options();
	when_resolve();
}
