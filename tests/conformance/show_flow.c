// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/pt/notes.h"
#include "tests/decoder/code_file.h"
#include "show.h"

#define LARGEST_CODE (4 << 20)

struct listing {
	const struct request *request;
	uint64_t instructions;
	uint64_t tsc;
	/* After an error, ptxed shows nothing up to the next PSB, and no case has one there. */
	bool has_failed;
	/* The EVDs since the last CFE, by type. */
	bool has_data[EVD_EXIT_REASON + 1];
	uint64_t data[EVD_EXIT_REASON + 1];
};

static void add_code(struct iptflow *flow, char *argument, int number)
{
	static uint8_t code[LARGEST_CODE];
	char *numbers = argument, path[32];
	FILE *file = fopen(strsep(&numbers, ":"), "re");
	uint64_t offset = 0, address = strtoull(numbers, &numbers, 0);
	size_t size;

	if (!file)
		err(1, "%s", argument);
	if (*numbers == ':') {
		offset = address;
		address = strtoull(numbers + 1, NULL, 0);
	}
	size = fread(code, 1, sizeof(code), file);
	fclose(file);
	snprintf(path, sizeof(path), "code%d.elf", number);
	if (!write_code_file(path, address, code + offset, size - offset))
		err(1, "%s", path);
	if (iptflow_add_elf(flow, path, IPTFLOW_ANY_BASE))
		errx(1, "%s", iptflow_error());
}

static void begin_event(const struct listing *listing, const struct iptflow_item *item)
{
	putchar('[');
	if (has_option(listing->request, "--event:time"))
		printf("%016" PRIx64 " ", item->tsc);
}

static void print_address(const struct listing *listing, const char *label, uint64_t address)
{
	if (address && has_option(listing->request, "--event:ip"))
		printf(", %s: %016" PRIx64, label, address);
}

static void print_range(struct listing *listing, const struct iptflow_code *code,
			const struct iptflow_item *item)
{
	uint64_t address = item->address;

	listing->instructions += item->count;
	if (has_option(listing->request, "--quiet"))
		return;
	for (uint32_t n = 0; n < item->count; n++) {
		printf("%016" PRIx64 "\n", address);
		address += iptflow_instruction_size(code, address, item->isa);
	}
	if (address != item->last + item->last_size)
		printf("[the range claims to end at %" PRIx64 "]\n", item->last);
}

static void print_data(struct listing *listing, const char *label, unsigned int type)
{
	if (listing->has_data[type])
		printf(", %s: %016" PRIx64, label, listing->data[type]);
	listing->has_data[type] = false;
}

static const char *const cfe_names[CFE_TYPE_MASK + 1] = {
	[CFE_INTERRUPT] = "interrupt ",
	[CFE_IRET] = "iret",
	[CFE_SMI] = "smi",
	[CFE_RSM] = "rsm",
	[CFE_SIPI] = "sipi: ",
	[CFE_INIT] = "init",
	[CFE_VM_ENTRY] = "vmentry",
	[CFE_VM_EXIT] = "vmexit",
	[CFE_VM_EXIT_INTERRUPT] = "vmexit, intr: ",
	[CFE_SHUTDOWN] = "shutdown",
	[CFE_USER_INTERRUPT] = "uintr ",
	[CFE_UIRET] = "uiret",
};

/* A name that ends in a space takes the vector. */
static void print_cfe(struct listing *listing, uint64_t payload)
{
	const char *name = cfe_names[payload & CFE_TYPE_MASK];

	printf("%s", name);
	if (name[strlen(name) - 1] == ' ')
		printf((payload & CFE_TYPE_MASK) == CFE_SIPI ? "%x" : "%u",
		       (uint8_t)(payload >> 8));
	print_data(listing, "cr2", EVD_CR2);
	print_data(listing, "vmxr", EVD_EXIT_REASON);
	print_data(listing, "vmxq", EVD_EXIT_QUALIFICATION);
}

static void print_note(struct listing *listing, const struct iptflow_item *item)
{
	uint64_t value = item->value;

	switch (item->cause) {
	case NOTE_PIP:
		printf("paging, cr3: %016" PRIx64, value >> 1 << 5);
		break;
	case NOTE_VMCS:
		printf("vmcs, base: %016" PRIx64, value << 12);
		break;
	case NOTE_MODE:
		printf("exec mode: %d-bit", 16 << value);
		break;
	case NOTE_INTERRUPT_FLAG:
		printf("interrupts %s", value ? "enabled" : "disabled");
		break;
	case NOTE_MNT:
		printf("mnt: %" PRIx64, value);
		break;
	case NOTE_MWAIT:
		printf("mwait %x %x", (uint32_t)value, (uint32_t)(value >> 32));
		break;
	case NOTE_PWRE:
		printf("pwre c%u.%u%s", c_state(value >> 12), c_state(value >> 8),
		       value & 0x08 ? " hw" : "");
		return;
	case NOTE_PWRX:
		printf("pwrx %s: c%u (c%u)", wake_reason(value), c_state(value >> 4),
		       c_state(value));
		return;
	case NOTE_EXSTOP:
		printf("exstop");
		break;
	default:
		print_cfe(listing, value);
	}
	print_address(listing, "ip", item->address);
}

