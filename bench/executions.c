// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage, in a guest with --icount: executions json|xml FILE COMMAND...
 *
 * Does for COMMAND's fork server what afl-fuzz must do for each execution, and nothing more: it
 * hands over a document, clears the map, waits, and looks through the map. Documents go to FILE, or
 * to shared memory if the server asks for that. It prints the instructions of a mean execution.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include "documents.h"
#include "meter.h"

#define EXECUTIONS 2000
#define SHARED_SIZE MIB
/* These are from types.h and config.h of AFL++. */
#define CONTROL_FD 198
#define STATUS_FD 199
#define HAS_OPTIONS 0x80000001U
#define HAS_MAP_SIZE 0x40000000U
#define WANTS_SHARED_INPUT 0x01000000U

static struct {
	char *text;
	size_t size;
} documents[EXECUTIONS];

static int control[2], status[2], file;
static uint32_t greeting, *shared_input;
static uint64_t *map;
static size_t map_words;
static pid_t child;

static void *share(const char *variable)
{
	int id = shmget(IPC_PRIVATE, SHARED_SIZE, 0600);
	void *memory = shmat(id, NULL, 0);
	char text[16];

	snprintf(text, sizeof(text), "%d", id);
	MUST(memory != (void *)-1 && !shmctl(id, IPC_RMID, NULL) && !setenv(variable, text, 1));
	return memory;
}

static uint32_t hear(void)
{
	uint32_t word;

	MUST(read(status[0], &word, sizeof(word)) == sizeof(word));
	return word;
}

static void say(uint32_t word)
{
	MUST(write(control[1], &word, sizeof(word)) == sizeof(word));
}

static pid_t start_server(char **command)
{
	pid_t server;

	map = share("__AFL_SHM_ID");
	shared_input = share("__AFL_SHM_FUZZ_ID");
	MUST(!pipe2(control, O_CLOEXEC) && !pipe2(status, O_CLOEXEC) &&
	     !setenv("LD_BIND_NOW", "1", 1));
	server = fork();
	if (!server) {
		MUST(dup2(control[0], CONTROL_FD) >= 0 && dup2(status[1], STATUS_FD) >= 0);
		MUST(execvp(command[0], command) >= 0);
	}
	close(status[1]);
	greeting = hear();
	MUST(server > 0 && (greeting & HAS_MAP_SIZE));
	map_words = ((greeting & 0xfffffe) >> 1) / sizeof(*map) + 1;
	MUST(map_words * sizeof(*map) <= SHARED_SIZE);
	if (greeting & WANTS_SHARED_INPUT)
		say(HAS_OPTIONS | WANTS_SHARED_INPUT);
	return server;
}

static void hand_over(const char *text, size_t size)
{
	if (greeting & WANTS_SHARED_INPUT) {
		*shared_input = size;
		memcpy(shared_input + 1, text, size);
	} else {
		MUST(pwrite(file, text, size, 0) == (ssize_t)size && !ftruncate(file, (off_t)size));
	}
}

static void execute(unsigned long count)
{
	for (unsigned long n = 0; n < count; n++) {
		uint64_t edges = 0;
		int end;

		hand_over(documents[n].text, documents[n].size);
		memset(map, 0, map_words * sizeof(*map));
		say(0);
		child = (pid_t)hear();
		end = (int)hear();
		/* The first word has counters that are set in every run. */
		for (size_t word = 1; word < map_words; word++)
			edges |= map[word];
		if (WIFSIGNALED(end) || !edges)
			errx(1, "execution %lu has crashed or has no edges", n);
	}
}

int main(int argc, char **argv)
{
	pid_t server;

	if (argc < 4)
		errx(2, "usage: executions json|xml FILE COMMAND...");
	for (size_t n = 0; n < EXECUTIONS; n++)
		documents[n].text =
			make_document(strcmp(argv[1], "xml") ? JSON : XML, &documents[n].size);
	file = open(argv[2], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	MUST(file >= 0);
	server = start_server(argv + 3);
	printf("%.0f\n", (double)measure(execute, EXECUTIONS).instructions / EXECUTIONS);
	/* A persistent child of AFL++ would stay. */
	if (greeting & WANTS_SHARED_INPUT)
		kill(child, SIGKILL);
	close(control[1]);
	MUST(waitpid(server, NULL, 0) == server);
	return 0;
}
