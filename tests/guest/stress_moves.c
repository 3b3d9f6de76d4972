// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The random tester's moves. The threads share their descriptors and children
 * without any lock, so a call may meet any state. It must still end as
 * docs/abi.md says that it can.
 */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "stress.h"

#define THREADS 3
#define FIRST_FD 100
#define SESSIONS 3
#define CHILDREN 3
#define LARGEST_RING (64 * PAGE)

#define LIST(...) ((const uint64_t[]){ __VA_ARGS__ })
#define PICK(...) (LIST(__VA_ARGS__)[random_below(ARRAY_SIZE(LIST(__VA_ARGS__)))])
/* Whether the call that gave @result succeeded. If not, it must be with one of these errors. */
#define ENDS(result, ...) ends(result, (const int[]){ __VA_ARGS__, 0 })

static struct tally *tally;
static pid_t children[CHILDREN];
static void *no_access;

static _Thread_local const char *move_name;
static _Thread_local int allocation_count;
static _Thread_local bool may_lack_memory;

/* One session's mappings, which outlive its descriptors. */
static _Thread_local struct view {
	const struct ipt_status *status;
	struct ipt_reader *reader;
	const volatile uint8_t *events, *trace;
	size_t events_size, ring_size;
	uint64_t head;
} view;

static bool one_in(uint64_t count)
{
	return !random_below(count);
}

static bool ends(long result, const int *errors)
{
	if (result >= 0)
		return true;
	/* The page fault of a copy can be what lacks memory. */
	if (errno == EBADF || (may_lack_memory && (errno == ENOMEM || errno == EFAULT)))
		return false;
	while (*errors && *errors != errno)
		errors++;
	if (!*errors)
		FAIL("%s: %s", move_name, strerror(errno));
	return false;
}

/* Now and then spoils @argument, which begins with its size. */
static bool control(int fd, unsigned long command, void *argument, size_t size, const int *errors)
{
	uint8_t spoiled[PAGE] = {};

	if (!one_in(12))
		return ends(ioctl(fd, command, argument), errors);
	if (one_in(4)) {
		CHECK(!ENDS(ioctl(fd, command, no_access), EFAULT));
		return false;
	}
	memcpy(spoiled, argument, size);
	if (one_in(2))
		*(uint32_t *)spoiled = PICK(0, size - 1, size + 8, PAGE, PAGE + 1, UINT32_MAX);
	/* Not just any byte: that could ask for a huge ring, or name a stranger. */
	spoiled[PICK(4, 7, 11, size - 1, size + 1)] ^= 1 << random_below(8);
	if (ioctl(fd, command, spoiled) && errno != EINVAL && errno != E2BIG && errno != ESRCH &&
	    errno != EOPNOTSUPP)
		ends(-1, errors);
	return false;
}

#define CONTROL(fd, command, argument, ...) \
	control(fd, command, argument, sizeof(*(argument)), (const int[]){ __VA_ARGS__, 0 })

/* A start configures if need be, and a read starts. */
#define ENDS_AS_START(result, ...)                                                               \
	ENDS(result, EINVAL, EOPNOTSUPP, EPERM, EBUSY, EDQUOT, EALREADY, ESRCH, EDEADLK, ENOSPC, \
	     __VA_ARGS__)

static struct ipt_config random_config(void)
{
	struct ipt_config config = filtered(PICK(4, 4, 5, 8, 16, 64) * PAGE);

	config.mode = random_below(3);
	config.region_size = PICK(0, 0, PAGE, PAGE, 2 * PAGE);
	config.event_count = PICK(0, 8, 8, 16, 256);
	config.first_position = PICK(0, (1ULL << 32) - 100, random_below(1ULL << 62));
	config.watermark = PICK(0, 1, config.ring_size, random_below(config.ring_size));
	config.flags |= random_below(UINT32_MAX) &
			(IPT_TRACE_MTC | IPT_TRACE_CYC | IPT_TRACE_NO_RET_COMPRESSION |
			 IPT_TRACE_NO_TIMER | (config.event_count ? IPT_TRACE_SWITCHES : 0));
	config.mtc_period = config.flags & IPT_TRACE_MTC ? 9 : 0;
	if (one_in(8))
		config.flags ^= PICK(IPT_TRACE_KERNEL, IPT_TRACE_KERNEL, 1U << random_below(32));
	return config;
}

