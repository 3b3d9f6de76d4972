// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: ender [thunk [survives]]
 *
 * Has a child die of SIGSEGV in each of several ways that are easy to misread, and prints each
 * way's name and its child's id. With an argument it goes that one way itself.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096

/* This calls its argument. It has a page to itself, which some ways take away. */
void distant(void (*callee)(void));

__asm__(".pushsection .text.distant, \"ax\"\n"
	".balign 4096\n"
	".type distant, @function\n"
	"distant: push %rax; call *%rdi; pop %rax; ret\n"
	".size distant, . - distant\n"
	".balign 4096\n"
	".type __x86_indirect_thunk_rax, @function\n"
	"__x86_indirect_thunk_rax: call 1f; int3; 1: mov %rax, (%rsp); ret\n"
	".size __x86_indirect_thunk_rax, . - __x86_indirect_thunk_rax\n"
	".popsection");

static int *volatile nowhere;
static volatile int steps;
static int survives;

static void step(void)
{
	steps++;
}

static void store(void)
{
	*nowhere = 7; /* The store. */
}

static void raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

/* The second signal is blocked until the handler has returned through its trampoline. */
static void reraise(void)
{
	signal(SIGSEGV, raise_again);
	store(); /* The call that is handled. */
}

static void call_null(void)
{
	void (*volatile pointer)(void) = NULL;

	pointer(); /* The call of null. */
}

static void reset(int number)
{
	signal(number, SIG_DFL);
}

/* The fault comes a second time once the handler has returned. */
static void again(void)
{
	signal(SIGSEGV, reset);
	call_null();
}

static void store_in_handler(int number)
{
	store();
}

static void nested(void)
{
	signal(SIGSEGV, store_in_handler);
	call_null();
}

static void thunk(void)
{
	void (*const callees[])(void) = { NULL, step };

	__asm__ volatile("call __x86_indirect_thunk_rax" : : "a"(callees[survives]) : "memory");
	_exit(0);
}

static void unmap(void)
{
	munmap(distant, PAGE);
}

static void unmapped(void)
{
	void (*volatile pointer)(void (*)(void)) = distant;

	unmap();
	pointer(step); /* The call of what is unmapped. */
}

static void forbidden(void)
{
	mprotect(distant, PAGE, PROT_READ);
	distant(step); /* The call of what is forbidden. */
}

static void withdrawn(void)
{
	distant(unmap);
}

static void handler(void)
{
	signal(SIGILL, (void *)distant);
	unmap();
	__builtin_trap();
}

static __attribute__((naked)) void scribble(void *place)
{
	__asm__("movb $0, (%rdi); ret");
}

/* The signal's address is that of the instruction here too, although it could be fetched. */
static void itself(void)
{
	scribble(scribble);
}

static void operand(void)
{
	__asm__ volatile("call *(%0)" : : "D"(0xdeadbeefdeadbeef));
}

/* Nothing is mapped where the timer's signal is to have its stack. */
static void frame(void)
{
	const struct sigaction action = { .sa_handler = raise_again, .sa_flags = SA_ONSTACK };
	const stack_t stack = { .ss_sp = (void *)PAGE, .ss_size = 16UL * PAGE };

	sigaltstack(&stack, NULL);
	sigaction(SIGALRM, &action, NULL);
	ualarm(20000, 0);
	while (steps >= 0)
		steps = 1;
}

/* The return has a valid address to go to, but no stack to read it from or to handle that on. */
static void stackless(void)
{
	signal(SIGSEGV, raise_again);
	__asm__ volatile("xor %esp, %esp; ret");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {
		{ "reraise", reraise },	    { "thunk", thunk },		{ "unmapped", unmapped },
		{ "forbidden", forbidden }, { "withdrawn", withdrawn }, { "handler", handler },
		{ "itself", itself },	    { "operand", operand },	{ "frame", frame },
		{ "stackless", stackless }, { "again", again },		{ "nested", nested },
	};

	survives = argc > 2;
	if (argc > 1)
		thunk();
	for (size_t n = 0; n < sizeof(ways) / sizeof(*ways); n++) {
		if (!fork()) {
			ways[n].run();
			_exit(2);
		}
		printf("%s %d\n", ways[n].name, wait(NULL));
	}
	return 0;
}
