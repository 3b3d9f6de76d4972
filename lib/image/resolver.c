// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The helper calls the resolver by its address, as dlsym() would after finding it. That also
 * reaches old versions, and functions that the library does not export.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <gelf.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "entry.h"
#include "resolver.h"

#define LIMIT_SECONDS 5
#define LOADER "/lib64/ld-linux-x86-64.so.2"
/* In the helper, this descriptor takes the answer, and the next one is the library. */
#define ANSWER_FD 3
#define LIBRARY_BY_FD "/proc/self/fd/4"
/* glibc's own resolvers read the CPU's features from this private struct of its loader. */
#define LOADER_STATE "_rtld_global_ro"

#ifdef __x86_64__
#define RUNS_X86_64 true
#else
#define RUNS_X86_64 false
#endif

/* What the helper sends back. Unless @problem is empty, @address means nothing. */
struct answer {
	uint64_t address;
	char problem[256];
};

static bool is_trusted(const struct stat *status)
{
	bool is_sticky = S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX);

	return (!status->st_uid || status->st_uid == geteuid()) &&
	       (is_sticky || !(status->st_mode & 0022));
}

/* Tells whether no other user can change or replace the file at @name, or a folder on the way. */
static bool is_trusted_path(const char *name)
{
	char path[PATH_MAX], *slash;
	struct stat status;

	snprintf(path, sizeof(path), "%s", name);
	while ((slash = strrchr(path, '/'))) {
		if (stat(path, &status) || !is_trusted(&status))
			return false;
		*slash = '\0';
	}
	return true;
}

static bool is_same_file(const char *one, const char *other)
{
	struct stat a, b;

	return !stat(one, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool has_bytes_of(int fd, const struct stat *status, const struct ipt_binary *binary)
{
	bool is_equal;
	void *bytes;

	if (!S_ISREG(status->st_mode) || (size_t)status->st_size != binary->size)
		return false;
	bytes = mmap(NULL, binary->size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return false;
	is_equal = !memcmp(bytes, binary->bytes, binary->size);
	munmap(bytes, binary->size);
	return is_equal;
}

/* Checks that the binary's path, which is resolved into @real, may be run. It stays open. */
static int open_trusted(const struct ipt_binary *binary, char *real)
{
	int fd = realpath(binary->path, real) ? open(real, O_RDONLY | O_NONBLOCK | O_NOCTTY) : -1;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || !has_bytes_of(fd, &status, binary))
		return ipt_fail(-ESTALE, "the file is deleted, replaced or in a container");
	if (!is_trusted(&status))
		return ipt_fail(-EPERM, "another user owns or can write %s, so it is not run",
				real);
	return 0;
}

/* A line of the loader's list is "NAME => PATH (ADDRESS)" or "PATH (ADDRESS)". */
static int check_dependency(char *line)
{
	char *arrow = strstr(line, " => "), *address = strrchr(line, '('), real[PATH_MAX];
	char *path = arrow ? arrow + 4 : line + strspn(line, "\t");

	if (!address || address <= path)
		return 0;
	address[-1] = '\0';
	/* The file itself can be listed without a name, and the vDSO is no file. */
	if (!*path || (!arrow && !strcmp(path, "linux-vdso.so.1")))
		return 0;
	if (is_trusted_path(path) && realpath(path, real) && is_trusted_path(real))
		return 0;
	return ipt_fail(-EPERM, "another user owns or can replace %s, so it is not run", path);
}

/* The loader lists the libraries that @path needs without running any of their code. */
static int check_dependencies(const char *path)
{
	int ends[2], error = 0, status;
	char *line = NULL;
	size_t room = 0;
	FILE *list;
	pid_t child = pipe(ends) ? -1 : fork();

	if (child < 0)
		return ipt_fail_errno(LOADER);
	if (!child) {
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		/* With this variable, the loader would relocate, and so call resolvers. */
		unsetenv("LD_WARN");
		execl(LOADER, LOADER, "--list", path, NULL);
		_exit(1);
	}
	close(ends[1]);
	list = fdopen(ends[0], "r");
	if (!list)
		return ipt_fail_errno(LOADER);
	ipt_fail(0, "the loader cannot load the file");
	while (!error && getline(&line, &room, list) > 0) {
		line[strcspn(line, "\n")] = '\0';
		if (*line == '\t')
			error = check_dependency(line);
		else
			ipt_fail(0, "%s", line);
	}
	free(line);
	fclose(list);
	return waitpid(child, &status, 0) == child && !status ? error : -ENOEXEC;
}

/* A part of another glibc would misread the state of our loader. Ours lies beside our libc. */
static int check_glibc(const struct ipt_binary *binary, const char *real)
{
	void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
	char beside[PATH_MAX];
	struct link_map *map;

	if (!memmem(binary->bytes, binary->size, LOADER_STATE, sizeof(LOADER_STATE)))
		return 0;
	if (libc && !dlinfo(libc, RTLD_DI_LINKMAP, &map) && strchr(map->l_name, '/')) {
		snprintf(beside, sizeof(beside), "%.*s%s",
			 (int)(strrchr(map->l_name, '/') - map->l_name), map->l_name,
			 strrchr(real, '/'));
		if (is_same_file(beside, real))
			return 0;
	}
	return ipt_fail(-ENOEXEC, "the file is part of another glibc than this process has");
}

/* @path is NULL for the caller's own program. */
static int call_in_library(const char *path, uint64_t resolver, uint64_t *chosen)
{
	void *library = dlopen(path, RTLD_LAZY), *code;
	struct link_map *map, *holder;
	Dl_info info;

	if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map))
		return ipt_fail(-ENOEXEC, "%s", dlerror());
	code = ((void *(*)(void))(map->l_addr + resolver))();
	if (!dladdr1(code, &info, (void **)&holder, RTLD_DL_LINKMAP))
		return ipt_fail(-ENOEXEC, "its resolver chooses no code of the file");
	if (holder != map)
		return ipt_fail(-ENOEXEC, "its resolver chooses code in %s", info.dli_fname);
	*chosen = (uintptr_t)code - map->l_addr;
	return 0;
}