static void choose_ranges(struct ipt_config *config)
{
	memset(config->ranges, 0, sizeof(config->ranges));
	config->range_count = PICK(0, 1, 1, 2);
	if (config->range_count > 0)
		config->ranges[0] = filtered(0).ranges[0];
	if (config->range_count > 0 && one_in(4))
		config->ranges[0] = (struct ipt_range){ .type = PICK(IPT_RANGE_FILTER_IN_FILE,
								     IPT_RANGE_STOP_IN_FILE) };
	if (config->range_count > 1)
		config->ranges[1] = (struct ipt_range){ (uintptr_t)stop_here, (uintptr_t)stop_here,
							IPT_RANGE_STOP, 0 };
	if (one_in(16))
		config->ranges[random_below(IPT_MAX_RANGES)].last = random_below(UINT64_MAX);
}

static _Thread_local struct ipt_config configs[SESSIONS];

static bool replace_session(int fd, const char *node)
{
	int opened = open(node, O_RDWR | O_NONBLOCK | O_CLOEXEC);

	if (!ENDS(opened, 0))
		return false;
	ENDS(dup3(opened, fd, O_CLOEXEC), 0);
	close(opened);
	configs[fd - FIRST_FD].size = 0;
	return true;
}

static bool configure(int fd)
{
	struct ipt_config *last = &configs[fd - FIRST_FD];
	struct ipt_config config = last->size && one_in(2) ? *last : random_config();
	uint64_t ring_size = config.ring_size;

	choose_ranges(&config);
	if (!CONTROL(fd, IPT_IOC_CONFIGURE, &config, EINVAL, EOPNOTSUPP, EPERM, EBUSY, EDQUOT))
		return false;
	CHECK_EQ(config.ring_size, ring_size);
	CHECK(config.region_size >= PAGE && ring_size % config.region_size == 0);
	*last = config;
	return true;
}

static bool follow(int fd)
{
	struct ipt_follow request = { .size = sizeof(request),
				      .flags = one_in(8) ? IPT_FOLLOW_FROM_EXEC : 0,
				      .pid = children[random_below(CHILDREN)] };

	if (one_in(6))
		request.pid = (pid_t)PICK(0, getpid(), gettid() + 1, INT32_MAX, -1);
	/* Nothing outside the tester is to be followed. */
	if (request.pid > 0 && getpgid(request.pid) != getpgrp() && getpgid(request.pid) >= 0)
		request.pid = INT32_MAX;
	return CONTROL(fd, IPT_IOC_FOLLOW, &request, EINVAL, ESRCH, EPERM, EBUSY);
}

static bool open_sideband(int fd)
{
	struct ipt_sideband_config config = {
		.size = sizeof(config),
		.flags = PICK(0, IPT_SIDEBAND_HOLD_CRASHES, IPT_SIDEBAND_HOLD_CRASHES,
			      IPT_SIDEBAND_MODULES),
		.wait_ms = PICK(0, 20, 20, IPT_WAIT_FOR_EVER),
	};

	config.triggers[random_below(IPT_MAX_TRIGGERS)] =
		PICK(0, 0, (uintptr_t)stop_here, (uintptr_t)stop_here, UINT64_MAX);
	return CONTROL(fd, IPT_IOC_SIDEBAND, &config, EINVAL, ENXIO, EBUSY, EPERM, EDQUOT);
}

static bool scan(int fd)
{
	pid_t pid = (pid_t)PICK(children[random_below(CHILDREN)], children[0], getpid(), 1, -1);

	return ENDS(ioctl(fd, IPT_IOC_SCAN, pid), ENXIO, ESRCH, EPERM, ENOSPC, EDQUOT);
}

static bool insist(bool (*move)(int fd), int fd)
{
	for (unsigned int tries = 0; tries < 6; tries++)
		if (move(fd))
			return true;
	return false;
}

