// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: inlines CAPTURE FILE
 *
 * For each instruction of FILE that ran, prints its address as linked and the inlined functions
 * that the call reader has open there, innermost first, each with the line of its call.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <iptflow.h>

#define MOST_SLOTS 4096

static struct iptflow_call open_calls[MOST_SLOTS];

static void print_range(const struct iptflow_call *entry, const char *file)
{
	struct iptflow_binary binary = iptflow_binary(entry->code, entry->event.address);
	uint64_t address = entry->event.address;

	if (strcmp(binary.path, file) != 0 || !entry->slot)
		return;
	for (uint32_t n = 0; n < entry->event.count; n++) {
		printf("0x%016lx", address - binary.bias);
		for (const struct iptflow_call *call = &open_calls[entry->slot]; call->inlined;
		     call = &open_calls[call->caller])
			printf(" %s:%d", call->inlined->function->symbol, call->inlined->line);
		putchar('\n');
		address += iptflow_instruction_size(entry->code, address, entry->event.isa);
	}
}

int main(int argc, char **argv)
{
	const struct iptflow_call_options options = { .size = sizeof(options),
						      .order = IPTFLOW_STARTS_AND_ENDS,
						      .flags = IPTFLOW_WITH_ITEMS |
							       IPTFLOW_WITH_INLINED };
	const struct iptflow_call *list;
	struct iptflow_calls *calls;
	struct iptflow *flow;
	int count;

	if (argc != 3 || iptflow_open(&flow, argv[1], NULL) ||
	    iptflow_calls_open(&calls, flow, NULL, &options))
		errx(1, "%s", iptflow_error());
	while ((count = iptflow_calls_read(calls, &list)) > 0) {
		for (const struct iptflow_call *entry = list; entry < list + count; entry++) {
			if (entry->slot >= MOST_SLOTS)
				errx(1, "slots are not used again");
			if (entry->kind == IPTFLOW_CALL_BEGINS)
				open_calls[entry->slot] = *entry;
			else if (entry->kind == IPTFLOW_REMARK_ITEM &&
				 entry->event.kind == IPTFLOW_RANGE)
				print_range(entry, argv[2]);
		}
	}
	return count < 0;
}
