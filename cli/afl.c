// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * ipt afl: stands where AFL++ expects an instrumented program, and speaks its fork server's protocol.
 *
 * It speaks the form that AFL++ 4.04 has and that later releases still take: see
 * afl_fsrv_start() in their src/afl-forkserver.c. Without a fork server, it makes one run.
 */
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <iptflow.h>

#include "cli/afl/orphans.h"
#include "cli/afl/areas.h"
#include "cli/afl/runs.h"
#include "cli/cli.h"
#include "cli/record/filter.h"

#define AFL_CONTROL_FD 198
#define AFL_STATUS_FD 199
/* AFL++ also looks for the first of these in a program, to tell whether it is instrumented. */
#define AFL_MAP_VARIABLE "__AFL_SHM_ID"
#define AFL_INPUT_VARIABLE "__AFL_SHM_FUZZ_ID"
/* The bits of the greeting. */
#define AFL_HAS_OPTIONS 0x80000001U
#define AFL_HAS_MAP_SIZE 0x40000000U
#define AFL_WANTS_SHARED_INPUT 0x01000000U
#define AFL_LARGEST_MAP (1U << 23)

enum { OPTION_FILTER = 1, OPTION_ENTRY, OPTION_PERSISTENT };

static const char *entry;
static struct runs runs;
/* The ids of AFL's shared memory, or -1. */
static int map_id, input_id;

/*
 * Returns a descriptor for AFL's standard error, or -1. A copy of its own is best: in a log file, what
 * goes through another can be overwritten. But Yama lets a process take none from its parent.
 */
static int open_fuzzers_stderr(void)
{
	int process = (int)syscall(SYS_pidfd_open, getppid(), 0);
	int fd = (int)syscall(SYS_pidfd_getfd, process, STDERR_FILENO, 0);
	char *path = text_of("/proc/%d/fd/%d", getppid(), STDERR_FILENO);

	if (fd < 0)
		fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
	close(process);
	free(path);
	return fd;
}

/* AFL sends our standard error to /dev/null, where the target's stays. Its user sees only its own. */
static void take_fuzzers_stderr(void)
{
	struct stat own, null;
	FILE *theirs;

	if (fstat(STDERR_FILENO, &own) || stat("/dev/null", &null) || own.st_rdev != null.st_rdev)
		return;
	theirs = fdopen(open_fuzzers_stderr(), "w");
	if (theirs && !setvbuf(theirs, NULL, _IOLBF, 0))
		stderr = theirs;
}

static void parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "filter", required_argument, NULL, OPTION_FILTER },
		{ "entry", required_argument, NULL, OPTION_ENTRY },
		{ "persistent", required_argument, NULL, OPTION_PERSISTENT },
		{},
	};

	for (int option; (option = next_option(argc, argv, "+:", options)) != -1;) {
		if (option == OPTION_FILTER) {
			areas_parse(optarg);
			continue;
		}
		if (entry)
			die_usage("there can be only one --entry or --persistent");
		entry = trim(optarg);
		runs.is_persistent = option == OPTION_PERSISTENT;
	}
	if (optind == argc)
		die_usage("say what to fuzz: -- TARGET [ARG]...");
	if (!getenv(AFL_MAP_VARIABLE))
		die_usage(
			"ipt afl is for the tools of AFL++ to run: afl-fuzz -i in -o out -- ipt afl -- TARGET @@");
}

/* The address is hexadecimal with or without 0x, as objdump shows it. */
static uint64_t find_entry_address(void)
{
	char *end;
	uint64_t address = runs.server.bias + strtoull(entry, &end, 16);
	bool is_code = false;
	struct ipt_maps maps;

	check(ipt_maps_read(&maps, runs.server.pid));
	for (size_t n = 0; n < maps.count; n++)
		is_code |= address >= maps.list[n].start && address < maps.list[n].end;
	ipt_maps_free(&maps);
	if (*end || !is_code)
		die_usage("'%s' is not the address of any code of the target", entry);
	return address;
}

static uint64_t find_entry(void)
{
	struct filter *parsed = NULL;
	struct ipt_range range;
	size_t count = 0;

	if (isdigit((unsigned char)*entry))
		return find_entry_address();
	if (!spec_parse(entry, &parsed, &count) || count != 1 || parsed->to ||
	    !strcmp(parsed->from, "*"))
		die_usage("'%s' is neither FUNCTION[@FILE] nor an address", entry);
	if (iptflow_find_range(runs.server.pid, parsed->from, parsed->file, &range))
		die_usage("cannot start at '%s': %s", entry, iptdev_error());
	free(parsed);
	return range.first;
}

