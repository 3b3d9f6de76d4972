// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: jit dump|sealed|writable|shared|link
 *
 * A JIT compiler in miniature, which calls each of its functions a known number of times.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define RWX (PROT_READ | PROT_WRITE | PROT_EXEC)

static uint8_t *map(int protection, int flags, int fd)
{
	void *memory = mmap(NULL, PAGE, protection, flags, fd, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

static uint8_t *map_anonymous(int protection)
{
	return map(protection, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static void protect(uint8_t *page, int protection)
{
	if (mprotect(page, PAGE, protection))
		err(1, "mprotect");
}

/* Each new executable mapping waits until the recorder has looked at the process. */
static void meet_recorder(void)
{
	map_anonymous(PROT_EXEC);
}

/* Writes a function of @size instructions: NOPs and a RET. */
static void compile(uint8_t *at, size_t size)
{
	memset(at, 0x90, size - 1);
	at[size - 1] = 0xc3;
}

static void call(const uint8_t *function, int count)
{
	while (count--)
		((void (*)(void))function)();
}

static FILE *open_map(void)
{
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	file = fopen(path, "a");
	if (!file)
		err(1, "%s", path);
	return file;
}

static void name(const uint8_t *function, size_t size, const char *text)
{
	FILE *file = open_map();

	fprintf(file, "%lx %zx %s\n", (uintptr_t)function, size, text);
	fclose(file);
}

static void dump(FILE *file, uint8_t *function, size_t size, const char *text)
{
	struct {
		uint32_t type, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t mapping, address, code_size, index;
	} load = { .size = sizeof(load) + strlen(text) + 1 + size,
		   .pid = getpid(),
		   .tid = getpid(),
		   .mapping = (uintptr_t)function,
		   .address = (uintptr_t)function,
		   .code_size = size };
	struct timespec now;

	compile(function, size);
	clock_gettime(CLOCK_MONOTONIC, &now);
	load.time = now.tv_sec * 1000000000ULL + now.tv_nsec;
	fwrite(&load, sizeof(load), 1, file);
	fwrite(text, strlen(text) + 1, 1, file);
	fwrite(function, size, 1, file);
	fflush(file);
}

static void run_dumped(void)
{
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header), EM_X86_64, 0, getpid() };
	uint8_t *page = map_anonymous(RWX);
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	file = fopen(path, "w+");
	if (!file)
		err(1, "%s", path);
	map(PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file));
	fwrite(header, sizeof(header), 1, file);
	dump(file, page, 3, "fresh");
	call(page, 1000);
	dump(file, page + 64, 4, "first");
	call(page + 64, 30);
	dump(file, page + 192, 4, "patched");
	meet_recorder();
	/* A CLC takes the place of a NOP, and the jitdump is not told. */
	page[192] = 0xf8;
	call(page + 192, 20);
	meet_recorder();
	dump(file, page + 64, 9, "second");
	call(page + 64, 50);
	dump(file, page + 128, 2, "odd\033[31m\xff");
	call(page + 128, 1);
	if (!fork()) {
		call(page, 11);
		_exit(0);
	}
	wait(NULL);
}

/* The page is never writable and executable at once. Its second function covers the first. */
static void run_sealed(void)
{
	uint8_t *page = map_anonymous(PROT_READ | PROT_WRITE);

	compile(page, 5);
	name(page, 5, "sealed");
	protect(page, PROT_READ | PROT_EXEC);
	call(page, 200);
	protect(page, PROT_READ | PROT_WRITE);
	compile(page, 40);
	name(page + 32, 8, "resealed");
	protect(page, PROT_READ | PROT_EXEC);
	call(page + 32, 300);
}

static void run_writable(void)
{
	uint8_t *page = map_anonymous(RWX);

	compile(page, 6);
	name(page, 6, "writable");
	call(page, 70);
	meet_recorder();
}

static void run_shared(void)
{
	int fd = memfd_create("code", 0);
	uint8_t *page;

	if (fd < 0 || ftruncate(fd, PAGE))
		err(1, "memfd");
	page = map(PROT_READ | PROT_EXEC, MAP_SHARED, fd);
	compile(map(PROT_READ | PROT_WRITE, MAP_SHARED, fd), 7);
	name(page, 7, "shared");
	call(page, 90);
	meet_recorder();
}

static void link_map(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	if (symlink("/etc/passwd", path))
		err(1, "%s", path);
	meet_recorder();
}

int main(int argc, char **argv)
{
	const char *mode = argc == 2 ? argv[1] : "";

	if (!strcmp(mode, "dump"))
		run_dumped();
	else if (!strcmp(mode, "sealed"))
		run_sealed();
	else if (!strcmp(mode, "writable"))
		run_writable();
	else if (!strcmp(mode, "shared"))
		run_shared();
	else if (!strcmp(mode, "link"))
		link_map();
	else
		errx(2, "usage: jit dump|sealed|writable|shared|link");
	return 0;
}