/* Few sessions come to have records by chance, so now and then one is made for that. */
static bool scan_new_session(int fd)
{
	return replace_session(fd, "/dev/ipt0") && insist(configure, fd) &&
	       (one_in(2) || insist(follow, fd)) && insist(open_sideband, fd) && insist(scan, fd);
}

static bool scan_any_session(int fd)
{
	return one_in(4) ? scan_new_session(fd) : scan(fd);
}

static bool open_mapped_file(int fd)
{
	int file = ioctl(fd, IPT_IOC_RECORD_FILE);

	if (!ENDS(file, ENXIO, ENOENT, EACCES, ESTALE))
		return false;
	CHECK_EQ(fcntl(file, F_GETFL) & O_ACCMODE, O_RDONLY);
	return !close(file);
}

/* The slots lie at the start of whatever has been mapped last, and some at the child's own code. */
static bool answer_record(int fd, const struct ipt_sideband_record *record)
{
	struct ipt_sideband_answer answer = { .size = sizeof(answer),
					      .flags = PICK(0, IPT_ANSWER_FINAL) };
	uint64_t inside = (uintptr_t)stop_here - record->start;

	for (unsigned int n = 0; n < IPT_SLOTS && (record->flags & IPT_RECORD_HAS_FILE); n++) {
		answer.slots[n].offset =
			record->offset + (inside < record->end - record->start ? inside : 0);
		answer.slots[n].length = PICK(0, 0, 1, UINT64_MAX);
	}
	return CONTROL(fd, IPT_IOC_ANSWER, &answer, ENXIO, ENOENT, EINVAL);
}

/* Takes records as a recorder would, and succeeds if it has opened and answered for a file. */
static bool take_records(int fd)
{
	bool has_served = false;

	if (one_in(2))
		scan_any_session(fd);
	for (uint64_t left = PICK(1, 10, 100); left; left--) {
		char text[PAGE];
		struct ipt_sideband_record record = {
			.size = sizeof(record),
			.text_size = PICK(sizeof(text), sizeof(text), 0, 1),
			.text = (uintptr_t)(one_in(32) ? no_access : text),
		};
		bool has_file;

		if (!ENDS(ioctl(fd, IPT_IOC_RECORD, &record), ENXIO, EAGAIN, EFAULT))
			break;
		CHECK(record.type >= IPT_RECORD_LOST && record.type <= IPT_RECORD_NO_SLOT);
		CHECK(record.tsc && (record.type != IPT_RECORD_CODE || record.start < record.end));
		has_file = one_in(2) && open_mapped_file(fd);
		has_served |= !one_in(4) && answer_record(fd, &record) && has_file;
	}
	return has_served;
}

static bool start(int fd)
{
	return ENDS_AS_START(
		ioctl(fd, IPT_IOC_START,
		      PICK(0, 0, 0, IPT_START_FRESH, IPT_START_FRESH, 4, IPT_START_TAKE_OVER)),
		0);
}

static bool stop(int fd)
{
	return ENDS(ioctl(fd, IPT_IOC_STOP), 0);
}

static bool flush(int fd)
{
	return ENDS(ioctl(fd, IPT_IOC_FLUSH), 0);
}

static bool next_run(int fd)
{
	return ENDS(ioctl(fd, IPT_IOC_NEXT_RUN, 0), EOVERFLOW, ESHUTDOWN, EINVAL);
}

static bool ask_caps(int fd)
{
	struct ipt_caps caps = { .size = sizeof(caps) };

	CHECK(!ENDS(ioctl(fd, _IO(IPT_IOC_TYPE, 128 + random_below(128))), ENOTTY));
	return CONTROL(fd, IPT_IOC_CAPS, &caps, 0);
}

static bool ask_status(int fd)
{
	struct ipt_status status = { .size = sizeof(status) };

	if (!CONTROL(fd, IPT_IOC_STATUS, &status, 0))
		return false;
	CHECK(status.state <= IPT_STATE_STOPPED && status.ring_size <= IPT_DEFAULT_RING_SIZE);
	return true;
}

