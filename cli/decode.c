// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "flow/walk.h"

static uint64_t instructions;

static void count_instruction(const struct runner *runner, const struct pt_insn *insn)
{
	instructions++;
}

static void print_address(const struct runner *runner, uint64_t address)
{
	printf("%016" PRIx64 "  ", address);
	print_place(space_find(runner->space, address), address);
}

static void print_instruction(const struct runner *runner, const struct pt_insn *insn)
{
	print_runner(runner);
	print_address(runner, insn->ip);
	putchar('\n');
}

static void print_event(const struct runner *runner, const struct pt_event *event)
{
	if (event->type == ptev_async_disabled) {
		print_runner(runner);
		fputs("[interrupt or fault at ", stdout);
		print_address(runner, event->variant.async_disabled.at);
		puts("]");
	} else if (event->type == ptev_stop) {
		print_runner(runner);
		puts("[stop range]");
	}
}

static int run(int argc, char **argv)
{
	static const struct option count = { "count", no_argument, NULL, 1 };
	static const struct visitor counter = { .instruction = count_instruction };
	static const struct visitor printer = { print_instruction, print_event, print_restart };
	const struct visitor *visitor = &printer;
	int status;

	while (walk_options(argc, argv, count))
		visitor = &counter;
	status = walk(argc, argv, visitor);
	if (visitor == &counter)
		printf("%" PRIu64 "\n", instructions);
	return status;
}

const struct command decode_command = {
	.name = "decode",
	.summary = "print every instruction that ran",
	.help = "Usage: ipt decode [OPTION]... INPUT\n\n"
		"Prints the address and function of every instruction that ran. Lines in\n"
		"brackets name the thread, or say that something else happened there.\n\n"
		"  --count            print only the number of instructions\n" WALK_HELP,
	.run = run,
};