/* Tells whether the kernel would give the program our loader, and so run no other file. */
static bool has_our_loader(const struct ipt_binary *binary)
{
	GElf_Phdr segment;

	for (int n = 0; gelf_getphdr(binary->elf, n, &segment); n++)
		if (segment.p_type == PT_INTERP)
			return segment.p_offset <= binary->size - sizeof(LOADER) &&
			       !memcmp(binary->bytes + segment.p_offset, LOADER, sizeof(LOADER));
	return false;
}

static int ask_program(const struct ipt_binary *binary, const char *real, uint64_t resolver,
		       uint64_t *chosen)
{
	GElf_Ehdr header;
	int error;

	/* A static program learns the CPU's features only after its entry point. */
	if (!gelf_getehdr(binary->elf, &header) || !has_our_loader(binary))
		return ipt_fail(-ENOEXEC, "the program is static, or has another loader");
	if (!is_trusted_path(real))
		return ipt_fail(-EPERM, "another user can replace %s, so it is not run", real);
	error = check_dependencies(real);
	return error ? error : ipt_call_at_entry(real, header.e_entry, resolver, chosen);
}

static int ask(const struct ipt_binary *binary, uint64_t resolver, uint64_t *chosen)
{
	char real[PATH_MAX];
	int error = open_trusted(binary, real);
	const char *path;

	if (error)
		return error;
	if (is_same_file(real, "/proc/self/exe"))
		return call_in_library(NULL, resolver, chosen);
	if (ipt_binary_is_program(binary))
		return ask_program(binary, real, resolver, chosen);
	/* The descriptor stays the file that was checked, but only the path gives it an $ORIGIN. */
	path = is_trusted_path(real) ? real : LIBRARY_BY_FD;
	error = check_glibc(binary, real);
	if (!error)
		error = check_dependencies(path);
	return error ? error : call_in_library(path, resolver, chosen);
}

/* Cuts the helper off from the caller's terminal, signal handlers and descriptors. */
static bool isolate(int answer_fd)
{
	int kept = fcntl(answer_fd, F_DUPFD, ANSWER_FD), null = open("/dev/null", O_RDWR);

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	if (kept < 0 || null < 0 || setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) ||
	    setrlimit(RLIMIT_CORE, &(struct rlimit){}))
		return false;
	for (int fd = 0; fd < ANSWER_FD; fd++)
		dup2(null, fd);
	dup2(kept, ANSWER_FD);
	closefrom(ANSWER_FD + 1);
	return true;
}

__attribute__((noreturn)) static void be_helper(const struct ipt_binary *binary, uint64_t resolver,
						int answer_fd)
{
	struct answer answer = {};

	if (!isolate(answer_fd))
		_exit(1);
	if (ask(binary, resolver, &answer.address))
		snprintf(answer.problem, sizeof(answer.problem), "%s", iptdev_error());
	_exit(write(ANSWER_FD, &answer, sizeof(answer)) < 0);
}

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int read_answer(int fd, uint64_t *chosen)
{
	int64_t end = now_ms() + LIMIT_SECONDS * 1000L, left;
	struct pollfd poller = { .fd = fd, .events = POLLIN };
	struct answer answer;

	do {
		left = end - now_ms();
		if (left < 0)
			return ipt_fail(-ETIMEDOUT, "the file gave no answer in %d seconds",
					LIMIT_SECONDS);
	} while (poll(&poller, 1, (int)left) <= 0);
	if (read(fd, &answer, sizeof(answer)) != sizeof(answer))
		return ipt_fail(-ECHILD, "the library crashed or exited when it was asked");
	if (*answer.problem)
		return ipt_fail(-ENOEXEC, "%.*s", (int)sizeof(answer.problem), answer.problem);
	*chosen = answer.address;
	return 0;
}

int ipt_resolver_run(const struct ipt_binary *binary, uint64_t resolver, uint64_t *chosen)
{
	GElf_Ehdr header;
	int ends[2], error;
	pid_t helper;

	if (!RUNS_X86_64 || !gelf_getehdr(binary->elf, &header) || header.e_machine != EM_X86_64 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64)
		return ipt_fail(-ENOEXEC, "the file is for another machine or word size");
	if (pipe2(ends, O_CLOEXEC))
		return ipt_fail_errno("pipe");
	helper = fork();
	if (!helper)
		be_helper(binary, resolver, ends[1]);
	error = helper < 0 ? ipt_fail_errno("fork") : 0;
	close(ends[1]);
	if (!error) {
		error = read_answer(ends[0], chosen);
		/* The second call ends what the file has started. */
		kill(helper, SIGKILL);
		kill(-helper, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(helper, NULL, 0));
	}
	close(ends[0]);
	return error;
}