static bool sum_blocks(int fd)
{
	struct ipt_status status = { .size = sizeof(status) };
	struct ipt_block blocks[8] = {};
	struct ipt_blocks request = { .size = sizeof(request),
				      .blocks = (uintptr_t)(one_in(16) ? no_access : blocks),
				      .count = random_below(ARRAY_SIZE(blocks) + 1) };
	uint64_t at;

	ENDS(ioctl(fd, IPT_IOC_STATUS, &status), 0);
	request.start = status.oldest + PICK(0, 0, 0, 1, -1, random_below(PAGE));
	request.end = status.head + PICK(0, 0, 0, 1, -1, -random_below(PAGE));
	at = request.start;
	if (!CONTROL(fd, IPT_IOC_BLOCKS, &request, ENXIO, EINVAL, ERANGE, ESTALE, EFAULT))
		return false;
	for (uint32_t n = 0; n < request.count; at += blocks[n++].length)
		CHECK(blocks[n].position == at && blocks[n].length);
	CHECK(at <= request.end);
	return request.count;
}

static bool read_trace(int fd)
{
	static uint8_t bytes[LARGEST_RING];
	size_t size = PICK(1, 7, PAGE, sizeof(bytes), sizeof(bytes));
	ssize_t got;

	fcntl(fd, F_SETFL, one_in(16) ? 0 : O_NONBLOCK);
	got = read(fd, one_in(16) ? no_access : bytes, size);
	if (!ENDS_AS_START(got, EAGAIN, EINTR, EFAULT))
		return false;
	CHECK(got <= (ssize_t)size);
	__atomic_add_fetch(&tally->bytes_read, got, __ATOMIC_RELAXED);
	return got;
}

static bool poll_trace(int fd)
{
	struct pollfd wait = { .fd = fd, .events = POLLIN };

	ENDS(poll(&wait, 1, (int)PICK(0, 0, 5)), EINTR);
	CHECK(!(wait.revents & ~(POLLIN | POLLHUP | POLLERR | POLLNVAL)));
	return wait.revents & POLLIN;
}

static void *map(int fd, size_t size, int protection, off_t offset)
{
	void *address = mmap(NULL, size, protection, MAP_SHARED, fd, offset);

	return ENDS(address == MAP_FAILED ? -1 : 0, ENXIO) ? address : NULL;
}

static bool unmap_session(int unused)
{
	const void *addresses[] = { view.status, view.reader, (const void *)view.events,
				    (const void *)view.trace };
	const size_t sizes[] = { PAGE, PAGE, view.events_size, 2 * view.ring_size };

	for (size_t n = 0; n < ARRAY_SIZE(sizes); n++)
		if (addresses[n])
			ENDS(munmap((void *)addresses[n], sizes[n]), 0);
	view = (struct view){};
	return addresses[0];
}

static bool map_session(int shared_fd)
{
	int fd = dup(shared_fd);

	unmap_session(0);
	view.status = map(fd, PAGE, PROT_READ, IPT_MAP_STATUS);
	if (view.status) {
		view.ring_size = view.status->ring_size;
		view.events_size = view.status->event_count * sizeof(struct ipt_event);
		view.reader = map(fd, PAGE, PROT_READ | PROT_WRITE, IPT_MAP_READER);
		view.trace = map(fd, 2 * view.ring_size, PROT_READ, IPT_MAP_TRACE);
		if (view.events_size)
			view.events = map(fd, view.events_size, PROT_READ, IPT_MAP_EVENTS);
	}
	close(fd);
	return view.trace;
}

static bool map_wrongly(int fd)
{
	off_t offset = (off_t)PICK(IPT_MAP_STATUS, IPT_MAP_EVENTS, IPT_MAP_TRACE, PAGE);
	size_t size = PICK(PAGE, 2 * PAGE, 4 * IPT_DEFAULT_RING_SIZE);
	void *address = mmap(NULL, size, (int)PICK(PROT_WRITE, PROT_READ | PROT_EXEC), MAP_SHARED,
			     fd, offset);

	CHECK(!ENDS(address == MAP_FAILED ? -1 : 0, ENXIO, EINVAL, EPERM));
	CHECK(!view.trace || mprotect((void *)view.trace, PAGE, PROT_WRITE));
	return true;
}