/* Return: Whether ptxed has a line for the note. */
static bool take_note(struct listing *listing, const struct iptflow_item *item)
{
	unsigned int type = item->cause - NOTE_EVD;

	if (item->cause == NOTE_INTERRUPT_FLAG)
		return has_option(listing->request, "--event:iflags");
	if (item->cause == NOTE_CFE)
		return cfe_names[item->value & CFE_TYPE_MASK];
	if (type <= EVD_EXIT_REASON) {
		listing->has_data[type] = true;
		listing->data[type] = item->value;
	}
	return item->cause < NOTE_EVD;
}

static void print_event(struct listing *listing, const struct iptflow_item *item)
{
	static const char *const names[] = {
		[IPTFLOW_ENABLE] = "enabled",
		[IPTFLOW_STOP] = "stopped",
		[IPTFLOW_TRANSACTION_BEGIN] = "begin transaction",
		[IPTFLOW_TRANSACTION_COMMIT] = "committed",
		[IPTFLOW_TRANSACTION_ABORT] = "aborted",
	};

	switch (item->kind) {
	case IPTFLOW_ENABLE:
	case IPTFLOW_STOP:
	case IPTFLOW_TRANSACTION_BEGIN:
	case IPTFLOW_TRANSACTION_COMMIT:
	case IPTFLOW_TRANSACTION_ABORT:
		printf("%s", names[item->kind]);
		print_address(listing, "ip", item->address);
		break;
	case IPTFLOW_DISABLE:
		printf("disabled");
		print_address(listing, "ip", item->next);
		break;
	case IPTFLOW_INTERRUPT:
		printf(item->next ? "interrupt" : "disabled");
		print_address(listing, item->next ? "from" : "at", item->address);
		print_address(listing, "to", item->next);
		break;
	case IPTFLOW_VALUE:
		printf("ptwrite: %" PRIx64, item->value);
		print_address(listing, "ip", item->address);
		break;
	case IPTFLOW_NOTE:
	case IPTFLOW_STATE:
		print_note(listing, item);
		break;
	default:
		if (item->kind == IPTFLOW_GAP && item->cause == IPTFLOW_GAP_OVERFLOW)
			printf("overflow");
		else if (item->kind == IPTFLOW_ERROR && item->cause == IPTFLOW_ERROR_NO_CODE)
			printf("no code at %" PRIx64, item->address);
		else if (item->kind == IPTFLOW_ERROR && item->cause == IPTFLOW_ERROR_BAD_TRACE)
			printf("bad trace");
		else
			printf("item %d with cause %#x at %" PRIx64, item->kind, item->cause,
			       item->address);
	}
}

static void print_item(struct listing *listing, const struct iptflow_code *code,
		       const struct iptflow_item *item)
{
	bool is_note = item->kind == IPTFLOW_NOTE || item->kind == IPTFLOW_STATE;

	if (listing->has_failed)
		return;
	listing->has_failed = item->kind == IPTFLOW_ERROR;
	if (item->kind == IPTFLOW_RANGE) {
		print_range(listing, code, item);
		/* A tick is the time of a branch that had a packet, if that has moved. */
		if (!has_option(listing->request, "--event:tick") || item->tsc == listing->tsc ||
		    item->branch == IPTFLOW_NO_BRANCH || item->branch == IPTFLOW_JUMP)
			return;
		begin_event(listing, item);
		puts("tick]");
	} else if (!has_option(listing->request, "--quiet") &&
		   (!is_note || take_note(listing, item))) {
		begin_event(listing, item);
		print_event(listing, item);
		puts("]");
	}
	listing->tsc = item->tsc;
}

void show_flow(const struct request *request)
{
	const struct iptflow_selection selection = {
		.size = sizeof(selection),
		.flags = has_option(request, "--event:time") ? IPTFLOW_TIMED : 0,
	};
	struct listing listing = { .request = request };
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	struct iptflow *flow;
	const char *warning;
	int result;

	if (iptflow_open(&flow, request->trace, &request->settings))
		errx(1, "%s", iptflow_error());
	for (int n = 0; request->words[n]; n++)
		if (!strcmp(request->words[n], "--raw"))
			add_code(flow, request->words[n + 1], n);
	if (iptflow_reader_open(&reader, flow, &selection, IPTFLOW_RANGES))
		errx(1, "%s", iptflow_error());
	while ((warning = iptflow_next_warning(flow)))
		printf("[%s]\n", strstr(warning, "errata") ? "unknown cpu" : warning);
	while ((result = iptflow_read(reader, &batch)) > 0)
		for (size_t n = 0; n < batch.count; n++)
			print_item(&listing, batch.code, &batch.items[n]);
	if (result)
		errx(1, "%s", iptflow_error());
	if (has_option(request, "--stat:insn") ||
	    (has_option(request, "--stat") && !has_option(request, "--stat:blocks")))
		printf("insn: %" PRIu64 ".\n", listing.instructions);
	iptflow_reader_close(reader);
	iptflow_close(flow);
}
