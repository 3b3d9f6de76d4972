// SPDX-License-Identifier: GPL-2.0 OR MIT
/* ipt decode: prints or counts the instructions that ran, or the branches that were taken. */
#include <inttypes.h>

#include "cli/input/label.h"
#include "cli/input/listing.h"

enum { OPTION_COUNT = 1, OPTION_BRANCHES, OPTION_TIME, OPTION_LINES, OPTION_ASM };

static bool wants_count, wants_branches, wants_asm;
static uint64_t instructions;

static void begin_line(const struct iptflow_thread *thread, uint64_t tsc)
{
	static struct iptflow_time_text time = { "?" };
	static uint64_t time_tsc;

	print_thread(thread);
	if (!(selection.flags & IPTFLOW_TIMED))
		return;
	if (tsc != time_tsc)
		time = format_time(tsc);
	time_tsc = tsc;
	fputs_unlocked(time.text, stdout);
	fputs_unlocked("  ", stdout);
}

/* Prints the address and its label. printf() would take most of the time. */
static void print_address(const struct iptflow_code *code, uint64_t address)
{
	char text[18] = { [16] = ' ', [17] = ' ' };

	for (int n = 0; n < 16; n++)
		text[n] = "0123456789abcdef"[address >> (60 - 4 * n) & 15];
	fwrite_unlocked(text, 1, sizeof(text), stdout);
	print_label(code, address);
}

static unsigned int instruction_size(const struct iptflow_code *code, uint64_t address, uint8_t isa)
{
	struct label *label = label_at(code, address);

	if (!label->size || label->isa != isa) {
		label->isa = isa;
		label->size = iptflow_instruction_size(code, address, isa);
	}
	return label->size;
}

static void end_line(const struct iptflow_code *code, uint64_t address, uint8_t isa)
{
	if (wants_asm) {
		putchar_unlocked('\t');
		fputs_unlocked(iptflow_disassemble(code, address, isa).text, stdout);
	}
	putchar_unlocked('\n');
}

static void print_instructions(const struct iptflow_batch *batch, const struct iptflow_item *range)
{
	uint64_t address = range->address;

	for (uint32_t left = range->count; left; left--) {
		if (listing_shows_line()) {
			begin_line(batch->thread, range->tsc);
			print_address(batch->code, address);
			end_line(batch->code, address, range->isa);
		}
		if (left > 1)
			address += instruction_size(batch->code, address, range->isa);
	}
}

static void print_branch(const struct iptflow_batch *batch, const struct iptflow_item *range)
{
	bool is_taken = range->branch != IPTFLOW_CONDITIONAL ||
			range->next != range->last + range->last_size;

	if (range->branch == IPTFLOW_NO_BRANCH || !range->next || !is_taken ||
	    !listing_shows_line())
		return;
	begin_line(batch->thread, range->tsc);
	print_address(batch->code, range->last);
	fputs_unlocked(" => ", stdout);
	print_address(batch->code, range->next);
	end_line(batch->code, range->last, range->isa);
}

static void print_event(const struct iptflow_batch *batch, const struct iptflow_item *event)
{
	if (!listing_shows_remarks())
		return;
	begin_line(batch->thread, event->tsc);
	if (event->kind == IPTFLOW_INTERRUPT) {
		fputs("[interrupt or fault at ", stdout);
		print_address(batch->code, event->address);
		puts("]");
	} else {
		print_remark(iptflow_describe(input, batch->code, event));
	}
}

static void take_problem(const struct iptflow_batch *batch, const struct iptflow_item *item)
{
	const char *text = listing_report(batch->thread, batch->code, item);

	if (item->kind != IPTFLOW_SKIP && !wants_count && listing_shows_remarks())
		print_remark(text);
}

static void take_item(const struct iptflow_batch *batch, const struct iptflow_item *item)
{
	switch (item->kind) {
	case IPTFLOW_RANGE:
		if (wants_branches)
			print_branch(batch, item);
		else
			print_instructions(batch, item);
		break;
	case IPTFLOW_COUNT:
		instructions += item->value;
		break;
	case IPTFLOW_INTERRUPT:
	case IPTFLOW_STOP:
	case IPTFLOW_VALUE:
	case IPTFLOW_TRANSACTION_BEGIN:
	case IPTFLOW_TRANSACTION_COMMIT:
	case IPTFLOW_TRANSACTION_ABORT:
	case IPTFLOW_NOTE:
		print_event(batch, item);
		break;
	case IPTFLOW_TRIGGER:
		if (!wants_count)
			print_event(batch, item);
		break;
	case IPTFLOW_GUEST_ENTRY:
	case IPTFLOW_GUEST_EXIT:
		listing_count_guest(item);
		if (!wants_count)
			print_event(batch, item);
		break;
	case IPTFLOW_SKIP:
	case IPTFLOW_GAP:
	case IPTFLOW_ERROR:
		take_problem(batch, item);
		break;
	default:
		break;
	}
}

static void read_all(void)
{
	struct iptflow_reader *reader;
	struct iptflow_batch batch;

	check(iptflow_reader_open(&reader, input, &selection,
				  wants_count ? IPTFLOW_COUNTS : IPTFLOW_RANGES));
	while (check(iptflow_read(reader, &batch))) {
		for (size_t n = 0; n < batch.count; n++)
			take_item(&batch, &batch.items[n]);
		check_output();
	}
	iptflow_reader_close(reader);
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "count", no_argument, NULL, OPTION_COUNT },
		{ "branches", no_argument, NULL, OPTION_BRANCHES },
		{ "time", no_argument, NULL, OPTION_TIME },
		{ "lines", no_argument, NULL, OPTION_LINES },
		{ "asm", no_argument, NULL, OPTION_ASM },
		{},
	};
	int status;

	for (int option; (option = input_option(argc, argv, options, LISTING_OPTIONS)) != -1;) {
		wants_count |= option == OPTION_COUNT;
		wants_asm |= option == OPTION_ASM;
		wants_branches |= option == OPTION_BRANCHES;
		selection.flags |= option == OPTION_TIME ? IPTFLOW_TIMED : 0;
		labels_have_lines |= option == OPTION_LINES;
	}
	if (wants_count && (last_lines || wants_branches || wants_asm))
		die_usage(
			"--count counts instructions, so it excludes --asm, --branches and --last N");
	input_open(argc, argv);
	status = listing_run(read_all, !wants_count);
	if (wants_count)
		printf("%" PRIu64 "\n", instructions);
	return status;
}

const struct command decode_command = {
	.name = "decode",
	.summary = "print every instruction that ran",
	.help = "Usage: ipt decode [OPTION]... INPUT\n\n"
		"Prints the address and function of every instruction that ran. Lines in\n"
		"brackets name the thread, or say that something else happened there.\n\n"
		"  --count            print only the number of instructions\n"
		"  --branches         print only the branches that were taken, FROM => TO\n"
		"  --asm              end each line with a tab and its instruction, in Intel syntax\n"
		"  --time             begin each line with its time\n"
		"  --lines            add source files and lines\n" LISTING_HELP,
	.run = run,
};