static void open_feedback(void)
{
	static struct ipt_area areas[IPT_MAX_RANGES];
	size_t count = areas_find(runs.server.pid, areas);

	check(ipt_feedback_open(&runs.feedback, runs.server.pid, areas, count));
	if (runs.feedback.map_size > AFL_LARGEST_MAP)
		die("the target needs %zu counters, which AFL++ cannot take; a --filter covers less",
		    runs.feedback.map_size);
}

/* The target must not see the variable: if some of it is instrumented, that would count edges too. */
static int take_shared_memory(const char *variable)
{
	const char *text = getenv(variable);
	uint64_t id;

	if (!text)
		return -1;
	if (!read_number(text, &id) || id > INT_MAX)
		die("%s is not the id of System V shared memory; this build of AFL++ uses another kind",
		    variable);
	unsetenv(variable);
	return (int)id;
}

/* AFL++ may begin with a map that is too small, and only ask how large it has to be. */
static void attach_map(void)
{
	struct shmid_ds about;

	runs.map = shmat(map_id, NULL, 0);
	if (runs.map == (void *)-1 || shmctl(map_id, IPC_STAT, &about))
		die("cannot attach the map of AFL++: %s", strerror(errno));
	if (about.shm_segsz < runs.feedback.map_size)
		die("the map of AFL++ is too small; set AFL_MAP_SIZE=%zu", runs.feedback.map_size);
}

/* These exit once AFL has gone. */
static uint32_t hear(void)
{
	uint32_t word;

	if (read(AFL_CONTROL_FD, &word, sizeof(word)) != sizeof(word))
		exit(EXIT_SUCCESS);
	return word;
}

static void say(uint32_t word)
{
	if (write(AFL_STATUS_FD, &word, sizeof(word)) != sizeof(word))
		exit(EXIT_SUCCESS);
}

static __noreturn void serve(void)
{
	say(AFL_HAS_OPTIONS | AFL_HAS_MAP_SIZE | (runs.feedback.map_size - 1) << 1 |
	    (runs.is_persistent ? AFL_WANTS_SHARED_INPUT : 0));
	if (runs.is_persistent)
		hear();
	for (;;) {
		bool was_killed = hear();

		if (!runs.map)
			attach_map();
		say(run_begin(&runs, was_killed));
		say(run_finish(&runs));
	}
}

/* Ends as the target has ended, which is how afl-showmap learns of a crash. */
static __noreturn void run_once(void)
{
	int status;

	attach_map();
	run_begin(&runs, false);
	status = run_finish(&runs);
	runs_report_unloaded(&runs);
	end_like(status);
}

static enum server_mode choose_mode(bool is_served)
{
	if (!runs.is_persistent)
		return SERVER_FORKS;
	if (is_served && input_id < 0)
		die("--persistent needs test cases in shared memory, and this tool has none there");
	return is_served ? SERVER_CALLS_WITH_INPUT : SERVER_CALLS;
}

static int run(int argc, char **argv)
{
	bool is_served = !fcntl(AFL_CONTROL_FD, F_SETFD, FD_CLOEXEC) &&
			 !fcntl(AFL_STATUS_FD, F_SETFD, FD_CLOEXEC);

	if (getenv(AFL_MAP_VARIABLE))
		take_fuzzers_stderr();
	parse_arguments(argc, argv);
	/* Otherwise each run would bind the same functions again, and through other edges at first. */
	if (!getenv("LD_BIND_LAZY"))
		setenv("LD_BIND_NOW", "1", 0);
	map_id = take_shared_memory(AFL_MAP_VARIABLE);
	input_id = take_shared_memory(AFL_INPUT_VARIABLE);
	orphans_guard();
	server_start(&runs.server, argv + optind);
	allow_many_files();
	if (entry)
		server_run_to(&runs.server, find_entry(), entry);
	server_release(&runs.server, choose_mode(is_served), input_id);
	open_feedback();
	if (is_served)
		serve();
	run_once();
}

const struct command afl_command = {
	.name = "afl",
	.summary = "give AFL++ the coverage of a program that was never instrumented",
	.help = "Usage: afl-fuzz -i IN -o OUT -- ipt afl [OPTION]... -- TARGET [ARG]...\n\n"
		"Makes a fork server of TARGET, and gives AFL++ the edges of each run, with those\n"
		"of its threads and children. afl-showmap, afl-cmin and afl-tmin take it too.\n\n"
		"  --filter SPEC          cover FUNCTION[@FILE] or FILE, and not the program; may be\n"
		"                         repeated. A file that is loaded later needs its path\n"
		"  --entry FUNCTION       fork there, and not as soon as the loader is done. In a\n"
		"                         stripped program, give its address as objdump shows it\n"
		"  --persistent FUNCTION  call FUNCTION(buffer, length) for each test case, many\n"
		"                         times in one process, once the program has reached it\n",
	.run = run,
};