static uint64_t load(const __u64 *word)
{
	return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

/* Whatever was scribbled, the positions only grow and span no more than the rings. */
static bool consume(int unused)
{
	const struct ipt_status *status = view.status;
	uint64_t oldest, head, event_head;

	if (!view.reader || !view.trace)
		return false;
	oldest = load(&status->oldest);
	head = load(&status->head);
	event_head = load(&status->event_head);
	CHECK(head >= view.head && head >= oldest);
	CHECK(head <= load(&status->oldest) + view.ring_size);
	view.head = head;
	(void)view.trace[random_below(2 * view.ring_size)];
	if (view.events)
		(void)view.events[random_below(view.events_size)];
	*view.reader = (struct ipt_reader){ head, event_head };
	return head > oldest;
}

static bool scribble(int unused)
{
	uint64_t *words = (uint64_t *)view.reader, near;

	if (!words)
		return false;
	near = PICK(view.status->head, view.status->oldest, view.status->event_head);
	words[PICK(0, 0, 1, 1, random_below(PAGE / 8))] =
		PICK(near, near + 1, near - 1, near - random_below(view.ring_size),
		     near + view.ring_size, 0, UINT64_MAX, random_below(UINT64_MAX));
	return true;
}

/* Puts a new session in the place of @fd, and mostly gets it going. */
static bool reopen(int fd)
{
	static const char *const nodes[] = { "/dev/ipt", "/dev/ipt", "/dev/ipt0", "/dev/ipt1" };

	if (!replace_session(fd, nodes[random_below(ARRAY_SIZE(nodes))]))
		return false;
	if (one_in(16) || !configure(fd) || (!one_in(4) && !follow(fd)))
		return true;
	if (one_in(2) && open_sideband(fd))
		scan(fd);
	start(fd);
	return true;
}

static bool close_session(int fd)
{
	return !close(fd);
}

static bool branch(int unused)
{
	produce(PICK(10, 1000, 10000));
	if (one_in(8))
		stop_here();
	return true;
}

static bool migrate(int unused)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(random_below(2), &set);
	CPU_SET(random_below(2), &set);
	return ENDS(sched_setaffinity(0, sizeof(set), &set), 0);
}

static __noreturn void live_as_child(void)
{
	if (!one_in(4))
		close_range(3, ~0U, 0);
	for (uint64_t left = PICK(0, 5, 40, 40); left; left--) {
		branch(0);
		sleep_ms(PICK(1, 100));
		if (one_in(4))
			migrate(0);
		if (one_in(4))
			munmap(mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
			       PAGE);
		if (one_in(32) && !fork())
			left = 2;
	}
	if (one_in(8))
		abort();
	if (one_in(4))
		execlp(one_in(2) ? "setuid-marker" : "marker", "marker", "100", NULL);
	_exit(EXIT_SUCCESS);
}

static bool signal_child(pid_t pid, int signal)
{
	/* The number may have been reused. */
	return pid > 0 && getpgid(pid) == getpgrp() && !kill(pid, signal);
}

static bool fork_child(int unused)
{
	pid_t pid = fork(), *slot = &children[random_below(CHILDREN)];

	if (!pid)
		live_as_child();
	if (!ENDS(pid, EAGAIN))
		return false;
	signal_child(__atomic_exchange_n(slot, pid, __ATOMIC_RELAXED), SIGKILL);
	return true;
}

static bool kill_child(int unused)
{
	return signal_child(children[random_below(CHILDREN)], (int)PICK(SIGKILL, SIGSTOP, SIGCONT));
}

