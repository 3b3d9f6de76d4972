// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Does what its arguments say, one after the other, for ipt record to watch. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION(name)                                \
	static __attribute__((noipa)) void name(void) \
	{                                             \
		asm volatile("");                     \
	}

FUNCTION(marker)
FUNCTION(before)
FUNCTION(after)
FUNCTION(trigger)

static __attribute__((noipa)) void crash(void)
{
	asm volatile("nop; nop; movb $0, 0");
}

static void parent(void)
{
	getppid();
}

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static void repeat(void (*function)(void), long count)
{
	while (count--)
		function();
}

static void *migrate_and_mark(void *unused)
{
	for (int n = 0; n < 20; n++) {
		move_to(n % 2);
		repeat(marker, 50);
		usleep(1000);
	}
	return NULL;
}

/* Four threads, a fork, and a fork that execs: six times 1,000 calls. */
static void crowd(char *program)
{
	pthread_t threads[4];

	for (int n = 0; n < 2; n++) {
		if (fork())
			continue;
		if (n)
			execlp(program, program, "migrate", NULL);
		migrate_and_mark(NULL);
		_exit(0);
	}
	for (int n = 0; n < 4; n++)
		pthread_create(&threads[n], NULL, migrate_and_mark, NULL);
	for (int n = 0; n < 4; n++)
		pthread_join(threads[n], NULL);
	while (wait(NULL) > 0)
		;
}

static bool has_triggered;

static void *trigger_soon(void *unused)
{
	move_to(0);
	usleep(20000);
	trigger();
	__atomic_store_n(&has_triggered, true, __ATOMIC_RELAXED);
	repeat(after, 1000000);
	return NULL;
}

/* Calls before() until a thread on another CPU has called trigger(), then after(). */
static void race(void)
{
	pthread_t thread;

	move_to(1);
	repeat(before, 100000);
	pthread_create(&thread, NULL, trigger_soon, NULL);
	while (!__atomic_load_n(&has_triggered, __ATOMIC_RELAXED))
		repeat(before, 10);
	repeat(after, 8000000);
	pthread_join(thread, NULL);
}

static void beat(void)
{
	marker();
	trigger();
	usleep(1000);
}

static void doom(void)
{
	if (!fork())
		crash();
	wait(NULL);
}

/* Has a child do its work under ptrace, as under a debugger. */
static void debug(void)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) || raise(SIGSTOP))
			_exit(1);
		migrate_and_mark(NULL);
		_exit(0);
	}
	while (wait(&status) == pid && WIFSTOPPED(status))
		ptrace(PTRACE_CONT, pid, NULL, NULL);
	if (status)
		exit(1);
}

static void take_a_name(void)
{
	prctl(PR_SET_NAME, "restless");
}

static void say(void)
{
	puts("done");
}

static void *take_name_and_mark(void *name)
{
	pthread_setname_np(pthread_self(), name);
	marker();
	return NULL;
}

static void run_thread(const char *name)
{
	pthread_t thread;

	pthread_create(&thread, NULL, take_name_and_mark, (void *)name);
	pthread_join(thread, NULL);
}

static void act(const char *word, char *program)
{
	static const struct {
		const char *word;
		void (*function)(void);
	} plain[] = { { "marker", marker },   { "before", before },	 { "after", after },
		      { "trigger", trigger }, { "crash", crash },	 { "race", race },
		      { "parent", parent },   { "beat", beat },		 { "doom", doom },
		      { "debug", debug },     { "rename", take_a_name }, { "say", say } };
	const char *times = strchr(word, '*');

	for (size_t n = 0; n < sizeof(plain) / sizeof(*plain); n++)
		if (!strncmp(word, plain[n].word, strlen(plain[n].word)))
			repeat(plain[n].function, times ? strtol(times + 1, NULL, 10) : 1);
	if (!strcmp(word, "migrate"))
		migrate_and_mark(NULL);
	else if (!strcmp(word, "crowd"))
		crowd(program);
	else if (!strncmp(word, "thread=", 7))
		run_thread(word + 7);
	else if (!strcmp(word, "rest"))
		sleep(2);
	else if (!strcmp(word, "stop"))
		raise(SIGSTOP);
	else if (*word == '/' && !dlopen(word, RTLD_NOW))
		exit(1);
}

int main(int argc, char **argv)
{
	for (int n = 1; n < argc; n++)
		act(argv[n], argv[0]);
	return 0;
}