static const struct move {
	const char *name;
	bool (*make)(int fd);
	unsigned int weight;
	/* One of its first so many may fail. Not in a fork, where the kernel would warn. */
	unsigned int allocations;
} moves[] = {
	{ "open", reopen, 4, 100 },
	{ "close", close_session, 1, 4 },
	{ "configure", configure, 6, 40 },
	{ "follow", follow, 6, 8 },
	{ "start", start, 12, 8 },
	{ "stop", stop, 4, 0 },
	{ "flush", flush, 8, 0 },
	{ "next run", next_run, 8, 0 },
	{ "caps", ask_caps, 2, 0 },
	{ "status", ask_status, 3, 0 },
	{ "blocks", sum_blocks, 6, 0 },
	{ "read", read_trace, 10, 4 },
	{ "poll", poll_trace, 6, 4 },
	{ "mmap", map_session, 4, 24 },
	{ "bad mmap", map_wrongly, 1, 0 },
	{ "munmap", unmap_session, 1, 0 },
	{ "consume", consume, 8, 0 },
	{ "scribble", scribble, 8, 0 },
	{ "branch", branch, 8, 0 },
	{ "migrate", migrate, 2, 0 },
	{ "fork", fork_child, 1, 0 },
	{ "kill", kill_child, 1, 0 },
	{ "sideband", open_sideband, 2, 200 },
	{ "scan", scan_any_session, 3, 8 },
	{ "records", take_records, 12, 8 },
};

_Static_assert(ARRAY_SIZE(moves) <= MOST_MOVES, "the tally has room");

const char *untried_move(const struct tally *counts)
{
	for (size_t n = 0; n < ARRAY_SIZE(moves); n++)
		if (!counts->successes[n])
			return moves[n].name;
	return NULL;
}

static size_t choose_move(void)
{
	size_t n;

	do {
		n = random_below(ARRAY_SIZE(moves));
	} while (random_below(12) >= moves[n].weight);
	return n;
}

static void make_move(size_t n, int fd)
{
	bool succeeded;

	move_name = moves[n].name;
	may_lack_memory = allocation_count >= 0 && moves[n].allocations && one_in(4);
	if (may_lack_memory)
		fail_allocation(allocation_count, 1 + random_below(moves[n].allocations));
	succeeded = moves[n].make(fd);
	if (may_lack_memory && !allocations_to_go(allocation_count))
		__atomic_add_fetch(&tally->failed_allocations, 1, __ATOMIC_RELAXED);
	may_lack_memory = false;
	__atomic_add_fetch(&tally->successes[n], succeeded, __ATOMIC_RELAXED);
	__atomic_add_fetch(&tally->moves, 1, __ATOMIC_RELAXED);
}

/*
 * After a fork, a signal's frame on the usual stack needs a new page, and Linux kills the process
 * if that is the allocation that fails. A fork leaves these pages alone.
 */
static void take_signals_on_own_pages(void)
{
	stack_t stack = { .ss_size = 16 * PAGE };

	stack.ss_sp = mmap(NULL, stack.ss_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	CHECK(!madvise(stack.ss_sp, stack.ss_size, MADV_WIPEONFORK) && !sigaltstack(&stack, NULL));
}

static __noreturn void *move_for_ever(void *seed)
{
	take_signals_on_own_pages();
	seed_random((uintptr_t)seed);
	allocation_count = open_allocation_count();
	migrate(0);
	for (;;) {
		int fd = FIRST_FD + (int)random_below(SESSIONS);

		make_move(fcntl(fd, F_GETFD) < 0 ? 0 : choose_move(), fd);
	}
}

static void interrupt(int signal)
{
}

static void name_the_move(int signal, siginfo_t *cause, void *unused)
{
	FAIL("%s: SIGSEGV with code %d at %p", move_name, cause->si_code, cause->si_addr);
}

void make_moves(struct tally *counts, uint64_t seed, bool as_user)
{
	pthread_t thread;

	tally = counts;
	seed_random(seed);
	no_access = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (as_user)
		become_user();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigaction(SIGURG, &(struct sigaction){ .sa_handler = interrupt, .sa_flags = SA_ONSTACK },
		  NULL);
	sigaction(SIGSEGV,
		  &(struct sigaction){ .sa_sigaction = name_the_move, .sa_flags = SA_SIGINFO },
		  NULL);
	/* A child is then reaped as it dies, perhaps while it is being followed. */
	signal(SIGCHLD, SIG_IGN);
	fork_child(0);
	for (unsigned int n = 1; n < THREADS; n++)
		CHECK(!pthread_create(&thread, NULL, move_for_ever,
				      (void *)random_below(UINT64_MAX)));
	move_for_ever((void *)random_below(UINT64_MAX));
}
